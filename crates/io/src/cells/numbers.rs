//! Parses one cell as a number, with either decimal mark and optional thousands separators.

use unicode_normalization::UnicodeNormalization;

use crate::options::Decimal;

/// Parses `cell` as a finite number. Thousands separators must delimit groups of three digits.
pub(crate) fn parse_number(cell: &str, decimal: Decimal) -> Option<f64> {
    if !cell.is_ascii() {
        // NFKC maps full-width digits and no-break spaces to ASCII. It would also map superscripts
        // to digits, so those are rejected.
        let is_normalisable =
            |c: char| c.is_ascii() || c.is_whitespace() || ('！'..='～').contains(&c);
        let text = cell.replace(['−', '–'], "-").replace('’', "'");
        let normalised: String =
            text.chars().all(is_normalisable).then(|| text.nfkc().collect())?;
        return normalised.is_ascii().then(|| parse_number(&normalised, decimal))?;
    }
    let parse_finite = |text: &str| fast_float2::parse(text).ok().filter(|x: &f64| x.is_finite());
    let (mark, group_separator) = if decimal == Decimal::Point { ('.', ',') } else { (',', '.') };
    let Some(separator) = cell.chars().find(|&c| c == group_separator || c == ' ' || c == '\'')
    else {
        return if mark == '.' {
            parse_finite(cell)
        } else {
            parse_finite(&cell.replace(',', "."))
        };
    };
    let (integer_part, fraction) = cell.split_once(mark).unwrap_or((cell, ""));
    let is_digits = |text: &str| text.bytes().all(|byte| byte.is_ascii_digit());
    let mut groups = integer_part.strip_prefix(['-', '+']).unwrap_or(integer_part).split(separator);
    let is_leading_group = |group: &str| (1..=3).contains(&group.len()) && !group.starts_with('0');
    let is_grouped = groups.next().is_some_and(|group| is_leading_group(group) && is_digits(group))
        && groups.all(|group| group.len() == 3 && is_digits(group))
        && is_digits(fraction);
    is_grouped
        .then(|| parse_finite(&format!("{}.{fraction}", integer_part.replace(separator, ""))))?
}

pub(crate) fn is_number(cell: &str) -> bool {
    [Decimal::Point, Decimal::Comma].into_iter().any(|mark| parse_number(cell, mark).is_some())
}

/// Whether `cell` is an integer with more digits than `f64` always preserves.
pub(crate) fn is_long_integer(cell: &str) -> bool {
    let digits = cell.strip_prefix('-').unwrap_or(cell);
    digits.len() > f64::DIGITS as usize && digits.bytes().all(|byte| byte.is_ascii_digit())
}

/// Whether `label` is a number with a prefix or a suffix, such as `12%`, `$5`, `70 kg` or `10:30`.
pub(crate) fn has_unit(label: &str) -> bool {
    let number = label.trim_start_matches(['$', '€', '£', '¥', '(', ' ']);
    let number = number.trim_end_matches(|c: char| !c.is_ascii_digit());
    number.split(':').all(is_number)
}
