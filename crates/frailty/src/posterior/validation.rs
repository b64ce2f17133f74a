//! Rejection of the options and combinations that define no posterior.

use clinfit_core::{
    Design, Error, OptionName, Result, check_confidence, check_ratio_units, message,
    report::format_number,
};

use super::options::{BaselineModel, Bayes};
use crate::{
    data::{FitData, check_ties},
    truncation::Truncation,
};

impl Bayes {
    pub(super) fn check_options(&self, design: &Design) -> Result<()> {
        check_ties(self.ties)?;
        check_confidence(self.confidence)?;
        check_ratio_units(&self.per, design)?;
        self.sampling.check_options()?;
        for &threshold in &self.thresholds {
            if !(threshold.is_finite() && threshold > 0.0) {
                return Err(Error::option(format!(
                    "a hazard ratio threshold must be finite and above 0, got {}",
                    format_number(threshold)
                )));
            }
        }
        if self.baseline == BaselineModel::Piecewise(0) {
            return Err(Error::option("a piecewise baseline needs at least one piece, got 0"));
        }
        self.check_cut_points()
    }

    fn check_cut_points(&self) -> Result<()> {
        if self.cut_points.is_empty() {
            return Ok(());
        }
        let piece_count = self.cut_points.len() + 1;
        if self.baseline != BaselineModel::Piecewise(piece_count) {
            return Err(Error::option(message!(
                "{} defines a piecewise baseline of {piece_count} pieces",
                OptionName::CutPoints
            ))
            .remedy(message!(
                "Use {}, and leave out {}",
                OptionName::Baseline.with_value("piecewise"),
                OptionName::Pieces
            )));
        }
        let mut previous_time = 0.0;
        for &time in &self.cut_points {
            if !(time.is_finite() && time > 0.0) {
                return Err(Error::option(message!(
                    "{} must be finite and above 0, got {}",
                    OptionName::CutPoints,
                    format_number(time)
                ))
                .remedy("Give only the times between pieces: the first piece starts at 0"));
            }
            if time <= previous_time {
                return Err(Error::option(message!(
                    "{} must be increasing, got {} after {}",
                    OptionName::CutPoints,
                    format_number(time),
                    format_number(previous_time)
                )));
            }
            previous_time = time;
        }
        Ok(())
    }

    /// Whether the frailties of `data` are integrated out, instead of being part of the state.
    ///
    /// # Errors
    /// If they must be, and the baseline is not parametric.
    pub(super) fn requires_integration(&self, data: &FitData) -> Result<bool> {
        let option = if data.truncation == Some(Truncation::Group) {
            OptionName::Truncation.with_value(Truncation::Group.name())
        } else if data.groups.is_some() && !self.distribution.has_penalty() {
            OptionName::Distribution.with_value(self.distribution.name())
        } else {
            return Ok(false);
        };
        match self.baseline {
            BaselineModel::Weibull | BaselineModel::Piecewise(_) => Ok(true),
            BaselineModel::Partial | BaselineModel::GammaProcess | BaselineModel::Bootstrap => {
                let baseline = OptionName::Baseline.with_value(self.baseline.name());
                Err(Error::option(message!(
                    "in a Bayesian model, {} needs a parametric baseline, not {}",
                    option,
                    baseline
                ))
                .remedy(message!(
                    "Use {} or piecewise",
                    OptionName::Baseline.with_value("weibull")
                )))
            }
        }
    }
}
