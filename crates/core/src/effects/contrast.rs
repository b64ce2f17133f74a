//! The effect of a change in the columns of a design.

use super::{
    model::Effects,
    table::{Effect, EffectScale},
};
use crate::{
    error::{Error, Result},
    inference::Estimability,
    model::{Parameter, Role},
    options::Limits,
    regression_report::Style,
};

/// Evaluates changes in the columns of one fit's design.
pub struct ContrastEvaluator<'a> {
    fit: &'a dyn Effects,
    style: Style,
    estimability: Estimability,
}

impl<'a> ContrastEvaluator<'a> {
    /// The evaluator of `fit`.
    pub fn new(fit: &'a dyn Effects) -> Self {
        let estimability = Estimability::new(fit.base_regression());
        Self { fit, style: fit.build_effect_style(), estimability }
    }

    /// The equations in which `changes` have an effect of their own, or `[None]` if it is common.
    fn list_equations(&self, changes: &[f64]) -> Vec<Option<usize>> {
        let is_specific = |parameter: &Parameter| {
            matches!(parameter.role, Role::Slope { predictor: Some(_), .. })
                && get_weight(parameter, changes, None) != 0.0
        };
        let equation_count = self.style.equations.len();
        match equation_count > 0 && self.fit.base_regression().parameters().iter().any(is_specific)
        {
            true => (0..equation_count).map(Some).collect(),
            false => vec![None],
        }
    }

    /// Checks that the data determine the effect of `changes`, which has one value for each leading
    /// column of the design.
    ///
    /// # Errors
    /// If the effect, which is named `label`, depends on an aliased column.
    pub fn check_estimable(&self, label: &str, changes: &[f64]) -> Result<()> {
        for equation in self.list_equations(changes) {
            let get_weight = |parameter: &Parameter| get_weight(parameter, changes, equation);
            if let Some(name) = self.estimability.find_required_alias(get_weight) {
                return Err(Error::data(format!(
                    "`{label}` is not estimable: it depends on `{name}`, which is aliased"
                ))
                .remedy("Merge levels that do not occur together, or remove the aliased term"));
            }
        }
        Ok(())
    }

    /// The effect on the linear predictor of adding `changes` to the design's leading columns. If
    /// it differs between equations, there is one for each, with its heading before `label`.
    ///
    /// # Errors
    /// As [`check_estimable`](Self::check_estimable), or if a change is not finite.
    pub fn evaluate(&self, label: &str, changes: &[f64]) -> Result<Vec<Effect>> {
        self.check_estimable(label, changes)?;
        let regression = self.fit.base_regression();
        let estimate = self.fit.to_estimate();
        let scale = EffectScale::from_ratio(self.style.ratio);
        let has_profile =
            self.fit.has_base_estimate() && regression.options().limits == Limits::Profile;
        let evaluate_equation = |equation: Option<usize>| {
            let parameters = regression.parameters().iter();
            let weights = Vec::from_iter(
                parameters.map(|parameter| get_weight(parameter, changes, equation)),
            );
            let label = match equation {
                Some(index) => format!("{}: {label}", self.style.equations[index]),
                None => label.to_owned(),
            };
            let mut effect = Effect::new(label, estimate.compute_contrast(&weights)?, scale);
            effect.profile_limits =
                has_profile.then(|| regression.compute_interval_unchecked(&weights));
            Ok(effect)
        };
        self.list_equations(changes).into_iter().map(evaluate_equation).collect()
    }
}

/// The change in the column that `parameter` multiplies, if it is a slope of `equation`.
fn get_weight(parameter: &Parameter, changes: &[f64], equation: Option<usize>) -> f64 {
    match parameter.role {
        Role::Slope { predictor: Some(index), .. } if equation.is_some_and(|k| k != index) => 0.0,
        Role::Slope { column, .. } => changes.get(column).copied().unwrap_or(0.0),
        Role::Intercept(_) | Role::Ancillary(_) => 0.0,
    }
}
