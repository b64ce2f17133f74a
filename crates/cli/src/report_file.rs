//! The file of `--report`: an HTML page or a Word document.

use std::{fs::File, path::Path};

use clinfit::{
    Error, ErrorKind, Report, Result,
    core::{OptionName, message},
    report::{Access, WordDocument, has_system_fonts, html},
};

use crate::{
    args::OutputArgs,
    output_files::{Contents, PendingFile},
};

/// The maximum number of rows in a table of an HTML page.
const MAX_HTML_ROWS: usize = 1_000_000;
/// The optional tables that have lines for individual patients.
const PATIENT_TABLE_KEYS: [&str; 3] = ["residuals", "predictions", "data"];
/// The extensions of document formats that are not written, and that an HTML page would not match.
const UNSUPPORTED_EXTENSIONS: [&str; 5] = ["doc", "odt", "pdf", "rtf", "xlsx"];

fn has_extension(path: &Path, expected: &str) -> bool {
    path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case(expected))
}

fn get_word_path(args: &OutputArgs) -> Option<&Path> {
    args.report.as_deref().filter(|path| has_extension(path, "docx"))
}

/// Checks the format of the report, and that writing it would discard no edits.
pub(crate) fn check_report_file(args: &OutputArgs) -> Result<()> {
    if let Some(path) = &args.report
        && let Some(extension) =
            UNSUPPORTED_EXTENSIONS.iter().find(|extension| has_extension(path, extension))
    {
        return Err(Error::option(message!(
            "{} cannot write a .{extension} file",
            OptionName::Page
        ))
        .remedy("Give a name that ends in .docx or .html"));
    }
    match get_word_path(args) {
        Some(path) => read_document(path).map(drop),
        None if args.append => {
            Err(Error::option(message!("{} needs a Word document", OptionName::Append))
                .remedy(message!("Give {}", OptionName::Page.with_value("FILE.docx"))))
        }
        None => Ok(()),
    }
}

/// Takes an exclusive lock that serialises concurrent runs of `--append`, until it is dropped. The
/// directory is locked because the document is replaced. Some systems cannot lock one.
pub(crate) fn lock_report_directory(args: &OutputArgs) -> Option<File> {
    let path = get_word_path(args).filter(|_| args.append)?;
    let directory = File::open(std::path::absolute(path).ok()?.parent()?).ok()?;
    directory.lock().ok().map(|()| directory)
}

/// The document at `path`, or an empty one if there is no file or it is empty.
fn read_document(path: &Path) -> Result<WordDocument> {
    let create_error = |reason: &dyn std::fmt::Display| {
        Error::new(ErrorKind::File, format!("`{}` was left unchanged: {reason}", path.display()))
            .remedy(message!("Give {} another name, or delete the file", OptionName::Page))
    };
    if !path.metadata().is_ok_and(|metadata| metadata.is_file() && metadata.len() > 0) {
        return Ok(WordDocument::new());
    }
    let bytes = std::fs::read(path).map_err(|cause| create_error(&cause))?;
    WordDocument::from_bytes(&bytes).map_err(|error| create_error(error.problem()))
}

/// The file of `--report`, if that was given.
pub(crate) fn render_report_file(
    report: &Report,
    args: &OutputArgs,
) -> Result<Option<PendingFile>> {
    let Some(path) = &args.report else { return Ok(None) };
    let contents = match get_word_path(args) {
        Some(path) => render_document(report, path, args.append)?,
        None => render_page(report)?,
    };
    let has_patient_rows =
        report.iter_reader_tables().any(|table| PATIENT_TABLE_KEYS.contains(&&*table.key));
    let access = if has_patient_rows { Access::OwnerOnly } else { Access::Default };
    Ok(Some(PendingFile { path: path.clone(), access, contents }))
}

fn render_document(report: &Report, path: &Path, is_appended: bool) -> Result<Contents> {
    // It is read again, since it may have been edited during the fit.
    let existing_document = read_document(path)?;
    let mut document = if is_appended { existing_document } else { WordDocument::new() };
    document.add_report(report)?;
    Ok(Contents::Bytes(document.to_bytes()))
}

/// The warning that the figures of a Word document lack their text, if that applies.
pub(crate) fn find_font_warning(report: &Report, args: &OutputArgs) -> Option<&'static str> {
    (get_word_path(args).is_some() && !report.figures.is_empty() && !has_system_fonts()).then_some(
        "This machine has no fonts, so the figures of the Word document have text only in programs \
         that show SVG, such as Word 2016 and later.",
    )
}

fn render_page(report: &Report) -> Result<Contents> {
    if let Some(table) = report.iter_reader_tables().find(|table| table.row_count() > MAX_HTML_ROWS)
    {
        let problem = message!(
            "the table `{}` has {} rows, over the limit of {MAX_HTML_ROWS} for {}",
            &table.key,
            table.row_count().to_string(),
            OptionName::Page
        );
        return Err(Error::new(ErrorKind::Limit, problem).remedy("Write that table as CSV"));
    }
    Ok(Contents::Text(html(report)))
}
