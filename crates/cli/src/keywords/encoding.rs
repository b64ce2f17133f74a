//! Encodes keyword values as the values of flags, without loss.

use std::ffi::OsString;

use clinfit::{Column, Error, Frame};

use super::{invocation::KeywordError, schema::Shape, value::OptionValue};
use crate::args::{LITERAL_MARKER, format_literal_pair};

/// The file name of a frame or a model that is in memory.
pub(super) const IN_MEMORY_NAME: &str = "<in memory>";

type Result<T> = std::result::Result<T, KeywordError>;

/// Encodes the values of the option `keyword`.
pub(super) struct Encoder<'a> {
    pub(super) keyword: &'a str,
}

impl Encoder<'_> {
    /// One value of the flag for each time that it must be given.
    pub(super) fn encode_value(&self, shape: &Shape, value: &OptionValue) -> Result<Vec<OsString>> {
        match (shape, value) {
            (Shape::Path, OptionValue::Text(text)) if text == "-" => {
                Err(self.create_value_error("must name a file, got \"-\""))
            }
            (Shape::Path | Shape::Data | Shape::Model, OptionValue::Path(path)) => {
                Ok(vec![path.into()])
            }
            (Shape::Data, OptionValue::Frame) | (Shape::Model, OptionValue::Model(_)) => {
                Ok(vec![IN_MEMORY_NAME.into()])
            }
            _ => Ok(self.encode_texts(shape, value)?.into_iter().map(Into::into).collect()),
        }
    }

    fn encode_texts(&self, shape: &Shape, value: &OptionValue) -> Result<Vec<String>> {
        let mut texts = Vec::new();
        match (shape, value) {
            (Shape::List(item_shape), _) => {
                for item in list_items(item_shape, value) {
                    texts.push(self.encode_item(item_shape, item)?);
                }
            }
            (Shape::Mapping(value_shape), OptionValue::Mapping(entries)) => {
                for (key, value) in entries {
                    let name = self.encode_item(&Shape::Text, key)?;
                    let values = match &**value_shape {
                        Shape::List(_) => vec![self.encode_texts(value_shape, value)?.concat()],
                        _ => self.encode_texts(&Shape::List(value_shape.clone()), value)?,
                    };
                    texts.extend(values.iter().map(|value| format_literal_pair(&name, value)));
                }
            }
            (Shape::Labels, OptionValue::Mapping(entries)) => {
                for (key, value) in entries {
                    let name = self.encode_item(&Shape::Scalar, key)?;
                    let OptionValue::Mapping(levels) = value else {
                        let label = self.encode_item(&Shape::Text, value)?;
                        texts.push(format_literal_pair(&name, &label));
                        continue;
                    };
                    for (level, label) in levels {
                        let name = format!("{name}={}", self.encode_item(&Shape::Scalar, level)?);
                        texts.push(format_literal_pair(
                            &name,
                            &self.encode_item(&Shape::Text, label)?,
                        ));
                    }
                }
            }
            (Shape::Codes, OptionValue::Mapping(entries)) => {
                for (key, codes) in entries {
                    let name = self.encode_item(&Shape::Text, key)?;
                    for code in list_items(&Shape::Scalar, codes) {
                        texts.push(format!("{name}={}", self.encode_item(&Shape::Scalar, code)?));
                    }
                }
            }
            (Shape::Codes, OptionValue::List(items)) => {
                for item in items {
                    texts.extend(self.encode_texts(shape, item)?);
                }
            }
            (Shape::Codes, _) => texts.push(self.encode_item(&Shape::Scalar, value)?),
            _ => texts.push(self.encode_item(shape, value)?),
        }
        Ok(texts)
    }

    fn encode_item(&self, shape: &Shape, value: &OptionValue) -> Result<String> {
        use OptionValue as Given;
        match (shape, value) {
            (_, Given::Text(text)) if text.contains(LITERAL_MARKER) => {
                Err(self.create_value_error("must not contain a NUL character"))
            }
            (Shape::Integer, Given::Integer(integer @ ..0)) => {
                Err(self.create_value_error(&format!("must not be negative, got {integer}")))
            }
            (
                Shape::Integer | Shape::Number | Shape::Text | Shape::Scalar,
                Given::Integer(integer),
            ) => Ok(integer.to_string()),
            // The shortest text that parses to the same bits.
            (Shape::Number | Shape::Scalar, Given::Number(number)) => Ok(number.to_string()),
            (Shape::Scalar, Given::Flag(flag)) => {
                Ok(if *flag { "TRUE" } else { "FALSE" }.to_owned())
            }
            (
                Shape::Text
                | Shape::Scalar
                | Shape::Choice(_)
                | Shape::Path
                | Shape::Data
                | Shape::Model,
                Given::Text(text),
            ) => Ok(text.clone()),
            (Shape::ListItem, _) => {
                Ok(format!("{LITERAL_MARKER}{}", self.encode_item(&Shape::Scalar, value)?))
            }
            (Shape::Pair, Given::List(items)) if items.len() == 2 => {
                let first = self.encode_item(&Shape::Number, &items[0])?;
                Ok(format!("{first},{}", self.encode_item(&Shape::Number, &items[1])?))
            }
            (Shape::Patient, Given::Mapping(entries)) => self.encode_patient(entries),
            _ => Err(self.create_type_error(shape, value)),
        }
    }

    /// The text `age=60,sex=m`, which is also the patient's label in tables and figures.
    fn encode_patient(&self, entries: &[(OptionValue, OptionValue)]) -> Result<String> {
        let mut pairs = Vec::new();
        for (key, value) in entries {
            pairs.push((
                self.encode_item(&Shape::Text, key)?,
                self.encode_item(&Shape::Scalar, value)?,
            ));
        }
        let patient =
            Vec::from_iter(pairs.iter().map(|(name, value)| format!("{name}={value}"))).join(",");
        let is_preserved = Frame::from_pairs(&[&patient]).is_ok_and(|frame| {
            frame.names().iter().eq(pairs.iter().map(|(name, _)| name))
                && frame.columns().zip(&pairs).all(|((_, column), (_, value))| match column {
                    Column::Text(text) => text.get(0) == Some(value),
                    _ => true,
                })
        });
        if is_preserved {
            return Ok(patient);
        }
        let problem = format!("`{}` cannot express the patient `{patient}`", self.keyword);
        Err(Error::option(problem)
            .remedy("Give the patient as a row to the fit's `predict`")
            .into())
    }

    fn create_value_error(&self, problem: &str) -> KeywordError {
        Error::option(format!("`{}` {problem}", self.keyword)).into()
    }

    fn create_type_error(&self, shape: &Shape, value: &OptionValue) -> KeywordError {
        let expected = match shape {
            Shape::Flag => "True or False",
            Shape::Integer => "an int",
            Shape::Number => "a number",
            Shape::Text | Shape::Choice(_) => "a str",
            Shape::Scalar | Shape::ListItem | Shape::Codes => "a str, a number or a bool",
            Shape::Pair => "a pair of numbers",
            Shape::Path => "a path",
            Shape::Data => "a data frame, a dict of columns or a path",
            Shape::Model => "a fit, a loaded model or a path",
            Shape::Patient => "a dict from columns to values",
            Shape::Labels | Shape::Mapping(_) => "a dict",
            Shape::List(_) => "a list",
        };
        let problem = format!("`{}` expects {expected}, got {}", self.keyword, value.type_name());
        KeywordError::Signature(Error::option(problem))
    }
}

/// `value` as a list of values of `item_shape`. A single value is a list of one.
fn list_items<'a>(item_shape: &Shape, value: &'a OptionValue) -> &'a [OptionValue] {
    match (item_shape, value) {
        (Shape::Pair, OptionValue::List(items))
            if !matches!(items.first(), None | Some(OptionValue::List(_))) =>
        {
            std::slice::from_ref(value)
        }
        (_, OptionValue::List(items)) => items,
        _ => std::slice::from_ref(value),
    }
}
