//! The options of a Fine-Gray regression, and its fit.

use clinfit_core::{
    Design, Error, Estimator, FitOptions, Like, Limits, Model, OptionName, Penalty, Regression,
    Result, Table, Variance, combine_columns, common_setters, kernel::join, message,
};
use serde::{Deserialize, Serialize};

use super::{derivatives::RiskSetMeans, model::FineGrayModel, scores::ScoreTiles};
use crate::{
    band::Band,
    competing::outcome::CompetingRisks,
    cox::{PhTest, TimeScale, run_ph_tests},
    outcome::Surv,
    row_map::RowMap,
};

/// The options of Fine and Gray's regression on the subdistribution hazard of the event.
///
/// Ties are Breslow's, and errors are always robust, with the term for the estimated censoring curve.
///
/// ```
/// use clinfit_survival::{CompetingRisks, Design, FineGray, Fit, Groups};
///
/// let status = Groups::new("status", [1, 2, 1, 0, 1, 2, 1, 0]);
/// let time = [1.0, 2.0, 3.0, 4.0, 5.0, 6.0, 7.0, 8.0];
/// let outcome = CompetingRisks::right(time, &status, "1", &["0"])?;
/// let design = Design::from_columns([("treated", [0.0, 1.0, 0.0, 1.0, 1.0, 0.0, 0.0, 1.0])])?;
/// let fit = FineGray::new().fit(&outcome, &design)?;
/// assert!(fit.coefficient("treated")?.ratio() < 1.0);
/// # Ok::<(), clinfit_survival::Error>(())
/// ```
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct FineGray {
    /// The options that all regressions share.
    pub common: FitOptions,
    /// The scale of time in the report's test of proportional subdistribution hazards.
    pub time_scale: TimeScale,
    /// The transformation of one minus the predicted incidence on which its intervals are symmetric.
    pub band: Band,
}

common_setters!(FineGray);

impl FineGray {
    /// The stopping rule and plain sandwich of SAS's PHREG, or of R's `crr`.
    pub fn like(program: Like) -> Self {
        let common = FitOptions { variance: Variance::Robust, ..FitOptions::like(program) };
        Self { common, ..Self::default() }
    }

    /// Sets the scale of time in the report's test of proportional subdistribution hazards.
    #[must_use]
    pub fn time_scale(self, time_scale: TimeScale) -> Self {
        Self { time_scale, ..self }
    }

    /// Sets the scale on which intervals for predicted incidence are symmetric.
    #[must_use]
    pub fn band(self, band: Band) -> Self {
        Self { band, ..self }
    }

    /// Checks the options without any data. [`fit`](Self::fit) does this first.
    ///
    /// # Errors
    /// If they ask for model-based errors, profile limits or Firth's penalty.
    pub fn check_options(&self) -> Result<()> {
        let option = match &self.common {
            FitOptions { variance: Variance::Model, .. } => {
                message!("{}", OptionName::Variance.with_value("model"))
            }
            FitOptions { limits: Limits::Profile, .. } => {
                message!("{}", OptionName::Limits.with_value("profile"))
            }
            FitOptions { penalty: Penalty::Firth, .. } => message!("{}", OptionName::Firth),
            _ => return Ok(()),
        };
        Err(Error::option(message!(
            "{} needs a likelihood, which a Fine-Gray model does not have",
            option
        ))
        .remedy("Leave it out, or fit cause-specific Cox models"))
    }

    /// Fits the model.
    ///
    /// # Errors
    /// As [`check_options`](Self::check_options), if `outcome` has start times or no events, or if an
    /// estimate is infinite.
    pub fn fit(&self, outcome: &CompetingRisks, design: &Design) -> Result<FineGrayFit> {
        self.check_options()?;
        if outcome.any_cause().start().is_some() {
            return Err(Error::option("a Fine-Gray model takes no start-stop rows or delayed entry")
                .in_column("start")
                .remedy("Use one row for each subject, as Surv(time, status), or fit cause-specific Cox models"));
        }
        // A design built from no columns has a row count of 0, so use that of `outcome`.
        let is_unsized = design.row_count() == 0 && design.terms().is_empty();
        let design = if is_unsized { &Design::new(outcome.row_count()) } else { design };
        outcome.check_terminal_failures(design.subjects())?;
        let input_row_count = outcome.row_count();
        let (design, kept_rows) = self.common.prepare_design(design, input_row_count)?;
        let outcome = outcome.select_rows(kept_rows.as_deref());
        let event = outcome.isolate_cause(0);
        let event_count = event.count_events(design.frequencies())?;
        let mut common = self.common.clone();
        if !common.variance.is_robust(&design) {
            common.variance = Variance::Robust;
        }
        let model = FineGrayModel::new(&outcome, &design);
        let remedy = "Merge levels that have no events, or drop the term";
        let regression = Regression::fit(&model, design, &common, event_count, remedy)?;
        Ok(FineGrayFit {
            model: model.select_columns(regression.columns()),
            regression,
            outcome,
            event,
            event_count,
            options: self.clone(),
            row_map: RowMap::new(kept_rows, input_row_count),
            imputed_predictor: None,
        })
    }
}

impl Estimator for FineGray {
    type Outcome = CompetingRisks;
    type Fitted = FineGrayFit;

    fn fit_all_rows(&self, outcome: &CompetingRisks, design: &Design) -> Result<FineGrayFit> {
        self.fit(outcome, design)
    }
}

/// A fitted Fine-Gray model. Its coefficients, contrasts and Wald tests are methods of
/// [`Fit`](crate::Fit).
#[derive(Clone)]
pub struct FineGrayFit {
    pub(crate) regression: Regression,
    pub(super) model: FineGrayModel,
    pub(super) outcome: CompetingRisks,
    /// The outcome with the competing causes censored.
    pub(super) event: Surv,
    pub(super) event_count: f64,
    pub(super) options: FineGray,
    row_map: RowMap,
    /// The predictor, if the fit is pooled over imputations.
    pub(crate) imputed_predictor: Option<std::sync::Arc<Result<crate::CoxPredictor>>>,
}

impl FineGrayFit {
    /// The outcome, without the rows of weight or frequency 0.
    pub fn outcome(&self) -> &CompetingRisks {
        &self.outcome
    }

    /// The name of the event, such as `status = 1`.
    pub fn event_name(&self) -> &str {
        self.event.event_name()
    }

    /// The robust score test for adding each term times a function of time (Zhou, Fine and Laird, 2013).
    ///
    /// # Errors
    /// If `scale` is not finite at an event time.
    pub fn ph_test(&self, scale: TimeScale) -> Result<PhTest> {
        let FineGrayModel { index, x, rows_by_time, .. } = &self.model;
        let design = self.regression.design();
        let theta = self.regression.theta();
        let cost = 64 * x.row_count();
        let (time_weights, sweep) = join(
            cost,
            || {
                scale.compute_centred_weights(
                    &self.event,
                    design,
                    rows_by_time,
                    &index.times,
                    &index.event_weights,
                )
            },
            || self.model.build_sweep(theta),
        );
        let parts = self.model.take_sandwich_parts(theta, &sweep);
        let means = RiskSetMeans::from_table(&sweep, x, parts.means);
        let time_weights = time_weights?;
        let squares = Vec::from_iter(time_weights.iter().map(|value| value * value));
        let (linear, quadratic) = join(
            cost,
            || sweep.weigh_hazard(Some(&time_weights)),
            || sweep.weigh_hazard(Some(&squares)),
        );
        let (linear_scores, evaluations) = join(
            cost,
            || ScoreTiles::from_all_columns(&means, &linear),
            || means.compute_derivatives([&linear, &quadratic]),
        );
        Ok(run_ph_tests(&self.regression, evaluations, || {
            let sampling = self.model.build_sorted_sampling();
            ScoreTiles::compute_cross_products(&[&linear_scores, &parts.scores], &sampling)
        }))
    }

    /// The table `residuals`: each input row's centred linear predictor, its martingale residual, and
    /// its influence on each coefficient.
    ///
    /// # Errors
    /// If the scores cannot be computed, which would be a bug in this library.
    pub fn build_residual_table(&self) -> Result<Table> {
        let FineGrayModel { index, x, .. } = &self.model;
        let theta = self.regression.theta();
        let design = self.regression.design();
        let weights = index.restore_row_order(index.weights.iter().copied());
        let [observed, expected] = self.model.count_events(theta);
        let martingale =
            (0..weights.len()).map(|row| (observed[row] - expected[row]) / weights[row]);
        let mut columns = vec![
            (
                "linear_predictor".to_owned(),
                index.restore_row_order(self.model.compute_linear_predictor(theta)),
            ),
            ("martingale".to_owned(), martingale.collect()),
        ];
        let mut scores = Vec::new();
        self.model.visit_row_scores(theta, &mut |column| scores.push(column.into()))?;
        let changes = combine_columns(self.regression.inverse_information(), &scores);
        for ((name, changes), scale) in
            self.regression.estimate().names.iter().zip(changes).zip(x.scales())
        {
            // The influence is that of one of a row's repeats.
            let unscale = |(row, change): (usize, &f64)| {
                scale * change / design.frequencies().map_or(1.0, |frequencies| frequencies[row])
            };
            columns.push((
                format!("dfbeta_{name}"),
                changes.iter().enumerate().map(unscale).collect(),
            ));
        }
        for (_, values) in &mut columns {
            *values = self.row_map.expand_values(std::mem::take(values));
        }
        Ok(Table::from_numbered_columns("residuals", self.row_map.input_row_count(), &columns))
    }
}
