//! The state shared by every node in one evaluation.

use std::cell::RefCell;

use clinfit_core::Warning;

use crate::{frame::Frame, syntax::Node};

/// Whether a string literal compared with a column must occur in it: only when fitting.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum EvaluationMode {
    Fit,
    Predict,
}

pub(super) struct Evaluator<'a> {
    pub(super) frame: &'a Frame,
    pub(super) mode: EvaluationMode,
    /// The root node of the expression.
    pub(super) root: &'a Node,
    /// One warning for each value of a `%in%` list that never occurs.
    pub(super) warnings: RefCell<Vec<Warning>>,
}
