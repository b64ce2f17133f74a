//! Parametric survival regression, and the comparison of its distributions.

use clinfit_core::{
    Error, Fit, Groups, Limits, Message, OptionName, Result, Table, Variance, message,
    report::{Field, Format, Rows, format_percent},
};
use clinfit_formula::{Column, Frame, ModelData};
use clinfit_survival::{
    Parametric, ParametricComparison, ParametricFit, SplineScale, TimeDistribution, check_horizon,
    check_quantile_probabilities, check_query_times,
};
use serde::{Deserialize, Serialize};

use crate::{
    context::Context,
    fit_formula::{Analysis, FitFormula},
    models::interval::build_parametric_outcome,
    procedures::runner::{Input, ProcedureRunner},
    progress::{Stage, run_stage},
    request::effects::{EffectSupport, EffectsRequest},
    request::{
        choice::{Choice, impl_choice},
        data::{DEFAULT_CONFIDENCE, DataRequest},
        output::OutputRequest,
        prediction::PredictionRequest,
        regression::RegressionRequest,
    },
    saved::{PredictOptions, SavedModel},
    steps::effects::add_effects,
    steps::{
        fitting::{add_residuals, fit_regression},
        ignored_options::warn_unused_seed,
        prediction::add_predictions,
        validation::add_validation,
    },
};

/// The maximum number of groups that have their own panel in the figure of fitted survival.
const MAX_PANEL_COUNT: usize = 4;

impl_choice!(SplineScale { "hazard" => Hazard, "odds" => Odds, "normal" => Normal });

/// One distribution of time, or all of them.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum DistributionChoice {
    /// The regression with this distribution.
    One(TimeDistribution),
    /// A comparison of every distribution.
    All,
}

impl Default for DistributionChoice {
    fn default() -> Self {
        Self::One(TimeDistribution::default())
    }
}

impl DistributionChoice {
    const fn create_entry(distribution: TimeDistribution) -> (&'static str, Self) {
        (distribution.name(), Self::One(distribution))
    }
}

impl Choice for DistributionChoice {
    const CHOICES: &'static [(&'static str, Self)] = &[
        Self::create_entry(TimeDistribution::Weibull),
        Self::create_entry(TimeDistribution::Exponential),
        Self::create_entry(TimeDistribution::LogNormal),
        Self::create_entry(TimeDistribution::LogLogistic),
        Self::create_entry(TimeDistribution::Gompertz),
        Self::create_entry(TimeDistribution::Gamma),
        Self::create_entry(TimeDistribution::GeneralisedGamma),
        Self::create_entry(TimeDistribution::Spline),
        ("all", Self::All),
    ];
}

/// Parametric survival regression of right-censored or interval-censored times.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ParametricRequest {
    /// The formula and the coding of the data.
    pub data: DataRequest,
    /// The options that every regression has.
    pub regression: RegressionRequest,
    /// The predictions and saved models to return.
    pub prediction: PredictionRequest,
    /// The distribution of time.
    #[serde(with = "crate::request::choice")]
    pub distribution: DistributionChoice,
    /// The number of interior knots of a spline model. The default is 2.
    pub knots: Option<usize>,
    /// The scale of a spline model. The default is the hazard scale, or each in a comparison.
    #[serde(with = "crate::request::choice")]
    pub scale: Option<SplineScale>,
    /// The times of predicted survival. With none, the median time is predicted.
    pub times: Vec<f64>,
    /// The probabilities of the event at which to give each patient's time.
    pub quantiles: Vec<f64>,
    /// The end of each patient's restricted mean and of the figures, which may exceed follow-up.
    pub horizon: Option<f64>,
}

impl ProcedureRunner for ParametricRequest {
    fn describe_input(&self) -> Input<'_> {
        Input::Formula { data: &self.data, extra_columns: &[] }
    }

    fn describe_effects(&self) -> Option<(&EffectsRequest, EffectSupport<'_>)> {
        let support = match self.distribution {
            DistributionChoice::One(_) => {
                EffectSupport::new("a parametric model", Some(&self.times))
            }
            DistributionChoice::All => EffectSupport {
                has_contrasts: false,
                has_subgroups: false,
                ..EffectSupport::new("a comparison of distributions", None).with_variances(&[])
            },
        };
        Some((&self.regression.effects, support))
    }

    fn validate(&self, _output: &OutputRequest) -> Result<()> {
        check_query_times(&self.times)?;
        check_quantile_probabilities(&self.quantiles)?;
        self.horizon.map_or(Ok(()), check_horizon)?;
        self.build_model().check_options()?;
        if self.distribution == DistributionChoice::All {
            self.reject_single_model_options()?;
        }
        self.regression.validate()
    }

    fn run(&self, context: &mut Context) -> Result<()> {
        match self.distribution {
            DistributionChoice::One(_) => self.run_regression(context),
            DistributionChoice::All => self.run_comparison(context),
        }
    }
}

impl ParametricRequest {
    fn build_model(&self) -> Parametric {
        let distribution = match self.distribution {
            DistributionChoice::One(distribution) => distribution,
            DistributionChoice::All => TimeDistribution::Spline,
        };
        let preset = self.data.select_preset(Parametric::like);
        Parametric { distribution, knots: self.knots, scale: self.scale, ..preset }
    }

    fn build_predict_options(&self) -> PredictOptions {
        PredictOptions {
            times: self.times.clone(),
            confidence: self.data.confidence,
            ..PredictOptions::default()
        }
    }

    /// Rejects each option that needs one fit, and so has no meaning in a comparison.
    fn reject_single_model_options(&self) -> Result<()> {
        let Self { regression, prediction, .. } = self;
        let options: [(bool, Message); _] = [
            (prediction.save, OptionName::Save.into()),
            (prediction.save_exact, OptionName::SaveExact.into()),
            (prediction.rows, OptionName::PredictRows.into()),
            (regression.residuals, OptionName::Residuals.into()),
            (!regression.per.is_empty(), OptionName::Per.into()),
            (regression.limits != Limits::Wald, OptionName::Limits.into()),
            (regression.crude, "a table of crude estimates".into()),
            (regression.selection.is_some(), "selection".into()),
            (regression.validation.is_some(), OptionName::Resamples.into()),
        ];
        let Some((_, option)) = options.into_iter().find(|(is_set, _)| *is_set) else {
            return Ok(());
        };
        let all = OptionName::Distribution.with_value("all");
        Err(Error::option(message!("{} needs one model, but {} fits several", option, all)).remedy(
            message!("Compare them first, then name one with {}", OptionName::Distribution),
        ))
    }

    fn run_regression(&self, context: &mut Context) -> Result<()> {
        let mut model = self.build_model();
        let confidence = self.data.confidence;
        let analysis = fit_regression(&mut model, &self.data, &self.regression, &[], context)?;
        add_effects(&analysis, &model, &self.regression.effects, &self.times, context)?;
        add_residuals(&analysis, &self.regression, ParametricFit::build_residual_table, context)?;
        let has_no_variables = analysis
            .data
            .recipe
            .select_terms(analysis.fit.regression().terms())?
            .variables()
            .is_empty();
        // A model with no variables predicts at `times` without any patient.
        let predicts_without_patients = has_no_variables
            && !self.times.is_empty()
            && !self.prediction.requests_predictions(context.output_request);
        let times = if predicts_without_patients { &[][..] } else { &self.times };
        let validated = add_validation(&analysis, &self.regression, context)?;
        add_predictions(&validated, &self.prediction, times, confidence, context)?;
        if self.horizon.is_none() && self.quantiles.is_empty() && !predicts_without_patients {
            return Ok(());
        }
        let saved = validated.saved_exact()?;
        let patients = self.build_patient_frame(&saved, context)?;
        if let Some(patients) = &patients {
            let tables = &mut context.output.report.tables;
            if predicts_without_patients {
                let prediction = saved.predict(patients, &self.build_predict_options())?;
                tables
                    .extend(prediction.tables.into_iter().map(|table| self.label_patients(table)));
            }
            tables.extend(self.tabulate_patients(&saved, patients)?);
        }
        let Some(horizon) = self.horizon else { return Ok(()) };
        if patients.is_none() && analysis.fit.regression().is_pooled() {
            let condition =
                message!("with imputation, unless {} is given", OptionName::PredictPatients);
            context.warn_ignored_option(OptionName::Horizon, condition);
        } else if patients.is_none() && context.partitioned_data.is_some() {
            let condition =
                message!("on partitioned data, unless {} is given", OptionName::PredictPatients);
            context.warn_ignored_option(OptionName::Horizon, condition);
        } else if context.draws_row_figures() {
            let figures = &mut context.output.report.figures;
            if let Some(patients) = &patients
                && let Some(figure) = figures.iter_mut().find(|figure| figure.key == "predicted")
                && let Some(extended) = analysis.plot_survival_until(
                    &saved,
                    patients,
                    &self.prediction.patients,
                    confidence,
                    Some(horizon),
                )
            {
                *figure = extended;
            }
            let groups = analysis
                .fit
                .regression()
                .terms()
                .first()
                .and_then(|&term| find_panel_groups(&analysis.data, term));
            figures.push(analysis.fit.plot_extrapolation(groups.as_ref(), horizon)?);
            figures.push(analysis.fit.plot_hazard(groups.as_ref(), horizon)?);
        } else if patients.is_none() {
            let condition =
                message!("without {} or {}", OptionName::PredictPatients, OptionName::Plots);
            context.warn_ignored_option(OptionName::Horizon, condition);
        }
        Ok(())
    }

    fn run_comparison(&self, context: &mut Context) -> Result<()> {
        let mut model = self.build_model();
        self.regression.override_options(&self.data, &mut model.common);
        let formula = self.data.parse_formula()?;
        let coding = self.data.build_coding(&[])?;
        let analysis = run_stage(context.progress, Stage::Fitting, || {
            let mut data = model.bind(&formula, context.frame, &coding)?;
            let outcome = build_parametric_outcome(&model, &mut data)?;
            let fit = model
                .compare_distributions(&outcome, &data.design, self.horizon)
                .map_err(|error| data.locate_error(error))?;
            Ok(Analysis { fit, data, formula: formula.clone() })
        })?;
        context.output.report = analysis.annotate(analysis.fit.report());
        warn_unused_seed(&self.regression, context);
        if self.regression.variance == Some(Variance::Model)
            && analysis.data.design.clusters().is_some()
        {
            context.warn_ignored_option(OptionName::Variance.with_value("model"), "with cluster()");
        }
        self.add_compared_predictions(&analysis, context)?;
        if context.output_request.requests_figures() {
            let groups = find_panel_groups(&analysis.data, 0);
            let figures = &mut context.output.report.figures;
            figures.push(analysis.fit.plot_extrapolation(groups.as_ref())?);
            figures.push(analysis.fit.plot_hazard(groups.as_ref())?);
        }
        Ok(())
    }

    /// Adds the patients' tables, with the lines of every model under a column `distribution`.
    fn add_compared_predictions(
        &self,
        comparison: &Analysis<ParametricComparison>,
        context: &mut Context,
    ) -> Result<()> {
        let mut combined: Vec<Table> = Vec::new();
        for (candidate, fit) in comparison.fit.iter_fits() {
            let Analysis { data, formula, .. } = comparison;
            let analysis =
                Analysis { fit: fit.clone(), data: data.clone(), formula: formula.clone() };
            let saved = analysis.saved_exact()?;
            let Some(patients) = self.build_patient_frame(&saved, context)? else {
                let condition = message!("without {}", OptionName::PredictPatients);
                if !self.times.is_empty() {
                    context.warn_ignored_option(OptionName::Times, &condition);
                }
                if self.data.confidence != DEFAULT_CONFIDENCE {
                    context.warn_ignored_option("The confidence level", &condition);
                }
                return Ok(());
            };
            let mut prediction = saved.predict(&patients, &self.build_predict_options())?;
            if combined.is_empty() {
                context.output.report.warnings.append(&mut prediction.warnings);
                self.warn_of_unused_variables(&saved, &patients, context);
            }
            let tables = prediction.tables.into_iter().map(|table| self.label_patients(table));
            for (index, table) in
                tables.chain(self.tabulate_patients(&saved, &patients)?).enumerate()
            {
                if index == combined.len() {
                    let mut empty = Table { rows: Rows::default(), ..table.clone() };
                    empty.fields.insert(0, Field::visible("distribution", "", Format::Label));
                    combined.push(empty);
                }
                for line in &table.rows {
                    combined[index].push([&[(&candidate.name).into()], line].concat());
                }
            }
        }
        context.output.report.tables.extend(combined);
        Ok(())
    }

    fn warn_of_unused_variables(
        &self,
        model: &SavedModel,
        patients: &Frame,
        context: &mut Context,
    ) {
        let variables = model.recipe.variables();
        let is_unused = |name: &&String| !variables.contains(*name) && !name.is_empty();
        for name in patients.names().iter().filter(is_unused) {
            context.add_warning(message!(
                "{} gives `{name}`, which the model does not use.",
                OptionName::PredictPatients
            ));
        }
    }

    /// The requested patients. A model with no variables needs none, and gets one row. Otherwise,
    /// with no patients, any requested quantiles get a warning.
    fn build_patient_frame(
        &self,
        model: &SavedModel,
        context: &mut Context,
    ) -> Result<Option<Frame>> {
        let patients = &self.prediction.patients;
        if !patients.is_empty() {
            return Frame::from_pairs_with_kept_values(patients, &model.kept_values).map(Some);
        }
        if model.recipe.variables().is_empty() {
            return Frame::new([("", Column::numbers(vec![0.0]))]).map(Some);
        }
        if !self.quantiles.is_empty() {
            let condition = message!("without {}", OptionName::PredictPatients);
            context.warn_ignored_option(OptionName::Quantiles, condition);
        }
        Ok(None)
    }

    /// The requested tables of quantiles and of restricted means.
    fn tabulate_patients(&self, model: &SavedModel, patients: &Frame) -> Result<Vec<Table>> {
        let confidence = self.data.confidence;
        let mut tables = Vec::new();
        if !self.quantiles.is_empty() {
            tables.push(model.predict_quantiles(patients, &self.quantiles, confidence)?);
        }
        if let Some(horizon) = self.horizon {
            tables.push(model.predict_restricted_means(patients, horizon, confidence)?);
        }
        Ok(tables.into_iter().map(|table| self.label_patients(table)).collect())
    }

    /// Adds the confidence level to the title of `table`, and each patient's values to its lines.
    fn label_patients(&self, mut table: Table) -> Table {
        let patients = &self.prediction.patients;
        table.title += &format!(", with {} limits", format_percent(self.data.confidence));
        table.fields[0].heading = (!patients.is_empty()).then(|| "Patient".to_owned());
        if !patients.is_empty() {
            table.append_derived(Field::visible("patient", "", Format::Label), "row", |number| {
                number.as_f64().and_then(|number| patients.get(number as usize - 1)).into()
            });
        }
        table
    }
}

/// The groups of the term at `term_index`, if that is one column of the data with few values.
fn find_panel_groups(data: &ModelData, term_index: usize) -> Option<Groups> {
    let (term, columns) = data.design.terms().get(term_index)?;
    let name = term.name.strip_prefix("factor(").and_then(|name| name.strip_suffix(')'));
    let groups = (columns.len() <= MAX_PANEL_COUNT)
        .then(|| data.resolve_groups(name.unwrap_or(&term.name)).ok())??;
    (groups.group_count() <= MAX_PANEL_COUNT).then_some(groups)
}
