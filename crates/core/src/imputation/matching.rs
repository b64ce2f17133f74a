//! Predictive mean matching, which imputes a number by copying it from a similar row.

use std::{collections::HashMap, ops::Range};

use rand::{RngExt, rngs::ChaCha8Rng};
use rand_distr::ChiSquared;

use super::draw::draw_coefficients;
use crate::{
    error::{Error, Result},
    kernel::{Covariates, SortedRow, Values, dot, sort_rows, zeros},
};

/// The number of nearest donors among which one is drawn.
const DONOR_POOL_SIZE: usize = 5;

/// The rows in which a variable is observed and missing.
#[derive(Debug, Clone)]
pub(super) struct MissingPattern {
    pub(super) observed_rows: Vec<u32>,
    pub(super) missing_rows: Vec<u32>,
    /// 1 in each observed row, and otherwise 0.
    pub(super) observed_indicator: Vec<f64>,
}

/// The donor of each missing row of `target`, by linear regression on `predictors`.
pub(super) fn match_donors(
    predictors: Vec<Values>,
    target: &Values,
    pattern: &MissingPattern,
    rng: &mut ChaCha8Rng,
) -> Result<Vec<u32>> {
    let row_count = target.len();
    let target_index = predictors.len();
    let columns = Vec::from_iter(predictors.iter().chain([target]).cloned());
    let gram = Covariates::unscaled(row_count, columns).compute_gram(&pattern.observed_indicator);
    let observed_count = pattern.observed_rows.len();
    let independent =
        gram.find_independent_columns(&Vec::from_iter(0..target_index), &gram.diagonal());
    let residual_df = observed_count as f64 - independent.len() as f64;
    let chi_square = ChiSquared::new(residual_df).map_err(|_| {
        Error::data(format!(
            "{observed_count} observed values are too few for an imputation model with \
             {target_index} coefficients"
        ))
        .remedy("Drop the column, or use fewer covariates")
    })?;
    let factor = gram.select_submatrix_unchecked(&independent).cholesky().ok_or_else(|| {
        Error::data("the predictors of its imputation model are nearly collinear")
            .remedy("Drop a redundant covariate or auxiliary column")
    })?;
    let products = Vec::from_iter(independent.iter().map(|&j| gram[(target_index, j)]));
    let coefficients = factor.solve(&products);
    let residual_sum =
        (gram[(target_index, target_index)] - dot(&coefficients, &products)).max(0.0);
    let scale = (residual_sum / rng.sample(chi_square)).sqrt();
    let drawn_coefficients = draw_coefficients(&coefficients, &factor, scale, rng);

    let columns = independent.iter().map(|&j| predictors[j].clone()).collect();
    let x = Covariates::unscaled(row_count, columns);
    let mut predictions = zeros(row_count);
    x.compute_linear_predictor(&coefficients, None, &mut predictions);
    let fitted = Vec::from_iter(pattern.observed_rows.iter().map(|&row| predictions[row as usize]));
    let mut sampler = DonorSampler::new(sort_rows(&fitted, |index| pattern.observed_rows[index]));
    x.compute_linear_predictor(&drawn_coefficients, None, &mut predictions);
    let donors =
        pattern.missing_rows.iter().map(|&row| sampler.draw_donor(predictions[row as usize], rng));
    Ok(donors.collect())
}

/// Draws donors by their fitted values.
struct DonorSampler {
    /// The fitted values in ascending order, each tagged with its row.
    donors: Vec<SortedRow>,
    /// The earlier draws from each large group of tied donors, by the group's first position.
    tied_draws: HashMap<usize, Vec<u32>>,
}

impl DonorSampler {
    fn new(donors: Vec<SortedRow>) -> Self {
        Self { donors, tied_draws: HashMap::new() }
    }

    /// The position of the donor that is nearest to `value` after `rank` others.
    fn find_nearest(&self, value: f64, rank: usize) -> usize {
        let mut high = self.donors.partition_point(|donor| donor.value < value);
        let mut low = high;
        let mut position = 0;
        for _ in 0..=rank {
            let is_lower_nearer = high == self.donors.len()
                || (low > 0
                    && value - self.donors[low - 1].value < self.donors[high].value - value);
            if is_lower_nearer {
                low -= 1;
                position = low;
            } else {
                position = high;
                high += 1;
            }
        }
        position
    }

    /// The positions of the donors whose fitted value equals that at `position`.
    fn find_ties(&self, position: usize) -> Range<usize> {
        let value = self.donors[position].value;
        let is_tied = |other: usize| self.donors.get(other).is_some_and(|d| d.value == value);
        if !is_tied(position.wrapping_sub(1)) && !is_tied(position + 1) {
            return position..position + 1;
        }
        self.donors.partition_point(|donor| donor.value < value)
            ..self.donors.partition_point(|donor| donor.value <= value)
    }

    /// The row of one of the donors nearest to `value`, with ties broken at random.
    fn draw_donor(&mut self, value: f64, rng: &mut ChaCha8Rng) -> u32 {
        let rank = rng.random_range(0..DONOR_POOL_SIZE.min(self.donors.len()));
        let ties = self.find_ties(self.find_nearest(value, rank));
        if ties.len() <= DONOR_POOL_SIZE {
            return self.donors[rng.random_range(ties)].tag;
        }
        // With discrete predictors, the draw of the coefficients seldom changes the group, so it
        // adds no uncertainty. A Pólya urn does: it is the Bayesian bootstrap of the group.
        let draws = self.tied_draws.entry(ties.start).or_default();
        let index = rng.random_range(0..ties.len() + draws.len());
        let row = match index.checked_sub(ties.len()) {
            Some(draw_index) => draws[draw_index],
            None => self.donors[ties.start + index].tag,
        };
        draws.push(row);
        row
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use rand::SeedableRng;

    use super::*;

    fn collect_donors(fitted: &[f64], value: f64) -> Vec<u32> {
        let mut rng = ChaCha8Rng::seed_from_u64(1);
        let draw_first_donor =
            |_| DonorSampler::new(sort_rows(fitted, |row| row as u32)).draw_donor(value, &mut rng);
        Vec::from_iter(BTreeSet::from_iter((0..500).map(draw_first_donor)))
    }

    #[test]
    fn draws_from_the_five_nearest_donors() {
        let fitted = [0.0, 1.0, 2.0, 3.0, 4.0, 5.0, 6.0, 7.0, 100.0];
        assert_eq!(collect_donors(&fitted, 3.1), [1, 2, 3, 4, 5]);
        assert_eq!(collect_donors(&fitted, -9.0), [0, 1, 2, 3, 4]);
        assert_eq!(collect_donors(&fitted, 1e3), [4, 5, 6, 7, 8]);
        assert_eq!(collect_donors(&fitted[..2], 0.5), [0, 1]);
    }

    #[test]
    fn draws_from_every_tied_donor() {
        let fitted = [[0.0; 8], [9.0; 8]].concat();
        assert_eq!(collect_donors(&fitted, 1.0), Vec::from_iter(0..8));
    }
}
