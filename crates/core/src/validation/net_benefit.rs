//! Net benefit, for a decision curve (Vickers and Elkin, 2006).

use serde::Serialize;

/// The number of risk thresholds: 0.01 to 0.99.
pub const THRESHOLD_COUNT: usize = 99;

const fn get_threshold(index: usize) -> f64 {
    (index + 1) as f64 / (THRESHOLD_COUNT + 1) as f64
}

/// The number of thresholds that `risk` is at or above.
#[doc(hidden)]
pub fn count_reached_thresholds(risk: f64) -> u8 {
    const THRESHOLDS: [f64; THRESHOLD_COUNT] = {
        let mut thresholds = [0.0; THRESHOLD_COUNT];
        let mut index = 0;
        while index < THRESHOLD_COUNT {
            thresholds[index] = get_threshold(index);
            index += 1;
        }
        thresholds
    };
    THRESHOLDS.partition_point(|&threshold| threshold <= risk) as u8
}

/// True positives minus false positives weighted by the odds of a threshold, per patient.
#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
#[non_exhaustive]
pub struct NetBenefit {
    /// The risk at or above which a patient is treated.
    pub threshold: f64,
    /// The net benefit of treating by the model. It is NaN if the observed risk of the treated is
    /// not estimable.
    pub model: f64,
    /// The net benefit of treating everyone. That of treating nobody is 0.
    pub treat_all: f64,
}

impl NetBenefit {
    /// The net benefit at each threshold. `summarise_treated(count)` returns the proportion of
    /// patients who reach at least `count` thresholds, and their observed risk.
    #[doc(hidden)]
    pub fn compute_curve(summarise_treated: impl Fn(u8) -> [f64; 2]) -> Vec<Self> {
        let everyone = summarise_treated(0);
        let compute_point = |index: usize| {
            let threshold = get_threshold(index);
            let compute_benefit = |[proportion, risk]: [f64; 2]| match proportion {
                0.0 => 0.0,
                _ => proportion * (risk - (1.0 - risk) * threshold / (1.0 - threshold)),
            };
            let model = compute_benefit(summarise_treated(index as u8 + 1));
            Self { threshold, model, treat_all: compute_benefit(everyone) }
        };
        (0..THRESHOLD_COUNT).map(compute_point).collect()
    }
}
