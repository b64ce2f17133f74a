# References for standard errors and tests under weights, subjects and clusters. Each sums a value
# for each row by independent unit.

# The sampling design of `model_data`, whose units are the column `cluster` or else its rows.
# `is_weighted` says whether the case weights alone select the robust variance.
resolve_sampling <- function(model_data, cluster, is_weighted, like = NULL, variance = NULL) {
  unit <- model_data[[c(cluster, ".id")[1]]]
  unit_count <- length(unique(unit))
  is_robust <- !is.null(cluster) || is_weighted || !is.null(variance)
  has_few_clusters <- !is.null(cluster) && unit_count < 50
  is_corrected <- if (is.null(variance)) is.null(like) && has_few_clusters else variance == "corrected"
  list(
    unit = unit, unit_count = unit_count, is_clustered = !is.null(cluster), is_robust = is_robust,
    is_corrected = is_corrected, withholds_naive = is_robust && is.null(like)
  )
}

# The small-sample variance factor, and the critical value of a 95% interval.
get_variance_factor <- function(sampling, unit_count = sampling$unit_count) {
  if (sampling$is_corrected) unit_count / (unit_count - 1) else 1
}
get_critical_value <- function(sampling, unit_count = sampling$unit_count) {
  if (sampling$is_corrected) qt(0.975, unit_count - 1) else Z
}

get_prediction_critical_value <- function(sampling) {
  if (sampling$is_corrected && sampling$unit_count < 10) NA else get_critical_value(sampling)
}

# The Jacobian of `f` at `estimate`, by Richardson extrapolation. The steps are in whitened
# coordinates, because a marginal standard error is far too long a step for correlated parameters.
compute_jacobian <- function(f, estimate, covariance) {
  root <- chol(as.matrix(covariance))
  evaluate_at <- function(steps) c(f(estimate + drop(steps %*% root)))
  jacobian <- numDeriv::jacobian(evaluate_at, numeric(nrow(root)), method.args = list(eps = 0.01, r = 3))
  t(backsolve(root, t(jacobian)))
}

# Each unit's influence on `estimate`, whose cross products are the robust covariance. `covariance`
# is model-based, and `compute_scores` gives each row's weighted score at any parameter value. It is
# NULL if there are too few units, or if one unit alone determines a parameter.
compute_influence <- function(sampling, estimate, covariance, compute_scores, scores = compute_scores(estimate)) {
  parameter_count <- length(estimate)
  if (sampling$unit_count <= parameter_count) return(NULL)
  totals <- rowsum(scores, sampling$unit)
  if (!sampling$is_corrected) return(totals %*% covariance)
  # One Newton step without each unit (Mancl and DeRouen, 2001). clinfit limits a unit's leverage
  # to 1 - 1e-7, which is within the precision of the comparison.
  jacobian <- compute_jacobian(function(b) rowsum(compute_scores(b), sampling$unit), estimate, covariance)
  informations <- array(-jacobian, c(nrow(totals), parameter_count, parameter_count))
  # A Cox model's baseline acts as an intercept, which is eliminated from each step.
  count_expected <- attr(compute_scores, "count_expected")
  expected_jacobian <- matrix(0, nrow(totals), parameter_count)
  other_events <- rep(1, nrow(totals))
  if (!is.null(count_expected)) {
    sum_expected <- function(b) drop(rowsum(count_expected(b), sampling$unit))
    expected_jacobian <- compute_jacobian(sum_expected, estimate, covariance)
    expected <- sum_expected(estimate)
    other_events <- sum(expected) - expected
    totals <- totals +
      expected_jacobian * (drop(rowsum(attr(compute_scores, "observed"), sampling$unit)) - expected) / other_events
  }
  shifts <- lapply(seq_len(nrow(totals)), function(unit) {
    information <- (1 - 1e-7) * matrix(informations[unit, , ], parameter_count) +
      tcrossprod(expected_jacobian[unit, ]) / other_events[unit]
    remainder <- diag(parameter_count) - covariance %*% information
    if (min(Mod(eigen(remainder)$values)) > 1e-4) drop(solve(remainder, covariance %*% totals[unit, ], tol = 0))
  })
  if (all(lengths(shifts) > 0)) do.call(rbind, shifts) / sqrt(get_variance_factor(sampling))
}

# The generalised score statistic (Boos, 1992) for the hypothesis that `contrast` times the
# parameters is 0, from the `information` and the units' score `totals` at the restricted maximum.
compute_robust_score <- function(totals, information, contrast) {
  influence <- try_or_null(totals %*% solve(information, t(contrast), tol = 0))
  if (is.null(influence)) NA else compute_wald_statistic(colSums(influence), crossprod(influence), TRUE)
}

# Rows of `table` for the robust score statistics in the named vector `statistic`.
build_robust_score_expectations <- function(sampling, statistic, df, table = "tests") {
  df <- setNames(rep_len(df, length(statistic)), names(statistic))
  denominator_df <- sampling$unit_count - df - 1
  is_estimable <- !is.na(statistic) & denominator_df >= 1
  # The statistic is the regression sum of squares of 1 on the units' scores.
  f_statistic <- statistic / df / ((sampling$unit_count - statistic) / denominator_df)
  p_value <- if (sampling$is_corrected) {
    suppress_conditions(pf(f_statistic, df, denominator_df, lower.tail = FALSE))
  } else {
    pchisq(statistic, df, lower.tail = FALSE)
  }
  build_expectations(table, statistic = statistic[is_estimable], df = df[is_estimable], p_value = p_value[is_estimable])
}

build_withheld_expectations <- function(...) {
  missing <- setNames(rep(NA, ...length()), c(...))
  build_expectations("tests", statistic = missing, p_value = missing)
}

# The Wald test of each term, and the tests of all slopes. `term` names the term of each estimate or
# is NA. `robust_score` is evaluated only if it replaces `score`.
build_test_expectations <- function(sampling, estimate, covariance, term, likelihood_ratio, score = NULL,
                                    robust_score = NULL) {
  is_slope <- !is.na(term)
  if (!any(is_slope)) return(NULL)
  statistic <- compute_wald_statistic(estimate, covariance, is_slope)
  expect <- c(build_term_expectations(estimate, covariance, term), if (sampling$withholds_naive) {
    c(
      build_withheld_expectations("likelihood_ratio"), build_chi_squared_expectations(sum(is_slope), wald = statistic),
      build_robust_score_expectations(sampling, c(score = c(robust_score, NA)[1]), sum(is_slope))
    )
  } else {
    build_chi_squared_expectations(sum(is_slope), likelihood_ratio = likelihood_ratio, wald = statistic, score = score)
  })
  if (!sampling$is_corrected) return(expect)
  compute_hotelling_p <- function(is_tested) {
    df <- sum(is_tested)
    ratio <- (sampling$unit_count - df) / (df * (sampling$unit_count - 1))
    pf(ratio * compute_wald_statistic(estimate, covariance, is_tested), df, sampling$unit_count - df,
      lower.tail = FALSE)
  }
  std_errors <- sqrt(diag(as.matrix(covariance)))
  margin <- get_critical_value(sampling) * std_errors
  c(
    expect,
    build_expectations("coefficients",
      conf_low = estimate - margin, conf_high = estimate + margin,
      p_value = 2 * pt(-abs(estimate / std_errors), sampling$unit_count - 1)
    ),
    build_expectations("terms", p_value = sapply(unique(term[is_slope]),
      function(name) compute_hotelling_p(term %in% name))),
    build_expectations("tests", p_value = c(wald = compute_hotelling_p(is_slope)))
  )
}

# One copy of each row of `model_data` for each event time at which it is at risk. `.set` numbers
# the risk sets, `.time` is their time, and `.event` marks their events.
stack_risk_sets <- function(model_data, y, strata) {
  time <- y[, ncol(y) - 1]
  is_event <- y[, "status"] == 1
  strata <- rep_len(if (is.null(strata)) 1 else strata, nrow(model_data))
  sets <- unique(data.frame(strata, time)[is_event, ])
  sets <- sets[order(sets$strata, sets$time), ]
  members <- Map(function(s, t) which(is_at_risk(y, t) & strata == s), sets$strata, sets$time)
  row <- unlist(members)
  set <- rep(seq_along(members), lengths(members))
  data.frame(
    .id = row, .w = model_data$.w[row], .set = set, .strata = sets$strata[set], .time = sets$time[set],
    .event = is_event[row] & time[row] == sets$time[set]
  )
}

# The units' score `totals` and the `information` of the matrix `x` in a Cox model on the risk sets
# `stacked`, at the linear predictor `eta`.
evaluate_stacked_cox <- function(sampling, stacked, x, eta, ties) {
  stacked$.x <- x
  stacked$.eta <- eta
  fit <- fit_cox("Surv(.time, .event) ~ .x + offset(.eta) + strata(.set)", stacked, ties, iterations = 0)
  scores <- stacked$.w * residuals(fit, "score")
  list(totals = rowsum(as.matrix(scores), sampling$unit[stacked$.id]),
    information = try_or_null(solve(fit$var, tol = 0)))
}

# The corrected covariance of a logistic fit is the delete-one-cluster jackknife of its last weighted
# least-squares step. vcovCL's clustered HC3 for a glm is another estimator.
build_jackknife_case <- function(data, formula) {
  model_data <- select_model_rows(data, formula)
  parts <- extract_special_term(formula, "cluster")
  fit <- fit_glm(parts$rest, model_data)
  model_data$.x <- sqrt(fit$weights) * model.matrix(fit)
  model_data$.response <- sqrt(fit$weights) * (fit$linear.predictors + residuals(fit, "working"))
  covariance <- sandwich::vcovJK(lm(.response ~ 0 + .x, model_data), model_data[[parts$column]], center = "estimate")
  list(packages = "sandwich", args = build_arguments("logistic", formula),
    expect = build_coefficient_expectations(coef(fit), covariance))
}
