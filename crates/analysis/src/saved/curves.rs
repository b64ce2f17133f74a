//! Predicted survival curves as a figure.

use clinfit_core::{
    Matrix, Predict, PredictionInput,
    report::{Axis, Figure, Layer, Mark, Panel},
};
use clinfit_formula::Frame;
use clinfit_survival::IntervalSurv;

use super::{model::SavedModel, predictor::Predictor};
use crate::fit_formula::Analysis;

/// The maximum number of times at which a curve is evaluated, which exceeds a figure's resolution.
const MAX_POINT_COUNT: usize = 500;
/// The maximum number of curves with confidence bands. More bands would overlap illegibly.
const MAX_BAND_COUNT: usize = 4;

impl<F> Analysis<F> {
    /// The survival that `model` predicts for each row of `patients` over the fit's follow-up, with
    /// one label for each. `None` if it predicts no survival.
    pub fn plot_survival(
        &self,
        model: &SavedModel,
        patients: &Frame,
        labels: &[String],
        confidence: f64,
    ) -> Option<Figure> {
        self.plot_survival_until(model, patients, labels, confidence, None)
    }

    /// The event times and the last time, ascending and distinct, and the name of the time axis.
    /// An interval-censored outcome has only the last time.
    fn list_curve_times(&self) -> Option<(Vec<f64>, String)> {
        if let Ok(intervals) = self.data.intervals() {
            let outcome = IntervalSurv::new(intervals.left, intervals.right).ok()?;
            return Some((vec![outcome.compute_last_time()], outcome.time_name().to_owned()));
        }
        let outcome = self.data.survival_with_causes().ok()?;
        let max_time = outcome.stop.iter().copied().fold(0.0, f64::max);
        let events =
            outcome.stop.iter().zip(outcome.status.iter()).filter(|(_, status)| **status == 1.0);
        let mut times: Vec<f64> = events.map(|(&time, _)| time).chain([max_time]).collect();
        times.sort_by(f64::total_cmp);
        times.dedup();
        Some((times, outcome.time_name))
    }

    /// As [`plot_survival`](Self::plot_survival), with smooth curves drawn up to any `horizon`.
    pub fn plot_survival_until(
        &self,
        model: &SavedModel,
        patients: &Frame,
        labels: &[String],
        confidence: f64,
        horizon: Option<f64>,
    ) -> Option<Figure> {
        let (mut times, time_name) = self.list_curve_times()?;
        let last_time = *times.last()?;
        let max_time = horizon.unwrap_or(last_time);
        let is_smooth = match &model.predictor {
            Predictor::Parametric(_) => true,
            #[cfg(feature = "frailty")]
            Predictor::Frailty(predictor) => !predictor.curves.is_empty(),
            #[cfg(feature = "frailty")]
            Predictor::Posterior(predictor) => predictor.is_continuous(),
            _ => false,
        };
        if is_smooth || times.len() > MAX_POINT_COUNT {
            times = (1..=MAX_POINT_COUNT)
                .map(|step| max_time * (step as f64 / MAX_POINT_COUNT as f64))
                .collect();
        }
        let replay = model.recipe.replay(patients).ok()?;
        let group_indices = model.predictor.find_group_indices(&replay);
        let mut input = PredictionInput::new(&replay.design).with_times(&times);
        input.strata = replay.strata.as_ref();
        input.group_indices = group_indices.as_deref();
        let predictions = model.predict_values(&input, confidence).ok()?;
        let is_incidence = matches!(model.predictor, Predictor::Incidence(_));
        let build_layer = |(patient_index, label): (usize, &String)| {
            // A patient with a missing value has no row in `predictions`.
            let row = replay.rows.binary_search(&patient_index).ok();
            let extract_curve = |matrix: &Matrix| {
                let mut curve = vec![f64::from(!is_incidence)];
                match row {
                    Some(row) => curve.extend_from_slice(matrix.row(row)),
                    None => curve.resize(1 + times.len(), f64::NAN),
                }
                curve
            };
            let mark = if is_smooth { Mark::Line } else { Mark::Step };
            let layer =
                Layer::new(mark, [&[0.0], &times[..]].concat(), extract_curve(&predictions.values));
            let limits = predictions.limits.as_ref().filter(|_| labels.len() <= MAX_BAND_COUNT);
            let band = limits.map(|[low, high]| (extract_curve(low), extract_curve(high)));
            Layer { band, ..layer.group(patient_index).label(label) }
        };
        let layers = labels.iter().take(patients.row_count()).enumerate().map(build_layer);
        let (y_axis, title) = match is_incidence {
            true => (Axis::new("Predicted cumulative incidence"), "Predicted cumulative incidence"),
            false => (Axis::survival("Predicted survival"), "Predicted survival curves"),
        };
        let mut x_axis = Axis::new(time_name);
        if max_time > last_time {
            x_axis = x_axis.with_reference_line(last_time, "End of follow-up");
        }
        let panel = Panel::new(x_axis, y_axis, layers.collect());
        Some(Figure::from_panels("predicted", title, vec![panel]))
    }
}
