//! The options of the description of a file, and of the table of baseline characteristics.

use clap::Args;
use clinfit::{
    Like, Result,
    analysis::{DescribeRequest, Procedure},
};

use super::{
    command::{AnalysisArgs, CommandIo},
    data::{ReadArgs, RowArgs},
    output::OutputArgs,
    parsers::create_choice_parser,
};

/// Show how each column of a file is read, or tabulate baseline characteristics by group
#[derive(Debug, Args)]
#[command(after_help = "\
Examples:
  clinfit describe example:colon
  clinfit describe example:colon --by rx --columns age,sex,nodes --median nodes")]
pub(crate) struct DescribeArgs {
    #[command(flatten)]
    read: ReadArgs,
    /// The column of the groups, such as the arm
    #[arg(long, value_name = "COL")]
    by: Option<String>,
    /// The columns of the table, in order [default: all]
    #[arg(long, value_name = "COL,...", value_delimiter = ',')]
    columns: Vec<String>,
    /// Show counts and percentages [default: text, and whole numbers with up to five values]
    #[arg(long, value_name = "COL,...", value_delimiter = ',')]
    counts: Vec<String>,
    /// Show the mean and SD [default: other numbers]
    #[arg(long, value_name = "COL,...", value_delimiter = ',')]
    mean: Vec<String>,
    /// Show the median and quartiles [default: dates]
    #[arg(long, value_name = "COL,...", value_delimiter = ',')]
    median: Vec<String>,
    /// Follow that program's definition of quartiles, and its rounding [default: r]
    #[arg(long, value_name = "PROGRAM", value_parser = create_choice_parser::<Like>(), ignore_case = true)]
    like: Option<Like>,
    #[command(flatten)]
    rows: RowArgs,
    /// The column that names each subject, who then counts once
    #[arg(long, value_name = "COL", help_heading = "Data")]
    id: Option<String>,
    #[command(flatten)]
    output: OutputArgs,
}

impl AnalysisArgs for DescribeArgs {
    fn describe_io(&self) -> CommandIo<'_> {
        CommandIo::new(Some(&self.read), &self.output)
    }

    fn to_procedure(&self) -> Result<Procedure> {
        Ok(Procedure::Describe(DescribeRequest {
            by: self.by.clone(),
            columns: self.columns.clone(),
            counts: self.counts.clone(),
            mean: self.mean.clone(),
            median: self.median.clone(),
            levels: self.rows.list_levels(),
            freq: self.rows.freq.clone(),
            weights: self.rows.weights.clone(),
            filter: self.rows.join_filters()?,
            id: self.id.clone(),
            like: self.like,
        }))
    }
}
