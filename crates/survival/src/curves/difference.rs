//! The difference between two groups' estimates.

use clinfit_core::{Contrast, SamplingDesign};

/// An estimate, with each unit's influence on it if its error is robust.
pub(crate) type InfluencedEstimate = (Contrast, Vec<f64>);

/// `estimate` minus `reference`, with the covariance from units that have rows in both groups. It is
/// NaN if the influences are not those of `sampling`.
pub(crate) fn subtract_estimates(
    sampling: &SamplingDesign,
    (estimate, influences): &InfluencedEstimate,
    (reference, reference_influences): &InfluencedEstimate,
) -> Contrast {
    let is_foreign = |values: &[f64]| !values.is_empty() && values.len() != sampling.unit_count();
    if is_foreign(influences) || is_foreign(reference_influences) {
        return Contrast::new(f64::NAN, f64::NAN);
    }
    let pairs = influences.iter().zip(reference_influences).enumerate();
    let covariance: f64 = pairs.map(|(unit, (a, b))| a * b / sampling.multiplicity(unit)).sum();
    let variances = [estimate.std_error.powi(2), reference.std_error.powi(2)];
    let variance = variances[0] + variances[1] - 2.0 * covariance;
    // Independent groups have Satterthwaite's degrees of freedom.
    let combine_df = |(a, b): (f64, f64)| match covariance {
        0.0 => variance.powi(2) / (variances[0].powi(2) / a + variances[1].powi(2) / b),
        _ => a.min(b),
    };
    Contrast {
        estimate: estimate.estimate - reference.estimate,
        std_error: variance.abs().sqrt(),
        reference_df: estimate.reference_df.zip(reference.reference_df).map(combine_df),
    }
}
