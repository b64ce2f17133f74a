//! The result type of every analysis: single values, named tables, figures as data, and warnings.
//!
//! Models fill a [`Report`], and renderers read it without depending on a model. `Display` gives
//! plain text and serde gives the program's JSON.

mod axis_options;
mod document;
mod figure;
mod interval_method;
mod note;
mod precision;
mod provenance;
mod rows;
mod smooth;
mod table;
mod text;
mod value;

pub use axis_options::{AxisOptions, MAX_TICK_COUNT};
pub use document::{Record, Report};
pub use figure::{
    Axis, Figure, Forest, ForestRow, ForestStyle, Layer, Mark, Panel, Plot, ReferenceLine,
    RiskTable, Scale,
};
pub use figure::{ForestColumn, ForestLayout};
pub use interval_method::IntervalMethod;
pub use note::{Note, Severity};
pub use precision::{MAX_DIGITS, Precision};
pub use provenance::{InputFile, Provenance};
pub use rows::{DeferredRows, Rows};
pub use smooth::fit_local_linear;
pub use table::{Audience, Field, Table};
pub use text::replace_control_characters;
pub use value::{IntervalCell, Value};

pub use crate::number_format::{
    Format, format_count, format_interval, format_number, format_p_clause, format_percent,
};

/// The separator between a row's name and its units.
#[doc(hidden)]
pub const UNITS_QUALIFIER: &str = ", per ";
/// The separator between a row's name and its conditions.
#[doc(hidden)]
pub const CONDITION_QUALIFIER: &str = ", where ";
