//! The levels of any column on the used rows, and the values to which a column can be set.

use clinfit_core::{Error, ErrorKind, Groups, Result};

use crate::{
    column::Column,
    date::parse_iso_date,
    evaluate::EvaluationMode,
    expr::Expr,
    frame::Frame,
    level_index::{LevelIndex, format_label_list},
    levels::{Factor, LevelUsage},
    model_data::ModelData,
    rows::EvaluatedExpr,
    text::Text,
    value_format::parse_number,
};

/// A value to which a column of one [`ModelData`] can be set.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum ColumnValue {
    /// The value that the column has in this row of the frame.
    Row(u32),
    /// A number, or the days of a date.
    Number(f64),
}

/// A column, taken as a factor on the used rows.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct ColumnLevels {
    /// The level of each used row. It is arbitrary in `missing_rows`.
    pub groups: Groups,
    /// The index of the reference level. For numbers that are not a factor, it is the smallest.
    pub reference: usize,
    /// The value of each level.
    pub values: Vec<ColumnValue>,
    /// The indices among the used rows of those in which the column is missing.
    pub missing_rows: Vec<usize>,
}

impl ModelData {
    /// The levels of `column`, which need not be in the formula.
    ///
    /// # Errors
    /// If `column` is unknown, is missing in every used row, or has over `max_level_count` levels.
    pub fn resolve_column_levels(
        &self,
        column: &str,
        max_level_count: usize,
    ) -> Result<ColumnLevels> {
        if !self.recipe.is_plain_factor(column) {
            self.require_column_rows(column)?;
        }
        let expression = Expr::column(column);
        let mut source = EvaluatedExpr::new(&expression, &self.frame, EvaluationMode::Fit)?;
        let text = source.to_text();
        let is_missing = |row: usize| text.codes()[row] == Text::MISSING;
        let has_missing = text.codes().contains(&Text::MISSING);
        let used_rows = self.source_rows().enumerate().take_while(|_| has_missing);
        let missing_rows =
            Vec::from_iter(used_rows.filter(|&(_, row)| is_missing(row)).map(|(i, _)| i));
        let present_row = (self.source_rows().find(|&row| !is_missing(row))).ok_or_else(|| {
            Error::data("the value is missing in every used row").in_column(column)
        })?;
        if !missing_rows.is_empty() {
            let get_filled_row =
                |row| if is_missing(row) { present_row as u32 } else { row as u32 };
            let rows = Vec::from_iter((0..self.frame.row_count()).map(get_filled_row));
            let frame = self.build_frame(vec![(column, self.select_column(column, &rows)?)])?;
            source = EvaluatedExpr::new(&expression, &frame, EvaluationMode::Fit)?;
        }
        let create_limit_error = || {
            Error::new(ErrorKind::Limit, format!("it has more than {max_level_count} levels"))
                .in_column(column)
                .remedy("Merge levels, or group a number into categories")
        };
        let Factor { groups, reference } = self
            .run_with_resolver(|resolver, _| resolver.resolve_levels(&source, LevelUsage::Compared))
            .map_err(
                |error| if error.kind() == ErrorKind::Limit { create_limit_error() } else { error },
            )?;
        if groups.group_count() > max_level_count {
            return Err(create_limit_error());
        }
        let find_value = |code: u32| {
            let mut rows = groups.codes().iter().zip(self.source_rows());
            let found = rows.find(|&(&other, row)| other == code && !is_missing(row));
            ColumnValue::Row(found.map_or(present_row, |(_, row)| row) as u32)
        };
        let values = (0..groups.group_count() as u32).map(find_value).collect();
        let is_number = source.column.values().is_some() && !self.recipe.is_plain_factor(column);
        let reference = if is_number { 0 } else { reference };
        Ok(ColumnLevels { groups, reference, values, missing_rows })
    }

    /// The value of `column` that `text` spells: one of its levels, or else any number or date.
    ///
    /// # Errors
    /// If `column` is unknown, or `text` is not such a value.
    pub fn parse_column_value(&self, column: &str, text: &str) -> Result<ColumnValue> {
        let is_factor = self.recipe.is_plain_factor(column);
        let (parsed, expected) = match self.frame.column(column)? {
            Column::Numbers(_) if !is_factor => (parse_number(text), "a number"),
            Column::Dates(_) if !is_factor => (parse_iso_date(text), "a date such as 2024-01-31"),
            _ => {
                let levels = self.resolve_column_levels(column, crate::MAX_LEVELS)?;
                let labels = levels.groups.labels();
                let text = self.frame.column(column)?.resolve_label(text);
                let index = LevelIndex::new(labels).find(text).ok_or_else(|| {
                    Error::option(format!("the fitted data have no level `{text}`"))
                        .in_column(column)
                        .remedy(format!("Use one of {}", format_label_list(labels)))
                })?;
                return Ok(levels.values[index]);
            }
        };
        (parsed.filter(|value| value.is_finite()).map(ColumnValue::Number)).ok_or_else(|| {
            Error::option(format!("expected {expected}, got `{text}`")).in_column(column)
        })
    }

    /// The mean, minimum and maximum of the numeric `column` on the used rows. The mean has the
    /// design's weights, and a value repeated within a subject counts once.
    ///
    /// # Errors
    /// If `column` is unknown or is not numeric.
    pub fn summarise_numbers(&self, column: &str) -> Result<[f64; 3]> {
        self.require_column_rows(column)?;
        let values = self.rows.select_values(self.frame.column(column)?.require_values(column)?);
        let counts = self.design.count_distinct_rows(|row| values[row].to_bits());
        let mut total_weight = 0.0;
        let mut total = 0.0;
        let mut min = f64::INFINITY;
        let mut max = f64::NEG_INFINITY;
        for (row, &value) in values.iter().enumerate().filter(|(_, value)| !value.is_nan()) {
            let weight = counts.as_ref().map_or(1.0, |counts| counts[row])
                * self.design.weights().map_or(1.0, |weights| weights[row]);
            total_weight += weight;
            total += weight * value;
            min = min.min(value);
            max = max.max(value);
        }
        Ok([total / total_weight, min, max])
    }

    /// Rejects partitioned data, of whose columns the frame has only the levels of the factors.
    fn require_column_rows(&self, column: &str) -> Result<()> {
        let quantity =
            "contrast that needs the mean or the values of a column that is not a factor";
        self.design.require_rows(quantity).map_err(|error| error.in_column(column))
    }

    /// `column` at the frame's `rows`, with any spelling of its numbers.
    pub(crate) fn select_column(&self, column: &str, rows: &[u32]) -> Result<SpelledColumn> {
        let spelling = self.frame.get_spelling(column).map(|text| text.select_rows(rows));
        Ok((self.frame.column(column)?.select_rows(rows), spelling))
    }

    /// A column with the type of `column` that holds `values`.
    pub(crate) fn build_column(
        &self,
        column: &str,
        values: &[ColumnValue],
    ) -> Result<SpelledColumn> {
        let source = self.frame.column(column)?;
        let get_row = |value: &ColumnValue| match *value {
            ColumnValue::Row(row) => Some(row),
            ColumnValue::Number(_) => None,
        };
        if values.iter().filter_map(get_row).any(|row| row as usize >= self.frame.row_count()) {
            return Err(Error::option("the row of a value is out of range").in_column(column));
        }
        if let Some(rows) = values.iter().map(get_row).collect::<Option<Vec<_>>>() {
            return self.select_column(column, &rows);
        }
        let numbers = source.require_values(column)?;
        let get_number = |value: &ColumnValue| match *value {
            ColumnValue::Row(row) => numbers[row as usize],
            ColumnValue::Number(number) => number,
        };
        let numbers = values.iter().map(get_number).collect();
        let is_date = matches!(source, Column::Dates(_));
        Ok((if is_date { Column::Dates(numbers) } else { Column::Numbers(numbers) }, None))
    }

    /// A frame of `columns`, with the kept values of the fitted one.
    pub(crate) fn build_frame(&self, columns: Vec<(&str, SpelledColumn)>) -> Result<Frame> {
        let mut frame =
            Frame::new(columns.iter().map(|(name, (column, _))| (*name, column.clone())))?;
        for (name, (_, spelling)) in columns {
            if let Some(text) = spelling {
                frame = frame.with_spelling(name, text);
            }
        }
        Ok(frame.with_kept_values(self.frame.kept_values().to_vec()))
    }
}

/// A column, with the text that its numbers were read from if that labels its rows.
pub(crate) type SpelledColumn = (Column, Option<Text>);
