//! The bytes of tasks and summaries: sections of JSON, then arrays of `f64` in their exact bits.

use std::any::Any;

use clinfit_core::{
    DesignQuery, Error, Result,
    partition::{ScaledSums, Totals},
};
use clinfit_formula::{
    Coding, Intercept,
    partition::{Agreement, ColumnSurvey, PartitionedFormula, ResponseUsage, VariableSurvey},
};
use serde::{Deserialize, Serialize, de::DeserializeOwned};

use crate::{request::data::DataRequest, saved::alias_query::AliasQuery};

/// The first section of every message. The format is private, so both ends need the same release.
const VERSION: &str = env!("CARGO_PKG_VERSION");

/// The kind of model, as far as it determines how a partition is bound.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(super) enum ModelKind {
    Binary,
    Multinomial,
    Ordinal,
    Cox,
    Parametric,
}

impl ModelKind {
    pub(super) fn get_response_usage(self) -> ResponseUsage {
        match self {
            Self::Binary => ResponseUsage::Binary,
            Self::Multinomial => ResponseUsage::Categories { is_ordered: false },
            Self::Ordinal => ResponseUsage::Categories { is_ordered: true },
            Self::Cox => ResponseUsage::Survival,
            Self::Parametric => ResponseUsage::SurvivalOrIntervals,
        }
    }
}

/// What is known so far about the whole data. A partition stays bound while this is unchanged.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(super) struct Setup {
    pub(super) model_kind: ModelKind,
    pub(super) data: DataRequest,
    pub(super) columns: Option<ColumnSurvey>,
    pub(super) agreement: Option<Agreement>,
}

impl Setup {
    pub(super) fn build_formula(&self) -> Result<PartitionedFormula> {
        let intercept = match self.model_kind {
            ModelKind::Binary | ModelKind::Multinomial | ModelKind::Parametric => {
                Intercept::FromFormula
            }
            ModelKind::Ordinal | ModelKind::Cox => Intercept::Implicit,
        };
        PartitionedFormula::new(
            self.data.parse_formula()?,
            Coding { intercept, ..self.data.build_coding(&[])? },
        )
    }
}

/// What a task computes.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(super) enum Operation {
    SurveyColumns,
    SurveyVariables,
    /// The histogram of the variable at this index.
    CountInBins(usize),
    SummariseDesign,
    Evaluate {
        /// The indices of the terms of the design that `query` refers to.
        terms: Vec<usize>,
        /// The minimum, the centre and the maximum of each of their columns.
        statistics: Vec<[f64; 3]>,
        query: Box<Query>,
    },
}

macro_rules! define_queries {
    ($($(#[cfg($condition:meta)])? $variant:ident($query:ty),)*) => {
        /// The query of any crate.
        #[derive(Debug, Clone, Serialize, Deserialize)]
        pub(super) enum Query {
            $($(#[cfg($condition)])? $variant($query),)*
        }

        impl Query {
            pub(super) fn from_any(query: &dyn Any) -> Result<Self> {
                $(
                    $(#[cfg($condition)])?
                    if let Some(query) = query.downcast_ref::<$query>() {
                        return Ok(Self::$variant(query.clone()));
                    }
                )*
                Err(create_protocol_error("the type of the query is unknown"))
            }
        }
    };
}

define_queries! {
    Design(DesignQuery),
    Alias(AliasQuery),
    #[cfg(feature = "logit")]
    Logit(clinfit_logit::partition::Query),
    #[cfg(feature = "survival")]
    Cox(clinfit_survival::partition::CoxQuery),
    #[cfg(feature = "survival")]
    Parametric(clinfit_survival::partition::ParametricQuery),
}

pub(super) fn create_protocol_error(cause: impl std::fmt::Display) -> Error {
    Error::option(format!("a message between the client and a worker is invalid: {cause}"))
        .remedy("Install the same version of clinfit on the client and on every worker")
}

pub(super) fn encode_json(value: &impl Serialize) -> Result<Vec<u8>> {
    serde_json::to_vec(value).map_err(create_protocol_error)
}

pub(super) fn decode_json<T: DeserializeOwned>(bytes: &[u8]) -> Result<T> {
    serde_json::from_slice(bytes).map_err(create_protocol_error)
}

pub(super) fn decode_values(bytes: &[u8]) -> Vec<f64> {
    bytes.as_chunks().0.iter().map(|&bytes| f64::from_le_bytes(bytes)).collect()
}

/// The version, then `sections`, then `arrays`, each after its length in bytes.
pub(super) fn encode_message(sections: &[&[u8]], arrays: &[&[f64]]) -> Vec<u8> {
    let mut message = Vec::new();
    for section in [VERSION.as_bytes()].iter().chain(sections) {
        message.extend((section.len() as u64).to_le_bytes());
        message.extend_from_slice(section);
    }
    for array in arrays {
        message.extend((size_of_val(*array) as u64).to_le_bytes());
        message.extend(array.iter().flat_map(|value| value.to_le_bytes()));
    }
    message
}

/// The `N` sections and arrays of `message`.
pub(super) fn decode_message<const N: usize>(mut message: &[u8]) -> Result<[&[u8]; N]> {
    let mut read_section = || {
        let (length, remainder) = message.split_first_chunk()?;
        let (section, remainder) =
            remainder.split_at_checked(usize::try_from(u64::from_le_bytes(*length)).ok()?)?;
        message = remainder;
        Some(section)
    };
    if read_section() != Some(VERSION.as_bytes()) {
        return Err(create_protocol_error(format!("its version is not {VERSION}")));
    }
    let sections = Vec::from_iter(std::iter::from_fn(read_section));
    sections.try_into().map_err(|_| create_protocol_error("it is truncated"))
}

/// Identifies the rows of some partitions, however they are divided among them.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Fingerprint {
    pub(super) row_count: usize,
    /// The wrapping sum of a hash of each row.
    pub(super) checksum: u64,
}

/// The result of a task on some partitions. Only the field that the task fills is not empty.
#[derive(Debug, Default, Serialize, Deserialize)]
pub(super) struct Summary {
    pub(super) fingerprint: Fingerprint,
    pub(super) columns: Option<ColumnSurvey>,
    pub(super) variables: Option<VariableSurvey>,
    #[serde(skip)]
    pub(super) totals: Totals,
}

impl Summary {
    pub(super) fn encode_result(result: &Result<Self>) -> Vec<u8> {
        let empty = Totals::default();
        let Totals { sums, maxima, distinct, dominant, scaled } =
            result.as_ref().map_or(&empty, |summary| &summary.totals);
        // An empty header is invalid, so the receiver reports a failure to encode.
        let header = encode_json(&(result, scaled.width())).unwrap_or_default();
        encode_message(
            &[&header],
            &[sums, maxima, distinct.as_flattened(), dominant, scaled.as_slice()],
        )
    }

    pub(super) fn decode_result(bytes: &[u8]) -> Result<Self> {
        let [header, sums, maxima, distinct, dominant, scaled] = decode_message(bytes)?;
        let (result, width): (Result<Self>, usize) = decode_json(header)?;
        let totals = Totals {
            sums: decode_values(sums),
            maxima: decode_values(maxima),
            distinct: decode_values(distinct).as_chunks().0.to_vec(),
            dominant: decode_values(dominant),
            scaled: ScaledSums::from_values(width, decode_values(scaled)),
        };
        Ok(Self { totals, ..result? })
    }

    fn merge(mut self, other: Self) -> Result<Self> {
        self.fingerprint.row_count += other.fingerprint.row_count;
        self.fingerprint.checksum =
            self.fingerprint.checksum.wrapping_add(other.fingerprint.checksum);
        match (&mut self.columns, other.columns) {
            (Some(columns), Some(other)) => columns.merge(other)?,
            (columns, other) => *columns = columns.take().or(other),
        }
        if let Some(other) = other.variables {
            self.variables.get_or_insert_default().merge(other)?;
        }
        self.totals.merge(other.totals);
        Ok(self)
    }
}

/// Combines the summaries of consecutive partitions for one task. The result is a summary too, and
/// holds the first error among them, if there is one.
pub fn merge_summaries(summaries: &[impl AsRef<[u8]>]) -> Vec<u8> {
    let mut summaries = summaries.iter().map(|bytes| Summary::decode_result(bytes.as_ref()));
    Summary::encode_result(
        &summaries.try_fold(Summary::default(), |total, summary| total.merge(summary?)),
    )
}
