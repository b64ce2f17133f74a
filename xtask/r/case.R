# Shared helpers: row selection as clinfit documents it, expectation keys and case serialisation.
#
# A reference (`build_*_case`) maps a data frame, a formula string and options to a list of `args`,
# the `packages` used, and either `expect` or `error`. It returns NULL if R cannot compute a result.
# A reference with numerical derivatives also gives the `rtol` that they support.

suppressPackageStartupMessages(library(survival))
invisible(Sys.setlocale("LC_COLLATE", "C"))

Z <- qnorm(0.975)
SEPARATION <- "separat|monoton|no finite|infinite"

suppress_conditions <- function(expression) suppressMessages(suppressWarnings(expression))

# The value of `expression`, or NULL if it raises an error.
try_or_null <- function(expression) tryCatch(suppress_conditions(expression), error = function(e) NULL)

# The clinfit argument vector. A NULL or FALSE option is omitted, and a vector repeats the option.
build_arguments <- function(subcommand, formula, ...) {
  options <- Filter(function(value) length(value) && !isFALSE(value), list(...))
  arguments <- Map(function(name, value) {
    flag <- paste0("--", gsub("_", "-", name))
    if (isTRUE(value)) flag else c(rbind(flag, value))
  }, names(options), options)
  c(subcommand, "data.csv", formula, unlist(arguments, use.names = FALSE))
}

join_with_commas <- function(values) if (length(values)) paste(values, collapse = ",")

# The first row of `new_data` as the value of --predict.
format_assignments <- function(new_data) {
  if (length(new_data)) join_with_commas(paste0(names(new_data), "=", unlist(new_data[1, ])))
}

# The complete rows of positive weight, each repeated by its frequency. `.w` is the case weight and
# `.row` the row of the file. Factor levels are bracketed, so that R names columns as clinfit does.
select_model_rows <- function(data, formula, weights = NULL, freq = NULL) {
  model_data <- data[intersect(names(data), c(all.vars(as.formula(formula)), weights, freq))]
  model_data$.row <- seq_len(nrow(model_data))
  model_data <- model_data[complete.cases(model_data), , drop = FALSE]
  model_data$.w <- if (is.null(weights)) 1 else model_data[[weights]]
  model_data$.f <- if (is.null(freq)) 1 else model_data[[freq]]
  model_data <- model_data[model_data$.w > 0 & model_data$.f > 0, ]
  for (name in names(Filter(is.character, model_data))) {
    model_data[[name]] <- factor(model_data[[name]])
    levels(model_data[[name]]) <- paste0("[", levels(model_data[[name]]), "]")
  }
  model_data <- model_data[rep(seq_len(nrow(model_data)), model_data$.f), ]
  model_data$.id <- seq_len(nrow(model_data))
  rownames(model_data) <- NULL
  model_data
}

# Converts the character columns of `new_data` to factors with the levels of `model_data`.
match_factor_levels <- function(new_data, model_data) {
  for (name in names(Filter(is.character, new_data))) {
    new_data[[name]] <- factor(paste0("[", new_data[[name]], "]"), levels(model_data[[name]]))
  }
  new_data
}

is_at_risk <- function(y, time) {
  y[, ncol(y) - 1] >= time & if (ncol(y) == 3) y[, 1] < time else TRUE
}

strip_brackets <- function(labels) gsub("^\\[|\\]$", "", labels)

# Removes the term `name`(column) from `formula`. Returns the remaining formula `rest` and `column`.
extract_special_term <- function(formula, name) {
  pattern <- sprintf(" \\+ %s\\((\\w+)\\)", name)
  column <- regmatches(formula, regexec(pattern, formula))[[1]][2]
  list(rest = sub(pattern, "", formula), column = if (!is.na(column)) column)
}

# Whether a coefficient diverges: after iteration to machine precision, its entry in `variances`
# exceeds the reciprocal variance of its column of `x` by many orders of magnitude.
has_diverged <- function(variances, x) {
  column_variances <- apply(x, 2, function(column) if (all(column == column[1])) column[1]^2 else var(column))
  !all(is.finite(variances) & variances > 0 & variances * column_variances < 1e6)
}

# Expected values of `table`, by field. Each is a vector named by row key, or an unnamed whole
# column.
build_expectations <- function(table, ...) {
  fields <- Filter(length, list(...))
  format_field <- function(values) if (is.null(names(values))) I(as.vector(values)) else as.list(values)
  setNames(lapply(fields, format_field), sprintf("%s/*/%s", table, names(fields)))
}

# Evenly spaced indices in 1:`row_count`. The option `rows` limits their count, to keep fixtures
# small.
subsample_indices <- function(row_count) round(seq(1, row_count, length.out = min(row_count, getOption("rows", Inf))))

# Expected values of a subsample of the rows of `table`, keyed by row index.
build_subsampled_expectations <- function(table, ...) {
  subsample_values <- function(values) {
    indices <- subsample_indices(length(values))
    setNames(as.vector(values)[indices], if (length(indices) < length(values)) paste0("#", indices))
  }
  do.call(build_expectations, c(table, lapply(list(...), subsample_values)))
}

# Expected values of the residuals table, from `columns` with a value for each row of `model_data`.
build_residual_expectations <- function(model_data, columns) {
  indices <- which(!duplicated(model_data$.row))
  indices <- indices[subsample_indices(length(indices))]
  name_by_row <- function(values) setNames(as.vector(values)[indices], model_data$.row[indices])
  do.call(build_expectations, c("residuals", lapply(columns, name_by_row)))
}

# The columns of `matrix` as arguments for `build_expectations`, named PREFIX_COLUMN.
prefix_columns <- function(prefix, matrix, column_names) {
  setNames(as.list(as.data.frame(as.matrix(matrix))), paste0(prefix, "_", column_names))
}

build_summary_expectations <- function(...) {
  values <- Filter(length, list(...))
  setNames(lapply(values, function(value) as.vector(value)[1]), paste0("summary/", names(values)))
}

# `estimate` has NA for aliased columns; `covariance` excludes them.
build_coefficient_expectations <- function(estimate, covariance) {
  std_errors <- replace(estimate, !is.na(estimate), sqrt(diag(as.matrix(covariance))))
  build_expectations("coefficients", estimate = estimate, std_error = std_errors)
}

# The Wald statistic of `estimate[is_tested]`, or NA if `covariance` is singular, as a robust one
# can be.
compute_wald_statistic <- function(estimate, covariance, is_tested) {
  covariance <- as.matrix(covariance)[is_tested, is_tested, drop = FALSE]
  z <- estimate[is_tested] / sqrt(diag(covariance))
  c(try_or_null(sum(z * solve(cov2cor(covariance), z, tol = 1e-12))), NA)[1]
}

# The Wald test of each term, where `term` names the term of each estimate or is NA.
build_term_expectations <- function(estimate, covariance, term) {
  terms <- setNames(nm = unique(na.omit(term)))
  statistics <- sapply(terms, function(t) compute_wald_statistic(estimate, covariance, term %in% t))
  build_expectations("terms", wald = statistics[!is.na(statistics)])
}

build_chi_squared_expectations <- function(df, ..., table = "tests") {
  statistic <- c(...)
  df <- setNames(rep_len(df, length(statistic)), names(statistic))[!is.na(statistic)]
  statistic <- statistic[!is.na(statistic)]
  # A p-value's relative error is that of `statistic` times `statistic` / 2, so p-values are
  # compared only for statistics that are accurate to rounding error.
  is_exact <- names(statistic) %in% c("likelihood_ratio", "score")
  p <- pchisq(statistic, df, lower.tail = FALSE)[is_exact]
  build_expectations(table, statistic = statistic, df = df, p_value = p)
}

# The profile limits of one `estimate`, where `compute_profile(value)` is the maximum log-likelihood
# with the parameter fixed at `value`.
find_profile_limits <- function(estimate, std_error, compute_profile) {
  target <- compute_profile(estimate) - Z^2 / 2
  sapply(c(-std_error, std_error), function(step) {
    compute_residual <- function(step_count) compute_profile(estimate + step_count * step) - target
    estimate + step * uniroot(compute_residual, c(1, 3), extendInt = "downX", tol = 1e-13)$root
  })
}

# The profile limits of `contrast` times the coefficients of `x`, where `maximise(columns, offset)`
# is the maximum log-likelihood of that design.
find_contrast_limits <- function(x, contrast, estimate, std_error, maximise) {
  find_profile_limits(estimate, std_error, function(value) {
    maximise(x %*% MASS::Null(contrast), drop(x %*% contrast) * value / sum(contrast^2))
  })
}

# Profile limits, where `compute_profile(j, value)` is the maximum log-likelihood with `estimate[j]`
# fixed at `value`.
build_profile_expectations <- function(estimate, covariance, compute_profile) {
  limits <- sapply(setNames(seq_along(estimate), names(estimate)), function(j) {
    find_profile_limits(estimate[[j]], sqrt(covariance[j, j]), function(value) compute_profile(j, value))
  })
  build_expectations("coefficients", conf_low = limits[1, ], conf_high = limits[2, ])
}

write_data <- function(directory, data) {
  dir.create(directory, recursive = TRUE, showWarnings = FALSE)
  write.csv(data, file.path(directory, "data.csv"), row.names = FALSE, quote = FALSE, na = "")
}

# Concatenates the entries of `expect` that share a key, as when several tests add rows to one
# table.
merge_expectations <- function(expect) {
  lapply(split(expect, factor(names(expect), unique(names(expect)))), function(parts) {
    if (length(parts) == 1) return(parts[[1]])
    rows <- do.call(c, unname(parts))
    stopifnot(!is.null(names(rows)), !anyDuplicated(names(rows)))
    rows
  })
}

# Writes `case` as JSON, one line per key. `atol` covers values that are 0 up to rounding error.
write_case <- function(directory, name, description, case, rtol = 1e-8) {
  format_json <- function(x) {
    jsonlite::toJSON(x, auto_unbox = TRUE, digits = I(12), na = "null", null = "null")
  }
  format_entries <- function(x, indent) {
    paste0(indent, sapply(names(x), format_json), ": ", sapply(x, format_json), collapse = ",\n")
  }
  versions <- sapply(case$packages, function(p) paste(p, packageDescription(p)$Version))
  provenance <- paste(c(paste("R", getRversion()), versions), collapse = ", ")
  header <- list(about = description, truth = paste(c(provenance, case$note), collapse = "; "), args = case$args)
  header$setup <- case$setup
  text <- if (is.null(case$error)) {
    stopifnot(length(case$expect) > 0)
    header <- format_entries(c(header, rtol = rtol, atol = rtol / 1000), " ")
    paste0(header, ",\n \"expect\": {\n", format_entries(merge_expectations(case$expect), "  "), "\n }")
  } else {
    format_entries(c(header, list(error = I(case$error))), " ")
  }
  writeLines(c("{", text, "}"), file.path(directory, paste0(name, ".json")))
}

# Writes a data set under `output_directory`, and returns a function that adds a case on it.
create_case_writer <- function(output_directory, name, data) {
  directory <- file.path(output_directory, name)
  write_data(directory, data)
  data <- read.csv(file.path(directory, "data.csv"), na.strings = "")
  function(name, description, build_case, ..., rtol = 1e-8) {
    case <- build_case(data, ...)
    if (is.null(case)) stop("`build_case` returned NULL for ", directory, "/", name)
    write_case(directory, name, description, case, max(rtol, case$rtol))
  }
}
