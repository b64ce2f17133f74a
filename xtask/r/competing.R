# References for competing risks. The status is 0 for censoring, 1 for the event, and higher for the
# competing causes.

# `model_data` with the response as `.entry`, `.time` and `.cause`, and with `.strata` and `.unit`.
select_competing_rows <- function(data, formula, weights, freq) {
  model_data <- select_model_rows(data, formula, weights, freq)
  response <- all.vars(as.formula(formula)[[2]])
  model_data$.entry <- if (length(response) == 3) model_data[[response[1]]] else -1
  model_data[c(".time", ".cause")] <- model_data[tail(response, 2)]
  strata <- extract_special_term(formula, "strata")$column
  model_data$.strata <- if (is.null(strata)) 1 else as.integer(factor(model_data[[strata]]))
  model_data$.unit <- model_data[[c(extract_special_term(formula, "cluster")$column, ".id")[1]]]
  model_data
}

remove_special_terms <- function(formula) {
  extract_special_term(extract_special_term(formula, "cluster")$rest, "strata")$rest
}

build_competing_arguments <- function(subcommand, formula, ...) {
  build_arguments(subcommand, formula, event = "1", censor = "0", ...)
}

# The area under the step function with `values` from `times`, up to `horizon`.
integrate_steps <- function(times, values, horizon) colSums(diff(c(pmin(times, horizon), horizon)) * as.matrix(values))

# Curves from cmprsk, or under robust errors or delayed entry from survfit.
build_cuminc_case <- function(data, formula, times, weights = NULL, freq = NULL) {
  model_data <- select_competing_rows(data, formula, weights, freq)
  causes <- setdiff(sort(unique(model_data$.cause)), 0)
  if (!1 %in% causes) return(NULL)
  column <- all.vars(as.formula(remove_special_terms(formula))[[3]])
  model_data$.group <- factor(if (length(column)) model_data[[column]] else "all")
  groups <- split(model_data, model_data$.group)
  last_times <- sapply(groups, function(rows) max(rows$.time))
  horizon <- min(last_times)
  times <- times[times <= horizon]
  is_robust <- !is.null(weights) || grepl("cluster|entry", formula)
  if (!length(times) || any(sapply(groups, function(rows) length(unique(rows$.unit))) < 3)) return(NULL)
  units <- unique(model_data$.unit)
  # For each cause and group: the incidence at `times` and then the time lost, with the units' influences.
  estimates <- unlist(recursive = FALSE, lapply(causes, function(cause) lapply(groups, function(rows) {
    fit <- try_or_null(survfit(Surv(.entry, .time, factor(.cause, c(0, causes))) ~ 1, rows,
      weights = .w, id = .id, influence = TRUE))
    if (is.null(fit)) return(NULL)
    state <- match(cause, fit$states)
    summarise <- function(values) {
      rbind(rbind(0, values)[1 + findInterval(times, fit$time), , drop = FALSE], integrate_steps(fit$time, values, horizon))
    }
    by_time <- t(matrix(fit$influence.pstate[, , state], nrow(rows)))
    influence <- summarise(tail(by_time, length(fit$time))) %*% outer(rows$.unit, units, "==")
    list(value = drop(summarise(as.matrix(fit$pstate[, state]))), influence = influence)
  })))
  if (any(lengths(estimates) == 0)) return(NULL)
  collect <- function(get_values) unlist(lapply(estimates, get_values), use.names = FALSE)
  at_times <- seq_along(times)
  is_first <- rep(seq_along(groups) == 1, length(causes))
  references <- estimates[rep(which(is_first), each = length(groups))]
  differences <- Map(function(a, b) Map(`-`, a, b), estimates, references)[!is_first]
  compute_errors <- function(entry) sqrt(rowSums(entry$influence^2))
  lost_keys <- paste0(strip_brackets(names(groups)), ", cause ", rep(causes, each = length(groups)))
  name_lost <- function(get_values) setNames(collect(function(entry) tail(get_values(entry), 1)), lost_keys)
  collect_differences <- function(get_values) unlist(lapply(differences, function(d) get_values(d)[at_times]), use.names = FALSE)
  expect <- c(
    build_expectations("incidence", estimate = collect(function(entry) entry$value[at_times])),
    build_expectations("time_lost", estimate = name_lost(function(entry) entry$value)),
    build_expectations("differences", estimate = collect_differences(function(entry) entry$value))
  )
  expect <- c(expect, if (is_robust) {
    c(
      build_expectations("incidence", std_error = collect(function(entry) compute_errors(entry)[at_times])),
      build_expectations("time_lost", std_error = name_lost(compute_errors)),
      build_expectations("differences", std_error = collect_differences(compute_errors))
    )
  } else {
    build_gray_expectations(model_data, causes, times)
  })
  list(
    packages = c("cmprsk", "survival"), expect = expect,
    args = build_competing_arguments("cuminc", formula,
      times = join_with_commas(times), weights = weights, freq = freq, variance = if (is_robust) "robust")
  )
}

# Aalen's errors at `times`, and Gray's tests.
build_gray_expectations <- function(model_data, causes, times) {
  fit <- with(model_data, cmprsk::cuminc(.time, .cause, .group, .strata))
  variances <- cmprsk::timepoints(fit, times)$var
  statistics <- setNames(fit$Tests[, "stat"], if (length(fit$Tests)) c("gray", sprintf("gray_cause_%s", causes[-1])))
  c(
    build_expectations("incidence", std_error = sqrt(pmax(c(t(variances)), 0))),
    # cmprsk marks a singular covariance by -1.
    build_expectations("tests", statistic = statistics[statistics > 0])
  )
}

# The weighted risk sets of a Fine-Gray model as dense matrices, with a row for each subject and a
# column for each stratum's event time. `censoring_groups` have a censoring curve each.
build_subdistribution_risk_sets <- function(model_data, censoring_groups) with(model_data, {
  slots <- unique(model_data[.cause == 1, c(".strata", ".time")])
  is_same_group <- outer(censoring_groups, censoring_groups, "==")
  at_risk <- drop((is_same_group & outer(.time, .time, "<=")) %*% .w)
  censored <- drop((is_same_group & outer(.time, .time, "==")) %*% (.w * (.cause == 0)))
  is_step <- !duplicated(cbind(censoring_groups, .time))
  compute_uncensored <- function(row, time) {
    prod(1 - (censored / at_risk)[is_step & is_same_group[row, ] & .time < time])
  }
  own_fractions <- mapply(compute_uncensored, seq_along(.time), .time)
  slot_fractions <- own_fractions[as.integer(rownames(slots))]
  is_in_stratum <- outer(.strata, slots$.strata, "==")
  is_exited <- outer(.time, slots$.time, "<")
  extended <- is_in_stratum * is_exited * (.cause > 1) * outer(1 / own_fractions, slot_fractions)
  # Each row's censoring martingale residual at each step, divided by the weight at risk.
  residuals <- is_same_group * (outer(.time, .time, "==") * (.cause == 0) -
    t(t(outer(.time, .time, ">=")) * censored / at_risk))
  list(
    slots = slots, extended = extended, weights = extended + is_in_stratum * !is_exited,
    events = is_in_stratum * outer(.time, slots$.time, "==") * (.cause == 1),
    steps = which(is_step), is_same_group = is_same_group, censoring_residuals = t(t(residuals) / at_risk)
  )
})

# The Fine-Gray sums at `beta`, with each event time's terms multiplied by `time_weights`.
evaluate_fine_gray <- function(model_data, risk_sets, x, beta, time_weights = 1) {
  w <- model_data$.w
  risks <- exp(drop(x %*% beta))
  risk_sums <- colSums(risk_sets$weights * w * risks)
  increments <- colSums(risk_sets$events * w) / risk_sums
  means <- crossprod(risk_sets$weights * w * risks, x) / risk_sums
  scale_columns <- function(values, factors) t(t(values) * factors)
  residuals <- w * (risk_sets$events - risks * scale_columns(risk_sets$weights, increments))
  extended <- scale_columns(risk_sets$extended * w * risks, increments * time_weights)
  integrate <- function(terms) rowSums(terms) * x - terms %*% means
  score_residuals <- integrate(scale_columns(residuals, time_weights))
  sensitivities <- sapply(risk_sets$steps, function(step) {
    is_earlier <- risk_sets$is_same_group[step, ] & model_data$.time < model_data$.time[step]
    colSums(integrate(scale_columns(extended * is_earlier, risk_sets$slots$.time >= model_data$.time[step])))
  })
  expected <- scale_columns(risk_sets$weights * w * risks, increments * time_weights)
  list(
    increments = increments, means = means, hazard_influences = scale_columns(residuals, 1 / risk_sums),
    score = colSums(score_residuals),
    information = crossprod(x, rowSums(expected) * x) - crossprod(means, colSums(expected) * means),
    scores = score_residuals + w * risk_sets$censoring_residuals[, risk_sets$steps] %*% t(matrix(sensitivities, ncol(x)))
  )
}

# Estimates from crr where it applies. The definition gives the others, with the test of
# proportionality and the errors of predictions.
build_finegray_case <- function(data, formula, weights = NULL, freq = NULL, new_data = NULL, times = NULL) {
  model_data <- select_competing_rows(data, formula, weights, freq)
  right_side <- delete.response(terms(as.formula(remove_special_terms(formula))))
  x <- try_or_null(model.matrix(right_side, model_data)[, -1, drop = FALSE])
  if (is.null(x) || sum(model_data$.cause == 1) <= 2 * ncol(x) + 2) return(NULL)
  centres <- colMeans(x)
  x <- t(t(x) - centres)
  stratum_count <- max(model_data$.strata)
  has_small_strata <- nrow(model_data) < 20 * stratum_count
  risk_sets <- build_subdistribution_risk_sets(model_data, model_data$.strata * !has_small_strata)
  evaluate <- function(...) evaluate_fine_gray(model_data, risk_sets, x, ...)
  beta <- 0 * centres
  for (iteration in 1:12) {
    fit <- evaluate(beta)
    step <- try_or_null(solve(fit$information, fit$score))
    if (is.null(step)) return(NULL)
    beta <- beta + step
  }
  if (has_diverged(diag(solve(fit$information)), x) || sum(step * fit$score) > 1e-20) return(NULL)
  sum_by_unit <- function(values) rowsum(values, model_data$.unit)
  influences <- sum_by_unit(fit$scores) %*% solve(fit$information)
  if (nrow(influences) <= ncol(x) + 1) return(NULL)
  covariance <- crossprod(influences)
  uses_crr <- is.null(weights) && !grepl("strata|cluster", formula)
  if (uses_crr) {
    reference <- cmprsk::crr(model_data$.time, model_data$.cause, x, init = beta + 0.01 / apply(x, 2, sd),
      gtol = 1e-13, maxiter = 50)
    beta[] <- reference$coef
    covariance <- reference$var
  }
  linear <- evaluate(beta, risk_sets$slots$.time)
  efficient_scores <- sum_by_unit(linear$scores) - influences %*% linear$information
  trend_statistic <- compute_wald_statistic(linear$score, crossprod(efficient_scores), TRUE)
  expect <- c(
    build_coefficient_expectations(beta, covariance),
    build_summary_expectations(events = sum(model_data$.cause == 1), competing_events = sum(model_data$.cause > 1)),
    if (!is.na(trend_statistic)) build_expectations("ph_test", statistic = c(global = trend_statistic))
  )
  times <- times[times <= max(model_data$.time)]
  predicts <- stratum_count == 1 && !grepl("strata", formula) && !is.null(new_data) && length(times)
  if (predicts) {
    new_x <- model.matrix(right_side, match_factor_levels(new_data, model_data))[1, -1] - centres
    risk <- exp(sum(new_x * beta))
    is_included <- outer(risk_sets$slots$.time, times, "<=")
    hazards <- risk * colSums(fit$increments * is_included)
    gradients <- (new_x - t(fit$means)) %*% (fit$increments * is_included)
    errors <- risk * sqrt(colSums((sum_by_unit(fit$hazard_influences) %*% is_included + influences %*% gradients)^2))
    expect <- c(expect, build_expectations("predictions", incidence = 1 - exp(-hazards), std_error = exp(-hazards) * errors))
  }
  list(
    packages = if (uses_crr) "cmprsk", expect = expect, note = "the definition, as dense matrices",
    args = build_competing_arguments("finegray", formula,
      weights = weights, freq = freq, ph_scale = "identity", variance = "robust",
      predict = if (predicts) format_assignments(new_data), times = if (predicts) join_with_commas(times))
  )
}

# A coxph fit of each cause. The incidence is the product limit of their baselines, and its error is
# from a numerical Jacobian.
build_cause_specific_case <- function(data, formula, ties = "efron", freq = NULL, new_data = NULL, times = NULL) {
  model_data <- select_competing_rows(data, formula, NULL, freq)
  causes <- setdiff(sort(unique(model_data$.cause)), 0)
  right_side <- delete.response(terms(as.formula(formula)))
  x <- try_or_null(model.matrix(right_side, model_data)[, -1, drop = FALSE])
  if (is.null(x) || length(causes) < 2 || causes[1] != 1) return(NULL)
  # At the new row's covariates, the baselines are that row's hazards.
  x <- t(t(x) - model.matrix(right_side, match_factor_levels(new_data, model_data))[1, -1])
  model_data <- model_data[c(".entry", ".time", ".cause")]
  fits <- lapply(causes, function(cause) suppress_conditions(coxph(Surv(.entry, .time, .cause == cause) ~ x, model_data,
    ties = ties, eps = 1e-13, toler.chol = 1e-15, iter.max = 60)))
  if (any(sapply(fits, function(fit) anyNA(coef(fit)) || has_diverged(diag(fit$var), x)))) return(NULL)
  times <- times[times <= max(model_data$.time)]
  if (!length(times)) return(NULL)
  grid <- sort(unique(model_data$.time[model_data$.cause > 0]))
  # Each event time's hazard increment and its variance at fixed coefficients.
  compute_increments <- function(cause, beta) with(model_data, sapply(grid, function(time) {
    risks <- exp(drop(x %*% beta))
    is_event <- .time == time & .cause == cause
    fractions <- (seq_len(sum(is_event)) - 1) / sum(is_event) * (ties == "efron")
    denominators <- sum(risks[.entry < time & .time >= time]) - fractions * sum(risks[is_event])
    c(sum(1 / denominators), sum(1 / denominators^2))
  }))
  increments <- Map(function(cause, fit) compute_increments(cause, coef(fit)), causes, fits)
  hazards <- matrix(sapply(increments, function(values) values[1, ]), length(grid))
  compute_incidence <- function(hazards) {
    hazards <- hazards / pmax(1, rowSums(hazards))
    colSums(head(cumprod(c(1, 1 - rowSums(hazards))), -1) * hazards[, 1] * outer(grid, times, "<="))
  }
  variances <- Reduce(`+`, lapply(seq_along(causes), function(k) {
    replace_hazards <- function(values) compute_incidence(replace(hazards, col(hazards) == k, values))
    by_log_hazard <- numDeriv::jacobian(function(logs) replace_hazards(hazards[, k] * exp(logs)), 0 * grid)
    by_coefficient <- compute_jacobian(function(beta) replace_hazards(compute_increments(causes[k], beta)[1, ]),
      coef(fits[[k]]), fits[[k]]$var)
    relative_variances <- ifelse(hazards[, k] > 0, increments[[k]][2, ] / hazards[, k]^2, 0)
    drop(by_log_hazard^2 %*% relative_variances) + rowSums(by_coefficient %*% fits[[k]]$var * by_coefficient)
  }))
  keys <- paste0(rep(causes, each = ncol(x)), ":", colnames(x))
  collect <- function(get_values) setNames(unlist(lapply(fits, get_values)), keys)
  # The incidence has a kink where the increments sum to 1, so a numerical derivative fails there.
  is_smooth <- all(abs(rowSums(hazards)[grid <= max(times)] - 1) > 0.1)
  list(
    packages = "survival", note = "the product limit by its definition",
    args = build_competing_arguments("cox", formula,
      ties = ties, freq = freq, predict = format_assignments(new_data), times = join_with_commas(times)),
    expect = c(
      build_expectations("causes", estimate = collect(coef), std_error = collect(function(fit) sqrt(diag(fit$var)))),
      build_expectations("predictions", incidence = compute_incidence(hazards), std_error = if (is_smooth) sqrt(variances))
    )
  )
}

# The coefficients of `crr` alone, for data too large for `build_finegray_case`. Each value of the
# column `copy` marks one copy of the same rows, which is a stratum.
build_crr_case <- function(data, columns) {
  rows <- data[data$copy == 1, ]
  fit <- cmprsk::crr(rows$time, rows$status, as.matrix(rows[columns]), gtol = 1e-12, maxiter = 50)
  formula <- paste("Surv(time, status) ~", paste(c(columns, "strata(copy)"), collapse = " + "))
  list(
    args = build_arguments("finegray", formula, event = 1, censor = 0), packages = "cmprsk",
    expect = build_coefficient_expectations(fit$coef, fit$var / max(data$copy))
  )
}
