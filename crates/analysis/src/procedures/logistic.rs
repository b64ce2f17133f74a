//! Logistic regression, which is conditional if the formula has `strata()`.

use clinfit_core::effects::MarginalVariance;
use clinfit_core::{Error, Message, OptionName, Result, message};
use clinfit_logit::{Information, Link, Logistic};
use serde::{Deserialize, Serialize};

use crate::{
    context::Context,
    deferred::{FitFunction, create_fit_function},
    procedures::runner::{Input, ProcedureRunner},
    request::effects::{EffectSupport, EffectsRequest},
    request::{
        data::DataRequest, output::OutputRequest, prediction::PredictionRequest,
        regression::RegressionRequest,
    },
    steps::effects::add_effects,
    steps::{
        fitting::{add_residuals, fit_regression},
        ignored_options::{requests_row_table, warn_ignored_information, warn_overridden_id},
        penalised::PenalisedRun,
        prediction::add_predictions,
        validation::add_validation,
    },
};
#[cfg(feature = "survival")]
use clinfit_survival::ConditionalLogistic;

/// Logistic regression of a binary outcome. With `strata()` it is conditional on the matched sets,
/// which needs the feature `survival`.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct LogisticRequest {
    /// The formula and the coding of the data.
    pub data: DataRequest,
    /// The options that every regression has.
    pub regression: RegressionRequest,
    /// The predictions and saved models to return.
    pub prediction: PredictionRequest,
    /// The link function.
    #[serde(with = "crate::request::choice")]
    pub link: Link,
    /// The information matrix behind the standard errors. The default is the preset's.
    #[serde(with = "crate::request::choice")]
    pub information: Option<Information>,
    /// The probabilities above which a row is classified as positive. The default is 0.5.
    pub cutoffs: Vec<f64>,
}

impl ProcedureRunner for LogisticRequest {
    fn describe_input(&self) -> Input<'_> {
        Input::Formula { data: &self.data, extra_columns: self.regression.list_fold_columns() }
    }

    fn describe_effects(&self) -> Option<(&EffectsRequest, EffectSupport<'_>)> {
        use MarginalVariance::{Delta, Sandwich, Ye};
        let support = match self.data.parse_formula().is_ok_and(|formula| formula.has_strata()) {
            true => EffectSupport::new("a conditional logistic model", None).with_variances(&[]),
            false
                if self.link != Link::Logit
                    || self.regression.firth
                    || self.data.weights.is_some() =>
            {
                EffectSupport::new(
                    "a model with weights, a penalty or a link other than the logit",
                    None,
                )
            }
            false => {
                EffectSupport::new("a binary model", None).with_variances(&[Ye, Sandwich, Delta])
            }
        };
        Some((&self.regression.effects, support))
    }

    fn validate(&self, output: &OutputRequest) -> Result<()> {
        if let Some(penalty) = &self.regression.penalty {
            let options = [
                (self.information.is_some(), OptionName::Information),
                (!self.cutoffs.is_empty(), OptionName::Cutoffs),
            ];
            return penalty.validate(
                &self.data,
                &self.regression,
                &self.prediction,
                output,
                &options,
            );
        }
        #[cfg(feature = "survival")]
        if self.is_conditional()? {
            self.validate_conditional(output)?;
        }
        self.regression.validate()
    }

    fn prepare_fit(&self) -> Result<Option<FitFunction>> {
        let regression = self.regression.select_fit_options();
        let data = DataRequest { id: None, ..self.data.clone() };
        let plain_request = Self { data, regression, link: self.link, ..Self::default() };
        if *self != plain_request || self.data.parse_formula()?.has_strata() {
            return Ok(None);
        }
        let mut model = self.build_model();
        self.regression.override_options(&self.data, &mut model.common);
        create_fit_function(model, &self.data).map(Some)
    }

    fn run(&self, context: &mut Context) -> Result<()> {
        #[cfg(feature = "survival")]
        if self.is_conditional()? {
            return self.run_conditional(context);
        }
        self.run_unconditional(context)
    }
}

impl LogisticRequest {
    fn build_model(&self) -> Logistic {
        self.data.select_preset(Logistic::like).link(self.link)
    }

    fn run_unconditional(&self, context: &mut Context) -> Result<()> {
        let mut model = self.build_model();
        if let Some(penalty) = &self.regression.penalty {
            let Self { data, regression, prediction, .. } = self;
            let run = PenalisedRun { penalty, data, regression, prediction, times: &[] };
            return run.run(&model, context).map(drop);
        }
        model.information = self.information.unwrap_or(model.information);
        if !self.cutoffs.is_empty() {
            model.cutoffs = self.cutoffs.clone();
        }
        let analysis = fit_regression(&mut model, &self.data, &self.regression, &[], context)?;
        add_effects(&analysis, &model, &self.regression.effects, &[], context)?;
        if !requests_row_table(&self.regression, &self.prediction, context) {
            warn_overridden_id(&analysis.data, context);
        }
        let equality_condition = (self.link == Link::Logit).then_some("with the logit link");
        warn_ignored_information(self.information, &self.regression, equality_condition, context);

        let fit = &analysis.fit;
        let validated = add_validation(&analysis, &self.regression, context)?;
        context.add_optional_table("roc", || Ok(fit.compute_ranking().build_roc_table()))?;
        context.add_optional_figures(|| {
            let ranking = fit.compute_ranking();
            [ranking.build_roc_figure(), ranking.compute_calibration().build_figure()]
                .into_iter()
                .chain(analysis.plot_probabilities())
        });
        add_residuals(&analysis, &self.regression, |fit| Ok(fit.build_residual_table()), context)?;
        add_predictions(&validated, &self.prediction, &[], self.data.confidence, context)
    }
}

#[cfg(feature = "survival")]
impl LogisticRequest {
    fn is_conditional(&self) -> Result<bool> {
        Ok(self.regression.penalty.is_none() && self.data.parse_formula()?.has_strata())
    }

    /// Rejects the options that only an unconditional model has.
    fn validate_conditional(&self, output: &OutputRequest) -> Result<()> {
        let options: [(bool, Message); _] = [
            (self.link != Link::Logit, OptionName::Link.into()),
            (!self.cutoffs.is_empty(), OptionName::Cutoffs.into()),
            (self.information.is_some(), OptionName::Information.into()),
            (self.regression.validation.is_some(), OptionName::Resamples.into()),
            (output.requests_table("residuals"), "residuals".into()),
            (self.regression.residuals, OptionName::Residuals.into()),
        ];
        match options.into_iter().find(|(is_given, _)| *is_given) {
            Some((_, option)) => Err(create_conditional_error(option)),
            None => Ok(()),
        }
    }

    fn run_conditional(&self, context: &mut Context) -> Result<()> {
        let mut model = self.data.select_preset(ConditionalLogistic::like);
        let analysis = fit_regression(&mut model, &self.data, &self.regression, &[], context)?;
        add_effects(&analysis, &model, &self.regression.effects, &[], context)?;
        if self.data.id.is_some()
            && !requests_row_table(&self.regression, &self.prediction, context)
        {
            context.warn_ignored_option(
                OptionName::Id,
                "in a conditional model, whose matched sets are the independent units",
            );
        }
        context.add_optional_table("residuals", || {
            Err(create_conditional_error("residuals".into()))
        })?;
        add_predictions(&analysis, &self.prediction, &[], self.data.confidence, context)
    }
}

#[cfg(feature = "survival")]
fn create_conditional_error(option: Message) -> Error {
    Error::option(message!("a conditional logistic model has no {}", option))
        .remedy("Leave out the option, or strata()")
}
