//! One partition, which answers tasks about its rows.

use std::{
    fmt,
    hash::{DefaultHasher, Hash, Hasher},
    sync::{Arc, Mutex, PoisonError},
};

use clinfit_core::{
    Design, Error, ErrorKind, Groups, Result, kernel::ColumnStatistics, partition::Totals,
};
use clinfit_formula::{
    Column, Frame,
    partition::{PartitionData, PartitionResponse},
};
#[cfg(feature = "logit")]
use clinfit_logit::{Binary, partition::Outcome as LogitOutcome};
#[cfg(feature = "survival")]
use clinfit_survival::{
    IntervalSurv, Surv,
    partition::{CoxPartition, ParametricPartition},
};

use super::protocol::{
    Fingerprint, ModelKind, Operation, Query, Setup, Summary, create_protocol_error, decode_json,
    decode_message, decode_values,
};

/// The rows of one partition. It keeps their design between tasks.
pub struct Partition {
    index: usize,
    frame: Result<Frame>,
    fingerprint: Fingerprint,
    binding: Mutex<Option<Arc<Binding>>>,
}

impl fmt::Debug for Partition {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Partition").field("index", &self.index).finish_non_exhaustive()
    }
}

/// The used rows of a partition, encoded for one model.
struct Binding {
    /// The encoded `Setup`.
    setup: Vec<u8>,
    design: Design,
    strata: Option<Groups>,
    outcome: Outcome,
}

enum Outcome {
    #[cfg(feature = "logit")]
    Logit(LogitOutcome),
    #[cfg(feature = "survival")]
    Cox(CoxPartition),
    #[cfg(feature = "survival")]
    Parametric(Box<ParametricPartition>),
}

impl Outcome {
    fn new(
        response: PartitionResponse,
        strata: Option<Groups>,
        model_kind: ModelKind,
    ) -> Result<Self> {
        Ok(match response {
            #[cfg(feature = "logit")]
            PartitionResponse::Binary(events) => {
                Self::Logit(LogitOutcome::Binary(Binary::new(events)?))
            }
            #[cfg(feature = "logit")]
            PartitionResponse::Counts(events, failures) => {
                Self::Logit(LogitOutcome::Binary(Binary::counts(events, failures)?))
            }
            #[cfg(feature = "logit")]
            PartitionResponse::Categories(groups) => {
                Self::Logit(LogitOutcome::from_categories(groups))
            }
            #[cfg(feature = "survival")]
            PartitionResponse::Survival(start, stop, status) => {
                let outcome = match start {
                    Some(start) => Surv::start_stop(start, stop, status)?,
                    None => Surv::right(stop, status)?,
                };
                match model_kind {
                    ModelKind::Cox => Self::Cox(CoxPartition::new(
                        strata.into_iter().try_fold(outcome, Surv::with_strata)?,
                    )),
                    _ => Self::Parametric(Box::new(ParametricPartition::new(outcome.into())?)),
                }
            }
            #[cfg(feature = "survival")]
            PartitionResponse::Intervals(left, right) => Self::Parametric(Box::new(
                ParametricPartition::new(IntervalSurv::new(left, right)?.into())?,
            )),
            #[cfg(not(all(feature = "logit", feature = "survival")))]
            _ => return Err(create_protocol_error("this build lacks the model")),
        })
    }
}

impl Binding {
    fn summarise_design(&self) -> Totals {
        match &self.outcome {
            #[cfg(feature = "logit")]
            Outcome::Logit(outcome) => outcome.summarise_design(&self.design),
            #[cfg(feature = "survival")]
            Outcome::Cox(outcome) => outcome.summarise_design(&self.design),
            #[cfg(feature = "survival")]
            Outcome::Parametric(outcome) => outcome.summarise_design(&self.design),
        }
    }

    fn evaluate_query(&self, query: &Query, design: &Design, values: &[f64]) -> Result<Totals> {
        let totals = match (query, &self.outcome) {
            (Query::Design(query), _) => Some(Ok(query.evaluate(design, values))),
            (Query::Alias(query), _) => Some(query.evaluate(design, self.strata.as_ref(), values)),
            #[cfg(feature = "logit")]
            (Query::Logit(query), Outcome::Logit(outcome)) => {
                outcome.evaluate(query, design, values)
            }
            #[cfg(feature = "survival")]
            (Query::Cox(query), Outcome::Cox(outcome)) => {
                Some(outcome.evaluate(query, design, values))
            }
            #[cfg(feature = "survival")]
            (Query::Parametric(query), Outcome::Parametric(outcome)) => {
                Some(outcome.evaluate(query, design, values))
            }
            #[cfg(feature = "survival")]
            _ => None,
        };
        totals.unwrap_or_else(|| Err(create_protocol_error("the query is for another model")))
    }
}

/// Adds the next column's `values` to the hash of each row.
fn update_row_hashes(row_hashes: &mut [u64], values: impl Iterator<Item = u64>) {
    const ODD_MULTIPLIER: u64 = 0x9E37_79B9_7F4A_7C15;
    for (hash, value) in row_hashes.iter_mut().zip(values) {
        // A product carries only upwards, so each shift returns the high bits to the low ones.
        let input = *hash ^ value;
        let product = (input ^ (input >> 32)).wrapping_mul(ODD_MULTIPLIER);
        *hash = product ^ (product >> 29);
    }
}

/// A fingerprint of the rows that does not depend on their order.
fn compute_fingerprint(frame: &Frame) -> Fingerprint {
    let hash_number = |value: &f64| if value.is_nan() { u64::MAX } else { value.to_bits() };
    let hash_label = |label: &String| {
        let mut hasher = DefaultHasher::new();
        label.hash(&mut hasher);
        hasher.finish()
    };
    let mut row_hashes = vec![1; frame.row_count()];
    for (_, column) in frame.columns() {
        match column {
            Column::Numbers(values) | Column::Flags(values) | Column::Dates(values) => {
                update_row_hashes(&mut row_hashes, values.iter().map(hash_number));
            }
            Column::Text(text) | Column::Ambiguous(text, _) => {
                let label_hashes = Vec::from_iter(text.labels().iter().map(hash_label));
                let get_hash =
                    |&code: &u32| label_hashes.get(code as usize).copied().unwrap_or(u64::MAX);
                update_row_hashes(&mut row_hashes, text.codes().iter().map(get_hash));
            }
            Column::Unreadable(_) | Column::Skipped => {}
        }
    }
    let checksum = row_hashes.into_iter().fold(0, u64::wrapping_add);
    Fingerprint { row_count: frame.row_count(), checksum }
}

impl Partition {
    /// The partition at `index`, from 0. If its `frame` could not be read, every task reports that.
    pub fn new(index: usize, frame: Result<Frame>) -> Self {
        let fingerprint = frame.as_ref().map(compute_fingerprint).unwrap_or_default();
        Self { index, frame, fingerprint, binding: Mutex::default() }
    }

    /// The summary of these rows for `task`. It holds any error, with this partition's index.
    pub fn run_task(&self, task: &[u8]) -> Vec<u8> {
        let locate_error = |error: Error| match (error.kind(), error.partition()) {
            (ErrorKind::Data, None) => error.in_partition(self.index),
            _ => error,
        };
        Summary::encode_result(&self.compute_summary(task).map_err(locate_error))
    }

    fn compute_summary(&self, task: &[u8]) -> Result<Summary> {
        let frame = self.frame.as_ref().map_err(Error::clone)?;
        let [encoded_setup, operation, values] = decode_message(task)?;
        let values = decode_values(values);
        let decode_surveyed_setup = || {
            let setup: Setup = decode_json(encoded_setup)?;
            let formula = setup.build_formula()?;
            Ok((formula, setup.columns.ok_or_else(|| create_protocol_error("it has no columns"))?))
        };
        // A partition with no used rows adds nothing to the totals.
        let bind_used_rows = || {
            self.bind_rows(frame, encoded_setup)
                .map(|binding| (binding.design.row_count() > 0).then_some(binding))
        };
        let mut summary = Summary { fingerprint: self.fingerprint, ..Summary::default() };
        match decode_json(operation)? {
            Operation::SurveyColumns => {
                let formula = decode_json::<Setup>(encoded_setup)?.build_formula()?;
                summary.columns = Some(formula.survey_columns(frame, self.index)?);
            }
            Operation::SurveyVariables => {
                let (formula, columns) = decode_surveyed_setup()?;
                summary.variables = Some(formula.survey_variables(frame, self.index, &columns)?);
            }
            Operation::CountInBins(variable) => {
                let (formula, columns) = decode_surveyed_setup()?;
                summary.totals = formula.count_in_bins(frame, &columns, variable, &values)?;
            }
            Operation::SummariseDesign => {
                summary.totals =
                    bind_used_rows()?.map(|binding| binding.summarise_design()).unwrap_or_default();
            }
            Operation::Evaluate { terms, statistics, query } => {
                let Some(binding) = bind_used_rows()? else { return Ok(summary) };
                let statistics = statistics
                    .into_iter()
                    .map(|[min, centre, max]| ColumnStatistics { min, centre, max });
                let design = binding
                    .design
                    .select_terms(&terms)?
                    .with_column_statistics(statistics.collect());
                summary.totals = binding.evaluate_query(&query, &design, &values)?;
            }
        }
        Ok(summary)
    }

    fn bind_rows(&self, frame: &Frame, encoded_setup: &[u8]) -> Result<Arc<Binding>> {
        let mut cached_binding = self.binding.lock().unwrap_or_else(PoisonError::into_inner);
        cached_binding.take_if(|binding| binding.setup != encoded_setup);
        if let Some(binding) = &*cached_binding {
            return Ok(binding.clone());
        }
        let setup: Setup = decode_json(encoded_setup)?;
        let agreed = setup.columns.as_ref().zip(setup.agreement.as_ref());
        let (columns, agreement) =
            agreed.ok_or_else(|| create_protocol_error("it has no recipe"))?;
        let PartitionData { data, response } =
            setup.build_formula()?.bind(frame, columns, agreement)?;
        let outcome = Outcome::new(response, data.strata.clone(), setup.model_kind)
            .map_err(|error| data.locate_error(error))?;
        let binding = Binding {
            setup: encoded_setup.to_vec(),
            design: data.design,
            strata: data.strata,
            outcome,
        };
        Ok(cached_binding.insert(Arc::new(binding)).clone())
    }
}
