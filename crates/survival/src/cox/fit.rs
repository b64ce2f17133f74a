//! Fits a Cox regression.

use std::sync::Arc;

use clinfit_core::{
    Design, Error, Model, OptionName, Regression, Result, kernel::Covariates, message,
};

use super::{model::CoxModel, options::Cox, partition::PartitionedModel, time_term::TimeTerm};
use crate::{
    outcome::{Surv, check_event_count},
    risk::RiskSets,
    row_map::RowMap,
};

/// The count that the BIC uses as the sample size.
#[derive(Clone, Copy)]
pub(super) enum BicSampleSize {
    Events,
    Observations,
}

impl Cox {
    /// Fits the model.
    ///
    /// # Errors
    /// If there are no events, the likelihood is monotone, or an option is invalid for the data.
    pub fn fit(&self, outcome: &Surv, design: &Design) -> Result<CoxFit> {
        self.fit_with_time_terms(outcome, design, &[])
    }

    /// Fits the model with additional time-dependent terms.
    ///
    /// # Errors
    /// As [`fit`](Self::fit), or if a function of time is not finite at an event time.
    pub fn fit_with_time_terms(
        &self,
        outcome: &Surv,
        design: &Design,
        time_terms: &[TimeTerm],
    ) -> Result<CoxFit> {
        self.fit_with_sample_size(outcome, design, time_terms, BicSampleSize::Events)
    }

    pub(super) fn fit_with_sample_size(
        &self,
        outcome: &Surv,
        design: &Design,
        time_terms: &[TimeTerm],
        sample_size: BicSampleSize,
    ) -> Result<CoxFit> {
        // A design built from no columns has a row count of 0, so use that of `outcome`.
        let is_unsized = design.row_count() == 0 && design.terms().is_empty();
        let design = if is_unsized && !design.is_partitioned() {
            Design::new(outcome.row_count())
        } else {
            design.clone()
        };
        for term in time_terms {
            term.check_names()?;
        }
        let design = design.with_terms(time_terms.iter().map(TimeTerm::to_design_term))?;
        let input_row_count = outcome.row_count();
        let (design, kept_rows) = self.common.prepare_design(&design, input_row_count)?;
        let outcome = outcome.select_rows(kept_rows.as_deref());
        let event_count = match design.partition_summary() {
            Some(summary) => check_event_count(summary.outcome_counts[0])?,
            None => outcome.count_events(design.frequencies())?,
        };
        self.check_exact_ties(&design)?;

        let model = CoxModel::new(&outcome, &design, self.ties, time_terms)?;
        let remedy = message!(
            "Use {}, merge levels that have no events, or drop the term",
            OptionName::Firth
        );
        let sample_size = match sample_size {
            BicSampleSize::Events => event_count,
            BicSampleSize::Observations => design.count_observations(),
        };
        let partitioned = PartitionedModel::new(&outcome, &design, self.ties)?;
        let likelihood = partitioned.as_ref().map_or(&model as &dyn Model, |model| model);
        let regression = Regression::fit(likelihood, design, &self.common, sample_size, &remedy)?;
        let model = CoxModel::from_columns(model.data, regression.columns());
        model.release_buffers();
        Ok(CoxFit {
            partitioned: partitioned.map(|model| model.select_columns(regression.columns())),
            regression,
            model,
            outcome,
            options: self.clone(),
            time_terms: time_terms.to_vec(),
            event_count,
            row_map: RowMap::new(kept_rows, input_row_count),
            imputed_predictor: None,
        })
    }

    fn check_exact_ties(&self, design: &Design) -> Result<()> {
        let unsupported_feature = match design {
            _ if !self.ties.is_exact() => return Ok(()),
            _ if design.weights().is_some() => "case weights",
            _ if self.common.variance.is_robust(design) => "robust errors",
            _ => return Ok(()),
        };
        let method = self.ties.name();
        let problem =
            format!("the exact {method} likelihood does not support {unsupported_feature}");
        Err(Error::option(problem).remedy(message!(
            "For repeated rows use {}; otherwise use a Cox model with {}",
            OptionName::Frequencies,
            OptionName::Ties.with_value("efron")
        )))
    }
}

/// A fitted Cox model. Its coefficients, contrasts and tests are methods of [`Fit`](crate::Fit).
#[derive(Clone)]
pub struct CoxFit {
    pub(super) regression: Regression,
    pub(super) model: CoxModel,
    /// The likelihood, if the rows are in partitions. `model` and `outcome` then have no rows.
    pub(super) partitioned: Option<PartitionedModel>,
    pub(super) outcome: Surv,
    pub(super) options: Cox,
    pub(super) time_terms: Vec<TimeTerm>,
    pub(super) event_count: f64,
    pub(super) row_map: RowMap,
    /// The predictor, if the fit is pooled over imputations.
    pub(super) imputed_predictor: Option<Arc<Result<super::CoxPredictor>>>,
}

impl CoxFit {
    /// The outcome, without the rows of weight or frequency 0.
    pub fn outcome(&self) -> &Surv {
        &self.outcome
    }

    /// The input indices of the fitted rows, unless all were fitted.
    pub(crate) fn kept_rows(&self) -> Option<&[u32]> {
        self.row_map.kept_rows()
    }

    /// The risk sets, and the fitted columns in their order, for a model that extends this one.
    #[doc(hidden)]
    pub fn share_sorted_rows(&self) -> (Arc<RiskSets>, Covariates) {
        (self.model.data.risk_sets.clone(), self.model.x.clone())
    }

    /// The number of events.
    pub fn event_count(&self) -> f64 {
        self.event_count
    }

    /// Returns an error that names `quantity` if the risk scores depend on time.
    pub(super) fn require_no_time_terms(&self, quantity: &str) -> Result<()> {
        if !self.model.has_time_terms() {
            return self.regression.design().require_rows(quantity);
        }
        Err(Error::option(format!("a model with tt() terms has no {quantity}"))
            .remedy("Use strata(), or split follow-up into start-stop rows, instead of tt()"))
    }
}
