//! Binds a formula to rows that are in partitions, so that every partition has the same recipe.
//!
//! Two surveys of the partitions, of their columns and then of the formula's variables, give the
//! labels and counts from which the client resolves levels, knots and the event. It does so with
//! the code that binds a frame, on a table that lists each label in a row.

mod agreement;
mod binding;
mod columns;
mod variables;

use clinfit_core::{Error, Result};
use serde::{Deserialize, Serialize};

pub use self::{
    agreement::{Agreement, ResponseUsage},
    binding::{PartitionData, PartitionResponse},
    columns::ColumnSurvey,
    variables::{MAX_PARTITIONED_STRATA, VariableSurvey},
};
use crate::{coding::Coding, formula::Formula};

/// A formula and its coding, which the client and every partition have.
#[derive(Debug, Clone)]
pub struct PartitionedFormula {
    formula: Formula,
    coding: Coding,
}

impl PartitionedFormula {
    /// Checks that each row's terms can be encoded from that row alone.
    ///
    /// # Errors
    /// If `formula` has `cluster()`, `frailty()` or `tt()`.
    pub fn new(formula: Formula, coding: Coding) -> Result<Self> {
        use crate::terms::VariableRole::*;
        for variable in &formula.terms.variables {
            let (term, reason) = match variable.role {
                Cluster => ("cluster()", "a cluster's rows can be in several partitions"),
                Frailty => ("frailty()", "a group's rows can be in several partitions"),
                Time(..) => ("tt()", "it needs every row's risk at every event time"),
                Plain | Factor | Spline(_) | Offset | Strata => continue,
            };
            return Err(Error::option(format!(
                "{term} cannot be used with partitioned data: {reason}"
            ))
            .remedy("Fit the rows in memory"));
        }
        Ok(Self { formula, coding })
    }
}

/// The position of a row in partitioned data.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
struct Location {
    partition: usize,
    row: usize,
}

/// The earlier of two locations, where `None` is no occurrence.
fn select_first(a: Option<Location>, b: Option<Location>) -> Option<Location> {
    a.into_iter().chain(b).min()
}

/// Moves `error` from a row of a table of labels to the first row of the data that has that label.
/// `find_location` is given the column and the row of the table.
fn relocate_error(error: Error, find_location: impl Fn(&str, usize) -> Option<Location>) -> Error {
    let (Some(place), None) = (error.places().first(), error.partition()) else { return error };
    match error.column().and_then(|name| find_location(name, place.row)) {
        Some(Location { partition, row }) => error.renumber_rows(|_| row).in_partition(partition),
        None => error.without_rows(),
    }
}
