# References for the Gompertz, gamma, generalised gamma and spline models, from flexsurv. Its
# optimiser stops early and its covariance is a coarse finite difference, so its likelihood is
# refined by Newton's method.

# The names of clinfit's intercept and ancillary parameters, with their positions in flexsurv's
# estimates, and the function of `prefix` ("d", "p" or "q") that takes clinfit's parameters.
describe_flexible_distribution <- function(dist, knots, scale) {
  get_function <- function(prefix, name) getExportedValue("flexsurv", paste0(prefix, name))
  switch(dist,
    gompertz = list(names = c("(Intercept)", "shape"), positions = 2:1, evaluate = function(prefix, x, eta, a, ...) {
      get_function(prefix, "gompertz")(x, a[1], exp(eta), ...)
    }),
    gamma = list(names = c("(Intercept)", "log(shape)"), positions = 2:1, evaluate = function(prefix, x, eta, a, ...) {
      match.fun(paste0(prefix, "gamma"))(x, exp(a[1]), exp(eta), ...)
    }),
    gengamma = list(names = c("(Intercept)", "log(scale)", "Q"), positions = 1:3,
      evaluate = function(prefix, x, eta, a, ...) get_function(prefix, "gengamma")(x, eta, exp(a[1]), a[2], ...)),
    spline = list(names = paste0("gamma", seq_along(knots) - 1), positions = seq_along(knots),
      evaluate = function(prefix, x, eta, a, ...) {
        gamma <- cbind(rep_len(eta, length(x)), matrix(a, length(x), length(a), byrow = TRUE))
        get_function(prefix, "survspline")(x, gamma, knots = knots, scale = scale, ...)
      })
  )
}

# The `entry`, `left` and `right` times of each row of `model_data`.
extract_time_bounds <- function(model_data, formula) {
  columns <- model_data[all.vars(as.formula(formula)[[2]])]
  if (grepl("interval2", formula)) return(data.frame(entry = 0, left = columns[[1]], right = columns[[2]]))
  stop <- columns[[ncol(columns) - 1]]
  data.frame(entry = if (ncol(columns) == 3) columns[[1]] else 0, left = stop,
    right = ifelse(columns[[ncol(columns)]] == 1, stop, Inf))
}

# flexsurv's fit of `bounds` on the matrix `x`, which has no intercept.
fit_flexsurv <- function(bounds, x, weights, dist, knots, scale) {
  frame <- data.frame(x, .w = weights)
  frame$.y <- with(bounds, if (any(entry > 0)) {
    Surv(entry, left, left == right)
  } else if (all(left == right | right == Inf)) {
    Surv(left, left == right)
  } else {
    Surv(ifelse(left == 0, NA, left), ifelse(right == Inf, NA, right), type = "interval2")
  })
  formula <- reformulate(names(frame)[seq_len(ncol(x))], ".y")
  if (dist != "spline") return(flexsurv::flexsurvreg(formula, data = frame, weights = .w, dist = dist))
  boundaries <- c(1, length(knots))
  flexsurv::flexsurvspline(formula, data = frame, weights = .w, knots = knots[-boundaries], bknots = knots[boundaries],
    scale = scale)
}

# The log times of the knots for events in the intervals from `left` to `right`. The boundaries are
# the extreme positive ends. Left-censored events count only if the others cannot separate the knots.
locate_knots <- function(left, right, interior_count) {
  compute_knots <- function(times) {
    interior <- quantile(log(times), seq_len(interior_count) / (interior_count + 1), names = FALSE)
    c(log(min(ifelse(left > 0, left, right))), interior, log(max(right)))
  }
  times <- ifelse(left > 0, (left + right) / 2, right)
  knots <- compute_knots(times[left > 0])
  if (any(left > 0) && all(diff(knots) >= 1e-9)) knots else compute_knots(times)
}

# The maximum of `log_likelihood` near `estimate` and its covariance, or NULL if Newton's method
# does not converge. Derivatives are taken in the coordinates that `covariance` makes spherical.
refine_maximum <- function(log_likelihood, estimate, covariance) {
  for (iteration in 1:8) {
    root <- t(chol(covariance))
    evaluate_at <- function(steps) log_likelihood(estimate + drop(root %*% steps))
    derivatives <- numDeriv::genD(evaluate_at, 0 * estimate, method.args = list(eps = 0.03, r = 3))$D
    hessian <- matrix(0, length(estimate), length(estimate))
    hessian[upper.tri(hessian, TRUE)] <- derivatives[-seq_along(estimate)]
    inverse <- chol2inv(chol(-hessian))
    step <- drop(inverse %*% derivatives[seq_along(estimate)])
    estimate <- estimate + drop(root %*% step)
    covariance <- root %*% inverse %*% t(root)
    if (max(abs(step)) < 1e-7) return(list(estimate = estimate, covariance = covariance))
  }
  NULL
}

build_flexible_case <- function(data, formula, dist, knots = NULL, scale = NULL, weights = NULL, freq = NULL,
                                new_data = NULL, times = NULL) {
  suppress_conditions(library(flexsurv))
  model_data <- select_interval_rows(data, formula, weights, freq)
  parts <- extract_special_term(formula, "cluster")
  sampling <- resolve_sampling(model_data, parts$column, any(model_data$.w != 1))
  bounds <- extract_time_bounds(model_data, formula)
  covariate_terms <- delete.response(terms(as.formula(parts$rest)))
  x <- try_or_null(model.matrix(covariate_terms, model_data))
  has_event <- is.finite(bounds$right)
  if (is.null(x) || sum(has_event) < 5 * ncol(x) || qr(x[has_event, ])$rank < ncol(x)) return(NULL)
  knot_positions <- if (dist == "spline") locate_knots(bounds$left[has_event], bounds$right[has_event], knots)
  case <- list(packages = c("survival", "flexsurv"), note = "its likelihood refined by Newton's method", rtol = 1e-5,
    args = build_arguments("parametric", formula,
      dist = dist, knots = knots, scale = scale, weights = weights, freq = freq, predict = format_assignments(new_data),
      times = join_with_commas(times), quantiles = if (!is.null(new_data)) 0.25
    )
  )
  if (any(diff(knot_positions) < 1e-9)) return(c(case, error = "coincide"))

  distribution <- describe_flexible_distribution(dist, knot_positions, scale)
  columns <- seq_len(ncol(x))
  evaluate <- function(prefix, at, design, b, ...) {
    if (length(at)) distribution$evaluate(prefix, at, drop(design %*% b[columns]), b[-columns], ...) else numeric()
  }
  compute_row_likelihoods <- function(b) {
    compute_survival <- function(at) {
      is_inside <- at > 0 & at < Inf
      survival <- evaluate("p", at[is_inside], x[is_inside, , drop = FALSE], b, lower.tail = FALSE)
      replace(as.numeric(at == 0), is_inside, survival)
    }
    is_exact <- bounds$left == bounds$right
    likelihood <- compute_survival(bounds$left * !is_exact) - compute_survival(replace(bounds$right, is_exact, Inf))
    likelihood[is_exact] <- evaluate("d", bounds$left[is_exact], x[is_exact, , drop = FALSE], b)
    model_data$.w * log(likelihood / compute_survival(bounds$entry))
  }
  # flexsurv's optimiser needs standardised covariates, so `transform` maps its estimates back.
  standardised <- base::scale(x[, -1, drop = FALSE])
  fit <- try_or_null(fit_flexsurv(bounds, standardised, model_data$.w, dist, knot_positions, scale))
  if (is.null(fit) || anyNA(fit$cov)) return(NULL)
  positions <- append(distribution$positions, length(distribution$names) + seq_len(ncol(x) - 1), after = 1)
  transform <- diag(length(positions))
  transform[1, columns[-1]] <- -attr(standardised, "scaled:center")
  transform[, columns[-1]] <- t(t(transform[, columns[-1], drop = FALSE]) / attr(standardised, "scaled:scale"))
  start <- drop(transform %*% fit$res.t[positions, "est"])
  compute_log_likelihood <- function(b) sum(compute_row_likelihoods(b))
  maximum <- try_or_null(refine_maximum(compute_log_likelihood, start,
    transform %*% fit$cov[positions, positions] %*% t(transform)))
  if (is.null(maximum)) return(NULL)
  stopifnot(abs(compute_log_likelihood(start) / fit$loglik - 1) < 1e-8)
  estimate <- setNames(maximum$estimate, append(distribution$names, colnames(x)[-1], after = 1))
  covariance <- maximum$covariance
  if (sampling$is_robust) {
    compute_scores <- function(b) compute_jacobian(compute_row_likelihoods, b, maximum$covariance)
    influence <- compute_influence(sampling, estimate, covariance, compute_scores)
    if (is.null(influence)) return(NULL)
    covariance <- crossprod(influence)
  }
  case$expect <- c(
    build_summary_expectations(n = length(unique(model_data$.row)), log_likelihood = compute_log_likelihood(estimate)),
    build_coefficient_expectations(estimate, covariance),
    build_expectations("knots", log_time = knot_positions)
  )
  if (is.null(new_data)) return(case)
  patient <- model.matrix(covariate_terms, match_factor_levels(new_data, model_data))
  case$expect <- c(case$expect, build_flexible_prediction_expectations(
    function(prefix, at, b, ...) evaluate(prefix, at, patient, unname(b), ...), estimate, covariance, times,
    get_prediction_critical_value(sampling)
  ))
  case
}

# One patient's predictions by the delta method, where `evaluate(prefix, at, b)` is a distribution
# function at the parameters `b`.
build_flexible_prediction_expectations <- function(evaluate, estimate, covariance, times, critical_value) {
  compute_std_errors <- function(f) {
    jacobian <- compute_jacobian(f, estimate, covariance)
    sqrt(rowSums(jacobian %*% covariance * jacobian))
  }
  compute_survival <- function(b, at = times) evaluate("p", at, b, lower.tail = FALSE)
  compute_log_hazard <- function(b) log(evaluate("d", times, b) / compute_survival(b))
  compute_mean <- function(b) {
    integrate(function(y) exp(y) * compute_survival(b, exp(y)), -30, log(max(times)), rel.tol = 1e-10)$value
  }
  compute_log_quantile <- function(b) {
    uniroot(function(y) compute_survival(b, exp(y)) - 0.75, c(-20, 20), tol = 1e-13)$root
  }
  if (any(compute_survival(estimate) < 1e-8 | compute_survival(estimate) > 1 - 1e-6)) return(NULL)
  hazard_margin <- critical_value * compute_std_errors(compute_log_hazard)
  last_row <- paste0("#", length(times))
  c(
    build_expectations("predictions",
      survival = compute_survival(estimate), hazard = exp(compute_log_hazard(estimate)),
      cumulative_hazard_std_error = compute_std_errors(function(b) log(compute_survival(b))),
      hazard_low = exp(compute_log_hazard(estimate) - hazard_margin),
      restricted_mean = setNames(compute_mean(estimate), last_row),
      restricted_mean_std_error = setNames(compute_std_errors(compute_mean), last_row)
    ),
    try_or_null(build_expectations("quantiles",
      estimate = exp(compute_log_quantile(estimate)),
      conf_high = exp(compute_log_quantile(estimate) + critical_value * compute_std_errors(compute_log_quantile))
    ))
  )
}
