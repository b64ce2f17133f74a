//! Labels the table of baseline characteristics, in which a text's position determines its column.

use clinfit_core::{Table, report::Value};

use super::{
    rewriter::Rewriter,
    vocabulary::{Vocabulary, as_text},
};

pub(super) const BASELINE_TABLE_KEY: &str = "baseline_table";
/// The start of the key of each field whose heading is a group.
const GROUP_FIELD_PREFIX: &str = "group_";
/// The indentation of the rows under a column's name.
const INDENTATION: &str = "  ";

/// What the first cell of a row shows.
enum RowLabel {
    Column(String),
    Level {
        column: String,
        level: String,
    },
    /// The program's own word, such as `N` or `missing`, which can equal a column or a level.
    Literal,
}

/// The label of each row. A column's row and its missing count name a statistic in the second cell.
fn classify_rows(table: &Table) -> Vec<RowLabel> {
    let mut column = "";
    let labels = table.rows.iter().map(|row| {
        let [text, statistic] = [&row[0], &row[1]].map(|cell| as_text(cell).unwrap_or_default());
        match (text.strip_prefix(INDENTATION), statistic.is_empty()) {
            (None, false) => {
                column = text;
                RowLabel::Column(text.to_owned())
            }
            (Some(level), true) => {
                RowLabel::Level { column: column.to_owned(), level: level.to_owned() }
            }
            (None, true) | (Some(_), false) => RowLabel::Literal,
        }
    });
    labels.collect()
}

/// Adds the levels that `table` shows, which include each declared level without rows.
pub(super) fn add_baseline_levels(table: &Table, vocabulary: &mut Vocabulary) {
    for label in classify_rows(table) {
        if let RowLabel::Level { column, level } = label {
            vocabulary.add_level(&column, &level);
        }
    }
}

pub(super) fn rewrite_baseline_table(table: &mut Table, rewriter: &mut Rewriter) {
    for (label, row) in classify_rows(table).into_iter().zip(table.rows.iter_mut()) {
        let Value::Text(text) = &mut row[0] else { continue };
        match label {
            RowLabel::Column(name) => *text = rewriter.substitute_name(&name),
            RowLabel::Level { column, level } => {
                *text = format!("{INDENTATION}{}", rewriter.substitute_level(&column, &level));
            }
            RowLabel::Literal => {
                let mut word = text.split_off(text.len() - text.trim_start().len());
                rewriter.replace_literal(&mut word);
                *text += &word;
            }
        }
    }
    let grouping = rewriter.vocabulary.grouping.as_deref();
    for field in &mut table.fields {
        let Some(heading) = &mut field.heading else { continue };
        match grouping.filter(|_| field.key.starts_with(GROUP_FIELD_PREFIX)) {
            Some(column) => *heading = rewriter.substitute_level(column, heading),
            None => drop(rewriter.replace_literal(heading)),
        }
    }
    rewriter.replace_literal(&mut table.title);
}
