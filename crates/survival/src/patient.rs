//! The named covariates of one new patient, and their encoding as a one-row design.

use std::collections::BTreeMap;

use clinfit_core::{Design, DesignSchema, Error, Groups, Result, Term, Values};
use serde::{Deserialize, Serialize};

use crate::numeric_value::NumericValue;

/// A label that no factor has, used to test whether a predictor validates a factor's labels.
const SENTINEL_LABEL: &str = "\0";

/// The covariates of one patient, by name, for a predictor's `predict_patient`.
///
/// The predictor derives the indicator columns (`stage[II]`), the basis of a spline (`age'`) and the
/// interaction columns (`age:stage[II]`). Give any other derived column by its column name.
/// A covariate that is not in the model is ignored, and a missing one is an error.
///
/// ```
/// use clinfit_survival::Patient;
///
/// let patient = Patient::new()
///     .with_value("age", 61)
///     .with_value("smoker", true)
///     .with_level("stage", "II")
///     .with_stratum("site 3");
/// ```
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Patient {
    values: BTreeMap<String, f64>,
    levels: BTreeMap<String, String>,
    stratum: Option<String>,
    offset: Option<f64>,
}

/// Prints only the covariate names, so that a log discloses no patient data.
impl std::fmt::Debug for Patient {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let names = Vec::from_iter(self.values.keys().chain(self.levels.keys()));
        formatter.debug_struct("Patient").field("covariates", &names).finish_non_exhaustive()
    }
}

impl Patient {
    /// A patient with no covariates.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets the numeric covariate `name`.
    #[must_use]
    pub fn with_value(mut self, name: &str, value: impl NumericValue) -> Self {
        self.levels.remove(name);
        self.values.insert(name.to_owned(), value.to_f64());
        self
    }

    /// Sets the factor `name` to the level `label`, which may be the reference level.
    #[must_use]
    pub fn with_level(mut self, name: &str, label: impl ToString) -> Self {
        self.values.remove(name);
        self.levels.insert(name.to_owned(), label.to_string());
        self
    }

    /// Sets the stratum, which a stratified Cox model requires.
    #[must_use]
    pub fn with_stratum(mut self, label: impl ToString) -> Self {
        self.stratum = Some(label.to_string());
        self
    }

    /// Sets the offset, which a model fitted with an offset requires.
    #[must_use]
    pub fn with_offset(mut self, offset: f64) -> Self {
        self.offset = Some(offset);
        self
    }

    /// The stratum as a one-row grouping.
    pub(crate) fn to_strata(&self) -> Option<Groups> {
        self.stratum.as_ref().map(|label| Groups::new("stratum", [label]))
    }

    /// This patient with the basis of each spline of `schema` whose variable it has.
    pub(crate) fn expand_splines(&self, schema: &DesignSchema) -> Result<Self> {
        let mut patient = self.clone();
        for (name, knots) in schema.splines() {
            let Some(&value) = self.values.get(name) else { continue };
            let basis = Design::new(1).with_spline(name, [value], knots)?;
            patient.values.extend(
                basis.names().iter().cloned().zip(basis.columns().iter().map(|column| column[0])),
            );
        }
        Ok(patient)
    }

    /// The one-row design with the columns `column_names`. `check_design` is the predictor's
    /// validation, which rejects an unknown level of a fitted factor.
    pub(crate) fn encode_design(
        &self,
        column_names: &[String],
        check_design: impl Fn(&Design) -> Result<()>,
    ) -> Result<Design> {
        let mut terms = Vec::with_capacity(column_names.len());
        for name in column_names {
            let values = Values::from([self.evaluate_column(name)?]);
            terms.push((Term::new(name), vec![(name.clone(), values)]));
        }
        let mut design = Design::new(1).with_terms(terms)?;
        if let Some(offset) = self.offset {
            design = design.with_offset([offset])?;
        }
        check_design(&design)?;

        let components = Vec::from_iter(column_names.iter().flat_map(|n| split_interaction(n)));
        for (factor, label) in &self.levels {
            // A one-level factor adds a label to validate, and no column.
            let check_label = |label: &str| {
                check_design(&design.clone().with_factor(&Groups::new(factor, [label]), 0)?)
            };
            check_label(label)?;
            let indicator_labels =
                Vec::from_iter(components.iter().filter_map(|name| parse_label(name, factor)));
            // Without stored levels, a misspelt label is indistinguishable from the reference.
            if !indicator_labels.is_empty()
                && !indicator_labels.contains(&label.as_str())
                && check_label(SENTINEL_LABEL).is_ok()
            {
                let problem =
                    format!("the model stores no levels, and has no column for `{label}`");
                return Err(Error::data(problem).in_column(factor).remedy(
                    "For the reference level, set each indicator column to 0 with \
                     `Patient::with_value`",
                ));
            }
        }
        Ok(design)
    }

    /// The value of the design column `name`: the product of its components.
    fn evaluate_column(&self, name: &str) -> Result<f64> {
        if let Some(&value) = self.values.get(name) {
            return Ok(value);
        }
        split_interaction(name).map(|component| self.evaluate_component(component)).product()
    }

    /// The value of `name`, which is a numeric covariate or an indicator `factor[label]`.
    fn evaluate_component(&self, name: &str) -> Result<f64> {
        let find_indicator = || {
            self.levels.iter().find_map(|(factor, label)| {
                parse_label(name, factor).map(|indicator_label| f64::from(indicator_label == label))
            })
        };
        self.values.get(name).copied().or_else(find_indicator).ok_or_else(|| {
            match name.split_once('[') {
                Some((factor, _)) => Error::data("the patient has no level for this factor")
                    .in_column(factor)
                    .remedy("Set it with `Patient::with_level`"),
                None => Error::data("the patient has no value for this numeric covariate")
                    .in_column(name)
                    .remedy("Set it with `Patient::with_value`"),
            }
        })
    }
}

/// The label in `column_name`, if that has the form `factor[label]`.
fn parse_label<'a>(column_name: &'a str, factor: &str) -> Option<&'a str> {
    column_name.strip_prefix(factor)?.strip_prefix('[')?.strip_suffix(']')
}

/// Splits `column_name` at each `:` that is outside a bracketed label.
fn split_interaction(column_name: &str) -> impl Iterator<Item = &str> {
    let mut is_in_label = false;
    let mut previous = ' ';
    // A label may contain unbalanced brackets, as `(50,60]` does, so only `]:` ends it.
    column_name.split(move |character| {
        let is_separator = character == ':' && (!is_in_label || previous == ']');
        is_in_label = !is_separator && (is_in_label || character == '[');
        previous = character;
        is_separator
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn splits_interaction_outside_labels() {
        let components = Vec::from_iter(split_interaction("age[(50,60]]:visit[09:00]:dose"));
        assert_eq!(components, ["age[(50,60]]", "visit[09:00]", "dose"]);
    }
}
