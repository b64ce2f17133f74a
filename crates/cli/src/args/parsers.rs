//! Parsers of option values.

use clap::builder::{PossibleValue, PossibleValuesParser, TypedValueParser};
use clinfit::{Result, analysis::Choice, survival::Ties};

/// Precedes each field of a value that a keyword front end has already split. Such a field is neither
/// trimmed nor split again. No command line can contain this character.
pub(crate) const LITERAL_MARKER: char = '\0';

/// The value from which [`parse_assignment`] returns exactly `name` and `value`.
pub(crate) fn format_literal_pair(name: &str, value: &str) -> String {
    format!("{LITERAL_MARKER}{name}{LITERAL_MARKER}{value}")
}

pub(super) fn split_literal_pair(text: &str) -> Option<(String, String)> {
    let (name, value) = text.strip_prefix(LITERAL_MARKER)?.split_once(LITERAL_MARKER)?;
    Some((name.to_owned(), value.to_owned()))
}

pub(super) fn split_literal_list(text: &str) -> Option<Vec<String>> {
    Some(text.strip_prefix(LITERAL_MARKER)?.split(LITERAL_MARKER).map(str::to_owned).collect())
}

/// A parser for one of the names in `choices`, which help and completions list.
pub(super) fn create_name_parser<T: Clone + Send + Sync + 'static>(
    choices: &'static [(&'static str, T)],
) -> impl TypedValueParser<Value = T> {
    let find_value = |name: String| {
        choices
            .iter()
            .find(|(known, _)| known.eq_ignore_ascii_case(&name))
            .map(|(_, value)| value.clone())
            .ok_or("unknown value")
    };
    PossibleValuesParser::new(choices.iter().map(|(name, _)| *name)).try_map(find_value)
}

/// Splits `NAME=VALUE` at its first `=`.
pub(super) fn parse_assignment(text: &str) -> Result<(String, String), String> {
    if let Some(pair) = split_literal_pair(text) {
        return Ok(pair);
    }
    let (name, value) = text.split_once('=').ok_or("write it as COLUMN=VALUE")?;
    Ok((name.trim().trim_matches('`').to_owned(), value.trim().to_owned()))
}

/// Splits `NAME=TEXT` at its last `=`, since a name such as `sex=1` or `I(x == 1)` may hold others.
/// One in parentheses or in a comparison, as in `Drug (N=86)` or `Age >= 65`, is part of the text.
pub(super) fn parse_label(text: &str) -> Result<(String, String), &'static str> {
    if let Some(pair) = split_literal_pair(text) {
        return Ok(pair);
    }
    let is_separator = |&offset: &usize| {
        let suffix = &text[offset..];
        let is_enclosed = suffix.matches(')').count() > suffix.matches('(').count();
        !is_enclosed && !text[..offset].ends_with(['<', '>', '!'])
    };
    let offset = text.rmatch_indices('=').map(|(offset, _)| offset).find(is_separator);
    let (name, label) = offset
        .or_else(|| text.rfind('='))
        .map(|offset| (text[..offset].trim(), text[offset + 1..].trim()))
        .filter(|(name, _)| !name.is_empty())
        .ok_or("write it as NAME=TEXT or COL=LEVEL=TEXT")?;
    Ok((name.to_owned(), label.to_owned()))
}

/// Parses two numbers separated by a comma, or a range such as `0.78 to 1.04` or `0.78-1.04`.
pub(super) fn parse_number_pair(text: &str) -> Result<(f64, f64), String> {
    let parsed = [",", "to", "–", "-"].into_iter().find_map(|separator| {
        let (first, second) = text.split_once(separator)?;
        Some((first.trim().parse().ok()?, second.trim().parse().ok()?))
    });
    parsed.ok_or_else(|| "give two numbers with a comma between them".to_owned())
}

/// A parser for the names of `T`.
pub(super) fn create_choice_parser<T: Choice>() -> impl TypedValueParser<Value = T> {
    create_name_parser(T::CHOICES)
}

/// A parser for the tie methods, which rejects the ambiguous name `exact` with an explanation.
pub(super) fn create_ties_parser() -> impl TypedValueParser<Value = Ties> {
    const AMBIGUITY_MESSAGE: &str = "it means two things. SAS's EXACT is the marginal likelihood: \
        use --ties marginal. R's exact is the discrete likelihood, SAS's DISCRETE: use --ties discrete";
    let names = Ties::CHOICES.iter().map(|(name, _)| PossibleValue::new(name));
    PossibleValuesParser::new(names.chain([PossibleValue::new("exact").hide(true)])).try_map(
        |name| {
            let choice = Ties::CHOICES.iter().find(|(candidate, _)| *candidate == name);
            choice.map(|(_, ties)| *ties).ok_or(AMBIGUITY_MESSAGE)
        },
    )
}

/// Parses `COLUMN=UNITS`.
pub(super) fn parse_units(text: &str) -> Result<(String, f64), String> {
    let (column, units) = parse_assignment(text)?;
    Ok((column, units.parse().map_err(|_| format!("`{units}` is not a number"))?))
}
