//! The error type of every clinfit crate.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::{
    message::{Message, OptionFormatter, PortableMessage},
    option_hint::OptionHint,
};

/// A result whose error is [`Error`].
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// The category of an [`Error`].
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum ErrorKind {
    /// The input values are invalid for the analysis.
    Data,
    /// A formula or expression is malformed, or names something that does not exist.
    Formula,
    /// An option has an invalid value, or options are incompatible.
    Option,
    /// A file cannot be read or written.
    File,
    /// The input exceeds a documented size limit.
    Limit,
    /// The likelihood has no maximum: separation, or a monotone likelihood.
    Separation,
    /// The iteration terminated before it reached a maximum.
    Convergence,
    /// The caller cancelled the work.
    Cancelled,
}

/// The location of a row that an [`Error`] refers to.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct RowLocation {
    /// Index of the row, from 0. It is shown from 1.
    pub row: usize,
    /// Line of the file, from 1, if the row came from one.
    pub line: Option<usize>,
}

/// A failure, with its problem, its column and rows, and a remedy.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Error(Box<ErrorDetails>);

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
struct ErrorDetails {
    kind: ErrorKind,
    problem: PortableMessage,
    column: Option<String>,
    partition: Option<usize>,
    locations: Vec<RowLocation>,
    remedy: Option<PortableMessage>,
}

impl Error {
    /// An error of any kind. `problem` is a clause with no full stop.
    pub fn new(kind: ErrorKind, problem: impl Into<Message>) -> Self {
        let problem = PortableMessage(problem.into());
        Self(Box::new(ErrorDetails {
            kind,
            problem,
            column: None,
            partition: None,
            locations: Vec::new(),
            remedy: None,
        }))
    }

    /// An error of kind [`ErrorKind::Data`].
    pub fn data(problem: impl Into<Message>) -> Self {
        Self::new(ErrorKind::Data, problem)
    }

    /// An error of kind [`ErrorKind::Option`].
    pub fn option(problem: impl Into<Message>) -> Self {
        Self::new(ErrorKind::Option, problem)
    }

    /// The error for a `name` that is not in `known_names`. It suggests the most similar one.
    /// `category` is the kind of item, such as `column`.
    pub fn unknown_name<S: AsRef<str>>(category: &str, name: &str, known_names: &[S]) -> Self {
        const MAX_LISTED_NAMES: usize = 12;
        const MIN_SIMILARITY: f64 = 0.7;
        let lowercase_name = name.to_lowercase();
        let compute_similarity = |other: &str| {
            // Jaro-Winkler similarity is low for a single edit in a name of two or three letters.
            let is_single_edit =
                other.len() > 2 && strsim::osa_distance(&lowercase_name, other) == 1;
            strsim::jaro_winkler(&lowercase_name, other).max(if is_single_edit {
                0.75
            } else {
                0.0
            })
        };
        let nearest = known_names
            .iter()
            .map(|known| (compute_similarity(&known.as_ref().to_lowercase()), known.as_ref()))
            .filter(|(similarity, _)| *similarity > MIN_SIMILARITY)
            .max_by(|a, b| a.0.total_cmp(&b.0));
        let remedy = match nearest {
            Some((_, suggestion)) => format!("Did you mean `{suggestion}`?"),
            None if known_names.is_empty() => "There are none".to_owned(),
            None => {
                let ellipsis = if known_names.len() > MAX_LISTED_NAMES { ", ..." } else { "" };
                format!(
                    "Choose from {}{ellipsis}",
                    format_name_list(known_names.iter().take(MAX_LISTED_NAMES))
                )
            }
        };
        Self::new(ErrorKind::Formula, format!("there is no {category} `{name}`")).remedy(remedy)
    }

    /// The error for a loaded model whose parts are inconsistent.
    #[doc(hidden)]
    pub fn damaged_model() -> Self {
        Self::new(ErrorKind::File, "the saved model is damaged: its parts are inconsistent")
            .remedy("Fit and save it again")
    }

    /// Sets the name of the invalid column, replacing any earlier name.
    #[must_use]
    pub fn in_column(mut self, column: impl Into<String>) -> Self {
        self.0.column = Some(column.into());
        self
    }

    /// Adds an invalid row, by its index from 0.
    #[must_use]
    pub fn at_row(self, row: usize) -> Self {
        self.at_location(RowLocation { row, line: None })
    }

    /// Adds an invalid row, with its line in the file.
    #[must_use]
    pub fn at_location(mut self, location: RowLocation) -> Self {
        self.0.locations.push(location);
        self
    }

    /// Sets the index, from 0, of the partition that holds the invalid rows.
    #[must_use]
    pub fn in_partition(mut self, index: usize) -> Self {
        self.0.partition = Some(index);
        self
    }

    /// Sets the corrective action, as a sentence.
    #[must_use]
    pub fn remedy(mut self, remedy: impl Into<Message>) -> Self {
        self.0.remedy = Some(PortableMessage(remedy.into()));
        self
    }

    /// Prefixes the problem with `context`, such as `in imputation 3`.
    #[must_use]
    pub fn with_context(mut self, context: impl Into<Message>) -> Self {
        let mut problem = context.into();
        problem.push(", ");
        problem.push(self.problem());
        self.0.problem = PortableMessage(problem);
        self
    }

    /// Maps each row index through `locate`, for a caller that passed on a subset of its rows.
    #[must_use]
    pub fn map_locations(mut self, locate: impl Fn(usize) -> RowLocation) -> Self {
        for location in self.0.locations.iter_mut().filter(|location| location.line.is_none()) {
            *location = locate(location.row);
        }
        self
    }

    /// Maps each row index through `renumber`, and keeps any source line.
    #[must_use]
    pub fn renumber_rows(mut self, renumber: impl Fn(usize) -> usize) -> Self {
        for location in &mut self.0.locations {
            location.row = renumber(location.row);
        }
        self
    }

    /// Removes the rows, for a caller whose rows are not the user's.
    #[must_use]
    #[doc(hidden)]
    pub fn without_rows(mut self) -> Self {
        self.0.locations.clear();
        self
    }

    /// The category.
    pub fn kind(&self) -> ErrorKind {
        self.0.kind
    }

    /// The problem alone, without its location or remedy.
    pub fn problem(&self) -> &Message {
        &self.0.problem.0
    }

    /// The name of the invalid column, if any.
    pub fn column(&self) -> Option<&str> {
        self.0.column.as_deref()
    }

    /// The index of the partition within which the rows are counted, if the data are partitioned.
    pub fn partition(&self) -> Option<usize> {
        self.0.partition
    }

    /// The locations of the invalid rows.
    pub fn places(&self) -> &[RowLocation] {
        &self.0.locations
    }

    /// The options that the problem and the remedy mention.
    pub fn iter_hints(&self) -> impl Iterator<Item = &OptionHint> {
        let messages = [&self.0.problem].into_iter().chain(&self.0.remedy);
        messages.flat_map(|message| message.0.iter_hints())
    }

    /// The same error with each option in a front end's syntax.
    #[must_use]
    pub fn format_options(mut self, format_option: OptionFormatter) -> Self {
        for message in [&mut self.0.problem].into_iter().chain(&mut self.0.remedy) {
            message.0 = message.0.format_options(format_option);
        }
        self
    }

    /// The location, the problem and the remedy, as `Display` writes them.
    pub fn to_message(&self) -> Message {
        let rows = self.0.locations.iter().map(|location| match location.line {
            Some(line) => format!("row {} (line {line})", location.row + 1),
            None => format!("row {}", location.row + 1),
        });
        let column = self.0.column.iter().map(|name| format!("column `{name}`"));
        let partition = self.0.partition.map(|index| format!("partition {index}"));
        let location = column.chain(partition).chain(rows).collect::<Vec<_>>().join(", ");
        let mut message =
            Message::from(if location.is_empty() { location } else { location + ": " });
        message.push(self.problem());
        if let Some(PortableMessage(remedy)) = &self.0.remedy {
            message.push(if self.problem().contains('\n') { "\n" } else { ". " });
            message.push(remedy);
            message.push(if remedy.ends_with(['.', '?']) { "" } else { "." });
        }
        message
    }
}

impl fmt::Display for Error {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.to_message())
    }
}

impl std::error::Error for Error {}

/// Names in backticks, separated by commas, for a message.
#[doc(hidden)]
pub fn format_name_list<S: AsRef<str>>(names: impl IntoIterator<Item = S>) -> String {
    names.into_iter().map(|name| format!("`{}`", name.as_ref())).collect::<Vec<_>>().join(", ")
}

/// Checks that a column has one value for each row.
///
/// # Errors
/// If `length` is not `expected_length`.
#[doc(hidden)]
pub fn check_length(column: &str, length: usize, expected_length: usize) -> Result<()> {
    if length == expected_length {
        return Ok(());
    }
    Err(Error::data(format!("length mismatch: got {length} values, expected {expected_length}"))
        .in_column(column)
        .remedy("Give every column one value for each row"))
}

/// Checks that the argument `parameter` has `expected_length` elements.
pub(crate) fn check_argument_length(
    parameter: &str,
    length: usize,
    expected_length: usize,
) -> Result<()> {
    if length == expected_length {
        return Ok(());
    }
    Err(Error::option(format!(
        "length mismatch in `{parameter}`: got {length} values, expected {expected_length}"
    )))
}

/// Checks that each of `indices` is below `count`. `category` names what they index, such as `row`.
pub(crate) fn check_indices(
    category: &str,
    indices: impl IntoIterator<Item = usize>,
    count: usize,
) -> Result<()> {
    match indices.into_iter().find(|&index| index >= count) {
        Some(index) => {
            Err(Error::option(format!("{category} index {index} is out of range 0..{count}")))
        }
        None => Ok(()),
    }
}
