//! Standardises a fit over the levels of one column.

use clinfit_core::{
    Design, Error, Groups, Penalty, Report, Result, Warning, WarningKind,
    effects::{
        ContrastEvaluator, Effects, MarginalMeans, MarginalVariance, OutcomeBound, Standardisation,
        tabulate_effects,
    },
    kernel::sum_pairwise_terms,
};

use super::support::{MIN_UNIT_COUNT, count_units, find_common_bound};
use crate::{fit_formula::Analysis, request::choice::impl_choice};

/// The maximum number of levels. Each needs a prediction for every row.
const MAX_LEVEL_COUNT: usize = 20;

impl_choice!(MarginalVariance { "ye" => Ye, "sandwich" => Sandwich, "delta" => Delta });

/// The options of [`Analysis::compute_marginal_means`].
#[derive(Debug, Clone, Default, PartialEq)]
pub struct MarginalOptions {
    /// The times at which a survival model predicts. It must be empty for any other model.
    pub times: Vec<f64>,
    /// The variance estimator. The default is Ye's where it is valid, and else the sandwich.
    pub variance: Option<MarginalVariance>,
    /// Whether a survival model also computes whole curves.
    pub has_curves: bool,
}

impl<F: Effects> Analysis<F> {
    /// The mean prediction over the fitted rows, with `column` set to each of its levels in turn.
    ///
    /// # Errors
    /// If `column` is not in the model or has too many levels, a mean is not estimable, or the model
    /// has no marginal means or not this variance.
    pub fn compute_marginal_means(
        &self,
        column: &str,
        options: &MarginalOptions,
    ) -> Result<MarginalMeans> {
        let terms = self.find_column_terms(column)?;
        let levels = self.data.resolve_column_levels(column, MAX_LEVEL_COUNT)?;
        if levels.values.len() < 2 || !levels.missing_rows.is_empty() {
            return Err(Error::data("it must have two or more levels, and no missing value")
                .in_column(column));
        }
        let designs = terms.build_counterfactual_designs(&levels.values)?;
        let regression = self.fit.base_regression();
        let term_widths =
            regression.terms().iter().map(|&term| regression.design().terms()[term].1.len());
        if regression.columns().len() < term_widths.sum() {
            let evaluator = ContrastEvaluator::new(&self.fit);
            for (design, label) in designs.iter().zip(levels.groups.labels()) {
                let changes = compute_mean_changes(design, &self.data.design);
                evaluator.check_estimable(&format!("the mean at {column}={label}"), &changes)?;
            }
        }
        let mut standardisation = Standardisation::new(&levels.groups, &designs);
        standardisation.times = &options.times;
        standardisation.variance = options.variance;
        standardisation.has_curves = options.has_curves;
        let mut means = self
            .fit
            .standardise(&standardisation)
            .map_err(|error| self.data.locate_error(error))?;
        means.reference = levels.reference;
        if regression.options().penalty != Penalty::None {
            let message = "Firth's penalty biases predicted probabilities, and so the marginal \
                           means, most where events are rare.";
            means.warnings.push(Warning::new(WarningKind::Approximation, message));
        }
        self.check_level_support(&levels.groups, &mut means);
        Ok(means)
    }

    /// Warns of each of `levels` whose residuals understate the variance of its mean. If its
    /// outcomes are all at one bound, they give no variance, which becomes NaN.
    fn check_level_support(&self, levels: &Groups, means: &mut MarginalMeans) {
        let regression = self.fit.base_regression();
        let is_penalised = regression.options().penalty != Penalty::None;
        let is_robust = regression.is_robust();
        // Without robust errors the units of a count are its trials, and not its rows.
        let has_trials =
            self.fit.build_effect_style().counts.is_some_and(|counts| counts.trials.is_some());
        let uses_row_residuals = is_robust
            || (means.variance != MarginalVariance::Delta && !is_penalised && !has_trials);
        if !uses_row_residuals {
            return;
        }
        let bounds = is_penalised.then(|| self.fit.list_outcome_bounds());
        let codes = levels.codes();
        for (level, label) in levels.labels().iter().enumerate() {
            let rows = (0..codes.len()).filter(|&row| codes[row] as usize == level);
            let bound = bounds.as_ref().and_then(|bounds| find_common_bound(bounds, rows.clone()));
            let name = levels.name();
            let message = if bound.is_some_and(|bound| bound != OutcomeBound::Interior) {
                discard_variance(means, level);
                format!(
                    "The outcome does not vary in {name}={label}, so its marginal mean has no \
                     robust error."
                )
            } else if count_units(regression.sampling(), rows) < MIN_UNIT_COUNT {
                format!(
                    "{name}={label} has fewer than {MIN_UNIT_COUNT} subjects or clusters, so the \
                     error of its marginal mean can be far too small."
                )
            } else {
                continue;
            };
            means.warnings.push(Warning::new(WarningKind::Approximation, message));
        }
    }
}

/// Sets the variance of `level` to NaN, in each of `means` and in its curve.
fn discard_variance(means: &mut MarginalMeans, level: usize) {
    let curve_points = means.curves.iter_mut().flat_map(|curves| &mut curves.points);
    for (_, estimate) in means.means.iter_mut().chain(curve_points) {
        estimate.covariance[(level, level)] = f64::NAN;
    }
}

/// For each column, its mean in `design` minus that in `observed`.
fn compute_mean_changes(design: &Design, observed: &Design) -> Vec<f64> {
    let pairs = design.columns().iter().zip(observed.columns());
    let totals = pairs.map(|(new, old)| sum_pairwise_terms(new, old, |new, old| new - old));
    totals.map(|total| total / design.row_count() as f64).collect()
}

/// Adds the tables `marginal_means` and `marginal_effects` of `column`, and any figure.
///
/// # Errors
/// If `confidence` is not in `(0, 1)`.
pub fn add_marginal_tables(
    means: &MarginalMeans,
    column: &str,
    confidence: f64,
    report: &mut Report,
) -> Result<()> {
    let tables = [
        ("marginal_means", format!("Marginal means by {column}"), means.list_means()),
        ("marginal_effects", format!("Marginal effects of {column}"), means.list_effects()),
    ];
    for (key, title, effects) in tables {
        report.tables.push(tabulate_effects(key, &title, &effects, None, confidence)?);
    }
    report.figures.extend(means.curves.iter().map(|curves| curves.build_figure(confidence)));
    report.settings.set("marginal_variance", means.variance.name());
    report.add_note(format!(
        "The marginal means average the predictions of all subjects, at each level of {column} in \
         turn. {}",
        means.variance.describe_assumptions()
    ));
    report.warnings.extend(means.warnings.iter().cloned());
    Ok(())
}
