# References for accelerated failure time models.

fit_survreg <- function(formula, model_data, dist, is_robust = FALSE) {
  formula <- as.formula(formula, env = environment())
  control <- survreg.control(rel.tolerance = 1e-14, toler.chol = 1e-14, maxiter = 200)
  call <- quote(survreg(formula, model_data, weights = .w, dist = dist, control = control, x = TRUE))
  if (is_robust) call[c("robust", "cluster")] <- list(TRUE, quote(.cluster))
  fit <- suppress_conditions(eval(call))
  # A restart takes at least one more Newton step.
  call$init <- c(replace(coef(fit), is.na(coef(fit)), 0), if (dist != "exponential") log(fit$scale))
  suppress_conditions(eval(call))
}

build_parametric_case <- function(data, formula, dist, weights = NULL, freq = NULL, like = NULL, ci = NULL,
                                  new_data = NULL, times = NULL, variance = NULL) {
  model_data <- select_model_rows(data, formula, weights, freq)
  parts <- extract_special_term(formula, "cluster")
  sampling <- resolve_sampling(model_data, parts$column, is.null(like) && any(model_data$.w != 1), like, variance)
  model_data$.cluster <- sampling$unit
  case <- list(packages = "survival", args = build_arguments(
    "parametric", formula,
    dist = dist, weights = weights, freq = freq, like = like, ci = ci, variance = variance, show = "residuals",
    predict = format_assignments(new_data), times = join_with_commas(times)
  ))
  fit <- try_or_null(fit_survreg(parts$rest, model_data, dist, sampling$is_robust))
  if (is.null(fit) || !any(fit$y[, "status"] == 1)) return(NULL)
  x <- drop_aliased_columns(fit$x, labels(terms(fit)))
  if (ncol(x) < ncol(fit$x)) return(NULL)
  is_event <- fit$y[, "status"] == 1
  columns <- seq_len(ncol(x))
  if (has_diverged(diag(get_model_covariance(fit))[columns], x) || fit$scale < 1e-6) {
    # survreg can also diverge when a finite maximum exists, as it does if the event rows of `x`
    # have full rank. Otherwise either a slope is infinite or every event is fitted exactly.
    error_pattern <- paste0(SEPARATION, "|scale is 0")
    return(if (qr(x[is_event, , drop = FALSE])$rank < ncol(x)) c(case, error = error_pattern))
  }
  if (fit$iter > 5) return(NULL)

  estimate <- c(coef(fit), "log(scale)" = if (dist != "exponential") log(fit$scale))
  term <- attr(x, "term")[seq_along(estimate)]
  model_data$.offset <- drop(fit$linear.predictors - x %*% coef(fit))
  response <- sub("~.*", "~ offset(.offset)", formula)
  null_fit <- fit_survreg(response, model_data, dist)
  null_log_likelihood <- null_fit$loglik[2]
  if (sampling$is_robust) {
    compute_scores <- build_survreg_score_function(model_data, fit$y, x, dist)
    influence <- compute_influence(sampling, estimate, fit$naive.var, compute_scores)
    if (is.null(influence)) return(NULL)
    if (sampling$is_corrected) fit$var <- crossprod(influence)
  }
  compute_null_score <- function() {
    null_parameters <- c(coef(null_fit), numeric(ncol(x) - 1), if (dist != "exponential") log(null_fit$scale))
    information <- -compute_jacobian(function(b) colSums(compute_scores(b)), null_parameters, fit$naive.var)
    contrast <- diag(length(null_parameters))[!is.na(term), , drop = FALSE]
    compute_robust_score(rowsum(compute_scores(null_parameters), sampling$unit), information, contrast)
  }
  case$expect <- c(
    build_summary_expectations(
      n = length(unique(model_data$.row)), log_likelihood = fit$loglik[2], null_log_likelihood = null_log_likelihood,
      aic = if (sampling$withholds_naive) NA else 2 * (length(estimate) - fit$loglik[2]), scale = fit$scale
    ),
    build_coefficient_expectations(estimate, fit$var),
    build_test_expectations(sampling, estimate, fit$var, term, 2 * (fit$loglik[2] - null_log_likelihood), NULL,
      compute_null_score()),
    build_survreg_residual_expectations(fit, model_data, dist),
    if (dist %in% c("exponential", "weibull")) {
      build_hazard_ratio_expectations(fit, estimate, !is.na(term), sampling, if (!is.null(ci)) function(j, value) {
        maximise_weibull(model_data, fit$y, x[, -j], value * x[, j], dist)
      })
    }
  )
  if (!is.null(ci)) {
    case$expect <- c(case$expect, build_profile_expectations(coef(fit), fit$var, function(j, value) {
      model_data$.offset <- model_data$.offset + value * x[, j]
      model_data$.x <- x[, -j]
      fit_survreg(paste(response, "+ 0 + .x"), model_data, dist)$loglik[2]
    }))
  }
  if (is.null(new_data)) return(case)
  median <- predict(fit, match_factor_levels(new_data, model_data), type = "uquantile", p = 0.5, se.fit = TRUE)
  location <- predict(fit, match_factor_levels(new_data, model_data), type = "lp")
  case$expect <- c(case$expect, if (is.null(times)) {
    compute_limit <- function(z) unname(exp(median$fit + z * median$se.fit))
    critical_value <- get_prediction_critical_value(sampling)
    build_expectations("predictions", median = compute_limit(0), conf_low = compute_limit(-critical_value),
      conf_high = compute_limit(critical_value))
  } else {
    survival <- unname(1 - psurvreg(times, location, fit$scale, dist))
    density <- unname(dsurvreg(times, location, fit$scale, dist))
    # `survival` is 1 - CDF, so cancellation makes `hazard` inaccurate where `survival` <= 1e-6.
    hazard <- if (all(survival > 1e-6)) density / survival
    build_expectations("predictions", survival = survival, density = density, hazard = hazard)
  })
  case
}

# The function from the coefficients and log scale to each row's weighted score.
build_survreg_score_function <- function(model_data, y, x, dist) {
  function(b) {
    scale <- if (dist == "exponential") 1 else exp(b[[length(b)]])
    z <- (log(y[, "time"]) - model_data$.offset - drop(x %*% b[seq_len(ncol(x))])) / scale
    # The columns are F, 1 - F, f and f' / f of the standardised error.
    density <- survreg.distributions[[survreg.distributions[[dist]]$dist]]$density(z)
    slope <- ifelse(y[, "status"] == 1, density[, 4], -density[, 3] / density[, 2])
    -model_data$.w * cbind(slope * x / scale, if (dist != "exponential") slope * z + y[, "status"])
  }
}

# The maximum log-likelihood, up to a constant, of the Weibull model whose log hazard has the design
# `x` and the offset `log_hazard_offset`. At a fixed shape it is that of a Poisson regression.
maximise_weibull <- function(model_data, y, x, log_hazard_offset, dist) {
  compute_likelihood <- function(shape) {
    offset <- shape * (log(y[, "time"]) - model_data$.offset) + log_hazard_offset
    fit <- glm.fit(as.matrix(x), y[, "status"], model_data$.w,
      offset = offset, family = poisson(), control = list(epsilon = 1e-13, maxit = 100)
    )
    sum(model_data$.w * (y[, "status"] * (log(shape) + fit$linear.predictors) - fit$fitted.values))
  }
  if (dist == "exponential") return(compute_likelihood(1))
  optimize(compute_likelihood, c(0.1, 5), maximum = TRUE, tol = 1e-9)$objective
}

build_survreg_residual_expectations <- function(fit, model_data, dist) {
  z <- (log(fit$y[, "time"]) - fit$linear.predictors) / fit$scale
  hazard <- switch(dist,
    lognormal = -pnorm(-z, log.p = TRUE), loglogistic = -plogis(-z, log.p = TRUE), exp(z)
  )
  build_residual_expectations(model_data, list(standardised = z, cox_snell = hazard,
    martingale = fit$y[, "status"] - hazard))
}

# A log hazard ratio is -slope / scale, with its standard error by the delta method.
# `compute_profile(j, value)`, if given, is the maximum log-likelihood with that log ratio for
# column j.
build_hazard_ratio_expectations <- function(fit, estimate, is_slope, sampling, compute_profile) {
  log_ratios <- -estimate[is_slope] / fit$scale
  jacobian <- -diag(length(estimate))[is_slope, , drop = FALSE] / fit$scale
  jacobian[, names(estimate) == "log(scale)"] <- -log_ratios
  std_errors <- sqrt(rowSums(jacobian %*% fit$var * jacobian))
  limits <- log_ratios + outer(std_errors, c(-1, 1) * get_critical_value(sampling))
  for (row in if (!is.null(compute_profile)) seq_along(log_ratios)) {
    limits[row, ] <- find_profile_limits(log_ratios[[row]], std_errors[row],
      function(value) compute_profile(which(is_slope)[row], value))
  }
  name_by_term <- function(values) setNames(values, names(log_ratios))
  build_expectations("hazard_ratios",
    estimate = log_ratios, std_error = name_by_term(std_errors),
    ratio_low = name_by_term(exp(limits[, 1])), ratio_high = name_by_term(exp(limits[, 2]))
  )
}

# survreg has no delayed entry, so this maximises the Weibull likelihood by symbolic derivatives.
build_delayed_weibull_case <- function(data, formula) {
  model_data <- select_model_rows(data, formula)
  y <- eval(as.formula(formula)[[2]], model_data)
  x <- model.matrix(as.formula(formula), model_data)
  log_likelihood_expression <- deriv3(
    ~ event * ((log(stop) - eta) / exp(s) - s - log(stop)) - exp((log(stop) - eta) / exp(s)) +
      is_delayed * exp((log(start) - eta) / exp(s)),
    c("eta", "s")
  )
  response_columns <- list(start = ifelse(y[, 1] > 0, y[, 1], 1), is_delayed = y[, 1] > 0, stop = y[, 2],
    event = y[, 3])
  evaluate_at <- function(b) {
    eval(log_likelihood_expression, c(response_columns, list(eta = drop(x %*% head(b, -1)), s = tail(b, 1))))
  }
  start <- survreg(Surv(y[, 2], y[, 3]) ~ 0 + x)
  estimate <- setNames(c(coef(start), log(start$scale)), c(colnames(x), "log(scale)"))
  control <- list(fnscale = -1, maxit = 1000)
  estimate <- optim(estimate, function(b) sum(evaluate_at(b)), method = "BFGS", control = control)$par
  for (iteration in 1:10) {
    gradient <- attr(evaluate_at(estimate), "gradient")
    hessian <- attr(evaluate_at(estimate), "hessian")
    mixed_derivative <- colSums(hessian[, 1, 2] * x)
    information <- -rbind(cbind(crossprod(x, hessian[, 1, 1] * x), mixed_derivative),
      c(mixed_derivative, sum(hessian[, 2, 2])))
    estimate <- estimate + solve(information, c(colSums(gradient[, 1] * x), sum(gradient[, 2])))
  }
  list(
    note = "likelihood written from its definition", args = build_arguments("parametric", formula, dist = "weibull"),
    expect = c(
      build_coefficient_expectations(estimate, solve(information)),
      build_summary_expectations(log_likelihood = sum(evaluate_at(estimate)))
    )
  )
}
