# Writes the fixtures that need coxme. Usage: Rscript fixtures-coxme.R OUTPUT_DIRECTORY

source("references.R")
options(rows = 5)
output_directory <- commandArgs(TRUE)[1]

add_case <- create_case_writer(output_directory, "coxme-kidney", kidney[c("id", "time", "status", "age", "sex")])
for (ties in c("efron", "breslow")) {
  add_case(ties, "Log-normal frailty by the Laplace approximation", laplace_frailty,
    "Surv(time, status) ~ age + sex + frailty(id)", ties,
    rtol = 1e-5
  )
}

add_case <- create_case_writer(output_directory, "coxme-cgd",
  cgd[c("id", "tstart", "tstop", "status", "treat", "age", "sex")])
add_case("start-stop", "Log-normal frailty with start-stop rows and strata", laplace_frailty,
  "Surv(tstart, tstop, status) ~ treat + age + strata(sex) + frailty(id)",
  rtol = 1e-5
)
