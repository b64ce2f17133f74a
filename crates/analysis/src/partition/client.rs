//! Agrees the recipe with the partitions, and then runs the ordinary procedure on their totals.

use std::{
    any::Any,
    collections::HashMap,
    sync::{Arc, OnceLock},
};

use clinfit_core::{Design, Error, Reducer, Result, partition::Totals};
use clinfit_formula::ModelData;

use super::{
    cluster::{Cluster, Task},
    protocol::{Fingerprint, Operation, Query, Setup, Summary, encode_json, encode_message},
    support::create_setup,
};
use crate::{
    context::Context,
    entry_point::AnalysisRequest,
    output::AnalysisOutput,
    progress::{ProgressCallback, Stage, run_stage},
};

/// Partitions are retained if they need at most this fraction of the workers' memory. Dask starts to
/// spill at 0.6, and a task needs working memory too.
const MAX_RETAINED_FRACTION: f64 = 0.4;
/// The numbers that a bound row holds besides its columns: outcome, weights and indices.
const EXTRA_VALUES_PER_ROW: usize = 8;
/// A task with more arguments than this has sums by event time, which can be large.
const MAX_SMALL_ARGUMENT_COUNT: usize = 10_000;
const SMALL_SUMMARY_FAN_IN: usize = 16;
const LARGE_SUMMARY_FAN_IN: usize = 4;

/// The client's end of the protocol.
struct Session {
    cluster: Arc<dyn Cluster>,
    encoded_setup: Vec<u8>,
    retains_partitions: bool,
    /// The fingerprint of the first pass, which every other must have.
    fingerprint: OnceLock<Fingerprint>,
    /// The index of each term of the recipe.
    term_indices: HashMap<String, usize>,
    /// The first error, after which no task is sent.
    failure: OnceLock<Error>,
}

impl Session {
    fn run_operation(&self, operation: &Operation, values: &[f64]) -> Result<Summary> {
        let is_large = values.len() > MAX_SMALL_ARGUMENT_COUNT;
        let task = Task {
            bytes: &encode_message(&[&self.encoded_setup, &encode_json(operation)?], &[values]),
            retains_partitions: self.retains_partitions,
            fan_in: if is_large { LARGE_SUMMARY_FAN_IN } else { SMALL_SUMMARY_FAN_IN },
        };
        let summary = Summary::decode_result(&self.cluster.run_task(task)?)?;
        if *self.fingerprint.get_or_init(|| summary.fingerprint) != summary.fingerprint {
            return Err(Error::data("the data changed between two passes over the partitions")
                .remedy("Give any random step a seed, or write the data to files first"));
        }
        Ok(summary)
    }

    /// Sends `setup` with later tasks, and decides whether partitions of `column_count` columns
    /// and a design of `design_column_count` fit in memory.
    fn update_setup(
        &mut self,
        setup: &Setup,
        column_count: usize,
        design_column_count: usize,
    ) -> Result<()> {
        self.encoded_setup = encode_json(setup)?;
        let row_count = self.fingerprint.get().map_or(0, |fingerprint| fingerprint.row_count);
        // A column is held by the caller's frame, and again if it had to be converted.
        let row_size =
            size_of::<f64>() * (2 * column_count + design_column_count + EXTRA_VALUES_PER_ROW);
        let is_within = |limit: usize| {
            row_count as f64 * row_size as f64 <= MAX_RETAINED_FRACTION * limit as f64
        };
        self.retains_partitions = self.cluster.memory_limit().is_some_and(is_within);
        Ok(())
    }

    fn evaluate_query(&self, design: &Design, query: &dyn Any, values: &[f64]) -> Result<Totals> {
        let statistics = design.column_statistics().iter();
        let operation = Operation::Evaluate {
            terms: design.terms().iter().map(|(term, _)| self.term_indices[&term.name]).collect(),
            statistics: statistics.map(|column| [column.min, column.centre, column.max]).collect(),
            query: Box::new(Query::from_any(query)?),
        };
        Ok(self.run_operation(&operation, values)?.totals)
    }

    fn check_failure(&self) -> Result<()> {
        self.failure.get().cloned().map_or(Ok(()), Err)
    }
}

impl Reducer for Session {
    fn reduce(&self, design: &Design, query: &dyn Any, values: &[f64]) -> Result<Totals> {
        self.check_failure()?;
        self.evaluate_query(design, query, values)
            .map_err(|error| self.failure.get_or_init(|| error).clone())
    }
}

/// Binds the formula of `setup` to the partitions of `cluster`.
fn bind_partitions(
    mut setup: Setup,
    cluster: Arc<dyn Cluster>,
) -> Result<(ModelData, Arc<Session>)> {
    let formula = setup.build_formula()?;
    let mut session = Session {
        cluster,
        encoded_setup: encode_json(&setup)?,
        retains_partitions: false,
        fingerprint: OnceLock::new(),
        term_indices: HashMap::new(),
        failure: OnceLock::new(),
    };
    let columns = session.run_operation(&Operation::SurveyColumns, &[])?.columns;
    let columns = columns.ok_or_else(|| Error::data("there are no partitions"))?;
    formula.check_expressions(&columns)?;
    setup.columns = Some(columns.clone());
    session.update_setup(&setup, columns.column_count(), columns.column_count())?;

    let variables =
        session.run_operation(&Operation::SurveyVariables, &[])?.variables.unwrap_or_default();
    let usage = setup.model_kind.get_response_usage();
    let (mut data, agreement) =
        formula.agree(&columns, &variables, usage, |variable, bounds| {
            Ok(session.run_operation(&Operation::CountInBins(variable), bounds)?.totals)
        })?;
    setup.agreement = Some(agreement);
    session.update_setup(&setup, columns.column_count(), data.design.names().len())?;
    session.term_indices =
        data.design.terms().iter().map(|(term, _)| term.name.clone()).zip(0..).collect();

    let totals = session.run_operation(&Operation::SummariseDesign, &[])?.totals;
    let session = Arc::new(session);
    data.design = data.design.into_partitioned(session.clone(), &totals)?;
    Ok((data, session))
}

/// As [`run_analysis`](crate::run_analysis), for a binary, multinomial, ordinal, parametric or Cox
/// regression on the partitions of `cluster`. The output does not refer to `cluster`.
///
/// A statistic that needs all the rows in one place is NaN, with a note.
///
/// # Errors
/// As [`run_analysis`](crate::run_analysis); before any task, if an option needs all the rows in one
/// place; or if `cluster` fails.
pub fn run_partitioned_analysis(
    request: &AnalysisRequest,
    cluster: Arc<dyn Cluster>,
    progress: &ProgressCallback,
) -> Result<AnalysisOutput> {
    request.validate()?;
    let setup = create_setup(request)?;
    let (data, session) = run_stage(progress, Stage::Fitting, || bind_partitions(setup, cluster))?;
    let mut context = Context::new(data.frame(), &request.missing, &request.output, progress);
    context.partitioned_data = Some(&data);
    let result = request.procedure.as_runner().run(&mut context);
    if let Some(model) = &mut context.output.retained_model {
        model.build_eagerly();
    }
    // A failed task evaluates to NaN, which the procedure reports as another error or not at all.
    session.check_failure().and(result)?;
    if request.output.requests_figures() {
        let note =
            "Every figure but the forest plot is withheld: the others are drawn from the rows.";
        context.output.report.add_note(note);
    }
    context.into_output()
}
