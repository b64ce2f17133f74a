# Writes cases on simulated data, one for each seed. Usage: Rscript random.R OUTPUT_DIRECTORY MODEL
# SEED COUNT

source("simulate.R")
arguments <- commandArgs(TRUE)
model <- arguments[2]
seeds <- as.integer(arguments[3]) + seq_len(as.integer(arguments[4])) - 1
is_written <- vapply(seeds, function(seed) {
  write_simulated_case(file.path(arguments[1], sprintf("%05d", seed)), model, seed)
}, TRUE)
if (!all(is_written)) {
  cat(sprintf("%s: no reference result for %d of %d data sets\n", model, sum(!is_written), length(seeds)))
}
