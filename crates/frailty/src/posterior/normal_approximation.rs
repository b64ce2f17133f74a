//! A normal approximation to the posterior, from a ridge-penalised Cox fit.

use clinfit_core::{Error, ErrorKind, Evaluation, Matrix, Newton, Result, kernel::zeros};
use clinfit_survival::risk::Sweep;

use super::priors::DEFAULT_COEFFICIENT_SCALE;
use crate::{distribution::FrailtyDistribution, ordered_rows::OrderedRows};

/// Added to a group's observed and expected event counts, so that their log ratio is finite.
const PSEUDO_COUNT: f64 = 0.5;

/// The approximation that defines the coordinates of NUTS and the initial positions.
#[derive(Debug)]
pub(super) struct NormalApproximation {
    /// The mean of the scaled coefficients and of the baseline parameters.
    pub(super) mean: Vec<f64>,
    /// The transposed Cholesky factor of the coefficients' covariance: row `k` is the derivative
    /// of the coefficients in coordinate `k`.
    pub(super) covariance_factor: Matrix,
    /// The precision of each group's likelihood for its log frailty.
    pub(super) frailty_precisions: Vec<f64>,
    /// Each group's precision times the log frailty that its likelihood alone estimates.
    pub(super) weighted_log_frailties: Vec<f64>,
}

impl NormalApproximation {
    /// The approximation without baseline parameters. `rows` and `observed_events` are in the
    /// order of the risk sets of `sweep`, and `covariate_sds` is in the order of `rows.x`.
    pub(super) fn new(
        rows: &OrderedRows,
        sweep: &mut Sweep,
        observed_events: &[f64],
        covariate_sds: &[f64],
        distribution: FrailtyDistribution,
    ) -> Result<Self> {
        let (mean, covariance_factor) = fit_ridge_model(rows, sweep, covariate_sds)?;
        let observed = rows.sum_by_group(observed_events);
        let expected = rows.sum_by_group(sweep.expected_events());
        let frailty_precisions: Vec<f64> = match distribution {
            FrailtyDistribution::Gamma
            | FrailtyDistribution::InverseGaussian
            | FrailtyDistribution::PositiveStable => observed.clone(),
            FrailtyDistribution::LogNormal => (observed.iter().zip(&expected))
                .map(|(observed, expected)| (2.0 * observed + expected) / 3.0)
                .collect(),
        };
        let weight_log_frailty = |group: usize| {
            let ratio = (observed[group] + PSEUDO_COUNT) / (expected[group] + PSEUDO_COUNT);
            (frailty_precisions[group] + PSEUDO_COUNT) * ratio.ln()
        };
        let weighted_log_frailties = (0..rows.group_count).map(weight_log_frailty).collect();
        Ok(Self { mean, covariance_factor, frailty_precisions, weighted_log_frailties })
    }
}

/// The scaled coefficients of a Cox model without frailty, and the transposed Cholesky factor of
/// their covariance. The default prior is a ridge penalty that keeps them finite under separation.
fn fit_ridge_model(
    rows: &OrderedRows,
    sweep: &mut Sweep,
    covariate_sds: &[f64],
) -> Result<(Vec<f64>, Matrix)> {
    let coefficient_count = covariate_sds.len();
    let log_frailties = vec![0.0; rows.group_count];
    let mut eta = zeros(rows.x.row_count());
    let mut evaluate = |beta: &[f64]| {
        rows.compute_linear_predictor(beta, &log_frailties, true, &mut eta);
        let log_likelihood = sweep.update(&eta);
        let mut evaluation: Evaluation = sweep.compute_derivatives(log_likelihood, &rows.x, None);
        for (j, sd) in covariate_sds.iter().enumerate() {
            let ridge = (sd * rows.x.scales()[j] / DEFAULT_COEFFICIENT_SCALE).powi(2);
            evaluation.value -= 0.5 * ridge * beta[j] * beta[j];
            evaluation.gradient[j] -= ridge * beta[j];
            evaluation.information[(j, j)] += ridge;
        }
        evaluation
    };
    let initial_beta = vec![0.0; coefficient_count];
    let initial_evaluation = evaluate(&initial_beta);
    let solution = Newton::default().maximise(&mut evaluate, initial_beta, initial_evaluation);
    let factor = (solution.evaluation.information.cholesky())
        .and_then(|factor| factor.inverse().cholesky())
        .ok_or_else(|| {
            let problem =
                "no initial position could be computed: the information matrix is singular";
            Error::new(ErrorKind::Convergence, problem).remedy("Check the covariates for outliers")
        })?;
    let transposed =
        Matrix::from_fn(coefficient_count, coefficient_count, |k, j| factor.get_entry(j, k));
    Ok((solution.theta, transposed))
}
