//! The figure of survival curves, with its table of numbers at risk.

use clinfit_core::{
    Fit, Result,
    report::{Axis, AxisOptions, Figure, Layer, Mark, Panel, RiskTable},
};

use super::{curve::Curve, fit::KaplanMeierFit};
use crate::{
    cox::Cox,
    group_ratios::{GroupRatio, estimate_group_ratios},
};

/// The maximum number of curves drawn with confidence bands, which otherwise overlap.
pub(crate) const MAX_BANDED_CURVE_COUNT: usize = 4;
/// The maximum number of intervals between the default times of the risk table.
const MAX_TICK_INTERVAL_COUNT: f64 = 7.0;

impl KaplanMeierFit {
    /// The curves with their confidence bands, censoring marks and numbers at risk.
    pub fn figure(&self) -> Figure {
        self.build_figure(&AxisOptions::default())
    }

    /// As [`figure`](Self::figure), with the limits and ticks of `time_axis`. The numbers at risk
    /// are those at its ticks.
    ///
    /// # Errors
    /// As [`Figure::set_axes`].
    pub fn build_figure_with_axis(&self, time_axis: &AxisOptions) -> Result<Figure> {
        let mut figure = self.build_figure(time_axis);
        figure.set_axes(time_axis, &AxisOptions::default())?;
        Ok(figure)
    }

    /// The hazard ratio of each group against the first, from `model` with the strata, weights,
    /// frequencies and clusters of these curves. There are none for a single curve.
    ///
    /// # Errors
    /// As [`Cox::fit`]: for example, if a group has no events.
    pub fn estimate_hazard_ratios(&self, model: &Cox) -> Result<Vec<GroupRatio>> {
        estimate_group_ratios(self.groups.as_ref(), &self.design, |design| {
            Ok(model.fit(&self.outcome, design)?.regression().clone())
        })
    }

    fn build_figure(&self, time_axis: &AxisOptions) -> Figure {
        let has_bands = self.iter_nonempty_curves().count() <= MAX_BANDED_CURVE_COUNT;
        let mut layers = Vec::new();
        for (group, curve) in self.iter_nonempty_curves().enumerate() {
            layers.push(self.build_step_layer(curve, has_bands).group(group));
            let censored_steps = curve.steps().iter().filter(|step| step.censored > 0.0);
            let (x, y) = censored_steps.map(|step| (step.time, step.survival)).unzip();
            layers.push(Layer::new(Mark::Ticks, x, y).group(group));
        }
        let x_axis = Axis::new(self.outcome.time_name());
        let y_axis = Axis::survival("Proportion free of the event");
        let panel = Panel {
            at_risk: Some(self.build_risk_table(time_axis)),
            ..Panel::new(x_axis, y_axis, layers)
        };
        let suffix =
            self.group_name.as_ref().map_or_else(String::new, |name| format!(", by {name}"));
        Figure::from_panels("survival", format!("Kaplan-Meier curves{suffix}"), vec![panel])
    }

    /// The step function of `curve` through its event times and its last time.
    pub(crate) fn build_step_layer(&self, curve: &Curve, has_band: bool) -> Layer {
        let last_index = curve.steps().len() - 1;
        let vertices = (curve.steps().iter().enumerate())
            .filter(|&(index, step)| step.events > 0.0 || index == last_index)
            .map(|(_, step)| step);
        let points = vertices.clone().map(|step| (step.time, step.survival));
        let (x, y) = [(0.0, 1.0)].into_iter().chain(points).unzip();
        let mut layer = Layer::new(Mark::Step, x, y);
        if self.group_name.is_some() {
            layer = layer.label(format_legend_label(self.group_name.as_deref(), curve.label()));
        }
        if !has_band {
            return layer;
        }
        let limits =
            vertices.map(|step| curve.compute_limits(step)).map(|limits| (limits.low, limits.high));
        let (low, high) = [(1.0, 1.0)].into_iter().chain(limits).unzip();
        layer.band(low, high)
    }

    fn build_risk_table(&self, time_axis: &AxisOptions) -> RiskTable {
        let max_time = self.curves.iter().map(Curve::last_time).fold(0.0, f64::max);
        let times = list_risk_table_times(time_axis, max_time);
        let create_row = |curve: &Curve| {
            let label = format_legend_label(self.group_name.as_deref(), curve.label());
            (label, times.iter().map(|&time| curve.sum_weights_at_risk(time).round()).collect())
        };
        let count_unweighted =
            |curve: &Curve| times.iter().map(|&time| curve.count_at_risk(time)).collect();
        let unweighted_rows = match self.design.weights() {
            Some(_) => self.iter_nonempty_curves().map(count_unweighted).collect(),
            None => Vec::new(),
        };
        let rows = self.iter_nonempty_curves().map(create_row).collect();
        RiskTable { rows, unweighted_rows, times }
    }
}

/// A group's legend text: `label`, prefixed by `group_name` if it is a number or a boolean.
pub(crate) fn format_legend_label(group_name: Option<&str>, label: &str) -> String {
    let is_code = label.parse::<f64>().is_ok()
        || ["true", "false", "yes", "no"].contains(&&*label.to_lowercase());
    group_name
        .filter(|_| is_code)
        .map_or_else(|| label.to_owned(), |name| format!("{name} = {label}"))
}

/// The times of a risk table: the ticks of `time_axis`, or else multiples of 1, 2 or 5 times a power
/// of ten, within its limits or up to `max_time`.
pub(crate) fn list_risk_table_times(time_axis: &AxisOptions, max_time: f64) -> Vec<f64> {
    if !time_axis.ticks.is_empty() {
        return time_axis.ticks.clone();
    }
    let (start, end) = time_axis.limits.map_or((0.0, max_time), |(low, high)| (low.max(0.0), high));
    let length = end - start;
    if !(length > 0.0 && length.is_finite()) {
        return vec![0.0];
    }
    let decade = 10f64.powf((length / MAX_TICK_INTERVAL_COUNT).log10().floor());
    let spacing = [1.0, 2.0, 5.0, 10.0]
        .into_iter()
        .map(|multiple| multiple * decade)
        .find(|spacing| length / spacing <= MAX_TICK_INTERVAL_COUNT)
        .unwrap_or(length);
    let first_multiple = (start / spacing).ceil();
    let multiples =
        (0..=MAX_TICK_INTERVAL_COUNT as u32).map(|index| first_multiple + f64::from(index));
    multiples
        .take_while(|&multiple| multiple <= end / spacing)
        .map(|multiple| multiple * spacing)
        .collect()
}
