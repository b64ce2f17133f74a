//! Ridge, lasso and elastic-net fits of a binary outcome.

use clinfit_core::{
    Counts, Design, Error, Estimate, FamilyLikelihood, FitOptions, OptionName, Ratio, Result,
    Style, check_length, message,
    penalised::{
        ElasticNet, OutcomeDescription, Penalised, PenalisedModel, PenalisedProblem,
        clamp_probability,
    },
    rows::Equations,
};

use super::{
    likelihood::Binomial,
    model::{Logistic, check_outcome_varies, sum_events_and_trials},
    outcome::Binary,
    predict::BinaryPredictor,
};
use crate::link::{Information, Link};

impl Logistic {
    /// The model with a ridge, lasso or elastic-net `penalty`.
    ///
    /// ```
    /// use clinfit_logit::{Binary, Design, ElasticNet, Logistic};
    ///
    /// // The dose separates the outcomes, so there is no maximum-likelihood estimate.
    /// let outcome = Binary::new([0.0, 0.0, 1.0, 1.0])?;
    /// let design = Design::from_columns([("dose", [1, 1, 3, 3]), ("sex", [0, 1, 0, 1])])?;
    /// let fit = Logistic::new().penalised(ElasticNet::lasso().lambda(0.1)).fit(&outcome, &design)?;
    /// assert!((fit.coefficient("dose")? - 9f64.ln()).abs() < 1e-8);
    /// assert_eq!(fit.coefficient("sex")?, 0.0);
    /// # Ok::<(), clinfit_logit::Error>(())
    /// ```
    pub fn penalised(self, penalty: ElasticNet) -> Penalised<Self> {
        Penalised::new(self, penalty)
    }
}

/// A binary outcome in a penalised fit.
pub struct BinaryProblem {
    family: Binomial,
    weights: Vec<f64>,
    description: OutcomeDescription,
}

impl PenalisedModel for Logistic {
    type Problem = BinaryProblem;

    fn common_options(&self) -> &FitOptions {
        &self.common
    }

    fn with_common_options(&self, common: FitOptions) -> Self {
        Self { common, ..self.clone() }
    }

    fn prepare_problem(&self, outcome: &Binary, design: &Design) -> Result<BinaryProblem> {
        check_length("outcome", outcome.row_count(), design.row_count())?;
        // The solver needs a likelihood that is concave and finite at every linear predictor.
        if ![Link::Logit, Link::Probit, Link::Cloglog].contains(&self.link) {
            let problem = format!("a penalised fit does not take the {} link", self.link.name());
            return Err(Error::option(problem)
                .remedy(message!("Use {}", OptionName::Link.with_value("logit"))));
        }
        let (event_count, trial_count) = sum_events_and_trials(outcome, None);
        check_outcome_varies(outcome, event_count, trial_count)?;
        let event = &outcome.event_name;
        let is_logit = self.link == Link::Logit;
        let (title, effect) = if is_logit {
            (format!("Logistic regression: odds of {event}"), "An odds ratio above 1")
        } else {
            (format!("Binary regression: probability of {event}"), "A coefficient above 0")
        };
        let style = Style {
            title,
            ratio: is_logit.then_some(Ratio::Odds),
            direction: format!("{effect} means that {event} is more likely."),
            conventions: vec![format!("{} link", self.link.name())],
            equations: Vec::new(),
            counts: Some(Counts { events: outcome.events.clone(), trials: outcome.trials.clone() }),
        };
        let weights = design.compute_total_weights();
        Ok(BinaryProblem {
            family: Binomial {
                outcome: outcome.clone(),
                link: self.link,
                information: Information::Observed,
            },
            weights: weights.map_or_else(|| vec![1.0; design.row_count()], |w| w.to_vec()),
            description: OutcomeDescription {
                style,
                settings: vec![("link", self.link.name().to_owned()), ("event", event.clone())],
                has_intercept: true,
                categories: None,
                outcome_name: event.clone(),
            },
        })
    }
}

impl PenalisedProblem for BinaryProblem {
    type Likelihood = FamilyLikelihood<Binomial>;
    type Predictor = BinaryPredictor;

    fn description(&self) -> &OutcomeDescription {
        &self.description
    }

    /// The saturated model fits each trial, so counts give the deviance of one row for each trial.
    fn build_likelihood(&self, is_included: &[bool]) -> Result<(Self::Likelihood, f64)> {
        let pairs = self.weights.iter().zip(is_included);
        let weights = pairs.map(|(&weight, &is_included)| if is_included { weight } else { 0.0 });
        let mut design = Design::new(self.weights.len());
        let weights = Vec::from_iter(weights);
        if weights.len() != self.weights.len() || weights.iter().any(|&weight| weight != 1.0) {
            design = design.with_weights(weights)?;
        }
        Ok((FamilyLikelihood::new(self.family.clone(), &design)?, 0.0))
    }

    fn create_held_out_deviance(&self, held_out_rows: &[u32]) -> impl FnMut(&[f64], f64) -> f64 {
        move |eta, _| {
            let compute_log_likelihood = |&row: &u32| {
                let row = row as usize;
                let probability = clamp_probability(self.family.link.cdf(eta[row]));
                let [event_count, failure_count] = self.family.outcome.get_counts(row);
                let terms = [(event_count, probability), (failure_count, 1.0 - probability)];
                let observed_terms = terms.iter().filter(|(count, _)| *count > 0.0);
                self.weights[row] * observed_terms.map(|(count, p)| count * p.ln()).sum::<f64>()
            };
            -2.0 * held_out_rows.iter().map(compute_log_likelihood).sum::<f64>()
        }
    }

    fn build_predictor(&self, estimate: Estimate, design: &Design) -> Result<BinaryPredictor> {
        let equations = Equations::from_coefficients(estimate, design);
        Ok(BinaryPredictor { link: self.family.link, equations })
    }
}
