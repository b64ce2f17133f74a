//! The sampling designs, and data whose population-averaged model is known in each of them.
//!
//! An outcome is the inverse distribution function of a uniform variable. A Gaussian copula ties
//! that variable to a cluster effect or a confounder, which leaves the marginal model unchanged.

use clinfit::{
    Coding, Column, Formula, Frame, Result,
    bayes::{ChainRng, rand::RngExt},
    core::distribution::{normal_cdf, normal_quantile},
};

use super::{competing::CompetingProcess, frailty::FrailtyProcess};

/// The approximate number of rows in a study.
const ROW_COUNT: usize = 400;
/// The number of subjects in a study with repeated outcomes.
const SUBJECT_COUNT: usize = 150;
/// The fraction of the latent variance that is due to the cluster, subject or confounder.
const LATENT_CORRELATION: f64 = 0.2;
/// The probability that a non-case is sampled.
const SAMPLING_FRACTION: f64 = 0.25;
const MATCHED_SET_SIZE: usize = 4;

/// The slope of `arm` in a study with effects.
pub(super) const ARM_SLOPE: f64 = 0.5;
/// The slope of `x` in a study with effects.
pub(super) const X_SLOPE: f64 = 0.7;
/// The intercept of the binary outcome.
pub(super) const INTERCEPT: f64 = -0.5;
/// The intercepts of the cumulative logits.
pub(super) const CUTS: [f64; 2] = [-1.0, 0.3];
/// The constant baseline hazard.
pub(super) const BASELINE_RATE: f64 = 0.35;
/// The hazard of censoring before [`FOLLOW_UP`].
pub(super) const CENSORING_RATE: f64 = 0.15;
/// The time of administrative censoring.
pub(super) const FOLLOW_UP: f64 = 3.0;
/// The variance of the gamma frailty, which is the mean of two unit exponentials.
pub(super) const FRAILTY_VARIANCE: f64 = 0.5;

/// How the rows of a study are sampled.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum StudyDesign {
    Independent,
    /// This many clusters of unequal sizes. `arm` is constant in a cluster.
    Clustered(usize),
    /// `arm` depends on a confounder, and rows have the inverse probability of their arm.
    InverseProbability,
    /// Every case, and a weighted sample of the non-cases.
    SampledNonCases,
    /// Several outcomes or recurrent events for each subject of `--id`.
    Repeated,
}

impl StudyDesign {
    pub(super) const ALL: [Self; 8] = [
        Self::Independent,
        Self::Clustered(6),
        Self::Clustered(20),
        Self::Clustered(40),
        Self::Clustered(100),
        Self::InverseProbability,
        Self::SampledNonCases,
        Self::Repeated,
    ];

    pub(super) fn format_heading(self) -> String {
        match self {
            Self::Independent => "Independent".to_owned(),
            Self::Clustered(cluster_count) => format!("{cluster_count} clusters"),
            Self::InverseProbability => "IPW".to_owned(),
            Self::SampledNonCases => "Sampled".to_owned(),
            Self::Repeated => "Repeated".to_owned(),
        }
    }
}

/// The distribution of the outcome, given the linear predictor.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Outcome {
    Binary,
    /// Three categories with proportional odds.
    Ordinal,
    /// Three categories, whose log odds against the first are `eta` and `-eta`.
    Nominal,
    /// Binary, with a normal intercept for each matched set or subject.
    Matched,
    /// Exponential times whose marginal hazards are proportional.
    Survival,
    /// As `Survival`, with follow-up that ends at a multiple of half a unit of time.
    Visits,
    /// Exponential times whose hazards are proportional given any gamma frailty.
    Frailty {
        has_variance: bool,
    },
    /// Weibull times whose hazards are proportional given a frailty of any distribution.
    FrailtyProcess(FrailtyProcess),
    /// A status of 1 for the event and 2 for a competing cause.
    Competing(CompetingProcess),
}

impl Outcome {
    fn is_survival(self) -> bool {
        matches!(
            self,
            Self::Survival
                | Self::Visits
                | Self::Frailty { .. }
                | Self::FrailtyProcess(_)
                | Self::Competing(_)
        )
    }
}

/// The inverse of the logit.
pub(super) fn expit(eta: f64) -> f64 {
    1.0 / (1.0 + (-eta).exp())
}

pub(super) fn draw_uniform(rng: &mut ChainRng) -> f64 {
    rng.random::<f64>().max(f64::MIN_POSITIVE)
}

pub(super) fn draw_normal(rng: &mut ChainRng) -> f64 {
    normal_quantile(draw_uniform(rng))
}

pub(super) fn draw_exponential(rng: &mut ChainRng) -> f64 {
    -draw_uniform(rng).ln()
}

pub(super) fn draw_censoring_time(rng: &mut ChainRng) -> f64 {
    (draw_exponential(rng) / CENSORING_RATE).min(FOLLOW_UP)
}

#[derive(Clone, Copy, Default)]
pub(super) struct Row {
    pub(super) unit: f64,
    pub(super) arm: f64,
    pub(super) x: f64,
    pub(super) sex: f64,
    pub(super) dose: f64,
    pub(super) weight: f64,
    pub(super) start: f64,
    pub(super) stop: f64,
    /// The category, or the status of a survival outcome. A non-case has 0.
    pub(super) y: f64,
}

/// The process that generates a study.
#[derive(Debug, Clone, Copy)]
pub(super) struct Generator {
    pub(super) design: StudyDesign,
    pub(super) outcome: Outcome,
    /// Whether `arm` and `x` have their slopes. `sex` and `dose` never have an effect.
    pub(super) has_effects: bool,
}

impl Generator {
    pub(super) fn simulate_study(self, rng: &mut ChainRng) -> Result<Study> {
        let mut rows = Vec::new();
        for unit in 0.. {
            let is_complete = match self.design {
                StudyDesign::Clustered(cluster_count) => unit == cluster_count,
                StudyDesign::Repeated => unit == SUBJECT_COUNT,
                _ => rows.len() >= ROW_COUNT,
            };
            if is_complete {
                break;
            }
            self.append_unit(unit, &mut rows, rng);
        }
        let collect_column =
            |get: fn(&Row) -> f64| Column::numbers(Vec::from_iter(rows.iter().map(get)));
        let frame = Frame::new([
            ("unit", collect_column(|row| row.unit)),
            ("arm", collect_column(|row| row.arm)),
            ("x", collect_column(|row| row.x)),
            ("sex", collect_column(|row| row.sex)),
            ("dose", collect_column(|row| row.dose)),
            ("weight", collect_column(|row| row.weight)),
            ("start", collect_column(|row| row.start)),
            ("stop", collect_column(|row| row.stop)),
            ("y", collect_column(|row| row.y)),
        ])?;
        Ok(Study { generator: self, frame })
    }

    fn draw_unit_size(self, rng: &mut ChainRng) -> usize {
        match self.design {
            StudyDesign::Clustered(cluster_count) => {
                let mean_size = ROW_COUNT as f64 / cluster_count as f64;
                (mean_size * (0.5 + draw_uniform(rng))).round() as usize
            }
            StudyDesign::Repeated if self.outcome.is_survival() => 1,
            StudyDesign::Repeated => rng.random_range(1..=5),
            _ if self.outcome == Outcome::Matched => MATCHED_SET_SIZE,
            _ => 1,
        }
    }

    /// Appends the sampled rows of one independent unit.
    fn append_unit(self, unit: usize, rows: &mut Vec<Row>, rng: &mut ChainRng) {
        let unit_effect = draw_normal(rng);
        let is_recurrent = self.design == StudyDesign::Repeated && self.outcome.is_survival();
        if let Outcome::FrailtyProcess(process) = self.outcome {
            let size = self.draw_unit_size(rng);
            let members = (0..size).map(|_| self.draw_covariates(unit, unit_effect, rng)).collect();
            return process.append_group(members, is_recurrent, rows, rng);
        }
        let has_frailty = match self.outcome {
            Outcome::Frailty { has_variance } => has_variance,
            _ => is_recurrent,
        };
        let gamma = 0.5 * (draw_exponential(rng) + draw_exponential(rng));
        let frailty = if has_frailty { gamma } else { 1.0 };
        for _ in 0..self.draw_unit_size(rng) {
            let mut row = self.draw_covariates(unit, unit_effect, rng);
            let eta = f64::from(self.has_effects) * (ARM_SLOPE * row.arm + X_SLOPE * row.x);
            let uniform = match self.outcome {
                Outcome::Matched | Outcome::Frailty { .. } => draw_uniform(rng),
                _ if is_recurrent => draw_uniform(rng),
                _ => normal_cdf(
                    LATENT_CORRELATION.sqrt() * unit_effect
                        + (1.0 - LATENT_CORRELATION).sqrt() * draw_normal(rng),
                ),
            };
            let count_exceeded =
                |limits: [f64; 2]| f64::from(uniform > limits[0]) + f64::from(uniform > limits[1]);
            row.y = match self.outcome {
                Outcome::Binary => f64::from(uniform < expit(INTERCEPT + eta)),
                Outcome::Matched => f64::from(uniform < expit(INTERCEPT + unit_effect + eta)),
                Outcome::Ordinal => count_exceeded(CUTS.map(|cut| expit(cut + eta))),
                Outcome::Nominal => {
                    let total = 1.0 + eta.exp() + (-eta).exp();
                    count_exceeded([1.0 / total, (1.0 + eta.exp()) / total])
                }
                Outcome::Competing(process) => {
                    let (time, status) = process.draw_failure(uniform, eta, rng);
                    row.stop = time.min(draw_censoring_time(rng));
                    status * f64::from(row.stop == time)
                }
                Outcome::Survival
                | Outcome::Visits
                | Outcome::Frailty { .. }
                | Outcome::FrailtyProcess(_) => {
                    let rate = BASELINE_RATE * frailty * eta.exp();
                    let end = draw_censoring_time(rng);
                    let end = if self.outcome == Outcome::Visits {
                        (2.0 * end).ceil() / 2.0
                    } else {
                        end
                    };
                    let mut event_time = -uniform.ln() / rate;
                    while is_recurrent && event_time < end {
                        rows.push(Row { stop: event_time, y: 1.0, ..row });
                        row.start = event_time;
                        event_time += draw_exponential(rng) / rate;
                    }
                    row.stop = event_time.min(end);
                    f64::from(event_time < end)
                }
            };
            if self.design == StudyDesign::SampledNonCases && row.y == 0.0 {
                if draw_uniform(rng) > SAMPLING_FRACTION {
                    continue;
                }
                row.weight = 1.0 / SAMPLING_FRACTION;
            }
            rows.push(row);
        }
    }

    fn draw_covariates(self, unit: usize, unit_effect: f64, rng: &mut ChainRng) -> Row {
        let mut row = Row {
            unit: unit as f64,
            arm: (unit % 2) as f64,
            x: draw_normal(rng),
            sex: f64::from(rng.random::<bool>()),
            dose: f64::from(rng.random_range(-1..=1)),
            weight: 1.0,
            ..Row::default()
        };
        if self.design == StudyDesign::InverseProbability {
            let propensity = expit(unit_effect);
            let is_treated = draw_uniform(rng) < propensity;
            row.arm = f64::from(is_treated);
            row.weight = 1.0 / if is_treated { propensity } else { 1.0 - propensity };
        } else if self.outcome == Outcome::Matched {
            row.arm = f64::from(rng.random::<bool>());
        }
        row
    }
}

/// One simulated data set.
pub(super) struct Study {
    pub(super) generator: Generator,
    pub(super) frame: Frame,
}

impl Study {
    /// The formula with these `terms`, and the coding, that declare the study's design.
    pub(super) fn declare_design(&self, terms: &str) -> Result<(Formula, Coding)> {
        let Generator { design, outcome, .. } = self.generator;
        let response = match design {
            _ if !outcome.is_survival() => "y",
            _ if matches!(outcome, Outcome::FrailtyProcess(process) if process.is_truncated) => {
                "Surv(start, stop, y)"
            }
            StudyDesign::Repeated => "Surv(start, stop, y)",
            _ => "Surv(stop, y)",
        };
        let grouping = match (outcome, design) {
            (Outcome::Frailty { .. } | Outcome::FrailtyProcess(_), _) => " + frailty(unit)",
            (Outcome::Matched, _) => " + strata(unit)",
            (_, StudyDesign::Clustered(_)) => " + cluster(unit)",
            _ => "",
        };
        let is_weighted =
            matches!(design, StudyDesign::InverseProbability | StudyDesign::SampledNonCases);
        let is_competing = matches!(outcome, Outcome::Competing(_));
        let coding = Coding {
            event: is_competing.then(|| "1".to_owned()),
            censor: Vec::from_iter(is_competing.then(|| "0".to_owned())),
            weights: is_weighted.then(|| "weight".to_owned()),
            id: (design == StudyDesign::Repeated).then(|| "unit".to_owned()),
            ..Coding::default()
        };
        Ok((Formula::parse(&format!("{response} ~ {terms}{grouping}"))?, coding))
    }
}
