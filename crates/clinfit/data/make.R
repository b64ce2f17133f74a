# Writes the example files that come from R packages, and simulates the ECMO data.
# Run it in this folder. README.md gives the sources.
library(survival)
save <- function(data, name) write.csv(data, paste0(name, ".csv"), row.names = FALSE, quote = FALSE, na = "")

save(with(kidney, data.frame(id, time, status, sex = as.integer(sex == 1), age, disease)), "kidney")
save(subset(colon, etype == 2, c(rx, sex, age, obstruct, nodes, differ, extent, node4, time, status)), "colon")
save(with(bladder2, data.frame(id, start, stop, event, enum, arm = c("placebo", "thiotepa")[rx], size, number)), "bladder")
save(with(mgus2, data.frame(
  age, sex, hgb, creat, mspike,
  months = ifelse(pstat == 1, ptime, futime), outcome = ifelse(pstat == 1, "progression", ifelse(death == 1, "death", "alive"))
)), "mgus")
save(with(pbc, data.frame(
  time, status = c("alive", "transplant", "death")[status + 1], age = round(age, 1), sex, edema, bili, albumin, protime,
  hepato, copper, ast, platelet, stage
)), "pbc")
save(with(MASS::birthwt, data.frame(
  low, age, weight = lwt, race = c("white", "black", "other")[race], smoke, hypertension = ht, irritability = ui
)), "birthwt")

# Simulated: no real patients. Survival depends on age, lactate and the mean heart rate only.
set.seed(2027)
n <- 240
patients <- data.frame(
  id = seq_len(n), age = round(rnorm(n, 54, 12)), sex = sample(c("f", "m"), n, TRUE),
  mode = sample(c("VA", "VV"), n, TRUE), lactate = round(rlnorm(n, 1.3, 0.5), 1)
)
rate <- rnorm(n, 98, 14)
odds <- 0.3 - 0.05 * (patients$age - 54) - 0.3 * (patients$lactate - 4) - 0.06 * (rate - 98)
patients$survived <- rbinom(n, 1, plogis(odds))
hourly <- patients[rep(seq_len(n), each = 8), ]
hourly$hour <- 1:8
hourly$heart_rate <- round(rnorm(8 * n, rep(rate, each = 8), rep(rlnorm(n, 1.8, 0.3), each = 8)))
hourly$temperature <- round(rnorm(8 * n, rep(rnorm(n, 36.6, 0.6), each = 8), 0.25), 1)
save(hourly, "ecmo")

# Simulated: no real patients. A relapse is found at the first attended visit after it. Visits are
# about every 91 days for two years, and one in five is missed.
set.seed(2028)
n <- 300
screening <- data.frame(
  arm = rep(c("control", "treated"), n / 2), age = round(rnorm(n, 60, 10)),
  enrolled = as.Date("2021-01-04") + sort(sample(0:540, n, TRUE))
)
relapse <- rweibull(n, 1.4, 420 * exp(0.45 * (screening$arm == "treated") - 0.015 * (screening$age - 60)))
ends <- t(sapply(relapse, function(time) {
  visits <- 91 * (1:8) + sample(-14:14, 8, TRUE)
  visits <- visits[runif(8) > 0.2]
  c(rev(visits[visits < time])[1], visits[visits >= time][1])
}))
save(transform(screening,
  last_negative = enrolled + ends[, 1], first_positive = enrolled + ends[, 2], left = ends[, 1], right = ends[, 2]
), "screening")
