//! Decodes the names and the text values of a SAS, Stata or SPSS file.

use std::borrow::Cow;

use clinfit_core::{Error, OptionName, Result, message};
use encoding_rs::{Encoding, WINDOWS_1252};

use crate::{
    encoding::create_encoding_remedy, error::create_file_error, normalisation::normalise_cell,
};

/// The encoding of a file's text.
#[derive(Debug, Clone, Copy)]
pub(crate) enum TextEncoding<'a> {
    Supported(&'static Encoding),
    /// The name of an encoding that has no decoder. Only its ASCII text can be read.
    Unsupported(&'a str),
    /// UTF-8 where that is valid, and otherwise Windows-1252, as other readers of such files assume.
    Undeclared,
}

impl TextEncoding<'_> {
    pub(crate) fn decode_text(self, bytes: &[u8]) -> Option<String> {
        // The ISO 2022 encodings switch character sets with the control codes ESC and SO.
        let is_plain_ascii = |byte: &u8| byte.is_ascii() && !matches!(byte, 0x1b | 0x0e);
        let text = match self {
            Self::Supported(encoding) => {
                encoding.decode_without_bom_handling_and_without_replacement(bytes)?
            }
            Self::Unsupported(_) => {
                bytes.iter().all(is_plain_ascii).then(|| String::from_utf8_lossy(bytes))?
            }
            Self::Undeclared => str::from_utf8(bytes)
                .map_or_else(|_| WINDOWS_1252.decode_without_bom_handling(bytes).0, Cow::from),
        };
        Some(normalise_cell(&text).into_owned())
    }

    /// The error for a `subject`, such as `the value`, that does not decode.
    pub(crate) fn create_error(self, subject: &str) -> Error {
        match self {
            Self::Supported(encoding) => create_file_error(
                format!("{subject} is not {} text", encoding.name()),
                create_encoding_remedy(),
            ),
            Self::Undeclared => Self::Supported(WINDOWS_1252).create_error(subject),
            Self::Unsupported(name) => create_file_error(
                format!("{subject} is in the encoding {name}, which cannot be decoded"),
                message!(
                    "Save the data set as UTF-8, or name a compatible one with {}",
                    OptionName::Encoding
                ),
            ),
        }
    }
}

pub(crate) fn decode_name(bytes: &[u8], encoding: TextEncoding) -> Result<String> {
    encoding.decode_text(bytes).ok_or_else(|| encoding.create_error("a name in the file"))
}
