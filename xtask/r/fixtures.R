# Writes the fixtures on real data. Usage: Rscript fixtures.R OUTPUT_DIRECTORY
#
# None of these data sets has case weights, and few have frequencies, so the columns `w` and `f` are
# synthetic functions of the row index.

source("references.R")
options(rows = 5)
output_directory <- commandArgs(TRUE)[1]

register_data_set <- function(name, data, columns = names(data), has_weights = FALSE) {
  data <- data[columns]
  row <- seq_len(nrow(data))
  if (has_weights) data <- cbind(data, w = 0.5 + row %% 7 / 4, f = 1 + row %% 3)
  create_case_writer(output_directory, name, data)
}
LINKS <- c("logit", "probit", "cloglog")

# Binary outcomes ----

birthwt_data <- transform(MASS::birthwt, race = c("white", "black", "other")[race])
add_case <- register_data_set("birthwt", birthwt_data, setdiff(names(birthwt_data), "bwt"), has_weights = TRUE)
model_formula <- "low ~ age + lwt + race + smoke + ht"
new_data <- data.frame(age = 25, lwt = 120, race = "other", smoke = 1, ht = 0)
for (link in LINKS) {
  add_case(link, "Fit, influence, AUC and a prediction", build_logistic_case, model_formula, link, details = TRUE,
    new_data = new_data)
  add_case(paste0(link, "-weights"), "Case weights, with robust errors", build_logistic_case, model_formula, link,
    weights = "w")
  add_case(paste0(link, "-like-r"), "Case weights as glm takes them, with expected information",
    build_logistic_case, model_formula, link,
    weights = "w", like = "r", details = TRUE
  )
  add_case(paste0(link, "-profile"), "Profile limits", build_logistic_case, "low ~ lwt + smoke", link, ci = "profile")
}
add_case("frequencies", "Frequencies against repeated rows", build_logistic_case, model_formula, freq = "f",
  details = TRUE)
add_case("weights-frequencies", "Both kinds of weight", build_logistic_case, model_formula, weights = "w", freq = "f")
add_case("weights-frequencies-like-r", "Both kinds of weight, with model-based tests", build_logistic_case,
  model_formula,
  weights = "w", freq = "f", like = "r"
)
add_case("offset", "An offset and an interaction", build_logistic_case, "low ~ age * smoke + offset(log(lwt / 100))")
for (link in c("log", "identity")) {
  add_case(paste0(link, "-link-weights"), "A bounded link with case weights", build_risk_link_case,
    "low ~ smoke + race + age", link,
    weights = "w"
  )
  add_case(paste0(link, "-link-offset"), "A bounded link with an offset", build_risk_link_case,
    "low ~ smoke + offset(ht / 5)", link)
}
add_case("firth", "Firth's penalty with profile limits", build_firth_logistic_case, model_formula)
spline_formula <- "low ~ rcs(lwt, 4) + smoke"
add_case("spline", "Nonlinearity and quartile ratios, with frequencies", build_spline_case, spline_formula,
  "logistic", "lwt",
  freq = "f"
)
add_case("spline-profile", "Profile limits of quartile ratios", build_spline_case, spline_formula, "logistic", "lwt",
  ci = "profile"
)
add_case("corrected", "The corrected variance with rows as units", build_logistic_case, model_formula,
  variance = "corrected")
add_case("ratios", "Adjusted and crude ratios, per 10 units, with 90% limits", build_odds_ratio_case, model_formula,
  "lwt", 10, 0.9)
add_case("validation", "Measures corrected for optimism", build_validation_case, model_formula, 2000, rtol = 0.02)
for (direction in c("forward", "backward", "stepwise")) {
  add_case(direction, "Selection by likelihood ratio, with a factor and interactions", build_selection_case,
    "low ~ age + lwt + race + smoke + ptl + ht + ui + ftv + age:ftv + smoke:ui",
    "logistic", direction, 0.15
  )
}
model_formula <- "low ~ age + lwt + race + smoke + ht"
add_case("lasso-folds", "Cross-validated lasso with case weights, and a prediction", build_penalised_case,
  model_formula, "logistic", 1, fold_column = "f", weights = "w",
  new_data = data.frame(age = 25, lwt = 120, race = "other", smoke = 1, ht = 0))
add_case("elastic-net-keep", "An unpenalised factor, an offset and frequencies", build_penalised_case,
  paste(model_formula, "+ offset(ui)"), "logistic", 0.3, lambda = 0.08, keep = "race", freq = "f")
add_case("ridge-multinomial-folds", "Cross-validated multinomial ridge, and a prediction", build_penalised_case,
  "race ~ age + lwt + smoke", "multinomial", 0, fold_column = "f", new_data = data.frame(age = 25, lwt = 120, smoke = 1))
add_case("lasso-multinomial-weights", "Multinomial lasso with case weights", build_penalised_case,
  "race ~ age + lwt + smoke + ht", "multinomial", 1, lambda = 0.02, weights = "w")

add_case <- register_data_set("pima", transform(MASS::Pima.tr2, type = as.integer(type == "Yes")))
add_case("missing", "Rows with missing values", build_logistic_case, "type ~ npreg + glu + bp + skin + bmi + ped + age",
  details = TRUE
)

add_case <- register_data_set("esoph", with(esoph, data.frame(
  age = 20 + 10 * as.integer(agegp), alcohol = paste0("a", as.integer(alcgp)),
  tobacco = paste0("t", as.integer(tobgp)), cases = ncases, controls = ncontrols
)))
model_formula <- "cbind(cases, controls) ~ age + alcohol + tobacco"
add_case("events-trials", "Events out of trials", build_logistic_case, model_formula, details = TRUE)
add_case("events-trials-cloglog", "Events out of trials", build_logistic_case, model_formula, "cloglog", ci = "profile")

add_case <- register_data_set("bacteria", with(MASS::bacteria,
  data.frame(y = as.integer(y == "y"), trt = ap, week, id = ID)))
add_case("clusters", "Errors robust to clusters", build_logistic_case, "y ~ trt * week + cluster(id)")
add_case("clusters-probit", "Errors robust to clusters", build_logistic_case, "y ~ trt + week + cluster(id)", "probit")
add_case("clusters-like-r", "Tests that assume independent rows, beside robust errors", build_logistic_case,
  "y ~ trt * week + cluster(id)",
  like = "r"
)
add_case("clusters-probit-like-r", "Expected information in the sandwich", build_logistic_case,
  "y ~ trt + week + cluster(id)", "probit",
  like = "r"
)
add_case("clusters-classification", "Classification intervals from effective sizes", build_logistic_case,
  "y ~ trt + week + cluster(id)",
  details = TRUE
)

add_case <- register_data_set("infert", infert,
  c("case", "spontaneous", "induced", "age", "parity", "stratum", "pooled.stratum"))
add_case("logistic", "Heavily tied predictions", build_logistic_case, "case ~ spontaneous + induced", details = TRUE)
add_case("matched", "Conditional logistic regression, one case to a set", build_conditional_logistic_case,
  "case ~ spontaneous + induced + strata(stratum)"
)
add_case("matched-pooled", "Conditional logistic regression, many cases to a set", build_conditional_logistic_case,
  "case ~ spontaneous + induced + age + strata(parity)"
)

data(sex2, package = "logistf")
add_case <- register_data_set("sex2", sex2)
model_formula <- "case ~ age + oc + vic + vicl + vis + dia"
add_case("separation", "Quasi-complete separation by dia", build_logistic_case, model_formula)
add_case("firth", "Firth's penalty under separation", build_firth_logistic_case, model_formula)

# Nominal and ordered outcomes ----

add_case <- register_data_set("housing", MASS::housing)
model_formula <- "Sat ~ Infl + Type + Cont"
new_data <- data.frame(Infl = "Low", Type = "Tower", Cont = "High")
response_levels <- c("Low", "Medium", "High")
add_case("multinomial", "Frequencies, pairs of categories and a prediction", build_multinomial_case, model_formula,
  freq = "Freq", pairs = TRUE, new_data = new_data
)
add_case("ordinal-like-r", "R's sign for the slopes", build_ordinal_case, model_formula, levels = response_levels,
  freq = "Freq", like = "r")
for (ordinal_model in c("cumulative", "continuation", "adjacent")) {
  add_case(paste0(ordinal_model, "-partial"), "Unequal slopes for one term", build_ordinal_case, model_formula,
    ordinal_model,
    partial = "Cont", levels = response_levels, freq = "Freq", new_data = new_data
  )
}
add_case("cumulative-partial-expected", "Unequal slopes for a factor", build_ordinal_case, model_formula,
  information = "expected", partial = "Infl", levels = response_levels, freq = "Freq"
)
add_case("adjacent-wls", "Least squares on observed logits", build_least_squares_case, model_formula, response_levels,
  "Freq")

add_case <- register_data_set("wine", ordinal::wine, c("rating", "temp", "contact", "judge"), has_weights = TRUE)
model_formula <- "rating ~ temp + contact"
new_data <- data.frame(temp = "warm", contact = "no")
for (ordinal_model in c("cumulative", "continuation")) {
  for (link in LINKS) {
    for (information in c("observed", "expected")) {
      add_case(paste(ordinal_model, link, information, sep = "-"), "Fit and a prediction", build_ordinal_case,
        model_formula,
        ordinal_model, link, information,
        new_data = new_data
      )
    }
  }
  add_case(paste0(ordinal_model, "-weights"), "Case weights, with robust errors", build_ordinal_case, model_formula,
    ordinal_model, weights = "w")
}
for (ordinal_model in c("cumulative", "continuation")) {
  add_case(paste0(ordinal_model, "-corrected"), "The corrected variance and robust tests with 9 clusters",
    build_ordinal_case,
    paste(model_formula, "+ cluster(judge)"), ordinal_model,
    new_data = new_data
  )
  add_case(paste0(ordinal_model, "-weights-like-r"), "Case weights, with model-based errors", build_ordinal_case,
    model_formula, ordinal_model,
    weights = "w", like = "r"
  )
}
add_case("adjacent", "Fit and a prediction", build_ordinal_case, model_formula, "adjacent", new_data = new_data)
add_case("adjacent-like-sas", "SAS prints the maximum of this model, not an early iterate", function(data) {
  case <- build_ordinal_case(data, model_formula, "adjacent", like = "sas")
  case$args <- c(case$args, "--ref", "temp=cold", "--ref", "contact=no")
  case
})
add_case("profile", "Profile limits", build_ordinal_profile_case, model_formula)
add_case("separation", "No cold wine has the top rating", build_multinomial_case, model_formula)

add_case <- register_data_set("pbc", pbc[1:312, ], has_weights = TRUE, c(
  "time", "status", "age", "sex", "edema", "bili", "albumin", "copper", "protime", "stage"
))
add_case("multinomial", "Numeric covariates with missing values", build_multinomial_case,
  "status ~ age + log(bili) + copper",
  pairs = TRUE
)
add_case("multinomial-weights", "Case weights, with robust errors", build_multinomial_case, "status ~ age + log(bili)",
  weights = "w"
)
add_case("multinomial-weights-like-r", "Case weights, with model-based errors", build_multinomial_case,
  "status ~ age + log(bili)",
  weights = "w", like = "r"
)
add_case("ordinal", "Numeric covariates with missing values", build_ordinal_case, "stage ~ age + log(bili) + copper")

# Survival ----

model_formula <- "Surv(time, status == 2) ~ age + edema + log(bili) + log(protime) + log(albumin)"
add_case("cox", "The Mayo model", build_cox_case, model_formula, details = TRUE)
add_case("cox-stepwise", "Selection by likelihood ratio", build_selection_case,
  "Surv(time, status == 2) ~ age + sex + edema + bili + albumin + copper + protime + stage",
  "cox", "stepwise"
)

lung_data <- transform(lung, status = status - 1, sex = c("m", "f")[sex], ecog = ph.ecog, loss = wt.loss)
lung_data$region <- as.integer(lung_data$inst > 10)
add_case <- register_data_set("lung", lung_data, c("inst", "region", "time", "status", "age", "sex", "ecog", "loss"),
  has_weights = TRUE)
model_formula <- "Surv(time, status) ~ age + ecog + sex"
stratified_formula <- "Surv(time, status) ~ age + ecog + strata(sex)"
new_data <- data.frame(age = 60, ecog = 1, sex = "m")
prediction_times <- c(100, 365, 730)
for (ties in c("efron", "breslow")) {
  add_detailed_case <- function(name, description, ...) {
    add_case(paste0(ties, name), description, build_cox_case, ..., ties = ties, details = TRUE, new_data = new_data,
      times = prediction_times)
  }
  add_detailed_case("", "Residuals, baseline and a predicted curve", model_formula)
  add_detailed_case("-weights-strata", "Case weights and strata", stratified_formula, weights = "w", like = "r")
  add_detailed_case("-frequencies", "Frequencies against repeated rows", model_formula, freq = "f")
}
for (scale in c("rank", "log", "identity")) {
  add_case(paste0("zph-", scale), "The Schoenfeld test on another scale", build_cox_case, model_formula, scale = scale)
}
add_case("cox-whole-weights", "Whole case weights, which R does not make robust", build_cox_case, model_formula,
  weights = "f", like = "r"
)
clustered_formula <- paste(model_formula, "+ cluster(inst)")
add_case("cox-clusters", "Errors robust to clusters", build_cox_case, clustered_formula,
  weights = "w", variance = "robust", new_data = new_data, times = prediction_times
)
add_case("cox-clusters-like-r", "Tests that assume independent rows, beside robust errors", build_cox_case,
  clustered_formula,
  weights = "w", like = "r", new_data = new_data, times = prediction_times
)
add_case("cox-corrected", "The corrected variance with 18 clusters", build_cox_case, clustered_formula,
  weights = "w", new_data = new_data, times = prediction_times
)
add_case("cox-corrected-strata", "The corrected variance with strata, frequencies and Breslow ties", build_cox_case,
  paste(stratified_formula, "+ cluster(inst)"), "breslow",
  freq = "f", scale = "log", new_data = new_data, times = prediction_times
)
add_case("cox-weights-frequencies", "Robust tests and predictions with both kinds of weight", build_cox_case,
  model_formula,
  weights = "w", freq = "f", new_data = new_data, times = prediction_times
)
add_case("time-corrected", "A time-dependent term with 18 clusters", build_time_term_case,
  "Surv(time, status) ~ age + ecog + cluster(inst)", "ecog", "log(t)"
)
spline_formula <- "Surv(time, status) ~ rcs(age, 4) + sex"
add_case("spline", "Nonlinearity and quartile ratios", build_spline_case, spline_formula, "cox", "age")
add_case("spline-profile", "Profile limits of quartile ratios", build_spline_case, spline_formula, "cox", "age",
  ci = "profile"
)
add_case("spline-clusters", "Robust nonlinearity and quartile ratios", build_spline_case,
  paste(spline_formula, "+ cluster(inst)"), "cox", "age",
  variance = "robust"
)
binary_formula <- "status ~ age + ecog + sex + cluster(inst)"
add_case("logistic-jackknife", "The corrected variance against vcovJK", build_jackknife_case, binary_formula,
  rtol = 1e-7)
add_case("logistic-corrected", "Tests, AUC, classification and a prediction with 18 clusters", build_logistic_case,
  binary_formula,
  details = TRUE, new_data = new_data
)
add_case("probit-corrected", "The corrected variance with observed information and weights", build_logistic_case,
  binary_formula,
  "probit",
  weights = "w"
)
add_case("multinomial-corrected", "The corrected variance with 18 clusters", build_multinomial_case,
  "f ~ age + sex + cluster(inst)"
)
add_case("km-clusters", "Curves, means and tests robust to clusters", build_km_case,
  "Surv(time, status) ~ sex + cluster(inst)",
  times = prediction_times
)
add_case("km-corrected", "Corrected errors where the groups share clusters", build_km_case,
  "Surv(time, status) ~ sex + cluster(inst)", "log-log",
  weights = "w", like = NULL
)
add_case("km-corrected-nested", "Corrected errors where each cluster is in one group", build_km_case,
  "Surv(time, status) ~ region + cluster(inst)",
  like = NULL
)
add_case("km-weights-frequencies", "Robust stratified tests with both kinds of weight", build_km_case,
  "Surv(time, status) ~ sex + strata(ecog)",
  weights = "w", freq = "f", like = NULL, rho = 0.5, gamma = 1
)
add_case("cox-offset", "An offset", build_cox_case, "Surv(time, status) ~ sex * loss + offset(age / 50)",
  details = TRUE)
add_case("cox-discrete", "The discrete likelihood with strata", build_cox_case, stratified_formula, "discrete",
  ci = "profile")
add_case("cox-profile", "Profile limits", build_cox_case, model_formula, ci = "profile")
for (band in c("log", "log-log", "plain")) {
  add_case(paste0("km-", band), "Curves, quartiles, means and tests", build_km_case, "Surv(time, status) ~ sex", band,
    times = prediction_times
  )
}
add_case("km-pairwise", "Stratified pairwise tests, and contrasts of survival and means", build_curve_contrast_case,
  "f", 365, 600,
  strata = "sex"
)
add_case("km-pairwise-clusters", "Contrasts of curves that share clusters", build_curve_contrast_case, "f", 365, 600,
  cluster = "inst"
)
add_characteristics_case <- function(name, description, by, ...) {
  add_case(name, description, build_characteristics_case, by, c("age", "loss"), c("sex", "ecog"), ...)
}
add_characteristics_case("describe", "Baseline characteristics with missing values and groups", "region")
add_characteristics_case("describe-weights", "Weighted characteristics of three groups", "f", weights = "w")
add_characteristics_case("describe-frequencies", "Frequencies against repeated rows", "status", freq = "f")
add_characteristics_case("describe-like-sas", "Quartiles by SAS's definition", "f", like = "sas")
add_case("km-weights", "Case weights, with robust errors", build_km_case, "Surv(time, status) ~ sex", weights = "w")
add_case("km-frequencies", "Frequencies against repeated rows", build_km_case, "Surv(time, status) ~ sex", freq = "f")
add_case("km-crossed", "Two grouping columns", build_km_case, "Surv(time, status) ~ sex + factor(ecog)")
add_case("cox-marginal", "The marginal likelihood with strata", build_marginal_cox_case, stratified_formula)
add_case("log-minus-log", "Adjusted log-minus-log curves", build_adjusted_curves_case,
  "Surv(time, status) ~ age + ecog", "sex")
add_case("km-strata", "Stratified tests", build_km_case, "Surv(time, status) ~ sex + strata(ecog)", rho = 0.5)
for (dist in c("exponential", "weibull", "lognormal", "loglogistic")) {
  add_case(dist, "Fit and a predicted median", build_parametric_case, model_formula, dist, new_data = new_data)
  add_case(paste0(dist, "-weights"), "Robust errors and a predicted curve", build_parametric_case, model_formula, dist,
    weights = "w", new_data = new_data, times = prediction_times
  )
  add_case(paste0(dist, "-weights-like-r"), "Case weights as survreg takes them", build_parametric_case, model_formula,
    dist,
    weights = "w", like = "r"
  )
  add_case(paste0(dist, "-corrected"), "The corrected variance with 18 clusters", build_parametric_case,
    clustered_formula, dist,
    new_data = new_data
  )
}
add_case("weibull-clusters", "Errors robust to clusters", build_parametric_case, clustered_formula, "weibull",
  variance = "robust")
add_case("weibull-clusters-like-r", "The likelihood ratio, beside robust errors", build_parametric_case,
  clustered_formula, "weibull",
  like = "r"
)
add_case("exponential-profile", "Profile limits of hazard ratios", build_parametric_case, model_formula, "exponential",
  ci = "profile")
add_case("weibull-profile", "Profile limits with frequencies", build_parametric_case, model_formula, "weibull",
  freq = "f", ci = "profile"
)

# Flexible models and interval censoring. `left` and `right` coarsen the times to yearly visits, as
# if relapses in every fourth row were seen at once. `entry` is synthetic.
gbsg_data <- with(gbsg[seq(1, nrow(gbsg), 2), ], {
  time <- round(rfstime / 365.25, 4)
  is_coarse <- status == 1 & seq_along(time) %% 4 > 0
  data.frame(
    time, status, hormon, nodes, grade = c("I", "II", "III")[grade], centre = seq_along(time) %% 20,
    entry = round(time * (seq_along(time) %% 3) / 5, 4), left = ifelse(is_coarse, floor(time), time),
    right = ifelse(is_coarse, ceiling(time), ifelse(status == 1, time, NA))
  )
})
add_case <- register_data_set("gbsg", gbsg_data, has_weights = TRUE)
interval_response <- "Surv(left, right, type = \"interval2\") ~"
new_data <- data.frame(hormon = 1, nodes = 4)
for (model in list(
  list("gompertz"), list("gamma"), list("gengamma"),
  list("spline", 2, "hazard"), list("spline", 1, "odds"), list("spline", 3, "normal")
)) {
  add_flexible_case <- function(suffix, description, formula, ...) {
    name <- paste(c(model[[1]], if (length(model) > 1) model[[3]], suffix), collapse = "-")
    do.call(add_case, c(list(name, description, build_flexible_case, formula), model, list(...)))
  }
  add_flexible_case("entry", "Delayed entry, frequencies and extrapolation",
    "Surv(entry, time, status) ~ hormon + nodes", freq = "f", new_data = new_data, times = c(1, 5, 20))
  add_flexible_case("interval", "Interval censoring with case weights", paste(interval_response, "hormon + nodes"),
    weights = "w")
}
add_case("gengamma-clusters", "The corrected variance with 20 clusters", build_flexible_case,
  "Surv(time, status) ~ hormon + nodes + cluster(centre)", "gengamma", new_data = new_data, times = c(1, 5))
for (dist in c("exponential", "weibull", "lognormal", "loglogistic")) {
  add_case(paste0(dist, "-interval"), "Interval censoring with frequencies", build_interval_case,
    paste(interval_response, "hormon + nodes + grade"), dist, freq = "f")
}
add_case("weibull-interval-clusters", "Interval censoring with weights and clusters", build_interval_case,
  paste(interval_response, "hormon + nodes + cluster(centre)"), "weibull", weights = "w", rtol = 1e-7)
add_case("turnbull", "Exact and censored times, with case weights", build_turnbull_case,
  paste(interval_response, "hormon"), weights = "w")

add_case <- register_data_set("veteran", veteran, has_weights = TRUE)
model_formula <- "Surv(time, status) ~ trt + celltype + karno"
add_case("cox", "A factor and an interaction", build_cox_case, paste(model_formula, "+ trt:karno"), details = TRUE)
add_case("cox-backward", "Selection by likelihood ratio", build_selection_case,
  paste(model_formula, "+ diagtime + age + prior + trt:prior"), "cox", "backward"
)
add_case("time-log", "An effect that changes with log time", build_time_term_case, model_formula, "karno", "log(t)")
add_case("time-step", "An effect that changes at a time, with strata and weights", build_time_term_case,
  "Surv(time, status) ~ karno + strata(celltype)", "karno", "t > 90", "breslow",
  weights = "w"
)
add_case("time-step-like-r", "The likelihood ratio of a time-dependent term with weights", build_time_term_case,
  "Surv(time, status) ~ karno + strata(celltype)", "karno", "t > 90", "breslow",
  weights = "w", like = "r"
)
model_formula <- "Surv(time, status) ~ trt + karno"
add_case("time-profile", "Profile limits of ratios over time", build_time_term_case, model_formula, "karno", "t > 90",
  ci = "profile")
add_case("time-rescaled", "The plain term in other units than the time-dependent one", build_equivalent_time_case,
  "Surv(time, status) ~ trt + I(karno / 10) + tt(karno, log(t))", model_formula, "karno", "log(t)"
)
add_case("time-periods", "One term for each period, and no plain term", build_equivalent_time_case,
  "Surv(time, status) ~ trt + tt(karno, t <= 90) + tt(karno, t > 90)", model_formula, "karno", "t > 90"
)
add_case("cox-weights", "Robust tests of a factor", build_cox_case, paste(model_formula, "+ celltype"), weights = "w",
  scale = "rank")
add_case("km-weights", "Robust tests of four groups", build_km_case, "Surv(time, status) ~ celltype", weights = "w",
  like = NULL)
add_case("km", "Four groups, and a test that favours late times", build_km_case, "Surv(time, status) ~ celltype",
  rho = 0, gamma = 1
)
add_case("lasso-folds", "Cross-validated Cox lasso with Efron's ties, and predicted survival", build_penalised_case,
  "Surv(time, status) ~ trt + celltype + karno + age", "cox", 1, fold_column = "f",
  new_data = data.frame(trt = 1, celltype = "large", karno = 60, age = 60), times = c(30, 200))
add_case("elastic-net-strata", "Strata, case weights and an unpenalised term", build_penalised_case,
  "Surv(time, status) ~ trt + karno + age + prior + strata(celltype)", "cox", 0.5, lambda = 0.05, keep = "trt",
  weights = "w")

add_case <- register_data_set("heart", transform(heart, age = round(age, 2), year = round(year, 2)), has_weights = TRUE)
model_formula <- "Surv(start, stop, event) ~ age + year + transplant"
new_data <- data.frame(age = 0, year = 3, transplant = 1, surgery = 0)
for (ties in c("efron", "breslow")) {
  add_case(ties, "Start-stop rows", build_cox_case, model_formula, ties, details = TRUE, new_data = new_data[1:3],
    times = prediction_times)
  add_case(paste0(ties, "-everything"), "Start-stop rows, strata, weights and clusters together", build_cox_case,
    paste(model_formula, "+ strata(surgery) + cluster(id)"), ties,
    weights = "w", details = TRUE, new_data = new_data, times = prediction_times
  )
  add_case(paste0(ties, "-everything-like-r"), "R's tests and predicted curve under weights and clusters",
    build_cox_case,
    paste(model_formula, "+ strata(surgery) + cluster(id)"), ties,
    weights = "w", like = "r", new_data = new_data, times = prediction_times
  )
}
add_case("discrete", "The discrete likelihood with start-stop rows", build_cox_case, model_formula, "discrete")
add_case("marginal", "The marginal likelihood with start-stop rows and strata", build_marginal_cox_case,
  paste(model_formula, "+ strata(surgery)")
)
add_case("log-minus-log", "Adjusted curves by two columns, with start-stop rows and weights",
  build_adjusted_curves_case,
  "Surv(start, stop, event) ~ age + year", c("surgery", "transplant"), "w"
)
add_case("time-everything", "A time-dependent term with start-stop rows, strata and weights", build_time_term_case,
  paste(model_formula, "+ strata(surgery)"), "age", "sqrt(t)",
  weights = "w"
)
add_case("time-everything-like-r", "The likelihood ratio of that term", build_time_term_case,
  paste(model_formula, "+ strata(surgery)"), "age", "sqrt(t)",
  weights = "w", like = "r"
)
add_case("km-strata", "Stratified tests with delayed entry and frequencies", build_km_case,
  "Surv(start, stop, event) ~ transplant + strata(surgery)",
  freq = "f"
)
add_case("time-log", "A time-dependent term with start-stop rows", build_time_term_case, model_formula, "year",
  "log(t)")
add_case("km", "Delayed entry", build_km_case, "Surv(start, stop, event) ~ surgery", times = prediction_times)
add_case("km-weights", "Delayed entry and case weights", build_km_case, "Surv(start, stop, event) ~ 1", weights = "w")
add_case("km-subjects", "Counts and follow-up of subjects with several rows", build_km_case,
  "Surv(start, stop, event) ~ surgery",
  id = "id"
)
add_case("km-subjects-weights", "Weights and groups that change between a subject's rows", build_km_case,
  "Surv(start, stop, event) ~ transplant",
  weights = "w", id = "id", like = NULL
)
add_case("subjects", "The concordance error of subjects with several rows", build_cox_case, model_formula, id = "id")
add_case("weibull", "Delayed entry", build_delayed_weibull_case, model_formula)
add_case("ridge", "Ridge with start-stop rows and frequencies", build_penalised_case,
  "Surv(start, stop, event) ~ age + year + surgery + transplant", "cox", 0, lambda = 0.1, freq = "f", ties = "breslow")

add_case <- register_data_set("ovarian", ovarian)
add_case("cox", "Twelve events", build_cox_case, "Surv(futime, fustat) ~ age + rx", ci = "profile", details = TRUE)
add_case("firth", "Firth's penalty", build_firth_cox_case, "Surv(futime, fustat) ~ age + rx")

add_case <- register_data_set("cgd", cgd, c("id", "tstart", "tstop", "status", "treat", "age", "sex"))
model_formula <- "Surv(tstart, tstop, status) ~ treat + age + strata(sex)"
add_case("cox", "Recurrent events", build_cox_case, paste(model_formula, "+ cluster(id)"))
add_case("cox-like-r", "Tests that assume independent rows, beside robust errors", build_cox_case,
  paste(model_formula, "+ cluster(id)"),
  like = "r"
)
add_case("cox-subjects", "Recurrent events make the subjects clusters", build_cox_case, model_formula,
  id = "id", new_data = data.frame(treat = "placebo", age = 12, sex = "male"), times = c(100, 300)
)
add_case("km-subjects", "Curves and rank tests of recurrent events", build_km_case,
  "Surv(tstart, tstop, status) ~ treat",
  id = "id", like = NULL, times = c(100, 300)
)
for (dist in c("gamma", "lognormal")) {
  add_case(dist, "Frailty with start-stop rows and strata", shared_frailty, paste(model_formula, "+ frailty(id)"),
    dist,
    method = if (dist == "gamma") "ml" else "reml",
    rtol = 1e-5
  )
}

mgus_data <- with(mgus2, data.frame(
  age, sex, mspike, decade = dxyr %/% 10, time = ifelse(pstat == 1, ptime, futime),
  status = ifelse(pstat == 1, 1, 2 * death)
))[seq(1, nrow(mgus2), 4), ]
mgus_data <- transform(mgus_data, entry = time * seq_along(time) %% 3 %/% 2 / 2, clinic = seq_along(time) %% 60)
add_case <- register_data_set("mgus", mgus_data, has_weights = TRUE)
times <- c(24, 120)
new_data <- data.frame(age = 70, sex = "F", mspike = 2)
model_formula <- "Surv(time, status) ~ age + sex + mspike"
add_case("cuminc-strata", "Aalen's errors and stratified Gray's tests, with frequencies", build_cuminc_case,
  "Surv(time, status) ~ sex + strata(decade)", times, freq = "f")
add_case("cuminc-robust", "Delayed entry, case weights and clusters", build_cuminc_case,
  "Surv(entry, time, status) ~ sex + cluster(clinic)", times, weights = "w")
add_case("finegray", "Fine-Gray regression with a prediction", build_finegray_case, model_formula,
  new_data = new_data, times = times)
add_case("finegray-weights", "Case weights and clusters", build_finegray_case,
  paste(model_formula, "+ cluster(clinic)"), weights = "w", new_data = new_data, times = times)
add_case("finegray-strata", "A censoring curve in each stratum", build_finegray_case,
  paste(model_formula, "+ strata(decade)"))
add_case("finegray-small-strata", "One censoring curve for many small strata", build_finegray_case,
  "Surv(time, status) ~ age + strata(clinic)")
add_case("causes", "Cause-specific Cox models with delayed entry, and the incidence from both",
  build_cause_specific_case, "Surv(entry, time, status) ~ age + sex + mspike", new_data = new_data, times = times,
  rtol = 1e-7)

# Death is the event and its times are untied, so the sweep has several segments in each stratum.
add_case <- register_data_set("mgus-deaths", merge(data.frame(copy = 1:2), with(mgus2[1:900, ], data.frame(
  time = ifelse(pstat == 1, ptime, futime) + id / 2000, status = ifelse(pstat == 1, 2, death), age,
  male = as.integer(sex == "M")
))))
add_case("finegray", "Many event times in each of two equal strata", build_crr_case, c("age", "male"))

add_case <- register_data_set("rats", rats[rats$sex == "f", ], c("litter", "rx", "time", "status"))
for (dist in c("gamma", "lognormal")) {
  for (ties in c("efron", "breslow")) {
    add_case(paste0(dist, "-", ties), "Frailty shared by a litter", shared_frailty,
      "Surv(time, status) ~ rx + frailty(litter)", dist, ties,
      method = if (dist == "gamma") "ml" else "reml", new = data.frame(rx = 1, litter = 25), times = c(60, 90),
      rtol = 1e-5
    )
  }
}

write_effect_cases(register_data_set)

# Multiple imputation ----

source("fixtures-imputation.R")
