//! Detects a file's format from its signature, and dispatches to the format's reader.

use clinfit_core::Result;
use clinfit_formula::Frame;

use crate::{error::create_file_error, options::ReadOptions};

pub(crate) const GZIP_SIGNATURE: &[u8] = b"\x1f\x8b";
pub(crate) const PARQUET_SIGNATURE: &[u8] = b"PAR1\x15";

type Reader = fn(&[u8], &ReadOptions) -> Result<Frame>;

/// A supported file format.
pub(crate) struct FileFormat {
    /// The cargo feature that compiles `reader`.
    feature: &'static str,
    /// `None` if `feature` is disabled.
    reader: Option<Reader>,
    /// Whether a file can contain several tables, for [`ReadOptions::sheet`] to select from.
    has_sheets: bool,
}

macro_rules! define_format {
    ($feature:literal, $reader:path, has_sheets: $has_sheets:literal) => {
        FileFormat {
            feature: $feature,
            #[cfg(feature = $feature)]
            reader: Some($reader),
            #[cfg(not(feature = $feature))]
            reader: None,
            has_sheets: $has_sheets,
        }
    };
}

const DELIMITED: FileFormat =
    define_format!("delimited", crate::delimited::read_frame, has_sheets: false);
const EXCEL: FileFormat = define_format!("excel", crate::excel::read_frame, has_sheets: true);
const PARQUET: FileFormat =
    define_format!("parquet", crate::parquet::read_frame, has_sheets: false);
const SPSS: FileFormat = define_format!("spss", crate::spss::read_frame, has_sheets: false);
const STATA: FileFormat = define_format!("stata", crate::stata::read_frame, has_sheets: false);
const SAS7BDAT: FileFormat =
    define_format!("sas7bdat", crate::sas::sas7bdat::read_frame, has_sheets: false);
const XPT: FileFormat = define_format!("xpt", crate::sas::xpt::read_frame, has_sheets: true);

/// The byte offset, the signature and the format of each supported binary file type.
const SIGNATURES: [(usize, &[u8], FileFormat); 8] = [
    (0, PARQUET_SIGNATURE, PARQUET),
    (0, b"$FL2", SPSS),
    (0, b"$FL3", SPSS),
    (0, b"<stata_dta>", STATA),
    (0, b"PK\x03\x04", EXCEL),
    (0, b"\xd0\xcf\x11\xe0", EXCEL),
    (0, b"HEADER RECORD*******LIB", XPT),
    (12, b"\xc2\xea\x81\x60", SAS7BDAT),
];

/// The signature, the description and the remedy of each recognised format that has no reader.
const UNSUPPORTED_SIGNATURES: [(&[u8], &str, &str); 6] = [
    (b"**COMPRESSED**", "a PROC CPORT archive", "Export it with the XPORT engine"),
    (GZIP_SIGNATURE, "compressed with gzip twice", "Decompress it first"),
    (b"\x1c\0\0\0\0\0\0\0ENCRYPTED", "an encrypted SPSS file", "Save it without a password"),
    (b"ARROW1\0", "an Arrow or Feather file", "Save it as Parquet"),
    (b"%PDF-", "a PDF document", "Save the data as CSV or Excel"),
    (b"<?xml", "an XML document", "Save the data as CSV or Excel"),
];

/// The format whose signature `bytes` has. A file without a known signature is delimited text.
pub(crate) fn detect_format(bytes: &[u8]) -> Result<FileFormat> {
    for (signature, description, remedy) in UNSUPPORTED_SIGNATURES {
        if bytes.starts_with(signature) {
            let problem = format!("the file is {description}, which cannot be read");
            return Err(create_file_error(problem, remedy));
        }
    }
    if bytes.starts_with(b"PARE") && bytes.ends_with(b"PARE") {
        let problem = "the file is encrypted Parquet, which cannot be read";
        return Err(create_file_error(problem, "Save it without encryption"));
    }
    for (offset, signature, format) in SIGNATURES {
        if bytes.get(offset..offset + signature.len()) == Some(signature) {
            return Ok(format);
        }
    }
    // Before release 117, a Stata file starts with its release, its byte order and the byte 1.
    Ok(if matches!(bytes, [102..=115, 0..=2, 1, ..]) { STATA } else { DELIMITED })
}

impl FileFormat {
    pub(crate) fn read_frame(&self, bytes: &[u8], options: &ReadOptions) -> Result<Frame> {
        if !self.has_sheets {
            options.reject_sheet("the file")?;
        }
        let reader = self.reader.ok_or_else(|| {
            let remedy = format!("Enable the cargo feature `{}`", self.feature);
            create_file_error("this build cannot read the file's format", remedy)
        })?;
        reader(bytes, options)
    }
}
