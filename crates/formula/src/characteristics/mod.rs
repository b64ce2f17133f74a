//! The table of baseline characteristics: each column summarised by group.

mod balance;
mod report;
mod selection;
mod statistics;

use clinfit_core::{Like, Warning};

pub use self::statistics::{NumericSummary, Summary};
use crate::coding::Coding;

/// The maximum number of groups, and of the levels of a column.
pub const MAX_CHARACTERISTIC_LEVELS: usize = 100;

/// How a column is shown to readers. Programs get every statistic of a numeric column.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum SummaryKind {
    /// The count and percentage of each level.
    Counts,
    /// The mean and standard deviation.
    Mean,
    /// The median and quartiles.
    Median,
}

/// The options of a table of baseline characteristics.
///
/// ```
/// use clinfit_formula::{Characteristics, Column, Frame};
///
/// let frame = Frame::new([
///     ("arm", Column::text(["a", "a", "b", "b"])),
///     ("age", Column::numbers([60.5, 62.5, 61.5, 63.5])),
/// ])?;
/// let options = Characteristics { by: Some("arm".into()), ..Characteristics::default() };
/// let table = options.summarise(&frame)?;
/// assert!((table.columns[0].standardised_difference - 0.5_f64.sqrt()).abs() < 1e-12);
/// println!("{}", table.report(None));
/// # Ok::<(), clinfit_core::Error>(())
/// ```
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Characteristics {
    /// The column of the groups, such as the arm.
    pub by: Option<String>,
    /// The columns to summarise, in order. The default is each one that no other option uses.
    pub columns: Vec<String>,
    /// Columns with their kind of summary. By default, text, flags and whole numbers with at most
    /// five values have counts, dates have medians, and other numbers have means.
    pub kinds: Vec<(String, SummaryKind)>,
    /// The levels, frequencies, weights, filter and subjects. A subject counts once.
    pub coding: Coding,
    /// With SAS's preset, quartiles follow its definition 5 instead of R's type 7, and ties are
    /// rounded away from zero.
    pub preset: Option<Like>,
}

/// One column's summaries.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Characteristic {
    /// The name of the column.
    pub name: String,
    /// How it is shown.
    pub kind: SummaryKind,
    /// The levels, if it has counts.
    pub levels: Vec<String>,
    /// The summary of each group, then that of all of them.
    pub summaries: Vec<Summary>,
    /// The absolute standardised difference, averaged over the pairs of groups.
    pub standardised_difference: f64,
    /// The largest absolute standardised difference of any pair.
    pub max_standardised_difference: f64,
    is_date: bool,
}

/// Baseline characteristics by group.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct CharacteristicTable {
    /// The label of each group. There are none without [`Characteristics::by`].
    pub groups: Vec<String>,
    /// The number of observations and their total weight in each group, then in all.
    pub sizes: Vec<[f64; 2]>,
    /// The summarised columns.
    pub columns: Vec<Characteristic>,
    /// The warnings about the data.
    pub warnings: Vec<Warning>,
    options: Characteristics,
    row_count: usize,
    dropped_count: usize,
    filtered_count: usize,
}
