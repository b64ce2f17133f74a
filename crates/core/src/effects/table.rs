//! The table of any list of effects, from each one's estimate, error and degrees of freedom.

use crate::{
    error::Result,
    estimate::{Contrast, Interval, check_confidence},
    inference::adjust_holm,
    number_format::Format,
    regression_report::Ratio,
    report::{Field, IntervalMethod, Table, Value},
    row,
};

/// The scale of an [`Effect`], which determines its limits and whether it has a test and a ratio.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum EffectScale {
    /// A difference, tested against 0.
    Difference,
    /// The logarithm of a ratio, tested against 0.
    LogRatio,
    /// A probability, with limits from the logit scale and no test.
    Probability,
    /// Any other mean, with symmetric limits and no test.
    Mean,
}

/// A labelled estimate with its standard error. One that is not estimable is NaN.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Effect {
    /// The label of its row, such as `B vs A`.
    pub label: String,
    /// The estimate, its standard error and its degrees of freedom.
    pub value: Contrast,
    /// The scale of `value`.
    pub scale: EffectScale,
    /// The profile-likelihood limits of `value`, if they replace Wald's.
    pub profile_limits: Option<Interval>,
}

impl Effect {
    /// An effect with Wald limits.
    pub fn new(label: impl Into<String>, value: Contrast, scale: EffectScale) -> Self {
        Self { label: label.into(), value, scale, profile_limits: None }
    }

    /// The limits on the scale of `value`. They are NaN if the standard error is 0 or NaN, or if
    /// `confidence` is not in `(0, 1)`.
    pub fn compute_limits(&self, confidence: f64) -> Interval {
        let Contrast { estimate, std_error, .. } = self.value;
        let compute_wald =
            |value: Contrast| value.interval(confidence).unwrap_or(Interval::UNKNOWN);
        if std_error == 0.0 || std_error.is_nan() {
            return Interval::UNKNOWN;
        }
        self.profile_limits.unwrap_or_else(|| match self.scale {
            EffectScale::Probability => compute_wald(Contrast {
                estimate: (estimate / (1.0 - estimate)).ln(),
                std_error: std_error / (estimate * (1.0 - estimate)),
                ..self.value
            })
            .map(|logit| 1.0 / (1.0 + (-logit).exp())),
            EffectScale::Difference | EffectScale::LogRatio | EffectScale::Mean => {
                compute_wald(self.value)
            }
        })
    }

    /// The estimate and its limits as a reader sees them: exponentiated, if it is a log ratio.
    pub fn compute_displayed_values(&self, confidence: f64) -> [f64; 3] {
        let Interval { low, high } = self.compute_limits(confidence);
        let values = [self.value.estimate, low, high];
        if self.scale == EffectScale::LogRatio { values.map(f64::exp) } else { values }
    }

    fn has_test(&self) -> bool {
        matches!(self.scale, EffectScale::Difference | EffectScale::LogRatio)
    }
}

/// The table `key` of `effects`, with limits at the level `confidence`. `ratio` names the ratios.
///
/// Its fields are `label`, `estimate`, `std_error`, `df`, `conf_low` and `conf_high`; then `ratio`,
/// `ratio_low` and `ratio_high` if any row is a log ratio; then `p_value` if any row has a test.
/// If only some rows are log ratios, `effect`, `effect_low` and `effect_high` hold the displayed
/// values.
///
/// # Errors
/// If `confidence` is not in `(0, 1)`.
pub fn tabulate_effects(
    key: &str,
    title: &str,
    effects: &[Effect],
    ratio: Option<Ratio>,
    confidence: f64,
) -> Result<Table> {
    check_confidence(confidence)?;
    let is_ratio = |effect: &Effect| effect.scale == EffectScale::LogRatio;
    let has_ratios = effects.iter().any(is_ratio);
    let is_mixed = has_ratios && !effects.iter().all(is_ratio);
    let has_tests = effects.iter().any(Effect::has_test);
    let has_profile = effects.iter().any(|effect| effect.profile_limits.is_some());
    let create_field = |key, heading, format, is_visible| match is_visible {
        true => Field::visible(key, heading, format),
        false => Field::hidden(key),
    };
    let decimals = Format::Decimals(3);
    let mut table = Table::new(key, title)
        .with_interval_method(if has_profile {
            IntervalMethod::Profile
        } else {
            IntervalMethod::Wald
        })
        .field("label", "", Format::Label);
    table.fields.extend([
        create_field("estimate", "Estimate", decimals, !has_ratios),
        create_field("std_error", "Std. error", decimals, !has_ratios),
        Field::hidden("df"),
        create_field("conf_low", "Lower", decimals, !has_ratios),
        create_field("conf_high", "Upper", decimals, !has_ratios),
    ]);
    if has_ratios {
        let heading = ratio.map_or("Ratio", Ratio::abbreviation);
        table.fields.extend([
            create_field("ratio", heading, Format::Ratio, !is_mixed),
            create_field("ratio_low", "Lower", Format::Ratio, !is_mixed),
            create_field("ratio_high", "Upper", Format::Ratio, !is_mixed),
        ]);
    }
    if is_mixed {
        table = table
            .field("effect", "Estimate", decimals)
            .field("effect_low", "Lower", decimals)
            .field("effect_high", "Upper", decimals);
    }
    if has_tests {
        table = table.field("p_value", "p", Format::P);
    }
    for effect in effects {
        let Contrast { estimate, std_error, reference_df } = effect.value;
        let Interval { low, high } = effect.compute_limits(confidence);
        let displayed = effect.compute_displayed_values(confidence);
        let mut cells = row![&effect.label, estimate, std_error, reference_df, low, high];
        if has_ratios {
            cells.extend(displayed.map(|value| Value::from(is_ratio(effect).then_some(value))));
        }
        if is_mixed {
            cells.extend(displayed.map(Value::from));
        }
        if has_tests {
            cells.push(effect.has_test().then(|| effect.value.p_value()).into());
        }
        table.push(cells);
    }
    Ok(table)
}

/// Appends to `table` the field `adjusted_p_value`: Holm's adjustment of its field `p_value`, within
/// each run of `family_size` rows.
pub fn append_holm_p_values(table: &mut Table, family_size: usize) {
    let index = table.find_field("p_value");
    let get_p_value = |cells: &[Value]| index.and_then(|index| cells[index].as_f64());
    let p_values =
        Vec::from_iter(table.rows.iter().map(|cells| get_p_value(cells).unwrap_or(f64::NAN)));
    let mut adjusted = p_values.chunks(family_size.max(1)).flat_map(adjust_holm);
    table.append_field(Field::visible("adjusted_p_value", "Holm p", Format::P), |_| {
        adjusted.next().into()
    });
}
