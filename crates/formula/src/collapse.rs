//! Aggregates repeated measurements to one row for each subject.

use std::iter;

use clinfit_core::{
    Error, OptionName, Result, Values, Warning, WarningKind, format_name_list, message,
};

use crate::{
    coding::Coding,
    column::Column,
    evaluate::EvaluationMode,
    expr::Expr,
    frame::Frame,
    levels::{LevelResolver, LevelUsage},
    rows::{EvaluatedExpr, RowCriteria, RowSelection},
    text::Text,
};

/// The result of [`collapse`].
#[derive(Debug, Clone)]
pub struct CollapsedFrame {
    /// The identifier, the columns that are constant within each subject, `n_rows`, then
    /// `NAME_mean` and `NAME_sd` for each measurement.
    pub frame: Frame,
    /// The columns that vary within a subject, or could not be read.
    pub omitted_columns: Vec<String>,
    /// Warnings that name the omitted columns, and the measurements that had missing values.
    pub warnings: Vec<Warning>,
}

/// Aggregates `frame` to one row for each value of `id_column`, in order of first appearance, with
/// the mean and standard deviation of each of `measurement_columns`.
///
/// Missing values are skipped, so a column filled in on one row of each subject counts as constant.
/// The standard deviation of a single value is missing.
///
/// # Errors
/// If a column is unknown, an identifier is missing, a measurement is not numeric or holds a
/// missing-value code, or a new column's name already exists.
pub fn collapse<S: AsRef<str>>(
    frame: &Frame,
    id_column: &str,
    measurement_columns: &[S],
) -> Result<CollapsedFrame> {
    let measurement_columns: Vec<&str> = measurement_columns.iter().map(AsRef::as_ref).collect();
    collapse_rows(frame, id_column, &measurement_columns).map_err(|error| frame.locate_error(error))
}

fn collapse_rows(
    frame: &Frame,
    id_column: &str,
    measurement_columns: &[&str],
) -> Result<CollapsedFrame> {
    let mut warnings = frame.warnings().to_vec();
    let subjects = SubjectIndex::new(frame, id_column, &mut warnings)?;
    let mut columns =
        vec![(id_column.to_owned(), frame.column(id_column)?.select_rows(&subjects.first_rows))];
    let id_spelling = frame
        .get_spelling(id_column)
        .map(|text| (id_column, text.select_rows(&subjects.first_rows)));
    let mut spellings = Vec::from_iter(id_spelling);
    let mut omitted_names = Vec::new();
    for (name, column) in frame.columns() {
        if name == id_column
            || measurement_columns.contains(&name)
            || name.is_empty()
            || *column == Column::Skipped
        {
            continue;
        }
        let labels = frame.get_label_column(name).unwrap_or_else(|_| column.clone());
        match subjects.find_constant_rows(&labels) {
            Some(rows) => {
                columns.push((name.to_owned(), column.select_rows(&rows)));
                spellings
                    .extend(frame.get_spelling(name).map(|text| (name, text.select_rows(&rows))));
            }
            None => omitted_names.push(name.to_owned()),
        }
    }
    if !omitted_names.is_empty() {
        let names = format_name_list(&omitted_names);
        let message =
            format!("Left out, for not having one value for each `{id_column}`: {names}.");
        warnings.push(Warning::new(WarningKind::Data, message));
    }
    for (name, values) in
        summarise_measurements(frame, measurement_columns, &subjects, &mut warnings)?
    {
        if columns.iter().any(|(other, _)| *other == name) {
            return Err(Error::data("the result would have two columns of this name")
                .in_column(name)
                .remedy("Rename the file's column, and name each measurement once"));
        }
        columns.push((name, Column::Numbers(values)));
    }
    let mut collapsed = Frame::new(columns)?.with_kept_values(frame.kept_values().to_vec());
    for (name, text) in spellings {
        collapsed = collapsed.with_spelling(name, text);
    }
    Ok(CollapsedFrame { frame: collapsed, omitted_columns: omitted_names, warnings })
}

/// The column `n_rows`, then `NAME_mean` and `NAME_sd` for each of `measurement_columns`.
fn summarise_measurements(
    frame: &Frame,
    measurement_columns: &[&str],
    subjects: &SubjectIndex,
    warnings: &mut Vec<Warning>,
) -> Result<Vec<(String, Values)>> {
    let mut summaries = vec![("n_rows".to_owned(), subjects.count_rows())];
    for &name in measurement_columns {
        let decoded = frame.decode_column(name);
        let frame = decoded.as_ref().unwrap_or(frame);
        let column = frame.column(name)?;
        let values = column.require_values(name)?;
        if let Column::Dates(_) = column {
            return Err(Error::data("expected measurements, got dates")
                .in_column(name)
                .remedy(message!("Remove it from {}", OptionName::Columns)));
        }
        frame.check_missing_codes(name, |_| true, |_| false)?;
        let missing_count = values.iter().filter(|value| value.is_nan()).count();
        if missing_count > 0 {
            let message =
                format!("The mean and SD of `{name}` skip its missing values ({missing_count}).");
            warnings.push(Warning::new(WarningKind::Data, message));
        }
        let moments = subjects.compute_moments(values);
        summaries
            .push((format!("{name}_mean"), moments.iter().map(RunningMoments::mean).collect()));
        summaries.push((
            format!("{name}_sd"),
            moments.iter().map(RunningMoments::standard_deviation).collect(),
        ));
    }
    Ok(summaries)
}

/// The subjects of a frame, numbered in order of first appearance.
struct SubjectIndex {
    subject_by_row: Vec<usize>,
    first_rows: Vec<u32>,
}

impl SubjectIndex {
    fn new(frame: &Frame, id_column: &str, warnings: &mut Vec<Warning>) -> Result<Self> {
        let source = EvaluatedExpr::new(&Expr::column(id_column), frame, EvaluationMode::Fit)?;
        let mut first_missing_row = None;
        source.column.for_each_missing(|row| _ = first_missing_row.get_or_insert(row));
        if let Some(row) = first_missing_row {
            return Err(Error::data("the identifier is missing")
                .in_column(id_column)
                .at_row(row)
                .remedy("Fill it in on every row"));
        }
        let rows = RowSelection::new(frame, RowCriteria::default(), iter::once(&source))?;
        let mut resolver = LevelResolver { rows: &rows, coding: &Coding::default(), warnings };
        let groups = resolver.resolve_levels(&source, LevelUsage::Grouping)?.groups;
        let mut subject_by_code = vec![None; groups.group_count()];
        let mut first_rows = Vec::new();
        let assign_subject = |(&code, row): (&u32, u32)| {
            *subject_by_code[code as usize].get_or_insert_with(|| {
                first_rows.push(row);
                first_rows.len() - 1
            })
        };
        let subject_by_row = groups.codes().iter().zip(0..).map(assign_subject).collect();
        Ok(Self { subject_by_row, first_rows })
    }

    fn count_rows(&self) -> Values {
        let mut counts = vec![0.0; self.first_rows.len()];
        for &subject in &self.subject_by_row {
            counts[subject] += 1.0;
        }
        counts.into()
    }

    /// For each subject, a row that holds its value of `column`. `None` if a subject has two
    /// values.
    fn find_constant_rows(&self, column: &Column) -> Option<Vec<u32>> {
        column.row_count()?;
        let get_value = |row: usize| match column.as_text() {
            Some(text) => {
                Some(text.codes[row]).filter(|&code| code != Text::MISSING).map(f64::from)
            }
            None => Some(column.values()?[row]).filter(|value| !value.is_nan()),
        };
        let mut rows = self.first_rows.clone();
        for (row, &subject) in self.subject_by_row.iter().enumerate() {
            match (get_value(rows[subject] as usize), get_value(row)) {
                (None, Some(_)) => rows[subject] = row as u32,
                (Some(previous), Some(current)) if previous != current => return None,
                _ => {}
            }
        }
        Some(rows)
    }

    /// The moments of each subject's non-missing `values`.
    fn compute_moments(&self, values: &[f64]) -> Vec<RunningMoments> {
        let mut moments = vec![RunningMoments::default(); self.first_rows.len()];
        for (&value, &subject) in values.iter().zip(&self.subject_by_row) {
            if !value.is_nan() {
                moments[subject].add_value(value);
            }
        }
        moments
    }
}

/// Welford's online mean and variance, which avoids cancellation when `mean` is large.
#[derive(Clone, Copy, Default)]
struct RunningMoments {
    count: f64,
    mean: f64,
    sum_of_squares: f64,
}

impl RunningMoments {
    fn add_value(&mut self, value: f64) {
        let deviation = value - self.mean;
        self.count += 1.0;
        self.mean += deviation / self.count;
        self.sum_of_squares += deviation * (value - self.mean);
    }

    fn mean(&self) -> f64 {
        if self.count > 0.0 { self.mean } else { f64::NAN }
    }

    fn standard_deviation(&self) -> f64 {
        if self.count > 1.0 { (self.sum_of_squares / (self.count - 1.0)).sqrt() } else { f64::NAN }
    }
}
