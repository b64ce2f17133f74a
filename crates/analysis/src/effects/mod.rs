//! Contrasts, marginal effects and subgroup effects of a model that was fitted through a formula.

mod contrasts;
mod marginal;
mod preconditions;
mod refit;
mod subgroup_models;
mod subgroup_report;
mod subgroups;
mod support;

pub use contrasts::{ContrastRequest, Contrasts};
pub use marginal::MarginalOptions;
pub use marginal::add_marginal_tables;
pub(crate) use preconditions::check_effects;
pub use refit::Refit;
pub use subgroups::{ArmSize, Subgroup, SubgroupColumn, Subgroups};

use clinfit_core::{Error, Result, effects::Effects};
use clinfit_formula::ColumnTerms;

use crate::fit_formula::Analysis;

impl<F: Effects> Analysis<F> {
    /// The fitted terms that depend on `column`, of which there is at least one.
    fn find_column_terms(&self, column: &str) -> Result<ColumnTerms<'_>> {
        let terms = self.data.select_column_terms(self.fit.base_regression().terms(), column)?;
        if terms.is_empty() {
            return Err(Error::option("selection left it out of the model")
                .in_column(column)
                .remedy("List it among the terms that selection keeps"));
        }
        Ok(terms)
    }
}
