//! The calibration plot and the decision curve of a validation.

use clinfit_core::{
    report::{Axis, Figure, Layer, Mark, Panel, format_percent},
    validation::{CalibrationPoint, NetBenefit},
};

use super::results::Curves;

/// The legend's entry for each model.
const MODEL_LABELS: [&str; 2] = ["Model", "Compared model"];
/// The depth of a decision curve's axis below 0, as a fraction of its height above 0.
const NEGATIVE_AXIS_FRACTION: f64 = 0.2;
/// The number of thresholds that are drawn after the last at which a model treats anyone.
const TRAILING_THRESHOLD_COUNT: usize = 5;

fn format_panel_title(curves: &Curves) -> String {
    let suffix = curves.target.format_suffix();
    if suffix.is_empty() { suffix } else { format!("Risk{suffix}") }
}

/// The calibration plot, if any target has a curve.
pub(super) fn build_calibration_figure(curves: &[Curves], confidence: f64) -> Option<Figure> {
    let panels = Vec::from_iter(curves.iter().filter_map(build_calibration_panel));
    let title = format!(
        "Calibration: a local linear smooth, and tenths of risk with {} intervals",
        format_percent(confidence)
    );
    (!panels.is_empty()).then(|| Figure::from_panels("calibration", title, panels))
}

fn build_calibration_panel(curves: &Curves) -> Option<Panel> {
    let create_layer = |mark: Mark, points: &[CalibrationPoint]| {
        let (x, y) = points.iter().map(|point| (point.predicted, point.observed)).unzip();
        Layer::new(mark, x, y)
    };
    let mut layers = Vec::new();
    let mut max_risk: f64 = 0.0;
    for (index, curve) in curves.calibrations.iter().enumerate() {
        let curve = curve.as_ref()?;
        let limits = curve.groups.iter().map(|point| (point.limits.low, point.limits.high));
        let (low, high) = limits.unzip();
        let mut points = create_layer(Mark::Points, &curve.groups).band(low, high).group(index);
        if curves.calibrations.len() > 1 {
            points = points.label(MODEL_LABELS[index]);
        }
        layers.extend([create_layer(Mark::Line, &curve.smooth).group(index), points]);
        for point in curve.groups.iter().chain(&curve.smooth) {
            max_risk = max_risk.max(point.predicted).max(point.observed).max(point.limits.high);
        }
    }
    // Both axes end at the same risk, so that a rare outcome fills the panel.
    let axis_end = (1.05 * max_risk).min(1.0);
    layers.insert(0, Layer::new(Mark::Reference, vec![0.0, axis_end], vec![0.0, axis_end]));
    let create_axis = |label: &str| Axis { range: Some((0.0, axis_end)), ..Axis::new(label) };
    let panel = Panel::new(create_axis("Predicted risk"), create_axis("Observed risk"), layers);
    Some(Panel { title: format_panel_title(curves), ..panel })
}

pub(super) fn build_decision_figure(curves: &[Curves]) -> Figure {
    let panels = curves.iter().map(build_decision_panel).collect();
    Figure::from_panels("decision_curve", "Decision curve", panels)
}

fn build_decision_panel(curves: &Curves) -> Panel {
    let net_benefits = &curves.net_benefits;
    let find_last_use =
        |curve: &Vec<NetBenefit>| curve.iter().rposition(|point| point.model != 0.0);
    let last_index = net_benefits.iter().filter_map(find_last_use).max().unwrap_or(0);
    let point_count = (last_index + 1 + TRAILING_THRESHOLD_COUNT).min(net_benefits[0].len());
    let benefits = net_benefits.iter().flatten().flat_map(|point| [point.model, point.treat_all]);
    let top = 1.05 * benefits.fold(net_benefits[0][0].threshold, f64::max);
    let bottom = -NEGATIVE_AXIS_FRACTION * top;
    let create_layer = |curve: &[NetBenefit], get_benefit: fn(&NetBenefit) -> f64| {
        let get_point = |point: &NetBenefit| {
            let benefit = get_benefit(point);
            (point.threshold, if benefit < bottom { f64::NAN } else { benefit })
        };
        let (x, y) = curve[..point_count].iter().map(get_point).unzip();
        Layer::new(Mark::Line, x, y)
    };
    let mut layers = Vec::new();
    for (index, curve) in net_benefits.iter().enumerate() {
        layers
            .push(create_layer(curve, |point| point.model).group(index).label(MODEL_LABELS[index]));
    }
    let treat_all = create_layer(&net_benefits[0], |point| point.treat_all);
    layers.push(treat_all.group(net_benefits.len()).label("Treat all"));
    let last_threshold = net_benefits[0][point_count - 1].threshold;
    let x = Axis { range: Some((0.0, last_threshold)), ..Axis::new("Risk threshold") };
    let y = Axis { range: Some((bottom, top)), ..Axis::new("Net benefit") };
    let panel = Panel::new(x, y.with_reference_line(0.0, "Treat none"), layers);
    Panel { title: format_panel_title(curves), ..panel }
}
