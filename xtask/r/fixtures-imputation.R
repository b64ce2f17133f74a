# The fixtures of multiple imputation. fixtures.R sources this file.

imputation_data <- with(pbc[seq(2, 418, 2), ], data.frame(
  time, status, death = as.integer(status == 2), age = round(age), bili, copper, sex = as.character(sex),
  hepato = c("no", "yes")[hepato + 1], stage = c("early", "early", "fibrosis", "cirrhosis")[stage], grade = pmax(stage, 2),
  lipids = c("low", "middle", "high")[findInterval(chol, c(270, 370)) + 1], centre = id %/% 2 %% 60, f = 1 + id %% 3
))
add_case <- register_data_set("pbc-imputed", stack_imputations(imputation_data, 5))
terms <- "age + log(bili) + log(copper) + lipids"
survival_formula <- paste("Surv(time, death) ~", terms)
new_data <- data.frame(age = 50, bili = 2, copper = 300, lipids = "low")
add_case("logistic", "Rubin's rules and D1, with frequencies", build_pooled_case, "logistic",
  paste("death ~", terms), "lipids", freq = "f", rtol = 1e-7)
add_case("logistic-prediction", "A pooled probability", build_pooled_probability_case, paste("death ~", terms),
  new_data, rtol = 1e-7)
add_case("multinomial", "An outcome that differs among imputations", build_pooled_case, "multinomial",
  paste("stage ~", terms), "lipids", rtol = 1e-6)
add_case("ordinal", "An outcome that differs among imputations", build_pooled_case, "ordinal",
  paste("grade ~", terms), "lipids", rtol = 1e-7)
add_case("cox", "Strata and an interaction", build_pooled_case, "cox",
  "Surv(time, death) ~ age * log(copper) + lipids + strata(sex)", "lipids", rtol = 1e-7)
add_case("cox-clusters", "Robust errors, whose clusters limit the degrees of freedom", build_pooled_case, "cox",
  paste(survival_formula, "+ cluster(centre)"), "lipids", rtol = 1e-7)
add_case("cox-crude", "Pooled crude estimates", build_pooled_crude_case, "Surv(time, death)",
  c("age", "log(copper)", "lipids"), rtol = 1e-7)
add_case("cox-survival", "Survival pooled on the log cumulative hazard", build_pooled_survival_case,
  survival_formula, new_data, c(1000, 3000), "survival")
add_case("cox-survival-error", "The error of a pooled cumulative hazard", build_pooled_survival_case,
  survival_formula, new_data, c(1000, 3000), "cumulative_hazard_std_error", rtol = 0.02)
add_case("weibull", "A parametric model", build_pooled_case, "parametric", survival_formula, "lipids", rtol = 1e-7)
add_case("finegray", "Fine-Gray regression", build_pooled_case, "finegray", paste("Surv(time, status) ~", terms),
  "lipids", event = 2, censor = 0, rtol = 1e-6)

add_case <- register_data_set("pbc-incomplete", with(pbc, data.frame(
  time, status = as.integer(status == 2), age = round(age), log_bili = round(log(bili), 2),
  log_copper = round(log(copper), 2), albumin
)))
add_case("chained", "Predictive mean matching", build_chained_case,
  "Surv(time, status) ~ age + log_bili + albumin + log_copper", 600, rtol = 0.05)
