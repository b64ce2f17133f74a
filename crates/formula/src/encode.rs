//! Encodes covariates as design columns under a recipe. Fitting and prediction share this code, so
//! their designs are bit-identical.

use clinfit_core::{
    Design, Groups, Levels, Result, Term, Values,
    kernel::{map_items, mask_value, zeros},
    spline,
};

use crate::{
    expr::TimeFunction,
    recipe::{Covariate, Encoding, RecipeData, TermComponent, compute_cartesian_product},
    rows::{EvaluatedExpr, RowSelection},
};

/// A `tt(x, EXPR)` term: each column of `x`, to be multiplied by a function of time.
#[derive(Debug, Clone)]
pub struct TimeTerm {
    /// The term, named as `tt(x, log(t))`. It contains the term `x`.
    pub term: Term,
    /// The values of `x`, under the names of the coefficients, such as `tt(stage[II], log(t))`.
    pub columns: Vec<(String, Values)>,
    /// The name that each column has as an ordinary covariate, such as `stage[II]`.
    pub covariates: Vec<String>,
    /// The function of time.
    pub function: TimeFunction,
}

/// The values of a covariate.
pub(crate) enum CovariateInput {
    /// Numeric values for every row of the frame.
    Numbers(Values),
    /// The level of each used row.
    Levels(Groups),
}

/// A factor of a design column. An indicator is materialised only when a term needs it.
#[derive(Clone, Copy)]
enum BasisColumn<'a> {
    Numbers(&'a Values),
    Indicator(&'a Groups, usize),
}

enum EncodedCovariate {
    Numbers(Vec<Values>),
    Levels(Groups),
}

/// The element-wise product of `factors`.
fn multiply_columns(factors: &[BasisColumn], row_count: usize) -> Values {
    let mut values = zeros(row_count);
    values.fill(1.0);
    for factor in factors {
        match *factor {
            BasisColumn::Numbers(multipliers) => {
                for (value, multiplier) in values.iter_mut().zip(multipliers.iter()) {
                    *value *= multiplier;
                }
            }
            BasisColumn::Indicator(groups, level) => {
                for (value, &code) in values.iter_mut().zip(groups.codes()) {
                    *value = mask_value(code as usize == level, *value);
                }
            }
        }
    }
    values.into()
}

fn encode_covariate(
    input: CovariateInput,
    covariate: &Covariate,
    rows: &RowSelection,
) -> EncodedCovariate {
    match (input, &covariate.encoding) {
        (CovariateInput::Levels(groups), _) => EncodedCovariate::Levels(groups),
        (CovariateInput::Numbers(values), Encoding::Spline { knots }) => {
            EncodedCovariate::Numbers(spline::compute_basis(&rows.select_values(&values), knots))
        }
        (CovariateInput::Numbers(values), _) => {
            EncodedCovariate::Numbers(vec![rows.select_values(&values)])
        }
    }
}

impl RecipeData {
    fn build_term(&self, components: &[TermComponent]) -> Term {
        let variables: Vec<_> = components
            .iter()
            .map(|component| self.covariates[component.covariate].name.clone())
            .collect();
        let levels = match (components, &self.covariates[components[0].covariate].encoding) {
            ([component], Encoding::Factor { levels, reference }) => Some(Levels {
                labels: levels.clone(),
                reference: (!component.all_levels).then_some(*reference),
            }),
            _ => None,
        };
        let iter_covariates =
            || components.iter().map(|component| &self.covariates[component.covariate]);
        let knots = iter_covariates().find_map(|covariate| match &covariate.encoding {
            Encoding::Spline { knots } => Some(knots.clone()),
            _ => None,
        });
        let source_columns =
            iter_covariates().flat_map(|covariate| covariate.expression.variables()).collect();
        Term { name: variables.join(":"), variables, levels, knots, source_columns }
    }

    fn build_columns(
        &self,
        components: &[TermComponent],
        encoded_covariates: &[EncodedCovariate],
        row_count: usize,
    ) -> Vec<Values> {
        if let &[component] = components {
            return match &encoded_covariates[component.covariate] {
                EncodedCovariate::Numbers(columns) => columns.clone(),
                EncodedCovariate::Levels(groups) => {
                    groups.build_indicators(self.iter_basis_indices(component))
                }
            };
        }
        let list_basis_columns = |&component: &TermComponent| {
            let get_basis_column = |index: usize| match &encoded_covariates[component.covariate] {
                EncodedCovariate::Numbers(columns) => BasisColumn::Numbers(&columns[index]),
                EncodedCovariate::Levels(groups) => BasisColumn::Indicator(groups, index),
            };
            self.iter_basis_indices(component).map(get_basis_column).collect()
        };
        let products = compute_cartesian_product(components.iter().map(list_basis_columns));
        map_items(&products, 4 * products.len() * row_count, |factors| {
            multiply_columns(factors, row_count)
        })
    }

    /// Builds the design and the `tt()` terms from `inputs`, one for each covariate.
    pub(crate) fn build_design(
        &self,
        inputs: Vec<CovariateInput>,
        rows: &RowSelection,
        column_limit: usize,
    ) -> Result<(Design, Vec<TimeTerm>)> {
        let row_count = rows.used_count();
        self.check_size(row_count, column_limit)?;
        let cost = inputs.len() * rows.estimate_copy_cost();
        let encoded_covariates =
            map_items(inputs.into_iter().zip(&self.covariates), cost, |(input, covariate)| {
                encode_covariate(input, covariate, rows)
            });
        let terms = self.terms.iter().map(|components| {
            let columns = self.build_columns(components, &encoded_covariates, row_count);
            (
                self.build_term(components),
                self.format_column_names(components).into_iter().zip(columns).collect(),
            )
        });
        let design = Design::new(row_count)
            .with_terms(terms)
            .map_err(|error| error.map_locations(|index| rows.locate_row(index)))?;
        let time_terms = self.time_terms.iter().zip(self.iter_time_components()).map(
            |(time_term, component)| {
                self.build_time_term(component, &time_term.function, &encoded_covariates, row_count)
            },
        );
        let design = if self.intercept { design } else { design.without_intercept() };
        Ok((design, time_terms.collect()))
    }

    fn build_time_term(
        &self,
        component: TermComponent,
        function: &TimeFunction,
        encoded_covariates: &[EncodedCovariate],
        row_count: usize,
    ) -> TimeTerm {
        let mut term = self.build_term(&[component]);
        term.name = function.format_term_name(&term.name);
        term.variables.push(term.name.clone());
        let covariates = self.format_column_names(&[component]);
        let names = covariates.iter().map(|name| function.format_term_name(name));
        let columns =
            names.zip(self.build_columns(&[component], encoded_covariates, row_count)).collect();
        TimeTerm { term, columns, covariates, function: function.clone() }
    }
}

/// The sum of `offsets` in each used row, or `None` if there are no offsets.
pub(crate) fn sum_offsets(
    offsets: &[EvaluatedExpr],
    rows: &RowSelection,
) -> Result<Option<Values>> {
    offsets.iter().try_fold(None, |total: Option<Values>, source| {
        let values = rows.select_values(source.require_values()?);
        let add_values =
            |total: Values| total.iter().zip(values.iter()).map(|(a, b)| a + b).collect();
        Ok(Some(total.map_or_else(|| values.clone(), add_values)))
    })
}

/// One group for each observed combination of `groupings`, or `None` if it is empty.
pub(crate) fn cross_groupings(groupings: Vec<Groups>) -> Result<Option<Groups>> {
    let mut groupings = groupings.into_iter();
    let first = groupings.next();
    first
        .map(|first| groupings.try_fold(first, |combined, next| combined.cross_with(&next)))
        .transpose()
}
