//! Baseline-category logits.

use clinfit_core::{
    Contrast, Design, Error, Fit, FitOptions, Groups, Interval, Like, Ratio, Regression, Report,
    Result, Style, Table, common_setters, debug_by_estimate, display_by_report,
    report::{Audience, Format, IntervalMethod, format_percent},
    row,
    rows::{RowModel, Separate, Structure},
};
use serde::{Deserialize, Serialize};

use super::{
    data::PreparedData,
    fit::{CategoryFit, impl_category_fit_methods},
    scheme::Scheme,
};
use crate::link::Information;

/// The maximum number of categories for which the report includes the table `pairs`.
const MAX_PAIRED_CATEGORY_COUNT: usize = 20;

/// The reference category: the denominator of every logit.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum ReferenceCategory {
    /// The first category, as in R.
    #[default]
    First,
    /// The last category, as in SAS.
    Last,
    /// The category with this label.
    Level(String),
}

/// The options of a multinomial logistic regression. Its coefficients are named `LEVEL:TERM`.
///
/// ```
/// use clinfit_logit::{Design, Groups, Multinomial};
///
/// let discharge = Groups::new("discharge", ["home", "rehab", "ward", "home", "rehab", "ward"]);
/// let design = Design::from_columns([("frail", [0.0, 0.0, 0.0, 1.0, 1.0, 1.0])])?
///     .with_frequencies([30.0, 10.0, 5.0, 10.0, 10.0, 20.0])?;
/// let fit = Multinomial::new().fit(&discharge, &design)?;
/// assert!((fit.log_odds_ratio("frail", "ward", "rehab")?.ratio() - 4.0).abs() < 1e-9);
/// # Ok::<(), clinfit_logit::Error>(())
/// ```
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Multinomial {
    /// The options that all regressions share.
    pub common: FitOptions,
    /// The baseline category.
    pub baseline: ReferenceCategory,
}

common_setters!(Multinomial);

impl Multinomial {
    /// The conventions of SAS's LOGISTIC with `LINK=GLOGIT`, or of R's `multinom`.
    pub fn like(program: Like) -> Self {
        Self {
            common: FitOptions::like(program),
            baseline: if program == Like::Sas {
                ReferenceCategory::Last
            } else {
                ReferenceCategory::First
            },
        }
    }

    /// Sets the baseline category.
    #[must_use]
    pub fn baseline(mut self, baseline: ReferenceCategory) -> Self {
        self.baseline = baseline;
        self
    }

    /// Fits the model.
    ///
    /// # Errors
    /// If `outcome` has one level, no row has the baseline category, `design` has an offset, or
    /// under separation.
    pub fn fit(&self, outcome: &Groups, design: &Design) -> Result<MultinomialFit> {
        check_no_offset(design)?;
        let data = PreparedData::new(outcome, design, &self.common)?;
        let mut equation_labels = data.outcome.labels().to_vec();
        let baseline = match &self.baseline {
            ReferenceCategory::First => 0,
            ReferenceCategory::Last => equation_labels.len() - 1,
            ReferenceCategory::Level(label) => equation_labels
                .iter()
                .position(|other| other == label)
                .ok_or_else(|| Error::unknown_name("category", label, &equation_labels))?,
        };
        let scheme = Scheme::Baseline(baseline);
        let label = equation_labels.remove(baseline);
        let structure = Structure {
            intercepts: equation_labels
                .iter()
                .map(|label| format!("{label}:(Intercept)"))
                .collect(),
            equations: equation_labels.clone(),
            separate: Separate::All,
            start: scheme.compute_null_predictors(&data.category_weights),
            ..Structure::single(0.0)
        };
        let model = RowModel::new(
            data.build_family(scheme, Information::Observed),
            structure,
            &data.design,
        )?;
        Ok(MultinomialFit {
            inner: CategoryFit::new(data, &model, scheme, &self.common)?,
            baseline: label,
            equation_labels,
        })
    }
}

pub(super) fn check_no_offset(design: &Design) -> Result<()> {
    if design.offset().is_none() {
        return Ok(());
    }
    Err(Error::option("a multinomial model has several predictors, so one offset is ambiguous")
        .remedy("Use the column as a term"))
}

/// A fitted multinomial model. [`Fit`] provides its coefficients and tests.
#[derive(Clone)]
pub struct MultinomialFit {
    pub(super) inner: CategoryFit,
    baseline: String,
    equation_labels: Vec<String>,
}

impl_category_fit_methods!(MultinomialFit);

impl MultinomialFit {
    /// The coefficient of `column`, or of `(Intercept)`, in the log odds of `category` against
    /// `reference`.
    ///
    /// # Errors
    /// If `column`, `category` or `reference` is unknown.
    pub fn log_odds_ratio(
        &self,
        column: &str,
        category: &str,
        reference: &str,
    ) -> Result<Contrast> {
        let labels = self.inner.outcome.labels();
        if let Some(unknown_label) = [category, reference]
            .into_iter()
            .find(|label| !labels.iter().any(|known| known == label))
        {
            return Err(Error::unknown_name("category", unknown_label, labels));
        }
        let signed_terms = [(category, 1.0), (reference, -1.0)]
            .into_iter()
            .filter(|(label, _)| *label != self.baseline);
        let mut weights = vec![0.0; self.estimate().values.len()];
        for (label, sign) in signed_terms {
            weights[self.estimate().find_coefficient(&format!("{label}:{column}"))?] += sign;
        }
        self.estimate().compute_contrast(&weights)
    }

    /// The table `pairs`: the log odds ratios and odds ratios for every pair of categories, with
    /// Wald limits.
    pub fn build_pair_table(&self) -> Table {
        let regression = &self.inner.regression;
        let labels = self.inner.outcome.labels();
        let design = regression.design();
        let options = regression.options();
        let mut table = Table::new(
            "pairs",
            format!(
                "Between every two categories, with {} Wald limits",
                format_percent(options.confidence)
            ),
        )
        .with_hidden_fields(&["key"])
        .field("category", "Category", Format::Label)
        .field("against", "Against", Format::Label)
        .field("term", "Term", Format::Label)
        .field("estimate", "Estimate", Format::Decimals(4))
        .field("std_error", "Std. error", Format::Decimals(4))
        .field("p_value", "p", Format::P)
        .with_ratio_fields("OR", IntervalMethod::Wald);
        let iter_column_names = || {
            ["(Intercept)"]
                .into_iter()
                .chain(regression.columns().iter().map(|&column| design.names()[column].as_str()))
        };
        for (category, reference) in labels
            .iter()
            .enumerate()
            .flat_map(|(k, later)| labels[..k].iter().map(move |earlier| (later, earlier)))
        {
            for (column, contrast) in iter_column_names().filter_map(|column| {
                Some((column, self.log_odds_ratio(column, category, reference).ok()?))
            }) {
                let compute_ratio =
                    |log_ratio: f64| (options.get_ratio_units(column) * log_ratio).exp();
                let limits = contrast
                    .interval(options.confidence)
                    .unwrap_or(Interval::UNKNOWN)
                    .map(compute_ratio);
                let key = format!("{category} vs {reference}:{column}");
                table.push(row![
                    key,
                    category,
                    reference,
                    column,
                    contrast.estimate,
                    contrast.std_error,
                    contrast.p_value(),
                    compute_ratio(contrast.estimate),
                    limits.low,
                    limits.high
                ]);
            }
        }
        table
    }
}

display_by_report!(MultinomialFit);
debug_by_estimate!(MultinomialFit);

impl MultinomialFit {
    pub(super) fn build_style(&self) -> Style {
        let name = self.inner.outcome.name();
        let baseline = &self.baseline;
        Style {
            title: format!(
                "Multinomial logistic regression: odds of each {name} against {baseline}"
            ),
            ratio: Some(Ratio::Odds),
            direction: format!(
                "An odds ratio above 1 means that the category is more likely, against {baseline}."
            ),
            conventions: vec![format!("baseline {baseline}")],
            equations: self
                .equation_labels
                .iter()
                .map(|label| format!("{label} vs {baseline}"))
                .collect(),
            counts: None,
        }
    }
}

impl Fit for MultinomialFit {
    fn regression(&self) -> &Regression {
        &self.inner.regression
    }

    fn report(&self) -> Report {
        let mut report = self.inner.build_report(&self.build_style());
        report.settings.set("baseline", &self.baseline);
        if self.equation_labels.len() < MAX_PAIRED_CATEGORY_COUNT {
            report.tables.push(self.build_pair_table().with_audience(Audience::Program));
        }
        report
    }
}
