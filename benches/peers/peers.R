# Times one R peer: Rscript peers.R TASK FILE REPEATS MIN_SECONDS MAX_SECONDS.
# Prints the minimum time and the results to check, in clinfit's JSON layout.

arguments <- commandArgs(trailingOnly = TRUE)
file <- arguments[2]
repeat_policy <- setNames(as.list(as.numeric(arguments[3:5])),
  c("repeats", "min_seconds", "max_seconds"))

read_columns <- function() {
  names <- strsplit(readLines(file, 1), ",")[[1]]
  connection <- file(file, "rb")
  on.exit(close(connection))
  readBin(connection, "raw", sum(nchar(names) + 1))
  values <- readBin(connection, "double", file.size(file) %/% 8, endian = "little")
  as.data.frame(matrix(values, ncol = length(names), dimnames = list(NULL, names)))
}

if (endsWith(file, ".f64")) {
  cohort <- read_columns()
  covariates <- grep("^x", names(cohort), value = TRUE)
  x <- as.matrix(cohort[covariates])
}
build_formula <- function(response, ...) {
  reformulate(c(covariates, ...), response, env = globalenv())
}
build_survival_formula <- function(...) build_formula("Surv(time, status)", ...)

# Formats the slopes in `estimates`, with standard errors if `covariance` is given.
format_slopes <- function(estimates, covariance = NULL, terms = names(estimates)) {
  rows <- data.frame(term = terms, estimate = unname(estimates))
  if (!is.null(covariance)) {
    rows$std_error <- sqrt(diag(as.matrix(covariance)))[seq_along(estimates)]
  }
  list(coefficients = rows[grepl("^(x|tt)", terms), ])
}
format_fit <- function(fit) format_slopes(coef(fit), vcov(fit))
discard_results <- function(result) NULL
format_counts <- function(frame) list(summary = list(n = nrow(frame), events = sum(frame$status)))

# `timed` is the timed expression, and `format_results` extracts the checked values from its value.
define_task <- function(package, timed, format_results = format_fit) {
  list(package = package, timed = substitute(timed), format_results = format_results)
}
fit_logistic <- function(formula = build_formula("y"), link = "logit") {
  do.call(glm, list(formula, binomial(link), quote(cohort)), envir = globalenv())
}
fit_cox <- function(...) coxph(build_survival_formula(...), cohort, x = TRUE)
fit_vglm <- function(family) vglm(build_formula("ordered(y)"), family, cohort)
save_columns <- function(...) fwrite(data.frame(...), file.path(tempdir(), "output.csv"))
apply_to_fit <- function(fit, action) {
  action(fit)
  fit
}

# glmnet stops early unless it is given the whole grid, which is computed outside the timer.
build_lasso_grid <- function(y, family) {
  first_fit <- glmnet(x, y, family, nlambda = 3, lambda.min.ratio = 0.9, cox.ties = "breslow")
  first_fit$lambda[1] * (if (nrow(x) < ncol(x)) 1e-2 else 1e-4)^(0:99 / 99)
}
# The first deviance ratio is 0, so it has no relative error.
format_path <- function(fit, ...) {
  list(path = data.frame(lambda = fit$lambda, deviance_ratio = c(NA, fit$dev.ratio[-1]), ...))
}

tasks <- list(
  # The peers of the targets.
  lrm = define_task("rms", lrm.fit(x, cohort$y, compstats = FALSE), function(fit) {
    format_slopes(-coef(fit), infoMxop(fit$info.matrix, invert = TRUE))
  }),
  "survival-g" = define_task(c("mets", "survival"), {
    arms <- transform(cohort, group = factor(group))
    survivalG(phreg(reformulate(c("group", covariates), "Surv(time, status)"), arms), arms, time = 1000)
  }, function(fit) {
    labels <- sort(unique(cohort$group))
    list(marginal_effects = data.frame(
      label = sprintf("survival_difference: %s vs %s at 1000", labels[2], labels[1]),
      estimate = diff(unname(coef(fit$survivalG))), std_error = sqrt(sum(c(1, -1, -1, 1) * vcov(fit$survivalG)))
    ))
  }),
  cuminc = define_task("cmprsk", cuminc(cohort$time, cohort$status, cohort$group), function(fit) {
    list(tests = data.frame(test = "gray", statistic = fit$Tests[1, "stat"]))
  }),
  "coxph-fit" = define_task("survival", coxph.fit(
    x, Surv(cohort$time, cohort$status), NULL, NULL, NULL, coxph.control(), NULL, "efron", NULL,
      resid = FALSE
  ), function(fit) format_slopes(fit$coefficients, fit$var)),
  "logistic-lasso" = define_task("glmnet", glmnet(x, cohort$y, "binomial", lambda = lasso_grid),
    format_path),
  "cox-lasso" = define_task(c("glmnet", "survival"),
    glmnet(x, Surv(cohort$time, cohort$status), "cox", lambda = lasso_grid, cox.ties = "breslow"),
    # With more columns than rows, glmnet can diverge towards the end of the path.
    function(fit) list(path = head(format_path(fit)$path, if (nrow(x) < ncol(x)) 30 else 100))),
  "lasso-folds" = define_task("glmnet",
    cv.glmnet(x, cohort$y, family = "binomial", lambda = lasso_grid, foldid = cohort$fold),
    function(fit) format_path(fit$glmnet.fit, cv_deviance = fit$cvm)),
  discrete = define_task("survival", coxph(build_survival_formula(), cohort, ties = "exact")),
  tt = define_task("survival",
    coxph(build_survival_formula("tt(x1)"), cohort, tt = function(x, t, ...) x * log(t),
      timefix = FALSE),
    function(fit) format_slopes(coef(fit), vcov(fit), c(covariates, "tt(x1, log(t))"))
  ),
  gamma = define_task("survival", coxph(build_survival_formula("frailty(group)"), cohort,
    timefix = FALSE)),
  gengamma = define_task("flexsurv",
    flexsurvreg(build_survival_formula(), data = standardised_cohort, dist = "gengamma"),
    function(fit) {
      units <- apply(x, 2, sd)
      covariance <- vcov(fit)[covariates, covariates] / (units %o% units)
      format_slopes(coef(fit)[covariates] / units, covariance)
    }
  ),
  # rstpm2 counts the linear term among the degrees of freedom.
  stpm2 = define_task(c("rstpm2", "survival"),
    stpm2(build_survival_formula(), data = cohort, df = 4)),
  # Matching for every column is mice's fastest method.
  mice = define_task(c("mice", "survival"), {
    hazard <- nelsonaalen(cohort, time, status)
    imputations <- mice(data.frame(x, status = cohort$status, hazard), m = 20, method = "pmm",
      seed = 1, printFlag = FALSE)
    pool(lapply(complete(imputations, "all"), function(data) {
      coxph(build_survival_formula(), cbind(data, time = cohort$time))
    }))$pooled
  }, function(pooled) format_slopes(pooled$estimate, diag(pooled$t), covariates)),
  summary = define_task(c("survival", "data.table"), apply_to_fit(
    coxph(Surv(time, status) ~ ., fread(file)), function(fit) capture.output(summary(fit))
  )),

  # The other features.
  glm = define_task("stats", fit_logistic()),
  "glm-factor" = define_task("stats", fit_logistic(build_formula("y", "factor(group)"))),
  "glm-weighted" = define_task("sandwich", apply_to_fit(
    glm(build_formula("y"), quasibinomial, cohort, weights = weight), sandwich
  ), function(fit) format_slopes(coef(fit), sandwich(fit))),
  "glm-robust" = define_task("sandwich", apply_to_fit(
    fit_logistic(), function(fit) vcovCL(fit, cohort$group, type = "HC0", cadjust = FALSE)
  ), function(fit) format_slopes(coef(fit),
    vcovCL(fit, cohort$group, type = "HC0", cadjust = FALSE))),
  "glm-profile" = define_task("stats", apply_to_fit(fit_logistic(),
    function(fit) suppressMessages(confint(fit)))),
  "glm-residuals" = define_task(c("stats", "data.table"), apply_to_fit(fit_logistic(),
    function(fit) {
      measures <- influence(fit)
      save_columns(fitted(fit), measures[c("hat", "dev.res", "pear.res")], dfbetas(fit, measures))
    })),
  "glm-predict" = define_task("stats",
    predict(fitted_model, cohort, se.fit = TRUE), discard_results),
  probit = define_task("stats", fit_logistic(link = "probit")),
  step = define_task("stats", step(
    fit_logistic(y ~ 1), build_formula("y"), direction = "forward", trace = 0, k = qchisq(0.95, 1)
  ), discard_results),
  validate = define_task("rms",
    validate(lrm(build_formula("y"), cohort, x = TRUE, y = TRUE), B = 200),
    discard_results),
  logistf = define_task("logistf", logistf(build_formula("y"), cohort),
    function(fit) format_slopes(coef(fit))),
  "clm-probit" = define_task("ordinal",
    clm(build_formula("ordered(y)"), data = cohort, link = "probit")),
  "clm-cloglog" = define_task("ordinal", clm(build_formula("ordered(y)"), data = cohort,
    link = "cloglog")),
  continuation = define_task("VGAM", fit_vglm(sratio(parallel = TRUE)),
    function(fit) format_slopes(coef(fit))),
  adjacent = define_task("VGAM", fit_vglm(acat(parallel = TRUE, reverse = TRUE))),
  clogit = define_task("survival", clogit(build_formula("y", "strata(group)"), cohort)),
  coxph = define_task("survival", fit_cox()),
  "cox-strata" = define_task("survival", fit_cox("strata(group)")),
  "cox-factor" = define_task("survival", fit_cox("factor(group)")),
  "cox-robust" = define_task("survival", fit_cox("cluster(group)")),
  "cox-weighted" = define_task("survival", coxph(build_survival_formula(), cohort, weights = weight,
    robust = TRUE)),
  concordance = define_task("survival", concordance(fitted_model), function(result) {
    list(summary = list(concordance = result$concordance))
  }),
  "cox-zph" = define_task("survival", apply_to_fit(fit_cox(), cox.zph)),
  "cox-residuals" = define_task(c("survival", "data.table"), apply_to_fit(fit_cox(), function(fit) {
    save_columns(lapply(c("martingale", "deviance", "score", "dfbeta"), residuals, object = fit))
    save_columns(lapply(c("schoenfeld", "scaledsch"), function(type) unname(residuals(fit, type))))
  })),
  "cox-curves" = define_task("survival",
    apply_to_fit(fit_cox(), function(fit) survfit(fit, cohort[1, ]))),
  "cox-predict" = define_task("survival", predict(
    fitted_model, transform(cohort, time = 365), type = "survival", se.fit = TRUE
  ), discard_results),
  coxme = define_task("coxme", coxme(build_survival_formula("(1 | group)"), cohort),
    function(fit) format_slopes(fixef(fit))),
  fread = define_task("data.table", fread(file), format_counts),
  "read-xpt" = define_task("haven", read_xpt(file), format_counts),
  "read-sas7bdat" = define_task("haven", read_sas(file), format_counts),
  start = define_task("survival", system2(file.path(R.home("bin"), "Rscript"), c("-e", shQuote(
    "library(survival); summary(coxph(Surv(time, status) ~ sex, kidney))"
  )), stdout = FALSE), discard_results),

  # Not peers: these write the files that the readers' workloads need.
  "write-xpt" = define_task("haven",
    write_xpt(cohort, Sys.getenv("CLINFIT_OUTPUT"), name = "cohort"),
    discard_results),
  "write-sas7bdat" = define_task("haven",
    write_sas(cohort, Sys.getenv("CLINFIT_OUTPUT")), discard_results)
)

selected_task <- tasks[[arguments[1]]]
for (package in selected_task$package) suppressMessages(library(package, character.only = TRUE))
if ("data.table" %in% selected_task$package) setDTthreads(0)
fitted_model <- switch(arguments[1], "glm-predict" = fit_logistic(), "cox-predict" = ,
  concordance = fit_cox())

lasso_grid <- switch(arguments[1],
  "logistic-lasso" = , "lasso-folds" = build_lasso_grid(cohort$y, "binomial"),
  "cox-lasso" = build_lasso_grid(Surv(cohort$time, cohort$status), "cox"))

# On the raw covariates, flexsurv stops about half a standard error short of the maximum.
if (arguments[1] == "gengamma") {
  standardised_cohort <- data.frame(scale(x), cohort[c("time", "status")])
}

times <- numeric()
repeat {
  start <- Sys.time()
  result <- eval(selected_task$timed, globalenv())
  times <- c(times, as.numeric(Sys.time() - start, units = "secs"))
  is_complete <- length(times) >= repeat_policy$repeats && sum(times) >= repeat_policy$min_seconds
  if (is_complete || sum(times) >= repeat_policy$max_seconds) break
  rm(result)
}

cat("\n", jsonlite::toJSON(list(
  seconds = min(times),
  figures = selected_task$format_results(result),
  package = paste("R", selected_task$package[1],
    packageDescription(selected_task$package[1])$Version),
  language = paste("R", getRversion())
), auto_unbox = TRUE, digits = I(15), null = "null"), "\n", sep = "")
