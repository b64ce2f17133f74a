//! The tests and diagnostics of an estimate that is pooled over imputations.

use serde::Serialize;

use crate::{
    error::Result,
    estimate::{Estimate, Test},
    imputation_variance::ImputationVariance,
    kernel::dot,
    matrix::Matrix,
};

/// The D1 test: the Wald test of estimates that are pooled over imputations.
#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
pub struct PooledTest {
    /// The F statistic.
    pub f_statistic: f64,
    /// Its numerator degrees of freedom.
    pub df: usize,
    /// Its denominator degrees of freedom, which may be infinite.
    pub denominator_df: f64,
}

impl PooledTest {
    /// The test with its p-value, and with `df` times the F statistic as its statistic.
    pub fn to_test(self) -> Test {
        Test::new(self.df as f64 * self.f_statistic, self.df)
            .with_f_reference(self.f_statistic, self.denominator_df)
    }
}

impl Estimate {
    /// The estimate of the coefficients at `indices`, as for pooling some of a model's.
    ///
    /// # Errors
    /// If an index is out of range.
    pub fn select_coefficients(&self, indices: &[usize]) -> Result<Self> {
        self.check_coefficient_indices(indices)?;
        let select = |matrix: &Matrix| matrix.select_submatrix_unchecked(indices);
        Ok(Self {
            names: indices.iter().map(|&j| self.names[j].clone()).collect(),
            values: indices.iter().map(|&j| self.values[j]).collect(),
            covariance: select(&self.covariance),
            reference_df: self.reference_df,
            covariance_deviation: self.covariance_deviation.as_ref().map(select),
            imputation: self.imputation.as_ref().map(|imputation| ImputationVariance {
                covariance: select(&imputation.covariance),
                ..*imputation
            }),
        })
    }

    /// The D1 test that the coefficients at `indices` are 0, or `None` if the estimate is not
    /// pooled or an index is out of range.
    pub fn compute_pooled_test(&self, indices: &[usize]) -> Option<PooledTest> {
        self.check_coefficient_indices(indices).ok()?;
        let values = Vec::from_iter(indices.iter().map(|&j| self.values[j]));
        self.test_pooled_combinations(&values, |matrix| matrix.select_submatrix_unchecked(indices))
    }

    /// The D1 test that `values` have mean 0, where `project` extracts their covariance.
    pub(crate) fn test_pooled_combinations(
        &self,
        values: &[f64],
        project: impl Fn(&Matrix) -> Matrix,
    ) -> Option<PooledTest> {
        let imputation = self.imputation.as_ref()?;
        let added = project(&imputation.covariance);
        let mut within = project(&self.covariance);
        within.add_scaled(-1.0, &added);
        // A robust covariance is singular if there are fewer clusters than contrasts.
        let indices =
            within.find_independent_columns(&Vec::from_iter(0..values.len()), &within.diagonal());
        let df = indices.len();
        let factor = within.select_submatrix_unchecked(&indices).cholesky().filter(|_| df > 0);
        let Some(inverse) = factor.map(|factor| factor.inverse()) else {
            return Some(PooledTest { f_statistic: f64::NAN, df, denominator_df: f64::NAN });
        };
        let added = added.select_submatrix_unchecked(&indices);
        let values = Vec::from_iter(indices.iter().map(|&j| values[j]));
        let trace: f64 = (0..df).map(|j| dot(inverse.row(j), added.row(j))).sum();
        let increase = trace.max(0.0) / df as f64;
        let mut f_statistic = inverse.quadratic_form(&values) / (df as f64 * (1.0 + increase));
        let mut denominator_df = imputation.compute_denominator_df(df, increase);
        // With few clusters, the test is no less conservative than Hotelling's on complete data.
        if let Some(reference_df) = self.reference_df {
            let hotelling_df = reference_df - df as f64 + 1.0;
            f_statistic *= hotelling_df / reference_df;
            denominator_df = denominator_df.min(hotelling_df);
        }
        Some(PooledTest { f_statistic, df, denominator_df })
    }

    /// The fraction of missing information of the coefficient at `index`, or `None` if the estimate
    /// is not pooled or `index` is out of range.
    pub fn compute_missing_information(&self, index: usize) -> Option<f64> {
        let df = self.get_coefficient(index).ok()?.reference_df.unwrap_or(f64::INFINITY);
        let cell = (index, index);
        let fraction = self.imputation.as_ref()?.covariance[cell] / self.covariance[cell];
        Some(fraction + 2.0 * (1.0 - fraction) / (df + 3.0))
    }

    /// The estimate for a predictor, in which every contrast has the degrees of freedom of the
    /// coefficient with the most missing information.
    ///
    /// A predictor is saved and shared. If one patient is incomplete, the covariance between
    /// imputations has rank 1, and its direction gives that patient's covariates.
    #[doc(hidden)]
    pub fn to_predictor_estimate(&self) -> Self {
        let mut estimate = self.clone();
        if let Some(imputation) = &mut estimate.imputation {
            let pairs =
                imputation.covariance.diagonal().into_iter().zip(self.covariance.diagonal());
            let max_fraction = pairs.map(|(added, total)| added / total).fold(0.0, f64::max);
            imputation.covariance = Matrix::zeros(self.values.len(), self.values.len());
            imputation.covariance.add_scaled(max_fraction, &self.covariance);
        }
        estimate
    }

    /// The degrees of freedom of every prediction. For a pooled estimate they are the smallest of
    /// any coefficient.
    pub(crate) fn compute_shared_df(&self) -> Option<f64> {
        if self.imputation.is_none() || !self.is_consistent() {
            return self.reference_df;
        }
        (0..self.values.len()).filter_map(|index| self.at(index).reference_df).reduce(f64::min)
    }
}
