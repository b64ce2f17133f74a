//! Rubin's rules, which combine the estimates of several completed data sets.

use super::regression::Regression;
use crate::{
    error::{Error, Result, format_name_list},
    estimate::{Contrast, Estimate},
    imputation_variance::ImputationVariance,
    kernel::axpy,
    matrix::Matrix,
    options::{Like, Limits},
    vector::add_scaled,
};

/// The running moments of estimates, one from each imputation. Its size does not depend on their
/// number.
///
/// ```
/// use clinfit_core::{Contrast, RubinAccumulator};
///
/// let mut accumulator = RubinAccumulator::default();
/// for estimate in [1.0, 2.0, 3.0] {
///     accumulator.add_contrast(Contrast::new(estimate, 1.0), None)?;
/// }
/// let pooled = accumulator.to_estimate()?.at(0);
/// assert_eq!(pooled.estimate, 2.0);
/// assert!((pooled.std_error.powi(2) - 7.0 / 3.0).abs() < 1e-12);
/// # Ok::<(), clinfit_core::Error>(())
/// ```
#[derive(Debug, Clone, Default)]
pub struct RubinAccumulator {
    moments: Option<Moments>,
    imputation_count: usize,
    /// The sum over imputations of the complete-data degrees of freedom, which may be infinite.
    complete_df_sum: f64,
}

#[derive(Debug, Clone)]
struct Moments {
    /// The mean of the estimates, and the sum of their covariances.
    within: Estimate,
    /// The cross products of the estimates about their mean.
    between: Matrix,
}

impl RubinAccumulator {
    /// Adds one imputation's `estimate`. Its complete-data degrees of freedom are the smaller of
    /// `complete_df` and its own, where `None` is infinite.
    ///
    /// # Errors
    /// If `estimate` is inconsistent, or has other coefficients than the earlier ones.
    pub fn add_estimate(&mut self, estimate: &Estimate, complete_df: Option<f64>) -> Result<()> {
        let size = estimate.values.len();
        let dimensions = [
            estimate.names.len(),
            estimate.covariance.row_count(),
            estimate.covariance.column_count(),
        ];
        if dimensions != [size; 3] {
            return Err(Error::data("the names, values and covariance differ in length"));
        }
        let moments = self.moments.get_or_insert_with(|| Moments {
            within: Estimate {
                reference_df: estimate.reference_df,
                ..Estimate::new(estimate.names.clone(), vec![0.0; size], Matrix::zeros(size, size))
            },
            between: Matrix::zeros(size, size),
        });
        check_same_coefficients(&moments.within.names, &estimate.names)?;
        self.imputation_count += 1;
        let count = self.imputation_count as f64;
        // Welford's update, which has no cancellation.
        let deviation = add_scaled(&estimate.values, &moments.within.values, -1.0);
        axpy(count.recip(), &deviation, &mut moments.within.values);
        moments.between.add_outer_product((count - 1.0) / count, &deviation);
        moments.within.covariance.add_scaled(1.0, &estimate.covariance);
        self.complete_df_sum +=
            complete_df.into_iter().chain(estimate.reference_df).fold(f64::INFINITY, f64::min);
        Ok(())
    }

    /// As [`add_estimate`](Self::add_estimate), for a single quantity.
    ///
    /// # Errors
    /// If an earlier estimate was not added by this method.
    pub fn add_contrast(&mut self, contrast: Contrast, complete_df: Option<f64>) -> Result<()> {
        let variance = Matrix::from_fn(1, 1, |_, _| contrast.std_error.powi(2));
        let estimate = Estimate::new(vec![String::new()], vec![contrast.estimate], variance);
        self.add_estimate(
            &estimate,
            complete_df.into_iter().chain(contrast.reference_df).reduce(f64::min),
        )
    }

    /// Adds the coefficients of one imputation's fit.
    ///
    /// # Errors
    /// If the fit has other coefficients than the earlier ones, or used selection or profile limits.
    pub fn add_regression(&mut self, regression: &Regression) -> Result<()> {
        let options = regression.options();
        if options.selection.is_some() || options.limits != Limits::Wald {
            return Err(Error::option("a fit with selection or profile limits cannot be pooled")
                .remedy("Fit the same terms to each imputation, with Wald limits"));
        }
        self.add_estimate(regression.estimate(), regression.compute_complete_df())
    }

    /// The pooled estimate. Each of its contrasts and tests has its own degrees of freedom.
    ///
    /// # Errors
    /// If fewer than two estimates were added.
    pub fn to_estimate(&self) -> Result<Estimate> {
        let imputation_count = self.imputation_count;
        let Some(Moments { within, between }) =
            self.moments.as_ref().filter(|_| imputation_count > 1)
        else {
            let problem = format!("pooling needs at least 2 imputations, got {imputation_count}");
            return Err(Error::data(problem));
        };
        let count = imputation_count as f64;
        let size = within.values.len();
        let mut added = Matrix::zeros(size, size);
        added.add_scaled((1.0 + count.recip()) / (count - 1.0), between);
        let mut total = added.clone();
        total.add_scaled(count.recip(), &within.covariance);
        let complete_df = Some(self.complete_df_sum / count).filter(|df| df.is_finite());
        let imputation = ImputationVariance { imputation_count, covariance: added, complete_df };
        Ok(Estimate { covariance: total, imputation: Some(imputation), ..within.clone() })
    }
}

fn check_same_coefficients(expected: &[String], actual: &[String]) -> Result<()> {
    if expected == actual {
        return Ok(());
    }
    let is_unshared = |name: &&String| !(expected.contains(name) && actual.contains(name));
    let unshared_names = Vec::from_iter(expected.iter().chain(actual).filter(is_unshared));
    let problem = match unshared_names[..] {
        [] => "the coefficients are in another order than in the first imputation".to_owned(),
        _ => format!("only some imputations estimate {}", format_name_list(unshared_names)),
    };
    Err(Error::data(problem).remedy("Merge rare levels, or drop the term"))
}

impl Regression {
    /// The degrees of freedom that Rubin's rules assume without missing data: the sample size less
    /// the parameters, and at most the independent units of robust errors less 1. Like SAS, they
    /// are infinite, which is `None`.
    pub fn compute_complete_df(&self) -> Option<f64> {
        let mut df = self.criteria.sample_size - self.criteria.parameters as f64;
        if self.is_robust() {
            df = df.min(self.sampling().independent_count() - 1.0);
        }
        (self.options.preset != Some(Like::Sas)).then_some(df.max(1.0))
    }

    /// Whether the estimate is pooled over imputations. The design is then the first imputation's.
    pub fn is_pooled(&self) -> bool {
        self.estimate.imputation.is_some()
    }

    /// Replaces the estimate with the one that `accumulator` pools, and discards the likelihood.
    ///
    /// # Errors
    /// As [`RubinAccumulator::to_estimate`], or if it has other coefficients.
    #[doc(hidden)]
    pub fn apply_pooled_estimate(&mut self, accumulator: &RubinAccumulator) -> Result<()> {
        let estimate = accumulator.to_estimate()?;
        check_same_coefficients(&self.estimate.names, &estimate.names)?;
        let limits = (0..estimate.values.len())
            .map(|index| estimate.at(index).interval(self.options.confidence));
        self.limits = limits.collect::<Result<_>>()?;
        self.estimate = estimate;
        self.discard_likelihood();
        Ok(())
    }
}
