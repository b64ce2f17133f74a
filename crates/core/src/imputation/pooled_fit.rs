//! A model that is fitted to each of several completed data sets, and pooled.

use std::{borrow::Cow, fmt};

use crate::{
    data::Term,
    error::{Error, Result},
    estimate::Estimate,
    fit::Fit,
    kernel::map_tasks,
    message,
    report::{Report, Value},
    traits::FittedModel,
    warning::Warning,
};

/// The maximum number of imputations.
pub const MAX_IMPUTATIONS: usize = 10_000;

/// A fit that can be pooled over imputations. [`PooledFit`] is the interface for callers.
pub trait Poolable: Fit + Send + Sized {
    /// The running moments of the coefficients, and of whatever else the model estimates.
    type Accumulator: Default;

    /// Adds this fit to `accumulator`.
    ///
    /// # Errors
    /// If it does not estimate the same quantities as the earlier fits.
    fn accumulate(&self, accumulator: &mut Self::Accumulator) -> Result<()>;

    /// Gives this fit, the first in `accumulator`, the pooled estimates. Its report and predictors
    /// are then pooled. Its residuals and diagnostics have no meaning.
    ///
    /// # Errors
    /// If `accumulator` has fewer than two fits.
    #[doc(hidden)]
    fn apply_pooled(&mut self, accumulator: Self::Accumulator) -> Result<()>;
}

/// Calls `compute` for each index below `imputation_count` in parallel, and passes the results to
/// `reduce` in order. It holds at most one result for each thread.
///
/// # Errors
/// The first error of `compute` or `reduce`, in order of the indices.
pub fn reduce_imputations<T: Send>(
    imputation_count: usize,
    compute: impl Fn(usize) -> Result<T> + Sync,
    mut reduce: impl FnMut(usize, T) -> Result<()>,
) -> Result<()> {
    let batch_size = rayon::current_num_threads();
    for start in (0..imputation_count).step_by(batch_size) {
        let task_count = batch_size.min(imputation_count - start);
        let results = map_tasks(task_count, usize::MAX, |offset| compute(start + offset));
        for (index, result) in (start..).zip(results) {
            reduce(index, result?)?;
        }
    }
    Ok(())
}

/// Pools fits one at a time. It keeps the first, and only the moments of the others.
pub struct FitAccumulator<F: Poolable> {
    first_fit: Option<F>,
    moments: F::Accumulator,
    /// For each term, whether its columns differ among imputations.
    is_term_imputed: Vec<bool>,
    /// The warnings of every fit.
    shared_warnings: Vec<Warning>,
    /// The first fit's other warnings, and the first of each further kind, with their imputations.
    sample_warnings: Vec<(String, Warning)>,
    first_label: String,
}

impl<F: Poolable> Default for FitAccumulator<F> {
    fn default() -> Self {
        Self {
            first_fit: None,
            moments: F::Accumulator::default(),
            is_term_imputed: Vec::new(),
            shared_warnings: Vec::new(),
            sample_warnings: Vec::new(),
            first_label: String::new(),
        }
    }
}

impl<F: Poolable> FitAccumulator<F> {
    /// Adds the `fit` of the imputation called `label`.
    ///
    /// # Errors
    /// If it has another number of observations or other coefficients than the first, or used
    /// selection or profile limits.
    pub fn add_fit(&mut self, label: &str, fit: F) -> Result<()> {
        let add_label = |error: Error| error.with_context(format!("in imputation {label}"));
        fit.accumulate(&mut self.moments).map_err(add_label)?;
        let design = fit.regression().design();
        let Some(first_fit) = &self.first_fit else {
            self.is_term_imputed = vec![false; design.terms().len()];
            self.shared_warnings = fit.warnings().to_vec();
            self.first_label = label.to_owned();
            self.first_fit = Some(fit);
            return Ok(());
        };
        let first_design = first_fit.regression().design();
        let [expected, actual] = [first_design, design].map(|design| design.count_observations());
        if actual != expected {
            return Err(Error::data(format!(
                "the imputations have different rows: imputation {} has {expected} observations in \
                 use, and imputation {label} has {actual}",
                self.first_label
            ))
            .remedy("Fill in every missing value, and select rows only by complete columns"));
        }
        for (is_imputed, (_, columns)) in self.is_term_imputed.iter_mut().zip(first_design.terms())
        {
            *is_imputed = *is_imputed
                || design.columns().get(columns.clone())
                    != first_design.columns().get(columns.clone());
        }
        let unshared =
            self.shared_warnings.extract_if(.., |shared| !fit.warnings().contains(shared));
        self.sample_warnings.extend(unshared.map(|warning| (self.first_label.clone(), warning)));
        for warning in fit.warnings() {
            if !self.shared_warnings.contains(warning)
                && self.sample_warnings.iter().all(|(_, sample)| sample.kind != warning.kind)
            {
                self.sample_warnings.push((label.to_owned(), warning.clone()));
            }
        }
        Ok(())
    }

    /// The pooled fit.
    ///
    /// # Errors
    /// If fewer than two fits were added.
    pub fn into_pooled_fit(self) -> Result<PooledFit<F>> {
        let mut fit = self
            .first_fit
            .ok_or_else(|| Error::data("pooling needs at least 2 imputations, got 0"))?;
        fit.apply_pooled(self.moments)?;
        let terms = fit.regression().design().terms().iter().zip(self.is_term_imputed);
        let imputed_terms =
            terms.filter(|(_, is_imputed)| *is_imputed).map(|((term, _), _)| term.name.clone());
        let mut warnings = self.shared_warnings;
        warnings.extend(self.sample_warnings.into_iter().map(|(label, warning)| {
            Warning::new(warning.kind, message!("In imputation {label}: {}", warning.message))
        }));
        Ok(PooledFit { imputed_terms: imputed_terms.collect(), warnings, fit })
    }
}

/// One model, fitted to each of several completed data sets and pooled by Rubin's rules.
#[derive(Clone)]
pub struct PooledFit<F> {
    /// The first imputation's fit, with the pooled estimates.
    fit: F,
    imputed_terms: Vec<String>,
    warnings: Vec<Warning>,
}

impl<F: Poolable> PooledFit<F> {
    /// Pools `fits`, one from each imputation, holding two at a time.
    ///
    /// # Errors
    /// If there are fewer than two, or as [`FitAccumulator::add_fit`].
    pub fn from_fits(fits: impl IntoIterator<Item = F>) -> Result<Self> {
        let mut accumulator = FitAccumulator::default();
        for (number, fit) in (1usize..).zip(fits) {
            accumulator.add_fit(&number.to_string(), fit)?;
        }
        accumulator.into_pooled_fit()
    }

    /// The pooled coefficients. Each contrast and test has its own degrees of freedom.
    pub fn estimate(&self) -> &Estimate {
        self.fit.estimate()
    }

    /// The tables, figures and notes that can be pooled.
    pub fn report(&self) -> Report {
        let mut report = self.fit.report();
        report.warnings.retain(|warning| !self.fit.warnings().contains(warning));
        report.warnings.splice(0..0, self.warnings.iter().cloned());
        self.clear_imputed_counts(&mut report);
        report.add_note(
            "Withheld, because Rubin's rules do not pool them: the likelihood and its tests, \
             measures of fit, and checks of the model's assumptions.",
        );
        report
    }

    /// Empties the journal table's counts of events for the terms whose levels are imputed.
    fn clear_imputed_counts(&self, report: &mut Report) {
        let Some(journal) = report.table_mut("journal") else { return };
        let Some((term_index, events_index)) =
            journal.find_field("term").zip(journal.find_field("events"))
        else {
            return;
        };
        let mut is_imputed = false;
        let mut has_cleared = false;
        for row in journal.rows.iter_mut() {
            if let Value::Text(term) = &row[term_index] {
                is_imputed = self.imputed_terms.contains(term);
            }
            if is_imputed && row[events_index] != Value::Empty {
                row[events_index] = Value::Empty;
                has_cleared = true;
            }
        }
        if journal.rows.iter().all(|row| row[events_index] == Value::Empty) {
            journal.fields[events_index].heading = None;
        } else if has_cleared {
            report.add_note("Events/N is blank for a term that differs among imputations.");
        }
    }

    /// The first imputation's fit with the pooled estimates, as [`Poolable::apply_pooled`] leaves it.
    #[doc(hidden)]
    pub fn representative_fit(&self) -> &F {
        &self.fit
    }

    /// As [`representative_fit`](Self::representative_fit), by value.
    #[doc(hidden)]
    pub fn into_representative_fit(self) -> F {
        self.fit
    }
}

impl<F: Poolable> FittedModel for PooledFit<F> {
    fn to_estimate(&self) -> Cow<'_, Estimate> {
        Cow::Borrowed(self.estimate())
    }

    fn list_terms(&self) -> Vec<&Term> {
        self.fit.list_terms()
    }

    fn list_warnings(&self) -> Cow<'_, [Warning]> {
        Cow::Borrowed(&self.warnings)
    }

    fn to_report(&self) -> Report {
        self.report()
    }
}

impl<F: Poolable> fmt::Display for PooledFit<F> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(&self.report(), formatter)
    }
}

impl<F: Poolable> fmt::Debug for PooledFit<F> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter
            .debug_struct("PooledFit")
            .field("estimate", self.estimate())
            .finish_non_exhaustive()
    }
}
