//! The scenarios of the frailty models that are fitted by marginal likelihood.
//!
//! Each simulates its own frailty distribution, on a Weibull baseline.

use std::f64::consts::PI;

use clinfit::{
    Report, Result,
    bayes::ChainRng,
    frailty::{Frailty, FrailtyBaseline, FrailtyDistribution, Truncation},
};

use super::{
    scenarios::{Scenario, fit_study, list_slope_intervals},
    simulate::{
        ARM_SLOPE, BASELINE_RATE, CENSORING_RATE, FOLLOW_UP, FRAILTY_VARIANCE, Outcome, Row, Study,
        StudyDesign, X_SLOPE, draw_exponential, draw_normal, draw_uniform,
    },
    statistic::Statistic,
};

const SHAPE: f64 = 1.5;
const STABLE_INDEX: f64 = 0.7;
/// Under truncation, the mean number of a group's members that enter late, and their latest entry.
const LATE_MEMBER_COUNT: f64 = 3.0;
const MAX_ENTRY_TIME: f64 = 1.5;

/// A frailty model, and the process that generates its data.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) struct FrailtyProcess {
    distribution: FrailtyDistribution,
    baseline: FrailtyBaseline,
    /// Whether a group is sampled only if every member survives to entry.
    pub(super) is_truncated: bool,
    has_frailty: bool,
}

impl FrailtyProcess {
    /// A positive-stable frailty has no mean, so the number of recurrent events would have none.
    pub(super) fn accepts(self, design: StudyDesign) -> bool {
        let has_mean = self.distribution != FrailtyDistribution::PositiveStable;
        matches!(design, StudyDesign::Clustered(_)) || (design == StudyDesign::Repeated && has_mean)
    }

    fn draw_frailty(self, rng: &mut ChainRng) -> f64 {
        match self.distribution {
            _ if !self.has_frailty => 1.0,
            FrailtyDistribution::Gamma => 0.5 * (draw_exponential(rng) + draw_exponential(rng)),
            FrailtyDistribution::LogNormal => (FRAILTY_VARIANCE.sqrt() * draw_normal(rng)).exp(),
            // Michael, Schucany and Haas's method.
            FrailtyDistribution::InverseGaussian => {
                let half = 0.5 * FRAILTY_VARIANCE * draw_normal(rng).powi(2);
                let root = 1.0 + half - (half * (2.0 + half)).sqrt();
                if draw_uniform(rng) * (1.0 + root) <= 1.0 { root } else { root.recip() }
            }
            // Kanter's representation.
            FrailtyDistribution::PositiveStable => {
                let angle = PI * draw_uniform(rng);
                let ratio = ((1.0 - STABLE_INDEX) * angle).sin() / draw_exponential(rng);
                (STABLE_INDEX * angle).sin() / angle.sin().powf(STABLE_INDEX.recip())
                    * ratio.powf(STABLE_INDEX.recip() - 1.0)
            }
        }
    }

    /// Appends the rows of one group, whose `members` have only their covariates.
    pub(super) fn append_group(
        self,
        mut members: Vec<Row>,
        is_recurrent: bool,
        rows: &mut Vec<Row>,
        rng: &mut ChainRng,
    ) {
        let compute_rate =
            |row: &Row| BASELINE_RATE * (ARM_SLOPE * row.arm + X_SLOPE * row.x).exp();
        let late_probability = (LATE_MEMBER_COUNT / members.len() as f64).min(0.75);
        let mut entry_hazard = 0.0;
        for member in &mut members {
            if self.is_truncated && draw_uniform(rng) < late_probability {
                member.start = MAX_ENTRY_TIME * draw_uniform(rng);
                entry_hazard += compute_rate(member) * member.start.powf(SHAPE);
            }
        }
        let frailty = loop {
            let frailty = self.draw_frailty(rng);
            if draw_exponential(rng) > frailty * entry_hazard {
                break frailty;
            }
        };
        for mut row in members {
            let rate = frailty * compute_rate(&row);
            let end = (row.start + draw_exponential(rng) / CENSORING_RATE).min(FOLLOW_UP);
            loop {
                let time =
                    (row.start.powf(SHAPE) + draw_exponential(rng) / rate).powf(SHAPE.recip());
                rows.push(Row { stop: time.min(end), y: f64::from(time < end), ..row });
                if !(is_recurrent && time < end) {
                    break;
                }
                row.start = time;
            }
        }
    }
}

fn analyse_study(study: &Study) -> Result<Report> {
    let mut model = Frailty::new();
    if let Outcome::FrailtyProcess(process) = study.generator.outcome {
        model = model.distribution(process.distribution).baseline(process.baseline);
        model.truncation = process.is_truncated.then_some(Truncation::Group);
    }
    Ok(fit_study(model, study, "arm + x")?.fit.report())
}

fn list_statistics(process: FrailtyProcess) -> Vec<Statistic> {
    let mut statistics = Vec::new();
    if process.distribution == FrailtyDistribution::PositiveStable {
        statistics.extend([
            Statistic::from_summary_limits("index", "stable_index", STABLE_INDEX),
            Statistic::from_interval(
                "population slope of `arm`",
                ("population", "arm"),
                STABLE_INDEX * ARM_SLOPE,
            ),
        ]);
    } else {
        let key = "frailty_variance";
        statistics.push(Statistic::from_summary_limits("variance", key, FRAILTY_VARIANCE));
    }
    if process.baseline == FrailtyBaseline::Weibull {
        statistics.push(Statistic::from_interval("shape", ("distribution", "shape"), SHAPE));
    }
    list_slope_intervals(["arm", "x"], 1.0, statistics)
}

/// For each model, its intervals with a frailty, and its test without one.
pub(super) fn list_marginal_scenarios() -> Vec<Scenario> {
    use FrailtyBaseline::{Partial, Weibull};
    use FrailtyDistribution::{Gamma, InverseGaussian, LogNormal, PositiveStable};
    let models = [
        ("frailty-stable", PositiveStable, Partial, false),
        ("frailty-inverse-gaussian", InverseGaussian, Partial, false),
        ("frailty-weibull", Gamma, Weibull, false),
        ("frailty-weibull-lognormal", LogNormal, Weibull, false),
        ("frailty-weibull-inverse-gaussian", InverseGaussian, Weibull, false),
        ("frailty-weibull-stable", PositiveStable, Weibull, false),
        ("frailty-spline", Gamma, FrailtyBaseline::SPLINE, false),
        ("frailty-truncated", Gamma, Partial, true),
        ("frailty-truncated-weibull", Gamma, Weibull, true),
        ("frailty-truncated-spline", Gamma, FrailtyBaseline::SPLINE, true),
    ];
    let mut scenarios = Vec::new();
    for (model, distribution, baseline, is_truncated) in models {
        for has_frailty in [true, false] {
            let process = FrailtyProcess { distribution, baseline, is_truncated, has_frailty };
            scenarios.push(Scenario {
                model,
                outcome: Outcome::FrailtyProcess(process),
                has_effects: true,
                analyse: analyse_study,
                statistics: if has_frailty {
                    list_statistics(process)
                } else {
                    vec![Statistic::from_test("no frailty", ("tests", "no_frailty"))]
                },
            });
        }
    }
    scenarios
}
