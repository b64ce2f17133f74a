//! The options of an analysis of cumulative incidence.

use clinfit_core::{Like, Variance};
use serde::{Deserialize, Serialize};

use crate::{band::Band, curves::KaplanMeier};

/// The options of an analysis of cumulative incidence.
///
/// ```
/// use clinfit_survival::{CompetingRisks, CumulativeIncidence, Groups};
///
/// let status = Groups::new("status", [1, 2, 0, 1]);
/// let outcome = CompetingRisks::right([2.0, 3.0, 5.0, 8.0], &status, "1", &["0"])?;
/// let fit = CumulativeIncidence::new().fit(&outcome, None)?;
/// assert_eq!(fit.find_curve("all", "1")?.evaluate_at(4.0).estimate, 0.25);
/// # Ok::<(), clinfit_survival::Error>(())
/// ```
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct CumulativeIncidence {
    /// The confidence level of intervals.
    pub confidence: f64,
    /// The transformation of the incidence on which intervals are symmetric.
    pub band: Band,
    /// Aalen's errors, or robust ones.
    pub variance: Variance,
    /// The times at which the report gives the incidence, and its differences between groups. By
    /// default it gives the incidence at round times.
    pub times: Vec<f64>,
    /// The end of the period in which time lost is measured; by default the shortest follow-up of any
    /// group.
    pub horizon: Option<f64>,
}

impl Default for CumulativeIncidence {
    fn default() -> Self {
        Self::from_curve_options(KaplanMeier::new())
    }
}

impl CumulativeIncidence {
    /// The default options.
    pub fn new() -> Self {
        Self::default()
    }

    /// The limits and the kind of error of SAS's LIFETEST or of R's `survfit`.
    pub fn like(program: Like) -> Self {
        Self::from_curve_options(KaplanMeier::like(program))
    }

    fn from_curve_options(options: KaplanMeier) -> Self {
        let KaplanMeier { confidence, band, variance, times, horizon, .. } = options;
        Self { confidence, band, variance, times, horizon }
    }

    /// Sets the confidence level of intervals.
    #[must_use]
    pub fn confidence(self, confidence: f64) -> Self {
        Self { confidence, ..self }
    }

    /// Sets the scale on which intervals are symmetric.
    #[must_use]
    pub fn band(self, band: Band) -> Self {
        Self { band, ..self }
    }

    /// Sets Aalen's or robust errors.
    #[must_use]
    pub fn variance(self, variance: Variance) -> Self {
        Self { variance, ..self }
    }

    /// Sets the times at which the report gives the incidence and its differences.
    #[must_use]
    pub fn times(self, times: impl IntoIterator<Item = f64>) -> Self {
        Self { times: times.into_iter().collect(), ..self }
    }

    /// Sets the end of the period in which time lost is measured.
    #[must_use]
    pub fn horizon(self, horizon: f64) -> Self {
        Self { horizon: Some(horizon), ..self }
    }
}
