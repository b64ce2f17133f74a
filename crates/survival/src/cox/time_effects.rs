//! The hazard ratio of a covariate over time, and the test that it is constant.

use clinfit_core::{
    Contrast, Error, Fit, Interval, Matrix, Result, Table, Test, Values,
    kernel::sum,
    report::{Format, UNITS_QUALIFIER, format_number, format_percent},
    row,
};

use super::{fit::CoxFit, time_term::TimeTerm};
use crate::outcome::check_query_times;

/// The maximum residual of a linear relation, relative to the range of its response.
const LINEARITY_TOLERANCE: f64 = 1e-9;

/// One coefficient's contribution to the effect of a covariate.
#[derive(Clone, Copy)]
struct Component<'a> {
    /// The index of the coefficient.
    index: usize,
    /// The change in its column for one unit of the covariate.
    slope: f64,
    /// The function of time that multiplies it, if any.
    time_term: Option<&'a TimeTerm>,
}

/// The slope of `y` on `x`, if `y` is a linear function of it.
fn find_linear_slope(x: &[f64], y: &[f64]) -> Option<f64> {
    let compute_distance = |row: &usize| (x[*row] - x[0]).abs();
    let farthest_row =
        (0..x.len()).max_by(|a, b| compute_distance(a).total_cmp(&compute_distance(b)))?;
    let y_difference = y[farthest_row] - y[0];
    let slope = y_difference / (x[farthest_row] - x[0]);
    let is_on_line = |(a, b): (&f64, &f64)| {
        (b - y[0] - slope * (a - x[0])).abs() <= LINEARITY_TOLERANCE * y_difference.abs()
    };
    (y_difference != 0.0 && x.iter().zip(y).all(is_on_line)).then_some(slope)
}

impl CoxFit {
    /// The name of each covariate column that has a fitted time-dependent coefficient.
    fn list_time_dependent_columns(&self) -> Vec<&String> {
        let mut columns = Vec::new();
        for term in &self.time_terms {
            for ((name, _), fixed_name) in term.columns.iter().zip(&term.fixed_names) {
                if self.estimate().names.contains(name) && !columns.contains(&fixed_name) {
                    columns.push(fixed_name);
                }
            }
        }
        columns
    }

    /// The time-dependent term of the covariate `column`, and the values of that column.
    fn find_time_dependent_column(&self, column: &str) -> Option<(&TimeTerm, &Values)> {
        self.time_terms.iter().find_map(|term| {
            let position = term.fixed_names.iter().position(|name| name == column)?;
            let name = std::slice::from_ref(&term.columns[position].0);
            Some((term, self.regression.design().find_columns(name).ok()?[0]))
        })
    }

    /// The fitted interactions with the covariate of `covariate_term`, if it has no main effect.
    fn list_nesting_terms(&self, covariate_term: &TimeTerm) -> Vec<usize> {
        let terms = self.regression.design().terms();
        let variable = &covariate_term.term.variables[0];
        let related = self.regression.terms().iter().copied().filter(|&index| {
            !terms[index].0.is_time_dependent() && terms[index].0.variables.contains(variable)
        });
        let related = Vec::from_iter(related);
        let has_plain_term = related.iter().any(|&index| terms[index].0.variables.len() == 1);
        if has_plain_term { Vec::new() } else { related }
    }

    /// The name and the coefficients of each effect of `column`: one, or one for each level of a
    /// factor that it is nested in, as in `x:sex`. It is `None` if the effects cannot be separated.
    fn list_effects<'a>(&'a self, column: &'a str) -> Option<Vec<(&'a str, Vec<Component<'a>>)>> {
        let design = self.regression.design();
        let (covariate_term, x) = self.find_time_dependent_column(column)?;
        let components = self.find_components(covariate_term, x)?;
        let nested_columns = match self.list_nesting_terms(covariate_term)[..] {
            [] => return Some(vec![(column, components)]),
            [term_index] => design.terms()[term_index].1.clone(),
            _ => return None,
        };
        let is_level_column = |&other: &usize| {
            let mut pairs = design.columns()[other].iter().zip(x.iter());
            pairs.all(|(level_column, covariate)| level_column == covariate || *level_column == 0.0)
        };
        let level_columns = Vec::from_iter(nested_columns.clone().filter(is_level_column));
        if level_columns.len() * covariate_term.columns.len() != nested_columns.len() {
            return None;
        }
        let create_effect = |level_column: usize| {
            let name = &design.names()[level_column];
            let plain = Component {
                index: self.estimate().find_coefficient(name).ok()?,
                slope: 1.0,
                time_term: None,
            };
            Some((name.as_str(), [&components[..], &[plain]].concat()))
        };
        level_columns.into_iter().map(create_effect).collect()
    }

    /// The coefficients whose columns are linear in the covariate `x` of `covariate_term`, whatever
    /// their names. It is `None` if a column depends on `x` nonlinearly.
    fn find_components(&self, covariate_term: &TimeTerm, x: &Values) -> Option<Vec<Component<'_>>> {
        let design = self.regression.design();
        let mut components = Vec::new();
        for (index, &other_column) in self.regression.columns().iter().enumerate() {
            let (term, term_columns) = &design.terms()[design.find_term_of_column(other_column)];
            let time_term = self.time_terms.iter().find(|candidate| candidate.name() == term.name);
            let is_interaction = time_term.is_none() && term.variables.len() > 1;
            let is_sibling = term.variables[0] == covariate_term.term.variables[0]
                || (term.levels.is_some() && design.columns()[term_columns.clone()].contains(x));
            let shares_source = term.shares_source(&covariate_term.term);
            match find_linear_slope(x, &design.columns()[other_column]) {
                Some(slope) => components.push(Component { index, slope, time_term }),
                None if term.knots.is_some() && shares_source => return None,
                // Another level of the factor, or an interaction at its reference, is held at 0.
                None if is_sibling || is_interaction || !shares_source => {}
                None => return None,
            }
        }
        Some(components)
    }

    /// The weight of each coefficient in the log hazard ratio of `components` at `time`.
    fn compute_effect_weights(&self, components: &[Component], time: f64) -> Result<Vec<f64>> {
        let mut weights = vec![0.0; self.estimate().values.len()];
        for &Component { index, slope, time_term } in components {
            weights[index] =
                slope * time_term.map_or(Ok(1.0), |term| Ok(term.evaluate_at(&[time])?[0]))?;
        }
        Ok(weights)
    }

    /// The log hazard ratio for one unit of `column` at `time`: its main-effect coefficient plus the
    /// coefficient of each time-dependent term times that term's function of time.
    ///
    /// # Errors
    /// If `column` is in no term of the model, another term depends on it nonlinearly, `time` is
    /// negative, or a function is not finite at `time`.
    pub fn estimate_effect_at(&self, column: &str, time: f64) -> Result<Contrast> {
        check_query_times(&[time])?;
        let effects = self
            .list_time_dependent_columns()
            .into_iter()
            .filter_map(|column| self.list_effects(column));
        if let Some((_, components)) = effects.flatten().find(|(name, _)| *name == column) {
            return Ok(self
                .estimate()
                .compute_contrast_unchecked(&self.compute_effect_weights(&components, time)?));
        }
        match self.find_time_dependent_column(column) {
            None => self.coefficient(column),
            Some(_) => Err(Error::option(format!("`{column}` has no single ratio for one unit"))
                .remedy("Use the same expression in tt() as in a plain term")),
        }
    }

    /// The table `time_ratios`: the hazard ratio of each time-dependent column at `times`. It is
    /// NaN for a column on which another term depends nonlinearly.
    ///
    /// # Errors
    /// If a time is negative, or a function is not finite at it.
    pub fn build_time_ratio_table(&self, times: &[f64]) -> Result<Table> {
        check_query_times(times)?;
        let options = self.regression.options();
        let title =
            format!("Hazard ratios over time, with {} limits", format_percent(options.confidence));
        let mut table = Table::new("time_ratios", title)
            .with_hidden_fields(&["key"])
            .field("term", "", Format::Label)
            .field("time", "Time", Format::Plain)
            .with_hidden_fields(&["estimate", "std_error"])
            .with_ratio_fields("HR", options.limits.into());
        let design = self.regression.design();
        let presentation = self.regression.to_presentation(&self.build_style());
        for column in self.list_time_dependent_columns() {
            let units = options.get_ratio_units(column);
            let effects = self.list_effects(column);
            let is_estimable = effects.is_some();
            let effects = effects.unwrap_or_else(|| vec![(column, Vec::new())]);
            let effect_times =
                effects.iter().flat_map(|effect| times.iter().map(move |&time| (effect, time)));
            for ((name, components), time) in effect_times {
                let mut label = (*name).to_owned();
                if units != 1.0 {
                    label += &format!("{UNITS_QUALIFIER}{}", format_number(units));
                }
                if let Some(index) = design.names().iter().position(|other| other == name) {
                    label = presentation.append_condition(
                        &label,
                        design.find_term_of_column(index),
                        true,
                    );
                }
                let weights = self.compute_effect_weights(components, time)?;
                let (effect, limits) = match is_estimable {
                    true => (
                        self.estimate().compute_contrast_unchecked(&weights),
                        self.regression.compute_interval_unchecked(&weights),
                    ),
                    false => (Contrast::new(f64::NAN, f64::NAN), Interval::UNKNOWN),
                };
                let to_ratio = |log_ratio: f64| (units * log_ratio).exp();
                let Interval { low, high } = limits.map(to_ratio);
                let names = row![format!("{name} at {}", format_number(time)), &label, time];
                let values =
                    row![effect.estimate, effect.std_error, to_ratio(effect.estimate), low, high];
                table.push([names, values].concat());
            }
        }
        Ok(table)
    }

    /// The fitted time-dependent terms, grouped by their covariate.
    fn group_time_terms(&self) -> Vec<Vec<&TimeTerm>> {
        let is_fitted = |term: &&TimeTerm| {
            term.columns.iter().any(|(name, _)| self.estimate().names.contains(name))
        };
        let mut groups: Vec<Vec<&TimeTerm>> = Vec::new();
        for term in self.time_terms.iter().filter(is_fitted) {
            match groups.iter_mut().find(|group| group[0].fixed_names == term.fixed_names) {
                Some(group) => group.push(term),
                None => groups.push(vec![term]),
            }
        }
        groups
    }

    /// The independent linear constraints under which the effect of `terms`, which share their
    /// covariate, is constant. It is `None` if the only constant effect in the model is no effect.
    fn find_constancy_constraints(&self, terms: &[&TimeTerm]) -> Option<Matrix> {
        let design = self.regression.design();
        let shares_source = |&column: &usize| {
            let term = &design.terms()[design.find_term_of_column(column)].0;
            term.variables.len() == 1 && term.shares_source(&terms[0].term)
        };
        let has_related_term = self.regression.columns().iter().any(shares_source)
            || !self.list_nesting_terms(terms[0]).is_empty();
        let mut constraints = Vec::new();
        for (position, fixed_name) in terms[0].fixed_names.iter().enumerate() {
            // The index of each coefficient, and its function at the event times, centred.
            let mut indices = Vec::new();
            let mut functions = Vec::new();
            for term in terms {
                let Ok(index) = self.estimate().find_coefficient(&term.columns[position].0) else {
                    continue;
                };
                let values = term.evaluate_at(self.model.data.risk_sets.times()).ok()?;
                let mean = sum(&values) / values.len() as f64;
                indices.push(index);
                functions.push(Vec::from_iter(values.iter().map(|value| value - mean)));
            }
            let mut products = Matrix::zeros(indices.len(), indices.len());
            for event_time_index in 0..self.model.data.risk_sets.times().len() {
                products.add_outer_product(
                    1.0,
                    &Vec::from_iter(functions.iter().map(|f| f[event_time_index])),
                );
            }
            let independent = products
                .find_independent_columns(&Vec::from_iter(0..indices.len()), &products.diagonal());
            let (covariate_term, x) = self.find_time_dependent_column(fixed_name)?;
            let components = self.find_components(covariate_term, x).unwrap_or_default();
            let has_plain_term =
                has_related_term || components.iter().any(|c| c.time_term.is_none());
            if !has_plain_term && !indices.is_empty() && independent.len() == indices.len() {
                return None;
            }
            for row in independent {
                let mut constraint = vec![0.0; self.estimate().values.len()];
                for (&index, product) in indices.iter().zip(products.row(row)) {
                    constraint[index] = product / products[(row, row)];
                }
                constraints.push(constraint);
            }
        }
        Matrix::try_from(constraints).ok().filter(|matrix| matrix.row_count() > 0)
    }

    /// The table `time_terms`: for each covariate with time-dependent terms, the Wald and
    /// likelihood-ratio tests that its effect is constant.
    pub(super) fn build_time_test_table(&self) -> Table {
        let mut table = Table::new("time_terms", "Tests that an effect is constant over time")
            .field("term", "", Format::Label)
            .field("df", "df", Format::Plain)
            .field("wald", "Wald", Format::Fixed(4))
            .field("wald_p_value", "p", Format::P)
            .field("likelihood_ratio", "Likelihood ratio", Format::Fixed(4))
            .field("likelihood_ratio_p_value", "p", Format::P);
        for terms in self.group_time_terms() {
            let name = Vec::from_iter(terms.iter().map(|term| term.name())).join(" + ");
            let [wald, ratio] = match self.find_constancy_constraints(&terms) {
                Some(constraints) => self.regression.test_hypothesis_unchecked(&constraints),
                None => [Test::new(f64::NAN, 0); 2],
            };
            table.push(row![
                name,
                wald.df,
                wald.statistic,
                wald.p_value,
                ratio.statistic,
                ratio.p_value
            ]);
        }
        table
    }

    /// One note for each value of `time_terms` and `time_ratios` that is not estimable.
    pub(super) fn explain_time_tables(&self) -> Vec<String> {
        let groups = self.group_time_terms();
        let untestable =
            groups.iter().filter(|terms| self.find_constancy_constraints(terms).is_none());
        let mut notes = Vec::from_iter(untestable.map(|terms| {
            format!(
                "NE for the constancy of {}: the model cannot give it a constant effect. Add its plain term.",
                terms[0].term.variables[0]
            )
        }));
        for column in self.list_time_dependent_columns() {
            if self.list_effects(column).is_none() {
                notes.push(format!(
                    "NE for the ratios of {column} over time: it is in another term nonlinearly, or in an interaction without its plain term."
                ));
            }
        }
        notes
    }
}
