# References for ridge, lasso and elastic-net fits, from glmnet.

GLMNET_FAMILIES <- c(logistic = "binomial", multinomial = "multinomial", cox = "cox")
GLMNET_CONTROL <- list(thresh = 1e-22, maxit = 1e7, fdev = 0, devmax = 1, epsnr = 1e-14, mxitnr = 200)
CHECKED_PATH_INDICES <- c(2, 10, 25, 40, 100)

# The arguments of glmnet for `formula`. The terms `keep` have a penalty factor of 0.
build_glmnet_arguments <- function(model_data, formula, model, alpha, ties, keep) {
  parts <- extract_special_term(formula, "strata")
  frame <- model.frame(as.formula(parts$rest), model_data)
  x <- model.matrix(terms(frame), frame)
  column_terms <- labels(terms(frame))[attr(x, "assign")]
  y <- model.response(frame)
  if (!is.null(parts$column)) y <- glmnet::stratifySurv(y, model_data[[parts$column]])
  list(
    x = x[, -1], y = y, family = GLMNET_FAMILIES[[model]], weights = model_data$.w, offset = model.offset(frame),
    alpha = alpha, penalty.factor = as.numeric(!column_terms %in% keep), cox.ties = c(ties, "efron")[1],
    control = GLMNET_CONTROL
  )
}

# The coefficients of `fit` at its `index`th penalty, named as clinfit names them.
extract_glmnet_coefficients <- function(fit, index) {
  coefficients <- coef(fit)
  if (!is.list(coefficients)) return(coefficients[, index])
  unlist(unname(Map(function(category, values) {
    setNames(values[, index], paste0(strip_brackets(category), ":", sub("^$", "(Intercept)", rownames(values))))
  }, names(coefficients), coefficients)))
}

# The survival of `new_data` at `times`, from the baseline hazard at the coefficients `estimate`.
predict_penalised_survival <- function(model_data, formula, estimate, ties, new_data, times) {
  fit <- coxph(as.formula(formula), model_data, weights = .w, ties = ties, init = estimate, iter.max = 0, model = TRUE)
  summary(survfit(fit, match_factor_levels(new_data, model_data), se.fit = FALSE), times)$surv
}

# The Cox deviance of `rows` at the linear predictor `eta`, without weights or strata.
compute_cox_deviance <- function(y, eta, rows, ties) {
  y <- y[rows]
  event_counts <- table(y[, 1][y[, 2] == 1])
  saturated <- -sum(if (ties == "efron") lfactorial(event_counts) else event_counts * log(event_counts))
  fit <- coxph.fit(matrix(0, length(eta[rows]), 0), y, NULL, eta[rows], NULL, coxph.control(), NULL, ties, NULL)
  2 * (saturated - fit$loglik[1])
}

# As cv.glmnet, with each fold's Cox deviance under `ties`. cv.glmnet scores the folds with Breslow's
# ties, whichever it fits.
cross_validate_cox <- function(arguments, grid, folds, ties = arguments$cox.ties) {
  y <- arguments$y
  fit_rows <- function(rows) {
    glmnet::glmnet(arguments$x[rows, ], y[rows], "cox", alpha = arguments$alpha, lambda = grid,
      cox.ties = arguments$cox.ties, control = modifyList(GLMNET_CONTROL, list(thresh = 1e-17)))
  }
  sizes <- c(table(folds))
  losses <- sapply(sort(unique(folds)), function(fold) {
    is_training <- folds != fold
    apply(predict(fit_rows(is_training), arguments$x), 2, function(eta) {
      compute_cox_deviance(y, eta, TRUE, ties) - compute_cox_deviance(y, eta, is_training, ties)
    }) / sum(!is_training)
  })
  means <- unname(drop(losses %*% sizes)) / sum(sizes)
  std_errors <- sqrt(unname(drop((losses - means)^2 %*% sizes)) / sum(sizes) / (length(sizes) - 1))
  index <- which.min(means)
  list(
    glmnet.fit = fit_rows(TRUE), cvm = means, cvsd = std_errors, index = index, lambda.min = grid[index],
    lambda.1se = max(grid[means <= means[index] + std_errors[index]])
  )
}

# A penalised fit at `lambda`, or cross-validated over the folds in `fold_column`.
build_penalised_case <- function(data, formula, model, alpha, lambda = NULL, fold_column = NULL, keep = NULL,
                                 weights = NULL, freq = NULL, ties = NULL, new_data = NULL, times = NULL) {
  model_data <- select_model_rows(data, formula, weights, freq)
  arguments <- build_glmnet_arguments(model_data, formula, model, alpha, ties, keep)
  # glmnet rescales the penalty factors to a mean of 1, and clinfit does not.
  lambda_scale <- mean(arguments$penalty.factor)
  if (is.null(lambda)) {
    max_lambda <- do.call(glmnet::glmnet, c(arguments, nlambda = 3, lambda.min.ratio = 0.9))$lambda[1]
    grid <- max_lambda * 1e-4^(0:99 / 99)
    folds <- data[[fold_column]][model_data$.row]
    validation <- if (model == "cox") {
      cross_validate_cox(arguments, grid, folds)
    } else {
      do.call(glmnet::cv.glmnet, c(arguments, list(lambda = grid, foldid = folds)))
    }
    fit <- validation$glmnet.fit
    index <- validation$index[1]
    select_points <- function(values) setNames(values[CHECKED_PATH_INDICES], paste0("#", CHECKED_PATH_INDICES))
    expect <- c(
      build_summary_expectations(
        lambda_min = validation$lambda.min / lambda_scale, lambda_1se = validation$lambda.1se / lambda_scale
      ),
      build_expectations("path",
        lambda = select_points(grid / lambda_scale), deviance_ratio = select_points(fit$dev.ratio),
        cv_deviance = select_points(validation$cvm), cv_std_error = select_points(validation$cvsd)
      )
    )
  } else {
    fit <- do.call(glmnet::glmnet, c(arguments, lambda = lambda * lambda_scale))
    index <- 1
    expect <- build_summary_expectations(deviance_ratio = fit$dev.ratio)
  }
  estimate <- extract_glmnet_coefficients(fit, index)
  expect <- c(expect, build_expectations("coefficients", estimate = estimate))
  if (!is.null(new_data)) {
    expect <- c(expect, if (model == "cox") {
      survival <- predict_penalised_survival(model_data, formula, estimate, arguments$cox.ties, new_data, times)
      build_expectations("predictions", survival = survival, conf_low = NA * survival)
    } else {
      new_x <- model.matrix(as.formula(sub(".*~", "~", formula)), match_factor_levels(new_data, model_data))
      probability <- c(predict(fit, new_x[, -1, drop = FALSE], s = fit$lambda[index], type = "response"))
      build_expectations("predictions", probability = probability, std_error = NA * probability)
    })
  }
  penalty <- if (alpha == 0) "ridge" else if (alpha == 1) "lasso" else "elastic-net"
  list(
    packages = "glmnet", rtol = 1e-5, expect = expect,
    args = build_arguments(model, formula,
      penalty = penalty, alpha = if (penalty == "elastic-net") alpha, lambda = lambda, fold_column = fold_column,
      keep = keep, weights = weights, freq = freq, ties = ties, predict = format_assignments(new_data),
      times = join_with_commas(times)
    )
  )
}
