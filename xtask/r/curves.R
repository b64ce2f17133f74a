# References for Kaplan-Meier and Nelson-Aalen curves, and rank tests.

build_km_case <- function(data, formula, band = "log", weights = NULL, freq = NULL, times = NULL,
                          rho = 1, gamma = 0, like = "r", id = NULL) {
  model_data <- select_subject_rows(data, formula, weights, freq, id)
  parts <- extract_special_term(extract_special_term(formula, "cluster")$rest, "strata")
  is_weighted <- any(if (is.null(like)) model_data$.w != 1 else model_data$.w %% 1 != 0)
  sampling <- resolve_survival_sampling(model_data, formula, id, is_weighted, like, NULL)
  model_data$.cluster <- sampling$unit
  model_data$.subject <- model_data[[c(id, ".id")[1]]]
  group_columns <- all.vars(as.formula(parts$rest)[[3]])
  model_data$.y <- eval(as.formula(formula)[[2]], model_data)
  model_data$.group <- if (length(group_columns)) {
    interaction(model_data[group_columns], drop = TRUE, lex.order = TRUE)
  } else {
    factor("all")
  }
  model_data$.strata <- if (is.null(parts$column)) 1 else model_data[[parts$column]]
  groups <- setNames(split(model_data, model_data$.group), strip_brackets(levels(model_data$.group)))
  is_robust <- sampling$is_robust
  # With fewer than 3 clusters in a group, the confidence `level` rounds to 1.
  if (sampling$is_clustered && any(sapply(groups, function(rows) length(unique(rows$.cluster))) < 3)) return(NULL)
  fits <- lapply(groups, function(rows) {
    # survfit uses normal quantiles, so `level` incorporates the t quantile and `error_factor`.
    unit_count <- length(unique(rows$.cluster))
    error_factor <- sqrt(get_variance_factor(sampling, unit_count))
    level <- 2 * pnorm(error_factor * get_critical_value(sampling, unit_count)) - 1
    call <- quote(survfit(.y ~ 1, rows, weights = .w, id = .subject, robust = is_robust, conf.type = band,
      conf.int = level))
    if (is_robust) call[c("cluster", "influence")] <- list(quote(.cluster), 1)
    fit <- suppress_conditions(eval(call))
    for (name in c("std.err", "std.chaz", if (is_robust) "influence.surv")) fit[[name]] <- error_factor * fit[[name]]
    # Rounding error in weight sums can make `fit$surv` nonzero where it should be 0.
    fit$surv[abs(fit$surv) < 1e-14] <- 0
    fit
  })
  horizon <- min(sapply(fits, function(fit) max(fit$time)))
  collect_values <- function(get_values) unlist(lapply(fits, get_values), use.names = FALSE)
  # At survival 1, clinfit's limits are 1 and R's may be NA. At survival 0, both are NA.
  collect_limits <- function(side) {
    collect_values(function(fit) ifelse(fit$surv == 1, 1, ifelse(fit$surv > 0, fit[[side]], NA)))
  }
  # A quantile's confidence limit is the first time at which the band crosses its probability. R's
  # quantile() assumes that the band is nonincreasing and, under robust errors, 0 where survival is
  # 0.
  collect_quartiles <- function(component) collect_values(function(fit) {
    for (side in c("lower", "upper")) {
      band <- replace(fit[[side]], is.na(fit[[side]]) | fit$surv == 0, 1)
      fit[[side]] <- cummin(band)
    }
    times <- suppress_conditions(quantile(fit, 1:3 / 4))[[component]]
    if (component == "quantile") mask_unestimable_quantiles(times, fit, 1:3 / 4, like) else times
  })
  # R raises an error if `horizon` precedes a curve's first time.
  collect_means <- function(name) collect_values(function(fit) try_or_null(summary(fit, rmean = horizon)$table[[name]]))
  expect <- c(
    build_subsampled_expectations("curves",
      time = collect_values(function(fit) fit$time), at_risk = collect_values(function(fit) fit$n.risk),
      events = collect_values(function(fit) fit$n.event), survival = collect_values(function(fit) fit$surv),
      std_error = collect_values(function(fit) {
        ifelse(fit$surv > 0, fit$std.err * if (fit$logse) fit$surv else 1, NA)
      }),
      conf_low = collect_limits("lower"), conf_high = collect_limits("upper"),
      cumulative_hazard = collect_values(function(fit) fit$cumhaz),
      cumulative_hazard_std_error = collect_values(function(fit) fit$std.chaz)
    ),
    build_log_minus_log_expectations(collect_values(function(fit) -log(fit$surv[fit$n.event > 0]))),
    build_expectations("quartiles",
      time = collect_quartiles("quantile"), conf_low = collect_quartiles("lower"),
      conf_high = collect_quartiles("upper")
    ),
    build_expectations("groups",
      median = matrix(collect_quartiles("quantile"), 3)[2, ],
      median_follow_up = unname(sapply(groups, compute_median_follow_up, model_data, !is.null(id), like)),
      n = unname(sapply(groups, function(rows) length(unique(rows$.subject))))
    ),
    # R's standard error of a restricted mean is Greenwood's even when the curve's is robust.
    build_restricted_mean_expectations(collect_means("rmean"), if (!is_robust) collect_means("se(rmean)"),
      length(fits)),
    if (is_robust) build_robust_mean_expectations(fits, horizon, collect_means("rmean"), sampling)
  )
  times <- times[times <= horizon]
  if (length(times)) {
    collect_at_times <- function(name) collect_values(function(fit) summary(fit, times = times, extend = TRUE)[[name]])
    # With delayed entry R gives the number at risk at the curve's next time, so it is counted here.
    at_risk <- sapply(groups, function(rows) sapply(times, function(t) sum(rows$.w[is_at_risk(rows$.y, t)])))
    expect <- c(expect, build_expectations("survival", survival = collect_at_times("surv"),
      at_risk = as.vector(at_risk)))
  }
  has_rank_tests <- length(groups) > 1 && (is_robust || all(model_data$.w == 1))
  list(
    packages = "survival",
    args = build_arguments("km", formula,
      like = like, id = id, band = band, weights = weights, freq = freq, times = join_with_commas(times),
      fleming = if (has_rank_tests) join_with_commas(c(rho, gamma)), show = "curves,log_minus_log"
    ),
    expect = c(expect, if (has_rank_tests && is_robust) {
      build_robust_rank_expectations(model_data, rho, gamma, sampling)
    } else if (has_rank_tests) {
      build_rank_test_expectations(model_data, rho, gamma)
    })
  )
}

# Each group's restricted mean, and then its difference from the first group's.
build_restricted_mean_expectations <- function(means, std_errors, group_count) {
  if (length(means) < group_count) return(NULL)
  build_expectations("restricted_means",
    estimate = c(means, means[-1] - means[1]), std_error = c(std_errors, sqrt(std_errors[-1]^2 + std_errors[1]^2))
  )
}

# Standard errors of the restricted `means` and their differences, from the area under each unit's
# influence on its curve.
build_robust_mean_expectations <- function(fits, horizon, means, sampling) {
  if (length(means) < length(fits)) return(NULL)
  units <- as.character(unique(sampling$unit))
  influence <- sapply(fits, function(fit) {
    areas <- drop(fit$influence.surv %*% diff(pmin(c(fit$time, horizon), horizon)))
    replace(numeric(length(units)), match(rownames(fit$influence.surv), units), areas)
  })
  std_errors <- unname(sqrt(colSums(cbind(influence, influence[, -1] - influence[, 1])^2)))
  df <- unname(sapply(fits, function(fit) nrow(fit$influence.surv) - 1))
  # A difference has Satterthwaite's degrees of freedom if the groups share no unit, else the
  # minimum of their `df`.
  difference_df <- vapply(seq_along(fits)[-1], function(k) {
    pair <- c(1, k)
    if (any(influence[, 1] * influence[, k] != 0)) return(min(df[pair]))
    sum(std_errors[pair]^2)^2 / sum(std_errors[pair]^4 / df[pair])
  }, 0)
  margin <- get_critical_value(sampling, c(df, difference_df) + 1) * std_errors
  estimate <- c(means, means[-1] - means[1])
  build_expectations("restricted_means", std_error = std_errors, conf_low = estimate - margin,
    conf_high = estimate + margin)
}

# The reverse Kaplan-Meier median, from each subject's entry to its last row in `model_data`. Under
# delayed entry it is NA unless `has_subjects`.
compute_median_follow_up <- function(rows, model_data, has_subjects, like) {
  start <- if (ncol(model_data$.y) == 3) model_data$.y[, 1] else numeric(nrow(model_data))
  if (!has_subjects && any(start > 0)) return(NA)
  stop <- model_data$.y[, ncol(model_data$.y) - 1]
  rows <- rows[order(start[rows$.id]), ]
  rows <- rows[!duplicated(rows$.subject), ]
  subject_rows <- split(model_data$.id, model_data$.subject)[as.character(rows$.subject)]
  last_rows <- sapply(subject_rows, function(row_indices) row_indices[which.max(stop[row_indices])])
  rows$.y <- Surv(stop[last_rows] - sapply(subject_rows, function(row_indices) min(start[row_indices])),
    1 - model_data$.y[last_rows, "status"])
  fit <- survfit(.y ~ 1, rows, weights = .w, se.fit = FALSE)
  mask_unestimable_quantiles(unname(quantile(fit, 0.5, conf.int = FALSE)), fit, 0.5, like)
}

# Sets `times` to NA where `like` is NULL and the final survival of `fit` equals 1 -
# `probabilities`.
mask_unestimable_quantiles <- function(times, fit, probabilities, like) {
  replace(times, is.null(like) & abs(min(fit$surv) - 1 + probabilities) < 1e-10, NA)
}

build_log_minus_log_expectations <- function(hazard) {
  build_subsampled_expectations("log_minus_log", log_minus_log = Filter(is.finite, log(hazard)))
}

# Log-minus-log curves from a fit stratified by `group_columns`, with covariates at each group's
# means.
build_adjusted_curves_case <- function(data, formula, group_columns, weights = NULL) {
  full_formula <- paste(c(formula, group_columns), collapse = " + ")
  model_data <- select_model_rows(data, full_formula, weights)
  model_data$.group <- interaction(model_data[group_columns], drop = TRUE, lex.order = TRUE)
  fit <- fit_cox(paste(formula, "+ strata(.group)"), model_data)
  hazard <- lapply(split(model_data, model_data$.group), function(rows) {
    means <- lapply(rows[names(coef(fit))], weighted.mean, rows$.w)
    curve <- survfit(fit, data.frame(means, .group = rows$.group[1]), se.fit = FALSE)
    curve$cumhaz[curve$n.event > 0]
  })
  list(
    packages = "survival", expect = build_log_minus_log_expectations(unlist(hazard, use.names = FALSE)),
    args = build_arguments("cox", full_formula, loglog = join_with_commas(group_columns), weights = weights,
      show = "log_minus_log")
  )
}

build_rank_test_expectations <- function(model_data, rho, gamma) {
  compute_fleming_harrington <- function(rho, gamma) {
    if (gamma == 0 && ncol(model_data$.y) == 2) {
      try_or_null(survdiff(.y ~ .group + strata(.strata), model_data, rho = rho)$chisq)
    } else {
      compute_rank_statistic(model_data, function(at_risk, survival) survival^rho * (1 - survival)^gamma)
    }
  }
  statistics <- c(log_rank = compute_fleming_harrington(0, 0),
    wilcoxon = compute_rank_statistic(model_data, function(n, s) n))
  statistics[sprintf("fleming_harrington(%s, %s)", rho, gamma)] <- c(compute_fleming_harrington(rho, gamma), NA)[1]
  build_expectations("tests", statistic = statistics[!is.na(statistics) & statistics > 0])
}

# A robust rank test is the robust score test of a Cox model with Breslow ties, whose covariates are
# the group indicators times the weight of the time.
build_robust_rank_expectations <- function(model_data, rho, gamma, sampling) {
  stacked <- stack_risk_sets(model_data, model_data$.y, model_data$.strata)
  at_risk <- c(rowsum(stacked$.w, stacked$.set))
  fractions <- pmax(1 - c(rowsum(stacked$.w * stacked$.event, stacked$.set)) / at_risk, 0)
  survival <- ave(fractions, stacked$.strata[!duplicated(stacked$.set)], FUN = function(p) cumprod(c(1, head(p, -1))))
  indicators <- model.matrix(~.group, model_data)[stacked$.id, -1, drop = FALSE]
  compute_statistic <- function(time_weights) {
    totals <- try_or_null(evaluate_stacked_cox(sampling, stacked, time_weights[stacked$.set] * indicators, 0,
      "breslow")$totals)
    if (is.null(totals)) NA else compute_wald_statistic(colSums(totals), crossprod(totals), TRUE)
  }
  log_rank <- try_or_null(fit_cox(".y ~ .group + strata(.strata)", model_data, "breslow", TRUE)$rscore)
  statistics <- c(log_rank = c(log_rank, NA)[1], wilcoxon = compute_statistic(at_risk))
  statistics[sprintf("fleming_harrington(%s, %s)", rho, gamma)] <-
    compute_statistic(survival^rho * (1 - survival)^gamma)
  build_robust_score_expectations(sampling, statistics, nlevels(model_data$.group) - 1)
}

# A weighted log-rank statistic from its definition, for the cases that survdiff does not support:
# delayed entry, Gehan's weights and Fleming-Harrington weights with `gamma` > 0.
compute_rank_statistic <- function(model_data, compute_weight) {
  score <- variance <- 0
  for (rows in split(model_data, model_data$.strata, drop = TRUE)) {
    time <- rows$.y[, ncol(rows$.y) - 1]
    is_event <- rows$.y[, "status"] == 1
    survival <- 1
    for (t in sort(unique(time[is_event]))) {
      at_risk <- c(table(rows$.group[is_at_risk(rows$.y, t)]))
      events <- c(table(rows$.group[is_event & time == t]))
      n <- sum(at_risk)
      d <- sum(events)
      w <- compute_weight(n, survival)
      at_risk_fraction <- at_risk / n
      score <- score + w * (events - d * at_risk_fraction)
      variance <- variance +
        w^2 * d * (n - d) / max(n - 1, 1) * (diag(at_risk_fraction) - outer(at_risk_fraction, at_risk_fraction))
      survival <- survival * (1 - d / n)
    }
  }
  sum(score * MASS::ginv(as.matrix(variance)) %*% score)
}
