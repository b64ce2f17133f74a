//! A fit that starts from a nested model's estimates, because its null model has no maximum.

use super::regression::Regression;
use crate::{
    error::Result,
    estimate::Test,
    message::Message,
    model::{Model, Parameter},
    optimise::Evaluation,
    options::FitOptions,
};

/// A model that gives a starting point with slopes in place of its null model.
struct StartedModel {
    model: Box<dyn Model>,
    /// The columns of the starting point, and its parameter values.
    start_columns: Vec<usize>,
    start: Vec<f64>,
}

impl Model for StartedModel {
    fn parameters(&self) -> &[Parameter] {
        self.model.parameters()
    }

    fn evaluate(&self, theta: &[f64]) -> Evaluation {
        self.model.evaluate(theta)
    }

    fn with_columns(&self, columns: &[usize]) -> Box<dyn Model> {
        if !columns.is_empty() {
            return self.model.with_columns(columns);
        }
        Box::new(Self {
            model: self.model.with_columns(&self.start_columns),
            start_columns: self.start_columns.clone(),
            start: self.start.clone(),
        })
    }

    fn compute_initial_values(&self) -> (Vec<f64>, bool) {
        (self.start.clone(), true)
    }

    fn visit_row_scores(&self, theta: &[f64], visit: &mut dyn FnMut(&[f64])) -> Result<()> {
        self.model.visit_row_scores(theta, visit)
    }
}

impl Regression {
    /// Fits `model` to the design of this fit, starting from its estimates. A parameter whose role
    /// this fit lacks starts from the initial value of `model`. `options` must have no selection.
    ///
    /// The null model is not fitted, so its log-likelihood and the tests that need it are NaN.
    ///
    /// # Errors
    /// As [`fit`](Self::fit).
    #[doc(hidden)]
    pub fn fit_extension(
        &self,
        model: &dyn Model,
        options: &FitOptions,
        remedy: impl Into<Message>,
    ) -> Result<Self> {
        let start_model = model.with_columns(self.columns());
        let mut start = start_model.compute_initial_values().0;
        for (value, parameter) in start.iter_mut().zip(start_model.parameters()) {
            let index = self.parameters().iter().position(|other| other.role == parameter.role);
            *value = index.map_or(*value, |index| self.theta[index]);
        }
        let design = self.design.clone();
        let model = StartedModel {
            model: model.with_columns(&Vec::from_iter(0..design.names().len())),
            start_columns: self.columns().to_vec(),
            start,
        };
        let mut fit = Self::fit(&model, design, options, self.criteria.sample_size, remedy)?;
        let slope_count = fit.list_slopes().len();
        fit.score = Test::new(f64::NAN, slope_count);
        fit.criteria.null_log_likelihood =
            if slope_count == 0 { fit.criteria.log_likelihood } else { f64::NAN };
        Ok(fit)
    }
}
