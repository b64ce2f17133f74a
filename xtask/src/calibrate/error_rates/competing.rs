//! Simulated competing risks, and the scenarios of their three analyses.

use clinfit::{
    Report, Result,
    bayes::ChainRng,
    survival::{CauseSpecificCox, CumulativeIncidence, FineGray},
};

use super::{
    scenarios::{
        HORIZON, PATIENT_ETA, PREDICTION, QUERY_TIME, Scenario, fit_study, list_slope_intervals,
        report_fit, report_prediction,
    },
    simulate::{BASELINE_RATE, Outcome, Study, draw_uniform},
    statistic::Statistic,
};

/// The constant hazard of the competing cause, under proportional cause-specific hazards.
pub(super) const COMPETING_RATE: f64 = 0.25;
/// The probability that the event ever occurs at a linear predictor of 0, under proportional
/// subdistribution hazards.
const EVENT_PROBABILITY: f64 = 0.5;

/// The hazard of the event that is proportional.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum CompetingProcess {
    /// Fine and Gray's (1999) mixture, with unit exponential times at a linear predictor of 0.
    Subdistribution,
    /// Constant hazards, of which only the event's depends on the covariates.
    CauseSpecific,
}

impl CompetingProcess {
    /// The time and the status of a failure, from its row's `uniform` variable.
    pub(super) fn draw_failure(self, uniform: f64, eta: f64, rng: &mut ChainRng) -> (f64, f64) {
        match self {
            Self::Subdistribution => {
                let event_probability = self.compute_incidence(f64::INFINITY, eta);
                if uniform < event_probability {
                    let baseline_incidence = 1.0 - (1.0 - uniform).powf((-eta).exp());
                    (-(-baseline_incidence / EVENT_PROBABILITY).ln_1p(), 1.0)
                } else {
                    (-((uniform - event_probability) / (1.0 - event_probability)).ln(), 2.0)
                }
            }
            Self::CauseSpecific => {
                let event_rate = BASELINE_RATE * eta.exp();
                let total_rate = event_rate + COMPETING_RATE;
                let is_event = draw_uniform(rng) * total_rate < event_rate;
                (-uniform.ln() / total_rate, if is_event { 1.0 } else { 2.0 })
            }
        }
    }

    pub(super) fn compute_incidence(self, time: f64, eta: f64) -> f64 {
        match self {
            Self::Subdistribution => {
                1.0 - (1.0 + EVENT_PROBABILITY * (-time).exp_m1()).powf(eta.exp())
            }
            Self::CauseSpecific => {
                let event_rate = BASELINE_RATE * eta.exp();
                let total_rate = event_rate + COMPETING_RATE;
                -event_rate / total_rate * (-total_rate * time).exp_m1()
            }
        }
    }
}

fn report_incidence(study: &Study) -> Result<Report> {
    let model = CumulativeIncidence::new().times([QUERY_TIME]).horizon(HORIZON);
    Ok(fit_study(model, study, "arm")?.fit.report())
}

pub(super) fn list_competing_scenarios() -> Vec<Scenario> {
    use CompetingProcess::{CauseSpecific, Subdistribution};
    let time_lost = EVENT_PROBABILITY * (HORIZON + (-HORIZON).exp_m1());
    let build_prediction = |process: CompetingProcess| {
        Statistic::from_interval(
            "predicted incidence",
            PREDICTION,
            process.compute_incidence(QUERY_TIME, PATIENT_ETA),
        )
    };
    vec![
        Scenario {
            model: "cuminc",
            outcome: Outcome::Competing(Subdistribution),
            has_effects: false,
            analyse: report_incidence,
            statistics: vec![
                Statistic::from_interval(
                    "incidence",
                    ("incidence", "0, cause 1 at 1"),
                    Subdistribution.compute_incidence(QUERY_TIME, 0.0),
                ),
                Statistic::from_interval("time lost", ("time_lost", "0, cause 1"), time_lost),
                Statistic::from_test("Gray", ("tests", "gray")),
                Statistic::from_test(
                    "difference in incidence",
                    ("differences", "1 minus 0, cause 1 at 1"),
                ),
                Statistic::from_test(
                    "difference in time lost",
                    ("time_lost", "1 minus 0, cause 1"),
                ),
            ],
        },
        Scenario {
            model: "finegray",
            outcome: Outcome::Competing(Subdistribution),
            has_effects: false,
            analyse: |study| report_fit(FineGray::new(), study, "arm + x"),
            statistics: vec![Statistic::from_test("Wald", ("tests", "wald"))],
        },
        Scenario {
            model: "finegray",
            outcome: Outcome::Competing(Subdistribution),
            has_effects: true,
            analyse: |study| report_prediction(FineGray::new(), study, &[QUERY_TIME]),
            statistics: list_slope_intervals(
                ["arm", "x"],
                1.0,
                [
                    build_prediction(Subdistribution),
                    Statistic::from_test("Schoenfeld, global", ("ph_test", "global")),
                ],
            ),
        },
        Scenario {
            model: "causes",
            outcome: Outcome::Competing(CauseSpecific),
            has_effects: true,
            analyse: |study| report_prediction(CauseSpecificCox::default(), study, &[QUERY_TIME]),
            statistics: vec![build_prediction(CauseSpecific)],
        },
    ]
}
