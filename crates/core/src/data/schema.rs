//! The factor levels and offset of a fitted design, against which new rows are validated.

use serde::{Deserialize, Serialize};

use super::design::Design;
use crate::error::{Error, Result, format_name_list};

/// The factors, splines and offset of a fitted design. The default accepts any design.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct DesignSchema {
    /// The name and the levels of each factor.
    factors: Vec<(String, Vec<String>)>,
    /// The name and the knots of each spline.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    splines: Vec<(String, Vec<f64>)>,
    has_offset: Option<bool>,
}

impl DesignSchema {
    /// The schema of the terms of `design` at `indices`.
    pub fn from_terms(design: &Design, indices: impl Iterator<Item = usize>) -> Self {
        let terms = Vec::from_iter(indices.map(|index| &design.terms()[index].0));
        let factors =
            terms.iter().filter_map(|term| Some((term.name.clone(), term.levels.clone()?.labels)));
        let main_effects = terms.iter().filter(|term| term.variables.len() == 1);
        let splines =
            main_effects.filter_map(|term| Some((term.name.clone(), term.knots.clone()?)));
        Self {
            factors: factors.collect(),
            splines: splines.collect(),
            has_offset: Some(design.offset().is_some()),
        }
    }

    /// The name and the knots of each spline.
    pub fn splines(&self) -> &[(String, Vec<f64>)] {
        &self.splines
    }

    /// Checks that the rows of `design` can be predicted.
    ///
    /// # Errors
    /// If only one of the fit and `design` has an offset, or a row has a level that is not in the fit.
    pub fn check_design(&self, design: &Design) -> Result<()> {
        if self.has_offset == Some(false) && design.offset().is_some() {
            return Err(Error::option("the new rows have an offset, but the model has none")
                .remedy("Remove it"));
        }
        if self.has_offset == Some(true) && design.offset().is_none() {
            return Err(Error::option("the model has an offset, but the new rows have none")
                .remedy("Add it with `Design::with_offset`"));
        }
        for (term, columns) in design.terms() {
            let fitted = self.factors.iter().find(|(name, _)| *name == term.name);
            let Some(((_, fitted_labels), levels)) = fitted.zip(term.levels.as_ref()) else {
                continue;
            };
            if levels.labels == *fitted_labels {
                continue;
            }
            let indicators = &design.columns()[columns.clone()];
            for row in 0..design.row_count() {
                let position =
                    indicators.iter().position(|indicator| indicator.get_value(row) != 0.0);
                let skip_reference =
                    |j: usize| j + usize::from(levels.reference.is_some_and(|r| r <= j));
                let level = position.map(skip_reference).or(levels.reference);
                let label = level.and_then(|level| levels.labels.get(level));
                if let Some(label) = label.filter(|label| !fitted_labels.contains(label)) {
                    return Err(Error::data(format!("level `{label}` is not in the fitted model"))
                        .in_column(&term.name)
                        .at_row(row)
                        .remedy(format!(
                            "Use one of {}",
                            format_name_list(fitted_labels.iter().take(10))
                        )));
                }
            }
        }
        Ok(())
    }
}
