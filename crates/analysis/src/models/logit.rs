//! Formulas for binary, multinomial and ordinal models.

use clinfit_core::{
    Design, Fit, FitOptions, Result,
    report::{Figure, Panel},
};
use clinfit_formula::{Intercept, ModelData, Recipe, ResponseKind};
use clinfit_logit::{
    Binary, Logistic, LogisticFit, Method, Multinomial, MultinomialFit, Ordinal, OrdinalFit,
    ReferenceCategory, Slopes,
};

use super::{special_terms::check_special_terms, subjects::VarianceOptions};
use crate::{
    crude::{Regressor, impl_regressor},
    fit_formula::{Analysis, FitFormula},
};

/// The response of `data`, and each row's number of trials if the response has counts.
pub(super) fn build_binary_outcome(data: &mut ModelData) -> Result<(Binary, Option<Vec<f64>>)> {
    let mut trial_counts = None;
    let (outcome, event) = if data.response_kind() == ResponseKind::Counts {
        let counts = data.counts()?;
        let pairs = counts.events.iter().zip(counts.failures.iter());
        trial_counts = Some(Vec::from_iter(pairs.map(|(events, failures)| events + failures)));
        (Binary::counts(counts.events, counts.failures), counts.description)
    } else {
        let binary = data.binary()?;
        data.add_warnings(binary.warnings);
        (Binary::new(binary.values), binary.description)
    };
    let outcome = outcome.map_err(|error| data.locate_error(error))?;
    Ok((outcome.with_event_name(event), trial_counts))
}

impl FitFormula for Logistic {
    type Fit = LogisticFit;
    const INTERCEPT: Intercept = Intercept::FromFormula;

    fn fit_data(&self, data: &mut ModelData) -> Result<LogisticFit> {
        check_special_terms(data, "an unconditional logistic model", &[])?;
        let (outcome, trial_counts) = build_binary_outcome(data)?;
        VarianceOptions::new(&self.common, true)
            .resolve_subject_clusters(data, trial_counts.as_deref())?;
        self.fit(&outcome, &data.design).map_err(|error| data.locate_error(error))
    }
}

impl FitFormula for Multinomial {
    type Fit = MultinomialFit;
    const INTERCEPT: Intercept = Intercept::FromFormula;

    /// A reference level given for the outcome overrides the options' baseline.
    fn fit_data(&self, data: &mut ModelData) -> Result<MultinomialFit> {
        check_special_terms(data, "a multinomial model", &[])?;
        VarianceOptions::new(&self.common, true).resolve_subject_clusters(data, None)?;
        let outcome = data.categorical(false)?;
        data.add_warnings(outcome.warnings);
        let mut options = self.clone();
        if self.baseline == ReferenceCategory::First
            || data.coding().reference.contains_key(outcome.groups.name())
        {
            options.baseline =
                ReferenceCategory::Level(outcome.groups.labels()[outcome.baseline].clone());
        }
        options.fit(&outcome.groups, &data.design).map_err(|error| data.locate_error(error))
    }
}

impl FitFormula for Ordinal {
    type Fit = OrdinalFit;
    const INTERCEPT: Intercept = Intercept::Implicit;

    fn fit_data(&self, data: &mut ModelData) -> Result<OrdinalFit> {
        check_special_terms(data, "an ordinal model", &[])?;
        VarianceOptions::new(&self.common, self.method == Method::MaximumLikelihood)
            .resolve_subject_clusters(data, None)?;
        let outcome = data.categorical(true)?;
        data.add_warnings(outcome.warnings);
        self.fit(&outcome.groups, &data.design).map_err(|error| data.locate_error(error))
    }
}

impl_regressor!(Logistic, Multinomial);

impl Regressor for Ordinal {
    fn common_mut(&mut self) -> &mut FitOptions {
        &mut self.common
    }

    fn retain_terms(&mut self, terms: &[&str]) {
        if let Slopes::Unequal(unequal) = &mut self.slopes {
            unequal.retain(|term| terms.contains(&term.as_str()));
        }
    }
}

impl<F: Fit> Analysis<F> {
    fn plot_probability_panels(
        &self,
        build_panels: impl Fn(&Design, &str, &[f64], f64) -> Result<Vec<Panel>>,
    ) -> Option<Figure> {
        self.plot_along_variables(
            "probabilities",
            "Fitted probabilities",
            Recipe::variables,
            build_panels,
        )
    }
}

impl Analysis<LogisticFit> {
    /// The fitted probability against each numeric variable, if there is one.
    pub fn plot_probabilities(&self) -> Option<Figure> {
        self.plot_probability_panels(|design, name, values, confidence| {
            Ok(vec![self.fit.predictor().build_panel(design, name, values, confidence)?])
        })
    }
}

impl Analysis<MultinomialFit> {
    /// Each category's fitted probability against each numeric variable, if there is one.
    pub fn plot_probabilities(&self) -> Option<Figure> {
        self.plot_probability_panels(|design, name, values, _| {
            self.fit.predictor().build_panels(design, name, values)
        })
    }
}

impl Analysis<OrdinalFit> {
    /// The fitted and cumulative probabilities against each numeric variable, if there is one.
    pub fn plot_probabilities(&self) -> Option<Figure> {
        self.plot_probability_panels(|design, name, values, _| {
            self.fit.predictor().build_panels(design, name, values)
        })
    }
}
