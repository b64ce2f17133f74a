# References for fits that are pooled over imputations: mice's Rubin's rules and mitml's D1 test.

# Stacks `count` copies of `data`, numbered by `imputation`, in which each missing value is a random
# observed one. Pooling does not depend on how the values were imputed.
stack_imputations <- function(data, count) {
  set.seed(1)
  fill_column <- function(values) {
    replace(values, is.na(values), sample(values[!is.na(values)], sum(is.na(values)), TRUE))
  }
  do.call(rbind, lapply(seq_len(count), function(index) {
    data.frame(imputation = index, lapply(data, fill_column))
  }))
}

# The rows of each imputation, as `select_model_rows` gives them.
split_imputations <- function(data, formula, weights = NULL, freq = NULL) {
  lapply(split(data, data$imputation), select_model_rows, formula, weights, freq)
}

# Rubin's rules for each row of `estimates` and `variances`, which have a column for each imputation.
pool_rows <- function(estimates, variances, complete_df) {
  pooled <- lapply(setNames(seq_len(nrow(estimates)), rownames(estimates)), function(row) {
    mice::pool.scalar(estimates[row, ], variances[row, ], n = complete_df, k = 0)
  })
  get_field <- function(name) sapply(pooled, `[[`, name)
  std_error <- sqrt(get_field("t"))
  margin <- qt(0.975, get_field("df")) * std_error
  estimate <- get_field("qbar")
  list(
    estimate = estimate, std_error = std_error, df = get_field("df"), conf_low = estimate - margin,
    conf_high = estimate + margin, p_value = 2 * pt(-abs(estimate / std_error), get_field("df")),
    fraction_missing_information = get_field("fmi")
  )
}

# As `pool_rows`, for a list of `estimate` and `covariance` from each imputation.
pool_fits <- function(fits, complete_df) {
  bind_columns <- function(get_values) do.call(cbind, lapply(fits, get_values))
  pool_rows(bind_columns(function(fit) fit$estimate),
    bind_columns(function(fit) diag(as.matrix(fit$covariance))), complete_df)
}

# The D1 test that the coefficients for which `is_tested` holds are 0.
compute_d1_test <- function(fits, is_tested, complete_df) {
  names <- paste0("b", seq_along(is_tested))
  estimates <- sapply(fits, function(fit) setNames(fit$estimate, names))
  covariances <- sapply(fits, function(fit) as.matrix(fit$covariance), simplify = "array")
  dimnames(covariances) <- list(names, names, NULL)
  test <- mitml::testConstraints(qhat = estimates, uhat = covariances, constraints = names[is_tested],
    method = "D1", df.com = if (is.finite(complete_df)) complete_df)$test
  list(f_statistic = test[, "F.value"], df_denominator = test[, "df2"], p_value = test[, "P(>F)"])
}

# For each model, a function of the formula and one imputation's rows. It gives the `estimate` with
# clinfit's names, its `covariance`, and the sample `size` of the complete-data degrees of freedom.
POOLED_MODELS <- list(
  logistic = function(formula, model_data) {
    fit <- fit_glm(formula, model_data)
    list(estimate = coef(fit), covariance = vcov(fit), size = nrow(model_data), fit = fit)
  },
  multinomial = function(formula, model_data) {
    fit <- VGAM::vglm(as.formula(formula), VGAM::multinomial(refLevel = 1), model_data, epsilon = 1e-13)
    categories <- strip_brackets(fit@misc$ynames[-1])
    estimate <- VGAM::coef(fit)
    names(estimate) <- paste0(categories, ":", sub(":[0-9]+$", "", names(estimate)))
    list(estimate = estimate, covariance = VGAM::vcov(fit), size = nrow(model_data))
  },
  ordinal = function(formula, model_data) {
    fit <- ordinal::clm(as.formula(sub("^(\\w+)", "ordered(\\1)", formula)), data = model_data,
      control = list(gradTol = 1e-11, sign.location = "positive"))
    slopes <- names(fit$beta)
    list(estimate = fit$beta, covariance = vcov(fit)[slopes, slopes], size = nrow(model_data) - length(fit$alpha))
  },
  cox = function(formula, model_data) {
    parts <- extract_special_term(formula, "cluster")
    if (!is.null(parts$column)) model_data$.cluster <- model_data[[parts$column]]
    fit <- fit_cox(parts$rest, model_data, is_robust = !is.null(parts$column))
    size <- min(fit$nevent, if (!is.null(parts$column)) length(unique(model_data$.cluster)) - 1 + length(coef(fit)))
    list(estimate = coef(fit), covariance = vcov(fit), size = size, fit = fit)
  },
  parametric = function(formula, model_data) {
    fit <- survreg(as.formula(formula), model_data, control = list(rel.tolerance = 1e-13))
    indices <- seq_along(coef(fit))
    list(estimate = coef(fit), covariance = vcov(fit)[indices, indices], size = nrow(model_data) - 1)
  },
  finegray = function(formula, model_data) {
    x <- model.matrix(delete.response(terms(as.formula(formula))), model_data)[, -1]
    fit <- cmprsk::crr(model_data$time, model_data$status, x, failcode = 2, gtol = 1e-13, maxiter = 50)
    list(estimate = fit$coef, covariance = fit$var, size = sum(model_data$status == 2))
  }
)

# Fits `model` to each imputation. The result has the `fits` and their mean `complete_df`.
fit_imputations <- function(data, model, formula, freq = NULL, like = NULL) {
  fits <- lapply(split_imputations(data, formula, freq = freq), POOLED_MODELS[[model]], formula = formula)
  complete_df <- mean(sapply(fits, function(fit) fit$size - length(fit$estimate)))
  list(fits = fits, complete_df = if (identical(like, "sas")) Inf else complete_df)
}

build_pooled_arguments <- function(model, formula, ...) {
  build_arguments(model, formula, imputation_column = "imputation", ...)
}

# The pooled coefficients of `model`, and the D1 test of the factor `term`.
build_pooled_case <- function(data, model, formula, term, freq = NULL, like = NULL, ...) {
  result <- fit_imputations(data, model, formula, freq, like)
  is_tested <- grepl(paste0("(^|:)", term, "\\["), names(result$fits[[1]]$estimate))
  test <- lapply(compute_d1_test(result$fits, is_tested, result$complete_df), setNames, term)
  list(
    packages = c("mice", "mitml"), args = build_pooled_arguments(model, formula, freq = freq, like = like, ...),
    expect = c(
      do.call(build_expectations, c("coefficients", pool_fits(result$fits, result$complete_df))),
      do.call(build_expectations, c("terms", test))
    )
  )
}

# The pooled crude estimate of each of `terms` in a Cox model.
build_pooled_crude_case <- function(data, response, terms) {
  pooled <- lapply(terms, function(term) {
    result <- fit_imputations(data, "cox", paste(response, "~", term))
    pool_fits(result$fits, result$complete_df)[c("estimate", "std_error", "conf_low", "p_value")]
  })
  formula <- paste(response, "~", paste(terms, collapse = " + "))
  list(
    packages = "mice", args = build_pooled_arguments("cox", formula, crude = TRUE),
    expect = do.call(build_expectations, c("crude", do.call(Map, c(list(c), pooled))))
  )
}

# Rubin's rules for a Cox model's log cumulative hazard at `times`. The estimate is exact. clinfit's
# within-imputation variance is that of the mean gradient, so the error agrees only to second order.
build_pooled_survival_case <- function(data, formula, new_data, times, field) {
  curves <- lapply(split_imputations(data, formula), function(model_data) {
    summary(survfit(fit_cox(formula, model_data), match_factor_levels(new_data, model_data)), times = times)
  })
  pooled <- pool_rows(sapply(curves, function(curve) log(curve$cumhaz)),
    sapply(curves, function(curve) (curve$std.chaz / curve$cumhaz)^2), Inf)
  hazard <- unname(exp(pooled$estimate))
  fields <- list(survival = exp(-hazard), cumulative_hazard_std_error = hazard * unname(pooled$std_error))
  list(
    packages = c("survival", "mice"), expect = do.call(build_expectations, c("predictions", fields[field])),
    args = build_pooled_arguments("cox", formula, predict = format_assignments(new_data),
      times = join_with_commas(times))
  )
}

# Rubin's rules for the log odds of a logistic model's prediction.
build_pooled_probability_case <- function(data, formula, new_data) {
  predictions <- lapply(split_imputations(data, formula), function(model_data) {
    predict(fit_glm(formula, model_data), match_factor_levels(new_data, model_data), se.fit = TRUE)
  })
  get_row <- function(name) rbind(unname(sapply(predictions, `[[`, name)))
  pooled <- pool_rows(get_row("fit"), get_row("se.fit")^2, Inf)
  list(
    packages = "mice", args = build_pooled_arguments("logistic", formula, predict = format_assignments(new_data)),
    expect = build_expectations("predictions", probability = unname(plogis(pooled$estimate)),
      std_error = unname(dlogis(pooled$estimate) * pooled$std_error))
  )
}

# A Cox model after mice's own imputation from the status and the Nelson-Aalen estimate. The
# agreement is within Monte Carlo error, so only the `fields` that are large beside it are compared.
build_chained_case <- function(data, formula, count, fields = c("estimate", "std_error")) {
  for (name in names(Filter(is.character, data))) {
    data[[name]] <- factor(ifelse(is.na(data[[name]]), NA, paste0("[", data[[name]], "]")))
  }
  covariates <- all.vars(as.formula(formula)[[3]])
  predictors <- data.frame(data[c(covariates, "status")], hazard = mice::nelsonaalen(data, time, status))
  imputations <- mice::complete(mice::mice(predictors, m = count, seed = 1, printFlag = FALSE), "all")
  fits <- lapply(imputations, function(completed) {
    POOLED_MODELS$cox(formula, cbind(completed, time = data$time, .w = 1))
  })
  list(
    packages = "mice", note = "within Monte Carlo error", args = build_arguments("cox", formula, impute = count),
    expect = do.call(build_expectations, c("coefficients", pool_fits(fits, Inf)[fields]))
  )
}
