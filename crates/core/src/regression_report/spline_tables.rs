//! The tables of a spline: its knots, its test of nonlinearity, and its ratios between quartiles.
//! The coefficient of a single basis column has no interpretation.

use super::coefficient_tables::Presentation;
use crate::{
    data::Design,
    estimate::{Estimate, Interval},
    kernel::{Values, argsort},
    number_format::{Format, format_number},
    report::{Field, Table},
    row,
    spline::compute_basis,
};

/// The position of one coefficient of a spline.
struct SplineCoefficient {
    equation: Option<usize>,
    /// The index of its column within the spline basis.
    basis_index: usize,
    /// Its index in the [`Estimate`].
    estimate_index: usize,
}

/// The value of `x` at each zero-based rank, with each value repeated by its frequency.
fn select_order_statistics(x: &[f64], frequencies: Option<&Values>, ranks: &[f64]) -> Vec<f64> {
    let order = argsort(x);
    let mut total = 0.0;
    let cumulative_counts = Vec::from_iter(order.iter().map(|&row| {
        total += frequencies.map_or(1.0, |counts| counts[row as usize]);
        total
    }));
    let get_value = |&rank: &f64| {
        let position = cumulative_counts.partition_point(|&count| count <= rank);
        x[order[position.min(order.len() - 1)] as usize]
    };
    ranks.iter().map(get_value).collect()
}

/// The three quartiles of `column` (R's type 7). A value repeated within a subject counts once.
fn compute_quartiles(design: &Design, column: usize) -> [f64; 3] {
    let x = &design.columns()[column];
    let counts = design.count_distinct_rows(|row| x[row].to_bits());
    let total: f64 = match &counts {
        Some(counts) if !design.is_partitioned() => counts.iter().sum(),
        _ => design.count_observations(),
    };
    let positions = [0.25, 0.5, 0.75].map(|probability| (total - 1.0) * probability);
    let ranks = positions.map(|position| [position.floor(), position.ceil()]).concat();
    let values = match design.is_partitioned() {
        true => design.find_order_statistics(column, &ranks).unwrap_or(vec![f64::NAN; ranks.len()]),
        false => select_order_statistics(x, counts.as_ref(), &ranks),
    };
    [0, 1, 2].map(|k| values[2 * k] + positions[k].fract() * (values[2 * k + 1] - values[2 * k]))
}

/// The tables `splines` and `spline_ratios`, if the model has a spline. `compute_limits` gives the
/// interval of a linear combination of `estimate`.
#[doc(hidden)]
pub fn tabulate_splines(
    presentation: &Presentation,
    estimate: &Estimate,
    compute_limits: impl Fn(&[f64]) -> Interval,
) -> Vec<Table> {
    let design = presentation.design;
    let mut tests = Table::new("splines", "Splines: Wald tests of nonlinearity")
        .field("term", "", Format::Label)
        .field("knots", "Knots", Format::Label)
        .field("statistic", "Chi-square", Format::Fixed(4))
        .field("df", "df", Format::Plain)
        .field("p_value", "p", Format::P);
    let title = format!("Splines: effects between quartiles, with {}", presentation.interval);
    let ratios = Table::new("spline_ratios", title)
        .with_hidden_fields(&["key"])
        .field("term", "", Format::Label)
        .field("from", "From", Format::Plain)
        .field("to", "To", Format::Plain);
    let mut ratios = match presentation.ratio {
        Some(ratio) => ratios
            .with_hidden_fields(&["estimate", "std_error", "conf_low", "conf_high"])
            .with_ratio_fields(ratio.abbreviation(), presentation.interval_method),
        None => ratios
            .field("estimate", "Estimate", Format::Decimals(3))
            .with_error_fields(Format::Decimals(3), presentation.interval_method),
    };
    let mut notes = Vec::new();
    for &(term_index, _) in &presentation.terms {
        let (term, columns) = &design.terms()[term_index];
        let Some(knots) = &term.knots else { continue };
        let knot_list = Vec::from_iter(knots.iter().map(|&knot| format_number(knot))).join(", ");
        let list_others = || {
            let others = presentation.terms.iter().filter(|&&(index, _)| index != term_index);
            others.map(|&(index, _)| &design.terms()[index])
        };
        if term.variables.len() > 1 {
            if !list_others().any(|(other, _)| other.knots.is_some() && term.contains(other)) {
                tests.push(row![&term.name, knot_list]);
                notes.push(Some("not tested: add the spline's own term".to_owned()));
            }
            continue;
        }
        let slopes = Vec::from_iter(presentation.coefficients.iter().filter_map(|coefficient| {
            let column = coefficient.column.filter(|column| columns.contains(column))?;
            Some(SplineCoefficient {
                equation: coefficient.equation,
                basis_index: column - columns.start,
                estimate_index: estimate.find_coefficient(&coefficient.name).ok()?,
            })
        }));
        let nonlinear = Vec::from_iter(
            slopes.iter().filter(|slope| slope.basis_index > 0).map(|slope| slope.estimate_index),
        );
        let test = estimate.compute_wald_test_unchecked(&nonlinear);
        let name = presentation.append_condition(&term.name, term_index, false);
        tests.push(row![&name, knot_list, test.statistic, test.df, test.p_value]);
        // An interaction or a time-dependent term is a condition in `name`. Any other function of
        // the covariate would change between the quartiles too.
        let is_fitted = |column| presentation.coefficients.iter().any(|c| c.column == Some(column));
        let related_term = list_others().find(|(other, columns)| {
            other.shares_source(term)
                && !(other.contains(term) || other.is_time_dependent())
                && columns.clone().any(is_fitted)
        });
        notes.push(related_term.map(|(other, _)| {
            format!("no ratios: {} changes with the same covariate", other.name)
        }));
        if related_term.is_some() {
            continue;
        }

        let quartiles = compute_quartiles(design, columns.start);
        let basis = compute_basis(&quartiles.into(), knots);
        let mut equations = Vec::from_iter(slopes.iter().map(|slope| slope.equation));
        equations.sort_unstable();
        equations.dedup();
        for equation in equations {
            let heading = equation.and_then(|index| presentation.equations.get(index));
            let label =
                heading.map_or_else(|| name.clone(), |heading| format!("{heading}: {name}"));
            for (from, to, key) in [(0, 2, "Q1 to Q3"), (0, 1, "Q1 to Q2"), (1, 2, "Q2 to Q3")] {
                let mut weights = vec![0.0; estimate.values.len()];
                for slope in slopes.iter().filter(|slope| slope.equation == equation) {
                    let column = &basis[slope.basis_index];
                    weights[slope.estimate_index] = column[to] - column[from];
                }
                let effect = estimate.compute_contrast_unchecked(&weights);
                let Interval { low, high } = compute_limits(&weights);
                let names = row![format!("{label}, {key}"), &label, quartiles[from], quartiles[to]];
                let values = row![effect.estimate, effect.std_error, low, high];
                ratios.push([names, values, row![effect.ratio(), low.exp(), high.exp()]].concat());
            }
        }
    }
    if notes.iter().any(Option::is_some) {
        let mut notes = notes.into_iter();
        tests.append_field(Field::visible("note", "", Format::Label), |_| {
            notes.next().flatten().into()
        });
    }
    if tests.rows.is_empty() { Vec::new() } else { vec![ratios, tests] }
}
