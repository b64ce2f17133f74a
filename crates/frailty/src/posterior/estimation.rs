//! Sampling of a Bayesian survival model.

use std::ops::ControlFlow;

use clinfit_bayes::{Convergence, Prior, Progress, Run};
use clinfit_core::{Design, Error, ErrorKind, Groups, Message, OptionName, Result, message};
use clinfit_survival::Surv;

use super::{
    baseline::FullLikelihood,
    build::ModelSetup,
    fit::BayesFit,
    model::PosteriorModel,
    options::Bayes,
    priors::{FrailtyPrior, qualify_name},
};
use crate::data::FitData;

impl Bayes {
    /// Samples the posterior, with one frailty for each of `groups` if there are any.
    ///
    /// # Errors
    /// If there are no events; if a prior or option is invalid for the model; if a group enters
    /// after time 0 and `truncation` is not given; or if the chains fail to converge.
    pub fn fit(
        &self,
        outcome: &Surv,
        design: &Design,
        groups: Option<&Groups>,
    ) -> Result<BayesFit> {
        self.fit_with(outcome, design, groups, &|_| ControlFlow::Continue(()))
    }

    /// As [`fit`](Self::fit), calling `progress` after every iteration. `Break` cancels the run.
    ///
    /// # Errors
    /// As [`fit`](Self::fit), or if cancelled.
    pub fn fit_with(
        &self,
        outcome: &Surv,
        design: &Design,
        groups: Option<&Groups>,
        progress: &(dyn Fn(Progress) -> ControlFlow<()> + Sync),
    ) -> Result<BayesFit> {
        self.check_options(design)?;
        let data = FitData::new(outcome, design, groups, self.truncation)?;
        let ModelSetup { model, columns, means, process_prior, warnings } =
            self.build_model(&data)?;
        let Run { draws, summary, target_acceptance, .. } =
            self.sampling.run_and_summarise(&model, self.confidence, progress)?;
        if let Convergence::Failed(reason) = &summary.convergence
            && !self.keep_unconverged
        {
            return Err(self.create_convergence_error(reason, draws.draws_per_chain()));
        }
        let time_scale =
            model.likelihood.get_parametric_baseline().map(FullLikelihood::to_time_scale);
        Ok(BayesFit {
            options: self.clone(),
            data,
            columns,
            centres: model.rows.x.centres().to_vec(),
            priors: list_named_priors(&model),
            means,
            process_prior,
            time_scale,
            draws,
            summary,
            target_acceptance,
            warnings,
        })
    }

    fn create_convergence_error(&self, reason: &str, draw_count: usize) -> Error {
        let problem = format!("the chains did not converge in {draw_count} draws each: {reason}");
        let advice: Message = match self.sampling.draws {
            Some(_) => message!("Leave out {} to sample until the checks pass", OptionName::Draws),
            None => "The posterior may have several modes: reconsider the priors".into(),
        };
        Error::new(ErrorKind::Convergence, problem).remedy(message!(
            "{}, or raise {}. To inspect the chains, add {}",
            advice,
            OptionName::Warmup,
            OptionName::KeepUnconverged
        ))
    }
}

/// The name and the prior of each fixed parameter, then of any frailty dispersion.
fn list_named_priors(model: &PosteriorModel) -> Vec<(String, Prior)> {
    let mut priors = Vec::from_iter(model.names.iter().cloned().zip(model.priors.iter().copied()));
    if let Some(frailty) = model.frailty {
        let (FrailtyPrior::Sd(prior)
        | FrailtyPrior::Variance(prior)
        | FrailtyPrior::StableIndex(prior)) = frailty.prior;
        let coefficient_names = &model.names[..model.coefficient_count()];
        priors.push((qualify_name(frailty.prior.name(), coefficient_names), prior));
    }
    priors
}
