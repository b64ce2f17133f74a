//! The gradient and the information matrix of the coefficients, from a sweep.
//!
//! The information is `X' diag(expected) X` minus the cross product of the risk-set means: two
//! matrix products, with no rank-one update for each row.

use std::ops::Range;

use clinfit_core::{
    Evaluation, Matrix,
    kernel::{
        BLOCK_SIZE, Block, Covariates, OuterProductSum, axpy, join, map_items, map_tasks,
        split_into_blocks, sum_pairwise_terms, zeros,
    },
    vectorised,
};

use super::{
    factor_products::{FactorProducts, TILE_WIDTH, TileSums},
    sweep::Sweep,
};
use crate::ties::{DenominatorSums, MarginalLikelihood, Ties};

impl Sweep {
    /// The gradient with respect to the coefficients of `x`. No ties may be deferred.
    pub(crate) fn compute_gradient(&self, x: &Covariates) -> Vec<f64> {
        x.multiply_transposed_with(|positions, output| {
            self.compute_residuals(positions, None, self.expected_events(), output)
        })
    }

    /// Writes `time_weight * observed - expected` for `positions`.
    fn compute_residuals(
        &self,
        positions: Range<usize>,
        time_weights: Option<&[f64]>,
        expected: &[f64],
        output: &mut [f64],
    ) {
        let risk_sets = self.risk_sets();
        output.copy_from_slice(&risk_sets.observed_events[positions.clone()]);
        if let Some(time_weights) = time_weights {
            output.iter_mut().zip(&risk_sets.entry_indices[positions.clone()]).for_each(
                |(output, &event_time_index)| *output *= time_weights[event_time_index as usize],
            );
        }
        vectorised!(axpy(-1.0, &expected[positions], output));
    }

    /// The derivatives with respect to the coefficients of `x`, whose rows are in position order,
    /// at the last [`update`](Self::update), which returned `value`. With `time_weights`, each
    /// event time's contribution is multiplied by its weight.
    ///
    /// The result is NaN unless `x` has one row for each position and `time_weights` one value for
    /// each event time.
    pub fn compute_derivatives(
        &self,
        value: f64,
        x: &Covariates,
        time_weights: Option<&[f64]>,
    ) -> Evaluation {
        if x.row_count() != self.expected_events().len()
            || time_weights
                .is_some_and(|weights| weights.len() != self.risk_sets().time_groups.len())
        {
            let information = Matrix::from_fn(x.column_count(), x.column_count(), |_, _| f64::NAN);
            return Evaluation::new(f64::NAN, vec![f64::NAN; x.column_count()], information);
        }
        let risk_sets = self.risk_sets();
        let time_weighted_expected = time_weights.map(|_| {
            let mut expected = zeros(x.row_count());
            self.compute_expected_events(
                time_weights,
                &mut zeros(risk_sets.time_groups.len() + 1),
                &mut expected,
            );
            expected
        });
        let expected = time_weighted_expected.as_deref().unwrap_or(self.expected_events());
        // The caller adds the events of the deferred tied groups.
        let event_multipliers = self.defers_ties().then(|| {
            let mut event_multipliers = time_weights
                .map_or_else(|| vec![1.0; risk_sets.time_groups.len()], <[f64]>::to_vec);
            risk_sets
                .tied_groups
                .iter()
                .for_each(|&(event_time_index, _)| event_multipliers[event_time_index] = 0.0);
            event_multipliers
        });
        let rescaled_x = self
            .rescaled_index
            .as_ref()
            .map(|rescaled_index| x.select_rows_unchecked(rescaled_index.order()));
        let ((mut information, gradient), means) = join(
            16 * x.row_count() * x.column_count(),
            || {
                x.compute_gram_and_product(expected, |positions, output| {
                    self.compute_residuals(
                        positions,
                        event_multipliers.as_deref().or(time_weights),
                        expected,
                        output,
                    )
                })
            },
            || self.compute_mean_products(rescaled_x.as_ref().unwrap_or(x), time_weights),
        );
        let magnitude = information.diagonal();
        information.add_scaled(-1.0, &means);
        Evaluation { value, gradient, information, magnitude }
    }

    fn compute_mean_products(&self, x: &Covariates, time_weights: Option<&[f64]>) -> Matrix {
        // Marginal ties need the covariates of each tied event, and so read every column as numbers.
        if x.is_dense() || self.ties == Ties::Marginal {
            return self.sum_dense_products(x, time_weights, &mut |_, _| {});
        }
        let mut factors = FactorProducts::new(self, x, time_weights);
        let dense_products = self.sum_dense_products(
            &x.select_columns(x.dense_columns()),
            time_weights,
            &mut |time_indices, tiles| factors.add_chunk(time_indices, tiles),
        );
        factors.into_matrix(&dense_products)
    }

    /// The sum of the outer products of the risk-set means of `x`. Each chunk's sums are then passed
    /// to `visit_chunk`.
    fn sum_dense_products(
        &self,
        x: &Covariates,
        time_weights: Option<&[f64]>,
        visit_chunk: &mut dyn FnMut(Range<usize>, &mut [TileSums]),
    ) -> Matrix {
        let risk_sets = self.active_index();
        let column_count = x.column_count();
        let mut total = Matrix::zeros(column_count, column_count);
        let mut tiles = vec![TileSums::default(); column_count.div_ceil(TILE_WIDTH)];
        for time_indices in risk_sets.iter_chunks() {
            if column_count == 0 {
                visit_chunk(time_indices, &mut []);
                continue;
            }
            let work_estimate =
                16 * risk_sets.get_positions(time_indices.clone()).len() * column_count;
            map_items(
                tiles.iter_mut().enumerate(),
                work_estimate,
                |(tile, TileSums { carry, sums })| {
                    // The last tile is padded with the last column, whose extra sums are unused.
                    let get_column_index = |k: usize| (TILE_WIDTH * tile + k).min(column_count - 1);
                    vectorised!({
                        let risk = &self.risk[..];
                        let mut columns = [risk; TILE_WIDTH];
                        let mut centres = [0.0; TILE_WIDTH];
                        let mut scales = [0.0; TILE_WIDTH];
                        for k in 0..TILE_WIDTH {
                            columns[k] = &x.raw_column(get_column_index(k))[..risk.len()];
                            (centres[k], scales[k]) =
                                (x.centres()[get_column_index(k)], x.scales()[get_column_index(k)]);
                        }
                        risk_sets.compute_cumulative_sums(
                            time_indices.clone(),
                            carry,
                            #[inline(always)]
                            |position| {
                                let mut values = [0.0; TILE_WIDTH];
                                let risk = risk[position];
                                for k in 0..TILE_WIDTH {
                                    values[k] =
                                        risk * ((columns[k][position] - centres[k]) * scales[k]);
                                }
                                values
                            },
                            #[inline(always)]
                            |positions| {
                                let mut totals = [0.0; TILE_WIDTH];
                                for k in 0..TILE_WIDTH {
                                    let centre = centres[k];
                                    totals[k] = scales[k]
                                        * sum_pairwise_terms(
                                            &columns[k][positions.clone()],
                                            &risk[positions.clone()],
                                            |x, risk| (x - centre) * risk,
                                        );
                                }
                                totals
                            },
                            sums,
                        )
                    });
                },
            );
            let task_count = if self.ties == Ties::Marginal { 16 } else { 4 };
            let task_count = if work_estimate < 1 << 20 {
                1
            } else {
                task_count.min(time_indices.len().div_ceil(16))
            };
            let get_task_start = |task_index: usize| {
                time_indices.start + time_indices.len() * task_index / task_count
            };
            let compute_products = |task_index: usize| {
                self.compute_chunk_products(
                    x,
                    get_task_start(task_index)..get_task_start(task_index + 1),
                    &tiles,
                    time_indices.start,
                    time_weights,
                )
            };
            for products in map_tasks(task_count, work_estimate, compute_products) {
                total.add_scaled(1.0, &products);
            }
            visit_chunk(time_indices, &mut tiles);
        }
        total
    }

    /// The sum of the outer products of the risk-set means at `time_indices`, which are in the chunk
    /// that starts at `chunk_start`.
    fn compute_chunk_products(
        &self,
        x: &Covariates,
        time_indices: Range<usize>,
        tiles: &[TileSums],
        chunk_start: usize,
        time_weights: Option<&[f64]>,
    ) -> Matrix {
        let risk_sets = self.active_index();
        let mut output = OuterProductSum::new(x.column_count());
        let mut marginal = MarginalLikelihood::default();
        let find_tied_groups = |time_indices: &Range<usize>| {
            let count_before =
                |end: usize| risk_sets.tied_groups.partition_point(|&(index, _)| index < end);
            &risk_sets.tied_groups[count_before(time_indices.start)..count_before(time_indices.end)]
        };
        // An untied time, or any time under Breslow's method, has one mean: process those in blocks.
        let is_breslow = self.ties == Ties::Breslow;
        for time_indices in split_into_blocks(time_indices.clone()) {
            let mut weights = [0.0; BLOCK_SIZE];
            let tied_groups = if is_breslow { &[] } else { find_tied_groups(&time_indices) };
            if tied_groups.len() == time_indices.len() {
                continue;
            }
            vectorised!({
                let totals = self.survivor_sums[time_indices.clone()]
                    .iter()
                    .zip(&self.event_sums[time_indices.clone()]);
                for ((weight, (survivor_risk_sum, event_risk_sum)), events) in weights
                    .iter_mut()
                    .zip(totals)
                    .zip(&risk_sets.event_weights[time_indices.clone()])
                {
                    *weight = events / (survivor_risk_sum + event_risk_sum).powi(2);
                }
                if let Some(time_weights) = time_weights {
                    weights
                        .iter_mut()
                        .zip(&time_weights[time_indices.clone()])
                        .for_each(|(weight, time_weight)| *weight *= time_weight);
                }
                tied_groups.iter().for_each(|&(event_time_index, _)| {
                    weights[event_time_index - time_indices.start] = 0.0
                });
            });
            // This is outside `vectorised!`, because SIMD gathers are slower than scalar loads here.
            output.add_block(&weights[..time_indices.len()], |j, column| {
                let sums = &tiles[j / TILE_WIDTH].sums[time_indices.start - chunk_start..];
                for (mean, [survivors, events]) in column.iter_mut().zip(sums) {
                    *mean = survivors[j % TILE_WIDTH] + events[j % TILE_WIDTH];
                }
            });
        }
        let tied_groups = if is_breslow || self.is_deferring_ties {
            &[]
        } else {
            find_tied_groups(&time_indices)
        };
        vectorised!(for &(event_time_index, count) in tied_groups {
            let get_sum = |j: usize, status: usize| {
                tiles[j / TILE_WIDTH].sums[event_time_index - chunk_start][status][j % TILE_WIDTH]
            };
            let time_weight = time_weights.map_or(1.0, |weights| weights[event_time_index]);
            if self.ties == Ties::Marginal {
                marginal.integrate(
                    &self.compute_log_risks(event_time_index),
                    self.survivor_sums[event_time_index],
                );
                let first = risk_sets.time_groups[event_time_index].events().start;
                let load_events = |events: Range<usize>, block: &mut Block| {
                    x.load_block(first + events.start..first + events.end, block)
                };
                marginal.add_outer_products(
                    time_weight,
                    |j| get_sum(j, 0),
                    load_events,
                    &mut output,
                );
            } else {
                let survivor_risk_sum = self.survivor_sums[event_time_index];
                let event_risk_sum = self.event_sums[event_time_index];
                let weight = risk_sets.event_weights[event_time_index];
                let denominators = DenominatorSums::new::<true>(
                    self.ties,
                    survivor_risk_sum,
                    event_risk_sum,
                    count,
                    weight,
                );
                denominators.add_outer_products(
                    time_weight,
                    |j| get_sum(j, 0),
                    |j| get_sum(j, 1),
                    &mut output,
                );
            }
        });
        output.into_matrix()
    }
}
