# References for interval-censored times: survreg, and Turnbull's estimate from its definition.

# As `select_model_rows`. In an interval-censored response, an empty end becomes 0 or Inf, unless
# both are empty.
select_interval_rows <- function(data, formula, weights = NULL, freq = NULL) {
  if (grepl("interval2", formula)) {
    ends <- all.vars(as.formula(formula)[[2]])
    is_known <- rowSums(!is.na(data[ends])) > 0
    data[is_known & is.na(data[[ends[1]]]), ends[1]] <- 0
    data[is_known & is.na(data[[ends[2]]]), ends[2]] <- Inf
  }
  select_model_rows(data, formula, weights, freq)
}

# `formula` has the response Surv(left, right, type = "interval2"). Clusters use the plain sandwich.
build_interval_case <- function(data, formula, dist, weights = NULL, freq = NULL) {
  model_data <- select_interval_rows(data, formula, weights, freq)
  parts <- extract_special_term(formula, "cluster")
  variance <- if (!is.null(parts$column)) "robust"
  sampling <- resolve_sampling(model_data, parts$column, any(model_data$.w != 1), variance = variance)
  model_data$.cluster <- sampling$unit
  model_data$left[model_data$left == 0] <- NA
  model_data$right[model_data$right == Inf] <- NA
  fit <- try_or_null(fit_survreg(parts$rest, model_data, dist))
  if (is.null(fit) || anyNA(coef(fit)) || fit$iter > 5 || fit$scale < 1e-2) return(NULL)
  x <- fit$x
  if (has_diverged(diag(fit$var)[seq_len(ncol(x))], x)) return(NULL)
  estimate <- c(coef(fit), "log(scale)" = if (dist != "exponential") log(fit$scale))
  model_data$.offset <- drop(fit$linear.predictors - x %*% coef(fit))
  covariance <- fit$var
  if (sampling$is_robust) {
    # The scores are numerical derivatives of each row's likelihood, from survreg's distributions.
    compute_row_likelihoods <- function(b) {
      scale <- if (dist == "exponential") 1 else exp(b[[length(b)]])
      location <- model_data$.offset + drop(x %*% b[seq_len(ncol(x))])
      compute_cdf <- function(at, default) ifelse(is.na(at), default, psurvreg(at, location, scale, dist))
      model_data$.w * log(with(model_data, ifelse((left == right) %in% TRUE, dsurvreg(left, location, scale, dist),
        compute_cdf(right, 1) - compute_cdf(left, 0))))
    }
    influence <- compute_influence(sampling, estimate, fit$var, function(b) {
      compute_jacobian(compute_row_likelihoods, b, fit$var)
    })
    if (is.null(influence)) return(NULL)
    covariance <- crossprod(influence)
  }
  null_fit <- fit_survreg(sub("~.*", "~ offset(.offset)", formula), model_data, dist)
  list(
    packages = "survival",
    args = build_arguments("parametric", formula, dist = dist, weights = weights, freq = freq, variance = variance),
    expect = c(
      build_summary_expectations(n = length(unique(model_data$.row)), log_likelihood = fit$loglik[2],
        null_log_likelihood = null_fit$loglik[2], scale = fit$scale),
      build_coefficient_expectations(estimate, covariance)
    )
  )
}

# The intervals with mass and the log-likelihood, or NULL unless the Kuhn-Tucker conditions hold.
# EM steps find the support, and Newton's method then solves for its masses.
estimate_turnbull <- function(left, right, weights) {
  # An exact time is a left end just before its right end.
  open_left <- ifelse(left == right, left - 1e-7, left)
  candidates <- data.frame(right = sort(unique(right)))
  candidates$left <- sapply(candidates$right, function(end) max(open_left[open_left < end]))
  candidates <- candidates[!duplicated(candidates$left), ]
  covers <- 1 * (outer(open_left, candidates$left, "<=") & outer(right, candidates$right, ">="))
  compute_gradient <- function(mass) drop(crossprod(covers, weights / drop(covers %*% mass))) / sum(weights)
  mass <- rep(1 / nrow(candidates), nrow(candidates))
  for (iteration in 1:2000) mass <- mass * compute_gradient(mass)
  for (iteration in 1:30) {
    mass[mass < 1e-8] <- 0
    is_free <- mass > 0
    information <- crossprod(covers[, is_free, drop = FALSE] * sqrt(weights) / drop(covers %*% mass)) / sum(weights)
    step <- solve(information, compute_gradient(mass)[is_free] - 1)
    mass[is_free] <- mass[is_free] + step * min(1, (-mass[is_free] / step)[step < 0])
  }
  if (max(compute_gradient(mass)) > 1 + 1e-10) return(NULL)
  list(
    intervals = data.frame(left = round(candidates$left, 6), right = candidates$right, probability = mass)[mass > 0, ],
    log_likelihood = sum(weights * log(covers %*% mass))
  )
}

# `formula` has the response Surv(left, right, type = "interval2"), and at most one group.
build_turnbull_case <- function(data, formula, weights = NULL, freq = NULL) {
  model_data <- select_interval_rows(data, formula, weights, freq)
  group_column <- all.vars(as.formula(formula)[[3]])
  groups <- split(model_data, if (length(group_column)) model_data[[group_column]] else "all", drop = TRUE)
  fits <- lapply(groups, function(rows) try_or_null(estimate_turnbull(rows$left, rows$right, rows$.w)))
  if (any(lengths(fits) == 0)) return(NULL)
  intervals <- do.call(rbind, lapply(fits, `[[`, "intervals"))
  list(
    note = "Turnbull's estimate written from its definition", rtol = 1e-6,
    args = build_arguments("km", formula, weights = weights, freq = freq),
    expect = c(
      build_expectations("groups", log_likelihood = unname(sapply(fits, `[[`, "log_likelihood"))),
      build_expectations("intervals", left = intervals$left, probability = intervals$probability,
        right = replace(intervals$right, intervals$right == Inf, NA))
    )
  )
}
