# References for contrasts, marginal effects and subgroups.

# A logistic, Cox or Weibull fit of `formula`, with the case weights `.w`.
fit_effect_model <- function(model, formula, model_data, link = "logit", ties = "efron") {
  formula <- as.formula(formula, env = environment())
  switch(model,
    logistic = fit_glm(formula, model_data, link),
    cox = fit_cox(formula, model_data, ties),
    parametric = survreg(formula, model_data, weights = .w, rel.tolerance = 1e-13)
  )
}

# The Wald fields of `table`, from estimates named by row.
build_wald_expectations <- function(table, estimate, std_error) {
  build_expectations(table,
    estimate = estimate, std_error = setNames(std_error, names(estimate)),
    p_value = 2 * pnorm(-abs(estimate / std_error))
  )
}

# emmeans's comparisons of `column`: all pairs, or each value in `at` against the first. `by` is an
# interacting column. emmeans holds the other numbers at their means.
build_contrast_case <- function(data, formula, model, column, by = NULL, at = list(), adjust = NULL) {
  model_data <- select_model_rows(data, formula)
  fit <- if (model == "cox") {
    do.call(coxph, list(as.formula(formula), model_data, eps = 1e-11, toler.chol = 1e-13))
  } else {
    do.call(glm, list(as.formula(formula), binomial, model_data, epsilon = 1e-14))
  }
  grid <- suppress_conditions(emmeans::emmeans(fit, column, by = by, at = at, data = model_data))
  values <- strip_brackets(levels(grid)[[column]])
  pairs <- combn(length(values), 2)
  if (column %in% names(at)) pairs <- pairs[, pairs[1, ] == 1, drop = FALSE]
  weights <- lapply(seq_len(ncol(pairs)), function(k) replace(numeric(length(values)), pairs[, k], c(-1, 1)))
  names(weights) <- paste(values[pairs[2, ]], "vs", values[pairs[1, ]])
  rows <- summary(emmeans::contrast(grid, weights, adjust = "none"), df = Inf)
  labels <- paste0(rows$contrast, if (!is.null(by)) paste0(" at ", by, "=", strip_brackets(rows[[by]])))
  estimate <- setNames(rows$estimate, labels)
  list(
    packages = c("emmeans", "survival"), rtol = 1e-6,
    args = build_arguments(model, formula,
      pairwise = if (!length(at)) column, effect = if (length(at)) column, within = setdiff(by, names(at)),
      at = if (length(at)) paste0(names(at), "=", sapply(at, join_with_commas)), adjust = adjust
    ),
    expect = c(
      build_wald_expectations("contrasts", estimate, rows$SE),
      build_expectations("contrasts",
        ratio = exp(estimate),
        adjusted_p_value = if (!is.null(adjust)) setNames(p.adjust(rows$p.value, adjust), labels)
      )
    )
  )
}

# Each row's survival to `time` and restricted mean, from a Cox model's steps in its stratum.
predict_cox_measures <- function(fit, new_data, stratum, time) {
  baseline <- basehaz(fit, centered = FALSE)
  risk <- exp(predict(fit, new_data, type = "lp", reference = "zero"))
  measures <- matrix(0, nrow(new_data), 2)
  strata <- if (is.null(stratum)) rep(1, nrow(new_data)) else as.integer(factor(new_data[[stratum]]))
  for (index in unique(strata)) {
    is_in_stratum <- if (is.null(stratum)) TRUE else as.integer(baseline$strata) == index
    steps <- baseline[is_in_stratum & baseline$time <= time, ]
    survival <- exp(-outer(risk[strata == index], c(0, steps$hazard)))
    measures[strata == index, ] <- cbind(survival[, ncol(survival)], survival %*% diff(c(0, steps$time, time)))
  }
  measures
}

# The same from a Weibull model, whose restricted mean is an incomplete gamma function.
predict_weibull_measures <- function(fit, new_data, time) {
  scale <- exp(predict(fit, new_data, type = "lp"))
  hazard <- (time / scale)^(1 / fit$scale)
  cbind(exp(-hazard), scale * gamma(1 + fit$scale) * pgamma(hazard, fit$scale))
}

# Standardised means of the two-level `column`, by the infinitesimal jackknife: each independent
# unit's influence is the numerical derivative of the whole estimate by its weight.
build_marginal_case <- function(data, formula, model, column, time = NULL, link = NULL, weights = NULL) {
  model_data <- select_model_rows(data, formula, weights)
  parts <- extract_special_term(formula, "cluster")
  stratum <- extract_special_term(formula, "strata")$column
  units <- if (is.null(parts$column)) model_data$.id else model_data[[parts$column]]
  values <- sort(unique(model_data[[column]]))
  compute_means <- function(multipliers) {
    model_data$.w <- model_data$.w * multipliers
    fit <- fit_effect_model(model, parts$rest, model_data, c(link, "logit")[1], "breslow")
    t(rbind(sapply(seq_along(values), function(level) {
      model_data[[column]] <- values[level]
      predictions <- switch(model,
        logistic = cbind(predict(fit, model_data, type = "response")),
        cox = predict_cox_measures(fit, model_data, stratum, time),
        parametric = predict_weibull_measures(fit, model_data, time)
      )
      colSums(predictions * model_data$.w) / sum(model_data$.w)
    })))
  }
  STEP <- 1e-3
  means <- compute_means(1)
  influences <- sapply(unique(units), function(unit) {
    (compute_means(1 + STEP * (units == unit)) - compute_means(1 - STEP * (units == unit))) / (2 * STEP)
  })
  correction <- if (model == "cox") 1 else ncol(influences) / (ncol(influences) - 1)
  compute_errors <- function(rows) sqrt(correction * rowSums(rows^2))
  labels <- strip_brackets(values)
  suffix <- if (!is.null(time)) paste(" at", time)
  mean_labels <- paste0(rep(c("", if (!is.null(time)) "restricted_mean: "), each = 2), labels, suffix)
  measures <- if (is.null(time)) "risk" else c("survival", "restricted_mean")
  effect_labels <- paste0(measures, "_difference: ", labels[2], " vs ", labels[1], suffix)
  list(
    packages = "survival", rtol = 1e-5, note = "the errors are from numerical derivatives by each unit's weight",
    args = build_arguments(model, formula,
      marginal = column, times = time, link = link, weights = weights, ties = if (model == "cox") "breslow",
      variance = if (!is.null(parts$column)) "robust", marginal_variance = "sandwich"
    ),
    expect = c(
      build_expectations("marginal_means",
        estimate = setNames(c(means), mean_labels), std_error = setNames(compute_errors(influences), mean_labels)
      ),
      build_wald_expectations(
        "marginal_effects", setNames(means[2, ] - means[1, ], effect_labels),
        compute_errors(influences[c(FALSE, TRUE), , drop = FALSE] - influences[c(TRUE, FALSE), , drop = FALSE])
      )
    )
  )
}

# The effect of the two-level `treatment` in each level of `column`. R fits every row, so the slope
# of a subgroup that has no events in one arm diverges; it is expected as not estimable.
build_subgroup_case <- function(data, formula, model, treatment, column) {
  model_data <- select_model_rows(data, paste(formula, "+", column))
  groups <- factor(model_data[[column]])
  model_data$.group <- groups
  model_data$.treated <- (as.integer(factor(model_data[[treatment]])) - 1) * model.matrix(~ 0 + groups)
  null_formula <- paste(formula, "+ .group")
  full_formula <- paste(null_formula, "+ .treated -", treatment)
  fit_model <- function(formula) {
    suppress_conditions(if (model == "cox") {
      coxph(as.formula(formula), model_data, eps = 1e-11, toler.chol = 1e-15, iter.max = 60)
    } else {
      glm(as.formula(formula), binomial, model_data, epsilon = 1e-12, maxit = 60)
    })
  }
  fit <- fit_model(full_formula)
  indices <- grep("^\\.treated", names(coef(fit)))
  labels <- paste0(column, "=", strip_brackets(levels(groups)))
  std_error <- sqrt(diag(vcov(fit)))[indices]
  is_divergent <- !(std_error > 0 & std_error < 100)
  statistic <- 2 * c(logLik(fit) - logLik(fit_model(null_formula)))
  repeat_by_row <- function(value) setNames(rep(value, length(labels)), labels)
  list(
    packages = "survival", rtol = 1e-6,
    args = build_arguments(model, formula, treatment = treatment, subgroups = column),
    expect = c(
      build_wald_expectations(
        "subgroups", setNames(replace(coef(fit)[indices], is_divergent, NA), labels), replace(std_error, is_divergent, NA)
      ),
      build_expectations("subgroups",
        n = setNames(c(table(groups)), labels), interaction_statistic = repeat_by_row(statistic),
        interaction_p_value = repeat_by_row(pchisq(statistic, length(labels) - 1, lower.tail = FALSE))
      )
    )
  )
}

# Writes every case of this file, where `register_data_set` is that of fixtures.R.
write_effect_cases <- function(register_data_set) {
  births <- transform(MASS::birthwt, race = c("white", "black", "other")[race])
  births$clinic <- seq_len(nrow(births)) %% 25
  births$site <- with(births, ifelse(clinic < 5 & !(smoke == 1 & low == 1), "small", ifelse(clinic < 15, "a", "b")))
  add_case <- register_data_set("effects-birthwt", births,
    c("low", "age", "lwt", "race", "smoke", "clinic", "site"), has_weights = TRUE)
  add_case("pairwise", "Holm's adjustment, with a transformed interacting number at its mean", build_contrast_case,
    "low ~ race * smoke + race * log(lwt)", "logistic", "race", by = "smoke", adjust = "holm")
  add_case("effect", "A quadratic at chosen values, within an interacting factor", build_contrast_case,
    "low ~ race * lwt + I(lwt^2)", "logistic", "lwt", by = "race", at = list(lwt = c(100, 120, 160)))
  add_case("marginal", "Standardised risks with case weights, clusters, an offset and the probit link",
    build_marginal_case, "low ~ smoke * age + race + offset(log(lwt / 100)) + cluster(clinic)", "logistic", "smoke",
    link = "probit", weights = "w")
  add_case("subgroups", "A subgroup with no events in one arm", build_subgroup_case, "low ~ smoke + lwt", "logistic",
    "smoke", "site")

  veterans <- transform(veteran, arm = c("standard", "test")[trt], clinic = seq_along(time) %% 23)
  veterans$entry <- with(veterans, floor(time * (seq_along(time) %% 3 == 0) / 2))
  veterans$site <- with(veterans, ifelse(
    ifelse(arm == "test", status == 0, clinic < 4), "small", ifelse(clinic < 12, "a", "b")
  ))
  veterans$score <- replace(veterans$prior, seq(1, nrow(veterans), 9), NA)
  add_case <- register_data_set("effects-veteran", veterans,
    c("entry", "time", "status", "arm", "karno", "age", "prior", "clinic", "site", "score"), has_weights = TRUE)
  add_case("effect", "Hazard ratios at chosen values of an interacting number", build_contrast_case,
    "Surv(time, status) ~ arm * karno + age", "cox", "arm", by = "karno", at = list(karno = c(40, 80)))
  add_case("marginal-cox", "Standardised survival with delayed entry, strata, case weights and clusters",
    build_marginal_case, "Surv(entry, time, status) ~ arm * karno + age + strata(prior) + cluster(clinic)", "cox",
    "arm", time = 150, weights = "w")
  add_case("marginal-weibull", "Standardised survival from a Weibull model", build_marginal_case,
    "Surv(time, status) ~ arm + karno + cluster(clinic)", "parametric", "arm", time = 150, weights = "w")
  add_case("subgroups", "A subgroup with no events in one arm", build_subgroup_case,
    "Surv(time, status) ~ arm + karno", "cox", "arm", "site")
  add_case("subgroups-missing", "A subgroup column with missing values", build_subgroup_case,
    "Surv(time, status) ~ arm + karno", "cox", "arm", "score")
}
