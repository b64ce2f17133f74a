//! The residuals of a parametric model.

use clinfit_core::{Result, Table};

use super::{fit::ParametricFit, lifetime::Lifetime, outcome::ParametricOutcome};

/// The standardised time and the Cox-Snell residual of `row`.
fn compute_row_residuals(outcome: &ParametricOutcome, row: usize, lifetime: &Lifetime) -> [f64; 2] {
    let standardise = |time: f64| lifetime.standardise(time.ln()).z.value;
    match outcome {
        ParametricOutcome::RightCensored(outcome) => {
            let stop = outcome.stop()[row];
            let entry = outcome.start().map_or(0.0, |start| lifetime.cumulative_hazard(start[row]));
            [standardise(stop), lifetime.cumulative_hazard(stop) - entry]
        }
        ParametricOutcome::IntervalCensored(outcome) => {
            let left = outcome.left()[row];
            let right = outcome.right()[row];
            let left_hazard = lifetime.cumulative_hazard(left);
            if left == right || right.is_infinite() {
                return [standardise(left), left_hazard];
            }
            // The cumulative hazard at the event is a unit exponential, truncated to the interval.
            let width = (lifetime.cumulative_hazard(right) - left_hazard).min(f64::MAX);
            [f64::NAN, left_hazard + 1.0 - width / width.exp_m1()]
        }
    }
}

impl ParametricFit {
    /// The table `residuals`: each input row's linear predictor, and its standardised, Cox-Snell
    /// and martingale residuals. They are NaN for a row of weight or frequency 0.
    ///
    /// An event within an interval has no standardised residual, and the others are their
    /// expectations given the interval.
    ///
    /// # Errors
    /// None, because the predictor is valid for the fit's own design.
    pub fn build_residual_table(&self) -> Result<Table> {
        let lifetimes = self.predictor.predict_lifetimes(self.regression.design())?;
        let status = self.outcome.compute_status();
        let rows = lifetimes.iter().enumerate();
        let residuals = Vec::from_iter(
            rows.map(|(row, lifetime)| compute_row_residuals(&self.outcome, row, lifetime)),
        );
        let create_column = |name: &str, get_value: &dyn Fn(usize) -> f64| {
            let values = (0..lifetimes.len()).map(get_value).collect();
            (name.to_owned(), self.row_map.expand_values(values))
        };
        let columns = [
            create_column("linear_predictor", &|row| lifetimes[row].linear_predictor),
            create_column("standardised", &|row| residuals[row][0]),
            create_column("cox_snell", &|row| residuals[row][1]),
            create_column("martingale", &|row| status[row] - residuals[row][1]),
        ];
        Ok(Table::from_numbered_columns("residuals", self.row_map.input_row_count(), &columns))
    }
}
