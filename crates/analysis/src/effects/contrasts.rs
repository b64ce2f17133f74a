//! Compares the values of one column, at chosen values of the columns that interact with it.

use clinfit_core::{
    Adjustment, Error, ErrorKind, FitOptions, Like, OptionName, Ratio, Report, Result, Warning,
    WarningKind,
    effects::{
        ContrastEvaluator, Effect, Effects, append_holm_p_values, list_level_pairs,
        tabulate_effects,
    },
    get_ratio_units, message,
    report::format_number,
};
use clinfit_formula::{ColumnTerms, ColumnValue, ModelData};
use serde::{Deserialize, Serialize};

use crate::{fit_formula::Analysis, request::data::check_unique_names};

/// The maximum number of levels of a compared or conditioning column.
const MAX_LEVEL_COUNT: usize = 50;
/// The maximum number of contrasts in one table.
const MAX_CONTRAST_COUNT: usize = 5_000;

/// The comparisons to make between the values of one column.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ContrastRequest {
    /// The column whose levels are compared in all pairs.
    pub pairwise: Option<String>,
    /// Instead, the column whose effect is given: each of its values in `at` against the first. If
    /// `at` lacks it, a number's effect is per unit, and a factor's levels are compared in pairs.
    pub effect: Option<String>,
    /// Interacting columns, at each of whose levels the comparisons are made.
    pub within: Vec<String>,
    /// Columns with the values at which the comparisons are made. An interacting number that is in
    /// neither `at` nor `within` is at its mean.
    pub at: Vec<(String, Vec<String>)>,
    /// The adjustment of the p-values, over the whole table.
    #[serde(with = "crate::request::choice")]
    pub adjustment: Option<Adjustment>,
}

impl ContrastRequest {
    /// The request for all pairs of the levels of `column`.
    pub fn from_pairwise(column: impl Into<String>) -> Self {
        Self { pairwise: Some(column.into()), ..Self::default() }
    }

    /// The compared column, if there is one.
    pub(crate) fn get_column(&self) -> Option<&str> {
        self.pairwise.as_deref().or(self.effect.as_deref())
    }

    pub(crate) fn validate(&self) -> Result<()> {
        use OptionName::{Adjust, At, Effect, Pairwise, Within};
        if self.pairwise.is_some() && self.effect.is_some() {
            return Err(Error::option(message!("{} cannot be used with {}", Pairwise, Effect))
                .remedy("Give one of them"));
        }
        let qualifiers = [
            (Within, !self.within.is_empty()),
            (At, !self.at.is_empty()),
            (Adjust, self.adjustment.is_some()),
        ];
        let Some(column) = self.get_column() else {
            return qualifiers.into_iter().find(|&(_, is_given)| is_given).map_or(
                Ok(()),
                |(option, _)| {
                    Err(Error::option(message!("{} needs {} or {}", option, Pairwise, Effect)))
                },
            );
        };
        check_unique_names(At, &self.at)?;
        for (index, name) in self.within.iter().enumerate() {
            if name == column
                || self.within[..index].contains(name)
                || self.find_values(name).is_some()
            {
                return Err(Error::option(message!(
                    "{} names a column that is already given",
                    Within
                ))
                .in_column(name)
                .remedy("Give it once"));
            }
        }
        for (name, values) in &self.at {
            let min_count = if name == column { 2 } else { 1 };
            if values.len() < min_count || values.len() > MAX_LEVEL_COUNT {
                let problem = message!("{} needs {min_count} to {MAX_LEVEL_COUNT} values", At);
                return Err(Error::option(problem).in_column(name));
            }
            if let Some(index) = (1..values.len()).find(|&i| values[..i].contains(&values[i])) {
                let problem = message!("{} gives `{}` twice", At, &values[index]);
                return Err(Error::option(problem).in_column(name));
            }
        }
        Ok(())
    }

    fn find_values(&self, column: &str) -> Option<&[String]> {
        self.at.iter().find(|(name, _)| name == column).map(|(_, values)| &values[..])
    }
}

/// The comparisons between the values of one column.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Contrasts {
    /// The compared column.
    pub column: String,
    /// One row for each comparison, labelled as `B vs A` or `B vs A at sex=f`.
    pub effects: Vec<Effect>,
    /// Each interacting number that is held at its mean, with that mean.
    pub means: Vec<(String, f64)>,
    /// The caveats on the comparisons.
    pub warnings: Vec<Warning>,
    ratio: Option<Ratio>,
    confidence: f64,
    adjustment: Adjustment,
}

impl Contrasts {
    /// Adds the table `contrasts`, with its notes and warnings.
    ///
    /// # Errors
    /// If the fit's confidence level is invalid.
    pub fn add_to_report(&self, report: &mut Report) -> Result<()> {
        let title = format!("Contrasts of {}", self.column);
        let mut table =
            tabulate_effects("contrasts", &title, &self.effects, self.ratio, self.confidence)?;
        let adjustment = match self.adjustment {
            Adjustment::Holm => {
                append_holm_p_values(&mut table, self.effects.len());
                "Holm's method adjusts their p-values, but not their limits."
            }
            Adjustment::None => "They are not adjusted for multiple comparisons.",
        };
        report.tables.push(table);
        let format_mean =
            |(name, mean): &(String, f64)| format!("{name} = {}", format_number(*mean));
        let means = Vec::from_iter(self.means.iter().map(format_mean));
        let condition = match means.is_empty() {
            true => String::new(),
            false => format!(", at the mean of {}", means.join(" and of ")),
        };
        report
            .add_note(format!("The contrasts are from the fitted model{condition}. {adjustment}"));
        report.warnings.extend(self.warnings.iter().cloned());
        Ok(())
    }
}

/// The values of the compared column, and each labelled pair `[compared, baseline]` of them.
struct Comparisons {
    values: Vec<ColumnValue>,
    pairs: Vec<(String, [usize; 2])>,
}

/// One value of each interacting column.
#[derive(Clone, Default)]
struct Condition<'a> {
    /// `COLUMN=VALUE` for each column that the request names.
    labels: Vec<String>,
    values: Vec<(&'a str, ColumnValue)>,
}

impl<F: Effects> Analysis<F> {
    /// The comparisons of `request`, with the fit's confidence level and kind of limits.
    ///
    /// # Errors
    /// If a column or level is unknown, the compared column is not in the model, an interacting
    /// factor has no value, or a contrast is not estimable.
    pub fn compute_contrasts(&self, request: &ContrastRequest) -> Result<Contrasts> {
        request.validate()?;
        let column = request.get_column().ok_or_else(|| {
            Error::option(message!(
                "contrasts need {} or {}",
                OptionName::Pairwise,
                OptionName::Effect
            ))
        })?;
        let terms = self.find_column_terms(column)?;
        let options = self.fit.base_regression().options();
        let ContrastPlan { changes, means, warnings } =
            ContrastPlanner { data: &self.data, options }
                .plan_contrasts(request, column, &terms)?;
        let evaluator = ContrastEvaluator::new(&self.fit);
        let mut effects = Vec::new();
        for (label, changes) in &changes {
            effects.extend(evaluator.evaluate(label, changes)?);
        }
        Ok(Contrasts {
            column: column.to_owned(),
            effects,
            means,
            warnings,
            ratio: self.fit.build_effect_style().ratio,
            confidence: options.confidence,
            adjustment: request.adjustment.unwrap_or_default(),
        })
    }
}

/// The comparisons of a request, before any fit.
#[derive(Default)]
pub(super) struct ContrastPlan {
    /// Each comparison's label, with its change in each column of the design.
    changes: Vec<(String, Vec<f64>)>,
    means: Vec<(String, f64)>,
    warnings: Vec<Warning>,
}

/// Resolves a request against coded data.
pub(super) struct ContrastPlanner<'a> {
    pub(super) data: &'a ModelData,
    pub(super) options: &'a FitOptions,
}

impl ContrastPlanner<'_> {
    /// The comparisons of `column`, on which `terms` depend.
    pub(super) fn plan_contrasts(
        &self,
        request: &ContrastRequest,
        column: &str,
        terms: &ColumnTerms,
    ) -> Result<ContrastPlan> {
        let mut plan = ContrastPlan::default();
        let comparisons = self.list_comparisons(request, column, terms, &mut plan.warnings)?;
        let interacting_columns = terms.list_interacting_columns();
        let mut conditions = vec![Condition::default()];
        let at_names = request.at.iter().map(|(name, _)| name).filter(|name| *name != column);
        for name in request.within.iter().chain(at_names) {
            let levels = self.list_values(request, name, &mut plan.warnings)?;
            if !interacting_columns.contains(name) {
                let message = format!(
                    "`{column}` has no interaction with `{name}` in the fitted model, so its \
                     contrasts are equal by assumption."
                );
                plan.warnings.push(Warning::new(WarningKind::Assumption, message));
            }
            if conditions.len() * levels.len() * comparisons.pairs.len() > MAX_CONTRAST_COUNT {
                let problem = format!("there are more than {MAX_CONTRAST_COUNT} contrasts");
                return Err(Error::new(ErrorKind::Limit, problem).remedy("Give fewer values"));
            }
            conditions = cross_conditions(&conditions, name, &levels);
        }
        for name in &interacting_columns {
            if request.within.contains(name) || request.find_values(name).is_some() {
                continue;
            }
            if terms.is_categorical(name) {
                return Err(Error::option(format!("the effect of `{column}` depends on it"))
                    .in_column(name)
                    .remedy(message!(
                        "Add {}, or choose its values with {}",
                        OptionName::Within.with_value(name),
                        OptionName::At
                    )));
            }
            let [mean, min, max] = self.data.summarise_numbers(name)?;
            if max - min == 1.0 && self.data.resolve_column_levels(name, 2).is_ok() {
                let message = message!(
                    "`{name}` has only the values {min} and {max}, but the contrasts hold it at its \
                     mean. For the effect at each value, add {}.",
                    OptionName::Within.with_value(name)
                );
                plan.warnings.push(Warning::new(WarningKind::Assumption, message));
            }
            plan.means.push((name.clone(), mean));
            for condition in &mut conditions {
                condition.values.push((name, ColumnValue::Number(mean)));
            }
        }
        for Condition { labels, values } in &conditions {
            let rows = terms.encode_values(&comparisons.values, values)?;
            let suffix = if labels.is_empty() {
                String::new()
            } else {
                format!(" at {}", labels.join(", "))
            };
            for (label, [compared, baseline]) in &comparisons.pairs {
                let changes = subtract_rows(&rows[*compared], &rows[*baseline]);
                plan.changes.push((format!("{label}{suffix}"), changes));
            }
        }
        Ok(plan)
    }

    /// The labelled values that `request` gives to the column `name`, or else all its levels.
    fn list_values(
        &self,
        request: &ContrastRequest,
        name: &str,
        warnings: &mut Vec<Warning>,
    ) -> Result<Vec<(String, ColumnValue)>> {
        let variables = self.data.recipe.required_variables();
        if !variables.contains(name) {
            // This has the errors for an unknown column and for one outside the formula.
            self.data.select_column_terms(&[], name)?;
        }
        let Some(texts) = request.find_values(name) else {
            let levels = self.data.resolve_column_levels(name, MAX_LEVEL_COUNT)?;
            return Ok(levels.groups.labels().iter().cloned().zip(levels.values).collect());
        };
        let mut values = Vec::new();
        for text in texts {
            let value = self.data.parse_column_value(name, text)?;
            if let ColumnValue::Number(number) = value {
                let [_, min, max] = self.data.summarise_numbers(name)?;
                if !(min..=max).contains(&number) {
                    let message =
                        format!("{name} = {text} is outside the range of the fitted data.");
                    warnings.push(Warning::new(WarningKind::Assumption, message));
                }
            }
            values.push((text.clone(), value));
        }
        Ok(values)
    }

    fn list_comparisons(
        &self,
        request: &ContrastRequest,
        column: &str,
        terms: &ColumnTerms,
        warnings: &mut Vec<Warning>,
    ) -> Result<Comparisons> {
        let options = self.options;
        let has_values = request.find_values(column).is_some();
        let at_hint = OptionName::At.with_value(format!("{column}=V1,V2"));
        if request.effect.is_some() && !has_values && !terms.is_categorical(column) {
            if !terms.is_linear() {
                return Err(Error::option("its effect depends on its own value")
                    .in_column(column)
                    .remedy(message!("Choose the values to compare with {}", at_hint)));
            }
            let units = get_ratio_units(&options.per, column);
            return Ok(Comparisons {
                values: vec![ColumnValue::Number(0.0), ColumnValue::Number(units)],
                pairs: vec![(format!("{column} per {}", format_number(units)), [1, 0])],
            });
        }
        let (labels, values, reference): (Vec<String>, Vec<ColumnValue>, usize) = if has_values {
            let (labels, values) = self.list_values(request, column, warnings)?.into_iter().unzip();
            (labels, values, 0)
        } else {
            let levels =
                (self.data.resolve_column_levels(column, MAX_LEVEL_COUNT)).map_err(|error| {
                    match error.kind() {
                        ErrorKind::Limit => error.remedy(message!("Choose some with {}", at_hint)),
                        _ => error,
                    }
                })?;
            (levels.groups.labels().to_vec(), levels.values, levels.reference)
        };
        if labels.len() < 2 {
            return Err(Error::data("every used row has the same value").in_column(column));
        }
        let is_against_first = has_values && request.effect.is_some();
        let is_sas_order = options.preset == Some(Like::Sas) && !is_against_first;
        let mut pairs = list_level_pairs(labels.len(), (!is_sas_order).then_some(reference));
        pairs.retain(|&[_, baseline]| !is_against_first || baseline == 0);
        let label_pair =
            |pair: [usize; 2]| (format!("{} vs {}", labels[pair[0]], labels[pair[1]]), pair);
        Ok(Comparisons { values, pairs: pairs.into_iter().map(label_pair).collect() })
    }
}

/// Each of `conditions` with each of the `levels` of the column `name`.
fn cross_conditions<'a>(
    conditions: &[Condition<'a>],
    name: &'a str,
    levels: &[(String, ColumnValue)],
) -> Vec<Condition<'a>> {
    let mut crossed = Vec::new();
    for condition in conditions {
        for (label, value) in levels {
            let mut condition = condition.clone();
            condition.labels.push(format!("{name}={label}"));
            condition.values.push((name, *value));
            crossed.push(condition);
        }
    }
    crossed
}

/// The change in each column of a design from the row `baseline` to the row `compared`.
pub(super) fn subtract_rows(compared: &[f64], baseline: &[f64]) -> Vec<f64> {
    compared.iter().zip(baseline).map(|(compared, baseline)| compared - baseline).collect()
}
