//! Workbooks: xlsx, xlsm, xlsb, xls and ods.
//!
//! Each sheet is converted losslessly to delimited text, so that it gets the same validation as a
//! text file, and numbers or dates stored as text are parsed too.

mod limits;
mod ods;
mod sheet;
mod values;

use std::io::Cursor;

use calamine::{Data, Dimensions, Reader, SheetType, SheetVisible, Sheets};
use clinfit_core::Result;
use clinfit_formula::Frame;
use quick_xml::events::Event;

pub use self::limits::MAX_SHEET_CELLS;
use self::{limits::check_decompressed_size, sheet::Sheet};
use crate::{
    error::{create_corruption_error, create_file_error},
    options::ReadOptions,
    table_selection::select_table,
};

type Workbook<'a> = Sheets<Cursor<&'a [u8]>>;

pub(crate) fn read_frame(bytes: &[u8], options: &ReadOptions) -> Result<Frame> {
    if bytes.starts_with(b"PK") {
        check_decompressed_size(bytes)?;
    }
    let mut workbook = calamine::open_workbook_auto_from_rs(Cursor::new(bytes)).map_err(|_| {
        let problem = "the file is not a workbook, or is corrupt or password-protected";
        create_file_error(problem, "Save it again as xlsx or CSV, with no password")
    })?;
    let sheets = workbook.sheets_metadata().to_vec();
    let names: Vec<_> = sheets.iter().map(|sheet| sheet.name.clone()).collect();
    let requests_recalculation =
        matches!(workbook, Sheets::Xlsx(_)) && has_recalculation_flag(bytes).unwrap_or(false);
    select_table(options, &names, |index| {
        let is_selectable =
            sheets[index].visible == SheetVisible::Visible || options.sheet.is_some();
        if !is_selectable || sheets[index].typ != SheetType::WorkSheet {
            return Ok(None);
        }
        load_sheet(&mut workbook, &names[index], bytes, options)?.into_frame(requests_recalculation)
    })
    .map(|frame| frame.with_warnings(options.list_ignored_workbook_options()))
}

/// Whether an xlsx workbook sets `fullCalcOnLoad`, which libraries that cannot calculate formulas
/// do.
fn has_recalculation_flag(bytes: &[u8]) -> Option<bool> {
    let mut archive = zip::ZipArchive::new(Cursor::new(bytes)).ok()?;
    let xml = std::io::read_to_string(archive.by_name("xl/workbook.xml").ok()?).ok()?;
    let mut reader = quick_xml::Reader::from_str(&xml);
    loop {
        match reader.read_event().ok()? {
            Event::Start(tag) | Event::Empty(tag) if tag.local_name().as_ref() == "calcPr" => {
                let flag = tag.try_get_attribute("fullCalcOnLoad").ok()??;
                return Some(matches!(&*flag.value, "1" | "true"));
            }
            Event::Eof => return None,
            _ => {}
        }
    }
}

/// Collects the cells of a sheet, row by row.
fn load_sheet<'a>(
    workbook: &mut Workbook,
    name: &str,
    bytes: &[u8],
    options: &'a ReadOptions,
) -> Result<Sheet<'a>> {
    let mut ods_errors = Default::default();
    let merged_regions: Vec<Dimensions> = match workbook {
        Sheets::Xlsx(workbook) => {
            workbook.merge_cells_by_sheet_name(name).map_err(create_corruption_error)?
        }
        Sheets::Xlsb(workbook) => {
            workbook.merge_cells_by_sheet_name(name).map_err(create_corruption_error)?
        }
        Sheets::Xls(workbook) => {
            workbook.merge_cells_by_sheet_name(name).map_err(create_corruption_error)?
        }
        Sheets::Ods(_) => {
            let details = ods::scan_sheet(bytes, name)?;
            ods_errors = details.errors;
            details.merged_regions
        }
    };
    let mut sheet = Sheet::new(merged_regions, options);
    // Streaming avoids a dense grid, whose size depends on the largest row and column index.
    if let Sheets::Xlsx(workbook) = workbook {
        let mut cells = workbook.worksheet_cells_reader(name).map_err(create_corruption_error)?;
        while let Some(cell) =
            cells.next_cell_with_formula_metadata().map_err(create_corruption_error)?
        {
            sheet.add_cell(cell.pos, &cell.value.into(), cell.formula.is_some())?;
        }
        return Ok(sheet);
    }
    let values = workbook.worksheet_range(name).map_err(create_corruption_error)?;
    // A formula that the library cannot parse still has its value.
    let formulas = workbook.worksheet_formula(name).unwrap_or_default();
    let mut positions = list_positions(&values);
    positions.extend(list_positions(&formulas));
    positions.sort_unstable();
    positions.dedup();
    for position in positions {
        let error = ods::find_error(&ods_errors, position);
        let value = error.as_ref().or(values.get_value(position)).unwrap_or(&Data::Empty);
        let is_formula = formulas.get_value(position).is_some_and(|formula| !formula.is_empty());
        sheet.add_cell(position, value, is_formula)?;
    }
    Ok(sheet)
}

/// The 0-based row and column of each non-empty cell of `range`.
fn list_positions<T: calamine::CellType>(range: &calamine::Range<T>) -> Vec<(u32, u32)> {
    let (top, left) = range.start().unwrap_or_default();
    range.used_cells().map(|(row, column, _)| (top + row as u32, left + column as u32)).collect()
}
