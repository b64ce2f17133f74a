//! The description of a frame's columns, and the table of baseline characteristics.

use clinfit_core::{Like, OptionName, Result, message};
use clinfit_formula::{Characteristics, SummaryKind, describe_frame};
use serde::{Deserialize, Serialize};

use crate::{
    context::Context,
    procedures::runner::{Input, ProcedureRunner},
    progress::{Stage, run_stage},
    request::{data::DataRequest, output::OutputRequest},
};

/// Describes how each column of the frame was read. With any option, it instead gives the table of
/// baseline characteristics.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct DescribeRequest {
    /// The column of the groups, such as the arm.
    pub by: Option<String>,
    /// The columns to summarise. The default is each one that no other option uses.
    pub columns: Vec<String>,
    /// The columns to show as counts and percentages.
    pub counts: Vec<String>,
    /// The columns to show as a mean and standard deviation.
    pub mean: Vec<String>,
    /// The columns to show as a median and quartiles.
    pub median: Vec<String>,
    /// Columns with their levels, in order.
    pub levels: Vec<(String, Vec<String>)>,
    /// The column of frequencies.
    pub freq: Option<String>,
    /// The column of case weights.
    pub weights: Option<String>,
    /// A condition that the rows must meet.
    pub filter: Option<String>,
    /// The column that identifies each subject, who then counts once.
    pub id: Option<String>,
    /// The program whose definition of quartiles, and whose rounding, are used.
    #[serde(with = "crate::request::choice")]
    pub like: Option<Like>,
}

impl DescribeRequest {
    /// The options of the table of characteristics, if that is requested.
    fn build_options(&self) -> Result<Option<Characteristics>> {
        if *self == Self::default() {
            return Ok(None);
        }
        let Self { by, columns, counts, mean, median, levels, freq, weights, filter, id, like } =
            self.clone();
        let data = DataRequest { levels, freq, weights, filter, id, ..DataRequest::default() };
        let lists = [
            (counts, SummaryKind::Counts),
            (mean, SummaryKind::Mean),
            (median, SummaryKind::Median),
        ];
        let kinds = lists
            .into_iter()
            .flat_map(|(names, kind)| names.into_iter().map(move |name| (name, kind)))
            .collect();
        Ok(Some(Characteristics {
            by,
            columns,
            kinds,
            coding: data.build_coding(&[])?,
            preset: like,
        }))
    }
}

impl ProcedureRunner for DescribeRequest {
    fn describe_input(&self) -> Input<'_> {
        match self.build_options() {
            Ok(Some(options)) => Input::Characteristics(options.into()),
            Ok(None) | Err(_) => Input::AllColumns { keep_all_spellings: false },
        }
    }

    fn validate(&self, _output: &OutputRequest) -> Result<()> {
        self.build_options().map(drop)
    }

    fn run(&self, context: &mut Context) -> Result<()> {
        let options = self.build_options()?;
        if self.like.is_some() && self.weights.is_some() {
            context.warn_ignored_option(
                OptionName::Preset,
                message!("on quartiles with {}, which have one definition", OptionName::Weights),
            );
        }
        let digits = context.output_request.precision.digits;
        context.output.report =
            run_stage(context.progress, Stage::Summarising, || match &options {
                Some(options) => Ok(options.summarise(context.frame)?.report(digits)),
                None => Ok(describe_frame(context.frame)),
            })?;
        Ok(())
    }
}
