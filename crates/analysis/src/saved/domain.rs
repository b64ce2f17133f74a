//! The rows for which a model's prediction is estimable, and those far outside its data.

use std::collections::{BTreeMap, HashMap, HashSet};

use clinfit_core::{
    Design, Groups, Result, kernel::axpy, partition::Totals, report::format_number,
};
use serde::{Deserialize, Serialize};

use super::alias_query::{AliasQuery, AliasStatistic};

/// A regressor is omitted if it contributes at most this fraction of an aliased column's magnitude.
const NEGLIGIBLE_SLOPE_RATIO: f64 = 1e-10;
/// The margin that is added to the largest residual, relative to the aliased column's magnitude.
const RELATIVE_ALIAS_TOLERANCE: f64 = 1e-7;
/// The lower bound of `Alias::tolerance`.
const MIN_ALIAS_TOLERANCE: f64 = 1e-12;

/// The linear relation that an aliased column had with the fitted columns. A new row is estimable
/// only if it has the same relation.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
struct Alias {
    column: String,
    /// Each fitted column that it depends on, with its slope.
    slopes: Vec<(String, f64)>,
    /// The intercept in each stratum, or in `all`.
    intercepts: Vec<(String, f64)>,
    /// The largest residual that still counts as 0.
    tolerance: f64,
}

/// The ranges and linear dependencies of the covariates in the fitted data.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct CovariateDomain {
    aliases: Vec<Alias>,
    /// For each numeric covariate, the bounds outside which a value is far from the fitted ones.
    bounds: Vec<(String, [f64; 2])>,
}

/// Why a row's prediction is blank or extrapolated.
#[derive(Debug, Clone, PartialEq)]
pub(super) struct RowNote {
    pub(super) text: String,
    /// Whether the prediction is withheld.
    pub(super) is_blank: bool,
}

impl CovariateDomain {
    /// The domain of a fit on `design`. `columns` are those of its terms, which include `aliased`.
    pub(super) fn new(
        design: &Design,
        strata: Option<&Groups>,
        columns: &[String],
        aliased: &[String],
    ) -> Result<Self> {
        let numeric_terms = design
            .terms()
            .iter()
            .filter(|(term, _)| term.variables.len() == 1 && term.levels.is_none());
        let column_set = HashSet::<&String>::from_iter(columns);
        let mut bounds = Vec::new();
        // The first column of a spline is the covariate itself.
        for column in numeric_terms.map(|(_, range)| range.start) {
            let name = &design.names()[column];
            let statistics = design.column_statistics()[column];
            let margin = 0.5 * (statistics.max - statistics.min);
            if margin > 0.0 && column_set.contains(name) {
                // The extremes are patients' values, so the bounds are rounded outwards.
                let unit = 10_f64.powf(margin.log10().floor());
                let low = ((statistics.min - margin) / unit).floor() * unit;
                bounds
                    .push((name.clone(), [low, ((statistics.max + margin) / unit).ceil() * unit]));
            }
        }
        let mut fitted = columns.to_vec();
        fitted.retain(|name| !aliased.contains(name));
        let aliases = match aliased {
            [] => Vec::new(),
            _ => regress_aliased_columns(design, strata, &fitted, aliased)?,
        };
        Ok(Self { aliases, bounds })
    }

    /// Whether it records which rows are estimable. A file of format version 1 does not.
    pub(super) fn has_aliases(&self) -> bool {
        !self.aliases.is_empty()
    }

    /// Removes the values that belong to any stratum but these.
    pub(super) fn retain_strata(&mut self, labels: &[&str]) {
        let labels = HashSet::<&str>::from_iter(labels.iter().copied());
        for alias in &mut self.aliases {
            alias.intercepts.retain(|(label, _)| label == "all" || labels.contains(&**label));
        }
    }

    /// The index and the note of each row of `design` that is not estimable or is far outside the
    /// fitted range, ascending. `is_ratio` is whether the prediction compares with a row of zeros.
    pub(super) fn annotate_rows(
        &self,
        design: &Design,
        strata: Option<&Groups>,
        is_ratio: bool,
    ) -> Result<Vec<(usize, RowNote)>> {
        let get_column = |name: &String| Ok(design.find_columns(std::slice::from_ref(name))?[0]);
        let mut notes = BTreeMap::new();
        let bounded_names = Vec::from_iter(self.bounds.iter().map(|(name, _)| name.clone()));
        for ((name, [low, high]), values) in
            self.bounds.iter().zip(design.find_columns(&bounded_names)?)
        {
            for (row, &value) in values.iter().enumerate().filter(|(_, x)| *x < low || *x > high) {
                let name = name.strip_suffix("[1]").unwrap_or(name);
                let text =
                    format!("{name} = {} is far outside the fitted range", format_number(value));
                notes.entry(row).or_insert(RowNote { text, is_blank: false });
            }
        }
        for alias in &self.aliases {
            let mut residuals = get_column(&alias.column)?.to_vec();
            for (name, slope) in &alias.slopes {
                axpy(-slope, get_column(name)?, &mut residuals);
            }
            let intercepts: HashMap<&str, f64> =
                alias.intercepts.iter().map(|(label, value)| (&**label, *value)).collect();
            for (row, residual) in residuals.into_iter().enumerate() {
                let label =
                    strata.map_or("all", |strata| &strata.labels()[strata.codes()[row] as usize]);
                let intercept = intercepts.get(label).filter(|_| !is_ratio).unwrap_or(&0.0);
                if (residual - intercept).abs() > alias.tolerance {
                    let text =
                        format!("not estimable: the fit could not estimate `{}`", alias.column);
                    notes.insert(row, RowNote { text, is_blank: true });
                }
            }
        }
        Ok(notes.into_iter().collect())
    }
}

/// Regresses each aliased column on the fitted ones, with an intercept for each stratum.
fn regress_aliased_columns(
    design: &Design,
    strata: Option<&Groups>,
    fitted: &[String],
    aliased: &[String],
) -> Result<Vec<Alias>> {
    let names = [fitted, aliased].concat();
    let evaluate_query = |statistic: AliasStatistic, values: &[f64]| {
        let query = AliasQuery { statistic, columns: names.clone() };
        if design.is_partitioned() {
            design.reduce(&query, values)
        } else {
            query.evaluate(design, strata, values)
        }
    };
    let labels = strata.map_or_else(|| vec!["all".to_owned()], |strata| strata.labels().to_vec());
    let Totals { sums, maxima: magnitudes, .. } = evaluate_query(AliasStatistic::Sums, &[])?;
    let (counts, sums) = sums.split_at(labels.len());
    let means = Vec::from_iter(
        sums.iter().zip(counts.iter().cycle()).map(|(sum, count)| sum / count.max(1.0)),
    );
    let get_means = |column: usize| &means[column * labels.len()..][..labels.len()];
    let centred = evaluate_query(AliasStatistic::CentredProducts, &means)?;
    let products = centred.get_symmetric_matrix(names.len());
    // Without an intercept in the model, the fitted columns can be dependent once they are centred.
    let regressors =
        products.find_independent_columns(&Vec::from_iter(0..fitted.len()), &products.diagonal());
    let factor = products.select_submatrix_unchecked(&regressors).cholesky();
    let mut aliases = Vec::new();
    let mut arguments = means.clone();
    for (column, name) in (fitted.len()..).zip(aliased) {
        let right_side = Vec::from_iter(regressors.iter().map(|&j| products[(j, column)]));
        let solution = factor.as_ref().map(|factor| factor.solve(&right_side)).unwrap_or_default();
        let mut residual_weights = vec![0.0; names.len()];
        residual_weights[column] = 1.0;
        let mut intercepts = get_means(column).to_vec();
        let mut slopes = Vec::new();
        for (&j, slope) in regressors.iter().zip(solution) {
            if (slope * centred.maxima[j]).abs() > NEGLIGIBLE_SLOPE_RATIO * magnitudes[column] {
                residual_weights[j] = -slope;
                axpy(-slope, get_means(j), &mut intercepts);
                slopes.push((fitted[j].clone(), slope));
            }
        }
        arguments.extend(residual_weights);
        let intercepts = labels.iter().cloned().zip(intercepts).collect();
        let tolerance = RELATIVE_ALIAS_TOLERANCE * magnitudes[column];
        aliases.push(Alias { column: name.clone(), slopes, intercepts, tolerance });
    }
    let max_residuals = evaluate_query(AliasStatistic::Residuals, &arguments)?.maxima;
    for (alias, max_residual) in aliases.iter_mut().zip(max_residuals) {
        // A power of ten, which is no patient's value. Every fitted row is within it.
        let tolerance = (max_residual + alias.tolerance).max(MIN_ALIAS_TOLERANCE);
        alias.tolerance = 10_f64.powf(tolerance.log10().ceil());
    }
    Ok(aliases)
}
