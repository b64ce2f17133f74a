# References for the tables of a restricted cubic spline.

# rms looks up `rcs` in the global environment.
delayedAssign("rcs", rms::rcs)

# A logistic or Cox model with the term rcs(`column`, 4), and rms's tests and contrasts of it.
build_spline_case <- function(data, formula, model, column, freq = NULL, ci = NULL, variance = NULL) {
  model_data <- select_model_rows(data, formula, NULL, freq)
  parts <- extract_special_term(formula, "cluster")
  fixed_formula <- as.formula(parts$rest)
  fit <- if (model == "cox") {
    rms::cph(fixed_formula, model_data, x = TRUE, y = TRUE, eps = 1e-13, tol = 1e-14, iter.max = 60)
  } else {
    rms::lrm(fixed_formula, model_data, x = TRUE, y = TRUE, eps = 1e-12, gradtol = 1e-9)
  }
  if (!is.null(parts$column)) fit <- rms::robcov(fit, model_data[[parts$column]])
  nonlinear <- anova(fit)[" Nonlinear", ]
  quartiles <- unname(quantile(model_data[[column]], 1:3 / 4))
  from <- quartiles[c(1, 1, 2)]
  to <- quartiles[c(3, 2, 3)]
  other_covariates <- as.list(model_data[1, setdiff(all.vars(fixed_formula[[3]]), column), drop = FALSE])
  build_settings <- function(values) c(setNames(list(values), column), other_covariates)
  effects <- rms::contrast(fit, build_settings(to), build_settings(from))
  limits <- if (is.null(ci)) {
    effects$Contrast + outer(effects$SE, c(-Z, Z))
  } else {
    x <- if (model == "cox") fit$x else cbind(1, fit$x)
    stopifnot(ncol(x) == ncol(effects$X))
    t(sapply(1:3, function(row) {
      find_contrast_limits(x, effects$X[row, ], effects$Contrast[row], effects$SE[row], function(free_x, offset) {
        model_data$.x <- free_x
        model_data$.offset <- offset
        restricted_formula <- sub("~.*", "~ 0 + .x + offset(.offset)", formula)
        c(logLik(if (model == "cox") fit_cox(restricted_formula, model_data) else fit_glm(restricted_formula,
          model_data)))
      })
    }))
  }
  limits <- unname(limits)
  list(
    packages = "rms", args = build_arguments(model, formula, freq = freq, ci = ci, variance = variance),
    expect = c(
      build_expectations("splines",
        knots = paste(signif(fit$Design$parms[[column]], 6), collapse = ", "),
        statistic = nonlinear[["Chi-Square"]], df = nonlinear[["d.f."]], p_value = nonlinear[["P"]]
      ),
      build_expectations("spline_ratios",
        from = from, to = to, estimate = unname(effects$Contrast), std_error = unname(effects$SE),
        ratio = exp(unname(effects$Contrast)), ratio_low = exp(limits[, 1]), ratio_high = exp(limits[, 2])
      )
    )
  )
}
