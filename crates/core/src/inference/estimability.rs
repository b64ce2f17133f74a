//! Decides whether a linear combination of parameters is estimable in a fit with aliased columns.
//!
//! It is if it is orthogonal to the null space of the information with those columns restored. That
//! holds for any model, so it covers aliasing with strata, risk sets and thresholds.

use super::regression::Regression;
use crate::{
    kernel::dot,
    model::{Parameter, map_parameter_values},
};

/// The largest component along a null vector, relative to the largest weight, that counts as 0.
const RELATIVE_TOLERANCE: f64 = 1e-6;

/// The linear relations between the aliased and the fitted parameters, in the solver's units.
#[derive(Default)]
pub(crate) struct Estimability {
    /// The fitted and the aliased parameters. It is empty if none is aliased.
    parameters: Vec<Parameter>,
    fitted_indices: Vec<usize>,
    /// The index of each aliased parameter, with its regression on the fitted ones.
    aliases: Vec<(usize, Vec<f64>)>,
}

impl Estimability {
    pub(crate) fn new(fit: &Regression) -> Self {
        if fit.aliased.is_empty() {
            return Self::default();
        }
        let ranges = fit.terms().iter().map(|&term| fit.design().terms()[term].1.clone());
        let mut columns = Vec::from_iter(ranges.flatten());
        columns.sort_unstable();
        let model = fit.model.with_columns(&columns);
        let parameters = model.parameters().to_vec();
        let theta = map_parameter_values(fit.parameters(), fit.theta(), &parameters);
        let information = model.evaluate(&theta).information;
        let (fitted_indices, aliased_indices): (Vec<usize>, Vec<usize>) = (0..parameters.len())
            .partition(|&j| parameters[j].column().is_none_or(|c| fit.columns().contains(&c)));
        let inverse = information.select_submatrix_unchecked(&fitted_indices).invert();
        let regress = |index: usize| {
            let products = Vec::from_iter(fitted_indices.iter().map(|&j| information[(j, index)]));
            (index, inverse.multiply_vector(&products))
        };
        let aliases = aliased_indices.into_iter().map(regress).collect();
        Self { parameters, fitted_indices, aliases }
    }

    /// The name of an aliased parameter on which the combination with these weights depends.
    pub(crate) fn find_required_alias(
        &self,
        get_weight: impl Fn(&Parameter) -> f64,
    ) -> Option<&str> {
        let mut weights = vec![0.0; self.parameters.len()];
        for parameter in &self.parameters {
            let weight = get_weight(parameter);
            // A constant column has a scale of 0, so its weight would vanish in the solver's units.
            if weight != 0.0 && parameter.combination.iter().all(|&(_, factor)| factor == 0.0) {
                return Some(&parameter.name);
            }
            for &(j, factor) in &parameter.combination {
                weights[j] += weight * factor;
            }
        }
        let tolerance = RELATIVE_TOLERANCE * weights.iter().fold(0.0, |max, w| w.abs().max(max));
        let fitted_weights = Vec::from_iter(self.fitted_indices.iter().map(|&j| weights[j]));
        let (index, _) = self.aliases.iter().find(|(index, slopes)| {
            let residual = weights[*index] - dot(slopes, &fitted_weights);
            residual.is_nan() || residual.abs() > tolerance
        })?;
        Some(&self.parameters[*index].name)
    }
}
