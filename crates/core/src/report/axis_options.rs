//! A caller's limits and ticks for the axes of a figure.

use serde::{Deserialize, Serialize};

use super::figure::{Axis, Figure, Plot, Scale};
use crate::{
    error::{Error, Result},
    message,
    number_format::format_number,
    option_hint::OptionName,
};

/// The maximum number of ticks on an axis.
pub const MAX_TICK_COUNT: usize = 100;

/// The limits and ticks of one axis. Those that are not given are computed from the data.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct AxisOptions {
    /// The lower and upper limit.
    pub limits: Option<(f64, f64)>,
    /// The positions of the ticks, in ascending order.
    pub ticks: Vec<f64>,
}

impl AxisOptions {
    /// Checks the values. An error names `limits_option` or `ticks_option`.
    ///
    /// # Errors
    /// If the limits or the ticks are not finite and ascending, a tick is outside the limits, or
    /// there are over [`MAX_TICK_COUNT`] ticks.
    pub fn validate(&self, limits_option: OptionName, ticks_option: OptionName) -> Result<()> {
        let limits = self.limits.map_or_else(Vec::new, |(low, high)| vec![low, high]);
        for (option, values) in [(limits_option, &limits), (ticks_option, &self.ticks)] {
            if !(values.iter().all(|x| x.is_finite()) && values.is_sorted_by(|a, b| a < b)) {
                return Err(Error::option(message!("{} must be finite and ascending", option)));
            }
        }
        if self.ticks.len() > MAX_TICK_COUNT {
            return Err(Error::option(message!(
                "{} has {} values, over the limit of {MAX_TICK_COUNT}",
                ticks_option,
                self.ticks.len().to_string()
            )));
        }
        let is_outside =
            |tick: &&f64| self.limits.is_some_and(|(low, high)| **tick < low || **tick > high);
        self.ticks.iter().find(is_outside).map_or(Ok(()), |&tick| {
            Err(Error::option(message!(
                "{} has {}, which is outside {}",
                ticks_option,
                format_number(tick),
                limits_option
            )))
        })
    }

    fn apply_to(&self, axis: &mut Axis) {
        // A model's own limits, such as 0 to 1, are widened to include every tick.
        let widen = |range| {
            self.ticks.iter().fold(range, |(low, high): (f64, f64), &x| (low.min(x), high.max(x)))
        };
        axis.range = self.limits.or(axis.range.map(widen));
        if !self.ticks.is_empty() {
            axis.ticks = self.ticks.clone();
        }
    }

    fn check_scale(&self, scale: Scale, key: &str) -> Result<()> {
        let minimum = self.limits.map(|(low, _)| low).or(self.ticks.first().copied());
        match minimum.filter(|&minimum| scale == Scale::Log && minimum <= 0.0) {
            Some(minimum) => Err(Error::option(format!(
                "the figure `{key}` has a logarithmic axis, whose limits and ticks must be positive, got {}",
                format_number(minimum)
            ))),
            None => Ok(()),
        }
    }
}

impl Figure {
    /// Sets the limits and ticks of every panel. A forest plot has no vertical axis, and ignores
    /// `y`. A table of numbers at risk keeps its times.
    ///
    /// # Errors
    /// As [`AxisOptions::validate`], or if a value on a logarithmic axis is not positive.
    pub fn set_axes(&mut self, x: &AxisOptions, y: &AxisOptions) -> Result<()> {
        x.validate(OptionName::XLimits, OptionName::XTicks)?;
        y.validate(OptionName::YLimits, OptionName::YTicks)?;
        match &mut self.plot {
            Plot::Panels(panels) => {
                for panel in panels {
                    for (options, axis) in [(x, &mut panel.x), (y, &mut panel.y)] {
                        options.check_scale(axis.scale, &self.key)?;
                        options.apply_to(axis);
                    }
                }
            }
            Plot::Forest(forest) => {
                let scale = if forest.layout.is_linear { Scale::Linear } else { Scale::Log };
                x.check_scale(scale, &self.key)?;
                forest.style.limits = x.limits;
                forest.style.ticks = x.ticks.clone();
            }
        }
        Ok(())
    }

    /// Replaces each survival curve and its band by one minus it, the cumulative incidence.
    /// Returns whether the figure had any.
    pub fn convert_to_incidence(&mut self) -> bool {
        let Plot::Panels(panels) = &mut self.plot else { return false };
        let complement = |values: &[f64]| values.iter().map(|value| 1.0 - value).collect();
        let mut has_survival = false;
        for panel in panels.iter_mut().filter(|panel| panel.y.is_survival) {
            has_survival = true;
            panel.y = Axis::new("Cumulative incidence");
            for layer in &mut panel.layers {
                layer.y = complement(&layer.y);
                layer.band =
                    layer.band.take().map(|(low, high)| (complement(&high), complement(&low)));
            }
        }
        if has_survival {
            self.title.insert_str(0, "One minus survival: ");
        }
        has_survival
    }
}
