# References for shared frailty.

# coxph's own search for the variance stops early, so it is only asked for fits at a fixed one.
frailty_at <- function(formula, used, dist, theta, ties) {
  term <- sprintf("frailty(\\1, dist = '%s', theta = %.17g, sparse = FALSE)", dist, theta)
  formula <- as.formula(sub("frailty\\((\\w+)\\)", term, formula))
  control <- coxph.control(eps = 1e-13, toler.chol = 1e-14, iter.max = 100)
  suppress_conditions(coxph(formula, used, ties = ties, control = control))
}

shared_frailty <- function(data, formula, dist = "gamma", ties = "efron", method = "ml", freq = NULL,
                           new = NULL, times = NULL, like = NULL) {
  used <- select_model_rows(data, formula, NULL, freq)
  case <- list(packages = "survival", args = build_arguments(
    "frailty", formula,
    dist = dist, ties = ties, method = method, variance = if (is.null(like)) "model", freq = freq,
    like = like, information = if (!is.null(like)) "full",
    truncation = if (grepl("Surv(entry,", formula, fixed = TRUE)) "none",
    predict = format_assignments(new), times = join_with_commas(times)
  ))
  without <- extract_special_term(formula, "frailty")$rest
  plain <- build_cox_case(data, without, ties, freq = freq)
  if (!is.null(plain$error)) return(c(case, error = SEPARATION))
  if (is.null(plain)) return(NULL)
  plain <- fit_cox(without, used, ties)
  if (anyNA(coef(plain))) return(NULL)
  slopes <- names(coef(plain))
  at <- function(theta) frailty_at(formula, used, if (dist == "gamma") dist else "gaussian", theta, ties)
  marginal <- function(theta) {
    fit <- at(theta)
    if (dist == "gamma") return(fit$history[[1]]$c.loglik)
    # Laplace's approximation, from coxph's own information (Ripatti and Palmgren, 2000).
    effects <- !names(coef(fit)) %in% slopes
    information <- solve(fit$var, tol = 0)[effects, effects]
    fit$loglik[2] - sum(coef(fit)[effects]^2) / (2 * theta) - determinant(theta * information)$modulus[1] / 2
  }
  # What is 0 at the estimate, and positive below it.
  rise <- if (method == "ml") {
    function(theta) (marginal(theta * 1.001) - marginal(theta / 1.001)) / theta
  } else {
    # McGilchrist's REML equation: the variance is the mean of each effect's square and variance.
    function(theta) {
      fit <- at(theta)
      effects <- !names(coef(fit)) %in% slopes
      mean(coef(fit)[effects]^2 + diag(fit$var)[effects]) / theta - 1
    }
  }
  # A variance between 0 and 0.001 is too small for these differences to find.
  if (rise(0.001) < 0) {
    if (rise(0.0001) > 0) return(NULL)
    return(c(case, list(expect = c(
      build_summary_expectations(frailty_variance = 0), build_expectations("coefficients", estimate = coef(plain))
    ))))
  }
  theta <- try_or_null(exp(uniroot(function(log) rise(exp(log)), log(c(0.001, 10)), tol = 1e-8)$root))
  if (is.null(theta)) return(NULL)
  fit <- at(theta)
  kept <- match(slopes, names(coef(fit)))
  c(case, list(expect = c(
    build_summary_expectations(frailty_variance = theta),
    build_coefficient_expectations(coef(fit)[kept], fit$var[kept, kept]),
    build_expectations("coefficients", std_error_sandwich = setNames(sqrt(diag(fit$var2))[kept], slopes)),
    build_expectations("cox", estimate = coef(plain)),
    build_subsampled_expectations("frailties", log_frailty = coef(fit)[-kept], std_error = sqrt(diag(fit$var))[-kept]),
    if (method == "ml") variance_figures(marginal, theta, plain$loglik[2]),
    if (dist == "gamma") build_summary_expectations(kendall_tau = theta / (theta + 2)),
    if (!is.null(new)) frailty_prediction_figures(fit, used, formula, dist, theta, new, times)
  )))
}

# The profile interval of the variance and the test of none, from its log-`likelihood` function.
variance_figures <- function(likelihood, theta, at_zero) {
  best <- likelihood(theta)
  gap <- function(log) likelihood(exp(log)) - best + Z^2 / 2
  limit <- function(ends) try_or_null(exp(uniroot(gap, log(ends), tol = 1e-8)$root))
  statistic <- c(no_frailty = 2 * (best - at_zero))
  c(
    build_summary_expectations(
      log_likelihood = best, frailty_variance_low = if (statistic > Z^2) limit(c(0.001, theta)) else 0,
      frailty_variance_high = limit(c(theta, 1 + 6 * theta))
    ),
    build_expectations("tests", statistic = statistic, p_value = pchisq(statistic, 1, lower.tail = FALSE) / 2)
  )
}

# Survival of the row `new` in its own group and in a new one. The model has numeric terms only.
frailty_prediction_figures <- function(fit, used, formula, dist, theta, new, times) {
  group <- extract_special_term(formula, "frailty")$column
  slopes <- coef(fit)[intersect(names(coef(fit)), names(new))]
  effects <- tail(coef(fit), -length(slopes))
  effect <- function(rows) unname(effects[match(rows[[group]], sort(unique(used[[group]])))])
  linear <- function(rows) drop(as.matrix(rows[names(slopes)]) %*% slopes)
  used$.eta <- linear(used) + effect(used)
  held <- fit_cox(sub("~.*", "~ .eta", formula), used, fit$method, iterations = 0, init = 1)
  hazard <- summary(survfit(held, data.frame(.eta = linear(new))), times = times)$cumhaz
  density <- function(w) if (dist == "gamma") dgamma(w, 1 / theta, 1 / theta) else dlnorm(w, 0, sqrt(theta))
  averaged <- function(h) integrate(function(w) density(w) * exp(-w * h), 0, Inf, rel.tol = 1e-10)$value
  build_expectations("predictions", in_group = exp(-hazard * exp(effect(new))), marginal = sapply(hazard, averaged))
}

# Log-normal frailty by the Laplace approximation, with coxme's sparse approximation turned off.
laplace_frailty <- function(data, formula, ties = "efron") {
  used <- select_model_rows(data, formula)
  mixed <- as.formula(sub("frailty\\((\\w+)\\)", "(1 | \\1)", formula))
  control <- coxme::coxme.control(eps = 1e-12, toler.chol = 1e-14, iter.max = 100, sparse = c(1e6, 0))
  at <- function(theta) coxme::coxme(mixed, used, ties = ties, vfixed = theta, control = control)
  laplace <- function(theta) at(theta)$loglik[[2]]
  rise <- function(log) laplace(exp(log + 0.001)) - laplace(exp(log - 0.001))
  theta <- exp(uniroot(rise, log(c(0.005, 5)), tol = 1e-8)$root)
  fit <- at(theta)
  plain <- fit_cox(extract_special_term(formula, "frailty")$rest, used, ties)
  list(
    packages = c("coxme", "survival"),
    args = build_arguments("frailty", formula, dist = "lognormal", ties = ties),
    expect = c(
      build_summary_expectations(frailty_variance = theta), variance_figures(laplace, theta, plain$loglik[2]),
      build_subsampled_expectations("frailties", log_frailty = coxme::ranef(fit)[[1]]),
      build_coefficient_expectations(coxme::fixef(fit), vcov(fit))
    )
  )
}
