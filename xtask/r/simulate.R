# Seeded random data sets and models. A third are small enough to produce edge cases: empty cells,
# separation, strata without events, survival that reaches 0.

source("references.R")

sample_one <- function(...) list(...)[[sample.int(...length(), 1)]]
sample_or_null <- function(value, chance) if (runif(1) < chance) value

# Covariates of mixed types and scales, with a true linear predictor in `eta`.
simulate_covariates <- function(row_count = sample_one(sample(12:30, 1), sample(31:80, 1), sample(81:250, 1))) {
  data <- data.frame(
    x = round(rnorm(row_count), 2), age = round(rnorm(row_count, 60, 10)), dose = signif(rlnorm(row_count, -4), 3),
    arm = rbinom(row_count, 1, runif(1, 0.2, 0.6)),
    stage = sample(c("i", "ii", "iii"), row_count, TRUE, c(0.5, 0.3, 0.2)),
    site = sample(c("a", "b", "c")[seq_len(sample_one(2, 3))], row_count, TRUE),
    id = sample(rep_len(seq_len(max(row_count %/% 3, 11)), row_count)), shift = round(runif(row_count, -0.5, 0.5), 2),
    w = sample_one(round(runif(row_count, 0.2, 3), 2), sample(0:3, row_count, TRUE, c(1, 4, 3, 2))),
    f = sample(0:4, row_count, TRUE, c(1, 8, 4, 2, 1))
  )
  effect <- rnorm(4, sd = 0.6)
  data$eta <- with(data, drop(cbind(x, (age - 60) / 10, arm, stage == "iii") %*% effect))
  if (runif(1) < 0.4) {
    for (name in c("x", "stage", "age")) data[runif(row_count) < 0.04, name] <- NA
  }
  data
}

# A random right-hand side of a formula.
sample_formula_terms <- function(..., offset = TRUE) {
  main_terms <- sample_one(
    "x", "arm", "x + arm", "age + stage", "x + age + arm + stage", "dose + arm", "x * arm",
    "arm * stage", "stage * x + log(dose)", "age + I(age^2)"
  )
  paste(c(main_terms, if (offset) sample_or_null("offset(shift)", 0.15), ...), collapse = " + ")
}

# A row of `data` for prediction, or NULL if `formula` has an offset.
select_prediction_row <- function(data, formula) {
  if (grepl("offset", formula)) return(NULL)
  rows <- data[complete.cases(data) & data$w > 0 & data$f > 0, ]
  columns <- setdiff(all.vars(as.formula(formula)[[3]]), "id")
  if (nrow(rows)) rows[1, columns, drop = FALSE]
}

# Adds `time` and `status`, rounded to a `resolution` that sets the tie rate, and `entry` for half
# of the rows.
add_follow_up <- function(data) {
  row_count <- nrow(data)
  time <- 10 * (rexp(row_count) / exp(data$eta))^sample_one(0.5, 1, 1.3)
  censoring <- rexp(row_count, sample_one(0.01, 0.05, 0.15))
  resolution <- sample_one(0.001, 0.5, 3)
  data$time <- round(resolution * ceiling(pmin(time, censoring) / resolution), 3)
  # clinfit rejects an outlying 99 as a missing-value code.
  data$time[data$time == 99] <- 99 + resolution
  data$status <- as.integer(time <= censoring)
  data$entry <- round(resolution * floor(runif(row_count) * rbinom(row_count, 1, 0.5) * data$time / resolution), 3)
  data
}

# Adds the ends `left` and `right` of an interval, from visits at random times. In half of the data
# sets, a fifth of the events have exact times.
add_visits <- function(data) {
  time <- 10 * (rexp(nrow(data)) / exp(data$eta))^sample_one(0.5, 1)
  visit_count <- sample_one(1, 3, 8)
  resolution <- sample_one(0.01, 1)
  ends <- sapply(time, function(event_time) {
    visits <- round(resolution * ceiling(runif(visit_count, 0, 25) / resolution), 2)
    c(max(visits[visits < event_time], -Inf), min(visits[visits >= event_time], Inf))
  })
  is_exact <- runif(nrow(data)) < sample_one(0, 0.2) & is.finite(ends[2, ])
  ends[, is_exact] <- rep(ceiling(100 * time[is_exact]) / 100, each = 2)
  ends[is.infinite(ends)] <- NA
  cbind(data, left = ends[1, ], right = ends[2, ])
}
INTERVAL_RESPONSE <- "Surv(left, right, type = \"interval2\") ~"

# Splits each row's follow-up into up to three rows of one `subject`. In half of the data sets, a
# subject may have an event at the end of each.
split_follow_up <- function(data) {
  data$subject <- seq_len(nrow(data))
  episodes <- survSplit(Surv(entry, time, status) ~ ., data, cut = c(3, 6))
  episodes$status <- pmax(episodes$status, rbinom(nrow(episodes), 1, sample_one(0, 0.2)))
  episodes
}

# Assigns some of the events in `data` to one or two competing causes.
add_competing_causes <- function(data) {
  weights <- sample_one(c(1, 1, 0), c(3, 1, 1), c(1, 2, 0))
  data$status <- data$status * sample(1:3, nrow(data), TRUE, weights)
  data
}

sample_survival_response <- function() {
  sample_one("Surv(time, status) ~", "Surv(time, status) ~", "Surv(entry, time, status) ~")
}

# Arguments for variable selection, with terms that rarely cause separation in more than 80 rows.
sample_selection_arguments <- function(data, response, model) {
  list(
    data = data, reference = build_selection_case, model = model, level = sample_one(0.05, 0.2),
    formula = paste(response, "x + age + arm + stage + log(dose) + x:arm"),
    direction = sample_one("forward", "backward", "stepwise")
  )
}

# For each model, a function that returns the `data`, the `reference` and its other arguments.
SIMULATORS <- list(
  logistic = function() {
    data <- simulate_covariates()
    trials <- sample(1:6, nrow(data), TRUE)
    p <- plogis(data$eta + sample_one(0, -1))
    data$y <- rbinom(nrow(data), 1, p)
    data$events <- rbinom(nrow(data), trials, p)
    data$failures <- trials - data$events
    if (runif(1) < 0.1) {
      formula <- paste("y ~", sample_formula_terms("strata(id)"))
      return(list(data = data, reference = build_conditional_logistic_case, formula = formula))
    }
    if (runif(1) < 0.1) {
      formula <- paste("y ~", sample_one("x + arm", "age + stage", "x * arm"))
      return(list(data = data, reference = build_firth_logistic_case, formula = formula,
        freq = sample_or_null("f", 0.25), ci = NULL))
    }
    if (runif(1) < 0.2 && nrow(data) > 80) return(sample_selection_arguments(data, "y ~", "logistic"))
    formula <- paste(sample_one("y", "y", "cbind(events, failures)"), "~",
      sample_formula_terms(sample_or_null("cluster(id)", 0.15)))
    weights <- sample_or_null("w", 0.3)
    list(
      data = data, reference = build_logistic_case, formula = formula,
      link = sample_one("logit", "logit", "probit", "cloglog"), weights = weights, freq = sample_or_null("f", 0.25),
      like = sample_or_null("r", 0.4), details = TRUE, new_data = select_prediction_row(data, formula),
      ci = if (is.null(weights) && !grepl("cluster", formula) && nrow(data) > 80) sample_or_null("profile", 0.3)
    )
  },
  multinomial = function() {
    data <- simulate_covariates()
    category_count <- sample_one(3, 3, 4)
    slopes <- rnorm(category_count)
    data$y <- sapply(data$eta, function(eta) sample(letters[1:category_count], 1, prob = exp(slopes * eta)))
    formula <- paste("y ~", sample_formula_terms(sample_or_null("cluster(id)", 0.15), offset = FALSE))
    weights <- sample_or_null("w", 0.3)
    list(
      data = data, reference = build_multinomial_case, formula = formula, weights = weights,
      freq = sample_or_null("f", 0.25), like = sample_or_null("r", 0.4),
      new_data = select_prediction_row(data, formula),
      pairs = is.null(weights) && !grepl("cluster", formula)
    )
  },
  ordinal = function() {
    data <- simulate_covariates()
    data$y <- findInterval(data$eta + rlogis(nrow(data)), qlogis(sample_one(1:2 / 3, 1:3 / 4, 1:4 / 5))) + 1
    formula <- paste("y ~", sample_formula_terms(sample_or_null("cluster(id)", 0.15), offset = FALSE))
    model <- sample_one("cumulative", "cumulative", "continuation", "adjacent")
    information <- sample_one("observed", "observed", "expected")
    weights <- sample_or_null("w", 0.3)
    # VGAM gives no scores for a sandwich estimator.
    needs_model_variance <- !is.null(weights) && (model == "adjacent" || information == "expected")
    list(
      data = data, reference = build_ordinal_case, formula = formula, model = model, information = information,
      link = if (model == "adjacent") "logit" else sample_one("logit", "probit", "cloglog"),
      partial = if (model == "continuation" && grepl("+ arm", formula, fixed = TRUE)) sample_or_null("arm", 0.5),
      weights = weights, freq = sample_or_null("f", 0.25),
      like = if (needs_model_variance) "r" else sample_or_null("r", 0.3),
      new_data = select_prediction_row(data, formula)
    )
  },
  km = function() {
    data <- add_follow_up(simulate_covariates())
    id <- sample_or_null("subject", 0.25)
    response <- if (is.null(id)) sample_survival_response() else "Surv(entry, time, status) ~"
    groups <- sample_one("1", "arm", "stage", "arm + strata(site)", "stage + strata(site)")
    list(
      data = if (is.null(id)) data else split_follow_up(data), reference = build_km_case, id = id,
      like = sample_or_null("r", 0.6),
      formula = paste(response, paste(c(groups, sample_or_null("cluster(id)", 0.2)), collapse = " + ")),
      band = sample_one("log", "log-log", "plain"), weights = sample_or_null("w", 0.3),
      freq = sample_or_null("f", 0.25),
      times = c(1, 3, 6.2), rho = sample_one(0.5, 1, 2), gamma = sample_one(0, 0, 1)
    )
  },
  cuminc = function() {
    groups <- sample_one("1", "arm", "stage", "arm + strata(site)", "stage + strata(site)")
    list(
      data = add_competing_causes(add_follow_up(simulate_covariates())), reference = build_cuminc_case,
      formula = paste(sample_survival_response(), paste(c(groups, sample_or_null("cluster(id)", 0.15)), collapse = " + ")),
      weights = sample_or_null("w", 0.2), freq = sample_or_null("f", 0.25), times = c(1, 3, 6.2)
    )
  },
  finegray = function() {
    data <- add_competing_causes(add_follow_up(simulate_covariates(sample(40:150, 1))))
    special_terms <- c(sample_or_null("strata(site)", 0.25), sample_or_null("cluster(id)", 0.2))
    formula <- paste("Surv(time, status) ~", sample_formula_terms(special_terms, offset = FALSE))
    list(
      data = data, reference = build_finegray_case, formula = formula, weights = sample_or_null("w", 0.25),
      freq = sample_or_null("f", 0.2), new_data = select_prediction_row(data, formula), times = c(1, 3, 6.2)
    )
  },
  causes = function() {
    data <- add_competing_causes(add_follow_up(simulate_covariates(sample(40:150, 1))))
    formula <- paste(sample_survival_response(), sample_formula_terms(offset = FALSE))
    list(
      data = data, reference = build_cause_specific_case, formula = formula, ties = sample_one("efron", "breslow"),
      freq = sample_or_null("f", 0.2), new_data = select_prediction_row(data, formula), times = c(1, 3, 6.2)
    )
  },
  cox = function() {
    data <- add_follow_up(simulate_covariates())
    ties <- sample_one("efron", "efron", "breslow")
    strata <- sample_or_null("strata(site)", 0.35)
    # R's discrete likelihood enumerates subsets when there are start-stop rows.
    if (runif(1) < 0.1) {
      formula <- paste("Surv(time, status) ~", sample_formula_terms(strata))
      return(list(data = data, reference = build_cox_case, formula = formula, ties = "discrete",
        freq = sample_or_null("f", 0.2)))
    }
    if (runif(1) < 0.1) {
      return(list(
        data = data, reference = build_time_term_case,
        formula = paste(sample_survival_response(), paste(c("x + arm", strata), collapse = " + ")),
        column = sample_one("x", "arm"), time_expression = sample_one("log(t)", "t", "t > 4"), ties = ties,
        weights = sample_or_null("w", 0.3)
      ))
    }
    if (runif(1) < 0.15 && nrow(data) > 80) {
      formula <- paste(sample_survival_response(), paste(c("x + age + arm", strata), collapse = " + "))
      return(list(data = data, reference = build_marginal_cox_case, formula = formula))
    }
    if (runif(1) < 0.2 && nrow(data) > 80) return(sample_selection_arguments(data, sample_survival_response(), "cox"))
    if (runif(1) < 0.2 && nrow(data) > 80) {
      formula <- paste(sample_survival_response(), paste(c("x + age + stage", strata), collapse = " + "))
      return(list(data = data, reference = build_cox_case, formula = formula, ties = ties, ci = "profile"))
    }
    if (runif(1) < 0.15) {
      formula <- paste("Surv(entry, time, status) ~", sample_formula_terms(strata))
      return(list(
        data = split_follow_up(data), reference = build_cox_case, formula = formula, ties = ties, id = "subject",
        weights = sample_or_null("w", 0.3), freq = sample_or_null("f", 0.25),
        new_data = select_prediction_row(data, formula), times = c(1, 3, 6.2)
      ))
    }
    formula <- paste(sample_survival_response(), sample_formula_terms(strata, sample_or_null("cluster(id)", 0.2)))
    new_data <- select_prediction_row(data, formula)
    list(
      data = data, reference = build_cox_case, formula = formula, ties = ties, weights = sample_or_null("w", 0.3),
      freq = sample_or_null("f", 0.25), like = sample_or_null("r", 0.4),
      scale = sample_one("km", "rank", "log", "identity"),
      details = TRUE, new_data = new_data, times = if (!is.null(new_data)) c(1, 3, 6.2)
    )
  },
  parametric = function() {
    data <- add_follow_up(simulate_covariates())
    if (runif(1) < 0.3 && nrow(data) > 80) {
      return(list(data = data, reference = build_delayed_weibull_case, formula = "Surv(entry, time, status) ~ x + arm"))
    }
    formula <- paste("Surv(time, status) ~", sample_formula_terms(sample_or_null("cluster(id)", 0.15)))
    new_data <- select_prediction_row(data, formula)
    list(
      data = data, reference = build_parametric_case, formula = formula,
      dist = sample_one("exponential", "weibull", "lognormal", "loglogistic"), weights = sample_or_null("w", 0.3),
      freq = sample_or_null("f", 0.25), like = sample_or_null("r", 0.4), new_data = new_data,
      times = if (!is.null(new_data)) sample_or_null(c(1, 3, 6.2), 0.5)
    )
  },
  flexible = function() {
    data <- add_visits(add_follow_up(simulate_covariates(sample(80:250, 1))))
    response <- sample_one(sample_survival_response(), sample_survival_response(), INTERVAL_RESPONSE)
    formula <- paste(response, sample_formula_terms(sample_or_null("cluster(id)", 0.1), offset = FALSE))
    dist <- sample_one("gompertz", "gamma", "gengamma", "spline")
    new_data <- select_prediction_row(data[setdiff(names(data), c("left", "right"))], formula)
    list(
      data = data, reference = build_flexible_case, formula = formula, dist = dist,
      knots = if (dist == "spline") sample_one(1, 2, 3),
      scale = if (dist == "spline") sample_one("hazard", "odds", "normal"),
      weights = sample_or_null("w", 0.3), freq = sample_or_null("f", 0.25), new_data = new_data, times = c(3, 6.2, 20)
    )
  },
  interval = function() {
    data <- add_visits(simulate_covariates())
    options <- list(data = data, weights = sample_or_null("w", 0.3), freq = sample_or_null("f", 0.25))
    c(options, if (runif(1) < 0.4) {
      list(reference = build_turnbull_case, formula = paste(INTERVAL_RESPONSE, sample_one("1", "arm", "stage")))
    } else {
      list(reference = build_interval_case, dist = sample_one("exponential", "weibull", "lognormal", "loglogistic"),
        formula = paste(INTERVAL_RESPONSE, sample_formula_terms(sample_or_null("cluster(id)", 0.15))))
    })
  },
  frailty = function() {
    data <- simulate_covariates(sample(30:150, 1))
    data$id <- data$id %% sample(6:20, 1) + 1
    data$eta <- data$eta + rnorm(20, sd = sample_one(0, 0.5, 1))[data$id]
    formula <- paste(sample_survival_response(),
      sample_formula_terms(sample_or_null("strata(site)", 0.3), "frailty(id)"))
    dist <- sample_one("gamma", "lognormal")
    list(
      data = add_follow_up(data), reference = shared_frailty, formula = formula, dist = dist,
      ties = sample_one("efron", "breslow"), freq = sample_or_null("f", 0.2),
      method = if (dist == "gamma") "ml" else sample_one("ml", "reml"),
      # By default a gamma variance is adjusted for small risk sets, which coxph does not do.
      like = if (dist == "gamma") "r"
    )
  }
)

# Writes the case of `model` and `seed` into `directory`. Returns FALSE if the reference returns
# NULL.
write_simulated_case <- function(directory, model, seed, description = "A random model") {
  set.seed(seed)
  simulation <- SIMULATORS[[model]]()
  case <- withCallingHandlers(
    do.call(simulation$reference, simulation[names(simulation) != "reference"]),
    error = function(e) message("Reference failed for model = ", model, ", seed = ", seed)
  )
  if (is.null(case)) return(FALSE)
  argument_tokens <- unlist(strsplit(case$args, "\\W+"))
  write_data(directory, simulation$data[names(simulation$data) %in% argument_tokens])
  description <- sprintf("%s (simulated data, seed %d)", description, seed)
  write_case(directory, "case", description, case, rtol = c(case$rtol, if (model == "frailty") 1e-4 else 1e-7)[1])
  TRUE
}
