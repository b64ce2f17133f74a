# References for multinomial and ordinal regression.

# The model rows, with the response as the ordered factor `.y` and the design as the matrix `.x`.
select_category_rows <- function(data, formula, weights, freq, levels) {
  model_data <- select_model_rows(data, formula, weights, freq)
  formula <- as.formula(extract_special_term(formula, "cluster")$rest)
  response <- strip_brackets(as.character(model_data[[all.vars(formula)[1]]]))
  if (is.null(levels)) levels <- sort(unique(data[[all.vars(formula)[1]]]))
  model_data$.y <- droplevels(ordered(response, levels))
  x <- try_or_null(model.matrix(formula, model_data))
  if (is.null(x) || nlevels(model_data$.y) < 3) return(NULL)
  x <- drop_aliased_columns(x, labels(terms(formula)))
  model_data$.x <- x[, -1, drop = FALSE]
  structure(model_data, term = attr(x, "term")[-1])
}

fit_vglm <- function(model_data, family, constraints = NULL) {
  # Each column of `.x` is a separate term, so that it has a separate entry in `constraints`.
  frame <- data.frame(.y = model_data$.y, .w = model_data$.w, v = unname(model_data$.x), check.names = TRUE)
  formula <- reformulate(names(frame)[-(1:2)], ".y")
  if (!is.null(constraints)) names(constraints) <- c("(Intercept)", names(frame)[-(1:2)])
  fit <- try_or_null(VGAM::vglm(formula, family, frame,
    weights = .w, constraints = constraints, criterion = "coefficients", epsilon = 1e-12, maxit = 100
  ))
  # VGAM clamps small working weights, which changes the seventh digit of its standard errors.
  if (!is.null(fit) && fit@iter < 100 && isTRUE(min(VGAM::fitted(fit)) > 1e-8)) fit
}

# Expectations common to categorical models. The null model fits the observed category proportions.
# `compute_score(sampling)` gives the score statistic, which is robust unless `sampling` is NULL.
build_category_expectations <- function(model_data, estimate, covariance, log_likelihood, term, sampling,
                                        compute_score) {
  {
}
  totals <- tapply(model_data$.w, model_data$.y, sum)
  null_log_likelihood <- sum(totals * log(totals / sum(totals)))
  c(
    build_summary_expectations(n = length(unique(model_data$.row)), log_likelihood = log_likelihood,
      null_log_likelihood = null_log_likelihood),
    build_coefficient_expectations(estimate, covariance),
    build_test_expectations(sampling, estimate, covariance, term,
      likelihood_ratio = 2 *
        (log_likelihood - null_log_likelihood), score = compute_score(NULL), robust_score = compute_score(sampling)
    )
  )
}

# Each row's fitted probability of its observed category, and the goodness-of-fit tests.
build_probability_expectations <- function(model_data, probabilities, parameter_count, sampling) {
  observed_probability <- probabilities[cbind(model_data$.id, as.integer(model_data$.y))]
  counts <- diag(nlevels(model_data$.y))[as.integer(model_data$.y), ]
  c(
    build_residual_expectations(model_data, list(probability = observed_probability)),
    if (all(model_data$.w == 1)) {
      build_pattern_expectations(model_data$.x, counts, probabilities, parameter_count, sampling)
    }
  )
}

format_threshold_names <- function(model_data) {
  paste(head(levels(model_data$.y), -1), levels(model_data$.y)[-1], sep = "|")
}

format_levels_option <- function(formula, levels) {
  if (length(levels)) paste0(all.vars(as.formula(formula))[1], "=", join_with_commas(levels))
}

compute_category_log_likelihood <- function(model_data, probabilities) {
  sum(model_data$.w * log(probabilities[cbind(model_data$.id, as.integer(model_data$.y))]))
}

build_prediction_row <- function(formula, new_data, model_data) {
  fixed_terms <- delete.response(terms(as.formula(extract_special_term(formula, "cluster")$rest)))
  x <- model.matrix(fixed_terms, match_factor_levels(new_data, model_data))
  x[, colnames(model_data$.x)]
}

build_multinomial_case <- function(data, formula, weights = NULL, freq = NULL, like = NULL, new_data = NULL,
                                   pairs = FALSE) {
  model_data <- select_category_rows(data, formula, weights, freq, NULL)
  if (is.null(model_data)) return(NULL)
  case <- list(packages = "VGAM", args = build_arguments(
    "multinomial", formula,
    weights = weights, freq = freq, like = like, show = "residuals", predict = format_assignments(new_data)
  ))
  levels <- levels(model_data$.y)
  x <- cbind("(Intercept)" = 1, model_data$.x)
  y <- as.integer(model_data$.y)
  # Each row's design, in VGAM's order of parameters, scaled by one column of `multipliers` per
  # equation.
  expand_design <- function(multipliers) {
    x[, rep(seq_len(ncol(x)), each = ncol(multipliers))] * multipliers[, rep(seq_len(ncol(multipliers)), ncol(x))]
  }
  indicators <- diag(length(levels))[, -1]
  category_contrasts <- lapply(seq_along(levels), function(k) {
    expand_design(sweep(indicators[y, ], 2, indicators[k, ]))[y != k, ]
  })
  if (has_separation(do.call(rbind, category_contrasts))) return(c(case, error = SEPARATION))
  fit <- fit_vglm(model_data, VGAM::multinomial(refLevel = 1))
  if (is.null(fit)) return(NULL)

  estimate <- setNames(VGAM::coef(fit), outer(levels[-1], colnames(x), paste, sep = ":"))
  covariance <- VGAM::vcov(fit)
  probabilities <- VGAM::fitted(fit)
  is_unequal <- rep(TRUE, ncol(model_data$.x))
  cluster <- extract_special_term(formula, "cluster")$column
  sampling <- resolve_sampling(model_data, cluster, is.null(like) && any(model_data$.w != 1), like)
  if (sampling$is_robust) {
    influence <- compute_influence(
      sampling, estimate, covariance, build_score_function(model_data, "nominal", "logit", is_unequal),
      model_data$.w * expand_design(indicators[y, ] - probabilities[, -1])
    )
    if (is.null(influence)) return(NULL)
    covariance <- crossprod(influence)
  }
  term <- rep(c(NA, attr(model_data, "term")), each = length(levels) - 1)
  log_likelihood <- compute_category_log_likelihood(model_data, probabilities)
  case$expect <- c(
    build_category_expectations(model_data, estimate, covariance, log_likelihood, term, sampling, function(sampling) {
      compute_null_score(model_data, "nominal", "logit", is_unequal, sampling)
    }),
    build_probability_expectations(model_data, probabilities, length(estimate), sampling)
  )
  releveled_fit <- if (pairs) fit_vglm(model_data, VGAM::multinomial(refLevel = 2))
  if (!is.null(releveled_fit)) {
    row_names <- paste0(levels[-2], " vs ", levels[2], ":", rep(colnames(x), each = length(levels) - 1))
    select_new_pairs <- function(values) setNames(values, row_names)[seq_along(levels[-2]) > 1]
    case$expect <- c(case$expect, build_expectations("pairs",
      estimate = select_new_pairs(VGAM::coef(releveled_fit)),
      std_error = select_new_pairs(sqrt(diag(VGAM::vcov(releveled_fit))))
    ))
  }
  if (!is.null(new_data)) {
    row <- c(1, build_prediction_row(formula, new_data, model_data))
    case$expect <- c(case$expect, build_delta_method_expectations(estimate, covariance, function(b) {
      proportions(exp(c(0, matrix(b, ncol = ncol(x)) %*% row)))
    }))
  }
  case
}

# Predicted probabilities, with standard errors by the delta method.
build_delta_method_expectations <- function(estimate, covariance, compute_probabilities) {
  # Along `principal_axes`, one finite-difference step size suits every column's scale.
  principal_axes <- with(eigen(cov2cor(covariance), symmetric = TRUE), t(sqrt(pmax(values, 0)) * t(vectors)))
  evaluate_at <- function(steps) {
    compute_probabilities(estimate + sqrt(diag(covariance)) * drop(principal_axes %*% steps))
  }
  jacobian <- numDeriv::jacobian(evaluate_at, 0 * estimate, method.args = list(eps = 0.01))
  build_expectations("predictions", probability = unname(compute_probabilities(estimate)),
    std_error = sqrt(rowSums(jacobian^2)))
}

# The fit of one ordinal model as a list of `estimate`, `covariance`, `log_likelihood`, `scores` (if
# R gives them) and `packages`. Slopes have clinfit's default sign, and VGAM's order.
fit_ordinal <- function(model_data, model, link, information, is_unequal) {
  threshold_count <- nlevels(model_data$.y) - 1
  # VGAM uses Fisher scoring and reports the expected information.
  vgam_link <- paste0(link, "link")
  family <- switch(model,
    cumulative = VGAM::cumulative(vgam_link),
    continuation = VGAM::sratio(vgam_link),
    adjacent = VGAM::acat(reverse = TRUE)
  )
  constraints <- lapply(c(TRUE, is_unequal), function(has_threshold_slopes) {
    if (has_threshold_slopes) diag(threshold_count) else matrix(1, threshold_count)
  })
  if (model == "adjacent" || information == "expected") {
    fit <- fit_vglm(model_data, family, constraints)
    if (is.null(fit)) return(NULL)
    return(list(
      packages = "VGAM", estimate = VGAM::coef(fit), covariance = VGAM::vcov(fit),
      log_likelihood = compute_category_log_likelihood(model_data, VGAM::fitted(fit))
    ))
  }
  if (model == "continuation") {
    # The likelihood is that of a binary regression on the (row, threshold) pairs with `y >=
    # threshold`.
    expanded <- expand_threshold_rows(model_data, is_unequal, function(y, threshold) y >= threshold)
    binary <- data.frame(y = as.numeric(expanded$y == expanded$threshold), .w = model_data$.w[expanded$row])
    binary$.x <- expanded$x
    fit <- fit_glm("y ~ 0 + .x", binary, link)
    return(if (fit$is_converged) list(
      estimate = coef(fit), covariance = compute_observed_covariance(fit, expanded$x),
      log_likelihood = compute_binary_log_likelihood(fit), scores = rowsum(sandwich::estfun(fit), expanded$row)
    ))
  }
  model_data$.equal_x <- model_data$.x[, !is_unequal, drop = FALSE]
  model_data$.unequal_x <- model_data$.x[, is_unequal, drop = FALSE]
  control <- ordinal::clm.control(gradTol = 1e-11, relTol = 1e-12, maxIter = 200)
  fit <- try_or_null(ordinal::clm(.y ~ .equal_x,
    nominal = if (any(is_unequal)) ~.unequal_x, data = model_data, weights = .w, link = link, control = control
  ))
  if (is.null(fit) || fit$maxGradient > 1e-8) return(NULL)
  # clm lists the thresholds, then the unequal slopes, then the equal slopes with the opposite sign.
  column <- c(rep(c(0, which(is_unequal)), each = threshold_count), which(!is_unequal))
  signed_permutation <- diag(ifelse(column %in% which(!is_unequal), -1, 1))[order(column), ]
  list(
    packages = "ordinal", estimate = drop(signed_permutation %*% coef(fit)),
    covariance = signed_permutation %*% vcov(fit) %*% t(signed_permutation), log_likelihood = fit$logLik,
    scores = if (!any(is_unequal)) sandwich::estfun(fit) %*% t(signed_permutation)
  )
}

# The design matrix of the (row, threshold) pairs for which `is_included(y, threshold)` is TRUE.
expand_threshold_rows <- function(model_data, is_unequal, is_included) {
  expanded <- expand.grid(row = model_data$.id, threshold = seq_len(nlevels(model_data$.y) - 1))
  expanded$y <- as.integer(model_data$.y)[expanded$row]
  expanded <- expanded[is_included(expanded$y, expanded$threshold), ]
  indicators <- diag(nlevels(model_data$.y) - 1)[expanded$threshold, ]
  slopes <- lapply(seq_along(is_unequal), function(j) {
    model_data$.x[expanded$row, j] * if (is_unequal[j]) indicators else 1
  })
  expanded$x <- do.call(cbind, c(list(indicators), slopes))
  expanded
}

build_threshold_design <- function(model_data, is_unequal) {
  expand_threshold_rows(model_data, is_unequal, function(y, threshold) threshold > 0)$x
}

# The function from the parameters to each row's weighted score.
build_score_function <- function(model_data, model, link, is_unequal) {
  x <- build_threshold_design(model_data, is_unequal)
  function(b) differentiate_categories(model_data, model, link, is_unequal, x %*% b)$scores
}

build_ordinal_case <- function(data, formula, model = "cumulative", link = "logit", information = "observed",
                               partial = NULL, levels = NULL, weights = NULL, freq = NULL, like = NULL,
                    new_data = NULL) {
  model_data <- select_category_rows(data, formula, weights, freq, levels)
  if (is.null(model_data)) return(NULL)
  case <- list(args = build_arguments(
    "ordinal", formula,
    model = model, link = link, information = information, partial = partial,
    levels = format_levels_option(formula, levels), show = "residuals",
    weights = weights, freq = freq, like = like, predict = format_assignments(new_data)
  ))
  is_unequal <- attr(model_data, "term") %in% partial
  expanded <- expand_threshold_rows(model_data, is_unequal, function(y, threshold) {
    if (model == "continuation") y >= threshold else y == threshold | y == threshold + 1
  })
  if (has_separation(ifelse(expanded$y == expanded$threshold, 1, -1) * expanded$x)) return(c(case, error = SEPARATION))
  fit <- fit_ordinal(model_data, model, link, information, is_unequal)
  cluster <- extract_special_term(formula, "cluster")$column
  sampling <- resolve_sampling(model_data, cluster, is.null(like) && any(model_data$.w != 1), like)
  if (is.null(fit) || sampling$is_robust && is.null(fit$scores)) return(NULL)
  covariance <- fit$covariance
  if (sampling$is_robust) {
    compute_scores <- build_score_function(model_data, model, link, is_unequal)
    influence <- compute_influence(sampling, fit$estimate, covariance, compute_scores, fit$scores)
    if (is.null(influence)) return(NULL)
    covariance <- crossprod(influence)
  }
  case$packages <- c(fit$packages, if (sampling$is_robust) "sandwich")

  threshold_names <- format_threshold_names(model_data)
  slope_names <- Map(function(x, has_threshold_slopes) {
    if (has_threshold_slopes) paste0(threshold_names, ":", x) else x
  }, colnames(model_data$.x), is_unequal)
  estimate <- setNames(fit$estimate, c(threshold_names, unlist(slope_names)))
  term <- c(rep(NA, length(threshold_names)), rep(attr(model_data, "term"), lengths(slope_names)))
  sign <- ifelse(!is.na(term) & identical(like, "r") & model == "cumulative", -1, 1)
  apply_inverse_link <- binomial(link)$linkinv
  compute_probabilities <- function(eta) {
    switch(model,
      cumulative = diff(c(0, apply_inverse_link(eta), 1)),
      continuation = c(apply_inverse_link(eta), 1) * cumprod(c(1, 1 - apply_inverse_link(eta))),
      adjacent = proportions(exp(-cumsum(c(0, eta))))
    )
  }
  eta <- matrix(build_threshold_design(model_data, is_unequal) %*% estimate, nrow(model_data))
  compute_score <- function(sampling) {
    if (information == "observed") compute_null_score(model_data, model, link, is_unequal, sampling)
  }
  case$expect <- c(
    build_category_expectations(model_data, sign * estimate, outer(sign, sign) * covariance, fit$log_likelihood, term,
      sampling, compute_score),
    build_probability_expectations(model_data, t(apply(eta, 1, compute_probabilities)), length(estimate), sampling),
    if (!all(is_unequal)) build_equal_slope_expectations(model_data, model, link, is_unequal, eta, sampling)
  )
  if (!is.null(new_data)) {
    row <- model_data[1, ]
    row$.id <- 1
    row$.x <- t(build_prediction_row(formula, new_data, model_data))
    x <- build_threshold_design(row, is_unequal)
    case$expect <- c(case$expect, build_delta_method_expectations(estimate, covariance,
      function(b) compute_probabilities(drop(x %*% b))))
  }
  case
}

# Profile limits of a cumulative model's slopes.
build_ordinal_profile_case <- function(data, formula) {
  model_data <- select_category_rows(data, formula, NULL, NULL, NULL)
  fit <- fit_ordinal(model_data, "cumulative", "logit", "observed", rep(FALSE, ncol(model_data$.x)))
  slope_indices <- -seq_along(format_threshold_names(model_data))
  compute_profile <- function(j, value) {
    model_data$.offset <- -value * model_data$.x[, j]
    model_data$.free_x <- model_data$.x[, -j]
    ordinal::clm(.y ~ .free_x + offset(.offset), data = model_data, gradTol = 1e-10)$logLik
  }
  list(
    packages = fit$packages, args = build_arguments("ordinal", formula, ci = "profile"),
    expect = build_profile_expectations(setNames(fit$estimate[slope_indices], colnames(model_data$.x)),
      fit$covariance[slope_indices, slope_indices], compute_profile)
  )
}
