//! The variance that imputation adds to an estimate, and the degrees of freedom that follow from it.

use serde::{Deserialize, Serialize};

use crate::matrix::Matrix;

/// The part of a pooled covariance that is due to missing data.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ImputationVariance {
    /// The number of imputations, `m`.
    pub imputation_count: usize,
    /// The covariance between imputations, times `1 + 1/m`.
    pub covariance: Matrix,
    /// The degrees of freedom without missing data, or `None` if they are infinite.
    pub complete_df: Option<f64>,
}

impl ImputationVariance {
    /// Barnard and Rubin's (1999) degrees of freedom, for a contrast of whose variance
    /// `missing_fraction` is due to missing data. They are `None` if infinite.
    pub fn compute_df(&self, missing_fraction: f64) -> Option<f64> {
        // The fraction is NaN for a contrast with no variance.
        let fraction = missing_fraction.max(0.0);
        let between_term = fraction * fraction / (self.imputation_count as f64 - 1.0);
        let within_term =
            self.complete_df.map_or(0.0, |df| (adjust_complete_df(df) * (1.0 - fraction)).recip());
        Some((between_term + within_term).recip()).filter(|df| df.is_finite())
    }

    /// The denominator degrees of freedom of the D1 test of `contrast_count` contrasts, whose mean
    /// relative increase in variance is `increase`: Reiter's (2007) where they are defined, and
    /// otherwise those of Li, Raghunathan and Rubin (1991). They may be infinite.
    pub(crate) fn compute_denominator_df(&self, contrast_count: usize, increase: f64) -> f64 {
        if contrast_count == 1 {
            return self.compute_df(increase / (1.0 + increase)).unwrap_or(f64::INFINITY);
        }
        let k = contrast_count as f64;
        let t = k * (self.imputation_count as f64 - 1.0);
        if t <= 4.0 {
            return 0.5 * t * (1.0 + k.recip()) * (1.0 + increase.recip()).powi(2);
        }
        let large_sample_df = 4.0 + (t - 4.0) * (1.0 + (1.0 - 2.0 / t) / increase).powi(2);
        let Some(v) = self.complete_df.map(adjust_complete_df) else { return large_sample_df };
        let a = increase * t / (t - 2.0);
        let p = v - 2.0 * (1.0 + a);
        let q = v - 4.0 * (1.0 + a);
        if q <= 0.0 {
            return large_sample_df;
        }
        let second_order_terms = p / ((1.0 + a).powi(2) * q)
            + 8.0 * p / ((1.0 + a) * q * q)
            + 4.0 / ((1.0 + a) * q)
            + 4.0 / (p * q)
            + 16.0 * p / q.powi(3)
            + 8.0 / (q * q);
        4.0 + (q.recip() + a * a / (t - 4.0) * second_order_terms).recip()
    }
}

/// The pooled degrees of freedom when no information is missing.
fn adjust_complete_df(df: f64) -> f64 {
    df * (df + 1.0) / (df + 3.0)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn create_variance(complete_df: Option<f64>) -> ImputationVariance {
        ImputationVariance { imputation_count: 5, covariance: Matrix::identity(1), complete_df }
    }

    #[test]
    fn degrees_of_freedom_match_closed_forms() {
        assert_eq!(create_variance(None).compute_df(0.5), Some(16.0));
        assert_eq!(create_variance(None).compute_df(0.0), None);
        // With 9 complete-data df, the observed-data df are 7.5 times the observed fraction.
        let actual = create_variance(Some(9.0)).compute_df(0.5).unwrap();
        assert!((actual - 1.0 / (1.0 / 16.0 + 1.0 / 3.75)).abs() < 1e-12);
    }

    #[test]
    fn denominator_df_without_missing_information_are_those_of_complete_data() {
        assert!((create_variance(Some(9.0)).compute_denominator_df(3, 0.0) - 7.5).abs() < 1e-12);
        assert_eq!(create_variance(None).compute_denominator_df(3, 0.0), f64::INFINITY);
    }
}
