//! Ridge, lasso and elastic-net fits of the Cox model.

use std::sync::Arc;

use clinfit_core::{
    Design, DesignSchema, Error, Estimate, FitOptions, OptionName, Result, check_length,
    kernel::{Covariates, sum},
    message,
    penalised::{ElasticNet, OutcomeDescription, Penalised, PenalisedModel, PenalisedProblem},
};

use super::{baseline::BaselineHazard, options::Cox, predictor::CoxPredictor};
use crate::{
    outcome::Surv,
    risk::{RiskSets, Sweep},
};

impl Cox {
    /// The model with a ridge, lasso or elastic-net `penalty`.
    ///
    /// ```
    /// use clinfit_survival::{Cox, Design, ElasticNet, Surv};
    ///
    /// // The treated patient outlives the other, so there is no maximum-likelihood estimate.
    /// let outcome = Surv::right([3.0, 8.0], [1.0, 0.0])?;
    /// let design = Design::from_columns([("treated", [0.0, 1.0])])?;
    /// let fit = Cox::new().penalised(ElasticNet::lasso().lambda(0.1)).fit(&outcome, &design)?;
    /// assert!((fit.coefficient("treated")? + 9f64.ln()).abs() < 1e-8);
    /// # Ok::<(), clinfit_survival::Error>(())
    /// ```
    pub fn penalised(self, penalty: ElasticNet) -> Penalised<Self> {
        Penalised::new(self, penalty)
    }
}

/// A survival outcome in a penalised fit.
pub struct CoxProblem {
    options: Cox,
    outcome: Surv,
    /// The weights and frequencies, without any column.
    weighting: Design,
    /// The risk sets of all rows.
    risk_sets: Arc<RiskSets>,
    description: OutcomeDescription,
}

impl PenalisedModel for Cox {
    type Problem = CoxProblem;

    fn common_options(&self) -> &FitOptions {
        &self.common
    }

    fn with_common_options(&self, common: FitOptions) -> Self {
        Self { common, ..self.clone() }
    }

    fn prepare_problem(&self, outcome: &Surv, design: &Design) -> Result<CoxProblem> {
        if self.ties.is_exact() {
            let problem = format!("a penalised fit does not take exact {} ties", self.ties.name());
            return Err(Error::option(problem)
                .remedy(message!("Use {}", OptionName::Ties.with_value("efron"))));
        }
        outcome.count_events(design.frequencies())?;
        let event = outcome.event_name().to_owned();
        Ok(CoxProblem {
            options: self.clone(),
            outcome: outcome.clone(),
            weighting: design.select_terms(&[])?,
            risk_sets: Arc::new(RiskSets::try_new(outcome, design)?),
            description: OutcomeDescription {
                style: self.build_style(outcome),
                settings: vec![("ties", self.ties.name().to_owned()), ("event", event.clone())],
                has_intercept: false,
                categories: None,
                outcome_name: event,
            },
        })
    }
}

impl PenalisedProblem for CoxProblem {
    type Likelihood = Sweep;
    type Predictor = CoxPredictor;

    fn description(&self) -> &OutcomeDescription {
        &self.description
    }

    fn build_likelihood(&self, is_included: &[bool]) -> Result<(Sweep, f64)> {
        check_length("is_included", is_included.len(), self.outcome.row_count())?;
        let risk_sets = if is_included.contains(&false) {
            Arc::new(RiskSets::from_subset(&self.outcome, &self.weighting, is_included))
        } else {
            self.risk_sets.clone()
        };
        let sweep = Sweep::new(risk_sets, self.options.ties);
        let saturated_value = sweep.compute_saturated_log_likelihood();
        Ok((sweep, saturated_value))
    }

    /// The deviance of all rows less that of the training rows (Verweij and van Houwelingen, 1993),
    /// because the risk sets of a fold alone are too small.
    fn create_held_out_deviance(&self, _: &[u32]) -> impl FnMut(&[f64], f64) -> f64 {
        let mut sweep = Sweep::new(self.risk_sets.clone(), self.options.ties);
        let saturated_value = sweep.compute_saturated_log_likelihood();
        move |eta, training_deviance| {
            let eta = Vec::from_iter(self.risk_sets.order().iter().map(|&row| eta[row as usize]));
            2.0 * (saturated_value - sweep.compute_log_likelihood(&eta)) - training_deviance
        }
    }

    fn build_predictor(&self, estimate: Estimate, design: &Design) -> Result<CoxPredictor> {
        check_length("outcome", self.outcome.row_count(), design.row_count())?;
        let columns = design.find_columns(&estimate.names)?;
        let centres = Vec::from_iter(columns.iter().map(|x| sum(x) / x.len() as f64));
        let x = Covariates::unscaled(design.row_count(), columns.into_iter().cloned().collect())
            .with_centres(centres.clone());
        let mut eta = vec![0.0; design.row_count()];
        x.compute_linear_predictor(&estimate.values, design.offset().map(|o| &o[..]), &mut eta);
        let order = self.risk_sets.order();
        let mut sweep = Sweep::new(self.risk_sets.clone(), self.options.ties);
        sweep.update(&Vec::from_iter(order.iter().map(|&row| eta[row as usize])));
        // The baseline's derivatives by the coefficients serve only for limits, so none are stored.
        let no_columns = Covariates::unscaled(order.len(), Vec::new());
        Ok(CoxPredictor {
            estimate,
            centres,
            baselines: BaselineHazard::from_sweep(&sweep, &no_columns, &self.outcome),
            band: self.options.band,
            schema: DesignSchema::from_terms(design, 0..design.terms().len()),
        })
    }
}
