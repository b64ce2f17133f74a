//! The options of the output.

use std::path::PathBuf;

use clap::Args;
use clinfit::{
    analysis::{OutputFormat, OutputRequest},
    core::report::Precision,
};

use super::{
    figure::FigureArgs,
    parsers::{create_choice_parser, parse_label},
};

#[derive(Debug, Args)]
#[command(next_help_heading = "Output")]
pub(crate) struct OutputArgs {
    /// The form of the result on standard output
    #[arg(long, value_parser = create_choice_parser::<OutputFormat>(), default_value = "text")]
    pub(crate) format: OutputFormat,
    /// Print only this table, such as coefficients or tests
    #[arg(long, value_name = "KEY")]
    pub(crate) table: Option<String>,
    /// Add optional tables, such as residuals, calibration, roc, pairs, curves or baseline
    #[arg(long, value_name = "KEY,...", value_delimiter = ',')]
    pub(crate) show: Vec<String>,
    /// Write the tables, figures, methods and provenance to FILE.docx, for Word, or to FILE.html
    #[arg(long, value_name = "FILE")]
    pub(crate) report: Option<PathBuf>,
    /// Add this result to the Word document of --report, as a new section
    #[arg(long)]
    pub(crate) append: bool,
    /// Write each figure to this directory as SVG
    #[arg(long, value_name = "DIR")]
    pub(crate) plots: Option<PathBuf>,
    /// Show this text in place of a column or one of its levels, as 'time=Days' or 'sex=1=Male'; may be repeated
    #[arg(long, value_name = "COL[=LEVEL]=TEXT", value_parser = parse_label)]
    pub(crate) label: Vec<(String, String)>,
    /// The decimals of estimates, errors and limits [default: as many as each column needs]
    #[arg(long, value_name = "N")]
    pub(crate) digits: Option<usize>,
    /// The decimals of p-values [default: 3]
    #[arg(long, value_name = "N")]
    pub(crate) p_digits: Option<usize>,
    /// End standard error with the seconds spent reading, fitting and reporting
    #[arg(long)]
    pub(crate) timings: bool,
    #[command(flatten)]
    figure: FigureArgs,
}

impl OutputArgs {
    pub(crate) fn to_request(&self) -> OutputRequest {
        OutputRequest {
            format: self.format,
            table: self.table.clone(),
            show: self.show.clone(),
            page: self.report.is_some(),
            plots: self.plots.is_some(),
            labels: self.label.clone(),
            precision: Precision { digits: self.digits, p_digits: self.p_digits },
            figure: self.figure.to_request(),
            ..OutputRequest::default()
        }
    }
}
