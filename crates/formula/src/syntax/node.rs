//! The syntax tree and its canonical text.

use std::{collections::BTreeSet, fmt, iter, slice};

use super::{functions::Function, lexer::is_plain_name, operator::Operator};
use crate::value_format::{format_number, parse_value};

/// A node of the syntax tree, which starts at byte `offset` of the source.
#[derive(Debug, Clone)]
pub(crate) struct Node {
    pub(crate) kind: NodeKind,
    pub(crate) offset: usize,
}

#[derive(Debug, Clone)]
pub(crate) enum NodeKind {
    Number(f64),
    Text(String),
    Flag(bool),
    Missing,
    Name(String),
    Dot,
    Group(Box<Node>),
    Negate(Box<Node>),
    Not(Box<Node>),
    /// Left-associative operators of one precedence, stored as a list so that the recursion depth
    /// does not grow with the length of a sum.
    Chain(Box<Node>, Vec<(Operator, Node)>),
    Call(Function, Vec<Node>),
}

impl Node {
    /// The node inside any parentheses.
    pub(crate) fn strip_parentheses(&self) -> &Self {
        if let NodeKind::Group(inner) = &self.kind { inner.strip_parentheses() } else { self }
    }

    /// The column name, if the node is a plain column reference.
    pub(crate) fn as_column(&self) -> Option<&str> {
        if let NodeKind::Name(name) = &self.strip_parentheses().kind { Some(name) } else { None }
    }

    /// The name used in results: a column name without backticks, or the canonical text.
    pub(crate) fn display_name(&self) -> String {
        self.as_column().map_or_else(|| self.strip_parentheses().to_string(), str::to_owned)
    }

    pub(crate) fn children(&self) -> Vec<&Self> {
        match &self.kind {
            NodeKind::Group(inner) | NodeKind::Negate(inner) | NodeKind::Not(inner) => vec![inner],
            NodeKind::Chain(first, rest) => {
                iter::once(&**first).chain(rest.iter().map(|(_, node)| node)).collect()
            }
            NodeKind::Call(_, arguments) => arguments.iter().collect(),
            _ => Vec::new(),
        }
    }

    /// Whether `predicate` holds for this node or any descendant.
    pub(crate) fn any_node(&self, predicate: &impl Fn(&Self) -> bool) -> bool {
        predicate(self) || self.children().into_iter().any(|child| child.any_node(predicate))
    }

    /// Inserts the referenced columns into `names`, excluding the time variable `t` of `tt()`.
    pub(crate) fn collect_columns(&self, names: &mut BTreeSet<String>) {
        match &self.kind {
            NodeKind::Name(name) => _ = names.insert(name.clone()),
            NodeKind::Call(Function::Time, arguments) => arguments[0].collect_columns(names),
            _ => {
                for child in self.children() {
                    child.collect_columns(names);
                }
            }
        }
    }

    /// Whether the expression contains the string literal `value`.
    pub(crate) fn has_text_literal(&self, value: &str) -> bool {
        self.any_node(&|node| matches!(&node.kind, NodeKind::Text(text) if text.trim() == value))
    }

    /// The column, if the expression is one or is `as.numeric()` of one.
    pub(crate) fn as_numeric_column(&self) -> Option<&str> {
        match &self.strip_parentheses().kind {
            NodeKind::Call(Function::AsNumber, arguments) => arguments[0].as_column(),
            _ => self.as_column(),
        }
    }

    /// Whether the expression contains a numeric or date literal equal to `value`.
    pub(crate) fn has_literal(&self, value: f64) -> bool {
        self.any_node(&|node| match &node.kind {
            // A negative literal is parsed as a negated number.
            NodeKind::Number(number) => *number == value.abs(),
            NodeKind::Text(text) => parse_value(text) == Some(value),
            _ => false,
        })
    }

    /// The arguments of `c(...)`, or a slice of this node alone.
    pub(crate) fn list_items(&self) -> &[Self] {
        match &self.strip_parentheses().kind {
            NodeKind::Call(Function::List, items) => items,
            _ => slice::from_ref(self),
        }
    }
}

impl fmt::Display for Node {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let quote_text = |text: &str, delimiter: char| {
            let escaped = text.replace('\\', "\\\\").replace(delimiter, &format!("\\{delimiter}"));
            format!("{delimiter}{escaped}{delimiter}")
        };
        match &self.kind {
            NodeKind::Number(number) => formatter.write_str(&format_number(*number)),
            NodeKind::Text(text) => formatter.write_str(&quote_text(text, '"')),
            NodeKind::Flag(flag) => formatter.write_str(if *flag { "TRUE" } else { "FALSE" }),
            NodeKind::Missing => formatter.write_str("NA"),
            NodeKind::Name(name) if is_plain_name(name) => formatter.write_str(name),
            NodeKind::Name(name) => formatter.write_str(&quote_text(name, '`')),
            NodeKind::Dot => formatter.write_str("."),
            NodeKind::Group(inner) => write!(formatter, "({inner})"),
            NodeKind::Negate(inner) => write!(formatter, "-{inner}"),
            NodeKind::Not(inner) => write!(formatter, "!{inner}"),
            NodeKind::Chain(first, rest) => {
                write!(formatter, "{first}")?;
                rest.iter().try_for_each(|(operator, node)| {
                    write!(formatter, "{}{node}", operator.as_str())
                })
            }
            NodeKind::Call(function, arguments) => {
                let arguments: Vec<_> = arguments.iter().map(Self::to_string).collect();
                let is_interval = *function == Function::IntervalSurv;
                let suffix = if is_interval { ", type = \"interval2\"" } else { "" };
                write!(formatter, "{}({}{suffix})", function.name(), arguments.join(", "))
            }
        }
    }
}
