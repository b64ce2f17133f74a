//! The rows of a model, permuted into the order that its likelihood requires.

use clinfit_core::{Groups, Values, kernel::Covariates};

use crate::data::FitData;

/// The covariates, the offset and the groups under one permutation of the rows.
#[derive(Debug, Clone)]
pub(crate) struct OrderedRows {
    pub(crate) x: Covariates,
    pub(crate) offset: Option<Values>,
    /// The group of each row. It is empty if the model has no frailty.
    pub(crate) group_indices: Vec<u32>,
    pub(crate) group_count: usize,
}

impl OrderedRows {
    pub(crate) fn new(data: &FitData, x: &Covariates, order: &[u32]) -> Self {
        Self::from_ordered_columns(data, x.select_rows_unchecked(order), order)
    }

    /// As [`new`](Self::new), for an `x` whose rows are already in `order`.
    pub(crate) fn from_ordered_columns(data: &FitData, x: Covariates, order: &[u32]) -> Self {
        let groups = data.groups.as_ref();
        Self {
            x,
            offset: data.design.offset().map(|offset| offset.select_rows_unchecked(order)),
            group_indices: groups.map_or_else(Vec::new, |groups| {
                groups.select_rows_unchecked(order).codes().to_vec()
            }),
            group_count: groups.map_or(0, Groups::group_count),
        }
    }

    /// Writes `x'beta` plus each row's log frailty to `eta`, with any offset if `includes_offset`.
    pub(crate) fn compute_linear_predictor(
        &self,
        beta: &[f64],
        log_frailties: &[f64],
        includes_offset: bool,
        eta: &mut [f64],
    ) {
        self.x.compute_linear_predictor(
            beta,
            self.offset.as_deref().filter(|_| includes_offset),
            eta,
        );
        for (eta, &group) in eta.iter_mut().zip(&self.group_indices) {
            *eta += log_frailties[group as usize];
        }
    }

    /// The sum of `values` within each group.
    pub(crate) fn sum_by_group(&self, values: &[f64]) -> Vec<f64> {
        let mut sums = vec![0.0; self.group_count];
        for (&group, value) in self.group_indices.iter().zip(values) {
            sums[group as usize] += value;
        }
        sums
    }
}
