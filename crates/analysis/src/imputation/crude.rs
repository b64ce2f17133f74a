//! Pools the crude estimate of each term over imputations.

use clinfit_core::{Coefficient, Result, RubinAccumulator, Warning};

use super::effects::merge_warnings;
use crate::crude::CrudeEstimates;

/// The running moments of the crude estimates that every imputation has.
#[derive(Default)]
pub(super) struct CrudeAccumulator {
    /// Each coefficient of the first imputation with its moments, once there is one.
    moments: Option<Vec<(Coefficient, RubinAccumulator)>>,
    warnings: Vec<Warning>,
}

impl CrudeAccumulator {
    pub(super) fn add_estimates(&mut self, estimates: CrudeEstimates) -> Result<()> {
        let entries = self.moments.get_or_insert_with(|| {
            let coefficients = estimates.coefficients.iter();
            coefficients.map(|(coefficient, _)| (coefficient.clone(), Default::default())).collect()
        });
        let find_estimate =
            |name: &str| estimates.coefficients.iter().find(|(other, _)| other.name == name);
        entries.retain(|(coefficient, _)| find_estimate(&coefficient.name).is_some());
        for (coefficient, moments) in entries {
            if let Some((Coefficient { value, .. }, complete_df)) = find_estimate(&coefficient.name)
            {
                moments.add_contrast(*value, *complete_df)?;
            }
        }
        merge_warnings(&mut self.warnings, &estimates.warnings);
        Ok(())
    }

    /// The pooled estimates, if any were added.
    pub(super) fn into_estimates(self, confidence: f64) -> Result<Option<CrudeEstimates>> {
        let Some(entries) = self.moments else { return Ok(None) };
        let mut estimates = CrudeEstimates { coefficients: Vec::new(), warnings: self.warnings };
        for (coefficient, moments) in entries {
            let value = moments.to_estimate()?.at(0);
            let limits = value.interval(confidence)?;
            estimates.coefficients.push((Coefficient { value, limits, ..coefficient }, None));
        }
        Ok(Some(estimates))
    }
}
