//! Dictionary-encoded text.

use std::{fmt, sync::Arc};

use clinfit_core::{
    Values,
    kernel::{map_items, zeros},
    vectorised,
};
use foldhash::HashMap;
use serde::{Deserialize, Serialize};

use crate::level_index::sort_label_indices;

/// The number of rows that one parallel task encodes.
const TASK_LENGTH: usize = 1 << 16;
/// Adding 2^52 leaves a small integer in the low bits, which is faster than a saturating cast.
const INTEGER_SHIFT: f64 = (1_u64 << 52) as f64;

/// The order of the levels of a text column.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum LabelOrder {
    /// By value if all the labels are numbers, else by character code.
    #[default]
    Sorted,
    /// That of [`Text::labels`], as for a factor whose first level is the reference.
    Listed,
    /// As `Listed`, and from lowest to highest, as an ordinal outcome needs.
    Ranked,
}

/// Text as a dictionary of labels and a code for each row.
///
/// `Debug` prints only the counts, so that logging a frame discloses no row.
#[derive(Clone, Default, PartialEq)]
pub struct Text {
    pub(crate) labels: Arc<Vec<String>>,
    pub(crate) codes: Arc<Vec<u32>>,
    /// For a SAS character variable, whether each row is blank.
    blanks: Option<Arc<Vec<bool>>>,
    order: LabelOrder,
    /// For a column with value labels, the value that the file stores for each label.
    pub(crate) stored_values: Option<Arc<Vec<String>>>,
}

impl fmt::Debug for Text {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter
            .debug_struct("Text")
            .field("len", &self.codes.len())
            .field("label_count", &self.labels.len())
            .finish_non_exhaustive()
    }
}

impl Text {
    /// The code of a missing value.
    pub const MISSING: u32 = u32::MAX;

    /// Text from each row's index into `labels`. Equal labels are merged, and a code that has no
    /// label, or whose label is `None`, is missing.
    pub fn from_codes<'a>(
        labels: impl IntoIterator<Item = Option<&'a str>>,
        mut codes: Vec<u32>,
    ) -> Self {
        let merged = Self::from_iter(labels);
        for code in &mut codes {
            *code = merged.codes.get(*code as usize).copied().unwrap_or(Self::MISSING);
        }
        Self { codes: Arc::new(codes), ..merged }
    }

    /// Sets the order of the levels. [`from_codes`](Self::from_codes) keeps the order of its labels.
    #[must_use]
    pub fn with_order(self, order: LabelOrder) -> Self {
        Self { order, ..self }
    }

    /// The order of the levels.
    pub fn order(&self) -> LabelOrder {
        self.order
    }

    /// Sorts `codes` into the order of the levels.
    pub(crate) fn sort_codes(&self, mut codes: Vec<usize>) -> Vec<usize> {
        match self.order {
            LabelOrder::Sorted => sort_label_indices(&self.labels, codes),
            LabelOrder::Listed | LabelOrder::Ranked => {
                codes.sort_unstable();
                codes
            }
        }
    }

    /// Marks the missing rows that are blank in SAS, where a blank is a value in a comparison: it
    /// equals `""` and no other text.
    #[must_use]
    #[doc(hidden)]
    pub fn with_blanks(self, blanks: Vec<bool>) -> Self {
        Self { blanks: Some(Arc::new(blanks)), ..self }
    }

    /// The same rows, with a dictionary that starts with `labels`.
    pub(crate) fn with_leading_labels(&self, labels: &[String]) -> Self {
        let all_labels = labels.iter().chain(self.labels()).map(|label| Some(label.as_str()));
        let codes = self.codes.iter().map(|code| code.saturating_add(labels.len() as u32));
        Self { blanks: self.blanks.clone(), ..Self::from_codes(all_labels, codes.collect()) }
    }

    pub(crate) fn has_blanks(&self) -> bool {
        self.blanks.is_some()
    }

    /// As [`get`](Self::get), with empty text for a SAS blank.
    pub(crate) fn get_comparable(&self, row: usize) -> Option<&str> {
        let is_blank = || self.blanks.as_ref().is_some_and(|blanks| blanks.get(row) == Some(&true));
        self.get(row).or_else(|| is_blank().then_some(""))
    }

    pub(crate) fn select_rows(&self, rows: &[u32]) -> Self {
        let iter_rows = || rows.iter().map(|&row| row as usize);
        let select_blanks = |blanks: &Arc<Vec<bool>>| {
            iter_rows().map(|row| blanks.get(row) == Some(&true)).collect()
        };
        Self {
            codes: Arc::new(iter_rows().map(|row| self.codes[row]).collect()),
            blanks: self.blanks.as_ref().map(select_blanks).map(Arc::new),
            ..self.clone()
        }
    }

    /// The distinct labels, some of which may be in no row. See [`order`](Self::order).
    pub fn labels(&self) -> &[String] {
        &self.labels
    }

    /// Each row's index into the labels, or [`MISSING`](Self::MISSING).
    pub fn codes(&self) -> &[u32] {
        &self.codes
    }

    /// The label of `row`, or `None` if it is missing or out of range.
    pub fn get(&self, row: usize) -> Option<&str> {
        self.labels.get(*self.codes.get(row)? as usize).map(String::as_str)
    }

    /// The first row whose code is `label_index`, or 0 if there is none.
    #[doc(hidden)]
    pub fn find_first_row(&self, label_index: usize) -> usize {
        self.codes.iter().position(|&code| code as usize == label_index).unwrap_or_default()
    }

    /// Maps each row's code through `value_by_label`. A missing row maps to NaN.
    #[doc(hidden)]
    pub fn map_to_values(&self, value_by_label: &[f64]) -> Values {
        let mut values = zeros(self.codes.len());
        for (value, &code) in values.iter_mut().zip(self.codes.iter()) {
            *value = value_by_label.get(code as usize).copied().unwrap_or(f64::NAN);
        }
        values.into()
    }

    /// Encodes a long column in parallel, if its distinct values are up to 64 consecutive integers.
    fn from_consecutive_integers(
        values: &Values,
        format_label: impl Fn(f64) -> String,
    ) -> Option<Self> {
        let (min, max) = (values.len() > TASK_LENGTH).then(|| values.record_range())??;
        let max_code = (max - min < f64::from(u64::BITS)).then_some((max - min) as u32)?;
        let mut codes = vec![0; values.len()];
        let chunks = codes.chunks_mut(TASK_LENGTH).zip(values.chunks(TASK_LENGTH));
        let code_masks = map_items(chunks, 8 * values.len(), |(codes, values)| {
            let mut code_mask = 0_u64;
            let mut is_exact = true;
            vectorised!(for (code, &value) in codes.iter_mut().zip(values) {
                let shifted = value - min + INTEGER_SHIFT;
                is_exact &= shifted - INTEGER_SHIFT + min == value;
                code_mask |= 1 << (shifted.to_bits() % u64::from(u64::BITS));
                *code = shifted.to_bits() as u32;
            });
            is_exact.then_some(code_mask)
        });
        let code_mask = code_masks.into_iter().try_fold(0, |union, mask| Some(union | mask?))?;
        (min.fract() == 0.0 && code_mask.count_ones() == max_code + 1).then(|| {
            let labels = (0..=max_code).map(|code| format_label(min + f64::from(code)));
            Self { labels: Arc::new(labels.collect()), codes: Arc::new(codes), ..Self::default() }
        })
    }

    /// Encodes `values`, labelling each distinct finite number with `format_label`.
    pub(crate) fn from_numbers(values: &Values, format_label: impl Fn(f64) -> String) -> Self {
        if let Some(text) = Self::from_consecutive_integers(values, &format_label) {
            return text;
        }
        let mut labels = Vec::new();
        let mut add_label = |value: f64| {
            labels.push(format_label(value));
            labels.len() as u32 - 1
        };
        // Most category codes are integers from 0 to 255, which a lookup table encodes without
        // hashing.
        let mut code_by_byte = [None; 256];
        let mut code_by_bits = HashMap::default();
        let encode_value = |&value: &f64| match (value + INTEGER_SHIFT).to_bits() as u8 {
            byte if f64::from(byte) == value => {
                *code_by_byte[usize::from(byte)].get_or_insert_with(|| add_label(value))
            }
            _ if value.is_finite() => {
                *code_by_bits.entry(value.to_bits()).or_insert_with(|| add_label(value))
            }
            _ => Self::MISSING,
        };
        let codes = values.iter().map(encode_value).collect();
        Self { labels: Arc::new(labels), codes: Arc::new(codes), ..Self::default() }
    }
}

impl<'a> FromIterator<Option<&'a str>> for Text {
    fn from_iter<I: IntoIterator<Item = Option<&'a str>>>(values: I) -> Self {
        let mut labels = Vec::new();
        let mut code_by_label = HashMap::default();
        let encode_value = |value: Option<&'a str>| {
            value.map_or(Self::MISSING, |label| {
                *code_by_label.entry(label).or_insert_with(|| {
                    labels.push(label.to_owned());
                    labels.len() as u32 - 1
                })
            })
        };
        let codes = values.into_iter().map(encode_value).collect();
        Self { labels: Arc::new(labels), codes: Arc::new(codes), ..Self::default() }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn long_column_has_exactly_its_distinct_values_as_labels() {
        let cases: [&[f64]; 6] = [
            &[2.0, 1.0, 3.0],
            &[-1.0, 0.0],
            &[0.0, 2.0],
            &[-1.0, 0.0, 1e-20],
            &[0.0, 0.6, 1.0],
            &[0.0, 64.0],
        ];
        for distinct_values in cases {
            let values = Values::from_iter(distinct_values.iter().cycle().take(TASK_LENGTH + 5));
            let text = Text::from_numbers(&values, |value| value.to_string());
            assert_eq!(text.labels().len(), distinct_values.len());
            for (row, value) in values.iter().enumerate() {
                assert_eq!(text.get(row).unwrap().parse(), Ok(*value));
            }
        }
    }
}
