//! Decides when the subjects of `Coding::id` are the clusters of a model's standard errors.

use clinfit_core::{
    Error, FitOptions, Limits, Message, OptionName, Result, Variance, Warning, WarningKind, message,
};
use clinfit_formula::ModelData;

/// The options that determine a model's variance estimator.
#[derive(Clone, Copy)]
pub(super) struct VarianceOptions {
    pub(super) variance: Variance,
    /// Whether the model has a cluster-robust variance.
    pub(super) can_cluster: bool,
}

impl VarianceOptions {
    pub(super) fn new(options: &FitOptions, can_cluster: bool) -> Self {
        Self {
            variance: options.variance,
            can_cluster: can_cluster && options.limits == Limits::Wald,
        }
    }

    /// Clusters by the subjects of `Coding::id` if a subject has several outcomes, or if the errors of a
    /// survival model are robust, as R's `coxph` does. Model-based errors that were requested get a
    /// warning, and options that have no clustered form are an error.
    ///
    /// `outcome_counts` is each row's number of outcomes: its events in a survival model, or else
    /// its trials.
    pub(super) fn resolve_subject_clusters(
        self,
        data: &mut ModelData,
        outcome_counts: Option<&[f64]>,
    ) -> Result<()> {
        let Some(id) = data.id.clone().filter(|_| data.design.clusters().is_none()) else {
            return Ok(());
        };
        let is_survival = data.design.subjects().is_some();
        // In a survival model, a frequency counts subjects and not one subject's outcomes.
        let frequencies = data.design.frequencies().filter(|_| !is_survival);
        let count_outcomes = |row: usize| {
            outcome_counts.map_or(1.0, |counts| counts[row])
                * frequencies.map_or(1.0, |counts| counts[row])
        };
        let counts = Vec::from_iter((0..data.design.row_count()).map(count_outcomes));
        let has_repeats =
            id.compute_totals_unchecked(Some(&counts)).iter().any(|&total| total > 1.0);
        if !(has_repeats || (is_survival && self.variance.is_robust(&data.design))) {
            return Ok(());
        }
        let outcomes = if is_survival { "events" } else { "outcomes" };
        let problem = format!("Some subjects of `{}` have several {outcomes}", id.name());
        if self.variance == Variance::Model {
            let message = format!(
                "{problem}, which the errors and tests take to be independent. For robust errors, \
                 add cluster() to the formula."
            );
            add_assumption_warning(data, message);
        } else if self.can_cluster {
            data.design = data.design.clone().with_clusters(id)?;
        } else if has_repeats {
            let problem = format!(
                "some subjects have several {outcomes}, which this fit would take to be independent"
            );
            return Err(Error::option(problem).in_column(id.name()).remedy(message!(
                "Use a likelihood fit with Wald limits and no exact ties, whose errors are then \
                 robust, or add frailty(). To assume independence, leave out {}",
                OptionName::Id
            )));
        }
        Ok(())
    }
}

/// Attaches a warning to the design, from which the fit copies it.
pub(super) fn add_assumption_warning(data: &mut ModelData, message: impl Into<Message>) {
    data.add_warnings(vec![Warning::new(WarningKind::Assumption, message)]);
}
