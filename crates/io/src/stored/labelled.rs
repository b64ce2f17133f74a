//! Columns of codes with value labels, as in Stata and SPSS.

use clinfit_core::{Error, OptionName, Warning, WarningKind, message};
use clinfit_formula::{Column, LabelOrder, Text};
use foldhash::HashMap;

use super::{StoredColumn, strings::Strings};
use crate::{
    cells::{ColumnBuilder, TypedColumn},
    options::ReadOptions,
};

/// Codes, and the labels of some of them.
pub(crate) struct Labelled {
    codes: Codes,
    /// The label of each code, which is written as [`Column::show`] writes it.
    label_by_code: HashMap<String, String>,
}

enum Codes {
    Numbers(Vec<f64>),
    Text(Strings),
}

impl Labelled {
    /// The column of `values`, with the `labels` of some numbers.
    pub(crate) fn from_numbers(values: Vec<f64>, labels: Vec<(f64, String)>) -> StoredColumn {
        let (codes, labels): (Vec<f64>, Vec<String>) = labels.into_iter().unzip();
        let codes = Column::numbers(codes);
        let pairs = labels.into_iter().enumerate();
        let label_by_code =
            index_labels(pairs.filter_map(|(index, label)| Some((codes.show(index)?, label))));
        if label_by_code.is_empty() {
            return StoredColumn::Numbers(values);
        }
        StoredColumn::Labelled(Self { codes: Codes::Numbers(values), label_by_code })
    }

    /// The column of `strings`, with the `labels` of some of them.
    pub(crate) fn from_text(strings: Strings, labels: Vec<(String, String)>) -> StoredColumn {
        let label_by_code = index_labels(labels.into_iter());
        if label_by_code.is_empty() {
            return StoredColumn::Text(strings);
        }
        StoredColumn::Labelled(Self { codes: Codes::Text(strings), label_by_code })
    }

    /// Numbers are a factor if at least half of their distinct values have labels. With fewer, as
    /// for an age whose only label is that of 999, they stay numbers.
    pub(super) fn build_column(self, name: &str, options: &ReadOptions) -> TypedColumn {
        let builder = ColumnBuilder::new(name, options);
        let Self { codes, label_by_code } = self;
        // If a label is another number than its code, a number in an option or an expression would
        // have two meanings. It then means the label, which is what tables show.
        let has_numeric_label = label_by_code.iter().any(|(code, label)| {
            label
                .parse::<f64>()
                .is_ok_and(|number| number.is_finite() && code.parse() != Ok(number))
        });
        let is_missing = |text: &str| {
            builder.is_missing(text) || text.parse().is_ok_and(|x| builder.is_missing_number(x))
        };
        let is_present = |code: &str| match label_by_code.get(code) {
            Some(label) => !is_missing(label) && (has_numeric_label || !is_missing(code)),
            None => !code.is_empty() && !is_missing(code),
        };
        let (strings, order) = match codes {
            Codes::Text(strings) => (strings, LabelOrder::Listed),
            Codes::Numbers(mut values) => {
                let strings = Strings::from_column(&Column::numbers(&values));
                let present_codes = Vec::from_iter(strings.cells.iter().filter(|c| is_present(c)));
                let labelled_codes = present_codes.iter().copied();
                let labelled_codes = Vec::from_iter(
                    labelled_codes.filter_map(|code| label_by_code.get_key_value(code)),
                );
                if 2 * labelled_codes.len() < present_codes.len() {
                    let mask = Vec::from_iter(strings.cells.iter().map(|code| is_present(code)));
                    for (value, &index) in values.iter_mut().zip(&strings.codes) {
                        if mask.get(index as usize) == Some(&false) {
                            *value = f64::NAN;
                        }
                    }
                    let warning = create_partial_label_warning(name, labelled_codes, options);
                    return TypedColumn { warning, ..Column::numbers(values).into() };
                }
                (strings, LabelOrder::Ranked)
            }
        };
        let Strings { cells, mut codes } = strings;
        let mut levels =
            Vec::from_iter((0..cells.len()).filter(|&index| is_present(&cells[index])));
        let parse_code = |index: usize| cells[index].parse().unwrap_or(f64::NAN);
        levels.sort_by(|&a, &b| {
            parse_code(a).total_cmp(&parse_code(b)).then(cells[a].cmp(&cells[b]))
        });
        let mut level_by_index = vec![Text::MISSING; cells.len()];
        for (level, &index) in levels.iter().enumerate() {
            level_by_index[index] = level as u32;
        }
        for code in &mut codes {
            *code = level_by_index.get(*code as usize).copied().unwrap_or(Text::MISSING);
        }
        let level_codes = levels.iter().map(|&index| &cells[index]);
        let pairs = level_codes.map(|code| (&**code, &**label_by_code.get(code).unwrap_or(code)));
        let text = if has_numeric_label {
            Text::from_codes(pairs.map(|(_, label)| Some(label)), codes)
        } else {
            Text::from_value_labels(pairs, codes)
        };
        if text.labels().len() < levels.len() {
            let error = Error::data("a code without a label equals the label of another code");
            return Column::Unreadable(error.in_column(name).remedy("Label every code")).into();
        }
        Column::Text(text.with_order(order)).into()
    }
}

/// Indexes the non-blank labels by code. Codes that share a label stay apart, as in `Other (8)`.
fn index_labels(pairs: impl Iterator<Item = (String, String)>) -> HashMap<String, String> {
    let mut label_by_code: HashMap<_, _> = pairs.filter(|(_, label)| !label.is_empty()).collect();
    let mut count_by_label: HashMap<String, usize> = HashMap::default();
    for label in label_by_code.values() {
        *count_by_label.entry(label.clone()).or_default() += 1;
    }
    for (code, label) in &mut label_by_code {
        if count_by_label[label] > 1 {
            *label = format!("{label} ({code})");
        }
    }
    label_by_code
}

/// The warning that a labelled value is used as a number, unless `options` keeps each of them.
fn create_partial_label_warning(
    name: &str,
    mut labelled_codes: Vec<(&String, &String)>,
    options: &ReadOptions,
) -> Option<Warning> {
    const MAX_LISTED_COUNT: usize = 5;
    labelled_codes.retain(|(code, _)| !options.is_kept_value(name, code));
    labelled_codes.sort();
    let example = format!("{name}={}", labelled_codes.last()?.0);
    let descriptions = labelled_codes.iter().rev().take(MAX_LISTED_COUNT).rev();
    let descriptions =
        Vec::from_iter(descriptions.map(|(code, label)| format!("{code} (`{label}`)")));
    let text = message!(
        "`{name}` is read as numbers, including the labelled {}. Declare each as missing or real, as \
         in {} or {}.",
        descriptions.join(", "),
        OptionName::Missing.with_value(&example),
        OptionName::KeepValue.with_value(&example)
    );
    Some(Warning::new(WarningKind::Data, text))
}
