//! The weighted partial likelihood, as an implementation of [`Model`].

use std::{
    ops::Range,
    sync::{Arc, Mutex, PoisonError},
};

use clinfit_core::{
    Design, Evaluation, Matrix, Model, Parameter, Result, SamplingDesign, Variance,
    kernel::{Covariates, SortedRow, join, zeros},
};

use super::{
    derivatives::{MeanTable, RiskSetMeans},
    index::{SortedOutcome, SubdistributionIndex},
    scores::ScoreTiles,
    sweep::SubdistributionSweep,
};
use crate::{competing::outcome::CompetingRisks, cox::list_slope_parameters};

/// The number of tiles whose row scores are computed together.
const TILE_BATCH_SIZE: usize = 4;

/// The parts of a sandwich estimate that the test of proportionality reuses.
#[derive(Debug)]
pub(super) struct SandwichParts {
    theta: Vec<f64>,
    pub(super) means: MeanTable,
    pub(super) scores: ScoreTiles,
}

/// The Fine-Gray model on a subset of a design's columns.
#[derive(Debug, Clone)]
pub(super) struct FineGrayModel {
    pub(super) index: Arc<SubdistributionIndex>,
    /// The design, with its rows in position order.
    pub(super) sorted_design: Arc<Design>,
    /// The rows of all strata in ascending order of time, with a tag of 1 for an event.
    pub(super) rows_by_time: Arc<Vec<SortedRow>>,
    pub(super) x: Covariates,
    parameters: Vec<Parameter>,
    /// The model of a subsample for the warm start, and the number of rows that each of its rows represents.
    sample: Option<(Arc<Self>, f64)>,
    /// Those of the latest sandwich estimate of this model, or of one with other columns.
    latest_parts: Arc<Mutex<Option<SandwichParts>>>,
}

impl FineGrayModel {
    /// The model on every column of `design`.
    pub(super) fn new(outcome: &CompetingRisks, design: &Design) -> Self {
        let build_sample = || {
            let (rows, weight) = outcome.any_cause().select_subsample(design.names().len())?;
            let outcome = outcome.select_rows(Some(&rows));
            Some((Self::from_rows(&outcome, &design.select_rows_unchecked(&rows)).into(), weight))
        };
        let (model, sample) =
            join(64 * design.row_count(), || Self::from_rows(outcome, design), build_sample);
        Self { sample, ..model }
    }

    fn from_rows(outcome: &CompetingRisks, design: &Design) -> Self {
        let sorted = SortedOutcome::new(outcome);
        let order = sorted.list_rows();
        let (index, sorted_design) = join(
            64 * order.len(),
            || SubdistributionIndex::new(&sorted, order.clone(), design),
            || design.select_rows_unchecked(&order),
        );
        let model = Self {
            index: index.into(),
            x: Covariates::new(&sorted_design, &[], true),
            sorted_design: sorted_design.into(),
            rows_by_time: sorted.rows_by_time.into(),
            parameters: Vec::new(),
            sample: None,
            latest_parts: Arc::default(),
        };
        model.select_columns(&Vec::from_iter(0..design.names().len()))
    }

    pub(super) fn select_columns(&self, columns: &[usize]) -> Self {
        let x = Covariates::new(&self.sorted_design, columns, true);
        let parameters = list_slope_parameters(&self.sorted_design, columns, |j| x.scales()[j]);
        Self { x, parameters, ..self.clone() }
    }

    fn compute_sandwich_parts(&self, theta: &[f64], sweep: &SubdistributionSweep) -> SandwichParts {
        let means = RiskSetMeans::tabulate(sweep, &self.x);
        let scores = ScoreTiles::from_all_columns(&means, &sweep.weigh_hazard(None));
        SandwichParts { theta: theta.to_vec(), means: means.into_table(), scores }
    }

    /// The parts at `theta`, whose sweep is `sweep`. It removes any that are stored.
    pub(super) fn take_sandwich_parts(
        &self,
        theta: &[f64],
        sweep: &SubdistributionSweep,
    ) -> SandwichParts {
        let latest = self.latest_parts.lock().unwrap_or_else(PoisonError::into_inner).take();
        latest
            .filter(|parts| parts.theta == theta)
            .unwrap_or_else(|| self.compute_sandwich_parts(theta, sweep))
    }

    /// The centred linear predictor of each position.
    pub(super) fn compute_linear_predictor(&self, theta: &[f64]) -> Vec<f64> {
        let mut eta = zeros(self.x.row_count());
        self.x.compute_linear_predictor(
            theta,
            self.sorted_design.offset().map(|offset| &offset[..]),
            &mut eta,
        );
        eta
    }

    pub(super) fn build_sweep(&self, theta: &[f64]) -> SubdistributionSweep<'_> {
        SubdistributionSweep::new(&self.index, self.compute_linear_predictor(theta))
    }

    /// The independent units of the sorted rows.
    pub(super) fn build_sorted_sampling(&self) -> SamplingDesign {
        SamplingDesign::new(&self.sorted_design, Variance::Robust)
    }

    /// Each row's weighted observed and expected events.
    pub(super) fn count_events(&self, theta: &[f64]) -> [Vec<f64>; 2] {
        let sweep = self.build_sweep(theta);
        let hazard = sweep.weigh_hazard(None);
        let expected = Vec::from_iter(sweep.iter_expected_events(&hazard, 0..self.x.row_count()));
        [&self.index.observed_events, &expected]
            .map(|events| self.index.restore_row_order(events.iter().copied()))
    }
}

impl Model for FineGrayModel {
    fn parameters(&self) -> &[Parameter] {
        &self.parameters
    }

    fn evaluate(&self, theta: &[f64]) -> Evaluation {
        let sweep = self.build_sweep(theta);
        let [evaluation] =
            RiskSetMeans::new(&sweep, &self.x).compute_derivatives([&sweep.weigh_hazard(None)]);
        evaluation
    }

    fn compute_gradient(&self, theta: &[f64]) -> Option<Vec<f64>> {
        let sweep = self.build_sweep(theta);
        let hazard = sweep.weigh_hazard(None);
        let fill = |positions: Range<usize>, residuals: &mut [f64]| {
            sweep.write_observed_events(&hazard, positions.clone(), residuals);
            for (residual, expected) in
                residuals.iter_mut().zip(sweep.iter_expected_events(&hazard, positions))
            {
                *residual -= expected;
            }
        };
        sweep.log_likelihood.is_finite().then(|| self.x.multiply_transposed_with(fill))
    }

    fn evaluate_sample(&self, theta: &[f64]) -> Option<(Evaluation, f64)> {
        let (model, weight) = self.sample.as_ref()?;
        let columns = Vec::from_iter(self.parameters.iter().filter_map(Parameter::column));
        Some((model.select_columns(&columns).evaluate(theta), *weight))
    }

    fn with_columns(&self, columns: &[usize]) -> Box<dyn Model> {
        Box::new(self.select_columns(columns))
    }

    fn compute_initial_values(&self) -> (Vec<f64>, bool) {
        (vec![0.0; self.parameters.len()], true)
    }

    fn visit_row_scores(&self, theta: &[f64], visit: &mut dyn FnMut(&[f64])) -> Result<()> {
        let sweep = self.build_sweep(theta);
        let hazard = sweep.weigh_hazard(None);
        let means = RiskSetMeans::tabulate(&sweep, &self.x);
        let tile_count = means.tiles.len();
        for first in (0..tile_count).step_by(TILE_BATCH_SIZE) {
            let tile_indices = first..tile_count.min(first + TILE_BATCH_SIZE);
            let scores = ScoreTiles::new(&means, &hazard, tile_indices);
            for column in 0..scores.column_count() {
                visit(&self.index.restore_row_order(scores.iter_column(column)));
            }
        }
        Ok(())
    }

    fn compute_score_products(&self, theta: &[f64]) -> Option<Matrix> {
        let parts = self.compute_sandwich_parts(theta, &self.build_sweep(theta));
        let products =
            ScoreTiles::compute_cross_products(&[&parts.scores], &self.build_sorted_sampling());
        *self.latest_parts.lock().unwrap_or_else(PoisonError::into_inner) = Some(parts);
        Some(products)
    }

    fn accepts_strata(&self) -> bool {
        true
    }

    fn count_row_events(&self, theta: &[f64]) -> Option<[Vec<f64>; 2]> {
        Some(self.count_events(theta))
    }

    fn is_likelihood(&self) -> bool {
        false
    }
}
