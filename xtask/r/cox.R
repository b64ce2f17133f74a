# References for Cox regression and conditional logistic regression.

# coxph tests convergence on the log-likelihood, so the fit is restarted for at least one more
# Newton step.
fit_cox <- function(formula, model_data, ties = "efron", is_robust = FALSE, iterations = 60, ...) {
  formula <- as.formula(formula)
  environment(formula) <- environment()
  control <- coxph.control(eps = 1e-13, toler.chol = 1e-14, iter.max = iterations)
  call <- quote(coxph(formula, model_data, ties = ties, control = control, model = TRUE, x = TRUE))
  call <- as.call(c(as.list(call), list(...)))
  if (any(model_data$.w != 1)) call[c("weights", "robust")] <- list(quote(.w), is_robust)
  if (is_robust) call$cluster <- quote(.cluster)
  fit <- suppress_conditions(eval(call))
  if (iterations == 0 || !length(coef(fit))) return(fit)
  call$init <- replace(coef(fit), is.na(coef(fit)), 0)
  refit <- suppress_conditions(eval(call))
  refit$loglik[1] <- fit$loglik[1]
  refit$score <- fit$score
  refit$rscore <- fit$rscore
  refit
}

get_model_covariance <- function(fit) if (is.null(fit$naive.var)) fit$var else fit$naive.var

# Whether the partial likelihood has no finite maximum. It increases with the linear predictor of
# each row of `differences`: an event's row of `x` minus a row in its risk set.
has_monotone_likelihood <- function(fit, x, ties) {
  time <- fit$y[, ncol(fit$y) - 1]
  is_event <- fit$y[, "status"] == 1
  strata <- if (is.null(fit$strata)) 0 * time else fit$strata
  differences <- lapply(which(is_event), function(row) {
    is_compared <- is_at_risk(fit$y, time[row]) & strata == strata[row]
    if (ties == "discrete") is_compared <- is_compared & !(is_event & time == time[row])
    t(x[row, ] - t(x[is_compared, , drop = FALSE]))
  })
  has_separation(unique(do.call(rbind, differences)))
}

# As `select_model_rows`, with the column `id`. Rows replicated by `freq` are distinct subjects.
select_subject_rows <- function(data, formula, weights, freq, id) {
  model_data <- select_model_rows(data, paste(c(formula, id), collapse = " + "), weights, freq)
  if (!is.null(id)) model_data[[id]] <- paste(model_data[[id]], ave(model_data$.id, model_data$.row, FUN = seq_along))
  model_data
}

# The sampling design of a survival model. The subjects `id` are the units unless there are
# clusters, and the variance is robust if a subject has several events.
resolve_survival_sampling <- function(model_data, formula, id, is_weighted, like, variance) {
  cluster <- extract_special_term(formula, "cluster")$column
  if (!is.null(cluster) || is.null(id)) return(resolve_sampling(model_data, cluster, is_weighted, like, variance))
  events <- rowsum(eval(as.formula(formula)[[2]], model_data)[, "status"], model_data[[id]])
  if (is_weighted || !is.null(variance) || any(events > 1)) {
    return(resolve_sampling(model_data, id, TRUE, like, variance))
  }
  model_data$.id <- model_data[[id]]
  resolve_sampling(model_data, NULL, FALSE)
}

# The function from the coefficients of the columns `is_estimable` to each row's weighted score
# residual.
build_cox_score_function <- function(formula, model_data, ties, is_estimable = TRUE) {
  evaluate_at <- function(b) {
    fit_cox(formula, model_data, ties, iterations = 0,
      init = if (all(is_estimable)) b else replace(0 * is_estimable, is_estimable, b))
  }
  status <- eval(as.formula(formula)[[2]], model_data)[, "status"]
  structure(
    function(b) model_data$.w * as.matrix(residuals(evaluate_at(b), "score"))[, is_estimable, drop = FALSE],
    observed = model_data$.w * status,
    count_expected = function(b) model_data$.w * (status - residuals(evaluate_at(b), "martingale"))
  )
}

build_cox_case <- function(data, formula, ties = "efron", weights = NULL, freq = NULL, like = NULL, ci = NULL,
                           scale = NULL, details = FALSE, new_data = NULL, times = NULL, variance = NULL, id = NULL) {
  model_data <- select_subject_rows(data, formula, weights, freq, id)
  parts <- extract_special_term(formula, "cluster")
  is_weighted <- any(if (is.null(like)) model_data$.w != 1 else model_data$.w %% 1 != 0)
  sampling <- resolve_survival_sampling(model_data, formula, id, is_weighted, like, variance)
  model_data$.cluster <- sampling$unit
  is_robust <- sampling$is_robust
  case <- list(packages = "survival", args = build_arguments(
    "cox", formula,
    ties = ties, weights = weights, freq = freq, like = like, ci = ci, ph_scale = scale,
    variance = variance, id = id,
    show = if (details) c("residuals", "baseline"), predict = format_assignments(new_data),
    times = join_with_commas(times)
  ))
  method <- if (ties == "discrete") "exact" else ties
  initial_fit <- try_or_null(fit_cox(parts$rest, model_data, method, iterations = 0))
  if (is.null(initial_fit) || initial_fit$nevent == 0) return(NULL)
  # Aliased columns are detected in `initial_fit`, since coxph also drops a column that has
  # diverged.
  is_estimable <- diag(initial_fit$var) > 0 & diag(initial_fit$var) < 1e9
  fit <- try_or_null(fit_cox(parts$rest, model_data, method, is_robust))
  if (!any(is_estimable)) return(NULL)
  x <- initial_fit$x[, is_estimable, drop = FALSE]
  if (is.null(fit) || fit$iter >= 60 || has_diverged(diag(get_model_covariance(fit))[is_estimable], x)) {
    return(if (has_monotone_likelihood(initial_fit, x, ties)) c(case, error = SEPARATION))
  }
  if (!all(is_estimable == !is.na(coef(fit)))) return(NULL)

  estimate <- coef(fit)[is_estimable]
  covariance <- fit$var[is_estimable, is_estimable, drop = FALSE]
  term <- rep(names(fit$assign), lengths(fit$assign))[is_estimable]
  if (is_robust) {
    compute_scores <- build_cox_score_function(parts$rest, model_data, method, is_estimable)
    influence <- compute_influence(sampling, estimate, fit$naive.var[is_estimable, is_estimable, drop = FALSE],
      compute_scores)
    if (is.null(influence)) return(NULL)
    if (sampling$is_corrected) covariance <- crossprod(influence)
    # coxph's robust score test omits an offset.
    if (!is.null(fit$offset) || !all(is_estimable)) {
      totals <- rowsum(compute_scores(0 * estimate), sampling$unit)
      fit$rscore <- compute_wald_statistic(colSums(totals), crossprod(totals), TRUE)
    }
  }
  case$expect <- c(
    build_summary_expectations(
      n = length(unique(model_data$.row)), events = fit$nevent, log_likelihood = fit$loglik[2],
      null_log_likelihood = fit$loglik[1],
      aic = if (sampling$withholds_naive) NA else 2 * (sum(is_estimable) - fit$loglik[2]),
      bic = if (sampling$withholds_naive) NA else sum(is_estimable) * log(fit$nevent) - 2 * fit$loglik[2]
    ),
    build_coefficient_expectations(coef(fit), covariance),
    build_test_expectations(sampling, estimate, covariance, term, 2 * diff(fit$loglik), fit$score, fit$rscore)
  )
  if (!is.null(ci)) {
    model_data$.strata <- if (is.null(initial_fit$strata)) 1 else initial_fit$strata
    case$expect <- c(case$expect, build_profile_expectations(estimate, covariance, function(j, value) {
      model_data$.offset <- value * x[, j]
      model_data$.x <- x[, -j]
      constrained_formula <- sub("~.*", "~ .x + offset(.offset) + strata(.strata)", formula)
      fit_cox(constrained_formula, model_data, method)$loglik[2]
    }))
  }
  if (ties == "discrete" || !all(is_estimable)) return(case)
  case$expect <- c(
    case$expect, build_concordance_expectations(fit, model_data, sampling),
    build_ph_test_expectations(fit, c(scale, "km")[1], model_data, sampling),
    if (details) c(build_cox_residual_expectations(fit, model_data), build_baseline_expectations(fit))
  )
  if (is.null(new_data)) return(case)
  new_data <- match_factor_levels(new_data, model_data)
  case$expect <- c(case$expect, if (sampling$withholds_naive) {
    build_robust_prediction_expectations(fit, model_data, new_data, times,
      extract_special_term(formula, "strata")$column, sampling, influence)
  } else {
    build_cox_prediction_expectations(fit, new_data, times, like)
  })
  case
}

build_concordance_expectations <- function(fit, model_data, sampling) {
  # Rounding keeps the linear predictors of identical rows tied under any floating-point summation
  # order.
  model_data$.risk <- round(fit$linear.predictors, 10)
  model_data$.y <- fit$y
  model_data$.strata <- if (is.null(fit$strata)) 1 else fit$strata
  result <- try_or_null(concordance(.y ~ .risk + strata(.strata), model_data,
    weights = .w, cluster = .cluster, reverse = TRUE
  ))
  if (is.null(result)) return(NULL)
  std_error <- sqrt(get_variance_factor(sampling) * result$var)
  build_summary_expectations(concordance = result$concordance, concordance_std_error = std_error)
}

build_ph_test_expectations <- function(fit, scale, model_data, sampling) {
  result <- try_or_null(cox.zph(fit, transform = scale))
  if (is.null(result)) return(NULL)
  test_table <- result$table
  rownames(test_table)[nrow(test_table)] <- "global"
  naive_expectations <- build_chi_squared_expectations(test_table[, "df"], test_table[, "chisq"], table = "ph_test")
  if (!sampling$is_robust) return(naive_expectations)
  # The robust score test for adding each column times cox.zph's function of time.
  stacked <- stack_risk_sets(model_data, fit$y, fit$strata)
  x <- scale(fit$x)[stacked$.id, , drop = FALSE]
  time_values <- scale(result$x)[match(stacked$.time, result$time)]
  evaluation <- evaluate_stacked_cox(sampling, stacked, cbind(x, x * time_values), fit$linear.predictors[stacked$.id],
    fit$method)
  statistics <- sapply(c(fit$assign, list(global = seq_len(ncol(x)))), function(columns) {
    included <- c(seq_len(ncol(x)), ncol(x) + columns)
    contrast <- diag(length(included))[-seq_len(ncol(x)), , drop = FALSE]
    compute_robust_score(evaluation$totals[, included], evaluation$information[included, included], contrast)
  })
  robust_expectations <- build_robust_score_expectations(sampling, statistics, test_table[, "df"], "ph_test")
  if (sampling$withholds_naive) return(robust_expectations)
  c(naive_expectations, build_expectations("ph_test",
    p_value_adjusted = unlist(robust_expectations[["ph_test/*/p_value"]])))
}

build_cox_residual_expectations <- function(fit, model_data) {
  coefficient_names <- names(coef(fit))
  select_last_columns <- function(prefix, values) tail(prefix_columns(prefix, values, coefficient_names), 2)
  columns <- c(
    list(martingale = residuals(fit), deviance = residuals(fit, "deviance")),
    select_last_columns("score", residuals(fit, "score")), select_last_columns("dfbeta", residuals(fit, "dfbeta"))
  )
  # R lists Schoenfeld residuals by stratum and time; clinfit reports each in the row of its event.
  time <- fit$y[, ncol(fit$y) - 1]
  event_rows <- order(if (is.null(fit$strata)) time else fit$strata, time)
  event_rows <- event_rows[fit$y[event_rows, "status"] == 1]
  align_to_rows <- function(values) {
    matrix(values, length(event_rows))[match(model_data$.id, event_rows), , drop = FALSE]
  }
  raw <- residuals(fit, "schoenfeld", weighted = FALSE)
  # R scales by the number of events, which makes the result depend on the scale of the case
  # weights.
  scaled <- if (all(model_data$.w == 1)) {
    residuals(fit, "scaledsch")
  } else {
    t(coef(fit) + t(sum(model_data$.w[event_rows]) * matrix(raw, length(event_rows)) %*% get_model_covariance(fit)))
  }
  columns <- c(columns, select_last_columns("schoenfeld", align_to_rows(raw)),
    select_last_columns("scaled_schoenfeld", align_to_rows(scaled)))
  build_residual_expectations(model_data, columns)
}

build_baseline_expectations <- function(fit) {
  # basehaz centres an offset, and ignores interactions.
  if (!is.null(fit$offset)) return(NULL)
  curve <- suppress_conditions(survfit(fit, se.fit = FALSE))
  has_event <- curve$n.event > 0
  hazard <- curve$cumhaz[has_event] * exp(-sum(fit$means * coef(fit)))
  build_subsampled_expectations("baseline", time = curve$time[has_event], cumulative_hazard = hazard)
}

build_cox_prediction_expectations <- function(fit, new_data, times, like) {
  curve <- try_or_null(survfit(fit, new_data, conf.type = if (is.null(like)) "log-log" else "log"))
  if (is.null(curve)) return(NULL)
  step_indices <- findInterval(times, curve$time)
  # Before the first event R's log-log limits are missing; after the last follow-up time clinfit
  # gives no prediction.
  is_reported <- times <= max(curve$time) & c(0, curve$cumhaz)[step_indices + 1] > 0
  select_at_times <- function(values) setNames(values[step_indices[is_reported]], sprintf("#%d", which(is_reported)))
  build_expectations("predictions",
    survival = select_at_times(curve$surv), conf_low = select_at_times(curve$lower),
    conf_high = select_at_times(curve$upper),
    cumulative_hazard = select_at_times(curve$cumhaz), cumulative_hazard_std_error = select_at_times(curve$std.err)
  )
}

# Predicted survival with the infinitesimal jackknife's standard errors: complex-step derivatives of
# the cumulative hazard by each unit's log weight, and by the coefficients, whose `influence` is
# given.
build_robust_prediction_expectations <- function(fit, model_data, new_data, times, strata_column, sampling, influence) {
  is_in_stratum <- if (is.null(strata_column)) {
    model_data$.id > 0
  } else {
    model_data[[strata_column]] == new_data[[strata_column]]
  }
  unit_count <- length(unique(sampling$unit[is_in_stratum]))
  curve <- try_or_null(survfit(fit, new_data, se.fit = FALSE))
  if (is.null(curve) || unit_count < 2) return(NULL)
  expected <- c(0, curve$cumhaz)[findInterval(times, curve$time) + 1]
  reported_indices <- which(times <= max(curve$time) & expected > 0)
  if (!length(reported_indices)) return(NULL)
  x <- sweep(fit$x, 2, model.matrix(fit, data = new_data)[1, ])
  stacked <- stack_risk_sets(model_data, fit$y, fit$strata)
  risk_sets <- split(stacked[is_in_stratum[stacked$.id], ], ~.set)
  unit_index <- as.integer(factor(sampling$unit))
  compute_hazard <- function(parameters) {
    weight <- model_data$.w * exp(parameters[unit_index])
    risk <- weight * exp(drop(x %*% tail(parameters, ncol(x))))
    increments <- sapply(risk_sets, function(set) {
      events <- set$.id[set$.event]
      fractions <- (seq_along(events) - 1) / length(events) * (fit$method == "efron")
      mean(sum(weight[events]) / (sum(risk[set$.id]) - fractions * sum(risk[events])))
    })
    cumsum(increments)[findInterval(times[reported_indices], sapply(risk_sets, function(set) set$.time[1]))]
  }
  parameters <- c(numeric(sampling$unit_count), coef(fit))
  stopifnot(all.equal(compute_hazard(parameters), expected[reported_indices], check.attributes = FALSE))
  jacobian <- t(numDeriv::jacobian(compute_hazard, parameters, method = "complex"))
  total_influence <- sqrt(get_variance_factor(sampling, unit_count)) * head(jacobian, -ncol(x)) +
    influence %*% tail(jacobian, ncol(x))
  hazard <- setNames(expected[reported_indices], paste0("#", reported_indices))
  std_error <- setNames(sqrt(colSums(total_influence^2)), names(hazard))
  ratio <- exp(get_prediction_critical_value(sampling) * std_error / hazard)
  build_expectations("predictions",
    survival = exp(-hazard), conf_low = exp(-hazard * ratio), conf_high = exp(-hazard / ratio),
    cumulative_hazard = hazard, cumulative_hazard_std_error = std_error
  )
}

# A model with the term tt(`column`, `time_expression`), where `time_expression` is an expression in
# t.
build_time_term_case <- function(data, formula, column, time_expression, ties = "efron", weights = NULL,
                                 like = NULL, ci = NULL) {
  {
}
  name <- sprintf("tt(%s, %s)", column, time_expression)
  model_data <- select_model_rows(data, formula, weights)
  parts <- extract_special_term(formula, "cluster")
  sampling <- resolve_sampling(model_data, parts$column,
    any(if (is.null(like)) model_data$.w != 1 else model_data$.w %% 1 != 0), like)
  model_data$.cluster <- sampling$unit
  # Splitting each row at every event time makes the term an ordinary covariate, `.time_term`.
  y <- eval(as.formula(formula)[[2]], model_data)
  model_data$.stop <- y[, ncol(y) - 1]
  model_data$.start <- if (ncol(y) == 3) y[, 1] else -1
  model_data$.event <- y[, "status"]
  times <- unique(model_data$.stop[model_data$.event == 1])
  episodes <- survSplit(Surv(.start, .stop, .event) ~ ., model_data, cut = times)
  episodes <- episodes[episodes$.stop %in% times, ]
  episodes$.time_term <- episodes[[column]] * eval(str2lang(time_expression), list(t = episodes$.stop))
  fixed_formula <- sub(".*~", "Surv(.start, .stop, .event) ~", parts$rest)
  fit <- try_or_null(fit_cox(paste(fixed_formula, "+ .time_term"), episodes, ties, sampling$is_robust))
  if (is.null(fit) || anyNA(coef(fit))) return(NULL)
  case <- list(
    packages = "survival",
    args = build_arguments("cox", paste(formula, "+", name),
      ties = ties, weights = weights, like = like, ci = ci, times = join_with_commas(range(times))
    )
  )
  if (fit$iter >= 60 || has_diverged(diag(get_model_covariance(fit)), fit$x)) {
    return(if (has_monotone_likelihood(fit, fit$x, ties)) c(case, error = SEPARATION))
  }
  if (sampling$is_corrected) {
    sampling$unit <- episodes$.cluster
    compute_scores <- build_cox_score_function(paste(fixed_formula, "+ .time_term"), episodes, ties)
    fit$var <- crossprod(compute_influence(sampling, coef(fit), fit$naive.var, compute_scores))
  }
  likelihood_ratio <- if (sampling$withholds_naive) {
    NA
  } else {
    2 * (fit$loglik[2] - fit_cox(fixed_formula, episodes, ties)$loglik[2])
  }
  contrast <- outer(rep(1, 2), names(coef(fit)) == column)
  contrast[, ncol(contrast)] <- eval(str2lang(time_expression), list(t = range(times)))
  effect <- drop(contrast %*% coef(fit))
  std_error <- sqrt(rowSums(contrast %*% fit$var * contrast))
  limits <- effect + outer(std_error, c(-1, 1) * get_critical_value(sampling))
  episodes$.strata <- if (is.null(fit$strata)) 1 else fit$strata
  for (row in if (!is.null(ci)) 1:2) {
    limits[row, ] <- find_contrast_limits(fit$x, contrast[row, ], effect[row], std_error[row], function(x, offset) {
      episodes$.x <- x
      episodes$.offset <- offset
      fit_cox(sub("~.*", "~ .x + offset(.offset) + strata(.strata)", fixed_formula), episodes, ties)$loglik[2]
    })
  }
  c(case, list(expect = c(
    build_coefficient_expectations(setNames(coef(fit), sub("^.time_term$", name, names(coef(fit)))), fit$var),
    build_summary_expectations(log_likelihood = fit$loglik[2]),
    build_expectations("time_terms", likelihood_ratio = likelihood_ratio,
      wald = compute_wald_statistic(unname(coef(fit)), fit$var, ncol(contrast))),
    build_expectations("time_ratios",
      estimate = effect, std_error = std_error, ratio_low = exp(limits[, 1]), ratio_high = exp(limits[, 2])
    )
  )))
}

# The model of `build_time_term_case(data, ...)` under the formula `equivalent`, which has other
# coefficients and the same ratios over time and test of constancy.
build_equivalent_time_case <- function(data, equivalent, ...) {
  case <- build_time_term_case(data, ...)
  case$args[3] <- equivalent
  case$expect <- case$expect[!startsWith(names(case$expect), "coefficients")]
  case
}

# clogit is coxph's exact method with one time for all rows.
build_conditional_logistic_case <- function(data, formula) {
  response <- sub(" ~.*", "", formula)
  data$.time <- 1
  case <- build_cox_case(data, sub(".*~", sprintf("Surv(.time, %s) ~", response), formula), "discrete")
  if (is.null(case)) return(NULL)
  case$args <- build_arguments("logistic", formula)
  # The BIC counts observations here, as SAS's does.
  case$expect[c("summary/bic", "summary/events")] <- NULL
  case
}

# The marginal likelihood, which R lacks, by quadrature of each time's integral. Its score and
# information are integrals too, and Newton's method starts from Efron's estimate.
build_marginal_cox_case <- function(data, formula) {
  fit <- fit_cox(formula, select_model_rows(data, formula))
  time <- fit$y[, ncol(fit$y) - 1]
  is_event <- fit$y[, "status"] == 1
  strata <- if (is.null(fit$strata)) 0 * time else fit$strata
  # The trapezoid rule in log u converges geometrically.
  u <- exp(seq(-40, 5, by = 0.05))
  evaluate_at <- function(b) {
    risk <- exp(drop(fit$x %*% b))
    total <- list(value = 0, score = 0, information = 0)
    for (tied_rows in split(which(is_event), list(strata[is_event], time[is_event]), drop = TRUE)) {
      survivors <- setdiff(which(is_at_risk(fit$y, time[tied_rows[1]]) & strata == strata[tied_rows[1]]), tied_rows)
      if (!length(survivors)) next
      survivor_moments <- cov.wt(fit$x[survivors, , drop = FALSE], risk[survivors], method = "ML")
      centred_x <- sweep(fit$x[tied_rows, , drop = FALSE], 2, survivor_moments$center)
      z <- outer(u, risk[tied_rows] / sum(risk[survivors]))
      mass <- 0.05 * u * exp(rowSums(log(-expm1(-z))) - u)
      first_derivative <- z / expm1(z)
      second_derivative <- first_derivative * (1 - z - first_derivative)
      score_moments <- cov.wt(first_derivative %*% centred_x, mass, method = "ML")
      normalised_mass <- mass / sum(mass)
      hessian <- score_moments$cov + crossprod(centred_x, drop(normalised_mass %*% second_derivative) * centred_x) -
        sum(normalised_mass %*% first_derivative) * survivor_moments$cov
      total <- Map(`+`, total, list(log(sum(mass)), score_moments$center, -hessian))
    }
    total
  }
  estimate <- coef(fit)
  for (iteration in 1:8) estimate <- estimate + with(evaluate_at(estimate), solve(information, score))
  maximum <- evaluate_at(estimate)
  list(
    packages = "survival", note = "likelihood written from its definition",
    args = build_arguments("cox", formula, ties = "marginal"),
    expect = c(
      build_coefficient_expectations(estimate, solve(maximum$information)),
      build_summary_expectations(log_likelihood = maximum$value, null_log_likelihood = evaluate_at(0 * estimate)$value)
    )
  )
}

# Firth's penalty on coxph's likelihood and information, maximised numerically.
build_firth_cox_case <- function(data, formula, ties = "efron") {
  model_data <- select_model_rows(data, formula)
  evaluate_at <- function(b) fit_cox(formula, model_data, ties, iterations = 0, init = b)
  compute_penalised_likelihood <- function(b) with(evaluate_at(b), loglik[1] - determinant(var)$modulus[1] / 2)
  estimate <- coef(fit_cox(formula, model_data, ties))
  difference_options <- list(d = 0.01, eps = 0.01, zero.tol = 1)
  hessian <- numDeriv::hessian(compute_penalised_likelihood, estimate, method.args = difference_options)
  for (iteration in 1:12) {
    estimate <- estimate -
      solve(hessian, numDeriv::grad(compute_penalised_likelihood, estimate, method.args = difference_options))
  }
  list(
    packages = c("survival", "numDeriv"), args = build_arguments("cox", formula, ties = ties, firth = TRUE),
    expect = c(
      build_coefficient_expectations(estimate, evaluate_at(estimate)$var),
      build_summary_expectations(log_likelihood = compute_penalised_likelihood(estimate))
    )
  )
}
