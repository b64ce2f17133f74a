#![doc = include_str!("../README.md")]

mod bind;
mod characteristics;
mod coding;
mod collapse;
mod column;
mod column_levels;
mod counterfactual;
mod date;
mod describe;
mod encode;
mod equation;
mod evaluate;
mod event;
mod expr;
mod formula;
mod frame;
mod incomplete;
mod level_index;
mod levels;
mod line_map;
mod missing_codes;
mod model_data;
mod pairs;
#[doc(hidden)]
pub mod partition;
mod recipe;
mod recipe_builder;
mod redaction;
mod reference_grid;
mod replay;
mod response;
mod rows;
mod spelling;
mod spline;
mod syntax;
mod terms;
mod text;
mod value_format;
mod value_labels;
mod value_runs;

pub use characteristics::{
    Characteristic, CharacteristicTable, Characteristics, MAX_CHARACTERISTIC_LEVELS,
    NumericSummary, Summary, SummaryKind,
};
pub use coding::{Coding, Intercept, Reference};
pub use collapse::{CollapsedFrame, collapse};
pub use column::Column;
pub use column_levels::{ColumnLevels, ColumnValue};
pub use counterfactual::ColumnTerms;
pub use date::{parse_iso_date, to_epoch_days};
pub use describe::describe_frame;
pub use encode::TimeTerm;
pub use equation::{DesignExpressions, format_constant};
pub use event::Causes;
pub use expr::{Expr, TimeFunction};
pub use formula::{Formula, ResponseKind};
pub use frame::Frame;
pub use incomplete::IncompleteColumn;
pub use level_index::{LevelIndex, MAX_LEVELS};
pub use line_map::LineMap;
pub use model_data::ModelData;
pub use recipe::{MAX_CELLS, Recipe};
pub use replay::Replay;
pub use response::{Binary, Categorical, Counts, Intervals, Survival};
pub use spelling::{is_missing_marker, is_spreadsheet_error, is_unknown_marker};
pub use spline::MAX_KNOTS;
pub use syntax::{MAX_FORMULA_LENGTH, MAX_NESTING};
pub use text::{LabelOrder, Text};
pub use value_format::parse_flag;
