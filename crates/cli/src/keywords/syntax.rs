//! The keyword syntax of the options that messages and help mention.

use clinfit::core::OptionHint;

use super::schema::{Shape, list_commands, to_keyword};

/// The shape of the option `keyword` in each command that has it.
fn iter_shapes(keyword: &str) -> impl Iterator<Item = &'static Shape> {
    let parameters = list_commands().iter().flat_map(|command| &command.parameters);
    parameters
        .filter(move |parameter| parameter.keyword == keyword)
        .map(|parameter| &parameter.shape)
}

/// An option as a keyword argument, such as `firth=True` or `ties="efron"`.
pub fn format_keyword(hint: &OptionHint) -> String {
    format_argument(&to_keyword(hint.name.key()), hint.value.as_deref())
}

fn format_argument(keyword: &str, value: Option<&str>) -> String {
    match value {
        Some(value) => {
            let shape = iter_shapes(keyword).next().unwrap_or(&Shape::Text);
            format!("{keyword}={}", format_value(shape, value))
        }
        None if iter_shapes(keyword).min_by_key(|&shape| *shape == Shape::Flag)
            == Some(&Shape::Flag) =>
        {
            format!("{keyword}=True")
        }
        None => format!("`{keyword}=`"),
    }
}

/// The Python literal of `text`, which is in the syntax of the command line.
fn format_value(shape: &Shape, text: &str) -> String {
    // A spelling such as `007` is a label, and is not a valid literal.
    let is_number = text.parse::<f64>().is_ok_and(|x| x.is_finite() && x.to_string() == text);
    match (shape, text.split_once('=')) {
        _ if text == "..." && !matches!(shape, Shape::List(_)) => text.to_owned(),
        (Shape::Mapping(value_shape), Some((name, value))) => {
            format!("{{{name:?}: {}}}", format_value(value_shape, value))
        }
        (Shape::Codes | Shape::Labels, Some((name, value)))
            if name.contains(char::is_alphabetic) =>
        {
            format!("{{{name:?}: {}}}", format_value(&Shape::Scalar, value))
        }
        (Shape::List(item_shape), _) if **item_shape != Shape::Text => {
            let items = text.split(',').map(|item| format_value(item_shape, item));
            format!("[{}]", Vec::from_iter(items).join(", "))
        }
        (Shape::Integer | Shape::Number, _) => text.to_owned(),
        (Shape::Scalar | Shape::ListItem | Shape::Codes, _) if is_number => text.to_owned(),
        _ => format!("{text:?}"),
    }
}

/// Splits `text` at its first flag, into the text before it, its keyword and the text after it.
pub(super) fn split_at_flag(text: &str) -> Option<(&str, String, &str)> {
    let (prefix, rest) = text.split_once("--")?;
    let (name, suffix) = split_word(rest);
    Some((prefix, to_keyword(name), suffix))
}

fn split_word(text: &str) -> (&str, &str) {
    text.split_at(text.find(|c: char| !c.is_ascii_alphanumeric() && c != '-').unwrap_or(text.len()))
}

/// The program's own help or message `text`, with each flag as a keyword argument.
pub fn rewrite_flags(mut text: &str) -> String {
    let mut rewritten = String::new();
    while let Some((prefix, keyword, suffix)) = split_at_flag(text) {
        let (word, rest) = split_word(suffix.strip_prefix(' ').unwrap_or_default());
        let is_choice = iter_shapes(&keyword).any(
            |shape| matches!(shape, Shape::Choice(names) if names.iter().any(|name| name == word)),
        );
        rewritten += prefix;
        rewritten += &format_argument(&keyword, is_choice.then_some(word));
        text = if is_choice { rest } else { suffix };
    }
    rewritten + text
}
