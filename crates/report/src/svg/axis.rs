//! Maps data values to pixels, and selects axis ticks.

use clinfit_core::report::{Axis, Scale, format_number};

use super::{
    canvas::{Canvas, Path, StrokeStyle, TextAnchor, TextStyle},
    text::{self, LINE_HEIGHT},
};

/// The length of a tick.
pub(super) const TICK_LENGTH: f64 = 5.0;
/// The height of the ticks and tick labels under a horizontal axis.
pub(super) const X_TICKS_HEIGHT: f64 = TICK_LENGTH + LINE_HEIGHT + 4.0;
/// Values are clamped to this magnitude, so that their differences are finite.
const MAX_MAGNITUDE: f64 = 1e300;

/// A range of at most this fraction of its upper limit is treated as one value.
const MIN_RELATIVE_RANGE: f64 = 1e-12;
/// A range of at most this many decades is treated as one value.
const MIN_LOG_RANGE: f64 = 1e-9;
/// A single value below this magnitude is treated as zero.
const ZERO_THRESHOLD: f64 = 1e-280;
/// An inferred linear range starts at zero if its minimum is below this fraction of its maximum.
const ZERO_SNAP_FRACTION: f64 = 0.06;
/// The rounding error allowed at an axis limit, as a fraction of the range or of the tick step.
const LIMIT_TOLERANCE: f64 = 1e-9;
/// The maximum distance of a coordinate from the lower limit, in axis lengths.
const MAX_AXIS_LENGTHS: f64 = 50.0;
/// A labelled position on an axis.
pub(super) struct Tick {
    pub(super) value: f64,
    pub(super) label: String,
}

/// The map from the values of an axis to pixels.
#[derive(Debug, Clone, Copy)]
pub(super) struct AxisScale {
    scale: Scale,
    /// The axis limits, after the scale transformation.
    low: f64,
    high: f64,
    start_pixel: f64,
    end_pixel: f64,
}

/// Applies the transformation of `scale` to `value`. On a logarithmic scale, a non-positive value
/// maps to negative infinity.
fn transform_value(scale: Scale, value: f64) -> f64 {
    match scale {
        Scale::Linear => value,
        Scale::Log if value <= 0.0 => f64::NEG_INFINITY,
        Scale::Log => value.log10(),
    }
}

/// Whether `value` is finite and in the domain of `scale`.
pub(super) fn is_plottable(scale: Scale, value: f64) -> bool {
    value.is_finite() && (scale == Scale::Linear || value > 0.0)
}

/// The minimum and maximum of the `values` that are plottable on `scale`.
pub(super) fn compute_min_max(
    scale: Scale,
    values: impl IntoIterator<Item = f64>,
) -> Option<(f64, f64)> {
    let plottable_values = values.into_iter().filter(|x| is_plottable(scale, *x));
    plottable_values.map(|x| (x, x)).reduce(|(low, high), (x, _)| (low.min(x), high.max(x)))
}

impl AxisScale {
    /// A scale over `axis.range`, or else over `values`, `axis.reference_lines` and `axis.ticks`.
    pub(super) fn new(axis: &Axis, values: impl Iterator<Item = f64>) -> Self {
        let scale = axis.scale;
        let explicit_range = axis
            .range
            .and_then(|(low, high)| compute_min_max(scale, [low, high]))
            .filter(|(low, high)| low < high);
        let infer_range = || {
            compute_min_max(
                scale,
                values
                    .chain(axis.reference_lines.iter().map(|guide| guide.position))
                    .chain(axis.ticks.iter().copied()),
            )
        };
        let transform_clamped =
            |x: f64| transform_value(scale, x).clamp(-MAX_MAGNITUDE, MAX_MAGNITUDE);
        let (mut low, mut high) = explicit_range
            .or_else(infer_range)
            .map_or((0.0, 1.0), |(low, high)| (transform_clamped(low), transform_clamped(high)));
        let min_range = if scale == Scale::Log { MIN_LOG_RANGE } else { 1.0 / MAX_MAGNITUDE };
        if high - low <= (MIN_RELATIVE_RANGE * high.abs()).max(min_range) {
            let needs_unit_range = scale == Scale::Log || high.abs() < ZERO_THRESHOLD;
            let half_range = if needs_unit_range { 0.5 } else { 0.1 * high.abs() };
            low -= half_range;
            high += half_range;
        } else if explicit_range.is_none()
            && scale == Scale::Linear
            && low > 0.0
            && low < ZERO_SNAP_FRACTION * high
        {
            low = 0.0;
        }
        Self { scale, low, high, start_pixel: 0.0, end_pixel: 1.0 }
    }

    /// Maps the lower limit to `start_pixel` and the upper limit to `end_pixel`.
    pub(super) fn with_pixel_range(self, start_pixel: f64, end_pixel: f64) -> Self {
        Self { start_pixel, end_pixel, ..self }
    }

    /// Whether `value` is finite and in the domain of the scale.
    pub(super) fn is_plottable(&self, value: f64) -> bool {
        is_plottable(self.scale, value)
    }

    /// Whether `value` is within the axis limits.
    pub(super) fn contains(&self, value: f64) -> bool {
        (-LIMIT_TOLERANCE..=1.0 + LIMIT_TOLERANCE).contains(&self.map_to_fraction(value))
    }

    fn map_to_fraction(&self, value: f64) -> f64 {
        (transform_value(self.scale, value) - self.low) / (self.high - self.low)
    }

    /// The pixel coordinate of `value`, clamped to `MAX_AXIS_LENGTHS` because renderers lose
    /// precision on large coordinates.
    pub(super) fn map_to_pixel(&self, value: f64) -> f64 {
        self.start_pixel
            + self.map_to_fraction(value).clamp(-MAX_AXIS_LENGTHS, MAX_AXIS_LENGTHS)
                * (self.end_pixel - self.start_pixel)
    }

    /// The ticks at those of `values` that are within the limits, if there are any. On a linear
    /// scale their labels have one number of decimals.
    pub(super) fn create_ticks(&self, values: &[f64]) -> Option<Vec<Tick>> {
        let values = values.iter().copied().filter(|&value| self.contains(value));
        let count_decimals =
            |value| format_number(value).split_once('.').map_or(0, |(_, fraction)| fraction.len());
        let decimal_count = values.clone().map(count_decimals).max()?;
        let is_fixed = self.scale == Scale::Linear
            && !values.clone().any(|value| format_number(value).contains('e'));
        let create_tick = |value: f64| {
            let label =
                if is_fixed { format!("{value:.decimal_count$}") } else { format_number(value) };
            Tick { value, label: label.replace('-', "−") }
        };
        Some(values.map(create_tick).collect())
    }

    /// The ticks of a horizontal axis.
    pub(super) fn select_x_ticks(&self) -> Vec<Tick> {
        self.select_ticks(|label| text::measure_width(label).max(22.0) + 16.0)
    }

    /// The ticks of a vertical axis.
    pub(super) fn select_y_ticks(&self) -> Vec<Tick> {
        self.select_ticks(|_| 2.0 * LINE_HEIGHT)
    }

    /// The densest set of round values in which each label has the space that `measure_label`
    /// requires.
    fn select_ticks(&self, measure_label: impl Fn(&str) -> f64) -> Vec<Tick> {
        let Self { low, high, .. } = *self;
        let has_no_overlap = |ticks: &Vec<Tick>| {
            ticks.windows(2).all(|pair| {
                let gap =
                    (self.map_to_pixel(pair[1].value) - self.map_to_pixel(pair[0].value)).abs();
                gap >= 0.5 * (measure_label(&pair[0].label) + measure_label(&pair[1].label))
            })
        };
        let select_linear_ticks = |low: f64, high: f64| {
            generate_linear_ticks(low, high).find(has_no_overlap).unwrap_or_default()
        };
        if self.scale == Scale::Linear {
            return select_linear_ticks(low, high);
        }
        let patterns: [&[f64]; 5] = [
            &[1.0, 1.25, 1.5, 2.0, 2.5, 3.0, 4.0, 5.0, 6.0, 8.0],
            &[1.0, 1.5, 2.0, 3.0, 5.0, 7.0],
            &[1.0, 2.0, 5.0],
            &[1.0, 3.0],
            &[1.0],
        ];
        let sparse_patterns = [2, 3, 5, 10, 20, 50, 100, 200].map(|stride| (&[1.0][..], stride));
        let generate_log_ticks = |(pattern, stride): (&[f64], i32)| -> Vec<Tick> {
            let decades =
                (low.floor() as i32..=high.ceil() as i32).filter(|decade| decade % stride == 0);
            let values = decades.flat_map(|decade| {
                pattern.iter().map(move |multiplier| multiplier * 10_f64.powi(decade))
            });
            values
                .filter(|x| self.contains(*x))
                .map(|value| Tick { value, label: format_log_label(value) })
                .collect()
        };
        let candidates = patterns.into_iter().map(|pattern| (pattern, 1)).chain(sparse_patterns);
        match candidates.map(generate_log_ticks).find(has_no_overlap) {
            Some(ticks) if ticks.len() >= 4 || (ticks.len() >= 2 && high - low > 0.5) => ticks,
            // Over a short range a logarithmic axis is nearly linear.
            _ => select_linear_ticks(10_f64.powf(low), 10_f64.powf(high).min(f64::MAX)),
        }
    }

    /// Draws `ticks` and their labels below `y`.
    pub(super) fn draw_x_ticks(&self, canvas: &mut Canvas, y: f64, ticks: &[Tick]) {
        let mut tick_marks = Path::default();
        for Tick { value, label } in ticks {
            let x = self.map_to_pixel(*value);
            tick_marks.add_polyline([(x, y), (x, y + TICK_LENGTH)]);
            canvas.draw_text(
                (x, y + TICK_LENGTH + 2.0 + 0.5 * LINE_HEIGHT),
                label,
                TextAnchor::Middle,
                TextStyle::Regular,
            );
        }
        canvas.stroke_path(&tick_marks, StrokeStyle::AXIS);
    }

    /// Draws ticks and their labels to the left of `x`.
    pub(super) fn draw_y_ticks(&self, canvas: &mut Canvas, x: f64, ticks: &[Tick]) {
        let mut tick_marks = Path::default();
        for Tick { value, label } in ticks {
            let y = self.map_to_pixel(*value);
            tick_marks.add_polyline([(x, y), (x - TICK_LENGTH, y)]);
            canvas.draw_text(
                (x - TICK_LENGTH - 3.0, y),
                label,
                TextAnchor::End,
                TextStyle::Regular,
            );
        }
        canvas.stroke_path(&tick_marks, StrokeStyle::AXIS);
    }
}

fn format_log_label(value: f64) -> String {
    if (1e-4..1e6).contains(&value) { format_number(value) } else { format_scientific(value, 2) }
}

/// `1.5e−7`, to at most this many decimals.
fn format_scientific(value: f64, decimal_count: usize) -> String {
    let rounded: f64 = format!("{value:.decimal_count$e}").parse().unwrap_or(value);
    format!("{rounded:e}").replace('-', "−")
}

/// Sets of evenly spaced ticks, from dense to sparse.
fn generate_linear_ticks(low: f64, high: f64) -> impl Iterator<Item = Vec<Tick>> {
    const MAX_STEP_COUNT: f64 = 9.0;
    let min_power = ((high - low) / MAX_STEP_COUNT).log10().floor().clamp(-307.0, 305.0) as i32;
    let steps = (min_power..min_power + 3)
        .flat_map(|power| [1.0, 2.0, 5.0].map(|multiplier| (multiplier, power)));
    let steps = steps.map(|(multiple, power)| (multiple * 10_f64.powi(power), power));
    steps.filter(move |(step, _)| (high - low) / step <= MAX_STEP_COUNT).map(
        move |(step, power)| {
            let max_magnitude = low.abs().max(high.abs());
            let format_label = |value: f64| match value {
                _ if (1e-4..1e7).contains(&max_magnitude) => {
                    format!("{value:.*}", (-power).max(0) as usize).replace('-', "−")
                }
                0.0 => "0".to_owned(),
                _ => format_scientific(
                    value,
                    (max_magnitude.log10().floor() as i32 - power).max(0) as usize,
                ),
            };
            let multiples = (low / step - LIMIT_TOLERANCE).ceil() as i64
                ..=(high / step + LIMIT_TOLERANCE).floor() as i64;
            multiples
                .map(|i| i as f64 * step)
                .map(|value| Tick { value, label: format_label(value) })
                .collect()
        },
    )
}
