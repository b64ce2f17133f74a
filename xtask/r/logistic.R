# References for binary regression.

# glm tests convergence on the deviance, which converges before the coefficients. Restarting until
# they are stationary also updates the working weights, and therefore the standard errors.
fit_glm <- function(formula, model_data, link = "logit", start = NULL) {
  formula <- as.formula(formula, env = environment())
  for (restart in 1:60) {
    fit <- suppress_conditions(glm(formula, binomial(link), model_data, weights = .w, start = start, maxit = 60))
    previous_start <- start
    start <- replace(coef(fit), is.na(coef(fit)), 0)
    is_stationary <- !is.null(previous_start) && all(abs(start - previous_start) <= 1e-12 * pmax(abs(start), 1e-2))
    # Fisher scoring can also cycle between two points.
    fit$is_converged <- is_stationary && fit$converged
    if (is_stationary) break
  }
  fit
}

# Whether the likelihood has no finite maximum. Each row of `rows` is a linear function of the
# parameters in which the likelihood increases, so this is separation in a logistic regression on
# `rows`.
has_separation <- function(rows) {
  # QR orthogonalisation prevents `has_diverged` from reporting collinearity as divergence.
  rows <- with(list(parts = qr(rows)), qr.Q(parts)[, seq_len(parts$rank), drop = FALSE])
  model_data <- data.frame(y = 1, .w = rep(1, nrow(rows)))
  model_data$.x <- rows
  has_diverged(diag(vcov(fit_glm("y ~ 0 + .x", model_data), complete = FALSE)), rows)
}

# The log-likelihood without binomial coefficients.
compute_binary_log_likelihood <- function(fit) {
  p <- fitted(fit)
  sum(fit$prior.weights * (fit$y * log(p) + (1 - fit$y) * log1p(-p)))
}

# Each row's weighted `scores` and the observed `information` at the linear predictor `eta`, by
# symbolic derivatives of the likelihood.
differentiate_binary <- function(fit, x, eta = fit$linear.predictors) {
  log_likelihood <- switch(fit$family$link,
    logit = ~ -y * log1p(exp(-eta)) - (1 - y) * log1p(exp(eta)),
    probit = ~ y * log(pnorm(eta)) + (1 - y) * log(pnorm(-eta)),
    cloglog = ~ y * log(-expm1(-exp(eta))) - (1 - y) * exp(eta)
  )
  derivatives <- eval(deriv3(log_likelihood, "eta"), list(y = fit$y, eta = eta))
  list(
    scores = fit$prior.weights * drop(attr(derivatives, "gradient")) * x,
    information = crossprod(x, -fit$prior.weights * drop(attr(derivatives, "hessian")) * x)
  )
}

compute_observed_covariance <- function(fit, x) solve(differentiate_binary(fit, x)$information)

# The model matrix without aliased columns, with each column's term in the attribute `term`.
drop_aliased_columns <- function(x, labels, pivot_columns = sort(with(qr(x), pivot[seq_len(rank)]))) {
  structure(x[, pivot_columns, drop = FALSE], term = c(NA, labels)[attr(x, "assign")[pivot_columns] + 1])
}

build_logistic_case <- function(data, formula, link = "logit", weights = NULL, freq = NULL, like = NULL,
                                ci = NULL, details = FALSE, new_data = NULL, variance = NULL) {
  model_data <- select_model_rows(data, formula, weights, freq)
  parts <- extract_special_term(formula, "cluster")
  case <- list(packages = NULL, args = build_arguments(
    "logistic", formula,
    link = link, weights = weights, freq = freq, like = like, ci = ci, variance = variance,
    show = if (details) "residuals,roc", cutoff = if (details) join_with_commas(CUTOFFS),
    predict = format_assignments(new_data)
  ))
  fit <- try_or_null(fit_glm(parts$rest, model_data, link))
  if (is.null(fit) || sd(fit$y) == 0) return(NULL)
  x <- drop_aliased_columns(model.matrix(fit), labels(terms(fit)))
  variances <- diag(vcov(fit, complete = FALSE))
  if (!fit$is_converged || length(variances) != ncol(x) || has_diverged(variances, x)) {
    rows <- rbind(x[fit$y > 0, , drop = FALSE], -x[fit$y < 1, , drop = FALSE])
    return(if (has_separation(rows)) c(case, error = SEPARATION))
  }
  estimate <- na.omit(coef(fit))
  uses_observed_information <- link != "logit" && is.null(like)
  covariance <- if (uses_observed_information) compute_observed_covariance(fit, x) else vcov(fit, complete = FALSE)
  model_data$.offset <- if (is.null(fit$offset)) 0 else fit$offset
  sampling <- resolve_sampling(model_data, parts$column, is.null(like) && any(model_data$.w != 1), like, variance)
  if (sampling$is_robust) {
    compute_scores <- function(b) differentiate_binary(fit, x, drop(x %*% b) + model_data$.offset)$scores
    influence <- compute_influence(sampling, estimate, covariance, compute_scores, sandwich::estfun(fit))
    if (is.null(influence)) return(NULL)
    covariance <- crossprod(influence)
    sampling$eta_shifts <- x %*% t(influence * sqrt(get_variance_factor(sampling)))
    case$packages <- "sandwich"
  }
  response <- sub("~.*", "~ offset(.offset)", formula)
  null_fit <- fit_glm(response, model_data, link)
  log_likelihoods <- c(compute_binary_log_likelihood(null_fit), compute_binary_log_likelihood(fit))
  score <- crossprod(x, null_fit$weights * residuals(null_fit, "working"))
  is_slope <- !is.na(attr(x, "term"))
  case$expect <- c(
    build_summary_expectations(
      n = length(unique(model_data$.row)), log_likelihood = log_likelihoods[2],
      null_log_likelihood = log_likelihoods[1],
      aic = if (sampling$withholds_naive) NA else 2 * (ncol(x) - log_likelihoods[2])
    ),
    build_coefficient_expectations(coef(fit), covariance),
    build_test_expectations(sampling, estimate, covariance, attr(x, "term"),
      likelihood_ratio = 2 * diff(log_likelihoods),
      score = if (!uses_observed_information) sum(score * solve(crossprod(x, null_fit$weights * x), score)),
      robust_score = with(differentiate_binary(null_fit, x), {
        compute_robust_score(rowsum(scores, sampling$unit), information, diag(ncol(x))[is_slope, , drop = FALSE])
      })
    )
  )
  if (all(model_data$.w == 1)) {
    append_complement <- function(p) cbind(p, 1 - p)
    case$expect <- c(
      case$expect, build_summary_expectations(log_likelihood_full = logLik(fit)),
      build_pattern_expectations(
        cbind(x, model_data$.offset), round(fit$prior.weights * append_complement(fit$y)),
        append_complement(fitted(fit)), ncol(x), sampling
      )
    )
  }
  if (!is.null(ci)) {
    case$expect <- c(case$expect, build_profile_expectations(estimate, covariance, function(j, value) {
      model_data$.offset <- model_data$.offset + value * x[, j]
      model_data$.x <- x[, -j]
      start <- estimate + covariance[, j] / covariance[j, j] * (value - estimate[j])
      compute_binary_log_likelihood(fit_glm(paste(response, "+ 0 + .x"), model_data, link, start[-j]))
    }))
  }
  if (!is.null(new_data)) {
    row <- model.matrix(delete.response(terms(fit)), match_factor_levels(new_data, model_data))[, colnames(x)]
    eta <- sum(row * estimate)
    std_error <- sqrt(sum(row * covariance %*% row))
    margin <- get_prediction_critical_value(sampling) * std_error
    case$expect <- c(case$expect, build_expectations("predictions",
      probability = fit$family$linkinv(eta), std_error = std_error * fit$family$mu.eta(eta),
      conf_low = fit$family$linkinv(eta - margin), conf_high = fit$family$linkinv(eta + margin)
    ))
  }
  if (sampling$is_clustered) case$expect <- c(case$expect, build_clustered_auc_expectations(fit, x, sampling))
  if (details) {
    case$expect <- c(case$expect, build_influence_expectations(fit, x, model_data))
    if (all(fit$prior.weights == 1) && min(table(fit$y)) > 1) {
      case$expect <- c(case$expect, build_performance_expectations(fit, x, sampling))
      case$packages <- c(case$packages, "pROC")
    }
  }
  case
}

build_influence_expectations <- function(fit, x, model_data) {
  leverage <- hatvalues(fit)
  columns <- list(
    probability = fitted(fit), pearson = residuals(fit, "pearson"),
    deviance = residuals(fit, "deviance")
  )
  # Influence measures are undefined where `leverage` is 1. R's dfbeta uses deviance residuals, so
  # Pregibon's is computed here.
  if (all(leverage < 0.999)) {
    deletion_residual <- fit$weights * residuals(fit, "working") / (1 - leverage)
    dfbeta <- prefix_columns("dfbeta", deletion_residual * x %*% vcov(fit, complete = FALSE), colnames(x))
    columns <- c(columns, list(leverage = leverage, cook = cooks.distance(fit)), tail(dfbeta, 2))
  }
  if (any(leverage >= 0.999)) columns <- columns[1]
  build_residual_expectations(model_data, columns)
}

# logistf's standard errors are from data augmented by the leverages, so they are not compared.
build_firth_logistic_case <- function(data, formula, freq = NULL, ci = "profile") {
  control <- logistf::logistf.control(maxit = 500, lconv = 1e-13, gconv = 1e-11, xconv = 1e-12)
  profile_control <- logistf::logistpl.control(maxit = 500, lconv = 1e-12, xconv = 1e-12)
  fit <- try_or_null(logistf::logistf(as.formula(formula), select_model_rows(data, formula, NULL, freq),
    control = control, plcontrol = profile_control, pl = !is.null(ci)
  ))
  if (is.null(fit) || any(fit$iter >= 500)) return(NULL)
  list(
    packages = "logistf", args = build_arguments("logistic", formula, firth = TRUE, freq = freq, ci = ci),
    expect = c(
      build_expectations("coefficients", estimate = coef(fit)),
      if (!is.null(ci)) build_expectations("coefficients", conf_low = fit$ci.lower, conf_high = fit$ci.upper),
      build_summary_expectations(log_likelihood = fit$loglik["full"]),
      build_chi_squared_expectations(fit$df, likelihood_ratio = 2 * (fit$loglik[["full"]] - fit$loglik[["null"]]))
    )
  )
}

# Adjusted and crude odds ratios, per `units` of `column`, with limits at the level `confidence`.
build_odds_ratio_case <- function(data, formula, column, units, confidence) {
  model_data <- select_model_rows(data, formula)
  compute_ratios <- function(formula) {
    fit <- fit_glm(formula, model_data)
    multipliers <- ifelse(names(coef(fit)) == column, units, 1)
    cbind(exp(multipliers * cbind(coef(fit), confint.default(fit, level = confidence))), coef(summary(fit))[, 4])[-1, ,
      drop = FALSE]
  }
  build_ratio_expectations <- function(table_name, ratio_table) {
    build_expectations(table_name, ratio = ratio_table[, 1], ratio_low = ratio_table[, 2],
      ratio_high = ratio_table[, 3], p_value = ratio_table[, 4])
  }
  univariable_formulas <- paste(sub("~.*", "~", formula), labels(terms(as.formula(formula))))
  list(
    args = build_arguments("logistic", formula, per = paste0(column, "=", units), confidence = confidence,
      crude = TRUE),
    expect = c(build_ratio_expectations("coefficients", compute_ratios(formula)),
      build_ratio_expectations("crude", do.call(rbind, lapply(univariable_formulas, compute_ratios))))
  )
}

# Selection by likelihood ratio, with R's add.scope and drop.scope for the hierarchy.
build_selection_case <- function(data, formula, model, direction, level = 0.05) {
  model_data <- select_model_rows(data, formula)
  full_terms <- terms(as.formula(formula))
  build_formula <- function(terms) reformulate(c("1", terms), full_terms[[2]])
  fit_terms <- function(terms) {
    terms <- build_formula(intersect(labels(full_terms), terms))
    if (model == "cox") fit_cox(terms, model_data) else fit_glm(terms, model_data)
  }
  # R orders the parts of an interaction by their first appearance, which changes as terms are
  # removed.
  match_term_labels <- function(terms) {
    normalise_labels <- function(terms) sapply(strsplit(terms, ":"), function(p) join_with_commas(sort(p)))
    labels(full_terms)[match(normalise_labels(as.character(terms)), normalise_labels(labels(full_terms)))]
  }
  selected_terms <- if (direction == "backward") labels(full_terms)
  steps <- NULL
  try_step <- function(action) {
    scope <- if (action == "enter") {
      add.scope(build_formula(selected_terms), full_terms)
    } else {
      drop.scope(build_formula(selected_terms))
    }
    if (!length(scope)) return(FALSE)
    current <- logLik(fit_terms(selected_terms))
    toggle_term <- function(term) if (action == "enter") c(selected_terms, term) else setdiff(selected_terms, term)
    tests <- do.call(rbind, lapply(match_term_labels(scope), function(term) {
      candidate <- logLik(fit_terms(toggle_term(term)))
      statistic <- 2 * abs(c(candidate - current))
      p <- pchisq(statistic, abs(attr(candidate, "df") - attr(current, "df")), lower.tail = FALSE)
      data.frame(action, term, statistic, p)
    }))
    best <- tests[if (action == "enter") which.min(tests$p) else which.max(tests$p), ]
    is_accepted <- (best$p <= level) == (action == "enter")
    if (is_accepted) selected_terms <<- toggle_term(best$term) else best$action <- "not entered"
    if (is_accepted || action == "enter") steps <<- rbind(steps, best)
    is_accepted
  }
  if (direction == "backward") while (try_step("remove")) next
  while (direction != "backward" && try_step("enter")) while (direction == "stepwise" && try_step("remove")) next
  final_fit <- fit_terms(selected_terms)
  list(
    packages = if (model == "cox") "survival",
    args = build_arguments(model, formula, select = direction, enter = level, stay = level),
    expect = c(
      build_expectations("selection",
        action = steps$action, term = steps$term, statistic = steps$statistic, p_value = steps$p
      ),
      if (length(coef(final_fit))) build_coefficient_expectations(coef(final_fit), vcov(final_fit))
    )
  )
}
