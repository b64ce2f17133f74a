//! Labels a report from a request and from the frame's own variable labels.

use std::collections::HashMap;

use clinfit_core::{Message, OptionName, Report, format_name_list, message};
use clinfit_formula::{Column, Frame};
use clinfit_report::{LabelProblem, Variable, apply_labels};

/// A column with more distinct values than this is not taken to be a factor, unless the report shows
/// it as one.
const MAX_LEVEL_COUNT: usize = 200;

/// Applies `labels` and the variable labels of `frame`. Returns a warning for each problem.
pub(super) fn label_report(
    report: &mut Report,
    labels: &[(String, String)],
    frame: &Frame,
) -> Vec<Message> {
    let columns =
        Vec::from_iter(frame.columns().filter(|(_, column)| !matches!(column, Column::Skipped)));
    let mut label_counts: HashMap<&str, usize> = HashMap::new();
    for label in columns.iter().filter_map(|(name, _)| frame.get_variable_label(name)) {
        *label_counts.entry(label).or_default() += 1;
    }
    let describe_column = |&(name, column): &(&str, &Column)| Variable {
        name: name.to_owned(),
        // Two columns with one label must remain distinguishable.
        label: frame.get_variable_label(name).map(|label| match label_counts[label] {
            1 => label.to_owned(),
            _ => format!("{label} ({name})"),
        }),
        // A number cannot be mistaken for a name, so only a caller's label needs numeric levels.
        levels: match labels.is_empty() && column.values().is_some() {
            true => Vec::new(),
            false => frame
                .get_label_column(name)
                .ok()
                .and_then(|column| list_levels(&column))
                .unwrap_or_default(),
        },
    };
    let variables = Vec::from_iter(columns.iter().map(describe_column));
    let option = OptionName::Labels;
    let create_warning = |(name, problem): (&str, LabelProblem)| match problem {
        LabelProblem::NotFound => message!("{} found no `{name}` in a table or a figure.", option),
        LabelProblem::Ambiguous(columns) => message!(
            "{} has no effect on `{name}`, which is a level of {}. Name the column, as in {}.",
            option,
            format_name_list(&columns),
            option.with_value(format!("{}={name}=TEXT", columns[0]))
        ),
        LabelProblem::UnknownColumn(key) => message!(
            "{} has no effect on `{name}` in `{key}`, whose levels could be those of several columns.",
            option
        ),
    };
    apply_labels(report, labels, &variables).into_iter().map(create_warning).collect()
}

/// The distinct values of `column` as text, or `None` if there are over [`MAX_LEVEL_COUNT`].
fn list_levels(column: &Column) -> Option<Vec<String>> {
    if let Column::Text(text) | Column::Ambiguous(text, _) = column {
        return (text.labels().len() <= MAX_LEVEL_COUNT).then(|| text.labels().to_vec());
    }
    let mut first_rows = HashMap::new();
    for (row, value) in column.values()?.iter().enumerate() {
        first_rows.entry(value.to_bits()).or_insert(row);
        if first_rows.len() > MAX_LEVEL_COUNT {
            return None;
        }
    }
    Some(first_rows.into_values().filter_map(|row| column.show(row)).collect())
}
