//! The request for the bootstrap validation of a regression.

use serde::{Deserialize, Serialize};

/// Bootstrap validation, which corrects a model's performance for optimism.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ValidationRequest {
    /// The number of bootstrap resamples.
    pub resample_count: usize,
}

impl ValidationRequest {
    /// Validation by `resample_count` resamples.
    pub fn new(resample_count: usize) -> Self {
        Self { resample_count }
    }
}
