//! The options of bootstrap validation.

use clap::Args;
use clinfit::analysis::ValidationRequest;

#[derive(Debug, Args)]
pub(crate) struct ValidationArgs {
    /// Correct discrimination and calibration for optimism by this many bootstrap resamples
    #[arg(long, value_name = "N", help_heading = "Validation")]
    validate: Option<usize>,
}

impl ValidationArgs {
    pub(super) fn to_request(&self) -> Option<ValidationRequest> {
        self.validate.map(ValidationRequest::new)
    }
}
