//! Parses the body of a table into typed columns, and assembles the frame.

use clinfit_core::{Result, kernel::map_items};
use clinfit_formula::{Column, Frame, LineMap};

use super::body::{Body, ColumnPlan, ParsedColumn, parse_plain_number};
use crate::{
    cells::{ColumnBuilder, Conventions, TypedColumn, assemble_frame, infer_column},
    options::ReadOptions,
    record::Record,
};

/// The cost of parsing a cell of the sample, in multiplications.
const CELL_COST: usize = 100;

/// Parses the requested columns of a `body` that contains only observations, and infers their
/// types.
pub(super) fn read_columns(
    body: &Body,
    mut names: Vec<String>,
    sample: &[Record],
    conventions: &Conventions,
) -> Result<Frame> {
    let options = conventions.options;
    let field_count = infer_field_count(&names, sample);
    names.truncate(field_count);
    let mut plans = plan_columns(body, &names, sample, options);
    plans.resize(field_count, ColumnPlan::RequireEmpty);
    let mut table = body.parse(&plans)?;
    reparse_as_text(body, &mut table.columns, &names, options)?;
    let columns = names.into_iter().zip(table.columns);
    let columns = map_items(columns, body.text.len(), |(name, parsed_column)| {
        let column = match parsed_column {
            ParsedColumn::Numbers(values, _) => {
                ColumnBuilder::new(&name, options).build_numbers(values).into()
            }
            ParsedColumn::Cells(cells, codes) => infer_column(&name, &cells, codes, conventions),
            ParsedColumn::Skipped | ParsedColumn::NonNumeric => Column::Skipped.into(),
        };
        (name, column)
    });
    assemble_named_columns(columns, table.lines)
}

/// The plan of each named column. It is numeric if all its cells in `sample` are plain numbers.
fn plan_columns<'a>(
    body: &Body,
    names: &[String],
    sample: &[Record],
    options: &'a ReadOptions,
) -> Vec<ColumnPlan<'a>> {
    let choose_plan = |(index, (name, is_requested)): (usize, (&String, bool))| {
        let missing_cells = options.list_missing_cells(name);
        let mut cells = sample.iter().filter_map(|record| record.cells.get(index));
        match is_requested {
            false => ColumnPlan::Skip,
            true if cells
                .all(|cell| parse_plain_number(cell, &missing_cells, body.decimal).is_some()) =>
            {
                ColumnPlan::Numbers(missing_cells)
            }
            true => ColumnPlan::Cells,
        }
    };
    let columns = names.iter().zip(options.compute_column_mask(names)).enumerate();
    map_items(columns, CELL_COST * sample.len() * names.len(), choose_plan)
}

/// Parses as text each of the numeric `columns` that has another kind of cell after the sample, or
/// whose spelling must be kept.
fn reparse_as_text<'a>(
    body: &Body<'a>,
    columns: &mut [ParsedColumn<'a>],
    names: &[String],
    options: &ReadOptions,
) -> Result<()> {
    let choose_plan = |(index, column): (usize, &ParsedColumn)| {
        let is_label = || options.keep_all_spellings || options.identifiers.contains(&names[index]);
        match column {
            ParsedColumn::NonNumeric => ColumnPlan::Cells,
            ParsedColumn::Numbers(_, flags) if flags.needs_text(is_label()) => ColumnPlan::Cells,
            _ => ColumnPlan::Skip,
        }
    };
    let plans: Vec<_> = columns.iter().enumerate().map(choose_plan).collect();
    if plans.contains(&ColumnPlan::Cells) {
        for (column, reparsed_column) in columns.iter_mut().zip(body.parse(&plans)?.columns) {
            if matches!(reparsed_column, ParsedColumn::Cells(..)) {
                *column = reparsed_column;
            }
        }
    }
    Ok(())
}

/// Builds the frame of `columns`, without those that have neither a name nor a value.
fn assemble_named_columns(
    mut columns: Vec<(String, TypedColumn)>,
    lines: LineMap,
) -> Result<Frame> {
    let is_blank = |column: &Column| {
        column.values().is_some_and(|values| values.iter().all(|value| value.is_nan()))
    };
    let has_names = columns
        .iter()
        .any(|(name, typed_column)| !name.is_empty() && typed_column.column != Column::Skipped);
    columns.retain(|(name, typed_column)| {
        !(has_names && name.is_empty() && is_blank(&typed_column.column))
    });
    Ok(assemble_frame(columns)?.with_lines(lines))
}

/// The field count of a row. It can differ from the header's only by trailing delimiters in every
/// row of `sample`: an extra field in a single row indicates shifted values.
fn infer_field_count(names: &[String], sample: &[Record]) -> usize {
    let named_count = names.iter().rposition(|name| !name.is_empty()).map_or(0, |last| last + 1);
    let field_count = sample.first().map_or(names.len(), |record| record.cells.len());
    let is_consistent = |record: &Record| {
        record.cells.len() == field_count
            && record.cells.iter().skip(names.len()).all(|cell| cell.trim().is_empty())
    };
    if field_count >= named_count && sample.iter().all(is_consistent) {
        field_count
    } else {
        names.len()
    }
}
