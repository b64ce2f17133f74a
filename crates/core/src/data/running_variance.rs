//! The robust variance of a cumulative statistic at each time, in one pass over the rows.

use super::sampling::SamplingDesign;
use crate::kernel::add_compensated;

/// The second moments of a state of `N` values that each unit has.
///
/// If a unit's influence is a linear form in its state, with coefficients that are common to all
/// units, these moments give the variance without a pass over the units.
#[derive(Debug)]
#[doc(hidden)]
pub struct RunningMoments<'a, const N: usize> {
    sampling: &'a SamplingDesign,
    unit_states: Vec<[f64; N]>,
    /// The lower triangle of the sum of the states' outer products, with each rounding error.
    moments: [[[f64; 2]; N]; N],
}

impl<'a, const N: usize> RunningMoments<'a, N> {
    /// The moments when every state is 0.
    pub fn new(sampling: &'a SamplingDesign) -> Self {
        let unit_states = vec![[0.0; N]; sampling.unit_count()];
        Self { sampling, unit_states, moments: [[[0.0; 2]; N]; N] }
    }

    /// Returns to the state of [`new`](Self::new), given every row that was updated since.
    pub fn reset(&mut self, rows: impl Iterator<Item = usize>) {
        for row in rows {
            self.unit_states[self.sampling.unit_index(row)] = [0.0; N];
        }
        self.moments = [[[0.0; 2]; N]; N];
    }

    /// Applies `update` to the state of the unit of `row`.
    #[inline]
    fn map_state(&mut self, row: usize, update: impl FnOnce([f64; N]) -> [f64; N]) {
        let unit = self.sampling.unit_index(row);
        let factor = 1.0 / self.sampling.multiplicity(unit);
        let old = self.unit_states[unit];
        let new = update(old);
        self.unit_states[unit] = new;
        for (state, sign) in [(old, -factor), (new, factor)] {
            for i in 0..N {
                for j in 0..=i {
                    add_compensated(&mut self.moments[i][j], sign * (state[i] * state[j]));
                }
            }
        }
    }

    /// Adds `change` to the state of the unit of `row`.
    #[inline]
    pub fn update_row(&mut self, row: usize, change: [f64; N]) {
        self.map_state(row, |state| std::array::from_fn(|i| state[i] + change[i]));
    }

    fn get_moment(&self, i: usize, j: usize) -> f64 {
        let [sum, error] = self.moments[i.max(j)][i.min(j)];
        sum + error
    }

    /// The sum over independent units of the squared product of their state with `coefficients`.
    /// It has no correction.
    pub fn compute_variance(&self, coefficients: [f64; N]) -> f64 {
        let multiply_row =
            |i: usize| (0..N).map(|j| self.get_moment(i, j) * coefficients[j]).sum::<f64>();
        (0..N).map(|i| coefficients[i] * multiply_row(i)).sum::<f64>().clamp(0.0, f64::INFINITY)
    }
}

/// [`RunningMoments`] for an influence `offset - exposure * expected`, where `expected` is common to
/// all units and `exposure` is the unit's weight at risk.
#[derive(Debug)]
#[doc(hidden)]
pub struct RunningVariance<'a> {
    /// The state is the offset and the exposure.
    moments: RunningMoments<'a, 2>,
    expected: f64,
}

impl<'a> RunningVariance<'a> {
    /// The state before any row is at risk.
    pub fn new(sampling: &'a SamplingDesign) -> Self {
        Self { moments: RunningMoments::new(sampling), expected: 0.0 }
    }

    /// Returns to the state of [`new`](Self::new), given every row that was updated since.
    pub fn reset(&mut self, rows: impl Iterator<Item = usize>) {
        self.moments.reset(rows);
        self.expected = 0.0;
    }

    /// Subtracts `increment` times its exposure from the influence of every unit.
    pub fn add_expected(&mut self, increment: f64) {
        self.expected += increment;
    }

    /// Adds `influence` to the influence of the unit of `row`, and `exposure` to its subsequent
    /// exposure.
    pub fn update_row(&mut self, row: usize, influence: f64, exposure: f64) {
        let expected = self.expected;
        self.moments
            .map_state(row, |old| [old[0] + influence + exposure * expected, old[1] + exposure]);
    }

    /// The influence of each unit so far.
    pub fn iter_influences(&self) -> impl Iterator<Item = f64> {
        self.moments.unit_states.iter().map(|[offset, exposure]| offset - exposure * self.expected)
    }

    /// The sum over independent units of their squared influence so far. It has no correction.
    pub fn compute_variance(&self) -> f64 {
        let [offsets, products, exposures] =
            [(0, 0), (0, 1), (1, 1)].map(|(i, j)| self.moments.get_moment(i, j));
        (offsets - self.expected * (2.0 * products - self.expected * exposures)).max(0.0)
    }
}
