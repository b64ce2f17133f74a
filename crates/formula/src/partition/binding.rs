//! Encodes the rows of one partition under the agreed recipe.

use clinfit_core::{Error, Groups, MAX_COLUMNS, Result, Values};

use super::{
    PartitionedFormula,
    agreement::{AgreedResponse, Agreement},
    columns::ColumnSurvey,
    variables::EvaluatedPartition,
};
use crate::{
    bind::attach_row_attributes,
    encode::sum_offsets,
    event::{check_unknown_labels, reject_blank_non_events},
    formula::Response,
    frame::Frame,
    model_data::ModelData,
    replay::{create_input, encode_factor, encode_strata},
    rows::EvaluatedExpr,
    terms::VariableRole,
};

/// The used rows of a partition.
#[derive(Debug, Clone)]
pub struct PartitionData {
    /// The design and the strata. Its own response must not be queried, because that would resolve
    /// levels from this partition alone.
    pub data: ModelData,
    /// The response, under the agreed coding.
    pub response: PartitionResponse,
}

/// The response in the used rows of a partition.
#[derive(Debug, Clone)]
pub enum PartitionResponse {
    /// 1 for the event and 0 otherwise.
    Binary(Values),
    /// The events and the failures.
    Counts(Values, Values),
    /// The categories, with the labels of every partition.
    Categories(Groups),
    /// Any start times, the stop times and the event indicators.
    Survival(Option<Values>, Values, Values),
    /// The left and the right ends.
    Intervals(Values, Values),
}

impl EvaluatedPartition {
    fn encode_response(&self, agreement: &Agreement) -> Result<PartitionResponse> {
        let encode_event = |status: &EvaluatedExpr, time: Option<&EvaluatedExpr>| {
            let AgreedResponse::Event { label, has_only_events } = &agreement.response else {
                return Err(Error::option("the agreed response has no event"));
            };
            if status.is_computed() {
                check_unknown_labels(&self.rows, status, &self.frame)?;
            }
            if *has_only_events {
                reject_blank_non_events(&self.rows, Some(label.clone()), status, time)?;
            }
            let text = status.to_text();
            let indicators =
                Vec::from_iter(text.labels().iter().map(|other| f64::from(other == label)));
            Ok(self.rows.select_values(&text.map_to_values(&indicators)))
        };
        let select_times = |source: &EvaluatedExpr| {
            let times = self.select_values(source)?;
            Ok(match agreement.origin {
                Some(origin) => times.iter().map(|date| date - origin).collect(),
                None => times,
            })
        };
        Ok(match (&self.sources.response, &agreement.response) {
            (Response::Single(outcome), AgreedResponse::Categories(labels)) => {
                PartitionResponse::Categories(encode_factor(outcome, labels, &self.rows)?)
            }
            (Response::Single(outcome), _) => {
                PartitionResponse::Binary(encode_event(outcome, None)?)
            }
            (Response::Counts { events, failures }, _) => PartitionResponse::Counts(
                self.select_values(events)?,
                self.select_values(failures)?,
            ),
            (Response::Survival { start, stop, status }, _) => PartitionResponse::Survival(
                start.as_ref().map(select_times).transpose()?,
                select_times(stop)?,
                encode_event(status, Some(stop))?,
            ),
            (Response::Interval { left, right }, _) => {
                PartitionResponse::Intervals(self.select_values(left)?, self.select_values(right)?)
            }
        })
    }
}

impl PartitionedFormula {
    /// Validates and encodes the rows of `frame`. It may have no used rows.
    ///
    /// # Errors
    /// If a used row has a missing-value code, or an invalid frequency, weight or covariate.
    pub fn bind(
        &self,
        frame: &Frame,
        columns: &ColumnSurvey,
        agreement: &Agreement,
    ) -> Result<PartitionData> {
        let frame = frame.clone().with_agreed_codes(agreement.missing_codes.clone());
        let evaluated = self.evaluate_partition(&frame, columns)?;
        let EvaluatedPartition { frame, terms, sources, rows } = &evaluated;
        sources.check_covariate_codes(terms, frame, rows, &self.coding)?;
        sources.check_response_codes(frame, rows, &self.coding)?;
        let response = evaluated.encode_response(agreement)?;

        let recipe = &agreement.recipe.0;
        let pairs = terms.variables.iter().zip(&sources.variables);
        let covariates =
            pairs.filter(|(variable, _)| variable.is_covariate()).zip(&recipe.covariates);
        let inputs =
            covariates.map(|((_, source), covariate)| create_input(covariate, source, rows));
        let (design, _) = recipe.build_design(inputs.collect::<Result<_>>()?, rows, MAX_COLUMNS)?;
        let stratifiers = evaluated.select_sources(|role| matches!(role, VariableRole::Strata));
        let strata = recipe.strata.as_ref().map(|strata| encode_strata(strata, &stratifiers, rows));
        let attributes = [
            evaluated.select_frequencies()?,
            sources.weights.as_ref().map(|source| evaluated.select_values(source)).transpose()?,
            sum_offsets(
                &evaluated.select_sources(|role| matches!(role, VariableRole::Offset)),
                rows,
            )?,
        ];
        let mut data = ModelData {
            design,
            strata: strata.transpose()?.flatten(),
            frailty: None,
            id: None,
            groups: Vec::new(),
            time_terms: Vec::new(),
            recipe: agreement.recipe.clone(),
            frame: evaluated.frame,
            coding: self.coding.clone(),
            response: evaluated.sources.response,
            rows: evaluated.rows,
            partitioned_text_counts: None,
        };
        data.design = attach_row_attributes(data.design.clone(), attributes)
            .map_err(|error| data.locate_error(error))?;
        Ok(PartitionData { data, response })
    }
}
