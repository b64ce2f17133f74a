//! The exact and the pooled predictor of a Bayesian fit.

use clinfit_bayes::Convergence;
use clinfit_core::{
    DesignSchema, Error, ErrorKind, Estimate, Matrix, OptionName, Result,
    kernel::{axpy, sum},
    message,
};
use clinfit_survival::{Band, BaselineHazard, CoxPredictor, MIN_POOLED_COUNT};

use super::{
    hazard::{HazardDraws, KnotDraws, select_knots},
    marginal::FrailtyDraws,
    partial::BaselineEstimator,
    predictor::{BayesPredictor, StratumDraws},
};
use crate::posterior::{baseline::TimeScale, fit::BayesFit};

/// The range of the number of draws used for predicted survival, if the fit has that many.
const MIN_SURVIVAL_DRAW_COUNT: usize = 1000;
const MAX_SURVIVAL_DRAW_COUNT: usize = 4000;
/// The number of baseline and frailty values above which the draws are thinned towards the minimum.
const TARGET_VALUE_COUNT: usize = 10_000_000;
/// The significant digits of a pooled predictor's draws, far beyond their Monte Carlo precision.
const POOLED_DIGIT_COUNT: usize = 6;

impl BayesFit {
    /// The serialisable predictor for new rows. It contains patient-level data.
    ///
    /// # Errors
    /// If the chains failed to converge.
    pub fn predictor(&self) -> Result<BayesPredictor> {
        self.create_predictor(false)
    }

    /// As [`predictor`](Self::predictor), with pooled baselines and without the groups, so that no
    /// patient can be recovered. A parametric baseline with too few subjects is pooled as an
    /// unspecified one is.
    ///
    /// # Errors
    /// As [`predictor`](Self::predictor).
    pub fn pooled_predictor(&self) -> Result<BayesPredictor> {
        let mut predictor = self.create_predictor(true)?;
        let baselines =
            predictor.baselines.iter_mut().flat_map(|baseline| baseline.hazard.list_series_mut());
        let dispersions = predictor.frailty.as_mut().map(|frailty| &mut frailty.dispersions);
        for value in predictor.coefficients.iter_mut().chain(baselines).chain(dispersions).flatten()
        {
            *value = format!("{value:.0$e}", POOLED_DIGIT_COUNT - 1).parse().unwrap_or(*value);
        }
        Ok(predictor)
    }

    fn check_convergence(&self) -> Result<()> {
        let Convergence::Failed(reason) = &self.summary.convergence else { return Ok(()) };
        let problem = format!("chains that did not converge cannot predict or be saved: {reason}");
        Err(Error::new(ErrorKind::Convergence, problem).remedy(message!(
            "Sample until the checks pass, or use {} to inspect the chains",
            OptionName::SaveDraws
        )))
    }

    fn create_predictor(&self, is_pooled: bool) -> Result<BayesPredictor> {
        self.check_convergence()?;
        let estimator = BaselineEstimator::new(self);
        let exact = estimator.estimate_baselines(|index| self.summary.parameters[index].mean);
        // For each stratum, the time scale of its parametric baseline if that is stored.
        let scales = Vec::from_iter(self.data.list_stratum_rows().iter().map(|rows| {
            self.time_scale.as_ref().filter(|scale| !is_pooled || self.is_shareable(scale, rows))
        }));
        let references = match is_pooled {
            true => self.pool_baselines(&self.replace_withheld_baselines(&exact, &scales))?,
            false => exact.iter().cloned().enumerate().collect(),
        };
        let step_references = Vec::from_iter(
            references.iter().filter(|(index, _)| scales[*index].is_none()).cloned(),
        );
        let step_errors = step_references.iter().filter_map(|(_, step)| step.survival_error);
        let survival_error = step_errors.reduce(f64::max);
        let groups = match &self.data.groups {
            Some(groups) if !is_pooled => groups.labels().to_vec(),
            _ => Vec::new(),
        };
        let thinning = self.select_thinning(&references, groups.len());
        let mut step_hazards = match step_references.is_empty() {
            true => Vec::new(),
            false => estimator.draw_baselines(&exact, step_references, is_pooled, thinning),
        };
        if self.time_scale.is_some() {
            step_hazards.iter_mut().for_each(HazardDraws::rescale_to_reference);
        }
        let mut step_hazards = step_hazards.into_iter();
        let collect_stratum = |(index, reference): &(usize, BaselineHazard)| {
            let hazard = match scales[*index] {
                Some(scale) => {
                    self.collect_hazard_draws(scale, *index, reference, is_pooled, thinning)
                }
                None => step_hazards.next()?,
            };
            Some(StratumDraws { stratum: reference.stratum.clone(), hazard })
        };
        Ok(BayesPredictor {
            names: self.coefficient_names().to_vec(),
            centres: self.centres.clone(),
            schema: DesignSchema::from_terms(&self.data.design, 0..self.data.design.terms().len()),
            draw_count: self.draws.draw_count(),
            coefficients: (0..self.columns.len()).map(|index| self.collect_draws(index)).collect(),
            thinning,
            baselines: references.iter().filter_map(collect_stratum).collect(),
            frailty: self
                .data
                .groups
                .is_some()
                .then(|| self.collect_frailty_draws(groups, thinning)),
            survival_error,
        })
    }

    /// Whether the draws of the parametric baseline of a stratum's `rows` disclose no patient. The
    /// regression of a log rate on the coefficients gives the mean covariates of those at risk.
    fn is_shareable(&self, scale: &TimeScale, rows: &[usize]) -> bool {
        let outcome = &self.data.outcome;
        let has_large_pieces = match scale {
            TimeScale::Weibull { .. } => true,
            TimeScale::Piecewise { cuts } => cuts.iter().enumerate().all(|(piece, &cut)| {
                let end = cuts.get(piece + 1).copied().unwrap_or(f64::INFINITY);
                let is_at_risk = |&row: &usize| {
                    outcome.stop()[row] > cut
                        && outcome.start().is_none_or(|start| start[row] < end)
                };
                let count =
                    self.data.design.count_subjects(rows.iter().copied().filter(is_at_risk));
                count == 0.0 || count >= MIN_POOLED_COUNT
            }),
        };
        has_large_pieces && self.data.has_shareable_event_count(rows)
    }

    /// `exact`, with the posterior mean of each parametric baseline that has no entry in `scales`.
    fn replace_withheld_baselines(
        &self,
        exact: &[BaselineHazard],
        scales: &[Option<&TimeScale>],
    ) -> Vec<BaselineHazard> {
        let mut baselines = exact.to_vec();
        let Some(scale) = &self.time_scale else { return baselines };
        let thinning = self.draws.draw_count().div_ceil(MIN_SURVIVAL_DRAW_COUNT);
        let draw_count = self.draws.draw_count().div_ceil(thinning);
        for index in (0..exact.len()).filter(|&index| scales[index].is_none()) {
            let draws = self.collect_hazard_draws(scale, index, &exact[index], false, thinning);
            let baseline = &mut baselines[index];
            for (step, &time) in exact[index].times.iter().enumerate() {
                let Some(hazards) = draws.compute_hazards(time, draw_count) else { continue };
                let mean = sum(&hazards) / draw_count as f64;
                baseline.variance[step] *= (mean / baseline.hazard[step]).powi(2);
                baseline.hazard[step] = mean;
            }
        }
        baselines
    }

    /// The thinning interval at which the stored series total about [`TARGET_VALUE_COUNT`] values.
    fn select_thinning(&self, references: &[(usize, BaselineHazard)], group_count: usize) -> usize {
        let knot_count: usize =
            references.iter().map(|(_, baseline)| select_knots(baseline.times.len()).len()).sum();
        let max_draw_count = (TARGET_VALUE_COUNT / (knot_count + group_count + 1))
            .clamp(MIN_SURVIVAL_DRAW_COUNT, MAX_SURVIVAL_DRAW_COUNT);
        self.draws.draw_count().div_ceil(max_draw_count)
    }

    /// The thinned draws of the frailty's dispersion, and of the log frailty of each of `groups`.
    fn collect_frailty_draws(&self, groups: Vec<String>, thinning: usize) -> FrailtyDraws {
        let first_group_index = self.priors.len();
        FrailtyDraws {
            distribution: self.options.distribution,
            dispersions: self.thin_draws(first_group_index - 1, thinning),
            log_frailties: (0..groups.len())
                .map(|group| self.thin_draws(first_group_index + group, thinning))
                .collect(),
            groups,
        }
    }

    /// The pooled form of each baseline that may be shared, with its index in `exact`.
    fn pool_baselines(&self, exact: &[BaselineHazard]) -> Result<Vec<(usize, BaselineHazard)>> {
        let no_coefficients = CoxPredictor {
            estimate: Estimate {
                names: Vec::new(),
                values: Vec::new(),
                covariance: Matrix::zeros(0, 0),
                reference_df: None,
                covariance_deviation: None,
                imputation: None,
            },
            schema: DesignSchema::default(),
            centres: Vec::new(),
            baselines: exact.to_vec(),
            band: Band::default(),
        };
        let pooled = no_coefficients.pool_baselines(&self.data.outcome, &self.data.design)?;
        // Pooling keeps the order of the strata.
        let mut strata = exact.iter().enumerate();
        let attach_index = |baseline: BaselineHazard| {
            Some((strata.find(|(_, candidate)| candidate.stratum == baseline.stratum)?.0, baseline))
        };
        Ok(pooled.baselines.into_iter().filter_map(attach_index).collect())
    }

    /// The parametric baseline of one stratum, whose follow-up and pooled grid are `reference`'s.
    fn collect_hazard_draws(
        &self,
        scale: &TimeScale,
        stratum_index: usize,
        reference: &BaselineHazard,
        is_pooled: bool,
        thinning: usize,
    ) -> HazardDraws {
        let get_series = |offset: usize| self.thin_draws(self.columns.len() + offset, thinning);
        let cuts = match scale {
            TimeScale::Weibull { log_unit } => {
                return HazardDraws::Weibull {
                    log_unit: *log_unit,
                    log_rates: get_series(2 * stratum_index),
                    shapes: get_series(2 * stratum_index + 1),
                };
            }
            TimeScale::Piecewise { cuts } => cuts,
        };
        let rates: Vec<Vec<f64>> = (0..cuts.len())
            .map(|piece| get_series(stratum_index * cuts.len() + piece))
            .map(|log_rates| log_rates.into_iter().map(f64::exp).collect())
            .collect();
        // A piece can hold a single event, so a pooled predictor has the knots of the pooled grid.
        let mut knots = match is_pooled {
            true => Vec::from_iter(
                select_knots(reference.times.len()).iter().map(|count| reference.times[count - 1]),
            ),
            false => cuts.clone(),
        };
        knots.retain(|&time| time > 0.0 && time < reference.last_time);
        knots.push(reference.last_time);
        let integrate_to = |&time: &f64| {
            let mut hazards = vec![0.0; rates[0].len()];
            for (piece, rates) in rates.iter().enumerate() {
                let end = cuts.get(piece + 1).map_or(time, |&next| time.min(next));
                axpy((end - cuts[piece]).max(0.0), rates, &mut hazards);
            }
            hazards
        };
        let values = knots.iter().map(integrate_to).collect();
        HazardDraws::Linear(KnotDraws { knots, values })
    }
}
