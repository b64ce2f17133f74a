# Writes simulated Stata and SPSS files with haven and foreign. See write_files.py.
library(haven)
visits <- data.frame(
  id = 1:4,
  arm = factor(c("Placebo", "Drug", NA, "Drug"), c("Placebo", "Drug")),
  day = as.Date(c("2020-01-31", "1959-12-31", NA, "2024-02-29")),
  moment = as.POSIXct("2020-01-31 10:30:00", tz = "UTC") + c(1, 2, NA, 4),
  note = c("東京", "", strrep("x", 2100), "ok")
)
visits$score <- c(1.5, tagged_na("a"), tagged_na("z"), -3)
write_dta(visits, "haven-14.dta", version = 14)
write_dta(visits[names(visits) != "note"], "haven-10.dta", version = 10)
foreign::write.dta(visits[c("id", "arm", "score")], "foreign-6.dta", version = 6)
sex <- labelled_spss(c("F", "X"), c(Female = "F", Unknown = "X"), na_values = "X")
write_sav(data.frame(sex), "string-labels.sav")
visits$score <- labelled_spss(c(1.5, 99, -8, -3), na_values = 99, na_range = c(-Inf, -5))
write_sav(visits, "haven.sav", compress = "none")
