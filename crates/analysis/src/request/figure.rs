//! The options of a request's figures.

use clinfit_core::{OptionName, Result, report::AxisOptions};
use serde::{Deserialize, Serialize};

/// The axes and contents of figures.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct FigureRequest {
    /// The key of the figure to which `x` and `y` apply. The default is `subgroups` or `marginal`
    /// if the result has it, and otherwise its first figure.
    pub key: Option<String>,
    /// The horizontal axis. Numbers at risk are given at its ticks.
    pub x: AxisOptions,
    /// The vertical axis.
    pub y: AxisOptions,
    /// Whether each survival curve is drawn as one minus survival.
    pub cumulative: bool,
    /// Whether Kaplan-Meier and incidence curves state each group's hazard ratio against the first
    /// and the rank test's p-value. This adds the table `hazard_ratios`.
    pub annotate: bool,
}

impl FigureRequest {
    pub(crate) fn validate(&self) -> Result<()> {
        self.x.validate(OptionName::XLimits, OptionName::XTicks)?;
        self.y.validate(OptionName::YLimits, OptionName::YTicks)
    }

    /// The options of the horizontal axis of a result's first figure, whose key is `key`.
    pub(crate) fn get_first_x_axis(&self, key: &str) -> AxisOptions {
        let is_selected = self.key.as_deref().is_none_or(|selected_key| selected_key == key);
        if is_selected { self.x.clone() } else { AxisOptions::default() }
    }
}
