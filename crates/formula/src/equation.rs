//! The columns of a design as expressions in R's notation, for a printed model equation.

use crate::{
    expr::Expr,
    recipe::{Covariate, Encoding, Recipe, compute_cartesian_product},
    syntax::NodeKind,
    value_format::parse_number,
};

/// How the columns of a design follow from the variables of a frame.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct DesignExpressions {
    /// The name and the expression of each nonlinear column of a spline, which `columns` refer to.
    pub splines: Vec<(String, String)>,
    /// The name and the expression of each column. An expression can be a factor of a product.
    pub columns: Vec<(String, String)>,
    /// The expression of each offset.
    pub offsets: Vec<String>,
    /// The expressions of the strata.
    pub stratifiers: Vec<String>,
}

/// `value` to ten significant digits, without an exponent.
pub fn format_constant(value: f64) -> String {
    (format!("{value:.9e}").parse().unwrap_or(value) + 0.0).to_string()
}

/// `expression`, in parentheses unless it is a name or a call.
fn format_operand(expression: &Expr) -> String {
    match expression.node().kind {
        NodeKind::Name(_) | NodeKind::Call(..) => expression.to_string(),
        _ => format!("({expression})"),
    }
}

/// The indicator of each of `levels` of `operand`.
fn format_indicators(operand: &str, levels: &[String]) -> Vec<String> {
    let is_numeric = levels.iter().all(|level| parse_number(level).is_some());
    let is_logical = levels.iter().all(|level| ["TRUE", "FALSE"].contains(&&*level.to_uppercase()));
    let format_indicator = |level: &String| match (is_numeric, is_logical) {
        (true, _) => format!("({operand} == {level})"),
        (_, true) => format!("({operand} == {})", level.to_uppercase()),
        _ => format!("({operand} == \"{}\")", level.replace('\\', "\\\\").replace('"', "\\\"")),
    };
    levels.iter().map(format_indicator).collect()
}

/// The nonlinear columns of a restricted cubic spline of `operand`, as `core::spline` computes them.
fn format_spline_columns(operand: &str, knots: &[f64]) -> Vec<String> {
    let [leading_knots @ .., penultimate, last] = knots else { return Vec::new() };
    let format_cube = |knot: f64| {
        let operator = if knot < 0.0 { '+' } else { '-' };
        format!("pmax({operand} {operator} {}, 0)^3", format_constant(knot.abs()))
    };
    let format_column = |&knot: &f64| {
        format!(
            "({} - {} * {} + {} * {}) / {}",
            format_cube(knot),
            format_constant((last - knot) / (last - penultimate)),
            format_cube(*penultimate),
            format_constant((penultimate - knot) / (last - penultimate)),
            format_cube(*last),
            format_constant((last - knots[0]).powi(2)),
        )
    };
    leading_knots.iter().map(format_column).collect()
}

impl Recipe {
    /// The expression of each column and offset. Each is valid in R and in [`Expr::parse`].
    pub fn format_expressions(&self) -> DesignExpressions {
        let data = &self.0;
        let mut splines = Vec::new();
        let format_basis = |covariate: &Covariate| {
            let operand = format_operand(&covariate.expression);
            match &covariate.encoding {
                Encoding::Number => vec![operand],
                Encoding::Date => vec![format!("as.numeric({})", covariate.expression)],
                Encoding::Factor { levels, .. } => format_indicators(&operand, levels),
                Encoding::Spline { knots } => {
                    let mut basis = vec![operand.clone()];
                    for expression in format_spline_columns(&operand, knots) {
                        let name = format!("spline_{}", splines.len() + 1);
                        basis.push(name.clone());
                        splines.push((name, expression));
                    }
                    basis
                }
            }
        };
        let bases = Vec::from_iter(data.covariates.iter().map(format_basis));
        let mut expressions = Vec::new();
        for components in &data.terms {
            let factors = components.iter().map(|&component| {
                let basis = &bases[component.covariate];
                data.iter_basis_indices(component).map(|index| basis[index].clone()).collect()
            });
            let products = compute_cartesian_product::<String>(factors);
            expressions.extend(products.iter().map(|factors| factors.join(" * ")));
        }
        let stratifiers = data.stratifiers().iter();
        DesignExpressions {
            splines,
            columns: self.column_names().into_iter().zip(expressions).collect(),
            offsets: data.offsets.iter().map(format_operand).collect(),
            stratifiers: stratifiers.map(|stratifier| stratifier.expression.to_string()).collect(),
        }
    }
}
