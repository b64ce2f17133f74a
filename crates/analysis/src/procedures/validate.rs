//! The performance of a saved model on new outcomes.

use clinfit_core::{
    Error, ErrorKind, OptionName, Result, check_confidence, message,
    report::{format_number, format_percent},
};
use clinfit_formula::{Coding, Expr, Formula, Frame, ModelData, ResponseKind};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::predict::{deserialize_model, get_default_confidence, serialize_model};
use crate::{
    context::Context,
    procedures::runner::{Input, ProcedureRunner},
    progress::{Stage, run_stage},
    request::{data::DataRequest, output::OutputRequest},
    saved::{Predictor, SavedModel},
    scoring::{self, results::Results},
    steps::validation::add_equation,
};

/// The maximum number of times at which risks are scored.
const MAX_TIME_COUNT: usize = 1000;

/// Scores a saved model against the outcomes of the frame, without refitting it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ValidateRequest {
    /// The model. It is serialised as the text of its file, so its version and checksum are checked.
    #[serde(serialize_with = "serialize_model", deserialize_with = "deserialize_model")]
    pub model: SavedModel,
    /// A second model of the same outcome. Both are scored on the rows that both can predict.
    #[serde(default, serialize_with = "serialize_option", deserialize_with = "deserialize_option")]
    pub compare: Option<SavedModel>,
    /// For a survival model, the times at which to score the predicted risk.
    #[serde(default)]
    pub times: Vec<f64>,
    /// The outcome, such as `Surv(time, status)`. The default is the one that the model records.
    pub outcome: Option<String>,
    /// The value of the response or status that is the event. The default is the model's.
    pub event: Option<String>,
    /// The values that mean censored, or no event. The default is the model's.
    #[serde(default)]
    pub censor: Vec<String>,
    /// The column of frequencies.
    pub freq: Option<String>,
    /// The column of case weights.
    pub weights: Option<String>,
    /// The column that identifies each cluster.
    pub cluster: Option<String>,
    /// The column that identifies each subject.
    pub id: Option<String>,
    /// A condition that the rows must meet, such as `site == "b"`.
    pub filter: Option<String>,
    /// The level of the intervals.
    #[serde(default = "get_default_confidence")]
    pub confidence: f64,
}

fn serialize_option<S: Serializer>(
    model: &Option<SavedModel>,
    serializer: S,
) -> Result<S::Ok, S::Error> {
    match model {
        Some(model) => serialize_model(model, serializer),
        None => serializer.serialize_none(),
    }
}

fn deserialize_option<'de, D: Deserializer<'de>>(
    deserializer: D,
) -> Result<Option<SavedModel>, D::Error> {
    #[derive(Deserialize)]
    struct ModelText(#[serde(deserialize_with = "deserialize_model")] SavedModel);
    Ok(Option::<ModelText>::deserialize(deserializer)?.map(|ModelText(model)| model))
}

/// The kinds of outcome that a model can be scored against.
#[derive(Clone, Copy, PartialEq)]
enum OutcomeKind {
    #[cfg(feature = "logit")]
    Binary,
    #[cfg(feature = "logit")]
    Categories,
    #[cfg(feature = "survival")]
    Survival,
}

impl OutcomeKind {
    /// Whether a predicted risk refers to a time.
    fn needs_times(self) -> bool {
        match self {
            #[cfg(feature = "logit")]
            Self::Binary | Self::Categories => false,
            #[cfg(feature = "survival")]
            Self::Survival => true,
        }
    }

    /// The kind of `model`, or an error if it cannot be scored at `times`.
    fn from_model(model: &SavedModel, times: &[f64]) -> Result<Self> {
        let reject_times = |problem: &str, kind: Self| match times {
            [] => Ok(kind),
            _ => Err(Error::option(problem).remedy(message!("Leave out {}", OptionName::Times))),
        };
        match &model.predictor {
            #[cfg(feature = "logit")]
            Predictor::Binary(_) => {
                reject_times("this model does not predict survival", Self::Binary)
            }
            #[cfg(feature = "logit")]
            Predictor::Categories(_) => {
                reject_times("this model does not predict survival", Self::Categories)
            }
            #[cfg(feature = "survival")]
            Predictor::Conditional(_) => Err(Error::option(
                "a conditional logistic model predicts no probability, so it cannot be validated",
            )
            .remedy("Develop a prediction model on unmatched rows")),
            #[cfg(feature = "survival")]
            Predictor::Incidence(_) if times.is_empty() => {
                Err(scoring::survival::create_missing_times_error())
            }
            #[cfg(feature = "survival")]
            Predictor::Cox(_) | Predictor::Incidence(_) | Predictor::Parametric(_) => {
                Ok(Self::Survival)
            }
            #[cfg(feature = "frailty")]
            Predictor::Frailty(_) | Predictor::Posterior(_) => Ok(Self::Survival),
            #[cfg(feature = "frailty")]
            Predictor::Bayes(_) => {
                reject_times("this Bayesian model was saved without its baseline", Self::Survival)
            }
        }
    }
}

/// The value that was the event in the fit of `model`. Format version 1 has it only in prose.
fn find_saved_event(model: &SavedModel) -> Option<String> {
    match &model.response {
        Some(response) => response.event.clone(),
        None => model.outcome.rsplit_once(" = ").map(|(_, event)| event.to_owned()),
    }
}

impl ValidateRequest {
    /// The default options for `model`.
    pub fn new(model: SavedModel) -> Self {
        Self {
            model,
            compare: None,
            times: Vec::new(),
            outcome: None,
            event: None,
            censor: Vec::new(),
            freq: None,
            weights: None,
            cluster: None,
            id: None,
            filter: None,
            confidence: get_default_confidence(),
        }
    }

    fn list_models(&self) -> Vec<&SavedModel> {
        [&self.model].into_iter().chain(&self.compare).collect()
    }

    fn find_outcome(&self) -> Option<&String> {
        self.outcome.as_ref().or(self.model.response.as_ref().map(|response| &response.expression))
    }

    /// The formula of the outcome alone, with the options that were given.
    fn build_data_request(&self) -> DataRequest {
        let outcome = self.find_outcome().map_or("", String::as_str);
        let cluster = self.cluster.as_ref().map(|name| format!("cluster({})", Expr::column(name)));
        DataRequest {
            event: self.event.clone(),
            censor: self.censor.clone(),
            freq: self.freq.clone(),
            weights: self.weights.clone(),
            filter: self.filter.clone(),
            id: self.id.clone(),
            ..DataRequest::new(format!("{outcome} ~ {}", cluster.as_deref().unwrap_or("1")))
        }
    }

    fn check_times(&self) -> Result<()> {
        if self.times.len() > MAX_TIME_COUNT {
            let problem =
                message!("{} exceeds the limit of {MAX_TIME_COUNT} times", OptionName::Times);
            return Err(Error::new(ErrorKind::Limit, problem));
        }
        #[cfg(feature = "survival")]
        clinfit_survival::check_query_times(&self.times)?;
        let is_repeated = |&(index, time): &(usize, &f64)| self.times[..index].contains(time);
        match self.times.iter().enumerate().find(is_repeated) {
            Some((_, &time)) => Err(Error::option(message!(
                "{} lists {} twice",
                OptionName::Times,
                format_number(time)
            ))),
            None => Ok(()),
        }
    }

    fn check_compared_model(&self, compared: &SavedModel) -> Result<()> {
        let model = &self.model;
        let describe_outcomes = || format!("`{}` and `{}`", model.outcome, compared.outcome);
        if OutcomeKind::from_model(compared, &self.times)?
            != OutcomeKind::from_model(model, &self.times)?
        {
            return Err(Error::option("the two models predict different kinds of outcome")
                .remedy(message!("Give {} a model of the same outcome", OptionName::Compare)));
        }
        let is_same_response =
            model.response.as_ref().zip(compared.response.as_ref()).is_none_or(|(own, other)| {
                own.expression == other.expression || self.outcome.is_some()
            });
        let is_same_event = find_saved_event(model) == find_saved_event(compared)
            || (self.outcome.is_some() && self.event.is_some());
        if is_same_response && is_same_event {
            return Ok(());
        }
        Err(Error::option(format!(
            "the two models have different outcomes, {}",
            describe_outcomes()
        ))
        .remedy(message!(
            "If they mean the same, name it with {} and {}",
            OptionName::Outcome,
            OptionName::Event
        )))
    }

    /// The outcome's rows. Its event and censored values default to those of the model.
    fn bind_outcome(&self, frame: &Frame) -> Result<ModelData> {
        let request = self.build_data_request();
        let formula = request.parse_formula()?;
        self.check_outcome_columns(frame)?;
        let given_coding = request.build_coding(&[])?;
        let bind_coding = |coding: &Coding| formula.bind(frame, coding);
        let has_event =
            matches!(formula.response_kind(), ResponseKind::Single | ResponseKind::Survival);
        let saved_event = find_saved_event(&self.model).filter(|saved_event| {
            has_event && self.event.as_ref().is_none_or(|event| event == saved_event)
        });
        let mut coding = given_coding.clone();
        if saved_event.is_some() {
            coding.event = saved_event;
            if let Some(response) = self.model.response.as_ref().filter(|_| self.censor.is_empty())
            {
                coding.censor = response.censor.clone();
            }
        }
        let data = bind_coding(&coding)?;
        if coding == given_coding {
            return Ok(data);
        }
        let Some(description) = describe_event(&data) else {
            if self.outcome.is_some() || self.event.is_some() {
                // Another outcome need not have the model's labels. As in a fit, it may be 0/1.
                let alternative = bind_coding(&given_coding)?;
                if describe_event(&alternative).is_some() {
                    return Ok(alternative);
                }
            }
            return Ok(data);
        };
        if self.event.is_some() || !self.censor.is_empty() {
            return Ok(data);
        }
        let (column, event) = split_event(&description);
        let is_true = event == "1" || event.eq_ignore_ascii_case("true");
        // A condition is its own description, and needs no event value.
        if column == self.model.outcome && is_true {
            return bind_coding(&given_coding);
        }
        // A code has a meaning only in its own column: 1 is the event in `died`, but not in `CNSR`.
        let is_renamed = self.outcome.is_some() && column != split_event(&self.model.outcome).0;
        if is_renamed && is_true {
            return bind_coding(&given_coding);
        }
        if is_renamed && (event.parse::<f64>().is_ok() || event.eq_ignore_ascii_case("false")) {
            return Err(self.create_event_error(column, "this is another column"));
        }
        // With the codes 1 and 2, either is the event by some convention.
        if event == "1" && coding.censor.is_empty() {
            let alternative = bind_coding(&Coding { event: Some("2".to_owned()), ..coding })?;
            if describe_event(&alternative).is_some() {
                return Err(self.create_event_error(column, "these rows have the values 1 and 2"));
            }
        }
        Ok(data)
    }

    /// The error for a `column` in which the model's event value is ambiguous, for `reason`.
    fn create_event_error(&self, column: &str, reason: &str) -> Error {
        let outcome = &self.model.outcome;
        Error::data(format!("the model predicts `{outcome}`, but {reason}"))
            .in_column(column)
            .remedy(message!("Specify with {} which value is that event", OptionName::Event))
    }

    fn check_outcome_columns(&self, frame: &Frame) -> Result<()> {
        let outcome = self.find_outcome().map_or("", String::as_str);
        let variables = Formula::parse(&format!("{outcome} ~ 1"))?.variables().unwrap_or_default();
        let Some(name) = variables.iter().find(|name| !frame.names().contains(name)) else {
            return Ok(());
        };
        let problem = format!("there is no column `{name}`, which the outcome `{outcome}` needs");
        Err(Error::new(ErrorKind::Formula, problem).remedy(message!(
            "A validation needs observed outcomes. If they have other names, give {}",
            OptionName::Outcome
        )))
    }

    fn score_models(&self, context: &Context) -> Result<Results> {
        let mut results = Results::new(self.confidence, context);
        let confidence = format_percent(self.confidence);
        results
            .report
            .add_note(format!("Lower and upper: {confidence} limits. Nothing is refitted."));
        results.report.lead.push(format!("Model: {}", self.model.formula));
        results.report.settings.set("formula", &self.model.formula);
        if let Some(compared) = &self.compare {
            results.report.lead.push(format!("Compared with: {}", compared.formula));
            results.report.settings.set("compared_formula", &compared.formula);
        }
        let data = self.bind_outcome(context.frame)?;
        let models = self.list_models();
        let outcome = match OutcomeKind::from_model(&self.model, &self.times)? {
            #[cfg(feature = "logit")]
            OutcomeKind::Binary => scoring::categories::score_binary(data, &models, &mut results),
            #[cfg(feature = "logit")]
            OutcomeKind::Categories => {
                scoring::categories::score_categories(data, &models, &mut results)
            }
            #[cfg(feature = "survival")]
            OutcomeKind::Survival => {
                scoring::survival::score_survival(data, &models, &self.times, &mut results)
            }
        }?;
        let report = &mut results.report;
        report.title = format!("Validation of the predictions of {outcome}");
        if outcome != self.model.outcome {
            let predicted = &self.model.outcome;
            report.add_note(format!(
                "The model predicts `{predicted}`, and is scored against `{outcome}`."
            ));
        }
        report.settings.set("outcome", outcome).set("confidence", self.confidence);
        report.methods.push("The saved model was applied without refitting.".to_owned());
        if !self.times.is_empty() {
            let method = "At each time, the AUC, Uno's concordance and the Brier score were weighted \
                          by the inverse Kaplan-Meier probability of remaining uncensored.";
            report.methods.push(method.to_owned());
        }
        Ok(results)
    }
}

/// The event of `data`, such as `status = 1`, if its coding accounts for every value.
fn describe_event(data: &ModelData) -> Option<String> {
    match data.response_kind() {
        ResponseKind::Single => data.binary().ok().map(|response| response.description),
        _ => data.survival_with_causes().ok().map(|response| response.description),
    }
}

/// The column and the value in `description`. The value is empty for a condition.
fn split_event(description: &str) -> (&str, &str) {
    description.rsplit_once(" = ").unwrap_or((description, ""))
}

impl ProcedureRunner for ValidateRequest {
    fn describe_input(&self) -> Input<'_> {
        Input::ScoredModels {
            data: Box::new(self.build_data_request()),
            models: self.list_models(),
        }
    }

    fn validate(&self, output: &OutputRequest) -> Result<()> {
        check_confidence(self.confidence)?;
        self.check_times()?;
        let kind = OutcomeKind::from_model(&self.model, &self.times)?;
        let mut curve_keys = ["net_benefit", "calibration_curve"].into_iter();
        if kind.needs_times()
            && self.times.is_empty()
            && let Some(key) = curve_keys.find(|key| output.requests_table(key))
        {
            return Err(Error::option(format!("the table `{key}` needs the risks at a time"))
                .remedy(message!("Give {}", OptionName::Times)));
        }
        if self.find_outcome().is_none() {
            let formula = &self.model.formula;
            let example = formula.split('~').next().unwrap_or_default().trim();
            return Err(Error::option("a model of format version 1 does not record its outcome")
                .remedy(message!("Give it, as in {}", OptionName::Outcome.with_value(example))));
        }
        let request = self.build_data_request();
        if request.parse_formula()?.response_kind() == ResponseKind::Interval {
            return Err(Error::option("interval-censored times cannot be scored").remedy(
                message!(
                    "Give right-censored times, as in {}",
                    OptionName::Outcome.with_value("Surv(time, status)")
                ),
            ));
        }
        request.build_coding(&[])?;
        self.compare.as_ref().map_or(Ok(()), |compared| self.check_compared_model(compared))
    }

    fn run(&self, context: &mut Context) -> Result<()> {
        let results =
            run_stage(context.progress, Stage::Predicting, || self.score_models(context))?;
        results.write_output(context)?;
        let is_grouped = |model: &&SavedModel| {
            ["cluster(", "frailty("].iter().any(|call| model.formula.contains(call))
        };
        if self.cluster.is_none() && self.id.is_none() && self.list_models().iter().any(is_grouped)
        {
            context.add_warning(message!(
                "The model was fitted to groups of rows, but these limits take every row to be \
                 independent. Name any groups with {}.",
                OptionName::Cluster
            ));
        }
        add_equation(|| Ok(self.model.clone()), &self.times, context).map(drop)
    }
}
