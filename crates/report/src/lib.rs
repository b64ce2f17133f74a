#![doc = include_str!("../README.md")]

mod export;
mod file;
mod html;
mod indentation;
mod labels;
mod markdown;
mod paths;
mod provenance;
mod svg;
mod temporary_file;
mod test_names;
mod word;
mod xml;

pub use export::{choose_table, write_csv, write_json};
pub use file::{Access, OutputFile, StagedFile, write_atomically};
pub use html::{html, html_fragment};
pub use labels::{LabelProblem, Variable, apply_labels, relabel};
pub use markdown::{display_markdown, markdown};
pub use paths::{check_not_input, figure_paths};
pub use provenance::{identify_input, strip_directory};
pub use svg::{has_system_fonts, svg};
pub use word::{MAX_WORD_ROWS, WordDocument};
