//! The model traits of the survival outcome and of the risk-set sweep.

use clinfit_core::{
    Error, InformationOperator, LinearPredictorLikelihood, Outcome, Result, RowDerivatives,
};

use crate::{outcome::Surv, risk::Sweep};

impl Outcome for Surv {
    fn count_rows(&self) -> usize {
        self.row_count()
    }

    fn extract_rows(&self, rows: &[u32]) -> Result<Self> {
        self.try_select_rows(&Vec::from_iter(rows.iter().map(|&row| row as usize)))
    }
}

/// Unlike the sweep's own methods, this is indexed by input row and not by position. The
/// derivatives of a row that is in no risk set are 0.
impl LinearPredictorLikelihood for Sweep {
    fn differentiate_rows(&mut self, eta: &[f64]) -> Result<RowDerivatives> {
        if let Some(row) = eta.iter().position(|value| !value.is_finite()) {
            return Err(Error::data(format!("`eta` must be finite, got {}", eta[row])).at_row(row));
        }
        let get_eta = |&row: &u32| {
            eta.get(row as usize).copied().ok_or_else(|| {
                Error::data(format!(
                    "`eta` has {} values, but the risk sets include row index {row}",
                    eta.len()
                ))
            })
        };
        let eta_by_position: Vec<f64> =
            self.risk_sets().order().iter().map(get_eta).collect::<Result<_>>()?;
        let log_likelihood = self.update(&eta_by_position);
        if !log_likelihood.is_finite() {
            return Err(Error::data("the log partial likelihood is not finite at `eta`"));
        }
        let risk_sets = self.risk_sets();
        let events = risk_sets.observed_events().iter().zip(self.expected_events());
        let residuals = Vec::from_iter(events.map(|(observed, expected)| observed - expected));
        Ok(RowDerivatives {
            log_likelihood,
            scores: risk_sets.sum_by_row(eta.len(), &residuals),
            information: self
                .compute_hessian()
                .compute_group_diagonal(risk_sets.order(), eta.len()),
        })
    }

    fn compute_scores(&mut self, eta: &[f64], scores: &mut [f64]) -> f64 {
        let log_likelihood = self.update(&gather_positions(self, eta));
        if !log_likelihood.is_finite() || scores.len() != eta.len() {
            scores.fill(f64::NAN);
            return f64::NAN;
        }
        let events = self.risk_sets().observed_events().iter().zip(self.expected_events());
        scatter_positions(self, events.map(|(observed, expected)| observed - expected), scores);
        log_likelihood
    }

    fn build_information_operator(&self) -> InformationOperator<'_> {
        let hessian = self.compute_hessian();
        Box::new(move |direction, product| {
            let direction = gather_positions(self, direction);
            let mut product_by_position = vec![0.0; direction.len()];
            hessian.multiply_vector(&direction, &mut product_by_position);
            scatter_positions(self, product_by_position.into_iter(), product);
        })
    }
}

/// The value of each position of `sweep`, from `row_values`. A row that is absent gives NaN.
fn gather_positions(sweep: &Sweep, row_values: &[f64]) -> Vec<f64> {
    let get_value = |&row: &u32| row_values.get(row as usize).copied().unwrap_or(f64::NAN);
    sweep.risk_sets().order().iter().map(get_value).collect()
}

/// Sets `row_values` to the sums by row of `values`, which has one for each position of `sweep`.
fn scatter_positions(sweep: &Sweep, values: impl Iterator<Item = f64>, row_values: &mut [f64]) {
    row_values.fill(0.0);
    for (&row, value) in sweep.risk_sets().order().iter().zip(values) {
        if let Some(row_value) = row_values.get_mut(row as usize) {
            *row_value += value;
        }
    }
}
