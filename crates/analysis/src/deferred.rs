//! An analysis in two steps: the estimates at once, and the tests and diagnostics on demand.
//!
//! On a few hundred rows the summary takes several times as long as the fit, and a simulation or a
//! bootstrap reads only the estimates.

use std::{any::Any, fmt, sync::Arc};

use clinfit_core::{Estimate, Fit, Regression, Result, Warning};
use clinfit_formula::{Coding, Formula, Frame};

use crate::{
    entry_point::{AnalysisRequest, run_procedure},
    fit_formula::{Analysis, FitFormula},
    output::AnalysisOutput,
    progress::ProgressCallback,
    request::{data::DataRequest, output::OutputRequest},
};

/// An [`Analysis`] of any regression.
pub(crate) trait FittedAnalysis: Any + Send + Sync {
    fn regression(&self) -> &Regression;
}

impl<F: Fit + Send + Sync + 'static> FittedAnalysis for Analysis<F> {
    fn regression(&self) -> &Regression {
        self.fit.regression()
    }
}

/// Fits one model and formula to a frame.
pub(crate) type FitFunction = Box<dyn Fn(&Frame) -> Result<Box<dyn FittedAnalysis>> + Send + Sync>;

/// The function that fits `model` to the formula of `data`.
pub(crate) fn create_fit_function<M>(model: M, data: &DataRequest) -> Result<FitFunction>
where
    M: FitFormula<Fit: Fit + Send + Sync> + Send + Sync + 'static,
{
    let formula: Formula = data.parse_formula()?;
    let coding: Coding = data.build_coding(&[])?;
    Ok(Box::new(move |frame| Ok(Box::new(model.analyse(&formula, frame, &coding)?))))
}

/// A validated request, whose model can be fitted to many frames.
///
/// ```
/// use clinfit_analysis::{AnalysisRequest, DataRequest, LogisticRequest, PreparedFit};
/// use clinfit_formula::{Column, Frame};
///
/// let data = DataRequest::new("y ~ x");
/// let request = AnalysisRequest::new(LogisticRequest { data, ..Default::default() });
/// let prepared = PreparedFit::new(&request)?.expect("the request is for a plain regression");
/// let frame = Frame::new([
///     ("y", Column::numbers([0.0, 1.0, 0.0, 1.0, 1.0, 1.0])),
///     ("x", Column::numbers([0.0, 0.0, 1.0, 1.0, 1.0, 1.0])),
/// ])?;
/// let pending = prepared.fit_frame(frame)?;
/// assert!((pending.estimate().values[1] - 3f64.ln()).abs() < 1e-9);
/// let output = pending.complete_analysis(&clinfit_analysis::ignore_progress)?;
/// assert!(output.report.table("coefficients").is_some());
/// # Ok::<(), clinfit_core::Error>(())
/// ```
pub struct PreparedFit {
    request: Arc<AnalysisRequest>,
    fit: FitFunction,
}

impl PreparedFit {
    /// `None` unless `request` is for a logistic or Cox regression with its default output. Any other
    /// output can fail or warn, which must not wait until the summary is read.
    ///
    /// # Errors
    /// As [`AnalysisRequest::validate`].
    pub fn new(request: &AnalysisRequest) -> Result<Option<Self>> {
        request.validate()?;
        let default_output =
            OutputRequest { retain_model: request.output.retain_model, ..Default::default() };
        if request.output != default_output {
            return Ok(None);
        }
        let fit = request.procedure.as_runner().prepare_fit()?;
        Ok(fit.map(|fit| Self { request: Arc::new(request.clone()), fit }))
    }

    /// Fits the model to `frame`.
    ///
    /// # Errors
    /// If the data cannot be analysed.
    pub fn fit_frame(&self, frame: Frame) -> Result<PendingAnalysis> {
        Ok(PendingAnalysis { analysis: (self.fit)(&frame)?, request: self.request.clone(), frame })
    }
}

impl fmt::Debug for PreparedFit {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter
            .debug_struct("PreparedFit")
            .field("request", &self.request)
            .finish_non_exhaustive()
    }
}

/// A fit whose report has not been computed. It holds the rows.
pub struct PendingAnalysis {
    request: Arc<AnalysisRequest>,
    frame: Frame,
    analysis: Box<dyn FittedAnalysis>,
}

impl PendingAnalysis {
    /// The coefficients with their covariance.
    pub fn estimate(&self) -> &Estimate {
        self.analysis.regression().estimate()
    }

    /// The warnings about the data and the fit.
    pub fn warnings(&self) -> &[Warning] {
        self.analysis.regression().warnings()
    }

    /// The frame that was fitted.
    pub fn frame(&self) -> &Frame {
        &self.frame
    }

    /// The output of [`run_analysis`](crate::run_analysis), without fitting again.
    ///
    /// # Errors
    /// If `progress` cancels the analysis.
    pub fn complete_analysis(&self, progress: &ProgressCallback) -> Result<AnalysisOutput> {
        run_procedure(&self.request, &self.frame, Some(&*self.analysis), progress)
    }
}

impl fmt::Debug for PendingAnalysis {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut debug_struct = formatter.debug_struct("PendingAnalysis");
        debug_struct.field("estimate", self.estimate()).finish_non_exhaustive()
    }
}
