//! Fitted survival averaged over the rows, and the figures of it and of its hazard.

use clinfit_core::{
    Design, Error, Groups, OptionName, Result, Variance, check_length,
    kernel::{compute_min_max, map_rows},
    message,
    report::{Axis, Figure, Layer, Mark, Panel, format_number},
};

use super::{fit::ParametricFit, lifetime::Lifetime, outcome::ParametricOutcome};
use crate::{
    curves::{KaplanMeier, check_curve_count},
    interval::Turnbull,
};

/// The number of equal bins of the linear predictor, each of which is averaged by two points.
const BIN_COUNT: usize = 512;
const CURVE_POINT_COUNT: usize = 200;
/// The upper end of the hazard axis, which all panels share, relative to the largest hazard.
const HAZARD_AXIS_MARGIN: f64 = 1.05;
/// The hazard axis ends by this multiple of the largest hazard within follow-up, so that one
/// diverging extrapolation does not flatten the other curves.
const MAX_EXTRAPOLATED_HAZARD_RATIO: f64 = 3.0;
/// The layer group of the nonparametric estimate, which the default palette draws in black.
const OBSERVED_GROUP: usize = 6;

/// Checks the end of an extrapolation.
///
/// # Errors
/// If `horizon` is not finite and positive.
pub fn check_horizon(horizon: f64) -> Result<()> {
    if horizon > 0.0 && horizon.is_finite() {
        return Ok(());
    }
    Err(Error::option(message!(
        "{} must be finite and above 0, got {}",
        OptionName::Horizon,
        format_number(horizon)
    )))
}

/// Checks that `horizon` is after `origin`, the first entry.
pub(super) fn check_horizon_after_entry(horizon: f64, origin: f64) -> Result<()> {
    check_horizon(horizon)?;
    if horizon > origin {
        return Ok(());
    }
    Err(Error::option(message!(
        "{} must be after the first entry at {}, got {}",
        OptionName::Horizon,
        format_number(origin),
        format_number(horizon)
    )))
}

/// The suffix of a title whose values are conditional on survival to `origin`.
pub(super) fn format_condition(origin: f64) -> String {
    if origin > 0.0 {
        format!(", given survival to {}", format_number(origin))
    } else {
        String::new()
    }
}

/// The function of time that a figure draws.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Curve {
    Survival,
    Hazard,
}

/// Weighted lifetimes whose mixture approximates that of some rows. The weights sum to 1.
pub(super) struct Mixture(Vec<(f64, Lifetime)>);

impl Mixture {
    /// The mixture of `rows` of `fit`. Each bin keeps the mean and the variance of its linear
    /// predictors, so the cost of an average does not grow with the rows.
    pub(super) fn new(fit: &ParametricFit, rows: &[usize]) -> Result<Self> {
        let design = fit.regression.design();
        let bound = fit.predictor.bind_design(design)?;
        let all_predictors = bound.equations.compute_first_predictor(design.row_count());
        let predictors = Vec::from_iter(rows.iter().map(|&row| all_predictors[row]));
        let weights = design.compute_total_weights();
        let (min, max) = compute_min_max(&predictors).unwrap_or_default();
        let bin_width = (max - min) / BIN_COUNT as f64;
        let mut moments = vec![[0.0; 3]; BIN_COUNT + 1];
        for (&row, predictor) in rows.iter().zip(predictors) {
            let weight = weights.as_ref().map_or(1.0, |weights| weights[row]);
            // With a width of 0 the quotient is NaN, which converts to bin 0.
            let bin = (((predictor - min) / bin_width) as usize).min(BIN_COUNT);
            let distance = predictor - (min + bin as f64 * bin_width);
            moments[bin][0] += weight;
            moments[bin][1] += weight * distance;
            moments[bin][2] += weight * distance * distance;
        }
        let total_weight: f64 = moments.iter().map(|moment| moment[0]).sum();
        let mut components = Vec::new();
        for (bin, &[weight, first, second]) in moments.iter().enumerate() {
            if weight > 0.0 {
                let mean = first / weight;
                let deviation = (second / weight - mean * mean).max(0.0).sqrt();
                for distance in [mean - deviation, mean + deviation] {
                    let linear_predictor = min + bin as f64 * bin_width + distance;
                    let lifetime = Lifetime { baseline: bound.baseline.clone(), linear_predictor };
                    components.push((0.5 * weight / total_weight, lifetime));
                }
            }
        }
        Ok(Self(components))
    }

    pub(super) fn compute_mean(&self, evaluate: impl Fn(&Lifetime) -> f64) -> f64 {
        self.0.iter().map(|(weight, lifetime)| weight * evaluate(lifetime)).sum()
    }

    /// The mean survival at `time`, with each lifetime conditional on survival to `origin`.
    pub(super) fn compute_survival(&self, origin: f64, time: f64) -> f64 {
        self.compute_mean(|lifetime| {
            (lifetime.cumulative_hazard(origin) - lifetime.cumulative_hazard(time)).exp()
        })
    }

    /// The hazard of [`compute_survival`](Self::compute_survival): the mean among the survivors.
    fn compute_hazard(&self, origin: f64, time: f64) -> f64 {
        let log_weights = Vec::from_iter(self.0.iter().map(|(weight, lifetime)| {
            weight.ln() + lifetime.cumulative_hazard(origin) - lifetime.cumulative_hazard(time)
        }));
        // The maximum is subtracted because survival can underflow before the horizon.
        let max_log_weight = log_weights.iter().copied().fold(f64::NEG_INFINITY, f64::max);
        let (mut total_hazard, mut total_weight) = (0.0, 0.0);
        for ((_, lifetime), log_weight) in self.0.iter().zip(log_weights) {
            let weight = (log_weight - max_log_weight).exp();
            if weight > 0.0 {
                total_hazard += weight * lifetime.hazard(time);
                total_weight += weight;
            }
        }
        total_hazard / total_weight
    }

    /// The `curve` from `origin` to `horizon`, conditional on survival to `origin`.
    fn build_layer(&self, curve: Curve, origin: f64, horizon: f64) -> Layer {
        // Squaring concentrates the points early, where survival is steepest. A hazard can be
        // infinite at time 0, so its points are equally spaced and start later.
        let (first_step, power) = match curve {
            Curve::Survival => (0, 2),
            Curve::Hazard => (1, 1),
        };
        let times = Vec::from_iter((first_step..=CURVE_POINT_COUNT).map(|step| {
            origin + (horizon - origin) * (step as f64 / CURVE_POINT_COUNT as f64).powi(power)
        }));
        let values = map_rows(times.len(), 500 * self.0.len(), |index| match curve {
            Curve::Survival => self.compute_survival(origin, times[index]),
            Curve::Hazard => self.compute_hazard(origin, times[index]),
        });
        Layer::new(Mark::Line, times, values)
    }
}

/// The largest finite value that `panels` draw up to `end_time`, or 0 if there is none.
fn find_max_value(panels: &[Panel], end_time: f64) -> f64 {
    let layers = panels.iter().flat_map(|panel| &panel.layers);
    let points = layers.flat_map(|layer| layer.x.iter().zip(&layer.y));
    points.filter(|&(&x, y)| x <= end_time && y.is_finite()).fold(0.0, |max, (_, &y)| y.max(max))
}

impl ParametricFit {
    /// The rows over which survival is averaged: each subject's first, or else all.
    pub(super) fn list_entry_rows(&self) -> Vec<usize> {
        let design = self.regression.design();
        let (ParametricOutcome::RightCensored(outcome), Some(subjects)) =
            (&self.outcome, design.subjects())
        else {
            return (0..design.row_count()).collect();
        };
        let mut first_rows: Vec<Option<usize>> = vec![None; subjects.group_count()];
        for (row, &subject) in subjects.codes().iter().enumerate() {
            let first_row = &mut first_rows[subject as usize];
            if first_row.is_none_or(|first| outcome.stop()[row] < outcome.stop()[first]) {
                *first_row = Some(row);
            }
        }
        first_rows.into_iter().flatten().collect()
    }

    /// The nonparametric curve of `rows`, and the time at which it starts.
    fn build_observed_layer(&self, rows: &[u32]) -> Result<(Layer, f64)> {
        let mut design = Design::new(rows.len());
        if let Some(weights) = self.regression.design().compute_total_weights() {
            design = design.with_weights(weights.select_rows_unchecked(rows))?;
        }
        let outcome = self.outcome.select_rows(Some(rows));
        let origin = outcome.compute_first_entry();
        match outcome {
            ParametricOutcome::RightCensored(outcome) => {
                let options = KaplanMeier::new().variance(Variance::Model);
                let fit = options.fit_weighted(&outcome, None, &design)?;
                let mut layer = fit.build_step_layer(&fit.curves()[0], false).label("Kaplan-Meier");
                layer.x[0] = origin;
                Ok((layer, origin))
            }
            ParametricOutcome::IntervalCensored(outcome) => {
                let fit = Turnbull::new().fit_weighted(&outcome, None, &design)?;
                Ok((fit.curves()[0].build_layer().label("Turnbull (shaded: undetermined)"), origin))
            }
        }
    }

    /// The fitted survival up to `horizon`, averaged over the rows, over the Kaplan-Meier or
    /// Turnbull curve. Each of `groups` has its own panel. With delayed entry, survival is
    /// conditional on survival to the first entry.
    ///
    /// # Errors
    /// If `horizon` is not after the first entry, or `groups` does not have one code for each input
    /// row.
    pub fn plot_extrapolation(&self, groups: Option<&Groups>, horizon: f64) -> Result<Figure> {
        let label = self.predictor.distribution.display_name();
        self.plot_fits(Curve::Survival, &[(label.to_owned(), self)], groups, horizon)
    }

    /// The hazard of each curve of [`plot_extrapolation`](Self::plot_extrapolation).
    ///
    /// # Errors
    /// As [`plot_extrapolation`](Self::plot_extrapolation).
    pub fn plot_hazard(&self, groups: Option<&Groups>, horizon: f64) -> Result<Figure> {
        let label = self.predictor.distribution.display_name();
        self.plot_fits(Curve::Hazard, &[(label.to_owned(), self)], groups, horizon)
    }

    /// The figure of `curve` for labelled `fits` of the same rows.
    pub(super) fn plot_fits(
        &self,
        curve: Curve,
        fits: &[(String, &Self)],
        groups: Option<&Groups>,
        horizon: f64,
    ) -> Result<Figure> {
        let origin = self.outcome.compute_first_entry();
        check_horizon_after_entry(horizon, origin)?;
        let condition = format_condition(origin);
        if let Some(groups) = groups {
            check_length(groups.name(), groups.codes().len(), self.row_map.input_row_count())?;
            check_curve_count(groups)?;
        }
        let get_group = |row: usize| {
            groups.map_or(0, |groups| groups.codes()[self.row_map.get_input_row(row)] as usize)
        };
        let entry_rows = self.list_entry_rows();
        let last_time = self.outcome.compute_last_time();
        let mut panels = Vec::new();
        for group in 0..groups.map_or(1, Groups::group_count) {
            let all_rows = 0..self.outcome.row_count() as u32;
            let rows = Vec::from_iter(all_rows.filter(|&row| get_group(row as usize) == group));
            if rows.is_empty() {
                continue;
            }
            let mut averaged_rows = entry_rows.clone();
            averaged_rows.retain(|&row| get_group(row) == group);
            if averaged_rows.is_empty() {
                // A time-varying group may contain no subject's first row.
                averaged_rows.extend(rows.iter().map(|&row| row as usize));
            }
            let mut layers = Vec::new();
            let mut mixtures = Vec::new();
            for (index, (label, fit)) in fits.iter().enumerate() {
                let mixture = Mixture::new(fit, &averaged_rows)?;
                let layer = mixture.build_layer(curve, origin, horizon);
                layers.push(layer.label(label).group(index + usize::from(index >= OBSERVED_GROUP)));
                mixtures.push(mixture);
            }
            if curve == Curve::Survival {
                let (mut observed, entry) = self.build_observed_layer(&rows)?;
                if entry > origin {
                    // This group has no data before `entry`, so its curve starts at the fits' mean.
                    let survivals =
                        mixtures.iter().map(|mixture| mixture.compute_survival(origin, entry));
                    let entry_survival = survivals.sum::<f64>() / mixtures.len() as f64;
                    for survival in &mut observed.y {
                        *survival *= entry_survival;
                    }
                }
                layers.push(observed.group(OBSERVED_GROUP));
            }
            let mut x_axis =
                Axis { range: Some((origin, horizon)), ..Axis::new(self.outcome.time_name()) };
            if horizon > last_time {
                x_axis = x_axis.with_reference_line(last_time, "End of follow-up");
            }
            let title =
                groups.map(|groups| format!("{} = {}", groups.name(), groups.labels()[group]));
            let y_axis = match curve {
                Curve::Survival if origin > 0.0 => {
                    Axis::probability(format!("Survival{condition}"))
                }
                Curve::Survival => Axis::survival("Proportion free of the event"),
                Curve::Hazard => Axis::new("Hazard"),
            };
            panels.push(Panel {
                title: title.unwrap_or_default(),
                ..Panel::new(x_axis, y_axis, layers)
            });
        }
        let (key, title) = match curve {
            Curve::Survival => ("extrapolation", "Fitted and observed survival"),
            Curve::Hazard => {
                let max_hazard = find_max_value(&panels, horizon)
                    .min(MAX_EXTRAPOLATED_HAZARD_RATIO * find_max_value(&panels, last_time));
                for panel in &mut panels {
                    panel.y.range =
                        (max_hazard > 0.0).then_some((0.0, HAZARD_AXIS_MARGIN * max_hazard));
                }
                ("fitted_hazard", "Fitted hazard")
            }
        };
        Ok(Figure::from_panels(key, format!("{title}{condition}"), panels))
    }
}
