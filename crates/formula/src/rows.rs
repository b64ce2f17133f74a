//! Selects the rows that a model uses, across all of its columns.

use std::iter;

use clinfit_core::{Error, OptionName, Result, RowLocation, Values, Warning, message};

use crate::{
    column::Column,
    evaluate::{EvaluationMode, evaluate_expression},
    expr::Expr,
    frame::Frame,
    text::Text,
    value_labels::uses_stored_codes,
};

/// Counts and weights are skewed, so one value of 9 or 99 among small ones is plausible.
pub(crate) fn is_plausible_count(code: f64) -> bool {
    (0.0..999.0).contains(&code)
}

/// An expression with its value in every row of the frame.
#[derive(Debug, Clone)]
pub(crate) struct EvaluatedExpr {
    pub(crate) name: String,
    pub(crate) column: Column,
    pub(crate) expression: Expr,
    /// The values of a plain column that were declared valid although they match missing-value
    /// markers.
    pub(crate) kept_values: Vec<String>,
    pub(crate) warnings: Vec<Warning>,
    /// The text of a plain column of numbers whose labels have their own spelling.
    spelling: Option<Text>,
    is_complete: bool,
}

impl EvaluatedExpr {
    pub(crate) fn new(expression: &Expr, frame: &Frame, mode: EvaluationMode) -> Result<Self> {
        let (column, warnings) = evaluate_expression(expression.node(), frame, mode)?;
        let column_name = expression.node().as_column();
        let summary =
            column_name.map_or_else(|| column.compute_summary(), |name| frame.get_summary(name));
        let kept_values =
            frame.kept_values().iter().filter(|(name, _)| Some(&**name) == column_name);
        Ok(Self {
            name: expression.display_name(),
            column,
            warnings,
            expression: expression.clone(),
            kept_values: kept_values.map(|(_, value)| value.clone()).collect(),
            spelling: column_name.and_then(|name| frame.get_spelling(name)).cloned(),
            is_complete: summary.is_complete,
        })
    }

    /// Every distinct value as a label, in the file's spelling.
    pub(crate) fn to_text(&self) -> Text {
        self.spelling.clone().unwrap_or_else(|| self.column.to_text())
    }

    /// The same expression with other values.
    pub(crate) fn with_column(&self, column: Column) -> Self {
        Self { column, is_complete: true, ..self.clone() }
    }

    pub(crate) fn has_spelling(&self) -> bool {
        self.spelling.is_some()
    }

    /// Rejects a missing-value code in a used row of any referenced column. A code is valid if it
    /// is a literal in the expression or `is_declared` accepts it.
    pub(crate) fn check_missing_codes(
        &self,
        frame: &Frame,
        rows: &RowSelection,
        is_declared: impl Fn(f64) -> bool,
    ) -> Result<()> {
        let node = self.expression.node();
        let is_valid = |code: f64| is_declared(code) || node.has_literal(code);
        let is_used = |row| rows.get_status(row) == RowStatus::Used;
        self.expression.variables().iter().try_for_each(|name| {
            frame.check_missing_codes(name, is_used, is_valid)?;
            // A labelled code is a level like any other, unless its value or its rank is used.
            frame.check_stored_codes(name, is_used, |code, label| {
                is_valid(code)
                    || label.is_some_and(|label| {
                        node.has_text_literal(label) || !uses_stored_codes(node, name)
                    })
            })
        })
    }

    /// As [`check_missing_codes`](Self::check_missing_codes), for frequencies or weights.
    pub(crate) fn check_count_codes(&self, frame: &Frame, rows: &RowSelection) -> Result<()> {
        self.check_missing_codes(frame, rows, is_plausible_count)
    }

    pub(crate) fn is_computed(&self) -> bool {
        self.expression.node().as_column().is_none()
    }

    /// The numbers in every row of the frame.
    pub(crate) fn require_values(&self) -> Result<&Values> {
        self.column.require_values(&self.name)
    }

    /// This end of an interval with 0 wherever it marks censoring, so that the row is kept. An end
    /// does so if it is missing while `other_end` is not, or if it is infinite in the data.
    pub(crate) fn mask_censored_rows(&self, other_end: &Self, frame: &Frame) -> Result<Self> {
        if self.is_complete {
            return Ok(self.clone());
        }
        let values = self.require_values()?;
        let other_values = other_end.require_values()?;
        let names = self.expression.variables();
        let inputs =
            Vec::from_iter(names.iter().filter_map(|name| frame.column(name).ok()?.values()));
        let is_censored = |row: usize| {
            if values[row].is_nan() {
                !other_values[row].is_nan()
            } else {
                inputs.iter().any(|input| input[row].is_infinite())
            }
        };
        let is_unusable = |row: usize| !values[row].is_finite() && !is_censored(row);
        if !(0..values.len()).any(is_unusable) {
            return Ok(Self { is_complete: true, ..self.clone() });
        }
        let masked = (0..values.len()).map(|row| if is_unusable(row) { values[row] } else { 0.0 });
        Ok(Self { column: Column::Numbers(masked.collect()), ..self.clone() })
    }

    /// Rejects a filter that is undefined or not Boolean in any row.
    fn check_condition(&self, frame: &Frame) -> Result<()> {
        self.check_defined(frame, |_| true)?;
        let is_boolean =
            |values: &Values| values.iter().all(|&x| x.is_nan() || x == 0.0 || x == 1.0);
        if self.column.values().is_some_and(is_boolean) {
            return Ok(());
        }
        Err(Error::option(format!("`{}` is not true or false", self.name))
            .remedy(message!("Give {} a condition, such as 'age >= 18'", OptionName::Filter)))
    }

    /// Rejects an undefined value, such as `log(0)`, in a row for which `is_checked` holds.
    fn check_defined(&self, frame: &Frame, is_checked: impl Fn(usize) -> bool) -> Result<()> {
        let Some(values) = self.column.values().filter(|_| !self.is_complete) else {
            return Ok(());
        };
        let Some(row) = (0..values.len()).find(|&row| values[row].is_infinite() && is_checked(row))
        else {
            return Ok(());
        };
        let format_input = |name: String| {
            let value = frame.column(&name).ok().and_then(|column| column.show(row));
            format!("`{name}` is {}", value.as_deref().unwrap_or("missing"))
        };
        let inputs: Vec<_> = self.expression.variables().into_iter().map(format_input).collect();
        Err(Error::data(format!("the value is not a finite number where {}", inputs.join(" and ")))
            .in_column(&self.name)
            .at_row(row)
            .remedy(message!(
                "Correct the value, change the expression, or exclude the row with {}",
                OptionName::Filter
            )))
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum RowStatus {
    Used,
    Filtered,
    Incomplete,
    ZeroWeight,
    /// The row represents no observation, so it does not count as dropped.
    ZeroFrequency,
}

impl RowStatus {
    pub(crate) const ALL: [Self; 5] =
        [Self::Used, Self::Filtered, Self::Incomplete, Self::ZeroWeight, Self::ZeroFrequency];
}

/// The expressions that exclude a row in which they are 0 or missing.
#[derive(Clone, Copy, Default)]
pub(crate) struct RowCriteria<'a> {
    pub(crate) filter: Option<&'a EvaluatedExpr>,
    pub(crate) frequencies: Option<&'a EvaluatedExpr>,
    pub(crate) weights: Option<&'a EvaluatedExpr>,
}

/// The status of each row of a frame.
#[derive(Debug, Clone, Default)]
pub(crate) struct RowSelection {
    total_count: usize,
    /// Empty while every row is used.
    statuses: Vec<RowStatus>,
    /// The indices of the used rows, or `None` if every row is used.
    used_rows: Option<Vec<u32>>,
    /// Each variable's number of missing values among the rows that passed the filter.
    pub(crate) missing_counts: Vec<(String, usize)>,
    /// If the rows only list the labels of partitioned data, its count of each of `RowStatus::ALL`.
    partitioned_counts: Option<[usize; 5]>,
}

impl Frame {
    /// The rows that satisfy `condition`, with their source lines.
    ///
    /// # Errors
    /// If the condition names an unknown column, or is not true or false.
    pub fn filter(&self, condition: &Expr) -> Result<Self> {
        let filter = EvaluatedExpr::new(condition, self, EvaluationMode::Fit)?;
        let criteria = RowCriteria { filter: Some(&filter), ..RowCriteria::default() };
        let rows = RowSelection::new(self, criteria, iter::empty())
            .map_err(|error| self.locate_error(error))?;
        filter
            .check_missing_codes(self, &rows, |_| false)
            .map_err(|error| self.locate_error(error))?;
        let frame = rows
            .used_rows
            .as_ref()
            .map_or_else(|| Ok(self.clone()), |used_rows| self.select_rows(used_rows))?;
        Ok(frame.with_warnings(filter.warnings))
    }
}

impl RowSelection {
    /// Applies `criteria`, and excludes each row in which any of `sources` is missing.
    pub(crate) fn new<'a>(
        frame: &Frame,
        criteria: RowCriteria<'a>,
        sources: impl Iterator<Item = &'a EvaluatedExpr> + Clone,
    ) -> Result<Self> {
        let RowCriteria { filter, frequencies, weights } = criteria;
        let mut rows = Self { total_count: frame.row_count(), ..Self::default() };
        if let Some(filter) = filter {
            filter.check_condition(frame)?;
        }
        rows.exclude_zero_rows(filter, RowStatus::Filtered)?;
        rows.exclude_zero_rows(frequencies, RowStatus::ZeroFrequency)?;
        let sources = sources.chain(frequencies).chain(weights).chain(filter);
        for source in sources.clone().filter(|source| !source.is_complete) {
            let mut count = 0;
            source.column.for_each_missing(|row| {
                count += usize::from(
                    rows.exclude_row(row, RowStatus::Incomplete) == RowStatus::Incomplete,
                );
            });
            if count > 0 && rows.missing_counts.iter().all(|(name, _)| *name != source.name) {
                rows.missing_counts.push((source.name.clone(), count));
            }
        }
        rows.exclude_zero_rows(weights, RowStatus::ZeroWeight)?;
        if rows.count_rows(RowStatus::Used) < rows.total_count {
            let is_used = |&row: &u32| rows.statuses[row as usize] == RowStatus::Used;
            rows.used_rows = Some((0..rows.total_count as u32).filter(is_used).collect());
        }
        for source in sources {
            source.check_defined(frame, |row| rows.get_status(row) == RowStatus::Used)?;
        }
        Ok(rows)
    }

    /// `used_count` used rows and then `dropped_count` incomplete ones, which report the
    /// `status_counts` of partitioned data.
    pub(crate) fn from_partitioned_counts(
        [used_count, dropped_count]: [usize; 2],
        status_counts: [usize; 5],
        missing_counts: Vec<(String, usize)>,
    ) -> Self {
        let mut statuses = vec![RowStatus::Used; used_count];
        statuses.resize(used_count + dropped_count, RowStatus::Incomplete);
        Self {
            total_count: status_counts.iter().sum(),
            statuses,
            used_rows: Some((0..used_count as u32).collect()),
            missing_counts,
            partitioned_counts: Some(status_counts),
        }
    }

    /// Assigns `status` to `row` unless it is already excluded. Returns the resulting status.
    fn exclude_row(&mut self, row: usize, status: RowStatus) -> RowStatus {
        self.statuses.resize(self.total_count, RowStatus::Used);
        if self.statuses[row] == RowStatus::Used {
            self.statuses[row] = status;
        }
        self.statuses[row]
    }

    fn exclude_zero_rows(
        &mut self,
        source: Option<&EvaluatedExpr>,
        status: RowStatus,
    ) -> Result<()> {
        let Some(source) = source else { return Ok(()) };
        for (row, _) in
            source.require_values()?.iter().enumerate().filter(|(_, value)| **value == 0.0)
        {
            self.exclude_row(row, status);
        }
        Ok(())
    }

    pub(crate) fn get_status(&self, row: usize) -> RowStatus {
        self.statuses.get(row).copied().unwrap_or(RowStatus::Used)
    }

    pub(crate) fn count_rows(&self, status: RowStatus) -> usize {
        if let Some(counts) = self.partitioned_counts {
            return counts[status as usize];
        }
        if self.statuses.is_empty() && status == RowStatus::Used {
            return self.total_count;
        }
        self.statuses.iter().filter(|&&other| other == status).count()
    }

    /// The number of rows used.
    pub(crate) fn used_count(&self) -> usize {
        self.used_rows.as_ref().map_or(self.total_count, Vec::len)
    }

    /// The frame row of the used row at `index`.
    pub(crate) fn to_frame_row(&self, index: usize) -> usize {
        self.used_rows
            .as_ref()
            .and_then(|used_rows| used_rows.get(index))
            .map_or(index, |&row| row as usize)
    }

    /// The location of the used row at `index`, without its source line.
    pub(crate) fn locate_row(&self, index: usize) -> RowLocation {
        RowLocation { row: self.to_frame_row(index), line: None }
    }

    /// Selects the used rows of `values`, without copying if every row is used.
    pub(crate) fn select_values(&self, values: &Values) -> Values {
        self.used_rows
            .as_ref()
            .map_or_else(|| values.clone(), |used_rows| values.select_rows_unchecked(used_rows))
    }

    /// The cost of copying one column, which determines whether to use threads.
    pub(crate) fn estimate_copy_cost(&self) -> usize {
        self.used_rows.as_ref().map_or(0, |used_rows| 8 * used_rows.len())
    }

    /// Maps the `codes` of the used rows through `new_codes`.
    pub(crate) fn recode_used_rows(&self, codes: &[u32], new_codes: &[u32]) -> Vec<u32> {
        let map_code = |code: u32| new_codes[code as usize];
        match &self.used_rows {
            Some(used_rows) => used_rows.iter().map(|&row| map_code(codes[row as usize])).collect(),
            None => codes.iter().copied().map(map_code).collect(),
        }
    }

    /// The first used row for which `codes` equals `code`.
    pub(crate) fn find_first_used_row(&self, codes: &[u32], code: usize) -> usize {
        let has_code =
            |&row: &usize| codes[row] as usize == code && self.get_status(row) == RowStatus::Used;
        (0..codes.len()).find(has_code).unwrap_or_default()
    }

    /// The error for an empty selection, with the most likely cause.
    pub(crate) fn create_empty_error(&self) -> Error {
        let most_incomplete = self.missing_counts.iter().max_by_key(|(_, count)| *count);
        let create_error =
            |cause: &str| Error::data(format!("there are no rows to analyse{cause}"));
        match most_incomplete {
            _ if self.total_count == 0 => {
                create_error("").remedy("Check that the file has rows under its header")
            }
            _ if self.count_rows(RowStatus::Filtered) == self.total_count => {
                create_error(": none meets the condition")
                    .remedy(message!("Check {}", OptionName::Filter))
            }
            Some((name, count)) if self.count_rows(RowStatus::ZeroWeight) == 0 => {
                create_error(&format!(": each has a missing value, and this column has {count}"))
                    .in_column(name)
                    .remedy("Remove the columns with the most missing values")
            }
            _ => create_error(": the weights or frequencies are 0").remedy(message!(
                "Check {} and {}",
                OptionName::Weights,
                OptionName::Frequencies
            )),
        }
    }
}
