//! Columns that are stored as categories, and the order of their levels.

use std::{cmp::Reverse, collections::BinaryHeap};

use clinfit_core::Error;
use clinfit_formula::{Column, LabelOrder, Text};

use super::{StoredColumn, strings::Strings};
use crate::{
    cells::{ColumnBuilder, Dictionary},
    normalisation::normalise_cell,
    options::ReadOptions,
};

/// The prefix of the metadata key of a polars `Categorical`. Its dictionary is in order of first
/// appearance, and polars sorts it by label.
const POLARS_CATEGORICAL_KEY: &str = "_PL_CATEGORICAL";

/// The order of the levels of an Arrow dictionary whose field has `metadata_keys`.
pub(crate) fn select_dictionary_order<'a>(
    is_ordered: bool,
    mut metadata_keys: impl Iterator<Item = &'a String>,
) -> LabelOrder {
    if is_ordered {
        LabelOrder::Ranked
    } else if metadata_keys.any(|key| key.starts_with(POLARS_CATEGORICAL_KEY)) {
        LabelOrder::Sorted
    } else {
        LabelOrder::Listed
    }
}

/// A factor, whose cells are its levels in order.
pub(crate) struct Categories {
    pub(crate) strings: Strings,
    pub(crate) order: LabelOrder,
}

impl Categories {
    pub(super) fn build_column(self, name: &str, options: &ReadOptions) -> Column {
        let builder = ColumnBuilder::for_text_cells(name, options);
        let cells = Vec::from_iter(self.strings.cells.iter().map(|cell| normalise_cell(cell)));
        let is_present = |cell: &&str| {
            // A factor has its own nulls, so a category `NA` can be a region or sodium.
            let is_missing = match *cell {
                "NA" => ColumnBuilder::new(name, options).is_missing(cell),
                _ => builder.is_missing(cell),
            };
            !is_missing && !cell.parse().is_ok_and(|value| builder.is_missing_number(value))
        };
        let labels = cells.iter().map(|cell| Some(&**cell).filter(is_present));
        Column::Text(Text::from_codes(labels, self.strings.codes).with_order(self.order))
    }
}

/// Concatenates `parts`, each of which lists its own levels. The merged order agrees with that of
/// every part, and is sorted where they leave it open.
pub(crate) fn merge_dictionaries(parts: Vec<Strings>, order: LabelOrder) -> StoredColumn {
    let mut dictionary = Dictionary::default();
    let level_lists = Vec::from_iter(parts.iter().map(|part| {
        Vec::from_iter(part.cells.iter().map(|cell| dictionary.encode_cell(cell.as_str())))
    }));
    let labels = dictionary.into_cells();
    let (sorted_levels, order) = match (sort_topologically(&labels, &level_lists), order) {
        (Some(levels), _) => (levels, order),
        (None, LabelOrder::Sorted | LabelOrder::Listed) => {
            ((0..labels.len()).collect(), LabelOrder::Sorted)
        }
        (None, LabelOrder::Ranked) => {
            return StoredColumn::Unreadable(
                Error::data("the parts of the data order its categories differently")
                    .remedy("Give every part the same categories"),
            );
        }
    };
    let mut code_by_level = vec![0; labels.len()];
    for (code, &level) in sorted_levels.iter().enumerate() {
        code_by_level[level] = code as u32;
    }
    let mut codes = Vec::with_capacity(parts.iter().map(|part| part.codes.len()).sum());
    for (part, levels) in parts.iter().zip(&level_lists) {
        codes.extend(part.codes.iter().map(|&code| {
            levels.get(code as usize).map_or(Text::MISSING, |&level| code_by_level[level as usize])
        }));
    }
    let cells = sorted_levels.iter().map(|&level| labels[level].to_owned()).collect();
    StoredColumn::Categories(Categories { strings: Strings { cells, codes }, order })
}

/// The indices of `labels` in an order that agrees with each of `level_lists`, or `None` if the
/// lists conflict (Kahn's algorithm).
fn sort_topologically(labels: &[&str], level_lists: &[Vec<u32>]) -> Option<Vec<usize>> {
    let mut successors = vec![Vec::new(); labels.len()];
    let mut predecessor_counts = vec![0_usize; labels.len()];
    // A dictionary can repeat a value, whose first occurrence gives its position.
    let mut last_list = vec![usize::MAX; labels.len()];
    for (list_index, list) in level_lists.iter().enumerate() {
        let mut previous_level: Option<usize> = None;
        for level in list.iter().map(|&level| level as usize) {
            if std::mem::replace(&mut last_list[level], list_index) != list_index
                && let Some(previous_level) = previous_level.replace(level)
            {
                successors[previous_level].push(level);
                predecessor_counts[level] += 1;
            }
        }
    }
    let create_entry =
        |level: usize| Reverse((labels[level].parse::<i64>().ok(), labels[level], level));
    let first_levels = (0..labels.len()).filter(|&level| predecessor_counts[level] == 0);
    let mut ready_levels = BinaryHeap::from_iter(first_levels.map(create_entry));
    let mut sorted_levels = Vec::new();
    while let Some(Reverse((_, _, level))) = ready_levels.pop() {
        sorted_levels.push(level);
        for &successor in &successors[level] {
            predecessor_counts[successor] -= 1;
            if predecessor_counts[successor] == 0 {
                ready_levels.push(create_entry(successor));
            }
        }
    }
    (sorted_levels.len() == labels.len()).then_some(sorted_levels)
}
