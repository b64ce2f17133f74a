//! The figures of cumulative incidence.

use clinfit_core::{
    Fit, Groups, Result,
    report::{Axis, AxisOptions, Figure, Layer, Mark, Panel, RiskTable},
};

use super::{curve::IncidenceCurve, fit::IncidenceFit};
use crate::{
    competing::FineGray,
    curves::{MAX_BANDED_CURVE_COUNT, format_legend_label, list_risk_table_times},
    group_ratios::{GroupRatio, estimate_group_ratios},
};

/// The maximum number of causes in the figure of all causes.
const MAX_PANEL_COUNT: usize = 12;
/// The vertical axis ends at a multiple of this.
const AXIS_STEP: f64 = 0.05;

impl IncidenceFit {
    /// The event's curves, with their confidence bands and the numbers at risk.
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

    /// The subdistribution hazard ratio of each group against the first, from `model` with the
    /// strata, weights, frequencies and clusters of these curves. There are none for a single group.
    ///
    /// # Errors
    /// As [`FineGray::fit`]: for example, if a group has no events.
    pub fn estimate_hazard_ratios(&self, model: &FineGray) -> Result<Vec<GroupRatio>> {
        estimate_group_ratios(self.groups.as_ref(), &self.design, |design| {
            Ok(model.fit(&self.outcome, design)?.regression().clone())
        })
    }

    fn build_figure(&self, time_axis: &AxisOptions) -> Figure {
        let curves = &self.curves[..self.group_count()];
        let panel = Panel {
            at_risk: Some(self.build_risk_table(curves, time_axis)),
            ..self.build_panel(curves)
        };
        let suffix = self
            .groups
            .as_ref()
            .map_or_else(String::new, |groups| format!(", by {}", groups.name()));
        let title = format!("Cumulative incidence of {}{suffix}", self.outcome.format_cause(0));
        Figure::from_panels("incidence", title, vec![panel])
    }

    /// A panel for each of the first twelve causes, or `None` if there is only one.
    pub fn build_cause_figure(&self) -> Option<Figure> {
        let build_panel = |(cause, curves)| Panel {
            title: self.outcome.format_cause(cause),
            ..self.build_panel(curves)
        };
        let panels =
            Vec::from_iter(self.iter_causes().take(MAX_PANEL_COUNT).enumerate().map(build_panel));
        (panels.len() > 1)
            .then(|| Figure::from_panels("causes", "Cumulative incidence of each cause", panels))
    }

    fn format_label(&self, curve: &IncidenceCurve) -> String {
        format_legend_label(self.groups.as_ref().map(Groups::name), curve.group())
    }

    fn build_panel(&self, curves: &[IncidenceCurve]) -> Panel {
        let has_bands = curves.len() <= MAX_BANDED_CURVE_COUNT;
        let mut max_value = AXIS_STEP;
        let mut layers = Vec::new();
        for (group, curve) in curves.iter().enumerate() {
            let last_point = curve.evaluate_at(curve.last_time());
            let points = curve.points().iter().chain([&last_point]);
            let vertices = points.clone().map(|point| (point.time, point.estimate));
            let (x, y) = [(0.0, 0.0)].into_iter().chain(vertices).unzip();
            let mut layer = Layer::new(Mark::Step, x, y).group(group);
            max_value = max_value.max(last_point.estimate);
            if self.groups.is_some() {
                layer = layer.label(self.format_label(curve));
            }
            if has_bands {
                let limits = points
                    .map(|point| curve.compute_limits(point))
                    .map(|limits| (limits.low, limits.high));
                let (low, high): (_, Vec<f64>) = [(0.0, 0.0)].into_iter().chain(limits).unzip();
                max_value = high.iter().copied().fold(max_value, f64::max);
                layer = layer.band(low, high);
            }
            layers.push(layer);
        }
        let range = Some((0.0, ((max_value / AXIS_STEP).ceil() * AXIS_STEP).min(1.0)));
        let y_axis = Axis { range, ..Axis::new("Cumulative incidence") };
        Panel::new(Axis::new(self.outcome.any_cause().time_name()), y_axis, layers)
    }

    fn build_risk_table(&self, curves: &[IncidenceCurve], time_axis: &AxisOptions) -> RiskTable {
        let max_time = curves.iter().map(IncidenceCurve::last_time).fold(0.0, f64::max);
        let times = list_risk_table_times(time_axis, max_time);
        let mut rows = Vec::new();
        let mut unweighted_rows = Vec::new();
        for curve in curves {
            let sizes = curve.rows.timeline.measure_risk_sets(&times);
            rows.push((
                self.format_label(curve),
                sizes.iter().map(|[_, weight]| weight.round()).collect(),
            ));
            if self.design.weights().is_some() {
                unweighted_rows.push(sizes.iter().map(|&[count, _]| count).collect());
            }
        }
        RiskTable { rows, unweighted_rows, times }
    }
}
