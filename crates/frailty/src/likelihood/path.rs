//! The interface through which searches evaluate a profile likelihood.

/// The lower bound of a search. No group has enough events to distinguish it from 0.
pub(super) fn compute_min_variance(event_counts: &[f64]) -> f64 {
    1e-4 / event_counts.iter().copied().fold(1.0, f64::max)
}

/// A likelihood as a function of the frailty's variance, or of its dependence parameter, alone.
/// Each evaluation starts from the preceding ones, and is `None` if it does not converge.
pub(super) trait ProfilePath {
    /// The number of events in each group.
    fn event_counts(&self) -> &[f64];

    fn evaluate_objective(&mut self, variance: f64) -> Option<f64>;

    /// The score of the variance, which is positive below the estimate and negative above it.
    fn evaluate_score(&mut self, variance: f64) -> Option<f64>;

    /// The central difference of the objective at `variance`.
    fn differentiate_objective(&mut self, variance: f64) -> Option<f64> {
        let step = (1e-3 * variance).max((0.5 * variance).min(1e-5));
        let upper_value = self.evaluate_objective(variance + step)?;
        let lower_value = self.evaluate_objective(variance - step)?;
        Some((upper_value - lower_value) / (2.0 * step))
    }
}
