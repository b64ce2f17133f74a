# References for goodness-of-fit and score tests of categorical models, which R's packages lack.
# They are written from their definitions, at R's estimates.

# The deviance and Pearson tests over the distinct rows of `x`, from each row's `counts` and
# `probabilities` by category. Returns NULL if covariate patterns average fewer than 5 observations.
build_pattern_expectations <- function(x, counts, probabilities, parameter_count, sampling) {
  pattern <- apply(x, 1, join_with_commas)
  observed <- rowsum(counts, pattern, reorder = FALSE)
  fitted <- rowsum(rowSums(counts) * probabilities, pattern, reorder = FALSE)
  df <- nrow(observed) * (ncol(observed) - 1) - parameter_count
  if (sum(counts) < 5 * nrow(observed) || df <= 0) return(NULL)
  c(
    if (sampling$is_clustered && sampling$withholds_naive) {
      build_withheld_expectations("deviance", "pearson")
    } else {
      build_chi_squared_expectations(df,
        deviance = 2 * sum((observed * log(observed / fitted))[observed > 0]),
        pearson = sum((observed - fitted)^2 / fitted)
      )
    },
    build_subsampled_expectations("fitted", observed = t(observed), fitted = t(fitted))
  )
}

# The log probability of category `k`, as an expression string in the linear predictors e1, e2, ...
format_log_probability <- function(model, link, threshold_count, k) {
  eta_names <- paste0("e", seq_len(threshold_count))
  cdf <- sprintf(switch(link,
    logit = "(1 / (1 + exp(-%s)))", probit = "pnorm(%s)", cloglog = "(-expm1(-exp(%s)))"
  ), eta_names)
  complementary_cdf <- sprintf(switch(link,
    logit = "(1 / (1 + exp(%s)))", probit = "pnorm(-%s)", cloglog = "exp(-exp(%s))"
  ), eta_names)
  format_log_softmax <- function(logits) {
    sprintf("%s - log(%s)", logits[k], paste0("exp(", logits, ")", collapse = " + "))
  }
  switch(model,
    nominal = format_log_softmax(c(0, eta_names)),
    adjacent = format_log_softmax(Reduce(function(a, b) paste(a, "-", b), eta_names, "0", accumulate = TRUE)),
    cumulative = sprintf("log(%s - %s)", c(1, complementary_cdf)[k], c(complementary_cdf, 0)[k]),
    continuation = paste0("log(", c(complementary_cdf[seq_len(k - 1)], c(cdf, 1)[k]), ")", collapse = " + ")
  )
}

# Each row's weighted `scores` and the observed `information`, by symbolic derivatives, of the model
# whose `is_unequal` columns have a slope for each threshold, at the linear predictors `eta`.
differentiate_categories <- function(model_data, model, link, is_unequal, eta) {
  threshold_count <- nlevels(model_data$.y) - 1
  x <- build_threshold_design(model_data, is_unequal)
  eta <- setNames(as.data.frame(matrix(eta, ncol = threshold_count)), paste0("e", seq_len(threshold_count)))
  scores <- matrix(0, nrow(model_data), ncol(x))
  information <- 0
  for (k in seq_len(threshold_count + 1)) {
    rows <- which(as.integer(model_data$.y) == k)
    derivatives <- eval(deriv3(str2lang(format_log_probability(model, link, threshold_count, k)), names(eta)),
      eta[rows, ])
    threshold_designs <- lapply(seq_len(threshold_count), function(threshold) {
      x[rows + (threshold - 1) * nrow(model_data), , drop = FALSE]
    })
    for (a in seq_len(threshold_count)) {
      scores[rows, ] <- scores[rows, ] +
        model_data$.w[rows] * attr(derivatives, "gradient")[, a] * threshold_designs[[a]]
      for (b in seq_len(threshold_count)) {
        information <- information - crossprod(threshold_designs[[a]],
          model_data$.w[rows] * attr(derivatives, "hessian")[, a, b] * threshold_designs[[b]])
      }
    }
  }
  list(scores = scores, information = information)
}

# The score statistic of the model of `differentiate_categories` against the null model whose design
# is `null_x`. It is robust if `sampling` is given, and NA unless the observed information is
# positive definite.
compute_score_statistic <- function(model_data, model, link, is_unequal, eta, null_x, sampling = NULL) {
  derivatives <- differentiate_categories(model_data, model, link, is_unequal, eta)
  information <- derivatives$information
  is_positive_definite <- isTRUE(try_or_null(all(diag(information) > 0) &&
    min(eigen(cov2cor(information))$values) > 1e-7))
  if (!is_positive_definite) return(NA)
  if (is.null(sampling)) {
    return(sum(colSums(derivatives$scores) * solve(information, colSums(derivatives$scores), tol = 0)))
  }
  embedding <- qr.solve(build_threshold_design(model_data, is_unequal), null_x, tol = 1e-12)
  compute_robust_score(rowsum(derivatives$scores, sampling$unit), information, t(MASS::Null(embedding)))
}

# The score statistic of all slopes, at the null fit, whose probabilities are the observed category
# proportions.
compute_null_score <- function(model_data, model, link, is_unequal, sampling = NULL) {
  counts <- c(tapply(model_data$.w, model_data$.y, sum))
  eta <- switch(model,
    nominal = log(counts[-1] / counts[1]),
    adjacent = -diff(log(counts)),
    cumulative = binomial(link)$linkfun(head(cumsum(counts), -1) / sum(counts)),
    continuation = binomial(link)$linkfun(head(counts / rev(cumsum(rev(counts))), -1))
  )
  intercepts <- build_threshold_design(model_data, NULL)
  compute_score_statistic(model_data, model, link, is_unequal, rep(eta, each = nrow(model_data)), intercepts, sampling)
}

# Score tests of equal slopes across thresholds, for each term not in `is_unequal` and globally.
build_equal_slope_expectations <- function(model_data, model, link, is_unequal, eta, sampling) {
  term <- attr(model_data, "term")
  tested_columns <- c(lapply(setNames(nm = unique(term[!is_unequal])), `==`, term), list(global = !is_unequal))
  statistics <- sapply(tested_columns, function(is_tested) {
    null_x <- build_threshold_design(model_data, is_unequal)
    compute_score_statistic(model_data, model, link, is_unequal | is_tested, eta, null_x,
      if (sampling$is_robust) sampling)
  })
  df <- sapply(tested_columns, sum) * (nlevels(model_data$.y) - 2)
  if (sampling$is_robust) return(build_robust_score_expectations(sampling, statistics, df, "po_test"))
  build_chi_squared_expectations(df, statistics, table = "po_test")
}

# Weighted least squares on observed adjacent-category logits (Grizzle, Starmer and Koch, 1969).
build_least_squares_case <- function(data, formula, levels, freq) {
  model_data <- select_category_rows(data, formula, NULL, freq, levels)
  pattern <- apply(model_data$.x, 1, join_with_commas)
  counts <- table(pattern, model_data$.y)
  logits <- -diff(diag(ncol(counts)))
  # Each pattern's logits and design, whitened by the covariance of the logits.
  rows <- do.call(rbind, lapply(rownames(counts), function(pattern_key) {
    x <- model_data$.x[rep(match(pattern_key, pattern), nrow(logits)), , drop = FALSE]
    cholesky_factor <- t(chol(logits %*% (t(logits) / counts[pattern_key, ])))
    forwardsolve(cholesky_factor, cbind(logits %*% log(counts[pattern_key, ]), diag(nrow(logits)), x))
  }))
  fit <- lm(rows[, 1] ~ 0 + rows[, -1])
  list(
    note = "least squares written from its definition",
    args = build_arguments("ordinal", formula,
      model = "adjacent", method = "wls", freq = freq, levels = format_levels_option(formula, levels)
    ),
    expect = c(
      build_coefficient_expectations(setNames(coef(fit),
        c(format_threshold_names(model_data), colnames(model_data$.x))), summary(fit)$cov.unscaled),
      build_chi_squared_expectations(df.residual(fit), residual = deviance(fit))
    )
  )
}
