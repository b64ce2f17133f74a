//! The data frame: named, typed columns, with the source line of each row.

use std::{collections::BTreeMap, sync::Arc};

use clinfit_core::{
    Error, ErrorKind, MAX_ROWS, OptionName, Result, RowLocation, Table, Warning, check_length,
    kernel::map_tasks,
    message,
    report::{Format, Value},
};
use foldhash::HashMap;

use crate::{
    column::{Column, ColumnSummary},
    line_map::LineMap,
    spelling::has_label_spelling,
    text::Text,
};

/// Named columns of equal length. Cloning shares them.
///
/// ```
/// use clinfit_formula::{Column, Frame};
///
/// let frame = Frame::new([
///     ("age", Column::numbers([61.0, f64::NAN, 70.0])),
///     ("sex", Column::text(["f", "m", "f"])),
/// ])?;
/// assert_eq!(frame.column("sex")?.show(1).as_deref(), Some("m"));
/// # Ok::<(), clinfit_core::Error>(())
/// ```
#[derive(Debug, Clone)]
pub struct Frame {
    contents: Arc<Contents>,
    annotations: Arc<Annotations>,
}

/// The metadata that a reader attaches to a frame.
#[derive(Debug, Clone, Default)]
struct Annotations {
    lines: LineMap,
    /// The original text of each numeric column whose labels would change as numbers.
    spellings: HashMap<String, Text>,
    /// The description that the file gives each column, such as a SAS variable label.
    variable_labels: HashMap<String, String>,
    kept_values: Vec<(String, String)>,
    warnings: Vec<Warning>,
    /// In a partition, the missing-value codes that were found in each column of the whole data.
    agreed_codes: Option<BTreeMap<String, Vec<f64>>>,
}

#[derive(Debug, Clone)]
struct Contents {
    row_count: usize,
    names: Vec<String>,
    columns: Vec<Column>,
    /// Computed once, so that binding a model need not scan each column.
    summaries: Vec<ColumnSummary>,
    index_by_name: HashMap<String, usize>,
}

impl Frame {
    /// A frame of these columns. A name given twice is an error only when it is used.
    ///
    /// # Errors
    /// If the columns differ in length.
    pub fn new<N: Into<String>>(columns: impl IntoIterator<Item = (N, Column)>) -> Result<Self> {
        let (names, mut columns): (Vec<String>, Vec<Column>) =
            columns.into_iter().map(|(name, column)| (name.into(), column)).unzip();
        let row_count = columns.iter().find_map(Column::row_count).unwrap_or_default();
        if row_count > MAX_ROWS {
            return Err(Error::new(
                ErrorKind::Limit,
                format!("{row_count} rows is over the limit of {MAX_ROWS}"),
            ));
        }
        let mut index_by_name = HashMap::default();
        for (index, name) in names.iter().enumerate() {
            check_length(name, columns[index].row_count().unwrap_or(row_count), row_count)?;
            let first_index = *index_by_name.entry(name.clone()).or_insert(index);
            if first_index != index && !name.is_empty() {
                let problem = format!(
                    "the name is used twice, for columns {} and {}",
                    first_index + 1,
                    index + 1
                );
                let error = Error::data(problem).in_column(name).remedy("Rename one of them");
                columns[first_index] = Column::Unreadable(error.clone());
                columns[index] = Column::Unreadable(error);
            }
        }
        let summaries = map_tasks(columns.len(), columns.len() * row_count, |index| {
            columns[index].compute_summary()
        });
        let contents = Arc::new(Contents { row_count, names, columns, summaries, index_by_name });
        Ok(Self { contents, annotations: Arc::default() })
    }

    /// Records the lines of the file that the rows came from.
    #[must_use]
    pub fn with_lines(mut self, lines: LineMap) -> Self {
        Arc::make_mut(&mut self.annotations).lines = lines;
        self
    }

    /// Records the text that a column of numbers was read from. If a number would lose a spelling
    /// such as `007` or `1.10`, the text is used wherever the column labels rows.
    #[must_use]
    #[doc(hidden)]
    pub fn with_spelling(mut self, name: &str, text: Text) -> Self {
        if matches!(self.column(name), Ok(Column::Numbers(_)))
            && text.codes.len() == self.row_count()
            && text.labels().iter().any(|label| has_label_spelling(label))
        {
            Arc::make_mut(&mut self.annotations).spellings.insert(name.to_owned(), text);
        }
        self
    }

    /// Replaces the column `name`, if it exists, with one whose every use returns `error`.
    #[must_use]
    #[doc(hidden)]
    pub fn with_unreadable_column(mut self, name: &str, error: Error) -> Self {
        if let Some(&index) = self.contents.index_by_name.get(name) {
            let contents = Arc::make_mut(&mut self.contents);
            contents.columns[index] = Column::Unreadable(error);
            contents.summaries[index] = ColumnSummary::default();
        }
        self
    }

    /// Reads the column `name` as numbers if only infinite values, such as R's `Inf`, made it text.
    /// If it also has other text, its type error names that text, since `Inf` is valid here.
    pub(crate) fn with_infinite_numbers(mut self, name: &str) -> Self {
        let parse_column = || {
            let index = *self.contents.index_by_name.get(name)?;
            let text = self.contents.columns[index].as_text()?;
            let parsed =
                Vec::from_iter(text.labels().iter().map(|label| label.parse::<f64>().ok()));
            parsed.iter().flatten().find(|number| number.is_infinite())?;
            let is_invalid = |&code: &u32| parsed.get(code as usize).is_some_and(Option::is_none);
            let Some(row) = text.codes().iter().position(is_invalid) else {
                let numbers =
                    Vec::from_iter(parsed.iter().map(|number| number.unwrap_or(f64::NAN)));
                return Some((index, Column::Numbers(text.map_to_values(&numbers))));
            };
            let label = text.get(row)?;
            let error = Error::data(format!("`{label}` is not a number, though other values are"))
                .in_column(name)
                .at_row(row)
                .remedy(message!(
                    "Correct it, or use {} if it marks a censored end",
                    OptionName::Missing.with_value(label)
                ));
            Some((index, Column::Ambiguous(text.clone(), self.locate_error(error))))
        };
        if let Some((index, column)) = parse_column() {
            let contents = Arc::make_mut(&mut self.contents);
            contents.summaries[index] = column.compute_summary();
            contents.columns[index] = column;
        }
        self
    }

    /// Declares each `(column, value)` in `kept_values` valid, even if it matches a missing-value
    /// code.
    #[must_use]
    pub fn with_kept_values(mut self, mut kept_values: Vec<(String, String)>) -> Self {
        // A level with a value label is kept under both its code and its label.
        for (name, value) in kept_values.clone() {
            let text = self.column(&name).ok().and_then(Column::as_text);
            for alias in text.and_then(|text| text.find_value_label(&value)).into_iter().flatten() {
                let entry = (name.clone(), alias.clone());
                if !kept_values.contains(&entry) {
                    kept_values.push(entry);
                }
            }
        }
        Arc::make_mut(&mut self.annotations).kept_values = kept_values;
        self
    }

    /// Records the label of each `(column, label)`, which tables for readers and figures show in
    /// place of the column's name. A blank label is ignored.
    #[must_use]
    pub fn with_variable_labels(
        mut self,
        labels: impl IntoIterator<Item = (String, String)>,
    ) -> Self {
        let labels = labels.into_iter().filter(|(_, label)| !label.trim().is_empty());
        Arc::make_mut(&mut self.annotations).variable_labels.extend(labels);
        self
    }

    /// The label that [`with_variable_labels`](Self::with_variable_labels) gave the column `name`.
    pub fn get_variable_label(&self, name: &str) -> Option<&str> {
        self.annotations.variable_labels.get(name).map(String::as_str)
    }

    /// Adds warnings about how the file was read, which every analysis of the frame repeats.
    #[must_use]
    pub fn with_warnings(mut self, warnings: impl IntoIterator<Item = Warning>) -> Self {
        Arc::make_mut(&mut self.annotations).warnings.extend(warnings);
        self
    }

    /// The columns and values of [`with_kept_values`](Self::with_kept_values).
    pub fn kept_values(&self) -> &[(String, String)] {
        &self.annotations.kept_values
    }

    /// The warnings about how the file was read, such as the lines that were skipped.
    pub fn warnings(&self) -> &[Warning] {
        &self.annotations.warnings
    }

    /// As [`column`](Self::column), but as text if its numbers have their own spelling.
    ///
    /// # Errors
    /// As [`column`](Self::column).
    pub fn get_label_column(&self, name: &str) -> Result<Column> {
        let column = self.column(name)?;
        Ok(self
            .get_spelling(name)
            .map_or_else(|| column.clone(), |text| Column::Text(text.clone())))
    }

    pub(crate) fn with_agreed_codes(mut self, codes: BTreeMap<String, Vec<f64>>) -> Self {
        Arc::make_mut(&mut self.annotations).agreed_codes = Some(codes);
        self
    }

    pub(crate) fn get_agreed_codes(&self) -> Option<&BTreeMap<String, Vec<f64>>> {
        self.annotations.agreed_codes.as_ref()
    }

    pub(crate) fn get_spelling(&self, name: &str) -> Option<&Text> {
        self.annotations.spellings.get(name)
    }

    /// The frame of the ascending indices `rows`, with their source lines.
    pub(crate) fn select_rows(&self, rows: &[u32]) -> Result<Self> {
        let mut annotations =
            Annotations { lines: LineMap::default(), ..(*self.annotations).clone() };
        for (index, &row) in rows.iter().enumerate() {
            if let Some(line) = self.place(row as usize).line {
                annotations.lines.record_line(index, line);
            }
        }
        for text in annotations.spellings.values_mut() {
            *text = text.select_rows(rows);
        }
        let frame =
            Self::new(self.columns().map(|(name, column)| (name, column.select_rows(rows))))?;
        Ok(Self { annotations: Arc::new(annotations), ..frame })
    }

    /// The frame in which the column `name` has, in each row, its value at that entry of `rows`.
    pub(crate) fn gather_column(mut self, name: &str, rows: &[u32]) -> Self {
        let contents = Arc::make_mut(&mut self.contents);
        if let Some(&index) = contents.index_by_name.get(name) {
            contents.columns[index] = contents.columns[index].select_rows(rows);
            contents.summaries[index] = contents.columns[index].compute_summary();
        }
        if let Some(text) = self.get_spelling(name).map(|text| text.select_rows(rows)) {
            Arc::make_mut(&mut self.annotations).spellings.insert(name.to_owned(), text);
        }
        self
    }

    /// The frame in which `column` replaces the column `name` and its spelling.
    pub(crate) fn replace_column(mut self, name: &str, column: Column) -> Self {
        let contents = Arc::make_mut(&mut self.contents);
        if let Some(&index) = contents.index_by_name.get(name) {
            contents.summaries[index] = column.compute_summary();
            contents.columns[index] = column;
        }
        Arc::make_mut(&mut self.annotations).spellings.remove(name);
        self
    }

    /// The number of rows.
    pub fn row_count(&self) -> usize {
        self.contents.row_count
    }

    /// The name of each column.
    pub fn names(&self) -> &[String] {
        &self.contents.names
    }

    /// Every column with its name, including unreadable and skipped ones.
    pub fn columns(&self) -> impl Iterator<Item = (&str, &Column)> {
        self.names().iter().map(String::as_str).zip(&self.contents.columns)
    }

    /// The column called `name`.
    ///
    /// # Errors
    /// If `name` is unknown, or its column is unreadable or was skipped.
    pub fn column(&self, name: &str) -> Result<&Column> {
        match self.contents.index_by_name.get(name).map(|&index| &self.contents.columns[index]) {
            None => Err(Error::unknown_name("column", name, self.names())),
            Some(Column::Unreadable(error)) => Err(error.clone()),
            Some(Column::Skipped) => Err(Error::option("the column was not read from the file")
                .in_column(name)
                .remedy("Include it in the columns to read")),
            Some(column) => Ok(column),
        }
    }

    /// The location of `row`, with its source line if that is known.
    pub fn place(&self, row: usize) -> RowLocation {
        self.annotations.lines.locate_row(row)
    }

    /// Adds source lines to the row locations in `error`.
    pub fn locate_error(&self, error: Error) -> Error {
        error.map_locations(|row| self.place(row))
    }

    pub(crate) fn has_column(&self, name: &str) -> bool {
        self.contents.index_by_name.contains_key(name)
    }

    pub(crate) fn get_summary(&self, name: &str) -> ColumnSummary {
        self.contents
            .index_by_name
            .get(name)
            .map(|&index| self.contents.summaries[index])
            .unwrap_or_default()
    }

    /// The columns that have values, as a table with the key `data`.
    pub fn to_table(&self) -> Table {
        let columns = self.columns().filter(|(_, column)| column.row_count().is_some());
        let columns: Vec<(&str, Column)> = columns
            .map(|(name, column)| {
                (name, self.get_label_column(name).unwrap_or_else(|_| column.clone()))
            })
            .collect();
        let mut table = Table::new("data", "Data");
        for (name, column) in &columns {
            let is_numeric = matches!(column, Column::Numbers(_));
            table = table.field(name, name, if is_numeric { Format::Plain } else { Format::Label });
        }
        for row in 0..self.row_count() {
            let format_cell = |(_, column): &(&str, Column)| match column {
                Column::Numbers(values) if !values[row].is_nan() => Value::from_count(values[row]),
                _ => column.show(row).into(),
            };
            table.push(columns.iter().map(format_cell).collect());
        }
        table
    }
}
