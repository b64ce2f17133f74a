//! The options, estimation and fitted model of a binary regression.

use std::sync::{Arc, OnceLock};

use clinfit_core::{
    Design, Error, ErrorKind, FitOptions, Like, OptionName, Penalty, Regression, Result, Values,
    common_setters,
    kernel::weighted_sum,
    message,
    report::format_number,
    rows::{Equations, RowModel, Structure},
};
use serde::{Deserialize, Serialize};

use super::{
    boundary::{
        check_interior, compute_initial_rank, create_boundary_error, create_separation_remedy,
        find_feasible_start,
    },
    likelihood::Binomial,
    outcome::Binary,
    predict::BinaryPredictor,
    ranking::Ranking,
};
use crate::{
    link::{Information, Link},
    partition::reduce_outcome_totals,
    source_rows::SourceRows,
};

/// The options of a binary regression.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Logistic {
    /// The options that all regressions share.
    pub common: FitOptions,
    /// The link.
    pub link: Link,
    /// The information matrix from which standard errors are computed. Firth's penalty always uses
    /// the expected information.
    pub information: Information,
    /// The cut-offs of the report's classification tables.
    pub cutoffs: Vec<f64>,
}

impl Default for Logistic {
    fn default() -> Self {
        Self {
            common: FitOptions::default(),
            link: Link::default(),
            information: Information::default(),
            cutoffs: vec![0.5],
        }
    }
}

common_setters!(Logistic);

impl Logistic {
    /// The conventions of SAS's LOGISTIC or of R's `glm`.
    pub fn like(program: Like) -> Self {
        Self {
            common: FitOptions::like(program),
            information: Information::Expected,
            ..Self::default()
        }
    }

    /// Sets the link.
    #[must_use]
    pub fn link(mut self, link: Link) -> Self {
        self.link = link;
        self
    }

    /// Sets the information matrix from which standard errors are computed.
    #[must_use]
    pub fn information(mut self, information: Information) -> Self {
        self.information = information;
        self
    }

    /// Sets the cut-offs of the report's classification tables.
    #[must_use]
    pub fn cutoffs(mut self, cutoffs: impl IntoIterator<Item = f64>) -> Self {
        self.cutoffs = cutoffs.into_iter().collect();
        self
    }

    /// Fits the model.
    ///
    /// # Errors
    /// If `outcome` is constant or differs from `design` in length, under separation, if the
    /// maximum of a bounded link has a risk of 0 or 1, or if an option is invalid.
    pub fn fit(&self, outcome: &Binary, design: &Design) -> Result<LogisticFit> {
        if let Some(cutoff) = self.cutoffs.iter().find(|cutoff| !(0.0..=1.0).contains(*cutoff)) {
            let problem =
                format!("a cut-off must be in the interval [0, 1], got {}", format_number(*cutoff));
            return Err(Error::option(problem).remedy("Give a probability, such as 0.5"));
        }
        let (design, kept_rows) = self.common.prepare_design(design, outcome.row_count())?;
        let outcome = outcome.select_rows(kept_rows.as_deref());
        let (event_count, trial_count) = match design.partition_summary() {
            Some(summary) => summary.outcome_counts.into(),
            None => sum_events_and_trials(&outcome, design.frequencies().map(|counts| &counts[..])),
        };
        check_outcome_varies(&outcome, event_count, trial_count)?;
        let (event_weight, trial_weight) = match design.weights() {
            None => (event_count, trial_count),
            Some(_) if design.is_partitioned() => {
                reduce_outcome_totals(&design).map(|sums| (sums[0], sums[1]))?
            }
            Some(_) => sum_events_and_trials(&outcome, design.compute_total_weights().as_deref()),
        };

        let mut options = self.clone();
        if self.common.penalty == Penalty::Firth {
            options.information = Information::Expected;
        }
        let risk = event_weight / trial_weight;
        let start = match self.link.is_bounded() {
            true => find_feasible_start(self.link, risk, &design, self.common.penalty)?,
            false => self.link.quantile(risk),
        };
        let create_model = |information: Information| {
            let family = Binomial { outcome: outcome.clone(), link: self.link, information };
            RowModel::new(family, Structure::single(start), &design)
        };
        let model = create_model(options.information)?;
        let regression = if self.link.is_bounded() {
            let models =
                [create_model(Information::Observed)?, create_model(Information::Expected)?];
            self.fit_bounded(models, design, trial_count)?
        } else {
            let remedy = message!(
                "Use {}, merge levels in which the outcome never varies, or drop the term",
                OptionName::Firth
            );
            Regression::fit(&model, design, &self.common, trial_count, &remedy)?
        };
        let predictor = BinaryPredictor {
            link: self.link,
            equations: Equations::new(&regression, model.structure()),
        };
        Ok(LogisticFit {
            model: Arc::new(model.select_columns(regression.columns())),
            regression,
            source_rows: SourceRows::new(outcome.row_count(), kept_rows),
            predictor,
            outcome,
            options,
            event_count,
            eta: OnceLock::new(),
        })
    }

    /// Fits a bounded link, given its models with the observed and the expected information.
    fn fit_bounded(
        &self,
        [observed, expected]: [RowModel; 2],
        design: Design,
        trial_count: f64,
    ) -> Result<Regression> {
        if self.link == Link::Log
            && compute_initial_rank(&observed) < compute_initial_rank(&expected)
        {
            return Err(create_boundary_error(self.link));
        }
        let remedy = create_separation_remedy();
        let fit_model = |model: &RowModel| {
            Regression::fit(model, design.clone(), &self.common, trial_count, &remedy)
        };
        // Only the observed information is defined beyond the boundary, so that fit locates the maximum.
        let regression = fit_model(&observed).map_err(|error| match error.kind() {
            ErrorKind::Convergence => create_boundary_error(self.link),
            _ => error,
        })?;
        let fitted_model = observed.select_columns(regression.columns());
        let [min_eta, max_eta, _] = fitted_model.find_predictor_extremes(regression.theta());
        check_interior(self.link, &[min_eta, max_eta])?;
        match self.information {
            Information::Observed => Ok(regression),
            Information::Expected => fit_model(&expected).map_err(|error| {
                error.remedy(message!("Use {}", OptionName::Information.with_value("observed")))
            }),
        }
    }
}

/// The sums of the event counts and of the trial counts of `outcome`, with any `weights`.
pub(crate) fn sum_events_and_trials(outcome: &Binary, weights: Option<&[f64]>) -> (f64, f64) {
    let trial_sum = match &outcome.trials {
        Some(trials) => weighted_sum(trials, weights),
        None => weights.map_or(outcome.row_count() as f64, |weights| weighted_sum(weights, None)),
    };
    (weighted_sum(&outcome.events, weights), trial_sum)
}

pub(super) fn check_outcome_varies(
    outcome: &Binary,
    event_count: f64,
    trial_count: f64,
) -> Result<()> {
    if event_count != 0.0 && event_count != trial_count {
        return Ok(());
    }
    let problem =
        if event_count == 0.0 { "there are no events" } else { "every row has the event" };
    Err(Error::data(format!("the outcome has only one value: {problem}"))
        .in_column(if outcome.trials.is_some() { "events" } else { "outcome" })
        .remedy(message!(
            "Check which value marks the event ({}), and the row filter",
            OptionName::Event
        )))
}

/// A fitted binary regression. [`Fit`](crate::Fit) provides its coefficients and tests.
///
/// Per-row results exclude rows of weight or frequency 0; see [`source_rows`](Self::source_rows).
#[derive(Clone)]
pub struct LogisticFit {
    pub(super) regression: Regression,
    pub(super) model: Arc<RowModel>,
    pub(super) predictor: BinaryPredictor,
    pub(super) outcome: Binary,
    pub(super) options: Logistic,
    pub(super) source_rows: SourceRows,
    pub(super) event_count: f64,
    /// The linear predictor, which the summary and the marginal means share.
    eta: OnceLock<Values>,
}

impl LogisticFit {
    /// The serialisable predictor of probabilities for new rows.
    pub fn predictor(&self) -> &BinaryPredictor {
        &self.predictor
    }

    /// The name of the event.
    pub fn event_name(&self) -> &str {
        &self.outcome.event_name
    }

    /// The zero-based input row index of each row of the fit, and so of each residual.
    pub fn source_rows(&self) -> impl ExactSizeIterator<Item = usize> {
        self.source_rows.iter()
    }

    /// The linear predictor of each row.
    pub fn linear_predictor(&self) -> Vec<f64> {
        self.get_eta().to_vec()
    }

    /// The linear predictor of each row, which is computed once.
    pub(super) fn get_eta(&self) -> &Values {
        self.eta.get().unwrap_or_else(|| {
            // Parallel work inside `get_or_init` could steal a task that waits for the same lock.
            let eta = self.model.compute_predictors(self.regression.theta()).swap_remove(0);
            self.eta.get_or_init(|| eta.into())
        })
    }

    /// Sorts the rows by fitted probability, for the ROC curve and calibration.
    pub fn compute_ranking(&self) -> Ranking {
        let design = self.regression.design();
        let sampling = design.clusters().map(|_| self.regression.sampling());
        let mut ranking =
            Ranking::new(self.get_eta(), self.options.link, &self.outcome, design, sampling);
        ranking.keeps_naive_tests = self.options.common.preset.is_some();
        ranking
    }
}
