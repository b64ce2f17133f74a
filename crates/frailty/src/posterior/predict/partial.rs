//! Draws of the baseline hazard whose jumps are integrated out.
//!
//! The partial likelihood is the limit of a gamma process prior whose weight goes to 0. Given the
//! coefficients and frailties, each jump of the baseline is then gamma, with Breslow's or Efron's
//! estimate as its mean and the number of events as its shape.
//!
//! Under a gamma process or the Bayesian bootstrap, the conditional mean and variance of each jump
//! replace those estimates.

use std::{mem, sync::Arc};

use clinfit_bayes::{
    ChainRng,
    rand::{RngExt, SeedableRng},
};
use clinfit_core::kernel::{Covariates, map_tasks, zeros};
use clinfit_survival::{
    BaselineHazard, MIN_POOLED_COUNT, Ties,
    risk::{RiskSets, Sweep, are_tied},
};
use rand_distr::Gamma;

use super::hazard::{HazardDraws, KnotDraws, select_knots};
use crate::{
    ordered_rows::OrderedRows,
    posterior::{
        fit::BayesFit,
        jumps::{JumpLikelihood, JumpPrior},
    },
};

/// Estimates the baselines at any value of a fit's parameters.
pub(super) struct BaselineEstimator<'a> {
    fit: &'a BayesFit,
    risk_sets: Arc<RiskSets>,
    rows: OrderedRows,
    no_covariates: Covariates,
    /// `None` under the partial likelihood or a parametric baseline.
    jumps: Option<JumpLikelihood>,
}

/// One interval between the knots of a reference baseline.
struct KnotInterval {
    /// The number of the stratum's event times up to its end.
    end_index: usize,
    /// The reference's cumulative hazard at its end.
    hazard: f64,
    increment: f64,
    /// The number of equal parts of the increment, each with its own knot and noise.
    part_count: usize,
    /// The distribution of a part over the mean increment, given the coefficients and frailties.
    noise: Option<Gamma<f64>>,
}

/// The inputs for drawing the baseline of one stratum.
struct StratumPlan<'a> {
    /// The index among all strata.
    index: usize,
    intervals: Vec<KnotInterval>,
    exact: &'a BaselineHazard,
    /// For each event time, whether its risk set is large enough to affect the saved draws.
    is_disclosable: Vec<bool>,
}

impl KnotInterval {
    /// The reference's cumulative hazard at the end of each part.
    fn iter_knots(&self) -> impl Iterator<Item = f64> {
        let part = self.increment / self.part_count as f64;
        (0..self.part_count).rev().map(move |remaining| self.hazard - remaining as f64 * part)
    }
}

fn get_increment(values: &[f64], index: usize) -> f64 {
    values[index] - index.checked_sub(1).map_or(0.0, |previous| values[previous])
}

impl<'a> BaselineEstimator<'a> {
    pub(super) fn new(fit: &'a BayesFit) -> Self {
        let design = &fit.data.design;
        let risk_sets = Arc::new(RiskSets::new(&fit.data.outcome, design));
        let x = Covariates::new(design, &fit.columns, true).with_centres(fit.centres.clone());
        let rows = OrderedRows::new(&fit.data, &x, risk_sets.order());
        let no_covariates =
            Covariates::new(design, &[], true).select_rows_unchecked(risk_sets.order());
        let jumps = match fit.options.select_jump_prior(&fit.data, fit.process_prior) {
            JumpPrior::Partial(_) => None,
            prior @ (JumpPrior::GammaProcess { .. } | JumpPrior::Bootstrap { .. }) => {
                Some(JumpLikelihood::new(prior, &fit.data, &risk_sets))
            }
        };
        Self { fit, risk_sets, rows, no_covariates, jumps }
    }

    /// The baselines where the parameter with each index has the value `get_parameter(index)`.
    pub(super) fn estimate_baselines(
        &self,
        get_parameter: impl Fn(usize) -> f64,
    ) -> Vec<BaselineHazard> {
        let scales = self.rows.x.scales().iter().enumerate();
        let beta = Vec::from_iter(scales.map(|(index, scale)| get_parameter(index) / scale));
        let first_group_index = self.fit.priors.len();
        let log_frailties = Vec::from_iter(
            (0..self.rows.group_count).map(|group| get_parameter(first_group_index + group)),
        );
        let mut eta = zeros(self.risk_sets.order().len());
        self.rows.compute_linear_predictor(&beta, &log_frailties, true, &mut eta);
        let mut baselines = self.estimate_at_predictor(&eta, self.fit.options.ties);
        if let Some(jumps) = &self.jumps {
            let moments = jumps.compute_moments(&eta);
            // Event times descend within a stratum of `risk_sets`, and ascend in a baseline.
            let strata = self.risk_sets.strata().iter();
            let mut moments = strata.flat_map(|indices| moments[indices.clone()].iter().rev());
            for baseline in &mut baselines {
                let mut hazard = 0.0;
                let mut variance = 0.0;
                for (index, jump) in (0..baseline.times.len()).zip(&mut moments) {
                    hazard += jump.mean;
                    variance += jump.variance;
                    baseline.hazard[index] = hazard;
                    baseline.variance[index] = variance;
                }
            }
        }
        baselines
    }

    fn estimate_at_predictor(&self, eta: &[f64], ties: Ties) -> Vec<BaselineHazard> {
        let mut sweep = Sweep::new(self.risk_sets.clone(), ties);
        sweep.update(eta);
        BaselineHazard::from_sweep(&sweep, &self.no_covariates, &self.fit.data.outcome)
    }

    /// For each stratum and event time, whether at least [`MIN_POOLED_COUNT`] are at risk.
    fn find_large_risk_sets(&self) -> Vec<Vec<bool>> {
        // With equal risks, a jump is `events / size` and its variance `events / size²`.
        let baselines =
            self.estimate_at_predictor(&zeros(self.risk_sets.order().len()), Ties::Breslow);
        let flag_times = |baseline: &BaselineHazard| {
            let sizes = (0..baseline.times.len())
                .map(|k| get_increment(&baseline.hazard, k) / get_increment(&baseline.variance, k));
            sizes.map(|size| size.round() >= MIN_POOLED_COUNT).collect()
        };
        baselines.iter().map(flag_times).collect()
    }

    /// Draws of the baseline of each of `references`, at every `thinning`th draw of the fit.
    ///
    /// `exact` has every stratum's baseline at the posterior mean. Each reference has its index
    /// there, and is that baseline, or if `is_pooled` its pooled form.
    pub(super) fn draw_baselines(
        &self,
        exact: &[BaselineHazard],
        references: Vec<(usize, BaselineHazard)>,
        is_pooled: bool,
        thinning: usize,
    ) -> Vec<HazardDraws> {
        let mut large_risk_sets = is_pooled.then(|| self.find_large_risk_sets());
        let plan_stratum = |&(index, ref reference): &(usize, BaselineHazard)| StratumPlan {
            index,
            intervals: list_intervals(&exact[index], reference, is_pooled),
            exact: &exact[index],
            is_disclosable: match &mut large_risk_sets {
                Some(flags) => mem::take(&mut flags[index]),
                None => vec![true; exact[index].times.len()],
            },
        };
        let plans: Vec<StratumPlan> = references.iter().map(plan_stratum).collect();
        // `seed` hashes the exact hazards, so that the noise cannot be reproduced from a pooled model.
        let hazards = exact.iter().flat_map(|baseline| &baseline.hazard);
        let seed = hazards.fold(self.fit.options.sampling.seed, |hash, hazard| {
            (hash.rotate_left(29) ^ hazard.to_bits()).wrapping_mul(0x9E37_79B9_7F4A_7C15)
        });

        let draw_count = self.fit.draws.draw_count().div_ceil(thinning);
        let by_draw =
            map_tasks(draw_count, 50 * draw_count * self.risk_sets.order().len(), |draw| {
                let mut rng = ChainRng::seed_from_u64(seed);
                rng.set_stream(draw as u64);
                let baselines =
                    self.estimate_baselines(|index| self.fit.get_draw(index, draw * thinning));
                let mut values = Vec::new();
                for plan in &plans {
                    plan.draw_hazards(&baselines[plan.index], &mut rng, &mut values);
                }
                values
            });
        let mut series =
            (0..).map(|knot| Vec::from_iter(by_draw.iter().map(|values| values[knot])));
        let collect_stratum =
            |(plan, (_, mut reference)): (&StratumPlan, (usize, BaselineHazard))| {
                let knots =
                    Vec::from_iter(plan.intervals.iter().flat_map(KnotInterval::iter_knots));
                let values = series.by_ref().take(knots.len()).collect();
                reference.variance.clear();
                HazardDraws::Steps { reference, draws: KnotDraws { knots, values } }
            };
        plans.iter().zip(references).map(collect_stratum).collect()
    }
}

fn list_intervals(
    exact: &BaselineHazard,
    reference: &BaselineHazard,
    is_pooled: bool,
) -> Vec<KnotInterval> {
    let mut previous_hazard = 0.0;
    let mut previous_variance = 0.0;
    let create_interval = |step_count: usize| {
        let step = step_count - 1;
        let increment = reference.hazard[step] - previous_hazard;
        let shape = increment * increment / (reference.variance[step] - previous_variance);
        previous_hazard = reference.hazard[step];
        previous_variance = reference.variance[step];
        // Interpolating across a whole pooled step would understate the variance near either end
        // of follow-up, so it gets the knots that its events would have had.
        let distance = step_count.min(reference.times.len() - step);
        let part_count = if is_pooled { (MIN_POOLED_COUNT as usize).div_ceil(distance) } else { 1 };
        KnotInterval {
            part_count,
            end_index: exact.times.partition_point(|&time| are_tied(reference.times[step], time)),
            hazard: reference.hazard[step],
            increment,
            noise: Gamma::new(shape / part_count as f64, shape.recip())
                .ok()
                .filter(|_| shape.is_finite()),
        }
    };
    select_knots(reference.times.len()).into_iter().map(create_interval).collect()
}

impl StratumPlan<'_> {
    /// Appends the cumulative hazard at each knot, for a draw whose estimate is `conditional`.
    ///
    /// Each increment is the reference's, times the ratio of the draw's to the posterior mean's. A
    /// risk set that is not disclosable uses the ratio of the latest disclosable one, or else 1.
    fn draw_hazards(
        &self,
        conditional: &BaselineHazard,
        rng: &mut ChainRng,
        values: &mut Vec<f64>,
    ) {
        let mut start_index = 0;
        let mut ratio = 1.0;
        let mut total = 0.0;
        for interval in &self.intervals {
            let mut weighted_ratios = 0.0;
            let mut weights = 0.0;
            for index in start_index..interval.end_index {
                let weight = get_increment(&self.exact.hazard, index);
                if self.is_disclosable[index] && weight > 0.0 {
                    ratio = get_increment(&conditional.hazard, index) / weight;
                }
                weighted_ratios += weight * ratio;
                weights += weight;
            }
            let mean =
                if weights > 0.0 { interval.increment * weighted_ratios / weights } else { 0.0 };
            let equal_part = (interval.part_count as f64).recip();
            for _ in 0..interval.part_count {
                total += mean * interval.noise.map_or(equal_part, |noise| rng.sample(noise));
                values.push(total);
            }
            start_index = interval.end_index;
        }
    }
}
