//! The designs on which a linear predictor is calibrated or shrunk.

use crate::{
    data::Design,
    error::{Error, Result},
    estimate::Estimate,
};

/// The name of the only column of [`Design::with_predictor_only`].
pub(super) const PREDICTOR_NAME: &str = "predictor";

impl Estimate {
    /// The linear predictor of each row of `design`, with its offset, if every coefficient is the
    /// slope of the column of its name.
    ///
    /// # Errors
    /// If a column is absent, or the estimate was loaded from a damaged file.
    pub fn score_rows(&self, design: &Design) -> Result<Vec<f64>> {
        if self.names.len() != self.values.len() {
            return Err(Error::damaged_model());
        }
        let mut eta = design.offset().map_or_else(|| vec![0.0; design.row_count()], |x| x.to_vec());
        for (column, &value) in design.find_columns(&self.names)?.iter().zip(&self.values) {
            for (eta, x) in eta.iter_mut().zip(column.iter()) {
                *eta += value * x;
            }
        }
        Ok(eta)
    }
}

impl Design {
    /// The same rows, frequencies and weights, with no terms, offset or units.
    fn copy_weights(&self) -> Result<Self> {
        let mut design = Self::new(self.row_count());
        if let Some(frequencies) = self.frequencies() {
            design = design.with_frequencies(frequencies.clone())?;
        }
        if let Some(weights) = self.weights() {
            design = design.with_weights(weights.clone())?;
        }
        Ok(design)
    }

    /// The same rows and sampling design, with no terms or offset.
    pub(super) fn copy_sampling_design(&self) -> Result<Self> {
        let mut design = self.copy_weights()?;
        if let Some(subjects) = self.subjects() {
            design = design.with_subjects(subjects.clone())?;
        }
        self.clusters().cloned().into_iter().try_fold(design, Self::with_clusters)
    }

    /// As [`with_predictor_only`](Self::with_predictor_only), without subjects and clusters, for a
    /// fit whose standard errors are not needed.
    ///
    /// # Errors
    /// If `eta` does not have one finite value for each row.
    #[doc(hidden)]
    pub fn with_unclustered_predictor(&self, eta: &[f64]) -> Result<Self> {
        self.copy_weights()?.with_column(PREDICTOR_NAME, eta.iter().copied())
    }

    /// The same rows and sampling design, with `eta` as the only column and no offset.
    ///
    /// # Errors
    /// If `eta` does not have one finite value for each row.
    #[doc(hidden)]
    pub fn with_predictor_only(&self, eta: &[f64]) -> Result<Self> {
        self.copy_sampling_design()?.with_column(PREDICTOR_NAME, eta.iter().copied())
    }

    /// The same rows, frequencies, weights and intercept, with `offset` and no terms.
    ///
    /// # Errors
    /// If `offset` does not have one finite value for each row.
    #[doc(hidden)]
    pub fn with_offset_only(&self, offset: &[f64]) -> Result<Self> {
        let design = self.copy_weights()?.with_offset(offset)?;
        Ok(if self.has_intercept() { design } else { design.without_intercept() })
    }
}
