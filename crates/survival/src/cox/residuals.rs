//! The residuals of a Cox model. Marginal ties use Efron's method here, and discrete ties Breslow's.

use clinfit_core::{
    Fit, Matrix, Result, Table,
    kernel::{axpy, map_tasks},
    vectorised,
};
use serde::Serialize;

use super::fit::CoxFit;

/// Residuals with one value for each input row, which is NaN if its weight or frequency is 0.
///
/// `score` and `dfbeta` have one vector for each coefficient, in the order of the estimates.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Residuals {
    /// `x'b` plus any offset, not centred.
    pub linear_predictor: Vec<f64>,
    /// Observed minus expected events.
    pub martingale: Vec<f64>,
    /// The symmetrising transformation of the martingale residual.
    pub deviance: Vec<f64>,
    /// The row's unweighted contribution to the score.
    pub score: Vec<Vec<f64>>,
    /// The approximate decrease in the coefficient if one repeat of the row were omitted.
    pub dfbeta: Vec<Vec<f64>>,
}

/// Residuals with one value for each event, in order of stratum and time.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Schoenfeld {
    /// The input row of each event.
    pub rows: Vec<usize>,
    /// The time of each event.
    pub times: Vec<f64>,
    /// For each coefficient, the event's covariate minus its risk-set mean.
    pub raw: Vec<Vec<f64>>,
    /// For each coefficient, the scaled residuals, whose expectation is its value at that time.
    pub scaled: Vec<Vec<f64>>,
}

/// The columns of `factor * matrix * columns`.
fn combine_columns(matrix: &Matrix, factor: f64, columns: &[Vec<f64>]) -> Vec<Vec<f64>> {
    let compute_column = |j: usize| {
        let mut total = vec![0.0; columns[j].len()];
        vectorised!(for (column, entry) in columns.iter().zip(matrix.row(j)) {
            axpy(factor * entry, column, &mut total);
        });
        total
    };
    let work_estimate = columns.len().pow(2) * columns.first().map_or(0, Vec::len);
    map_tasks(columns.len(), work_estimate, compute_column)
}

impl CoxFit {
    /// The residuals of each input row.
    ///
    /// # Errors
    /// If the model has time-dependent terms.
    pub fn residuals(&self) -> Result<Residuals> {
        self.require_no_time_terms("residuals")?;
        let design = self.regression.design();
        let theta = self.regression.theta();
        let row_count = design.row_count();
        let weights = design.compute_total_weights();
        let remove_weights = |values: &[f64], scale: f64| -> Vec<f64> {
            (0..row_count)
                .map(|row| {
                    scale * values[row] / weights.as_ref().map_or(1.0, |weights| weights[row])
                })
                .collect()
        };
        let expected = remove_weights(
            &self
                .model
                .data
                .risk_sets
                .sum_by_row(row_count, self.model.build_approximate_sweep(theta).expected_events()),
            1.0,
        );
        let status = self.outcome.status();
        let martingale: Vec<f64> =
            status.iter().zip(&expected).map(|(status, expected)| status - expected).collect();
        let compute_deviance = |row: usize| {
            let log_expected = if status[row] == 0.0 { 0.0 } else { expected[row].ln() };
            (-2.0 * (martingale[row] + log_expected)).max(0.0).sqrt().copysign(martingale[row])
        };

        let mut score: Vec<Vec<f64>> = Vec::new();
        self.model.visit_scores(theta, &mut |scores| {
            score.push(remove_weights(scores, 1.0 / self.model.x.scales()[score.len()]))
        });
        let mut dfbeta = combine_columns(self.regression.model_covariance(), 1.0, &score);
        for (column, weights) in dfbeta.iter_mut().zip(design.weights().into_iter().cycle()) {
            for (value, weight) in column.iter_mut().zip(weights.iter()) {
                *value *= weight;
            }
        }
        let mut linear_predictor =
            design.offset().map_or_else(|| vec![0.0; row_count], |offset| offset.to_vec());
        for (&column, &b) in self.regression.columns().iter().zip(&self.estimate().values) {
            let get_value = design.columns()[column].create_accessor();
            for (row, eta) in linear_predictor.iter_mut().enumerate() {
                *eta += b * get_value(row);
            }
        }
        let deviance = (0..row_count).map(compute_deviance).collect();
        let expand_values = |values| self.row_map.expand_values(values);
        Ok(Residuals {
            linear_predictor: expand_values(linear_predictor),
            martingale: expand_values(martingale),
            deviance: expand_values(deviance),
            score: score.into_iter().map(expand_values).collect(),
            dfbeta: dfbeta.into_iter().map(expand_values).collect(),
        })
    }

    /// The Schoenfeld residuals.
    ///
    /// # Errors
    /// If the model has time-dependent terms.
    pub fn compute_schoenfeld_residuals(&self) -> Result<Schoenfeld> {
        let mut residuals = self.compute_fitted_schoenfeld()?;
        for row in &mut residuals.rows {
            *row = self.row_map.get_input_row(*row);
        }
        Ok(residuals)
    }

    /// The Schoenfeld residuals, with `rows` as indices of the fitted rows.
    pub(super) fn compute_fitted_schoenfeld(&self) -> Result<Schoenfeld> {
        self.require_no_time_terms("Schoenfeld residuals")?;
        let risk_sets = &self.model.data.risk_sets;
        let x = &self.model.x;
        let time_indices =
            risk_sets.strata().iter().flat_map(|time_indices| time_indices.clone().rev());
        let mut events: Vec<usize> = time_indices
            .flat_map(|event_time_index| risk_sets.time_groups[event_time_index].events().rev())
            .collect();
        events.dedup_by_key(|position| risk_sets.order()[*position]);
        let sweep = self.model.build_approximate_sweep(self.regression.theta());
        let hessian = sweep.compute_hessian();
        let raw = map_tasks(x.column_count(), 16 * x.column_count() * x.row_count(), |j| {
            let column = x.create_column_accessor(j);
            let means =
                hessian.compute_means(&hessian.compute_column_sums(x.create_column_accessor(j)));
            events
                .iter()
                .map(|&position| {
                    (column(position) - means[risk_sets.entry_indices[position] as usize])
                        / x.scales()[j]
                })
                .collect()
        });
        // The covariance is inversely proportional to the weights, so the event count is
        // weighted too.
        let mut scaled = combine_columns(
            self.regression.model_covariance(),
            risk_sets.event_weights.iter().sum(),
            &raw,
        );
        for (column, coefficient) in scaled.iter_mut().zip(&self.estimate().values) {
            for value in column {
                *value += coefficient;
            }
        }
        Ok(Schoenfeld {
            rows: events.iter().map(|&position| risk_sets.order()[position] as usize).collect(),
            times: events
                .iter()
                .map(|&position| risk_sets.times()[risk_sets.entry_indices[position] as usize])
                .collect(),
            raw,
            scaled,
        })
    }

    /// The table `residuals`: every type of residual, for each input row.
    ///
    /// # Errors
    /// If the model has time-dependent terms.
    pub fn build_residual_table(&self) -> Result<Table> {
        let residuals = self.residuals()?;
        let schoenfeld = self.compute_schoenfeld_residuals()?;
        let expand_to_rows = |column: Vec<f64>| {
            let mut by_row = vec![f64::NAN; self.row_map.input_row_count()];
            for (&row, value) in schoenfeld.rows.iter().zip(column) {
                by_row[row] = value;
            }
            by_row
        };
        let mut columns = vec![
            ("linear_predictor".to_owned(), residuals.linear_predictor),
            ("martingale".to_owned(), residuals.martingale),
            ("deviance".to_owned(), residuals.deviance),
        ];
        let raw = schoenfeld.raw.into_iter().map(expand_to_rows).collect();
        let scaled = schoenfeld.scaled.into_iter().map(expand_to_rows).collect();
        for (kind, values) in [
            ("score", residuals.score),
            ("dfbeta", residuals.dfbeta),
            ("schoenfeld", raw),
            ("scaled_schoenfeld", scaled),
        ] {
            columns.extend(
                self.estimate().names.iter().map(|name| format!("{kind}_{name}")).zip(values),
            );
        }
        Ok(Table::from_numbered_columns("residuals", self.row_map.input_row_count(), &columns))
    }
}
