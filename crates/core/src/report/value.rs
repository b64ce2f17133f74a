//! The value of a table cell or of a summary entry.

use serde::{Serialize, Serializer};

use crate::{
    estimate::Interval,
    number_format::{Format, format_interval},
};

/// Limits that share one cell, as `low to high` or `estimate (low to high)`. They are rounded when
/// the table is shown. In JSON and CSV the cell is that text, so a table for programs also needs
/// hidden fields with the numbers.
#[derive(Debug, Clone, PartialEq)]
pub struct IntervalCell {
    /// The estimate, if the cell shows it.
    pub estimate: Option<f64>,
    /// The limits.
    pub limits: Interval,
    /// The format of each number.
    pub format: Format,
}

impl IntervalCell {
    /// The cell as text, with each number in `format`.
    pub fn format_as(&self, format: Format) -> String {
        let limits = format_interval(self.limits.low, self.limits.high, format);
        match self.estimate {
            Some(estimate) => format!("{} ({limits})", format.format_number(estimate)),
            None => limits,
        }
    }
}

impl Serialize for IntervalCell {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(&self.format_as(self.format))
    }
}

/// One cell or single result.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[serde(untagged)]
pub enum Value {
    /// No value applies. It is shown blank, and is `null` in JSON.
    Empty,
    /// A whole number.
    Integer(i64),
    /// A number. NaN means not estimable: it is shown as `NE`, and is `null` in JSON.
    Number(f64),
    /// Text, which may come from the user's file.
    Text(String),
    /// Yes or no.
    Flag(bool),
    /// Limits, perhaps with their estimate.
    Interval(Box<IntervalCell>),
}

impl Value {
    /// The cell `low to high`, which is rounded like the table's columns of `format`.
    pub fn from_limits(limits: Interval, format: Format) -> Self {
        Self::Interval(Box::new(IntervalCell { estimate: None, limits, format }))
    }

    /// The cell `estimate (low to high)`, which is rounded like the table's columns of `format`.
    pub fn from_estimate(estimate: f64, limits: Interval, format: Format) -> Self {
        Self::Interval(Box::new(IntervalCell { estimate: Some(estimate), limits, format }))
    }

    /// A count, which is a whole number unless rows have fractional weights.
    pub fn from_count(count: f64) -> Self {
        if count.fract() == 0.0 && count.abs() < 9e15 {
            Self::Integer(count as i64)
        } else {
            Self::Number(count)
        }
    }

    /// The number held, if any.
    pub fn as_f64(&self) -> Option<f64> {
        match *self {
            Self::Integer(integer) => Some(integer as f64),
            Self::Number(number) => Some(number),
            _ => None,
        }
    }
}

macro_rules! implement_value_from {
    ($($source:ty => |$value:ident| $result:expr),* $(,)?) => {$(
        impl From<$source> for Value {
            fn from($value: $source) -> Self {
                $result
            }
        }
    )*};
}

implement_value_from! {
    f64 => |number| Self::Number(number),
    usize => |integer| Self::Integer(integer as i64),
    bool => |flag| Self::Flag(flag),
    String => |text| Self::Text(text),
    &String => |text| Self::Text(text.clone()),
    &str => |text| Self::Text(text.to_owned()),
}

impl<T: Into<Self>> From<Option<T>> for Value {
    fn from(value: Option<T>) -> Self {
        value.map_or(Self::Empty, Into::into)
    }
}

/// Builds a table row from values of mixed types.
#[macro_export]
macro_rules! row {
    ($($value:expr),* $(,)?) => {
        ::std::vec![$($crate::report::Value::from($value)),*]
    };
}

impl Format {
    /// The value as rounded text.
    pub fn format_value(self, value: &Value) -> String {
        match value {
            Value::Empty => String::new(),
            Value::Integer(integer) => integer.to_string(),
            Value::Number(number) => self.format_number(*number),
            Value::Text(text) => text.clone(),
            Value::Flag(flag) => if *flag { "yes" } else { "no" }.to_owned(),
            Value::Interval(cell) => cell.format_as(cell.format),
        }
    }
}
