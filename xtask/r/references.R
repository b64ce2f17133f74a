# Loads every reference.

REFERENCE_SCRIPTS <- c(
  "case", "sampling", "logistic", "performance", "categories", "fit", "cox", "curves", "parametric",
  "interval", "flexible", "splines", "competing", "frailty", "trial-tables", "effects",
  "imputation", "penalised"
)
for (script_name in REFERENCE_SCRIPTS) {
  source(paste0(script_name, ".R"))
}
