//! Named estimates with their covariance: all that Wald tests and contrasts need.

use serde::{Deserialize, Serialize};

use crate::{
    data::MIN_PREDICTION_CLUSTER_COUNT,
    distribution::{chi_square_sf, f_sf, t_critical_value, two_sided_p_value},
    error::{Error, Result, check_argument_length, check_indices},
    imputation_variance::ImputationVariance,
    kernel::dot,
    matrix::Matrix,
    number_format::{Format, format_interval, format_number, format_p_clause},
};

/// Checks that `confidence` is a valid confidence level.
///
/// # Errors
/// If it is not strictly between 0 and 1.
pub fn check_confidence(confidence: f64) -> Result<()> {
    if confidence > 0.0 && confidence < 1.0 {
        return Ok(());
    }
    Err(Error::option(format!(
        "`confidence` must be in the open interval (0, 1), got {}",
        format_number(confidence)
    ))
    .remedy("For a 95% interval, use 0.95"))
}

/// A test whose statistic is chi-square in large samples.
#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
pub struct Test {
    /// The statistic.
    pub statistic: f64,
    /// Its degrees of freedom.
    pub df: usize,
    /// The probability of a statistic at least as large under the null hypothesis.
    pub p_value: f64,
}

impl Test {
    /// The test with this statistic, which is not estimable with no degrees of freedom.
    pub fn new(statistic: f64, df: usize) -> Self {
        // Rounding can leave a difference of equal likelihoods just below 0.
        let statistic = if df == 0 {
            f64::NAN
        } else if statistic < 0.0 {
            0.0
        } else {
            statistic
        };
        Self { statistic, df, p_value: chi_square_sf(statistic, df as f64) }
    }

    /// The test that `values`, with this covariance, have mean 0.
    #[doc(hidden)]
    pub fn from_quadratic_form(values: &[f64], covariance: &Matrix) -> Self {
        let (statistic, df) = covariance.compute_inverse_quadratic_form(values);
        Self::new(statistic, df)
    }

    /// The same test with the p-value of `f_statistic`, from an F distribution.
    #[must_use]
    pub fn with_f_reference(self, f_statistic: f64, denominator_df: f64) -> Self {
        Self { p_value: f_sf(f_statistic, self.df as f64, denominator_df), ..self }
    }

    /// The Wald test that `values` have mean 0. If `covariance` is estimated with `reference_df`
    /// degrees of freedom, the reference distribution is Hotelling's.
    #[doc(hidden)]
    pub fn from_estimates(values: &[f64], covariance: &Matrix, reference_df: Option<f64>) -> Self {
        let test = Self::from_quadratic_form(values, covariance);
        reference_df.map_or(test, |df| {
            let denominator_df = df - test.df as f64 + 1.0;
            let f_statistic = test.statistic * denominator_df / (df * test.df as f64);
            test.with_f_reference(f_statistic, denominator_df)
        })
    }
}

impl std::fmt::Display for Test {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let statistic = Format::Fixed(2).format_number(self.statistic);
        write!(f, "{statistic} on {} df, {}", self.df, format_p_clause(self.p_value))
    }
}

/// The two limits of an interval. One that is not estimable is NaN.
#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
pub struct Interval {
    /// The lower limit.
    pub low: f64,
    /// The upper limit.
    pub high: f64,
}

impl Interval {
    /// An interval with neither limit estimable.
    pub const UNKNOWN: Self = Self { low: f64::NAN, high: f64::NAN };

    /// `centre` plus and minus `margin`.
    pub fn from_margin(centre: f64, margin: f64) -> Self {
        Self { low: centre - margin, high: centre + margin }
    }

    /// The interval after a monotone `transform`, with its limits in ascending order.
    pub fn map(self, transform: impl Fn(f64) -> f64) -> Self {
        let low = transform(self.low);
        let high = transform(self.high);
        if low > high { Self { low: high, high: low } } else { Self { low, high } }
    }

    /// The limits as rounded text.
    pub fn format_limits(&self, format: Format) -> String {
        format_interval(self.low, self.high, format)
    }
}

/// An estimate with its standard error: a coefficient, or a linear combination of them.
#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
pub struct Contrast {
    /// The estimate.
    pub estimate: f64,
    /// Its standard error.
    pub std_error: f64,
    /// The degrees of freedom of its t reference distribution, or `None` for the normal.
    pub reference_df: Option<f64>,
}

impl Contrast {
    /// An estimate whose reference distribution is normal.
    pub fn new(estimate: f64, std_error: f64) -> Self {
        Self { estimate, std_error, reference_df: None }
    }

    /// The estimate divided by its standard error.
    pub fn statistic(&self) -> f64 {
        self.estimate / self.std_error
    }

    /// The two-sided p-value of the Wald test.
    pub fn p_value(&self) -> f64 {
        let statistic = self.statistic();
        self.reference_df
            .map_or_else(|| two_sided_p_value(statistic), |df| f_sf(statistic.powi(2), 1.0, df))
    }

    /// The Wald interval.
    ///
    /// # Errors
    /// If `confidence` is not between 0 and 1.
    pub fn interval(&self, confidence: f64) -> Result<Interval> {
        check_confidence(confidence)?;
        let margin = t_critical_value(confidence, self.reference_df) * self.std_error;
        Ok(Interval::from_margin(self.estimate, margin))
    }

    /// The exponential of the estimate: an odds, hazard or time ratio.
    pub fn ratio(&self) -> f64 {
        self.estimate.exp()
    }
}

/// Named estimates and their covariance, in the units of the user's columns.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Estimate {
    /// The names.
    pub names: Vec<String>,
    /// The estimates.
    pub values: Vec<f64>,
    /// Their covariance.
    pub covariance: Matrix,
    /// The degrees of freedom of the t reference distribution, or `None` for the normal.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reference_df: Option<f64>,
    /// If `covariance` depends on an estimated variance component: its derivative by that
    /// component, times the component's standard error. Each contrast and test then has its own
    /// degrees of freedom (Satterthwaite, 1946).
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub covariance_deviation: Option<Matrix>,
    /// If it is pooled over imputations, the part of `covariance` that is due to missing data. Each
    /// contrast and test then has its own degrees of freedom.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub imputation: Option<ImputationVariance>,
}

impl Estimate {
    /// Estimates whose reference distribution is normal.
    pub fn new(names: Vec<String>, values: Vec<f64>, covariance: Matrix) -> Self {
        Self {
            names,
            values,
            covariance,
            reference_df: None,
            covariance_deviation: None,
            imputation: None,
        }
    }

    /// Estimates that have no valid covariance, as those of a penalised fit. Their covariance
    /// matrix is empty and has 0 degrees of freedom, and their errors and limits are NaN.
    pub fn without_covariance(names: Vec<String>, values: Vec<f64>) -> Self {
        Self { reference_df: Some(0.0), ..Self::new(names, values, Matrix::default()) }
    }

    /// Whether it was not made by [`without_covariance`](Self::without_covariance).
    pub fn has_covariance(&self) -> bool {
        self.reference_df != Some(0.0) || self.covariance.row_count() > 0
    }

    /// The contrast with this `estimate`, whose variance `project` extracts from a covariance.
    fn build_contrast(&self, estimate: f64, project: impl Fn(&Matrix) -> f64) -> Contrast {
        if !self.has_covariance() {
            return Contrast::new(estimate, f64::NAN);
        }
        let variance = project(&self.covariance);
        let reference_df = (self.covariance_deviation.as_ref())
            .and_then(|deviation| {
                compute_satterthwaite_df(1, (project(deviation) / variance).powi(2))
            })
            .or(self.reference_df);
        let reference_df = self.imputation.as_ref().map_or(reference_df, |imputation| {
            imputation.compute_df(project(&imputation.covariance) / variance)
        });
        Contrast { estimate, std_error: variance.sqrt(), reference_df }
    }

    /// The Wald test that `values` have mean 0, where `project` extracts their covariance.
    pub(crate) fn test_combinations(
        &self,
        values: &[f64],
        project: impl Fn(&Matrix) -> Matrix,
    ) -> Test {
        if !self.has_covariance() {
            return Test::new(f64::NAN, 0);
        }
        if let Some(test) = self.test_pooled_combinations(values, &project) {
            return test.to_test();
        }
        let covariance = project(&self.covariance);
        let test = Test::from_estimates(values, &covariance, self.reference_df);
        let compute_denominator_df = || {
            let deviation = project(self.covariance_deviation.as_ref()?);
            let scaled_deviation = covariance.cholesky()?.inverse().compute_sandwich(&deviation);
            let trace = (0..values.len()).map(|i| dot(scaled_deviation.row(i), deviation.row(i)));
            compute_satterthwaite_df(test.df, trace.sum())
        };
        compute_denominator_df()
            .map_or(test, |df| test.with_f_reference(test.statistic / test.df as f64, df))
    }

    /// The multiple of a standard error that gives a two-sided interval.
    pub fn critical_value(&self, confidence: f64) -> f64 {
        if self.has_covariance() { t_critical_value(confidence, self.compute_shared_df()) } else { f64::NAN }
    }

    /// Whether it comes from enough independent units for the limits of a prediction.
    pub fn has_prediction_limits(&self) -> bool {
        self.reference_df.is_none_or(|df| df + 1.0 >= MIN_PREDICTION_CLUSTER_COUNT as f64)
    }

    /// As [`critical_value`](Self::critical_value), or NaN if a prediction has no limits.
    pub fn prediction_critical_value(&self, confidence: f64) -> f64 {
        if self.has_prediction_limits() { self.critical_value(confidence) } else { f64::NAN }
    }

    /// The index of the coefficient called `name`.
    ///
    /// # Errors
    /// If there is none.
    pub fn find_coefficient(&self, name: &str) -> Result<usize> {
        let index = self.names.iter().position(|known| known == name);
        index.ok_or_else(|| Error::unknown_name("coefficient", name, &self.names))
    }

    /// The coefficient at `index`.
    ///
    /// # Panics
    /// If `index` is out of range. [`get_coefficient`](Self::get_coefficient) returns an error
    /// instead.
    pub fn at(&self, index: usize) -> Contrast {
        self.build_contrast(self.values[index], |covariance| covariance[(index, index)])
    }

    /// The coefficient at `index`.
    ///
    /// # Errors
    /// If `index` is out of range.
    pub fn get_coefficient(&self, index: usize) -> Result<Contrast> {
        self.check_coefficient_indices(&[index])?;
        Ok(self.at(index))
    }

    /// The linear combination of the coefficients with these `weights`.
    ///
    /// # Errors
    /// If there is not one finite weight for each coefficient.
    pub fn compute_contrast(&self, weights: &[f64]) -> Result<Contrast> {
        self.check_weights(weights)?;
        Ok(self.compute_contrast_unchecked(weights))
    }

    /// The sum of the coefficients, each times its weight.
    #[doc(hidden)]
    pub fn compute_contrast_unchecked(&self, weights: &[f64]) -> Contrast {
        self.build_contrast(dot(weights, &self.values), |covariance| {
            covariance.quadratic_form(weights).max(0.0)
        })
    }

    /// The sum of the named coefficients, each times its weight.
    ///
    /// # Errors
    /// If a name is unknown or a weight is not finite.
    pub fn contrast(&self, weights: &[(&str, f64)]) -> Result<Contrast> {
        let mut dense_weights = vec![0.0; self.values.len()];
        for &(name, weight) in weights {
            check_finite_weight(name, weight)?;
            dense_weights[self.find_coefficient(name)?] += weight;
        }
        self.compute_contrast(&dense_weights)
    }

    /// The joint Wald test that the coefficients at `indices` are 0.
    ///
    /// # Errors
    /// If an index is out of range.
    pub fn compute_wald_test(&self, indices: &[usize]) -> Result<Test> {
        self.check_coefficient_indices(indices)?;
        Ok(self.compute_wald_test_unchecked(indices))
    }

    /// The joint Wald test that the coefficients at `indices` are 0.
    #[doc(hidden)]
    pub fn compute_wald_test_unchecked(&self, indices: &[usize]) -> Test {
        let values: Vec<f64> = indices.iter().map(|&j| self.values[j]).collect();
        self.test_combinations(&values, |covariance| covariance.select_submatrix_unchecked(indices))
    }

    /// The lengths that must equal the number of coefficients.
    fn iter_dimensions(&self) -> impl Iterator<Item = usize> {
        let matrices = [&self.covariance].into_iter().chain(&self.covariance_deviation);
        matrices
            .chain(self.imputation.as_ref().map(|imputation| &imputation.covariance))
            .filter(|_| self.has_covariance())
            .flat_map(|matrix| [matrix.row_count(), matrix.column_count()])
            .chain([self.names.len()])
    }

    /// Checks that the public fields have matching dimensions, and that `indices` are in range.
    pub(crate) fn check_coefficient_indices(&self, indices: &[usize]) -> Result<()> {
        for length in self.iter_dimensions() {
            check_argument_length("estimate", length, self.values.len())?;
        }
        check_indices("coefficient", indices.iter().copied(), self.values.len())
    }

    /// Checks that `weights` has one finite value for each coefficient.
    pub(crate) fn check_weights(&self, weights: &[f64]) -> Result<()> {
        self.check_coefficient_indices(&[])?;
        check_argument_length("weights", weights.len(), self.values.len())?;
        for (name, &weight) in self.names.iter().zip(weights) {
            check_finite_weight(name, weight)?;
        }
        Ok(())
    }

    /// Whether the names, estimates and covariance have matching dimensions, and no variance is
    /// negative. Check this after deserialising.
    pub fn is_consistent(&self) -> bool {
        self.iter_dimensions().all(|length| length == self.values.len())
            && self.covariance.diagonal().iter().all(|&variance| variance >= 0.0)
    }
}

/// The denominator degrees of freedom for `contrast_count` contrasts, or `None` if the reference is
/// as good as normal. `relative_variance` is `tr((V⁻¹ D)²)`, for their covariance `V` and its
/// deviation `D`.
fn compute_satterthwaite_df(contrast_count: usize, relative_variance: f64) -> Option<f64> {
    const MAX_DF: f64 = 1e6;
    let df = 2.0 * contrast_count as f64 / relative_variance;
    (df < MAX_DF).then(|| df.max(1.0))
}

fn check_finite_weight(name: &str, weight: f64) -> Result<()> {
    if weight.is_finite() {
        return Ok(());
    }
    Err(Error::option(format!(
        "the weight of `{name}` must be finite, got {}",
        format_number(weight)
    )))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn create_estimate() -> Estimate {
        let covariance = vec![vec![9.0, 0.0], vec![0.0, 16.0]].try_into().unwrap();
        Estimate::new(vec!["age".into(), "dose".into()], vec![3.0, 8.0], covariance)
    }

    #[test]
    fn satterthwaite_df_are_those_of_a_scaled_chi_square_covariance() {
        // A variance with 8 degrees of freedom has a standard deviation of half its mean.
        let build_estimate = |dose_deviation: f64| {
            let deviation = vec![vec![4.5, 0.0], vec![0.0, dose_deviation]].try_into().unwrap();
            Estimate { covariance_deviation: Some(deviation), ..create_estimate() }
        };
        assert_eq!(build_estimate(0.0).at(0).reference_df, Some(8.0));
        assert_eq!(build_estimate(0.0).at(1).reference_df, None);
        // The survival function of F(2, 8) is `(1 + f / 4)⁻⁴`, and `f` is 2.5.
        let test = build_estimate(8.0).compute_wald_test(&[0, 1]).unwrap();
        assert!((test.p_value - 1.625f64.powi(-4)).abs() < 1e-12);
    }

    #[test]
    fn contrast_and_wald_test_match_closed_forms() {
        let estimate = create_estimate();
        assert_eq!(estimate.get_coefficient(1), Ok(Contrast::new(8.0, 4.0)));
        assert_eq!(estimate.compute_contrast(&[-1.0, 1.0]), Ok(Contrast::new(5.0, 5.0)));
        let test = estimate.compute_wald_test(&[0, 1]).unwrap();
        assert!((test.p_value - (-2.5f64).exp()).abs() < 1e-12);
    }

    #[test]
    fn rejects_invalid_indices_weights_and_dimensions() {
        let estimate = create_estimate();
        assert!(estimate.get_coefficient(2).is_err());
        assert!(estimate.compute_wald_test(&[0, 2]).is_err());
        for weights in [&[1.0][..], &[1.0; 3], &[1.0, f64::NAN]] {
            assert!(estimate.compute_contrast(weights).is_err());
        }
        let inconsistent = Estimate { covariance: Matrix::identity(1), ..estimate };
        assert!(inconsistent.get_coefficient(1).is_err());
    }
}
