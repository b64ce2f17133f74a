//! The first survey: the type, the range and the labels of each column that a model uses.

use std::collections::{BTreeMap, BTreeSet};

use clinfit_core::{Error, OptionName, PortableMessage, Result, Warning, WarningKind, message};
use serde::{Deserialize, Serialize};

use super::{Location, PartitionedFormula, relocate_error, select_first};
use crate::{
    coding::Coding,
    column::Column,
    expr::Expr,
    frame::Frame,
    level_index::MAX_LEVELS,
    missing_codes::CodeDetector,
    text::{LabelOrder, Text},
    value_format::parse_number,
};

/// The columns of some partitions.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct ColumnSurvey {
    /// The name of every column, including those that the model does not use.
    names: Vec<String>,
    columns: BTreeMap<String, SurveyedColumn>,
    kept_values: Vec<(String, String)>,
    warnings: Vec<(WarningKind, PortableMessage)>,
    has_rows: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
enum ColumnType {
    Numbers,
    Flags,
    Dates,
    Text,
}

impl ColumnType {
    fn create_missing_column(self, row_count: usize) -> Column {
        let create_values = || vec![f64::NAN; row_count].into();
        match self {
            Self::Numbers => Column::Numbers(create_values()),
            Self::Flags => Column::Flags(create_values()),
            Self::Dates => Column::Dates(create_values()),
            Self::Text => Column::text(vec![None; row_count]),
        }
    }

    /// The type of the column `name`, unless it has no values.
    fn from_column(frame: &Frame, name: &str) -> Result<Option<Self>> {
        let range = frame.get_summary(name).range;
        Ok(match frame.column(name)? {
            Column::Numbers(_) => range.map(|_| Self::Numbers),
            Column::Flags(_) => range.map(|_| Self::Flags),
            Column::Dates(_) => range.map(|_| Self::Dates),
            Column::Text(text) | Column::Ambiguous(text, _) => {
                (!text.labels().is_empty()).then_some(Self::Text)
            }
            Column::Unreadable(_) | Column::Skipped => None,
        })
    }
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
struct SurveyedColumn {
    /// The type, and the first partition that has it. A column with no values has none.
    column_type: Option<(ColumnType, usize)>,
    range: Option<[f64; 2]>,
    variable_label: Option<String>,
    /// The first row with each label.
    labels: BTreeMap<String, Option<Location>>,
    /// The distinct orders in which partitions list their categories.
    category_lists: Vec<Vec<String>>,
    order: LabelOrder,
    /// Whether `labels` has only the labels that an expression names. A column with more than
    /// `MAX_LEVELS` labels holds identifiers or free text, which must stay in the partitions.
    is_truncated: bool,
    /// The labels that the expressions name.
    named_labels: BTreeSet<String>,
    /// The error for any use of the column as numbers, if it is ambiguous.
    ambiguity: Option<Error>,
}

impl SurveyedColumn {
    fn new(
        frame: &Frame,
        name: &str,
        partition: usize,
        is_named: impl Fn(&str) -> bool,
    ) -> Result<Self> {
        let column = frame.column(name)?;
        let clamp = |value: f64| value.clamp(f64::MIN, f64::MAX);
        let mut surveyed = Self {
            column_type: ColumnType::from_column(frame, name)?
                .map(|column_type| (column_type, partition)),
            range: frame.get_summary(name).range.map(|(min, max)| [clamp(min), clamp(max)]),
            variable_label: frame.get_variable_label(name).map(str::to_owned),
            ..Self::default()
        };
        if let Column::Ambiguous(_, error) = column {
            surveyed.ambiguity = Some(error.clone().in_partition(partition));
        }
        let Some(text) = column.as_text().filter(|text| !text.labels().is_empty()) else {
            return Ok(surveyed);
        };
        let mut locations = vec![None; text.labels().len()];
        for (row, &code) in text.codes().iter().enumerate() {
            if let Some(location) = locations.get_mut(code as usize) {
                location.get_or_insert(Location { partition, row });
            }
        }
        surveyed.labels = text.labels().iter().cloned().zip(locations).collect();
        surveyed.named_labels =
            text.labels().iter().filter(|label| is_named(label)).cloned().collect();
        surveyed.order = text.order();
        if text.order() != LabelOrder::Sorted {
            surveyed.category_lists.push(text.labels().to_vec());
        }
        surveyed.truncate_labels();
        Ok(surveyed)
    }

    fn truncate_labels(&mut self) {
        self.is_truncated |= self.labels.len() > MAX_LEVELS && self.category_lists.is_empty();
        if self.is_truncated {
            self.labels.retain(|label, _| self.named_labels.contains(label));
        }
    }

    fn merge(&mut self, other: Self, name: &str) -> Result<()> {
        if let Some(((first_type, first), (other_type, partition))) =
            self.column_type.zip(other.column_type)
            && first_type != other_type
        {
            let [first_type, other_type] = [first_type, other_type]
                .map(|column_type| column_type.create_missing_column(0).type_name());
            let problem = format!(
                "the column holds {other_type}, but in partition {first} it holds {first_type}"
            );
            return Err(Error::data(problem)
                .in_column(name)
                .in_partition(partition)
                .remedy("Convert it to numbers, dates or categories before the fit"));
        }
        self.column_type = self.column_type.or(other.column_type);
        let ranges = self.range.into_iter().chain(other.range);
        self.range = ranges.reduce(|a, b| [a[0].min(b[0]), a[1].max(b[1])]);
        for (label, location) in other.labels {
            let first_location = self.labels.entry(label).or_default();
            *first_location = select_first(*first_location, location);
        }
        for list in other.category_lists {
            if !self.category_lists.contains(&list) {
                self.category_lists.push(list);
            }
        }
        if self.order == LabelOrder::Sorted {
            self.order = other.order;
        }
        self.is_truncated |= other.is_truncated;
        self.named_labels.extend(other.named_labels);
        self.ambiguity = self.ambiguity.take().or(other.ambiguity);
        self.truncate_labels();
        Ok(())
    }

    /// The labels in the order of the levels. That is one partition's order if it lists every label
    /// and agrees with the others. Otherwise they are sorted, and have no rank.
    fn list_labels(&self) -> (Vec<String>, LabelOrder) {
        let is_subsequence = |list: &Vec<String>, full_list: &[String]| {
            let mut remaining_labels = full_list.iter();
            list.iter().all(|label| remaining_labels.any(|other| other == label))
        };
        let full_list = self.category_lists.iter().find(|list| list.len() == self.labels.len());
        match full_list {
            Some(full_list)
                if self.category_lists.iter().all(|list| is_subsequence(list, full_list)) =>
            {
                (full_list.clone(), self.order)
            }
            _ => {
                // As in one frame, the dictionary is in order of appearance, so an error about two
                // spellings points to the later one.
                let mut labels = Vec::from_iter(self.labels.keys().cloned());
                labels.sort_by_key(|label| self.labels[label]);
                (labels, LabelOrder::Sorted)
            }
        }
    }

    /// Whether sorting the labels discards a custom order of categories in some partition.
    fn discards_category_order(&self) -> bool {
        let is_sorted = |list: &Vec<String>| {
            let numbers: Option<Vec<f64>> = list.iter().map(|label| parse_number(label)).collect();
            list.is_sorted() || numbers.is_some_and(|numbers| numbers.is_sorted())
        };
        !self.category_lists.iter().all(is_sorted) && self.list_labels().1 == LabelOrder::Sorted
    }

    fn create_missing_column(&self, row_count: usize) -> Column {
        let column_type =
            self.column_type.map_or(ColumnType::Numbers, |(column_type, _)| column_type);
        column_type.create_missing_column(row_count)
    }

    /// `column`, with the labels of every partition if it is text.
    fn extend_labels(&self, column: Column) -> Column {
        let Some(text) = column.as_text() else { return column };
        let (labels, order) = self.list_labels();
        let text = text.with_leading_labels(&labels).with_order(order);
        match &self.ambiguity {
            Some(error) => Column::Ambiguous(text, error.clone()),
            None => Column::Text(text),
        }
    }
}

impl ColumnSurvey {
    /// Adds the columns of later partitions.
    ///
    /// # Errors
    /// If a column has another type in those.
    pub fn merge(&mut self, other: Self) -> Result<()> {
        if !self.columns.keys().eq(other.columns.keys()) {
            return Err(Error::data("the partitions have different columns")
                .remedy("Select the same columns in every partition"));
        }
        for ((name, column), other) in self.columns.iter_mut().zip(other.columns.into_values()) {
            column.merge(other, name)?;
        }
        // An option has no effect only if it has none in any partition that has rows.
        if other.has_rows {
            self.warnings.retain(|warning| {
                warning.0 != WarningKind::Skipped || other.warnings.contains(warning)
            });
        }
        for warning in other.warnings {
            let is_refuted = self.has_rows && warning.0 == WarningKind::Skipped;
            if !is_refuted && !self.warnings.contains(&warning) {
                self.warnings.push(warning);
            }
        }
        self.has_rows |= other.has_rows;
        Ok(())
    }

    /// The number of columns that the model uses.
    pub fn column_count(&self) -> usize {
        self.columns.len()
    }

    /// A warning for each column whose order of categories is discarded, unless `coding` gives its
    /// levels or its reference.
    pub(super) fn list_order_warnings(&self, coding: &Coding) -> Vec<Warning> {
        let is_coded =
            |name: &String| coding.levels.contains_key(name) || coding.reference.contains_key(name);
        let create_warning = |name: &String| {
            let message = message!(
                "The partitions list different categories for `{name}`, so its levels are sorted, \
                 which can change the reference. Give their order with {}.",
                OptionName::Levels
            );
            Warning::new(WarningKind::Data, &message)
        };
        (self.columns.iter())
            .filter(|&(name, column)| !is_coded(name) && column.discards_category_order())
            .map(|(name, _)| create_warning(name))
            .collect()
    }

    /// Whether the column `name` has labels that were not sent.
    pub(super) fn is_truncated(&self, name: &str) -> bool {
        self.columns.get(name).is_some_and(|column| column.is_truncated)
    }

    /// Each column whose minimum or maximum is a missing-value code, and whether it holds dates.
    pub(super) fn iter_coded_columns(&self) -> impl Iterator<Item = (&String, bool)> {
        self.columns.iter().filter_map(|(name, column)| {
            let is_date = match column.column_type?.0 {
                ColumnType::Numbers => false,
                ColumnType::Dates => true,
                ColumnType::Flags | ColumnType::Text => return None,
            };
            let detector = CodeDetector::new(is_date);
            column.range?.iter().any(|&value| detector.is_code(value)).then_some((name, is_date))
        })
    }

    /// The partition `frame`, with the types and the labels of the whole data.
    pub(super) fn conform_frame(&self, mut frame: Frame) -> Result<Frame> {
        for (name, surveyed) in &self.columns {
            let column = match ColumnType::from_column(&frame, name)? {
                Some(ColumnType::Numbers | ColumnType::Flags | ColumnType::Dates) => continue,
                Some(ColumnType::Text) => frame.column(name)?.clone(),
                None => surveyed.create_missing_column(frame.row_count()),
            };
            frame = frame.replace_column(name, surveyed.extend_labels(column));
        }
        Ok(frame)
    }

    /// A frame of `row_count` rows, whose columns are missing unless `get_column` supplies them.
    pub(super) fn build_frame(
        &self,
        row_count: usize,
        get_column: impl Fn(&str) -> Option<Column>,
    ) -> Result<Frame> {
        let build_column = |name: &String| {
            let Some(surveyed) = self.columns.get(name) else { return Column::Skipped };
            surveyed.extend_labels(
                get_column(name).unwrap_or_else(|| surveyed.create_missing_column(row_count)),
            )
        };
        let columns = self.names.iter().map(|name| (name, build_column(name)));
        let warnings = self.warnings.iter().map(|(kind, message)| Warning::new(*kind, &message.0));
        let variable_labels = self
            .columns
            .iter()
            .filter_map(|(name, column)| Some((name.clone(), column.variable_label.clone()?)));
        Ok(Frame::new(columns)?
            .with_kept_values(self.kept_values.clone())
            .with_variable_labels(variable_labels)
            .with_warnings(warnings))
    }

    /// A frame that has each label of a text column in one row, and no numbers.
    pub(super) fn build_dictionary_frame(&self) -> Result<Frame> {
        let row_count = self.columns.values().map(|column| column.labels.len()).fold(1, usize::max);
        self.build_frame(row_count, |name| {
            let labels = &self.columns.get(name)?.labels;
            let rows =
                labels.keys().map(|label| Some(label.as_str())).chain(std::iter::repeat(None));
            (!labels.is_empty()).then(|| Column::Text(Text::from_iter(rows.take(row_count))))
        })
    }

    /// Locates an error in [`build_dictionary_frame`](Self::build_dictionary_frame) in the data.
    pub(super) fn relocate_error(&self, error: Error) -> Error {
        relocate_error(error, |name, row| *self.columns.get(name)?.labels.values().nth(row)?)
    }
}

impl PartitionedFormula {
    /// Surveys the columns of `frame`, which is the partition at index `partition`.
    ///
    /// # Errors
    /// If a column that the model uses is absent or unreadable.
    pub fn survey_columns(&self, frame: &Frame, partition: usize) -> Result<ColumnSurvey> {
        let frame = &self.formula.parse_interval_ends(frame);
        let terms = self.formula.expand_terms(frame, &self.coding)?;
        let variables = terms.variables.iter().map(|variable| &variable.expression);
        let expressions = Vec::from_iter(
            self.formula.response.iter_components().chain(variables).chain(&self.coding.filter),
        );
        let is_named = |label: &str| {
            let value = parse_number(label);
            expressions.iter().map(|expression| expression.node()).any(|node| {
                node.has_text_literal(label) || value.is_some_and(|value| node.has_literal(value))
            })
        };
        let mut columns = BTreeMap::new();
        for name in
            expressions.iter().copied().flat_map(Expr::variables).chain(self.coding.variables())
        {
            let column = SurveyedColumn::new(frame, &name, partition, is_named)?;
            columns.insert(name, column);
        }
        let warnings = frame
            .warnings()
            .iter()
            .map(|warning| (warning.kind, PortableMessage(warning.message.clone())));
        Ok(ColumnSurvey {
            names: frame.names().to_vec(),
            columns,
            kept_values: frame.kept_values().to_vec(),
            warnings: warnings.collect(),
            has_rows: frame.row_count() > 0,
        })
    }
}
