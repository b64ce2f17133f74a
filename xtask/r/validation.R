# References for `clinfit validate`. A model is fitted where `part` is 1 and scored where it is 2.

build_validation_arguments <- function(subcommand, formula, fit_options = NULL, ...) {
  arguments <- build_arguments("validate", NULL, where = "part == 2", ...)
  list(
    setup = list(c(subcommand, "data.csv", formula, "--where", "part == 1", fit_options, "--save-exact",
      "{tmp}/model.json")),
    args = append(arguments, "{tmp}/model.json", 1)
  )
}

# `measures` is a list of c(estimate, std_error), named by row.
build_measure_expectations <- function(table, measures) {
  std_errors <- sapply(measures, `[`, 2)
  build_expectations(table, estimate = sapply(measures, `[`, 1), std_error = std_errors[!is.na(std_errors)])
}

extract_coefficient <- function(fit, index) unname(c(coef(fit)[index], sqrt(diag(vcov(fit)))[index]))

# Calibration by glm, and DeLong's AUC and paired test by pROC.
build_binary_validation_case <- function(data, formula, compared_formula, link) {
  precise <- glm.control(epsilon = 1e-14)
  scored <- data[data$part == 2, ]
  y <- scored[[all.vars(as.formula(formula))[1]]]
  etas <- lapply(c(formula, compared_formula), function(text) {
    predict(glm(as.formula(text), binomial(link), data[data$part == 1, ], control = precise), scored)
  })
  eta <- etas[[1]]
  risk <- binomial(link)$linkinv(eta)
  curves <- lapply(etas, function(score) pROC::roc(y, round(score, 10), direction = "<", quiet = TRUE))
  difference <- as.numeric(curves[[1]]$auc - curves[[2]]$auc)
  # glm has expected information, which equals the observed one under the logit link only.
  keep_error <- function(values) if (link == "logit") values else values[1]
  measures <- list(
    calibration_intercept = keep_error(extract_coefficient(glm(y ~ offset(eta), binomial(link), control = precise), 1)),
    calibration_slope = keep_error(extract_coefficient(glm(y ~ eta, binomial(link), control = precise), 2)),
    observed_expected = sum(y) / sum(risk),
    auc = c(curves[[1]]$auc, sqrt(pROC::var(curves[[1]]))),
    brier_score = mean((y - risk)^2)
  )
  case <- build_validation_arguments("logistic", formula, c("--link", link), compare = "{tmp}/compared.json")
  case$setup[[2]] <- replace(case$setup[[1]], c(3, 9), c(compared_formula, "{tmp}/compared.json"))
  statistic <- pROC::roc.test(curves[[1]], curves[[2]], method = "delong")$statistic[[1]]
  c(case, list(packages = "pROC", rtol = 1e-6, expect = c(
    build_measure_expectations("performance", measures),
    build_measure_expectations("comparison", list(auc = c(difference, difference / statistic)))
  )))
}

# The AUC and Brier score of riskRegression, without their errors unless `has_errors`. Its errors
# use a first-order form of the censoring curve and the divisor n - 1, so they agree to 0.3%.
score_risks <- function(scored, risks, time, has_errors = FALSE) {
  Hist <- prodlim::Hist
  result <- riskRegression::Score(list(model = risks), Hist(time, status) ~ 1, scored, times = time, cause = 1,
    null.model = FALSE)
  measures <- list(
    c(result$AUC$score$AUC, if (has_errors) result$AUC$score$se),
    c(result$Brier$score$Brier, if (has_errors) result$Brier$score$se)
  )
  setNames(measures, paste(c("auc", "brier_score"), "at", time))
}

# Net benefit from survfit, whose second state is the event.
build_net_benefit_expectations <- function(scored, risks, time, percents) {
  compute_benefit <- function(threshold) {
    treated <- scored[risks >= threshold, ]
    risk <- summary(survfit(Surv(time, factor(status, 0:2)) ~ 1, treated), times = time)$pstate[2]
    nrow(treated) / nrow(scored) * (risk - (1 - risk) * threshold / (1 - threshold))
  }
  build_expectations("net_benefit", model = setNames(sapply(percents / 100, compute_benefit), paste0("#", percents)))
}

# A Cox model, or a Weibull model if `subcommand` is "parametric".
build_survival_validation_case <- function(data, formula, time, subcommand = "cox", has_errors = FALSE) {
  development <- data[data$part == 1, ]
  scored <- data[data$part == 2, ]
  exposure <- replace(scored, "time", pmin(scored$time, time))
  horizon <- replace(scored, "time", time)
  if (subcommand == "cox") {
    fit <- coxph(as.formula(formula), development, eps = 1e-11, model = TRUE)
    eta <- score <- predict(fit, scored, reference = "zero")
    compute_hazards <- function(rows) predict(fit, rows, type = "expected")
    slope_fit <- coxph(Surv(time, status) ~ eta, scored, eps = 1e-11)
  } else {
    fit <- survreg(as.formula(formula), development, rel.tolerance = 1e-13)
    eta <- predict(fit, scored, type = "lp")
    score <- -eta
    compute_hazards <- function(rows) exp((log(rows$time) - eta) / fit$scale)
    slope_fit <- survreg(Surv(time, status) ~ eta, scored, rel.tolerance = 1e-13)
  }
  risks <- -expm1(-compute_hazards(horizon))
  harrell <- concordance(Surv(time, status) ~ score, scored, reverse = TRUE)
  uno <- concordance(Surv(time, status) ~ score, scored, reverse = TRUE, timewt = "n/G2", ymax = time)
  case_count <- sum(scored$status == 1 & scored$time <= time)
  observed <- 1 - summary(survfit(Surv(time, status) ~ 1, scored), times = time)$surv
  timed_measures <- list(
    calibration_intercept = c(log(case_count / sum(compute_hazards(exposure))), 1 / sqrt(case_count)),
    observed_expected = c(observed / mean(risks), 1 / sqrt(case_count)),
    uno_c = uno$concordance
  )
  measures <- c(
    list(calibration_slope = extract_coefficient(slope_fit, "eta"), harrell_c = c(harrell$concordance, sqrt(harrell$var))),
    setNames(timed_measures, paste(names(timed_measures), "at", time)),
    score_risks(scored, risks, time, has_errors)
  )
  c(build_validation_arguments(subcommand, formula, times = time), list(
    packages = c("survival", "riskRegression"), rtol = if (has_errors) 0.003 else 1e-6,
    expect = c(build_measure_expectations("performance", measures),
      build_net_benefit_expectations(scored, risks, time, c(30, 45)))
  ))
}

# A Fine-Gray model of status 1, whose competing cause is status 2.
build_competing_validation_case <- function(data, covariates, time, has_errors = FALSE) {
  development <- data[data$part == 1, ]
  scored <- data[data$part == 2, ]
  fit <- cmprsk::crr(development$time, development$status, development[covariates], gtol = 1e-12, maxiter = 50)
  curves <- predict(fit, as.matrix(scored[covariates]))
  risks <- curves[findInterval(time, curves[, 1]), -1]
  observed <- summary(survfit(Surv(time, factor(status)) ~ 1, scored), times = time)$pstate[2]
  measures <- c(
    setNames(list(observed / mean(risks)), paste("observed_expected at", time)),
    score_risks(scored, risks, time, has_errors)
  )
  formula <- paste("Surv(time, status) ~", paste(covariates, collapse = " + "))
  c(build_validation_arguments("finegray", formula, c("--event", "1", "--censor", "0"), times = time), list(
    packages = c("survival", "cmprsk", "riskRegression"), rtol = if (has_errors) 0.003 else 1e-6,
    expect = c(build_measure_expectations("performance", measures),
      build_net_benefit_expectations(scored, risks, time, c(3, 6)))
  ))
}

# Adds the cases on real data, whose rows alternate between the two parts.
add_validation_cases <- function(output_directory) {
  split_rows <- function(data) transform(data, part = 1 + seq_len(nrow(data)) %% 2)
  pima_data <- transform(MASS::Pima.te[c("glu", "bmi", "age")], diabetes = 1 * (MASS::Pima.te$type == "Yes"))
  add_case <- create_case_writer(output_directory, "validation-pima", split_rows(pima_data))
  for (link in c("logit", "probit")) {
    add_case(link, "External validation, and DeLong's paired test", build_binary_validation_case,
      "diabetes ~ glu + bmi + age", "diabetes ~ bmi + age", link)
  }
  gbsg_data <- with(gbsg, data.frame(time = rfstime, status, size, nodes, pgr))
  add_case <- create_case_writer(output_directory, "validation-gbsg", split_rows(gbsg_data))
  formula <- "Surv(time, status) ~ size + log(nodes) + log1p(pgr)"
  add_case("cox", "External validation of a Cox model", build_survival_validation_case, formula, 1500)
  add_case("cox-errors", "Errors of the AUC and Brier score", build_survival_validation_case, formula, 1500,
    has_errors = TRUE)
  add_case("weibull", "External validation of a Weibull model", build_survival_validation_case, formula, 1500,
    "parametric")
  mgus_data <- na.omit(with(mgus2, data.frame(
    age, mspike, time = ifelse(pstat == 1, ptime, futime), status = ifelse(pstat == 1, 1, 2 * death)
  )))
  add_case <- create_case_writer(output_directory, "validation-mgus", split_rows(mgus_data))
  add_case("finegray", "External validation with a competing cause", build_competing_validation_case,
    c("age", "mspike"), 120)
  add_case("finegray-errors", "Errors of the AUC and Brier score with a competing cause",
    build_competing_validation_case, c("age", "mspike"), 120, has_errors = TRUE)
}
