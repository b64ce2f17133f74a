//! Pools Cox and conditional logistic models over imputations.
//!
//! The baseline hazard is pooled as its logarithm at fixed covariates. A prediction is then exactly
//! the mean over imputations of `log(-log S)`, whatever those covariates are.

use std::sync::Arc;

use clinfit_core::{
    Error, Estimate, Fit, Poolable, Result, RubinAccumulator,
    kernel::{axpy, dot},
};

use super::{
    baseline::BaselineHazard, conditional::ConditionalFit, fit::CoxFit, predictor::CoxPredictor,
};

/// Sums over imputations at each time of one baseline. `L` is the log cumulative hazard at the first
/// imputation's centres, and `b` the coefficients, each less its value in that imputation.
struct BaselineSums {
    /// Of `L`.
    log_hazard: Vec<f64>,
    /// Of `L²`.
    squares: Vec<f64>,
    /// For each coefficient, of `L b`.
    products: Vec<Vec<f64>>,
    /// Of the variance of `L` at fixed coefficients.
    variance: Vec<f64>,
    /// For each coefficient, of the negative derivative of `L`.
    slopes: Vec<Vec<f64>>,
    /// Under robust errors, for each coefficient, of its covariance with `L` at fixed coefficients.
    covariances: Vec<Vec<f64>>,
}

impl BaselineSums {
    fn new(first: &BaselineHazard) -> Self {
        let zeros = vec![0.0; first.times.len()];
        Self {
            products: vec![zeros.clone(); first.slopes.len()],
            slopes: vec![zeros.clone(); first.slopes.len()],
            covariances: vec![zeros.clone(); first.covariances.len()],
            log_hazard: zeros.clone(),
            squares: zeros.clone(),
            variance: zeros,
        }
    }

    /// Adds `baseline`, which belongs to `predictor`. `first` is the same stratum's in `first_predictor`.
    fn add_baseline(
        &mut self,
        (predictor, baseline): (&CoxPredictor, &BaselineHazard),
        (first_predictor, first): (&CoxPredictor, &BaselineHazard),
    ) {
        let shifts = subtract_values(&first_predictor.centres, &predictor.centres);
        let log_risk = dot(&shifts, &predictor.estimate.values);
        let deviations =
            subtract_values(&predictor.estimate.values, &first_predictor.estimate.values);
        let inverses = Vec::from_iter(baseline.hazard.iter().map(|hazard| hazard.recip()));
        let ratios =
            baseline.hazard.iter().zip(&first.hazard).map(|(hazard, first)| hazard / first);
        let log_hazard = Vec::from_iter(ratios.map(|ratio| ratio.ln() + log_risk));
        for (index, value) in log_hazard.iter().enumerate() {
            self.log_hazard[index] += value;
            self.squares[index] += value * value;
            self.variance[index] += baseline.variance[index] * inverses[index] * inverses[index];
        }
        let add_relative = |sums: &mut [f64], values: &[f64], shift: f64| {
            for ((sum, value), inverse) in sums.iter_mut().zip(values).zip(&inverses) {
                *sum += value * inverse - shift;
            }
        };
        for j in 0..shifts.len() {
            axpy(deviations[j], &log_hazard, &mut self.products[j]);
            add_relative(&mut self.slopes[j], &baseline.slopes[j], shifts[j]);
        }
        for (sums, values) in self.covariances.iter_mut().zip(&baseline.covariances) {
            add_relative(sums, values, 0.0);
        }
    }

    /// Overwrites the first imputation's `baseline` with the pooled one. `mean_deviations` is the mean
    /// of `b`.
    fn write_pooled(
        &self,
        estimate: &Estimate,
        mean_deviations: &[f64],
        baseline: &mut BaselineHazard,
    ) {
        let Some(imputation) = &estimate.imputation else { return };
        let count = imputation.imputation_count as f64;
        // This turns a second moment about the mean into `1 + 1/m` times a sample covariance.
        let inflation = (count + 1.0) / (count - 1.0);
        let indices = 0..mean_deviations.len();
        baseline.covariances.resize(indices.len(), vec![0.0; baseline.times.len()]);
        for index in 0..baseline.times.len() {
            let mean = self.log_hazard[index] / count;
            let slopes = Vec::from_iter(self.slopes.iter().map(|sums| sums[index] / count));
            let between_covariances = Vec::from_iter(indices.clone().map(|j| {
                inflation * (self.products[j][index] / count - mean * mean_deviations[j])
            }));
            // At fixed coefficients, the log hazard of an imputation is `L + slopes · b`.
            let slope_covariances = imputation.covariance.multiply_vector(&slopes);
            let between_variance = inflation * (self.squares[index] / count - mean * mean)
                + 2.0 * dot(&slopes, &between_covariances)
                + dot(&slopes, &slope_covariances);
            let hazard = baseline.hazard[index] * mean.exp();
            baseline.hazard[index] = hazard;
            baseline.variance[index] =
                hazard * hazard * (self.variance[index] / count + between_variance.max(0.0));
            for j in indices.clone() {
                let within = self.covariances.get(j).map_or(0.0, |sums| sums[index] / count);
                baseline.slopes[j][index] = hazard * slopes[j];
                baseline.covariances[j][index] =
                    hazard * (within + between_covariances[j] + slope_covariances[j]);
            }
        }
    }
}

fn subtract_values(left: &[f64], right: &[f64]) -> Vec<f64> {
    left.iter().zip(right).map(|(left, right)| left - right).collect()
}

/// The running moments of the coefficients and baseline hazards of proportional-hazards models.
#[derive(Default)]
pub struct HazardAccumulator {
    pub(crate) coefficients: RubinAccumulator,
    /// The first predictor with the sums for each of its baselines, or the reason that there is no
    /// pooled predictor.
    baselines: Option<Result<(CoxPredictor, Vec<BaselineSums>)>>,
}

impl HazardAccumulator {
    /// Adds the baselines of the predictor that `build_predictor` returns, whose coefficients must
    /// have been added. A failure prevents only predictions.
    pub(crate) fn add_baselines(&mut self, build_predictor: impl FnOnce() -> Result<CoxPredictor>) {
        let add_predictor = |previous: Option<(CoxPredictor, Vec<BaselineSums>)>| {
            let predictor = build_predictor()?;
            let (first, mut sums) = previous.unwrap_or_else(|| {
                (predictor.clone(), predictor.baselines.iter().map(BaselineSums::new).collect())
            });
            let pairs = predictor.baselines.iter().zip(&first.baselines);
            let has_same_grid = predictor.baselines.len() == first.baselines.len()
                && pairs.clone().all(|(a, b)| a.stratum == b.stratum && a.times == b.times);
            if !has_same_grid {
                return Err(Error::data(
                    "the event times or strata differ among imputations, so there is no pooled \
                     baseline hazard",
                )
                .remedy(
                    "To predict, leave the outcome and strata unimputed, or fit a parametric model",
                ));
            }
            for (sums, (baseline, first_baseline)) in sums.iter_mut().zip(pairs) {
                sums.add_baseline((&predictor, baseline), (&first, first_baseline));
            }
            Ok((first, sums))
        };
        self.baselines = Some(self.baselines.take().transpose().and_then(add_predictor));
    }

    /// The predictor with the pooled `estimate` and baselines.
    pub(crate) fn into_predictor(self, estimate: &Estimate) -> Option<Arc<Result<CoxPredictor>>> {
        let pool_baselines = |(mut predictor, sums): (CoxPredictor, Vec<BaselineSums>)| {
            let mean_deviations = subtract_values(&estimate.values, &predictor.estimate.values);
            for (baseline, sums) in predictor.baselines.iter_mut().zip(sums) {
                sums.write_pooled(estimate, &mean_deviations, baseline);
            }
            CoxPredictor { estimate: estimate.to_predictor_estimate(), ..predictor }
        };
        Some(Arc::new(self.baselines?.map(pool_baselines)))
    }
}

impl Poolable for CoxFit {
    type Accumulator = HazardAccumulator;

    fn accumulate(&self, accumulator: &mut HazardAccumulator) -> Result<()> {
        accumulator.coefficients.add_regression(&self.regression)?;
        accumulator.add_baselines(|| self.predictor());
        Ok(())
    }

    fn apply_pooled(&mut self, accumulator: HazardAccumulator) -> Result<()> {
        self.regression.apply_pooled_estimate(&accumulator.coefficients)?;
        self.imputed_predictor = accumulator.into_predictor(self.estimate());
        Ok(())
    }
}

impl Poolable for ConditionalFit {
    type Accumulator = RubinAccumulator;

    fn accumulate(&self, accumulator: &mut RubinAccumulator) -> Result<()> {
        accumulator.add_regression(self.regression())
    }

    fn apply_pooled(&mut self, accumulator: RubinAccumulator) -> Result<()> {
        self.cox.regression.apply_pooled_estimate(&accumulator)
    }
}
