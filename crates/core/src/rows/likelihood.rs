//! The likelihood of a row model, in one pass over blocks of rows.

use std::{ops::Range, sync::Arc};

use super::{
    accumulator::DerivativeAccumulator,
    family::{Family, RowTerms, Separate, Structure},
    layout::ParameterLayout,
};
use crate::{
    data::{Design, check_column_count},
    error::Result,
    kernel::{
        BLOCK_SIZE, Block, CovariateBlock, Covariates, Values, axpy, map_items, map_tasks,
        split_into_blocks, split_into_chunks, split_into_runs, sum, zeros,
    },
    vectorised,
};

/// The data that a model shares with all of its submodels.
pub(super) struct SharedData {
    pub(super) family: Box<dyn Family>,
    pub(super) pairs: Vec<(usize, usize)>,
    pub(super) structure: Structure,
    pub(super) design: Design,
    pub(super) weights: Option<Values>,
}

/// A [`Family`] and a [`Structure`] on a design: a [`Model`](crate::Model) that core can fit.
pub struct RowModel {
    pub(super) data: Arc<SharedData>,
    pub(super) layout: ParameterLayout,
}

impl std::fmt::Debug for RowModel {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("RowModel").field("structure", self.structure()).finish_non_exhaustive()
    }
}

/// One thread's scratch space.
struct Workspace<'a> {
    /// The offset plus `X·b` of the shared columns, for a run of rows.
    shared_predictor: Vec<f64>,
    separate: CovariateBlock<'a>,
    eta: Block,
    terms: RowTerms,
    /// Sums over the equations of the information with each predictor, and last of the score.
    predictor_information: Block,
    /// The sum of `predictor_information` over the equations.
    total_information: Block,
    shared_slopes: Vec<f64>,
    separate_slopes: Vec<Vec<f64>>,
}

impl RowModel {
    /// The model on every column of `design`.
    ///
    /// # Errors
    /// If it has more parameters than the limit.
    pub fn new(
        family: impl Family + 'static,
        structure: Structure,
        design: &Design,
    ) -> Result<Self> {
        let separate_count = match &structure.separate {
            Separate::All => design.names().len(),
            Separate::Columns(columns) => columns.len(),
        };
        check_column_count(
            design.names().len()
                + separate_count * (structure.equations.len() - 1)
                + structure.intercepts.len()
                - 1,
        )?;
        let columns = Vec::from_iter(0..design.names().len());
        let transform = family.get_intercept_transform();
        let layout = ParameterLayout::new(&structure, transform, design, &columns);
        let pairs = family.pairs();
        let weights = design.compute_total_weights();
        let data = SharedData {
            family: Box::new(family),
            pairs,
            structure,
            design: design.clone(),
            weights,
        };
        Ok(Self { data: Arc::new(data), layout })
    }

    /// The model on these columns, given in ascending order.
    pub fn select_columns(&self, columns: &[usize]) -> Self {
        let SharedData { family, structure, design, .. } = &*self.data;
        let transform = family.get_intercept_transform();
        let layout = ParameterLayout::new(structure, transform, design, columns);
        Self { data: self.data.clone(), layout }
    }

    /// The mapping from parameters to linear predictors.
    pub fn structure(&self) -> &Structure {
        &self.data.structure
    }

    pub(super) fn predictor_count(&self) -> usize {
        self.data.structure.intercepts.len()
    }

    /// The number of leading predictors that the covariates and the offset enter.
    pub(super) fn equation_count(&self) -> usize {
        self.data.structure.equations.len()
    }

    fn create_workspace(&self, theta: &[f64]) -> Workspace<'_> {
        let predictor_count = self.predictor_count();
        let select_theta = |indices: &Vec<usize>| indices.iter().map(|&j| theta[j]).collect();
        Workspace {
            shared_predictor: Vec::new(),
            separate: CovariateBlock::new(&self.layout.separate),
            eta: Block::new(predictor_count),
            terms: RowTerms::new(
                predictor_count,
                self.data.pairs.len(),
                self.data.family.count_scratch_columns(),
            ),
            predictor_information: Block::new(predictor_count + 1),
            total_information: Block::new(1),
            shared_slopes: select_theta(&self.layout.shared_indices),
            separate_slopes: self.layout.separate_indices.iter().map(select_theta).collect(),
        }
    }

    /// Calls `visit` for each block of `run`, with its linear predictors in `workspace.eta`.
    fn visit_predictor_blocks(
        &self,
        theta: &[f64],
        run: Range<usize>,
        workspace: &mut Workspace,
        visit: &mut dyn FnMut(Range<usize>, &mut Workspace),
    ) {
        let predictor_count = self.predictor_count();
        let equation_count = self.equation_count();
        let SharedData { design, structure, .. } = &*self.data;
        workspace.shared_predictor.clear();
        workspace.shared_predictor.resize(run.len(), 0.0);
        if let Some(offset) = design.offset() {
            axpy(structure.sign, &offset[run.clone()], &mut workspace.shared_predictor);
        }
        let Workspace { shared_slopes, shared_predictor, .. } = workspace;
        self.layout.shared.add_product(run.start, shared_slopes, shared_predictor);
        for rows in split_into_blocks(run.clone()) {
            let Workspace { separate, eta, shared_predictor, separate_slopes, .. } = workspace;
            separate.load_rows(rows.clone());
            eta.resize(rows.len());
            vectorised!(for k in 0..predictor_count {
                let intercept = self.layout.intercept_indices[k].map_or(0.0, |j| theta[j]);
                if k >= equation_count {
                    eta[k].fill(intercept);
                    continue;
                }
                for (eta, shared) in
                    eta[k].iter_mut().zip(&shared_predictor[rows.start - run.start..])
                {
                    *eta = intercept + shared;
                }
                separate.add_product(&separate_slopes[k], &mut eta[k]);
            });
            visit(rows, workspace);
        }
    }

    /// Computes the weighted scores of `rows` from `workspace.eta`. If `needs_information`, also
    /// computes their values and information.
    fn compute_weighted_terms(
        &self,
        rows: Range<usize>,
        needs_information: bool,
        workspace: &mut Workspace,
    ) {
        let terms = &mut workspace.terms;
        terms.resize(rows.len());
        if needs_information {
            self.data.family.evaluate(rows.clone(), &workspace.eta, terms);
        } else {
            self.data.family.evaluate_scores(rows.clone(), &workspace.eta, terms);
        }
        let Some(weights) = &self.data.weights else { return };
        vectorised!(for block in [&mut terms.value, &mut terms.score, &mut terms.information] {
            for j in 0..block.column_count() {
                block[j]
                    .iter_mut()
                    .zip(&weights[rows.clone()])
                    .for_each(|(term, weight)| *term *= weight);
            }
        });
    }

    /// Accumulates the scores over one block in every `block_stride`. If `needs_information`, also
    /// accumulates the value and the information.
    pub(super) fn accumulate_derivatives(
        &self,
        theta: &[f64],
        needs_information: bool,
        block_stride: usize,
    ) -> DerivativeAccumulator {
        let row_count = self.data.design.row_count();
        let information_size = theta.len().pow(2);
        let create_accumulator =
            || DerivativeAccumulator::new(&self.layout, &self.data.pairs, needs_information);
        let row_chunks = split_into_chunks(row_count, information_size);
        let x = &self.layout.shared;
        let partial_sums = map_tasks(
            row_chunks.len(),
            row_count / block_stride * (information_size / 4 + 40),
            |chunk_index| {
                let mut sums = create_accumulator();
                let mut workspace = self.create_workspace(theta);
                let mut scores = Vec::new();
                let mut shared = needs_information.then(|| CovariateBlock::new(x));
                let chunk = row_chunks[chunk_index].clone();
                let is_sampled =
                    |rows: &Range<usize>| (rows.start / BLOCK_SIZE).is_multiple_of(block_stride);
                let runs: Vec<_> = if block_stride == 1 {
                    split_into_runs(chunk, x.count_row_entries()).collect()
                } else {
                    split_into_blocks(chunk).filter(is_sampled).collect()
                };
                for run in runs {
                    scores.clear();
                    scores.resize(run.len(), 0.0);
                    self.visit_predictor_blocks(
                        theta,
                        run.clone(),
                        &mut workspace,
                        &mut |rows, workspace| {
                            self.compute_weighted_terms(rows.clone(), needs_information, workspace);
                            self.add_scores(
                                workspace,
                                &mut sums,
                                &mut scores[rows.start - run.start..],
                            );
                            if let Some(shared) = &mut shared {
                                let prefetch_row = rows.start + block_stride * run.len();
                                let next_row = rows.start + block_stride * BLOCK_SIZE;
                                shared.load_rows(rows);
                                self.add_information(
                                    shared,
                                    [prefetch_row, next_row],
                                    workspace,
                                    &mut sums,
                                );
                            }
                        },
                    );
                    if !needs_information {
                        x.add_transposed_product(run.start, &scores, &mut sums.shared_scores);
                    }
                }
                sums
            },
        );
        let total = partial_sums.into_iter().reduce(|mut total, partial| {
            total.add_partial_sums(&partial);
            total
        });
        total.unwrap_or_else(create_accumulator)
    }

    /// Adds a block's scores to the sums, and each row's total over the equations to `row_totals`.
    fn add_scores(
        &self,
        workspace: &Workspace,
        sums: &mut DerivativeAccumulator,
        row_totals: &mut [f64],
    ) {
        let Workspace { separate, terms, .. } = workspace;
        vectorised!(for (k, total) in sums.scores.iter_mut().enumerate() {
            *total += sum(&terms.score[k]);
            if k < self.equation_count() {
                axpy(1.0, &terms.score[k], row_totals);
            }
        });
        if separate.column_count() > 0 {
            separate.add_cross_product(&terms.score, &mut sums.separate_scores);
        }
    }

    /// Adds a block's value and information to the sums. Meanwhile it prefetches the shared columns
    /// at `prefetch_row`, and the separate ones at `next_row`.
    fn add_information(
        &self,
        shared: &CovariateBlock,
        [prefetch_row, next_row]: [usize; 2],
        workspace: &mut Workspace,
        sums: &mut DerivativeAccumulator,
    ) {
        let equation_count = self.equation_count();
        let pairs = &self.data.pairs;
        let Workspace { separate, terms, predictor_information, total_information, .. } = workspace;
        sums.value += vectorised!(sum(&terms.value[0]));
        vectorised!(for (pair, total) in sums.pairs.iter_mut().enumerate() {
            *total += sum(&terms.information[pair]);
        });
        if shared.column_count() > 0 {
            vectorised!({
                predictor_information.resize(terms.value.row_count());
                predictor_information.clear();
                total_information.resize(terms.value.row_count());
                total_information.clear();
                for (pair, &(k, l)) in pairs.iter().enumerate() {
                    if l < equation_count {
                        axpy(1.0, &terms.information[pair], &mut predictor_information[k]);
                    }
                    if k < equation_count && k != l {
                        axpy(1.0, &terms.information[pair], &mut predictor_information[l]);
                    }
                }
                for k in 0..equation_count {
                    axpy(1.0, &predictor_information[k], &mut total_information[0]);
                    axpy(1.0, &terms.score[k], &mut predictor_information[self.predictor_count()]);
                }
            });
            shared.add_cross_product(predictor_information, &mut sums.shared_totals);
            shared.add_gram(&total_information[0], prefetch_row, &mut sums.shared_gram);
        }
        if separate.column_count() > 0 {
            separate.add_cross_product(&terms.information, &mut sums.separate_pairs);
            for (pair, square) in sums.separate_grams.iter_mut().enumerate() {
                // One of the products overlaps the wait for the next block.
                let prefetch_row = if pair == 0 { next_row } else { usize::MAX };
                separate.add_gram(&terms.information[pair], prefetch_row, square);
            }
            for (k, mixed_products) in
                sums.mixed_products.iter_mut().enumerate().filter(|_| shared.column_count() > 0)
            {
                shared.add_weighted_cross_product(
                    &predictor_information[k],
                    separate,
                    mixed_products,
                );
            }
        }
    }

    /// A column for each predictor over all rows: its value or, if `needs_scores`, its weighted
    /// score.
    pub(super) fn collect_predictor_columns(
        &self,
        theta: &[f64],
        needs_scores: bool,
    ) -> Vec<Vec<f64>> {
        let row_count = self.data.design.row_count();
        let mut columns: Vec<Vec<f64>> =
            (0..self.predictor_count()).map(|_| zeros(row_count)).collect();
        let mut remainders: Vec<&mut [f64]> = columns.iter_mut().map(Vec::as_mut_slice).collect();
        let split_outputs = |chunk: Range<usize>| {
            let outputs = remainders
                .iter_mut()
                .filter_map(|remainder| remainder.split_off_mut(..chunk.len()));
            (outputs.collect::<Vec<_>>(), chunk)
        };
        map_items(
            split_into_chunks(row_count, 0).into_iter().map(split_outputs),
            row_count * (4 * theta.len() + 10),
            |(mut outputs, chunk)| {
                let mut workspace = self.create_workspace(theta);
                for run in split_into_runs(chunk.clone(), self.layout.shared.count_row_entries()) {
                    self.visit_predictor_blocks(
                        theta,
                        run,
                        &mut workspace,
                        &mut |rows, workspace| {
                            if needs_scores {
                                self.compute_weighted_terms(rows.clone(), false, workspace);
                            }
                            let block =
                                if needs_scores { &workspace.terms.score } else { &workspace.eta };
                            for (k, output) in outputs.iter_mut().enumerate() {
                                output[rows.start - chunk.start..][..rows.len()]
                                    .copy_from_slice(&block[k]);
                            }
                        },
                    );
                }
            },
        );
        columns
    }

    /// Each linear predictor, for every row.
    pub fn compute_predictors(&self, theta: &[f64]) -> Vec<Vec<f64>> {
        self.collect_predictor_columns(theta, false)
    }

    /// In a model of one predictor, the columns that `theta` multiplies, the intercept's included.
    pub fn to_covariates(&self) -> Covariates {
        let shared = self.layout.shared.clone();
        if self.layout.intercept_indices[0].is_some() { shared.with_constant() } else { shared }
    }
}
