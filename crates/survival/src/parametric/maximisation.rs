//! Maximisation of a parametric likelihood, with restarts and the diagnosis of a failure.

use clinfit_core::{
    Design, Error, ErrorKind, FitOptions, Matrix, Message, OptionName, Regression, Result, message,
    rows::{RowModel, Structure},
};

use super::{
    distribution::{SplineScale, TimeDistribution},
    family::{CensoredFamily, LogTimes},
    form::Form,
    initial_values::PointSample,
    spline::TimeSpline,
};

/// The initial `Q` of a generalised gamma, between the log-normal's and the Weibull's.
const INITIAL_SHAPE: f64 = 0.5;
/// The distributions that a generalised gamma contains, each with its `Q`.
const SPECIAL_CASES: [(TimeDistribution, f64); 2] =
    [(TimeDistribution::LogNormal, 0.0), (TimeDistribution::Weibull, 1.0)];

/// The data on which any [`Form`] can be maximised.
pub(super) struct LikelihoodProblem<'a> {
    pub(super) options: &'a FitOptions,
    pub(super) design: Design,
    pub(super) times: LogTimes,
    pub(super) sample: PointSample,
    pub(super) is_interval_censored: bool,
}

impl LikelihoodProblem<'_> {
    /// The model of `form`. A generalised gamma starts from the shape `initial_shape`.
    fn build_model(&self, form: &Form, initial_shape: f64) -> Result<RowModel> {
        let transform = self.sample.compute_transform(form, self.design.has_intercept());
        self.build_transformed_model(form, transform, initial_shape)
    }

    fn build_transformed_model(
        &self,
        form: &Form,
        transform: Matrix,
        initial_shape: f64,
    ) -> Result<RowModel> {
        let structure = self.sample.build_structure(form, &transform, initial_shape);
        let family = CensoredFamily::new(form.clone(), transform, self.times.clone());
        RowModel::new(family, structure, &self.design)
    }

    /// Maximises `model` from its null model.
    fn maximise_model(&self, model: &RowModel) -> Result<(Regression, Structure)> {
        let design = self.design.clone();
        let sample_size = match design.subjects() {
            Some(_) => design.count_subjects(0..design.row_count()),
            None => design.count_observations(),
        };
        let remedy = self.format_separation_remedy();
        let regression = Regression::fit(model, design, self.options, sample_size, remedy)?;
        Ok((regression, model.structure().clone()))
    }

    fn maximise_form(&self, form: &Form) -> Result<(Regression, Structure)> {
        self.maximise_model(&self.build_model(form, INITIAL_SHAPE)?)
    }

    fn maximise_distribution(
        &self,
        distribution: TimeDistribution,
    ) -> Result<(Regression, Structure)> {
        self.maximise_form(&Form::new(distribution, None)?)
    }

    /// Maximises `spline` without its interior knots. The solver's two parameters have the same
    /// meaning as the first two of the full spline.
    fn maximise_linear_part(&self, spline: &TimeSpline) -> Result<(Regression, Structure)> {
        let full_transform = spline.compute_orthonormal_transform(self.design.has_intercept());
        let mut transform = Matrix::identity(2);
        for index in [(0, 1), (1, 1)] {
            transform[index] = full_transform[index];
        }
        let knots = vec![spline.knots[0], spline.knots[spline.knots.len() - 1]];
        let form = Form::Spline(TimeSpline { scale: spline.scale, knots });
        self.maximise_model(&self.build_transformed_model(&form, transform, INITIAL_SHAPE)?)
    }

    /// The first maximum of `form` that is reached from the fit of a related model.
    ///
    /// An ancillary parameter can diverge in the null model alone: a strong covariate skews log
    /// time, and with delayed entry its omission can flatten the hazard.
    fn restart_from_related_fits(&self, form: &Form) -> Option<(Regression, Structure)> {
        // Selection compares models with the null model, so it cannot do without it.
        if self.options.selection.is_some() {
            return None;
        }
        let restart_from = |start: Result<(Regression, Structure)>, shape: f64| {
            let (start, _) = start.ok()?;
            let model = self.build_model(form, shape).ok()?;
            let remedy = self.format_separation_remedy();
            let regression = start.fit_extension(&model, self.options, remedy).ok()?;
            Some((regression, model.structure().clone()))
        };
        match form {
            Form::LocationScale { has_scale: false, .. } | Form::Gamma | Form::Gompertz => None,
            Form::LocationScale { has_scale: true, .. } => restart_from(
                self.maximise_distribution(TimeDistribution::Exponential),
                INITIAL_SHAPE,
            ),
            Form::GeneralisedGamma => {
                SPECIAL_CASES.into_iter().find_map(|(distribution, shape)| {
                    restart_from(self.maximise_distribution(distribution), shape)
                })
            }
            Form::Spline(spline) => {
                let other_scales = SplineScale::ALL.iter().filter(|&&scale| scale != spline.scale);
                [&spline.scale].into_iter().chain(other_scales).find_map(|&scale| {
                    let related = TimeSpline { scale, ..spline.clone() };
                    restart_from(self.maximise_linear_part(&related), INITIAL_SHAPE).or_else(|| {
                        let form = (scale != spline.scale).then_some(Form::Spline(related))?;
                        restart_from(self.maximise_form(&form), INITIAL_SHAPE)
                    })
                })
            }
        }
    }

    /// Maximises `form`, with restarts. If that fails where a nested distribution has a maximum,
    /// the error names the parameters that `form` adds.
    pub(super) fn maximise_or_diagnose(&self, form: &Form) -> Result<(Regression, Structure)> {
        let error = match self.maximise_form(form) {
            Err(error)
                if matches!(error.kind(), ErrorKind::Convergence | ErrorKind::Separation) =>
            {
                error
            }
            result => return result,
        };
        // The exponential likelihood is concave, so only the terms can make it diverge.
        if let Err(term_error) = self.maximise_distribution(TimeDistribution::Exponential)
            && term_error.kind() == ErrorKind::Separation
        {
            return Err(term_error);
        }
        if let Some(maximum) = self.restart_from_related_fits(form) {
            return Ok(maximum);
        }
        let (nested, parameter) = match form {
            Form::LocationScale { .. } => return Err(add_distribution_remedy(error)),
            Form::GeneralisedGamma => (TimeDistribution::Weibull, "the shape `Q`"),
            Form::Gamma | Form::Gompertz => (TimeDistribution::Exponential, "the shape"),
            Form::Spline(_) => (TimeDistribution::Weibull, "the spline of time"),
        };
        self.maximise_or_diagnose(&Form::new(nested, None)?)?;
        let simpler_model = OptionName::Distribution.with_value(nested.name());
        let problem = format!("{parameter} diverges: the likelihood has no maximum in it");
        Err(Error::new(ErrorKind::Convergence, problem).remedy(match form {
            Form::Spline(_) => message!("Reduce {}, or use {}", OptionName::Knots, simpler_model),
            _ => message!("These data do not determine it. Use {}", simpler_model),
        }))
    }

    /// The remedy for a term whose coefficient diverges.
    fn format_separation_remedy(&self) -> Message {
        if self.is_interval_censored {
            return "Drop the term, or merge each level whose rows are all left-censored or all \
                    right-censored with another level"
                .into();
        }
        message!(
            "Merge levels that have no events, drop the term, or use a Cox model with {}",
            OptionName::Firth
        )
    }
}

/// Sets the remedy for a location-scale model that has no maximum although its terms are estimable.
fn add_distribution_remedy(error: Error) -> Error {
    let exponential = OptionName::Distribution.with_value("exponential");
    let remedy = if error.kind() == ErrorKind::Separation {
        message!(
            "These data do not determine both the location and the scale of time. Use another \
             distribution, such as {}",
            exponential
        )
    } else {
        message!(
            "If the terms fix every event time, as when those are all equal, the scale is 0: \
             simplify the model, or use {}. Otherwise check for outliers",
            exponential
        )
    };
    error.remedy(remedy)
}
