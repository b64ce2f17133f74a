# References for the discrimination, classification and calibration of a binary model. Each takes a
# glm fit to unweighted rows of one trial each.

CUTOFFS <- c(0.3, 0.5)

build_performance_expectations <- function(fit, x, sampling) {
  # Rounding keeps the linear predictors of identical rows tied under any floating-point summation
  # order.
  eta <- round(fit$linear.predictors, 10)
  # Distinct rows with mathematically equal `eta` are ordered by rounding error.
  has_stable_order <- nrow(unique(cbind(x, fit$offset))) == length(unique(eta))
  r_squared <- -expm1((deviance(fit) - fit$null.deviance) / length(eta))
  c(
    build_summary_expectations(
      brier_score = mean((fit$y - fitted(fit))^2), r_squared = r_squared,
      r_squared_rescaled = r_squared / -expm1(-fit$null.deviance / length(eta))
    ),
    if (has_stable_order) c(build_roc_expectations(fit$y, eta, !sampling$is_clustered),
      build_calibration_expectations(fit, eta, sampling)),
    build_classification_expectations(fit, sampling)
  )
}

# pROC has no interval for clustered rows.
build_roc_expectations <- function(y, eta, is_independent) {
  curve <- pROC::roc(y, eta, direction = "<", quiet = TRUE)
  limits <- suppress_conditions(pROC::ci.auc(curve, method = "delong"))
  pair_counts <- concordance(y ~ eta)$count
  c(
    build_summary_expectations(
      auc = limits[2], auc_low = if (is_independent) limits[1], auc_high = if (is_independent) limits[3],
      somers_d = (pair_counts[[1]] - pair_counts[[2]]) / sum(pair_counts[1:3]),
      gamma = (pair_counts[[1]] - pair_counts[[2]]) / sum(pair_counts[1:2])
    ),
    build_subsampled_expectations("roc", sensitivity = rev(curve$sensitivities), specificity = rev(curve$specificities))
  )
}

# The AUC is a concordance, and its infinitesimal jackknife sums DeLong's placements by cluster. It
# supports weights and events/trials responses.
build_clustered_auc_expectations <- function(fit, x, sampling) {
  eta <- round(fit$linear.predictors, 10)
  if (nrow(unique(cbind(x, fit$offset))) != length(unique(eta))) return(NULL)
  outcomes <- data.frame(
    y = rep(1:0, each = length(eta)), eta = unname(eta), unit = sampling$unit,
    weight = unname(fit$prior.weights * c(fit$y, 1 - fit$y))
  )
  auc <- concordance(y ~ eta, outcomes[outcomes$weight > 0, ], weights = weight, cluster = unit)
  std_error <- sqrt(get_variance_factor(sampling) * auc$var)
  margin <- get_prediction_critical_value(sampling) * std_error
  build_summary_expectations(
    auc_std_error = std_error, auc_low = max(auc$concordance - margin, 0),
    auc_high = min(auc$concordance + margin, 1)
  )
}

# Hosmer and Lemeshow's test. Groups are deciles of `eta` only if it has no ties.
build_calibration_expectations <- function(fit, eta, sampling) {
  if (anyDuplicated(eta) || length(eta) < 50) return(NULL)
  group <- pmin(ceiling(rank(eta) / floor(0.1 * length(eta) + 0.5)), 10)
  if (sum(group == max(group)) <= 0.05 * length(eta)) return(NULL)
  sums <- rowsum(cbind(1, fit$y, fitted(fit)), group)
  statistic <- sum((sums[, 2] - sums[, 3])^2 / (sums[, 3] * (1 - sums[, 3] / sums[, 1])))
  c(
    build_subsampled_expectations("calibration", n = sums[, 1], observed = sums[, 2], expected = sums[, 3]),
    if (!(sampling$is_clustered && sampling$withholds_naive)) {
      build_chi_squared_expectations(nrow(sums) - 2, hosmer_lemeshow = statistic)
    }
  )
}

build_classification_expectations <- function(fit, sampling) {
  # `leave_one_out_eta` is the one-step Fisher scoring approximation (Pregibon, 1981).
  leverage <- hatvalues(fit)
  leave_one_out_eta <- fit$linear.predictors - leverage / (1 - leverage) * residuals(fit, "working")
  if (sampling$is_clustered && sampling$withholds_naive) {
    cluster_indices <- cbind(seq_along(leave_one_out_eta), as.integer(factor(sampling$unit)))
    leave_one_out_eta <- fit$linear.predictors - sampling$eta_shifts[cluster_indices]
  }
  probabilities <- list(apparent = fitted(fit), leave_one_out = fit$family$linkinv(leave_one_out_eta))
  if (any(leverage > 0.999) || any(abs(outer(unlist(probabilities), CUTOFFS, "-")) < 1e-9)) return(NULL)
  # Wilson's interval for the fraction of the rows `is_counted` that are `is_correct`.
  compute_wilson_interval <- function(is_counted, is_correct) {
    size <- sum(is_counted)
    if (size == 0) return(rep(NA, 3))
    fraction <- mean(is_correct[is_counted])
    if (sampling$is_clustered) {
      # `size` becomes the effective sample size for `variance`. If `fraction` is 0 or 1, rows of a
      # cluster count as identical.
      deviations <- if (fraction %in% 0:1) 1 else (is_correct - fraction) / sqrt(fraction * (1 - fraction))
      variance <- get_variance_factor(sampling) * sum(rowsum(is_counted * deviations / size, sampling$unit)^2)
      size <- min(size, 1 / variance)
    }
    level <- 2 * pnorm(get_prediction_critical_value(sampling)) - 1
    if (is.na(level)) return(c(fraction, NA, NA))
    c(fraction, suppress_conditions(prop.test(fraction * size, size, conf.level = level, correct = FALSE))$conf.int)
  }
  y <- fit$y == 1
  compute_metrics <- function(is_positive) {
    denominator_masks <- list(
      sensitivity = y, specificity = !y, accuracy = rep(TRUE, length(y)), precision = is_positive, npv = !is_positive
    )
    c(
      tp = sum(is_positive & y), fp = sum(is_positive & !y), tn = sum(!is_positive & !y), fn = sum(!is_positive & y),
      setNames(c(sapply(denominator_masks, compute_wilson_interval, is_positive == y)),
        t(outer(names(denominator_masks), c("", "_low", "_high"), paste0)))
    )
  }
  table <- do.call(cbind, lapply(unname(probabilities),
    function(p) sapply(CUTOFFS, function(cutoff) compute_metrics(p > cutoff))))
  do.call(build_expectations, c("classification", asplit(table, 1)))
}

# rms and clinfit draw different resamples, so they agree within Monte Carlo error only.
build_validation_case <- function(data, formula, resamples) {
  set.seed(1)
  fit <- rms::lrm(as.formula(formula), select_model_rows(data, formula), x = TRUE, y = TRUE)
  corrected <- rms::validate(fit, B = resamples)[, "index.corrected"]
  list(
    packages = "rms", note = "within Monte Carlo error",
    args = build_arguments("logistic", formula, validate = resamples),
    expect = build_expectations("validation", corrected = c(
      auc = (corrected[["Dxy"]] + 1) / 2, calibration_slope = corrected[["Slope"]], brier_score = corrected[["B"]]
    ))
  )
}
