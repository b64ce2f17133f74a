//! Text for users, in which options stay typed until a front end formats them.

use std::{
    cell::RefCell,
    fmt::{self, Write},
    ops::{Deref, Range},
};

use serde::{Deserialize, Serialize, Serializer};

use crate::option_hint::{OptionHint, OptionName};

/// A front end's syntax for an option, such as `--firth` or `firth=True`.
pub type OptionFormatter = fn(&OptionHint) -> String;

/// Text that may mention options. It dereferences to the text with the options' Rust names.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Message {
    text: String,
    /// Each option, with the byte range of its name in `text`, in ascending order.
    hints: Vec<(Range<usize>, OptionHint)>,
}

impl Message {
    /// The options that it mentions.
    pub fn iter_hints(&self) -> impl Iterator<Item = &OptionHint> {
        self.hints.iter().map(|(_, hint)| hint)
    }

    /// The same text with each option in the syntax of `format_option`. The result is plain text.
    #[must_use]
    pub fn format_options(&self, format_option: OptionFormatter) -> Self {
        let mut text = String::new();
        let mut copied_length = 0;
        for (range, hint) in &self.hints {
            text += &self.text[copied_length..range.start];
            text += &format_option(hint);
            copied_length = range.end;
        }
        (text + &self.text[copied_length..]).into()
    }

    /// Appends `other`.
    pub fn push(&mut self, other: impl Into<Self>) {
        let other = other.into();
        let offset = self.text.len();
        self.text += &other.text;
        for (range, hint) in other.hints {
            self.hints.push((offset + range.start..offset + range.end, hint));
        }
    }
}

impl Deref for Message {
    type Target = str;

    fn deref(&self) -> &str {
        &self.text
    }
}

impl fmt::Display for Message {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.text)
    }
}

impl Serialize for Message {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(&self.text)
    }
}

/// A [`Message`] that keeps its typed options when it is serialised for another process.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct PortableMessage(#[serde(with = "MessageFields")] pub Message);

#[derive(Serialize, Deserialize)]
#[serde(remote = "Message")]
struct MessageFields {
    text: String,
    hints: Vec<(Range<usize>, OptionHint)>,
}

impl PartialEq<&str> for Message {
    fn eq(&self, other: &&str) -> bool {
        self.text == *other
    }
}

impl From<String> for Message {
    fn from(text: String) -> Self {
        Self { text, hints: Vec::new() }
    }
}

impl From<&String> for Message {
    fn from(text: &String) -> Self {
        text.clone().into()
    }
}

impl From<&str> for Message {
    fn from(text: &str) -> Self {
        text.to_owned().into()
    }
}

impl From<&Message> for Message {
    fn from(message: &Message) -> Self {
        message.clone()
    }
}

impl From<OptionHint> for Message {
    fn from(hint: OptionHint) -> Self {
        let text = hint.to_string();
        Self { hints: vec![(0..text.len(), hint)], text }
    }
}

impl From<OptionName> for Message {
    fn from(name: OptionName) -> Self {
        OptionHint { name, value: None }.into()
    }
}

/// The state of one [`message!`](crate::message!).
#[doc(hidden)]
#[derive(Debug, Default)]
pub struct MessageBuilder(RefCell<Message>);

impl MessageBuilder {
    /// A format argument that appends `part` to this builder directly, and so keeps its hints.
    pub fn embed_part(&self, part: impl Into<Message>) -> impl fmt::Display {
        struct EmbeddedPart<'a>(&'a MessageBuilder, Message);
        impl fmt::Display for EmbeddedPart<'_> {
            fn fmt(&self, _: &mut fmt::Formatter<'_>) -> fmt::Result {
                self.0.0.borrow_mut().push(&self.1);
                Ok(())
            }
        }
        EmbeddedPart(self, part.into())
    }

    /// Formats `arguments`.
    pub fn build(mut self: &Self, arguments: fmt::Arguments) -> Message {
        // Writing to a string cannot fail.
        let _ = self.write_fmt(arguments);
        self.0.take()
    }
}

impl Write for &MessageBuilder {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        self.0.borrow_mut().text += text;
        Ok(())
    }
}

/// As `format!`, for a [`Message`]. Each positional argument is an [`OptionName`], an
/// [`OptionHint`], a `Message` or a string. A captured variable is formatted as plain text.
///
/// ```
/// use clinfit_core::{OptionName, message};
///
/// let column = "age";
/// let remedy = message!("Remove `{column}`, or use {}", OptionName::Firth);
/// assert_eq!(remedy, "Remove `age`, or use `.firth()`");
/// let remedy = remedy.format_options(|hint| format!("{}=True", hint.name.key()));
/// assert_eq!(remedy, "Remove `age`, or use firth=True");
/// ```
#[macro_export]
macro_rules! message {
    ($format:literal $(, $part:expr)* $(,)?) => {{
        let builder = $crate::MessageBuilder::default();
        let message = builder.build(format_args!($format $(, builder.embed_part($part))*));
        message
    }};
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn nested_message_keeps_its_options_and_user_text_stays_text() {
        let label = "`Coding::event` {}";
        let inner = message!("use {}", OptionName::Missing.with_value("é=9"));
        let outer = message!("For {label}, {} or {}.", inner, OptionName::Event);
        let formatted =
            outer.format_options(|hint| format!("<{}{:?}>", hint.name.key(), hint.value));
        assert_eq!(formatted, "For `Coding::event` {}, use <missingSome(\"é=9\")> or <eventNone>.");
    }
}
