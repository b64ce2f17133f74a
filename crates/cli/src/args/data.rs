//! Which file to read, and how to code its rows.

use std::path::PathBuf;

use clap::Args;
use clinfit::{
    Error, Like, Result,
    analysis::DataRequest,
    formula::Expr,
    io::{DateOrder, Decimal, ReadOptions},
};

use super::parsers::{
    create_choice_parser, create_name_parser, parse_assignment, split_literal_list,
};

#[derive(Debug, Args)]
pub(crate) struct ReadArgs {
    /// A CSV, Excel, SAS, Stata, SPSS or Parquet file, which may be gzipped; a directory of Parquet files; - for standard input; or example:NAME
    pub(crate) file: PathBuf,
    /// The sheet of a workbook, by name or number
    #[arg(long, value_name = "NAME", help_heading = "Reading")]
    sheet: Option<String>,
    /// The encoding of text that is not UTF-8, such as windows-1252 or gbk
    #[arg(long, value_name = "NAME", help_heading = "Reading")]
    encoding: Option<String>,
    /// The character between fields, or tab
    #[arg(long, value_name = "CHAR", value_parser = parse_delimiter, help_heading = "Reading")]
    delimiter: Option<char>,
    /// The line that holds the column names
    #[arg(long, value_name = "N", help_heading = "Reading")]
    header_line: Option<usize>,
    /// The decimal mark
    #[arg(long, value_name = "MARK", help_heading = "Reading")]
    #[arg(value_parser = create_name_parser(&[("point", Decimal::Point), ("comma", Decimal::Comma), (".", Decimal::Point), (",", Decimal::Comma)]))]
    decimal: Option<Decimal>,
    /// The order of day, month and year
    #[arg(long, value_name = "ORDER", help_heading = "Reading")]
    #[arg(value_parser = create_name_parser(&[("dmy", DateOrder::Dmy), ("mdy", DateOrder::Mdy), ("ymd", DateOrder::Ymd)]))]
    date_order: Option<DateOrder>,
    /// The first of the hundred years that a two-digit year can mean
    #[arg(long, value_name = "YEAR", help_heading = "Reading")]
    year_cutoff: Option<i16>,
    /// A further value that means missing, everywhere or in one column; may be repeated
    #[arg(long, value_name = "[COL=]VALUE", allow_hyphen_values = true, help_heading = "Reading")]
    pub(crate) missing: Vec<String>,
    /// A value that is real, though it looks like a missing-value code; may be repeated
    #[arg(long, value_name = "COL=VALUE", value_parser = parse_assignment, help_heading = "Reading")]
    pub(crate) keep_value: Vec<(String, String)>,
}

fn parse_delimiter(text: &str) -> Result<char, &'static str> {
    if matches!(text, "tab" | "\\t") {
        Ok('\t')
    } else {
        text.parse().map_err(|_| "give one character, or tab")
    }
}

impl ReadArgs {
    /// The options, except the missing-value codes, which belong to the request.
    pub(crate) fn to_options(&self) -> ReadOptions {
        ReadOptions {
            encoding: self.encoding.clone(),
            sheet: self.sheet.clone(),
            delimiter: self.delimiter,
            header_line: self.header_line,
            decimal: self.decimal,
            date_order: self.date_order,
            year_cutoff: self.year_cutoff,

            kept_values: self.keep_value.clone(),
            ..ReadOptions::default()
        }
    }
}

#[derive(Debug, Args)]
pub(crate) struct DataArgs {
    #[command(flatten)]
    pub(crate) read: ReadArgs,
    /// The model in R's notation, in quotes
    formula: String,
    /// Follow that program's conventions; any other option overrides them
    #[arg(long, value_name = "PROGRAM", value_parser = create_choice_parser::<Like>(), ignore_case = true)]
    pub(crate) like: Option<Like>,
    /// The level of the intervals
    #[arg(long, value_name = "LEVEL", default_value_t = 0.95)]
    pub(crate) confidence: f64,
    /// The value of the response or status that is the event; needed unless it is 0/1 or true/false
    #[arg(long, value_name = "VALUE", allow_hyphen_values = true, help_heading = "Data")]
    event: Option<String>,
    /// The values that mean censored, or no event; needed if --event leaves more than one other value. In cuminc, finegray, cox and km, any further value is a competing cause
    #[arg(long, value_name = "A,B", allow_hyphen_values = true, help_heading = "Data")]
    censor: Vec<String>,
    /// The reference level of a column; may be repeated
    #[arg(long = "ref", value_name = "COL=LEVEL", value_parser = parse_assignment, help_heading = "Data")]
    reference: Vec<(String, String)>,
    #[command(flatten)]
    rows: RowArgs,
    /// The column that names each subject; errors then allow for a subject's repeated outcomes
    #[arg(long, value_name = "COL", help_heading = "Data")]
    pub(crate) id: Option<String>,
}

/// The options of the rows that models and the table of characteristics share.
#[derive(Debug, Args)]
pub(crate) struct RowArgs {
    /// The levels of a column, in order; may be repeated
    #[arg(long, value_name = "COL=A,B,C", value_parser = parse_assignment, help_heading = "Data")]
    levels: Vec<(String, String)>,
    /// The column that counts repeats of each row
    #[arg(long, value_name = "COL", help_heading = "Data")]
    pub(super) freq: Option<String>,
    /// The column of case weights, such as inverse probabilities
    #[arg(long, value_name = "COL", help_heading = "Data")]
    pub(super) weights: Option<String>,
    /// Use only the rows that meet a condition, such as 'age >= 18'; may be repeated
    #[arg(long = "where", value_name = "EXPR", help_heading = "Data")]
    filters: Vec<String>,
}

impl RowArgs {
    pub(super) fn list_levels(&self) -> Vec<(String, Vec<String>)> {
        self.levels.iter().map(|(column, levels)| (column.clone(), split_list(levels))).collect()
    }

    pub(super) fn join_filters(&self) -> Result<Option<String>> {
        join_conditions(&self.filters)
    }
}

/// The condition that all of `conditions` hold. Each is parsed alone, so an error points into it.
pub(super) fn join_conditions(conditions: &[String]) -> Result<Option<String>> {
    if let [] | [_] = conditions {
        return Ok(conditions.first().cloned());
    }
    let enclose = |condition: &String| Ok(format!("({})", Expr::parse(condition)?));
    Ok(Some(conditions.iter().map(enclose).collect::<Result<Vec<_>>>()?.join(" & ")))
}

/// Splits a list at its commas, except those inside double quotes.
pub(super) fn split_list(text: &str) -> Vec<String> {
    if let Some(items) = split_literal_list(text) {
        return items;
    }
    let mut is_quoted = false;
    let items = text.split(|character| {
        is_quoted ^= character == '"';
        character == ',' && !is_quoted
    });
    items.map(|item| item.trim().trim_matches('"').to_owned()).collect()
}

impl DataArgs {
    pub(super) fn to_request(&self) -> Result<DataRequest> {
        let file = &self.read.file;
        if !self.formula.contains('~') && file.to_string_lossy().contains('~') && !file.exists() {
            return Err(Error::option("the file and the formula are the wrong way round")
                .remedy("Give the file first"));
        }
        Ok(DataRequest {
            formula: self.formula.clone(),
            like: self.like,
            confidence: self.confidence,
            event: self.event.clone(),
            censor: self.censor.iter().flat_map(|values| split_list(values)).collect(),
            levels: self.rows.list_levels(),
            reference: self.reference.clone(),
            freq: self.rows.freq.clone(),
            weights: self.rows.weights.clone(),
            filter: self.rows.join_filters()?,
            id: self.id.clone(),
        })
    }
}
