# References for the table of baseline characteristics, for contrasts of Kaplan-Meier curves, and for
# the log and identity links.

# Yang and Dalton's (2012) standardised difference of two vectors of fractions.
compute_multinomial_difference <- function(p, q) {
  covariance <- (diag(p) - tcrossprod(p) + diag(q) - tcrossprod(q)) / 2
  sqrt(drop((p - q)[-1] %*% MASS::ginv(covariance[-1, -1]) %*% (p - q)[-1]))
}

summarise_numbers <- function(x, weights, is_weighted, like) {
  design <- survey::svydesign(~1, weights = weights, data = data.frame(x))
  quartiles <- if (is_weighted) {
    coef(survey::svyquantile(~x, design, 1:3 / 4, qrule = "school", ci = FALSE))
  } else {
    quantile(x, 1:3 / 4, type = if (identical(like, "sas")) 2 else 7)
  }
  c(mean = coef(survey::svymean(~x, design))[[1]], sd = sqrt(coef(survey::svyvar(~x, design))[[1]]),
    setNames(quartiles, c("q1", "median", "q3")))
}

build_characteristics_case <- function(data, by, numbers, factors, weights = NULL, freq = NULL, like = NULL) {
  data$.w <- if (is.null(weights)) 1 else data[[weights]]
  if (!is.null(freq)) data <- data[rep(seq_len(nrow(data)), data[[freq]]), ]
  data <- data[!is.na(data[[by]]), ]
  groups <- split(data, data[[by]])
  expect <- list()
  for (column in c(numbers, factors)) {
    summaries <- lapply(c(groups, Overall = list(data)), function(rows) {
      rows <- rows[!is.na(rows[[column]]), ]
      if (column %in% numbers) return(summarise_numbers(rows[[column]], rows$.w, !is.null(weights), like))
      c(prop.table(xtabs(rows$.w ~ factor(rows[[column]], sort(unique(data[[column]]))))))
    })
    for (group in names(summaries)) {
      values <- summaries[[group]]
      if (column %in% numbers) {
        missing_count <- sum(is.na(c(groups, Overall = list(data))[[group]][[column]]))
        values <- c(values, missing = missing_count)
        expect[sprintf("characteristics/%s in %s/%s", column, group, names(values))] <- values
      } else {
        expect[sprintf("characteristics/%s=%s in %s/percent", column, names(values), group)] <- 100 * values
      }
    }
    differences <- combn(summaries[names(groups)], 2, function(pair) {
      if (column %in% factors) return(compute_multinomial_difference(pair[[1]], pair[[2]]))
      abs(pair[[1]][["mean"]] - pair[[2]][["mean"]]) / sqrt((pair[[1]][["sd"]]^2 + pair[[2]][["sd"]]^2) / 2)
    })
    expect[paste0("standardised_differences/", column, c("/smd", "/smd_max"))] <- c(mean(differences), max(differences))
  }
  args <- build_arguments("describe", NULL,
    by = by, columns = join_with_commas(c(numbers, factors)), weights = weights, freq = freq, like = like
  )
  list(args = args, packages = "survey", expect = expect)
}

# Every pair of the curves of `time` and `status` by `group`. With `cluster`, the errors are robust.
build_curve_contrast_case <- function(data, group, time, horizon, strata = NULL, cluster = NULL) {
  formula <- paste(c(
    paste("Surv(time, status) ~", group), sprintf("strata(%s)", strata), sprintf("cluster(%s)", cluster)
  ), collapse = " + ")
  data <- data[complete.cases(data[all.vars(as.formula(formula))]), ]
  labels <- sort(unique(data[[group]]))
  estimate_curve <- function(label, weights = rep(1, nrow(data))) {
    is_member <- data[[group]] == label
    fit <- survfit(Surv(time, status) ~ 1, data[is_member, ], weights = weights[is_member], robust = FALSE)
    point <- summary(fit, times = time)
    means <- summary(fit, rmean = horizon)$table
    rbind(survival = c(point$surv, point$std.err), restricted_mean = means[c("rmean", "se(rmean)")])
  }
  # The derivatives of both estimates by the weight of each cluster.
  compute_influences <- function(label) sapply(unique(data[[cluster]]), function(unit) {
    step <- 1e-5 * (data[[cluster]] == unit)
    (estimate_curve(label, 1 + step)[, 1] - estimate_curve(label, 1 - step)[, 1]) / 2e-5
  })
  expect <- list()
  p_values <- c()
  for (pair in combn(labels, 2, simplify = FALSE)) {
    label <- paste(pair[2], "vs", pair[1])
    rows <- data[data[[group]] %in% pair, ]
    statistic <- if (is.null(cluster)) {
      survdiff(as.formula(formula), rows)$chisq
    } else {
      rows[[group]] <- factor(rows[[group]])
      coxph(as.formula(formula), rows, ties = "breslow")$rscore
    }
    p_values[label] <- pchisq(statistic, 1, lower.tail = FALSE)
    reference <- estimate_curve(pair[1])
    other <- estimate_curve(pair[2])
    compute_std_errors <- function(other_scale, reference_scale) {
      if (is.null(cluster)) return(sqrt((other[, 2] / other_scale)^2 + (reference[, 2] / reference_scale)^2))
      sqrt(rowSums((compute_influences(pair[2]) / other_scale - compute_influences(pair[1]) / reference_scale)^2))
    }
    build_keys <- function(measure, field) {
      quantities <- rownames(other)
      sprintf("%s_contrasts/%s_%s: %s%s/%s", quantities, quantities, measure, label, c(paste(" at", time), ""), field)
    }
    expect[build_keys("difference", "estimate")] <- other[, 1] - reference[, 1]
    expect[build_keys("difference", "std_error")] <- compute_std_errors(1, 1)
    expect[build_keys("ratio", "ratio")] <- other[, 1] / reference[, 1]
    expect[build_keys("ratio", "std_error")] <- compute_std_errors(other[, 1], reference[, 1])
  }
  expect <- c(expect, build_expectations("contrasts", p_value = p_values, adjusted_p_value = p.adjust(p_values, "holm")))
  args <- build_arguments("km", formula,
    pairwise = group, adjust = "holm", times = time, horizon = horizon, variance = if (length(cluster)) "robust"
  )
  list(args = args, packages = "survival", expect = expect, rtol = if (length(cluster)) 1e-6)
}

# A binary model with the log or identity link, and robust errors if there are `weights`.
build_risk_link_case <- function(data, formula, link, weights = NULL) {
  model_data <- select_model_rows(data, formula, weights)
  x <- model.matrix(as.formula(formula), model_data)
  start <- c(binomial(link)$linkfun(0.2), rep(0, ncol(x) - 1))
  fit <- suppress_conditions(glm(as.formula(formula), binomial(link), model_data,
    weights = .w, start = start, control = glm.control(1e-15, 1000)
  ))
  args <- build_arguments("logistic", formula, link = link, information = "expected", weights = weights)
  if (fit$boundary) return(list(args = args, error = c("boundary", "--marginal")))
  covariance <- if (is.null(weights)) vcov(fit) else sandwich::sandwich(fit)
  list(
    args = args,
    packages = if (length(weights)) "sandwich", expect = build_coefficient_expectations(coef(fit), covariance),
    # Fisher scoring converges linearly, and glm stops on the change in deviance.
    rtol = 1e-6
  )
}
