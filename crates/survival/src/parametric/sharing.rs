//! A predictor that can be shared. The boundary knots of a spline are two patients' event times.

use clinfit_core::{Design, Error, FitOptions, Limits, OptionName, Result, message};

use super::{
    fit::{Parametric, ParametricFit},
    lifetime::Lifetime,
    partition_query::QueryKind,
    predictor::ParametricPredictor,
    spline::TimeSpline,
};

/// The spacing in log time of the lattice to which knots are rounded. Only interior knots that
/// are closer than this use a finer one.
const MAX_KNOT_SPACING: f64 = 0.125;
/// The approximate number of rows on which the two predictors are compared.
const COMPARED_ROW_COUNT: usize = 200;
/// The factor by which the error on the compared rows and times is inflated, to bound the others.
const ERROR_SAFETY_FACTOR: f64 = 1.25;
/// The number of steps by which the lowest and the highest compared risk are interpolated.
const INTERPOLATION_STEP_COUNT: usize = 32;
/// Survival is compared at the quantiles whose logits are multiples of this.
const LOGIT_SPACING: f64 = 0.25;
/// The number of those quantiles on each side of the median. Survival beyond them is within 1e-5 of
/// 0 or 1.
const QUANTILE_STEP_COUNT: i32 = 48;

/// `spline` with rounded knots. The boundaries are rounded outwards, so that they stay distinct on
/// the coarsest lattice. An interior knot moves by at most a quarter of the gap to a neighbour.
fn round_knots(spline: &TimeSpline) -> TimeSpline {
    let mut knots = spline.knots.clone();
    let last = knots.len() - 1;
    knots[0] = (knots[0] / MAX_KNOT_SPACING).floor() * MAX_KNOT_SPACING;
    knots[last] = (knots[last] / MAX_KNOT_SPACING).ceil() * MAX_KNOT_SPACING;
    let interior_knots = Vec::from_iter(knots.windows(3).map(|triple| {
        let min_gap = (triple[1] - triple[0]).min(triple[2] - triple[1]);
        let spacing = (0.5 * min_gap).log2().floor().exp2().min(MAX_KNOT_SPACING);
        (triple[1] / spacing).round() * spacing
    }));
    knots[1..last].copy_from_slice(&interior_knots);
    TimeSpline { scale: spline.scale, knots }
}

/// The largest difference in survival over all times: at `knot_grid`, and at quantiles of both
/// lifetimes, which cover the tails however far those extend.
fn compute_max_difference(lifetimes: [&Lifetime; 2], knot_grid: &[f64]) -> f64 {
    let log_quantiles = (-QUANTILE_STEP_COUNT..=QUANTILE_STEP_COUNT).flat_map(|step| {
        let probability = (1.0 + (LOGIT_SPACING * f64::from(step)).exp()).recip();
        lifetimes.map(|lifetime| lifetime.compute_log_quantile(probability))
    });
    let differences = knot_grid.iter().copied().chain(log_quantiles).map(|log_time| {
        // A quantile in a flat tail can overflow as a time, so survival is evaluated in log time.
        let [first, second] =
            lifetimes.map(|lifetime| lifetime.differentiate_survival(log_time).0.value.exp());
        (first - second).abs()
    });
    differences.fold(0.0, f64::max)
}

/// The lifetime at `fraction` of the distance from `low` to `high` in the linear predictor.
fn interpolate_lifetime(low: &Lifetime, high: &Lifetime, fraction: f64) -> Lifetime {
    let shift = fraction * (high.linear_predictor - low.linear_predictor);
    Lifetime { linear_predictor: low.linear_predictor + shift, ..low.clone() }
}

/// The largest difference in survival between an exact and a shared predictor, on rows of `design`.
pub(super) fn compute_sharing_error(
    [exact, shared]: [&ParametricPredictor; 2],
    design: &Design,
    knot_grid: &[f64],
) -> Result<f64> {
    let exact = exact.predict_lifetimes(design)?;
    let shared = shared.predict_lifetimes(design)?;
    // The error depends on a row through its linear predictor and the change in that.
    let mut error: f64 = 0.0;
    for change_weight in [0.0, 1.0] {
        let compute_key =
            |row: usize| exact[row].linear_predictor - change_weight * shared[row].linear_predictor;
        let mut rows = Vec::from_iter(0..exact.len());
        rows.sort_unstable_by(|&a, &b| compute_key(a).total_cmp(&compute_key(b)));
        let stride = rows.len().div_ceil(COMPARED_ROW_COUNT);
        for &row in rows.iter().step_by(stride).chain(rows.last()) {
            error = error.max(compute_max_difference([&exact[row], &shared[row]], knot_grid));
        }
        // A new patient's risk can lie between those of the rows.
        let (low, high) = (rows[0], rows[rows.len() - 1]);
        for step in 1..INTERPOLATION_STEP_COUNT {
            let fraction = step as f64 / INTERPOLATION_STEP_COUNT as f64;
            let lifetimes =
                [&exact, &shared].map(|all| interpolate_lifetime(&all[low], &all[high], fraction));
            error = error.max(compute_max_difference(lifetimes.each_ref(), knot_grid));
        }
    }
    Ok(error)
}

impl ParametricFit {
    /// The same model with the knots of its `spline` rounded.
    pub(super) fn refit_with_rounded_knots(&self, spline: &TimeSpline) -> Result<Self> {
        let mut common: FitOptions = self.regression.options().clone();
        common.selection = None;
        common.limits = Limits::Wald;
        common.per.clear();
        let options = Parametric { common, ..Parametric::new() };
        let design = self.regression.design().select_terms_unchecked(self.regression.terms());
        options
            .distribution(self.predictor.distribution)
            .fit_with_spline(&self.outcome, &design, Some(round_knots(spline)))
            .map_err(|error| {
                let problem = message!("with knots rounded for sharing, {}", error.problem());
                Error::new(error.kind(), problem).remedy(message!(
                    "Reduce {}, or use {} and treat the file as patient data",
                    OptionName::Knots,
                    OptionName::SaveExact
                ))
            })
    }

    /// A predictor that holds no patient's time. A spline model is refitted with rounded knots, so
    /// it differs from this fit by [`ParametricPredictor::max_survival_error`]. Any other model's
    /// is [`predictor`](Self::predictor).
    ///
    /// # Errors
    /// If the refit fails.
    pub fn build_shareable_predictor(&self) -> Result<ParametricPredictor> {
        self.share_predictor(|fit| Ok(fit.predictor.clone()))
    }

    /// As [`build_shareable_predictor`](Self::build_shareable_predictor), for the predictor that
    /// `build_predictor` derives from a fit.
    pub(super) fn share_predictor(
        &self,
        build_predictor: impl Fn(&Self) -> Result<ParametricPredictor>,
    ) -> Result<ParametricPredictor> {
        let exact_predictor = build_predictor(self)?;
        let Some(spline) = &self.predictor.spline else { return Ok(exact_predictor) };
        let mut refit = self.refit_with_rounded_knots(spline)?;
        if let Some(estimate) = &self.imputed_rounded_estimate {
            refit.predictor.equations.set_pooled_estimate(&estimate.clone()?);
        }
        let design = refit.regression.design();
        let knot_grid = round_knots(spline).build_grid();
        let shared_predictor = build_predictor(&refit)?;
        let error = if design.is_partitioned() {
            let predictors = Box::new([exact_predictor, shared_predictor.clone()]);
            QueryKind::SharingError(predictors).reduce(design, &knot_grid)?.maxima[0]
        } else {
            compute_sharing_error([&exact_predictor, &shared_predictor], design, &knot_grid)?
        };
        let survival_error = Some((ERROR_SAFETY_FACTOR * error * 1e4).ceil() / 1e4);
        Ok(ParametricPredictor { survival_error, ..shared_predictor })
    }
}
