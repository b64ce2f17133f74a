//! Standardised differences between groups.

use super::statistics::Summary;

/// The mean and the maximum, over the pairs of `groups`, of the absolute standardised difference. Both
/// are NaN if there is no pair, or if a group has too few values.
pub(super) fn summarise_differences(groups: &[Summary]) -> [f64; 2] {
    let pairs = (0..groups.len()).flat_map(|a| (0..a).map(move |b| (a, b)));
    let differences =
        Vec::from_iter(pairs.map(|(a, b)| compute_difference(&groups[a], &groups[b])));
    let mean = differences.iter().sum::<f64>() / differences.len() as f64;
    [mean, if mean.is_nan() { mean } else { differences.into_iter().fold(0.0, f64::max) }]
}

fn compute_difference(a: &Summary, b: &Summary) -> f64 {
    match a.numeric.zip(b.numeric) {
        Some((a, b)) if a.mean == b.mean => 0.0,
        Some((a, b)) => (a.mean - b.mean).abs() / (0.5 * (a.sd * a.sd + b.sd * b.sd)).sqrt(),
        None if a.count == 0.0 || b.count == 0.0 => f64::NAN,
        None => compute_multinomial_difference(&a.compute_fractions(), &b.compute_fractions()),
    }
}

/// The Mahalanobis distance between the fractions `p` and `q`, under the mean of their multinomial
/// covariances (Yang and Dalton, 2012). It is infinite if they share no level.
///
/// With `m = (p + q) / 2` and `d = p - q`, that covariance is `diag(m) - m m' - d d' / 4`. The
/// Sherman-Morrison formula then gives the squared distance `c / (1 - c / 4)`, where `c = Σ d² / m`.
fn compute_multinomial_difference(p: &[f64], q: &[f64]) -> f64 {
    let mut chi_square = 0.0;
    // This is `1 - c / 4`, without cancellation.
    let mut overlap = 0.0;
    for (p, q) in p.iter().zip(q).filter(|(p, q)| *p + *q > 0.0) {
        chi_square += 2.0 * (p - q).powi(2) / (p + q);
        overlap += 2.0 * p * q / (p + q);
    }
    (chi_square / overlap).sqrt()
}
