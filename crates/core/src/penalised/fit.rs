//! A penalised model at its chosen penalty.

use std::{borrow::Cow, fmt};

use super::{
    path::{PathPoint, PenalisedPath},
    problem::{PenalisedModel, PenalisedProblem, list_coefficient_names},
};
use crate::{
    data::Term, error::Result, estimate::Estimate, report::Report, traits::FittedModel,
    warning::Warning,
};

type Predictor<M> = <<M as PenalisedModel>::Problem as PenalisedProblem>::Predictor;

/// A penalised fit of the model `M`. Its estimates are biased towards 0, so they have no standard
/// errors, and its predictions have no limits.
pub struct PenalisedFit<M: PenalisedModel> {
    path: PenalisedPath,
    /// The index of the chosen point of `path`.
    point_index: usize,
    estimate: Estimate,
    selected_terms: Vec<usize>,
    predictor: Predictor<M>,
    outcome: M::Outcome,
}

impl<M: PenalisedModel> PenalisedFit<M> {
    /// The fit at the cross-validated point of `path`, or else at its only point.
    pub(super) fn new(
        path: PenalisedPath,
        problem: &M::Problem,
        outcome: M::Outcome,
    ) -> Result<Self> {
        let lambda = path.cross_validation().map(|validation| validation.lambda_min);
        let point_index = path.points.iter().position(|p| Some(p.lambda) == lambda).unwrap_or(0);
        let design = &path.design;
        let names = path.list_names();
        let mut values = vec![0.0; names.len()];
        let mut is_selected = vec![false; design.terms().len()];
        for &(index, value) in &path.points[point_index].coefficients {
            values[index] = value;
            if let Some(column) = path.find_column(index) {
                is_selected[design.find_term_of_column(column)] = true;
            }
        }
        let selected_terms = Vec::from_iter((0..is_selected.len()).filter(|&t| is_selected[t]));
        let selected_design = design.select_terms_unchecked(&selected_terms);
        let is_needed = |&index: &usize| {
            path.find_column(index).is_none_or(|j| is_selected[design.find_term_of_column(j)])
        };
        let description = &path.description;
        let selected_estimate = Estimate::without_covariance(
            list_coefficient_names(
                &selected_design,
                &description.style.equations,
                description.has_intercept,
            ),
            (0..values.len()).filter(is_needed).map(|index| values[index]).collect(),
        );
        let predictor = problem.build_predictor(selected_estimate, &selected_design)?;
        let estimate = Estimate::without_covariance(names, values);
        Ok(Self { path, point_index, estimate, selected_terms, predictor, outcome })
    }

    /// The solutions for every `lambda` that was fitted, with any cross-validation.
    pub fn path(&self) -> &PenalisedPath {
        &self.path
    }

    /// The point of the path at the chosen `lambda`.
    pub fn point(&self) -> &PathPoint {
        &self.path.points[self.point_index]
    }

    /// The chosen strength of the penalty.
    pub fn lambda(&self) -> f64 {
        self.point().lambda
    }

    /// Every coefficient in the units of the columns, with exact zeros and no covariance.
    pub fn estimate(&self) -> &Estimate {
        &self.estimate
    }

    /// The value of the coefficient called `name`.
    ///
    /// # Errors
    /// If there is none.
    pub fn coefficient(&self, name: &str) -> Result<f64> {
        Ok(self.estimate.values[self.estimate.find_coefficient(name)?])
    }

    /// The indices of the design's terms that have a non-zero coefficient.
    pub fn selected_terms(&self) -> &[usize] {
        &self.selected_terms
    }

    /// The serialisable predictor, which needs only the columns of the selected terms.
    pub fn predictor(&self) -> &Predictor<M> {
        &self.predictor
    }

    /// The outcome, without the rows of weight 0.
    pub fn outcome(&self) -> &M::Outcome {
        &self.outcome
    }

    /// The name of what the model predicts, such as `status = 1`.
    pub fn outcome_name(&self) -> &str {
        &self.path.description.outcome_name
    }

    /// The tables, figures and notes of the fit.
    pub fn report(&self) -> Report {
        self.path.build_report(Some(self.point()))
    }
}

impl<M: PenalisedModel> FittedModel for PenalisedFit<M> {
    fn to_estimate(&self) -> Cow<'_, Estimate> {
        Cow::Borrowed(&self.estimate)
    }

    fn list_terms(&self) -> Vec<&Term> {
        self.selected_terms.iter().map(|&index| &self.path.design.terms()[index].0).collect()
    }

    fn list_warnings(&self) -> Cow<'_, [Warning]> {
        Cow::Borrowed(&self.path.warnings)
    }

    fn to_report(&self) -> Report {
        self.report()
    }
}

impl<M: PenalisedModel<Outcome: Clone>> Clone for PenalisedFit<M> {
    fn clone(&self) -> Self {
        Self {
            path: self.path.clone(),
            point_index: self.point_index,
            estimate: self.estimate.clone(),
            selected_terms: self.selected_terms.clone(),
            predictor: self.predictor.clone(),
            outcome: self.outcome.clone(),
        }
    }
}

impl<M: PenalisedModel> fmt::Display for PenalisedFit<M> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.report().fmt(formatter)
    }
}

impl<M: PenalisedModel> fmt::Debug for PenalisedFit<M> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter
            .debug_struct("PenalisedFit")
            .field("lambda", &self.lambda())
            .field("estimate", &self.estimate)
            .finish_non_exhaustive()
    }
}
