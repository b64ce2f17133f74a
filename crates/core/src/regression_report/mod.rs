//! The tables, figures and notes that every regression model reports.

mod coefficient_tables;
mod estimate_tables;
mod forest;
mod journal_table;
mod pooled_tables;
mod selection_tables;
mod spline_tables;
mod summary;

pub use coefficient_tables::{Coefficient, Counts, Presentation, Ratio};
pub use spline_tables::tabulate_splines;
pub use summary::{Style, create_report_header};
