//! Validates a categorical outcome, and removes zero-weight rows and empty categories.

use clinfit_core::{
    Design, Error, ErrorKind, FitOptions, Groups, Result, Warning, WarningKind, format_name_list,
    kernel::with_capacity,
};

use super::scheme::{Categorical, Scheme};
use crate::{link::Information, partition::reduce_outcome_totals, source_rows::SourceRows};

/// The maximum number of outcome categories.
pub const MAX_CATEGORIES: usize = 200;

/// An outcome and a design without zero-weight rows or empty categories.
pub(super) struct PreparedData {
    pub(super) outcome: Groups,
    pub(super) design: Design,
    pub(super) source_rows: SourceRows,
    /// The total weight of each category.
    pub(super) category_weights: Vec<f64>,
}

impl PreparedData {
    pub(super) fn new(outcome: &Groups, design: &Design, options: &FitOptions) -> Result<Self> {
        let (design, kept_rows) = options.prepare_design(design, outcome.codes().len())?;
        // The outcome of a partitioned design lists its categories, which all have rows.
        let kept_outcome = (kept_rows.as_ref().filter(|_| !design.is_partitioned()))
            .map(|rows| outcome.select_rows_unchecked(rows));
        let (outcome, warning) = remove_empty_categories(kept_outcome.as_ref().unwrap_or(outcome))?;
        let design = design.with_history(0, Vec::from_iter(warning));
        let category_weights = match design.is_partitioned() {
            true => reduce_outcome_totals(&design)?[..outcome.group_count()].to_vec(),
            false => outcome.compute_totals_unchecked(design.compute_total_weights().as_deref()),
        };
        let source_rows = SourceRows::new(design.row_count(), kept_rows);
        Ok(Self { outcome, design, source_rows, category_weights })
    }

    pub(super) fn build_family(&self, scheme: Scheme, information: Information) -> Categorical {
        let mut categories = with_capacity(self.design.row_count());
        categories.extend(self.outcome.codes().iter().map(|&code| f64::from(code)));
        Categorical {
            scheme,
            information,
            predictor_count: self.outcome.group_count() - 1,
            categories: categories.into(),
        }
    }
}

/// `outcome` without the categories that have no rows, and a warning if there were any.
pub(super) fn remove_empty_categories(outcome: &Groups) -> Result<(Groups, Option<Warning>)> {
    let (outcome, empty_labels) = outcome.remove_empty_groups();
    if outcome.group_count() < 2 {
        return Err(Error::data(format!(
            "the outcome has only one level, {}",
            format_name_list(outcome.labels())
        ))
        .in_column(outcome.name())
        .remedy("Check the column and the row filter: a model needs at least two levels"));
    }
    if outcome.group_count() > MAX_CATEGORIES {
        let problem = format!(
            "the outcome has {} levels, which exceeds the limit of {MAX_CATEGORIES}",
            outcome.group_count()
        );
        return Err(Error::new(ErrorKind::Limit, problem)
            .in_column(outcome.name())
            .remedy("Group its values into fewer levels"));
    }
    let warning = (!empty_labels.is_empty()).then(|| {
        let message = format!(
            "No row has `{}` at {}, so the model excludes that level.",
            outcome.name(),
            format_name_list(&empty_labels)
        );
        Warning::new(WarningKind::Data, message)
    });
    Ok((outcome, warning))
}
