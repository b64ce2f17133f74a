//! Seeded, simulated cohorts: correlated covariates on clinical scales, and an outcome.

use std::io::{self, Write};

use clap::{Args, ValueEnum};
use clinfit_core::{Design, Groups, Result, Values, kernel::argsort};
use rand::{RngExt, SeedableRng, rngs::ChaCha8Rng};
use rand_distr::{Exp1, Gamma, StandardNormal};

/// The mean, SD and steps per unit of age, systolic pressure, body-mass index, creatinine,
/// cholesterol and haemoglobin.
const SCALES: [(f64, f64, f64); 6] = [
    (62.0, 11.0, 100.0),
    (135.0, 18.0, 10.0),
    (27.0, 4.5, 100.0),
    (1.1, 0.2, 1000.0),
    (200.0, 38.0, 10.0),
    (13.5, 1.6, 100.0),
];
/// The correlation of the latent normal variables of adjacent covariates.
const CORRELATION: f64 = 0.4;
const PREDICTOR_SD: f64 = 0.85;
/// The correlation of adjacent covariates, and the number of effects, in the lasso's cohorts.
const LASSO_CORRELATION: f64 = 0.5;
const LASSO_EFFECT_COUNT: usize = 20;
const FOLLOW_UP_DAYS: f64 = 3650.0;
const WEIBULL_SHAPE: f64 = 1.3;
/// The range of the days between two visits.
const VISIT_GAP_DAYS: std::ops::Range<u32> = 90..270;
const MISSING_FRACTION: f64 = 0.15;
const FRAILTY_GROUP_SIZE: usize = 10;

/// The outcome type. Categories are in column `y`; survival is in `time` and `status`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum Outcome {
    /// 0 or 1.
    Binary,
    /// Five unordered levels from 0.
    Nominal,
    /// Five ordered levels from 0.
    Ordered,
    /// Survival times without ties.
    Untied,
    /// Times rounded to 3,650 values.
    Days,
    /// Times rounded to 120 values.
    Months,
    /// Untied times, whose `status` is 2 for two fifths of the failures.
    Competing,
    /// Days, with entry at `start`.
    StartStop,
    /// Days, known only to lie between two visits: `left` is 0 or `right` is infinite if there is
    /// no such visit.
    Visits,
}

/// The ordering, weighting or grouping of the rows. Any grouping is in column `group`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum Shape {
    /// Independent rows in random order.
    Plain,
    /// Survival rows in order of time.
    Sorted,
    /// One event in a hundred rows.
    Rare,
    /// Log-normal weights over five orders of magnitude, in column `weight`.
    Weighted,
    /// Only every fifth covariate has an effect.
    Sparse,
    /// Each covariate is missing in 15% of the rows, completely at random.
    Incomplete,
    /// Normal covariates whose neighbours have correlation 0.5, of which 20 have an effect.
    Lasso,
    /// As `Lasso`, with ten folds in column `fold`.
    LassoFolds,
    /// Groups of two rows.
    Pairs,
    /// Two groups.
    TwoArms,
    /// Four groups.
    Arms,
    /// 200 groups.
    Centres,
    /// 1,000 groups.
    Hospitals,
    /// Groups of ten rows that share a gamma frailty of variance 0.5.
    Gamma,
    /// Groups of ten rows that share a log-normal frailty of log-scale SD 0.5.
    Lognormal,
}

/// The parameters of a simulated [`Cohort`].
#[derive(Debug, Clone, Copy, Args)]
pub struct Recipe {
    /// The outcome type. Categories are in column `y`; survival is in `time` and `status`.
    pub outcome: Outcome,
    /// The ordering, weighting or grouping of the rows.
    pub shape: Shape,
    /// The number of rows.
    pub rows: usize,
    /// The number of covariates, named `x1`, `x2` and so on. Two in five are binary.
    pub covariates: usize,
}

/// Named columns of numbers, the covariates first.
#[derive(Debug)]
pub struct Cohort {
    columns: Vec<(String, Values)>,
    covariates: usize,
}

impl Recipe {
    /// Simulates the cohort from a fixed seed.
    pub fn simulate(self) -> Cohort {
        let rng = &mut ChaCha8Rng::seed_from_u64(1);
        let covariates = self.draw_covariates(rng);
        let mut eta = self.draw_predictor(&covariates, rng);
        let mut other_columns = Vec::new();
        let effects = self.draw_group_effects(rng);
        if !effects.is_empty() {
            let get_group = |row: usize| row % effects.len();
            for (row, eta) in eta.iter_mut().enumerate() {
                *eta += effects[get_group(row)];
            }
            other_columns
                .push(("group", (0..self.rows).map(|row| get_group(row) as f64).collect()));
        }
        if self.shape == Shape::LassoFolds {
            other_columns.push(("fold", (0..self.rows).map(|row| 1 + row % 10).collect()));
        }
        if self.shape == Shape::Weighted {
            let draw_weight = |_| (100.0 * (1.5 * draw_normal(rng)).exp()).ceil() / 100.0;
            other_columns.push(("weight", (0..self.rows).map(draw_weight).collect()));
        }
        match self.outcome {
            Outcome::Binary if self.shape == Shape::Rare => {
                other_columns.push(draw_ordered_outcome(&eta, &[4.95], rng))
            }
            Outcome::Binary => other_columns.push(draw_ordered_outcome(&eta, &[0.8], rng)),
            Outcome::Ordered => {
                other_columns.push(draw_ordered_outcome(&eta, &[-1.6, -0.5, 0.5, 1.6], rng))
            }
            Outcome::Nominal => other_columns.push(("y", self.draw_nominal(&covariates, rng))),
            _ => other_columns.extend(self.draw_survival(&eta, rng)),
        }
        let covariate_columns = (1..).zip(covariates).map(|(j, values)| (format!("x{j}"), values));
        let other_columns =
            other_columns.into_iter().map(|(name, values)| (name.to_owned(), values));
        let mut cohort = Cohort {
            columns: covariate_columns.chain(other_columns).collect(),
            covariates: self.covariates,
        };
        if self.shape == Shape::Incomplete {
            for (_, values) in &mut cohort.columns[..self.covariates] {
                let mask = |&x: &f64| if rng.random_bool(MISSING_FRACTION) { f64::NAN } else { x };
                *values = values.iter().map(mask).collect();
            }
        }
        if self.shape == Shape::Sorted {
            let order = argsort(&cohort.column("time"));
            for (_, values) in cohort.columns.iter_mut() {
                *values = values.select_rows_unchecked(&order);
            }
        }
        cohort
    }

    fn is_lasso(self) -> bool {
        matches!(self.shape, Shape::Lasso | Shape::LassoFolds)
    }

    fn draw_covariates(self, rng: &mut ChaCha8Rng) -> Vec<Values> {
        let mut latent: Vec<f64> = (0..self.rows).map(|_| draw_normal(rng)).collect();
        let mut scales = SCALES.iter().cycle();
        let correlation = if self.is_lasso() { LASSO_CORRELATION } else { CORRELATION };
        let innovation = (1.0 - correlation * correlation).sqrt();
        let draw_column = |j: usize| -> Values {
            for z in latent.iter_mut() {
                *z = correlation * *z + innovation * draw_normal(rng);
            }
            let values: Vec<f64> = if self.is_lasso() {
                latent.clone()
            } else if j % 5 % 2 == 1 {
                let threshold = 0.4 * (j % 3) as f64;
                latent.iter().map(|&z| f64::from(z > threshold)).collect()
            } else {
                let (mean, sd, steps_per_unit) = scales.next().expect("the cycle is endless");
                latent
                    .iter()
                    .map(|z| ((mean + sd * z) * steps_per_unit).round() / steps_per_unit)
                    .collect()
            };
            // The copy is allocated as the program's readers allocate their columns.
            Values::from(&values)
        };
        (0..self.covariates).map(draw_column).collect()
    }

    /// A centred linear predictor with random effects per SD of each covariate.
    fn draw_predictor(self, covariates: &[Values], rng: &mut ChaCha8Rng) -> Vec<f64> {
        let mut eta = vec![0.0; self.rows];
        let step = match self.shape {
            Shape::Sparse => 5,
            _ if self.is_lasso() => covariates.len().div_ceil(LASSO_EFFECT_COUNT).max(1),
            _ => 1,
        };
        for values in covariates.iter().step_by(step) {
            let (mean, sd) = compute_mean_and_sd(values);
            let slope = rng.random_range(0.4..1.0f64).copysign(draw_normal(rng)) / sd;
            for (eta, x) in eta.iter_mut().zip(values.iter()) {
                *eta += slope * (x - mean);
            }
        }
        if !covariates.is_empty() {
            let factor = PREDICTOR_SD / compute_mean_and_sd(&eta).1;
            for eta in eta.iter_mut() {
                *eta *= factor;
            }
        }
        eta
    }

    /// Each group's effect on the linear predictor. It is empty if there are no groups.
    fn draw_group_effects(self, rng: &mut ChaCha8Rng) -> Vec<f64> {
        let frailties = 0..self.rows / FRAILTY_GROUP_SIZE;
        match self.shape {
            Shape::TwoArms => vec![-0.1, 0.1],
            Shape::Arms => vec![-0.3, -0.1, 0.1, 0.3],
            Shape::Centres => (0..200).map(|_| 0.2 * draw_normal(rng)).collect(),
            Shape::Hospitals => (0..1000).map(|_| 0.2 * draw_normal(rng)).collect(),
            Shape::Pairs => (0..self.rows / 2).map(|_| 0.5 * draw_normal(rng)).collect(),
            Shape::Lognormal => frailties.map(|_| 0.5 * draw_normal(rng)).collect(),
            Shape::Gamma => {
                let gamma = Gamma::new(2.0f64, 0.5).expect("the parameters are positive");
                frailties.map(|_| rng.sample(gamma).ln()).collect()
            }
            _ => Vec::new(),
        }
    }

    /// Draws each row's level as the minimum of independent exponential times, which follows the
    /// multinomial logit.
    fn draw_nominal(self, covariates: &[Values], rng: &mut ChaCha8Rng) -> Values {
        let etas: Vec<_> = (1..5).map(|_| self.draw_predictor(covariates, rng)).collect();
        let draw_level = |row: usize| {
            let rates = [1.0].into_iter().chain(etas.iter().map(|eta| eta[row].exp()));
            let arrival_times = rates.map(|rate| rng.sample::<f64, _>(Exp1) / rate).enumerate();
            arrival_times.min_by(|a, b| a.1.total_cmp(&b.1)).map_or(0.0, |(level, _)| level as f64)
        };
        (0..self.rows).map(draw_level).collect()
    }

    /// Weibull times under proportional hazards, censored uniformly.
    fn draw_survival(self, eta: &[f64], rng: &mut ChaCha8Rng) -> Vec<(&'static str, Values)> {
        let scale = if self.shape == Shape::Rare { 87_000.0 } else { 1500.0 };
        let has_delayed_entry = self.outcome == Outcome::StartStop;
        let mut starts = Vec::new();
        let mut times = Vec::new();
        let mut statuses = Vec::new();
        for eta in eta {
            let start = if has_delayed_entry { f64::from(rng.random_range(0..2500)) } else { 0.0 };
            let hazard =
                (start / scale).powf(WEIBULL_SHAPE) + rng.sample::<f64, _>(Exp1) / eta.exp();
            let event_time = scale * hazard.powf(WEIBULL_SHAPE.recip());
            let censoring_time = FOLLOW_UP_DAYS - rng.random::<f64>() * (FOLLOW_UP_DAYS - start);
            let time = event_time.min(censoring_time);
            starts.push(start);
            let is_competing = self.outcome == Outcome::Competing && rng.random_bool(0.4);
            statuses
                .push(f64::from(event_time <= censoring_time) * (1.0 + f64::from(is_competing)));
            times.push(match self.outcome {
                Outcome::Untied | Outcome::Competing => time,
                Outcome::Months => (time * 120.0 / FOLLOW_UP_DAYS).ceil(),
                _ => time.ceil().max(start + 1.0),
            });
        }
        if self.outcome == Outcome::Visits {
            return draw_visit_intervals(&times, &statuses, rng);
        }
        let mut columns = vec![("time", Values::from(&times)), ("status", Values::from(&statuses))];
        columns.extend(has_delayed_entry.then(|| ("start", Values::from(&starts))));
        columns
    }
}

/// The columns `left` and `right`: the visits before and after each event. A censored row has its
/// time as its last visit.
fn draw_visit_intervals(
    times: &[f64],
    statuses: &[f64],
    rng: &mut ChaCha8Rng,
) -> Vec<(&'static str, Values)> {
    let draw_interval = |(&time, &status): (&f64, &f64)| {
        if status == 0.0 {
            return (time, f64::INFINITY);
        }
        let mut left = 0.0;
        loop {
            let right = left + f64::from(rng.random_range(VISIT_GAP_DAYS));
            if right >= time {
                return (left, right);
            }
            left = right;
        }
    };
    let (left, right): (Vec<f64>, Vec<f64>) = times.iter().zip(statuses).map(draw_interval).unzip();
    vec![("left", Values::from(&left)), ("right", Values::from(&right))]
}

fn draw_normal(rng: &mut ChaCha8Rng) -> f64 {
    rng.sample(StandardNormal)
}

fn compute_mean_and_sd(values: &[f64]) -> (f64, f64) {
    let count = values.len() as f64;
    let mean = values.iter().sum::<f64>() / count;
    (mean, (values.iter().map(|x| (x - mean).powi(2)).sum::<f64>() / count).sqrt())
}

/// Draws column `y`: the number of `thresholds` below `eta` plus a logistic error.
fn draw_ordered_outcome(
    eta: &[f64],
    thresholds: &[f64],
    rng: &mut ChaCha8Rng,
) -> (&'static str, Values) {
    let draw_level = |eta: &f64| {
        let uniform: f64 = rng.random();
        let latent = eta + (uniform / (1.0 - uniform)).ln();
        thresholds.partition_point(|&threshold| threshold < latent) as f64
    };
    ("y", eta.iter().map(draw_level).collect())
}

impl Cohort {
    /// The column of this name, if there is one.
    pub fn find_column(&self, name: &str) -> Option<Values> {
        self.columns.iter().find(|(key, _)| key == name).map(|(_, values)| values.clone())
    }

    /// The column of this name.
    ///
    /// # Panics
    /// If the cohort has no column `name`.
    pub fn column(&self, name: &str) -> Values {
        self.find_column(name).unwrap_or_else(|| panic!("this cohort has no column `{name}`"))
    }

    /// Converts the column `name`, of non-negative integer codes, to groups.
    pub fn build_groups(&self, name: &str) -> Result<Groups> {
        let codes: Vec<u32> = self.column(name).iter().map(|&code| code as u32).collect();
        let max_code = codes.iter().copied().max().unwrap_or(0);
        Groups::from_codes(name, (0..=max_code).map(|code| code.to_string()), codes)
    }

    /// The covariates as a design.
    pub fn build_design(&self) -> Result<Design> {
        Design::from_columns(self.columns[..self.covariates].iter().cloned())
    }

    /// Writes the columns as CSV, with enough digits to round-trip every value.
    pub fn write_csv(&self, writer: &mut impl Write) -> io::Result<()> {
        self.write_names(writer)?;
        for row in 0..self.columns[0].1.len() {
            for (j, (_, values)) in self.columns.iter().enumerate() {
                write!(writer, "{}", if j == 0 { "" } else { "," })?;
                if !values[row].is_nan() {
                    write!(writer, "{}", values[row])?;
                }
            }
            writeln!(writer)?;
        }
        Ok(())
    }

    /// Writes a line of names, then one column after another as little-endian `f64`.
    pub fn write_binary(&self, writer: &mut impl Write) -> io::Result<()> {
        self.write_names(writer)?;
        let mut values = self.columns.iter().flat_map(|(_, values)| values.iter());
        values.try_for_each(|value| writer.write_all(&value.to_le_bytes()))
    }

    fn write_names(&self, writer: &mut impl Write) -> io::Result<()> {
        let names: Vec<&str> = self.columns.iter().map(|(name, _)| name.as_str()).collect();
        writeln!(writer, "{}", names.join(","))
    }
}

#[cfg(test)]
mod tests {
    use clinfit_logit::{Binary, Logistic};

    use super::*;

    fn simulate_cohort(outcome: Outcome, shape: Shape) -> Cohort {
        Recipe { outcome, shape, rows: 20_000, covariates: 20 }.simulate()
    }

    #[test]
    fn cox_csv_row_is_about_94_bytes() {
        let mut text = Vec::new();
        simulate_cohort(Outcome::Days, Shape::Plain).write_csv(&mut text).unwrap();
        assert!((92.0..96.0).contains(&(text.len() as f64 / 20_000.0)), "{}", text.len());
    }

    #[test]
    fn binary_covariate_count_and_predictor_sd_match_recipe() {
        let cohort = simulate_cohort(Outcome::Binary, Shape::Plain);
        let design = cohort.build_design().unwrap();
        let is_binary = |values: &&Values| values.iter().all(|&x| x == 0.0 || x == 1.0);
        assert_eq!(design.columns().iter().filter(is_binary).count(), 8);
        let fit = Logistic::new().fit(&Binary::new(cohort.column("y")).unwrap(), &design).unwrap();
        assert!((0.7..1.0).contains(&compute_mean_and_sd(&fit.linear_predictor()).1));
    }

    #[test]
    fn rare_event_fraction_is_about_one_percent() {
        for (outcome, column) in [(Outcome::Binary, "y"), (Outcome::Days, "status")] {
            let event_fraction =
                compute_mean_and_sd(&simulate_cohort(outcome, Shape::Rare).column(column)).0;
            assert!((0.007..0.013).contains(&event_fraction), "{event_fraction}");
        }
    }
}
