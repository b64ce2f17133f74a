//! The value of a keyword argument.

use std::{fmt, path::PathBuf, sync::Arc};

use clinfit::SavedModel;

/// The value of a keyword argument, before it is checked against its option.
#[derive(Debug, Clone, PartialEq)]
pub enum OptionValue {
    /// True or false.
    Flag(bool),
    /// A whole number.
    Integer(i128),
    /// Any other number.
    Number(f64),
    /// Text.
    Text(String),
    /// A path.
    Path(PathBuf),
    /// A sequence.
    List(Vec<OptionValue>),
    /// Keys with their values, in order.
    Mapping(Vec<(OptionValue, OptionValue)>),
    /// A model in memory, in place of its file.
    Model(Arc<SavedModel>),
    /// A data frame in memory, in place of its file. The front end converts it.
    Frame,
    /// A value that no option takes, by the name of its type.
    Unsupported(String),
}

impl OptionValue {
    /// The name of its type, for an error.
    pub(super) fn type_name(&self) -> &str {
        match self {
            Self::Flag(_) => "bool",
            Self::Integer(_) => "int",
            Self::Number(_) => "float",
            Self::Text(_) => "str",
            Self::Path(_) => "path",
            Self::List(_) => "list",
            Self::Mapping(_) => "dict",
            Self::Model(_) => "model",
            Self::Frame => "data frame",
            Self::Unsupported(name) => name,
        }
    }
}

/// The value in Python's syntax.
impl fmt::Display for OptionValue {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Flag(flag) => formatter.write_str(if *flag { "True" } else { "False" }),
            Self::Integer(integer) => write!(formatter, "{integer}"),
            Self::Number(number) => write!(formatter, "{number:?}"),
            Self::Text(text) => write!(formatter, "{text:?}"),
            Self::Path(path) => write!(formatter, "{:?}", path.to_string_lossy()),
            Self::List(items) => {
                write!(
                    formatter,
                    "[{}]",
                    Vec::from_iter(items.iter().map(Self::to_string)).join(", ")
                )
            }
            Self::Mapping(entries) => {
                let entries = entries.iter().map(|(key, value)| format!("{key}: {value}"));
                write!(formatter, "{{{}}}", Vec::from_iter(entries).join(", "))
            }
            Self::Model(_) | Self::Frame | Self::Unsupported(_) => {
                write!(formatter, "<{}>", self.type_name())
            }
        }
    }
}
