//! Draws bootstrap resamples of the independent units, as frequencies of the original rows.

use rand::{RngExt, rngs::ChaCha8Rng};
use rand_distr::Binomial;

use crate::{
    data::{Design, SamplingDesign},
    error::Result,
};

/// `design` with the frequencies of one resample of the units of `sampling`.
pub(super) fn draw_resample(
    design: &Design,
    sampling: &SamplingDesign,
    rng: &mut ChaCha8Rng,
) -> Result<Design> {
    let unit_counts = draw_unit_counts(sampling, rng);
    let compute_frequency = |row: usize| {
        let unit = sampling.unit_index(row);
        let frequency = design.frequencies().map_or(1.0, |frequencies| frequencies[row]);
        unit_counts[unit] * (frequency / sampling.multiplicity(unit))
    };
    let frequencies = Vec::from_iter((0..design.row_count()).map(compute_frequency));
    let resample = design.clone().with_frequencies(frequencies)?;
    match design.clusters() {
        // The copies of a subject are independent units, whereas those of a row stay in its
        // cluster. The robust tests of a selection must count each copy of a cluster as a unit.
        Some(clusters) if design.frequencies().is_none() => {
            resample.with_subjects(clusters.clone())
        }
        _ => Ok(resample),
    }
}

/// The number of times that each unit is drawn. Units with several copies give a multinomial draw,
/// generated as conditional binomials.
fn draw_unit_counts(sampling: &SamplingDesign, rng: &mut ChaCha8Rng) -> Vec<f64> {
    let unit_count = sampling.unit_count();
    let mut counts = vec![0.0; unit_count];
    if !sampling.has_multiplicities() {
        for _ in 0..unit_count {
            counts[rng.random_range(0..unit_count)] += 1.0;
        }
        return counts;
    }
    let mut remaining_multiplicity = sampling.independent_count();
    let mut remaining_draw_count = remaining_multiplicity as u64;
    for (unit, count) in counts.iter_mut().enumerate() {
        let multiplicity = sampling.multiplicity(unit);
        let probability = (multiplicity / remaining_multiplicity).min(1.0);
        let drawn_count = Binomial::new(remaining_draw_count, probability)
            .map_or(0, |binomial| rng.sample(binomial));
        remaining_multiplicity -= multiplicity;
        remaining_draw_count -= drawn_count;
        *count = drawn_count as f64;
    }
    counts
}

#[cfg(test)]
mod tests {
    use rand::SeedableRng;

    use super::*;
    use crate::data::{Groups, Variance};

    #[test]
    fn draws_whole_units_and_keeps_their_count() {
        let groups = Groups::new("id", [1, 1, 2, 3, 3, 3, 4, 5]);
        let repeated = Design::new(8).with_frequencies([3, 3, 1, 2, 2, 2, 5, 1].map(f64::from));
        let designs = [
            Design::new(8).with_subjects(groups.clone()),
            Design::new(8).with_clusters(groups.clone()),
            repeated.unwrap().with_subjects(groups),
        ];
        let mut rng = ChaCha8Rng::seed_from_u64(1);
        for design in designs.map(Result::unwrap) {
            let sampling = SamplingDesign::new(&design, Variance::Model);
            for _ in 0..20 {
                let resample = draw_resample(&design, &sampling, &mut rng).unwrap();
                let counts = resample.frequencies().unwrap();
                assert_eq!([counts[0], counts[3], counts[3]], [counts[1], counts[4], counts[5]]);
                let actual = SamplingDesign::new(&resample, Variance::Model).independent_count();
                assert_eq!(actual, sampling.independent_count());
            }
        }
    }
}
