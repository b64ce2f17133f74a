//! Builds the saved models of a request, at once or on demand.

use std::{fmt, sync::Arc};

use clinfit_core::{Message, Result};
#[cfg(feature = "survival")]
use clinfit_core::{OptionName, message};
use clinfit_formula::Frame;
#[cfg(feature = "io")]
use clinfit_io::ReadOptions;
#[cfg(feature = "survival")]
use clinfit_survival::MIN_STRATUM_SIZE;

use super::{model::SavedModel, saveable::Saveable};
use crate::fit_formula::Analysis;

/// The largest error in survival from pooling a baseline that has no warning.
#[cfg(feature = "survival")]
const MAX_UNREPORTED_SURVIVAL_ERROR: f64 = 0.05;

/// A fit that a [`RetainedModel`] can hold.
pub(crate) trait Retainable: Saveable + Clone + Send + Sync + 'static {}

impl<F: Saveable + Clone + Send + Sync + 'static> Retainable for F {}

/// An [`Analysis`] of any type of fit.
trait ModelSource: Send + Sync {
    fn build_exact(&self, frame: &Frame, missing_codes: &[String]) -> Result<SavedModel>;

    fn build_shareable(
        &self,
        frame: &Frame,
        missing_codes: &[String],
    ) -> Result<(SavedModel, Vec<Message>)>;
}

impl<F: Retainable> ModelSource for Analysis<F> {
    fn build_exact(&self, frame: &Frame, missing_codes: &[String]) -> Result<SavedModel> {
        build_exact_model(self, frame, missing_codes)
    }

    fn build_shareable(
        &self,
        frame: &Frame,
        missing_codes: &[String],
    ) -> Result<(SavedModel, Vec<Message>)> {
        build_shareable_model(self, frame, missing_codes)
    }
}

/// The models of a fit, already built.
struct BuiltModels {
    exact: Result<SavedModel>,
    shareable: Result<(SavedModel, Vec<Message>)>,
}

impl ModelSource for BuiltModels {
    fn build_exact(&self, _: &Frame, _: &[String]) -> Result<SavedModel> {
        self.exact.clone()
    }

    fn build_shareable(&self, _: &Frame, _: &[String]) -> Result<(SavedModel, Vec<Message>)> {
        self.shareable.clone()
    }
}

/// A fit that builds its saved models on demand, so that a run which never predicts does not compute
/// a baseline hazard. It holds the fitted rows.
#[derive(Clone)]
pub struct RetainedModel {
    source: Arc<dyn ModelSource>,
    frame: Frame,
    missing_codes: Vec<String>,
    /// Further warnings for whoever shares the model.
    pub(crate) sharing_warnings: Vec<Message>,
}

impl fmt::Debug for RetainedModel {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("RetainedModel").finish_non_exhaustive()
    }
}

impl RetainedModel {
    pub(crate) fn new<F: Retainable>(
        analysis: Analysis<F>,
        frame: &Frame,
        missing_codes: &[String],
    ) -> Self {
        Self {
            source: Arc::new(analysis),
            frame: frame.clone(),
            missing_codes: missing_codes.to_vec(),
            sharing_warnings: Vec::new(),
        }
    }

    /// Builds both models now, and releases the fit, whose partitions may not remain available.
    pub(crate) fn build_eagerly(&mut self) {
        self.source = Arc::new(BuiltModels {
            exact: self.source.build_exact(&self.frame, &self.missing_codes),
            shareable: self.source.build_shareable(&self.frame, &self.missing_codes),
        });
    }

    /// The model that predicts the same bits as the fit. Treat it as patient data.
    ///
    /// # Errors
    /// As [`Analysis::saved_exact`].
    pub fn build_exact(&self) -> Result<SavedModel> {
        self.source.build_exact(&self.frame, &self.missing_codes)
    }

    /// The model that can be shared, with warnings about what it omits or approximates.
    ///
    /// # Errors
    /// As [`Analysis::saved`].
    pub fn build_shareable(&self) -> Result<(SavedModel, Vec<Message>)> {
        let (model, warnings) = self.source.build_shareable(&self.frame, &self.missing_codes)?;
        Ok((model, [self.sharing_warnings.clone(), warnings].concat()))
    }
}

/// The exact model of `analysis`, whose `frame` was read with `missing_codes`.
pub(crate) fn build_exact_model<F: Saveable>(
    analysis: &Analysis<F>,
    frame: &Frame,
    missing_codes: &[String],
) -> Result<SavedModel> {
    Ok(attach_missing_codes(analysis.saved_exact()?, frame, missing_codes))
}

/// As [`build_exact_model`], for the shareable model and its warnings.
pub(crate) fn build_shareable_model<F: Saveable>(
    analysis: &Analysis<F>,
    frame: &Frame,
    missing_codes: &[String],
) -> Result<(SavedModel, Vec<Message>)> {
    let model = analysis.saved()?;
    #[cfg(feature = "survival")]
    let warnings = list_pooling_warnings(&model, analysis.data.recipe.stratum_count());
    #[cfg(not(feature = "survival"))]
    let warnings = Vec::new();
    Ok((attach_missing_codes(model, frame, missing_codes), warnings))
}

/// Records in `model` the missing-value codes that apply to its variables.
fn attach_missing_codes(model: SavedModel, frame: &Frame, missing_codes: &[String]) -> SavedModel {
    let missing = missing_codes.to_vec();
    // Only the reader knows the syntax of a code, so without it every code is kept.
    #[cfg(feature = "io")]
    let missing = ReadOptions { missing, ..ReadOptions::default() }
        .select_missing_codes(frame, &model.recipe.required_variables());
    SavedModel { missing, ..model }
}

/// The warnings of the strata that a shareable `model` omits, and of a large error from its pooling.
#[cfg(feature = "survival")]
fn list_pooling_warnings(model: &SavedModel, fitted_stratum_count: usize) -> Vec<Message> {
    let mut warnings = Vec::new();
    let omitted_count = fitted_stratum_count - model.recipe.stratum_count();
    if omitted_count > 0 && model.predictor.has_baseline() {
        warnings.push(message!(
            "{} omits the baseline of each stratum with fewer than {MIN_STRATUM_SIZE} subjects \
             ({omitted_count}), because it would disclose their outcomes. To keep them, use {}.",
            OptionName::Save,
            OptionName::SaveExact
        ));
    }
    if let Some(error) = model.predictor.survival_error()
        && error > MAX_UNREPORTED_SURVIVAL_ERROR
    {
        let approximation = match model.predictor.has_baseline() {
            true => "pools the baseline hazard, so where few subjects are at risk",
            false => "rounds the spline's knots, so",
        };
        warnings.push(message!(
            "{} {approximation} a predicted probability differs from the fit's by up to {error}. For \
             exact values, use {}.",
            OptionName::Save,
            OptionName::SaveExact
        ));
    }
    warnings
}
