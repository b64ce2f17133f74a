//! Reports as Word documents (Office Open XML, ECMA-376).

mod package;
mod section;
mod table_layout;

use clinfit_core::{Error, ErrorKind, Report, Result};

use self::package::Package;

/// The maximum number of rows in a table of a Word document.
pub const MAX_WORD_ROWS: usize = 10_000;

/// A Word document with one section for each report.
///
/// Its bytes depend only on the reports and on this machine's fonts: it records no author or date.
///
/// ```
/// use clinfit_core::Report;
/// use clinfit_report::WordDocument;
///
/// let mut document = WordDocument::new();
/// document.add_report(&Report::new("Baseline"))?;
/// let bytes = document.to_bytes();
///
/// let mut document = WordDocument::from_bytes(&bytes)?;
/// document.add_report(&Report::new("Efficacy"))?;
/// assert_eq!(document.section_count(), 2);
/// # Ok::<(), clinfit_core::Error>(())
/// ```
#[derive(Debug, Clone, Default)]
pub struct WordDocument {
    package: Package,
}

impl WordDocument {
    /// A document with no sections.
    pub fn new() -> Self {
        Self::default()
    }

    /// Reads a document that [`to_bytes`](Self::to_bytes) wrote.
    ///
    /// # Errors
    /// If `bytes` is anything else, or another program has changed or saved it since. Writing it
    /// again could then lose those changes.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        let package = Package::from_bytes(bytes).ok_or_else(|| {
            Error::new(ErrorKind::File, "it has been edited, or clinfit did not write it")
        })?;
        Ok(Self { package })
    }

    /// The number of reports in it.
    pub fn section_count(&self) -> usize {
        section::count_sections(&self.package.body)
    }

    /// Adds a section, on a new page: the warnings, tables, notes, figures, methods paragraph and
    /// provenance of `report`. Tables and figures are numbered through the whole document.
    ///
    /// # Errors
    /// If a table has over [`MAX_WORD_ROWS`] rows.
    pub fn add_report(&mut self, report: &Report) -> Result<()> {
        if let Some(table) =
            report.iter_page_tables().find(|table| table.row_count() > MAX_WORD_ROWS)
        {
            let problem = format!(
                "the table `{}` has {} rows, over the limit of {MAX_WORD_ROWS} for a Word document",
                table.key,
                table.row_count()
            );
            return Err(Error::new(ErrorKind::Limit, problem).remedy("Write that table as CSV"));
        }
        section::append_section(&mut self.package, report);
        Ok(())
    }

    /// The contents of the `.docx` file.
    pub fn to_bytes(&self) -> Vec<u8> {
        self.package.to_bytes()
    }
}
