//! Bayesian survival regression.

use clinfit_core::{Error, OptionName, Result, message};
use clinfit_frailty::{
    BaselineModel, Bayes, BayesFit, Convergence, FrailtyDistribution, Progress, Sampler, Sampling,
    Truncation,
};
use clinfit_survival::{Ties, check_query_times};
use serde::{Deserialize, Serialize};

use crate::{
    context::Context,
    fit_formula::{Analysis, FitFormula},
    models::BayesWithProgress,
    procedures::runner::{Input, ProcedureRunner},
    progress::{ProgressEvent, Stage, run_counted_stage, run_stage},
    request::{
        choice::impl_choice,
        data::{DataRequest, check_unique_names},
        output::OutputRequest,
        prediction::PredictionRequest,
    },
    steps::{ignored_options::warn_ignored_truncation, prediction::add_predictions},
};

const DEFAULT_PIECE_COUNT: usize = 5;
/// The number of steps in which sampling reports progress. The number of draws can grow.
const PROGRESS_STEP_COUNT: usize = 1000;

/// The form of the baseline hazard in a Bayesian model.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum BaselineKind {
    /// Eliminated by the partial likelihood.
    #[default]
    Partial,
    /// A Weibull hazard.
    Weibull,
    /// A piecewise constant hazard.
    Piecewise,
    /// A gamma jump at each event time.
    GammaProcess,
    /// The Bayesian bootstrap, for heavily tied times.
    Bootstrap,
}

impl_choice!(BaselineKind {
    "partial" => Partial,
    "weibull" => Weibull,
    "piecewise" => Piecewise,
    "gamma-process" => GammaProcess,
    "bootstrap" => Bootstrap,
});
impl_choice!(Sampler { "nuts" => Nuts, "metropolis" => Metropolis });

/// Bayesian Cox regression, with or without frailty, by MCMC.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct BayesRequest {
    /// The formula and the coding of the data.
    pub data: DataRequest,
    /// The predictions and saved models to return.
    pub prediction: PredictionRequest,
    /// The distribution of the frailty. The default is log-normal.
    #[serde(with = "crate::request::choice")]
    pub distribution: Option<FrailtyDistribution>,
    /// The form of the baseline hazard.
    #[serde(with = "crate::request::choice")]
    pub baseline: BaselineKind,
    /// The number of pieces of a piecewise baseline. The default is 5.
    pub pieces: Option<usize>,
    /// The times at which a piecewise baseline changes. The default is quantiles of the event times.
    pub cut_points: Vec<f64>,
    /// Parameters or terms, each with its prior as text, such as `normal(0, 1)`.
    pub priors: Vec<(String, String)>,
    /// The hazard ratios below which to give the posterior probability. The default is 1.
    pub thresholds: Vec<f64>,
    /// The method for tied events. The default is the preset's.
    #[serde(with = "crate::request::choice")]
    pub ties: Option<Ties>,
    /// How groups that enter after time 0 were sampled. It is required if there are any.
    #[serde(with = "crate::request::choice")]
    pub truncation: Option<Truncation>,
    /// Columns with the number of units for which their ratio is reported.
    pub per: Vec<(String, f64)>,
    /// The times of predicted survival.
    pub times: Vec<f64>,
    /// The sampler.
    #[serde(with = "crate::request::choice")]
    pub sampler: Sampler,
    /// The number of chains.
    pub chains: usize,
    /// The number of tuning iterations of each chain.
    pub warmup: usize,
    /// The number of draws kept from each chain. With `None`, it grows until the checks pass.
    pub draws: Option<usize>,
    /// The seed of the chains.
    pub seed: u64,
    /// The target acceptance probability of NUTS.
    pub target_acceptance: Option<f64>,
    /// Whether to report chains that failed to converge. They cannot predict or be saved.
    pub keep_unconverged: bool,
    /// Whether to return [`AnalysisOutput::draws`](crate::AnalysisOutput::draws).
    pub save_draws: bool,
}

impl Default for BayesRequest {
    fn default() -> Self {
        let sampling = Sampling::default();
        Self {
            data: DataRequest::default(),
            prediction: PredictionRequest::default(),
            distribution: None,
            baseline: BaselineKind::default(),
            pieces: None,
            cut_points: Vec::new(),
            priors: Vec::new(),
            thresholds: vec![1.0],
            ties: None,
            truncation: None,
            per: Vec::new(),
            times: Vec::new(),
            sampler: sampling.sampler,
            chains: sampling.chains,
            warmup: sampling.warmup,
            draws: None,
            seed: sampling.seed,
            target_acceptance: None,
            keep_unconverged: false,
            save_draws: false,
        }
    }
}

impl ProcedureRunner for BayesRequest {
    fn describe_input(&self) -> Input<'_> {
        Input::Formula { data: &self.data, extra_columns: &[] }
    }

    fn validate(&self, _output: &OutputRequest) -> Result<()> {
        check_unique_names(OptionName::Per, &self.per)?;
        check_query_times(&self.times)?;
        check_unique_names(OptionName::Priors, &self.priors)?;
        self.build_model().map(drop)
    }

    fn run(&self, context: &mut Context) -> Result<()> {
        let analysis = self.sample_posterior(context)?;
        self.warn_ignored_options(&analysis, context);
        let fit = &analysis.fit;
        context.output.report = run_stage(context.progress, Stage::CheckingChains, || {
            Ok(analysis.annotate(fit.report()))
        })?;
        context.add_optional_table("draws", || Ok(fit.draws().table()))?;
        context.add_optional_figures(|| fit.plot_chains());
        context.add_optional_figures(|| fit.plot_frailties());
        // Chains that failed to converge cannot predict, so they have no survival figure.
        context.add_optional_figures(|| fit.plot_survival().ok());
        add_predictions(&analysis, &self.prediction, &self.times, self.data.confidence, context)?;
        context.output.draws = self.save_draws.then(|| fit.draws().table());
        Ok(())
    }
}

impl BayesRequest {
    fn select_baseline(&self) -> Result<BaselineModel> {
        let has_cut_points = !self.cut_points.is_empty();
        let baseline = match self.baseline {
            BaselineKind::Piecewise => {
                let implied_count = has_cut_points.then(|| self.cut_points.len() + 1);
                let piece_count = self.pieces.or(implied_count).unwrap_or(DEFAULT_PIECE_COUNT);
                return Ok(BaselineModel::Piecewise(piece_count));
            }
            BaselineKind::Partial => BaselineModel::Partial,
            BaselineKind::Weibull => BaselineModel::Weibull,
            BaselineKind::GammaProcess => BaselineModel::GammaProcess,
            BaselineKind::Bootstrap => BaselineModel::Bootstrap,
        };
        let option = match (self.pieces, has_cut_points) {
            (Some(_), _) => OptionName::Pieces,
            (None, true) => OptionName::CutPoints,
            (None, false) => return Ok(baseline),
        };
        Err(Error::option(message!("{} is for a piecewise baseline", option))
            .remedy(message!("Add {}", OptionName::Baseline.with_value("piecewise"))))
    }

    fn build_model(&self) -> Result<Bayes> {
        let mut model = self.data.select_preset(Bayes::like);
        model.baseline = self.select_baseline()?;
        model.cut_points = self.cut_points.clone();
        model.ties = self.ties.unwrap_or(model.ties);
        model.distribution = self.distribution.unwrap_or(FrailtyDistribution::LogNormal);
        model.sampling.sampler = self.sampler;
        model.sampling.chains = self.chains;
        model.sampling.warmup = self.warmup;
        model.sampling.draws = self.draws;
        model.sampling.seed = self.seed;
        model.sampling.target_acceptance = self.target_acceptance;
        model.truncation = self.truncation;
        model.keep_unconverged = self.keep_unconverged;
        model.priors = self
            .priors
            .iter()
            .map(|(name, prior)| Ok((name.clone(), prior.parse()?)))
            .collect::<Result<_>>()?;
        model.thresholds = self.thresholds.clone();
        model.confidence = self.data.confidence;
        model.per = self.per.clone();
        Ok(model)
    }

    fn sample_posterior(&self, context: &Context) -> Result<Analysis<BayesFit>> {
        let model = self.build_model()?;
        let formula = self.data.parse_formula()?;
        let coding = self.data.build_coding(&[])?;
        let progress = context.progress;
        let report_step = |iterations: Progress| {
            let completed_count =
                PROGRESS_STEP_COUNT * iterations.completed_count / iterations.total_count;
            progress(ProgressEvent::Advanced { completed_count })
        };
        run_counted_stage(progress, Stage::Sampling, Some(PROGRESS_STEP_COUNT), || {
            BayesWithProgress(&model, &report_step).analyse(&formula, context.frame, &coding)
        })
    }

    fn warn_ignored_options(&self, analysis: &Analysis<BayesFit>, context: &mut Context) {
        if self.distribution.is_some() && analysis.data.frailty.is_none() {
            let condition =
                message!("without frailty(); for a Weibull model use {}", OptionName::Baseline);
            context.warn_ignored_option(OptionName::Distribution, condition);
        }
        if self.ties.is_some() && self.baseline != BaselineKind::Partial {
            context.warn_ignored_option(OptionName::Ties, "with a modelled baseline");
        }
        if self.target_acceptance.is_some() && self.sampler == Sampler::Metropolis {
            context.warn_ignored_option(OptionName::TargetAcceptance, "on the Metropolis sampler");
        }
        let condition = match analysis.fit.summary().convergence {
            Convergence::Passed => Some("unless the chains fail to converge"),
            Convergence::Doubtful => {
                Some("on chains that fail their checks this narrowly, which are always reported")
            }
            _ => None,
        };
        if let Some(condition) = condition.filter(|_| self.keep_unconverged) {
            context.warn_ignored_option(OptionName::KeepUnconverged, condition);
        }
        warn_ignored_truncation(self.truncation, analysis.fit.truncation(), context);
    }
}
