//! The variables of a SAS data set, and the types that their display formats imply.

use std::ops::Range;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum VariableType {
    Text,
    /// A plain number, or a time of day in seconds.
    Number,
    /// Days since 1960-01-01.
    Date,
    /// Seconds since 1960-01-01.
    DateTime,
}

impl VariableType {
    /// The type of a numeric variable whose display format is `format`.
    pub(super) fn from_format(format: &str) -> Self {
        const DATETIME_FORMATS: &str = "DATETIME DATEAMPM MDYAMPM DTDATE DTMONYY DTWKDATX DTYEAR DTYYQC \
            E8601DT E8601DN E8601DZ E8601DX E8601LX B8601DT B8601DN B8601DZ B8601DX B8601LX \
            IS8601DT IS8601DN IS8601DZ EURDFDT";
        const DATE_FORMATS: &str = "DATE DAY DOWNAME JULDAY JULIAN MINGUO MONNAME MONTH MONYY NENGO QTR \
            QTRR WEEKDATE WEEKDATX WEEKDAY WEEKU WEEKV WEEKW WORDDATE WORDDATX YEAR YYMON E8601DA \
            B8601DA IS8601DA EURDFDD EURDFDE EURDFMY EURDFWDX EURDFWKX";
        // These formats accept a suffix letter that selects the separator.
        const SEPARATOR_FORMATS: &str = "DDMMYY MMDDYY YYMMDD MMYY YYMM YYQ YYQR";
        let format = format.to_ascii_uppercase();
        // Strip only the width. A format name cannot end in a digit, so user-defined names end in
        // `_`.
        let is_width_character = |c: char| c.is_ascii_digit() || matches!(c, '.' | ' ' | '\0');
        let name = format.trim_end_matches(is_width_character).trim_start();
        let is_localised = |prefix: &str| {
            name.strip_prefix(prefix)
                .is_some_and(|suffix| suffix.bytes().all(|byte| byte.is_ascii_alphabetic()))
        };
        let contains_name =
            |list: &str, name: &str| list.split_whitespace().any(|entry| entry == name);
        let stem = name.strip_suffix(['B', 'C', 'D', 'N', 'P', 'S']).unwrap_or(name);
        if contains_name(DATETIME_FORMATS, name) || is_localised("NLDATM") {
            Self::DateTime
        } else if contains_name(DATE_FORMATS, name)
            || contains_name(SEPARATOR_FORMATS, name)
            || contains_name(SEPARATOR_FORMATS, stem)
            || is_localised("NLDATE")
        {
            Self::Date
        } else {
            Self::Number
        }
    }
}

#[derive(Debug)]
pub(super) struct Variable {
    pub(super) name: String,
    /// Its description, which is empty if it has none or that does not decode.
    pub(super) label: String,
    pub(super) kind: VariableType,
    /// Its byte range within a row.
    pub(super) bytes: Range<usize>,
}
