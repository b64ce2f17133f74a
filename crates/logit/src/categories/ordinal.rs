//! Cumulative, continuation-ratio and adjacent-category models.

use clinfit_core::{
    ConvergenceCriterion, Design, Error, ErrorKind, FitOptions, Groups, Like, OptionName, Penalty,
    Result, Test, Warning, WarningKind, common_setters,
    kernel::{SortedRow, compute_min_max, map_items, sort_rows},
    message,
    rows::{RowModel, Separate, Structure},
};
use serde::{Deserialize, Serialize};

use super::{
    data::PreparedData,
    fit::{CategoryFit, impl_category_fit_methods},
    least_squares::ObservedLogits,
    parallel_slopes::{ParallelSlopes, test_parallel_slopes},
    scheme::{Categorical, Scheme},
};
use crate::{
    association::{Association, PairCounter, split_between_ties},
    link::{Information, Link},
};

/// The probabilities whose link an ordinal model equates with `a_j + x'b`.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum OrdinalModel {
    /// `P(Y <= j)`: with the logit link, proportional odds.
    #[default]
    Cumulative,
    /// `P(Y = j)` against `P(Y > j)`.
    Continuation,
    /// `P(Y = j)` against `P(Y = j + 1)`. It has the logit link only.
    Adjacent,
}

/// The sign of the slopes in the cumulative model.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Sign {
    /// `a_j + x'b`, as in SAS: a positive slope favours earlier categories.
    #[default]
    Plus,
    /// `a_j - x'b`, as in R: a positive slope favours later categories.
    Minus,
}

/// The estimator.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Method {
    /// Maximum likelihood.
    #[default]
    #[serde(rename = "ml")]
    MaximumLikelihood,
    /// Weighted least squares on the observed adjacent-category logits, as in SAS's CATMOD.
    #[serde(rename = "wls")]
    LeastSquares,
}

/// The terms that have a separate slope at each cut between categories.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Slopes {
    /// Every slope is equal at all cuts.
    #[default]
    Parallel,
    /// The terms with these names.
    Unequal(Vec<String>),
    /// The terms whose score test of equal slopes has a p-value below 0.05.
    UnequalWhereFailing,
}

/// The options of an ordinal regression. The outcome's labels give the order of its categories.
///
/// ```
/// use clinfit_logit::{Design, Fit, Groups, Ordinal};
///
/// let result = Groups::from_codes("result", ["cured", "improved", "failed"], vec![0, 1, 2, 0, 1, 2])?;
/// let design = Design::from_columns([("treated", [0.0, 0.0, 0.0, 1.0, 1.0, 1.0])])?
///     .with_frequencies([10.0, 10.0, 20.0, 20.0, 10.0, 10.0])?;
/// let fit = Ordinal::new().fit(&result, &design)?;
/// assert!((fit.coefficient("treated")?.ratio() - 3.0).abs() < 1e-9);
/// # Ok::<(), clinfit_logit::Error>(())
/// ```
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Ordinal {
    /// The options that all regressions share.
    pub common: FitOptions,
    /// The model.
    pub model: OrdinalModel,
    /// The link.
    pub link: Link,
    /// The information matrix from which standard errors are computed. Firth's penalty always uses
    /// the expected information.
    pub information: Information,
    /// The sign of the slopes in the cumulative model.
    pub sign: Sign,
    /// The terms with unequal slopes: partial proportional odds.
    pub slopes: Slopes,
    /// The estimator.
    pub method: Method,
}

common_setters!(Ordinal);

impl Ordinal {
    /// The conventions of SAS's LOGISTIC or of R's `clm`.
    pub fn like(program: Like) -> Self {
        let (information, sign) = if program == Like::Sas {
            (Information::Expected, Sign::Plus)
        } else {
            (Information::Observed, Sign::Minus)
        };
        Self { common: FitOptions::like(program), information, sign, ..Self::default() }
    }

    /// Sets the model. R's preset then follows VGAM, whose continuation-ratio model uses the
    /// expected information.
    #[must_use]
    pub fn model(mut self, model: OrdinalModel) -> Self {
        self.model = model;
        if self.common.preset == Some(Like::R) && model == OrdinalModel::Continuation {
            self.information = Information::Expected;
        }
        self
    }

    /// Sets the link.
    #[must_use]
    pub fn link(mut self, link: Link) -> Self {
        self.link = link;
        self
    }

    /// Sets the terms with unequal slopes. SAS's preset then uses the observed information, as
    /// `UNEQUALSLOPES` does.
    #[must_use]
    pub fn slopes(mut self, slopes: Slopes) -> Self {
        if self.common.preset == Some(Like::Sas) && slopes != Slopes::Parallel {
            self.information = Information::Observed;
        }
        self.slopes = slopes;
        self
    }

    /// Sets the information matrix from which standard errors are computed. Call it after
    /// [`model`](Self::model) and [`slopes`](Self::slopes), which can change it under a preset.
    #[must_use]
    pub fn information(mut self, information: Information) -> Self {
        self.information = information;
        self
    }

    /// Sets the sign of the slopes in the cumulative model.
    #[must_use]
    pub fn sign(mut self, sign: Sign) -> Self {
        self.sign = sign;
        self
    }

    /// Sets the estimator.
    #[must_use]
    pub fn method(mut self, method: Method) -> Self {
        self.method = method;
        self
    }

    fn resolve_scheme(&self) -> Result<Scheme> {
        match self.model {
            _ if self.link.is_bounded() => Err(Error::option(format!(
                "the {} link is only for a binary outcome",
                self.link.name()
            ))
            .remedy(message!("Use {}, probit or cloglog", OptionName::Link.with_value("logit")))),
            OrdinalModel::Adjacent if self.link == Link::Logit => Ok(Scheme::Adjacent),
            OrdinalModel::Adjacent => {
                Err(Error::option("the adjacent-category model supports only the logit link")
                    .remedy(message!("Omit {}", OptionName::Link)))
            }
            _ if self.method == Method::LeastSquares => {
                Err(Error::option("weighted least squares requires the adjacent-category model")
                    .remedy(message!("Add {}", OptionName::Model.with_value("adjacent"))))
            }
            OrdinalModel::Cumulative => Ok(Scheme::Cumulative(self.link)),
            OrdinalModel::Continuation => Ok(Scheme::Continuation(self.link)),
        }
    }

    /// The names of the terms with unequal slopes. [`Slopes::UnequalWhereFailing`] requires a
    /// preliminary fit with parallel slopes.
    fn resolve_unequal_terms(&self, outcome: &Groups, design: &Design) -> Result<Vec<String>> {
        Ok(match &self.slopes {
            Slopes::Parallel => Vec::new(),
            Slopes::Unequal(terms) => terms.clone(),
            Slopes::UnequalWhereFailing => {
                let tests = self
                    .clone()
                    .slopes(Slopes::Parallel)
                    .fit(outcome, design)?
                    .test_parallel_slopes();
                tests
                    .iter()
                    .flat_map(|tests| tests.list_failing_terms())
                    .map(String::from)
                    .collect()
            }
        })
    }

    /// The options after the overrides that `penalty` and `model` require.
    fn resolve_options(&self) -> Self {
        let mut options = self.clone();
        if self.common.penalty == Penalty::Firth {
            options.information = Information::Expected;
        }
        if self.model != OrdinalModel::Cumulative {
            options.sign = Sign::Plus;
        }
        // SAS uses different iterates for this model, and prints fully converged estimates.
        if self.model == OrdinalModel::Adjacent {
            options.common.newton.convergence_criterion = ConvergenceCriterion::Full;
        }
        options
    }

    /// One equation for each cut, with separate slopes for the columns of `unequal_terms`.
    fn build_structure(
        &self,
        data: &PreparedData,
        scheme: Scheme,
        unequal_terms: &[String],
    ) -> Result<Structure> {
        let mut unequal_columns = Vec::new();
        for name in unequal_terms {
            let (_, columns) = &data.design.terms()[data.design.find_term(name)?];
            unequal_columns.extend(columns.clone());
        }
        let cut_labels =
            Vec::from_iter(data.outcome.labels().windows(2).map(|pair| pair.join("|")));
        Ok(Structure {
            intercepts: cut_labels.clone(),
            equations: cut_labels,
            separate: Separate::Columns(unequal_columns),
            sign: if self.sign == Sign::Plus { 1.0 } else { -1.0 },
            start: scheme.compute_null_predictors(&data.category_weights),
            start_is_exact: self.method == Method::MaximumLikelihood,
        })
    }

    /// Fits the model.
    ///
    /// # Errors
    /// If `outcome` has one level, the options are incompatible, under separation, or with an
    /// empty cell under least squares.
    pub fn fit(&self, outcome: &Groups, design: &Design) -> Result<OrdinalFit> {
        if !design.has_intercept() {
            return Err(Error::option("an ordinal model requires its intercepts")
                .remedy("Remove `0` or `- 1` from the formula"));
        }
        let scheme = self.resolve_scheme()?;
        let data = PreparedData::new(outcome, design, &self.common)?;
        let options = self.resolve_options();
        let unequal_terms = self.resolve_unequal_terms(outcome, design)?;
        let structure = options.build_structure(&data, scheme, &unequal_terms)?;
        let family = data.build_family(scheme, options.information);
        let (model, logit_count) = match self.method {
            Method::MaximumLikelihood => {
                (RowModel::new(family.clone(), structure.clone(), &data.design)?, 0)
            }
            Method::LeastSquares => {
                let observed_logits = ObservedLogits::new(&data, &self.common)?;
                let logit_count = observed_logits.logit_count();
                (RowModel::new(observed_logits, structure.clone(), &data.design)?, logit_count)
            }
        };
        let add_remedy = |error: Error| match error.kind() {
            ErrorKind::Convergence if !unequal_terms.is_empty() => error.remedy(message!(
                "Unequal slopes need rows in every category at every level: merge categories, or \
                 use {}",
                OptionName::Model.with_value("continuation")
            )),
            _ => error,
        };
        let mut inner =
            CategoryFit::new(data, &model, scheme, &options.common).map_err(add_remedy)?;
        let residual_test = (logit_count > 0).then(|| {
            let criteria = inner.regression.criteria();
            inner.regression.discard_likelihood();
            Test::new(-2.0 * criteria.log_likelihood, logit_count - criteria.parameters)
        });
        let mut fit =
            OrdinalFit { inner, options, structure, family, unequal_terms, residual_test };
        if self.slopes == Slopes::UnequalWhereFailing && fit.unequal_terms.is_empty() {
            let message = message!(
                "{} has no effect: no term fails the test of equal slopes.",
                OptionName::PartialFailing
            );
            fit.inner.regression.add_warning(Warning::new(WarningKind::Skipped, message));
        }
        fit.warn_if_curves_cross(&model);
        Ok(fit)
    }
}

/// A fitted ordinal model. [`Fit`](crate::Fit) provides its coefficients and tests.
#[derive(Clone)]
pub struct OrdinalFit {
    pub(super) inner: CategoryFit,
    pub(super) options: Ordinal,
    pub(super) structure: Structure,
    family: Categorical,
    pub(super) unequal_terms: Vec<String>,
    residual_test: Option<Test>,
}

impl_category_fit_methods!(OrdinalFit);

impl OrdinalFit {
    fn warn_if_curves_cross(&mut self, model: &RowModel) {
        if self.unequal_terms.is_empty() || self.options.model != OrdinalModel::Cumulative {
            return;
        }
        let regression = &self.inner.regression;
        let [.., max_decrease] =
            model.select_columns(regression.columns()).find_predictor_extremes(regression.theta());
        if max_decrease > 0.0 {
            let message = message!(
                "With these unequal slopes the cumulative curves cross, so some rows have a \
                 negative probability for a category. {} or adjacent cannot do that.",
                OptionName::Model.with_value("continuation")
            );
            self.inner.regression.add_warning(Warning::new(WarningKind::Assumption, message));
        }
    }

    /// The residual chi-square test of goodness of fit. Returns `None` unless the method is least
    /// squares.
    pub fn residual_chi_square(&self) -> Option<Test> {
        self.residual_test
    }

    /// The score tests of equal slopes, with the observed information and a generalised inverse as
    /// in SAS. Under robust errors they are robust score tests. Returns `None` with two categories
    /// or no shared slope, or if the unconstrained model exceeds the parameter limit.
    pub fn test_parallel_slopes(&self) -> Option<ParallelSlopes> {
        test_parallel_slopes(&self.inner.regression, &self.structure, &self.family)
    }

    /// The rank association between the category and its predicted mean.
    pub fn compute_association(&self) -> Option<Association> {
        let design = self.inner.regression.design();
        let mean_categories = self.inner.predictor.predict_mean_categories(design).ok()?;
        compute_rank_association(&mean_categories, &self.inner.outcome, design)
    }
}

/// The rank association between `outcome` and `scores`, or `None` if a score is not finite.
pub(super) fn compute_rank_association(
    scores: &[f64],
    outcome: &Groups,
    design: &Design,
) -> Option<Association> {
    compute_min_max(scores)?;
    let sorted_rows = sort_rows(scores, |row| outcome.codes()[row]);
    let weights = design.compute_total_weights();
    let create_counts = || vec![0.0; outcome.group_count()];
    let count_chunk = |positions| {
        let mut counter = PairCounter::new(create_counts());
        let mut counts = create_counts();
        let rows: &[SortedRow] = &sorted_rows[positions];
        for tied_rows in rows.chunk_by(|a, b| a.value == b.value) {
            for item in tied_rows {
                counts[item.tag as usize] +=
                    weights.as_ref().map_or(1.0, |weights| weights[item.row as usize]);
            }
            counter.add_tie_group(&counts);
            for item in tied_rows {
                counts[item.tag as usize] = 0.0;
            }
        }
        counter
    };
    let mut total = PairCounter::new(create_counts());
    for counter in map_items(split_between_ties(&sorted_rows), 32 * scores.len(), count_chunk) {
        total.append(&counter);
    }
    Some(total.association)
}
