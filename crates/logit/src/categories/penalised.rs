//! Ridge, lasso and elastic-net fits of an unordered outcome, with coefficients for every category.

use clinfit_core::{
    Design, Error, Estimate, FitOptions, Groups, InformationOperator, LinearPredictorLikelihood,
    Result, RowDerivatives, Style, Values, Warning, check_length,
    kernel::{dot, exp, ln, sum},
    penalised::{
        ElasticNet, OutcomeDescription, Penalised, PenalisedModel, PenalisedProblem,
        clamp_probability,
    },
    rows::Equations,
    vectorised,
};

use super::{
    data::remove_empty_categories,
    multinomial::{Multinomial, check_no_offset},
    predict::CategoryPredictor,
    scheme::Scheme,
};

impl Multinomial {
    /// The model with a ridge, lasso or elastic-net `penalty`. Every category has its own
    /// coefficients, so the fit does not depend on a baseline category.
    pub fn penalised(self, penalty: ElasticNet) -> Penalised<Self> {
        Penalised::new(self, penalty)
    }
}

/// The multinomial likelihood with one linear predictor for each category.
#[derive(Debug, Clone)]
pub struct SoftmaxLikelihood {
    outcome: Groups,
    weights: Values,
    /// The probabilities at the last evaluation, by category and then by row.
    probabilities: Vec<f64>,
}

impl LinearPredictorLikelihood for SoftmaxLikelihood {
    fn count_predictors(&self) -> usize {
        self.outcome.group_count()
    }

    fn differentiate_rows(&mut self, eta: &[f64]) -> Result<RowDerivatives> {
        check_length("eta", eta.len(), self.probabilities.len())?;
        let mut scores = vec![0.0; eta.len()];
        let log_likelihood = self.compute_scores(eta, &mut scores);
        if !log_likelihood.is_finite() {
            return Err(Error::data("the log-likelihood is not finite at `eta`"));
        }
        let terms = self.probabilities.iter().zip(self.weights.iter().cycle());
        let information = terms.map(|(p, weight)| weight * p * (1.0 - p)).collect();
        Ok(RowDerivatives { log_likelihood, scores, information })
    }

    fn compute_scores(&mut self, eta: &[f64], scores: &mut [f64]) -> f64 {
        let row_count = self.weights.len();
        if [eta.len(), scores.len()] != [self.probabilities.len(); 2] {
            scores.fill(f64::NAN);
            return f64::NAN;
        }
        let mut shifts = vec![f64::NEG_INFINITY; row_count];
        let mut totals = vec![0.0; row_count];
        let weights = &self.weights[..];
        let probabilities = &mut self.probabilities;
        vectorised!({
            for eta in eta.chunks(row_count) {
                for (shift, &eta) in shifts.iter_mut().zip(eta) {
                    *shift = shift.max(eta);
                }
            }
            for (odds, eta) in probabilities.chunks_mut(row_count).zip(eta.chunks(row_count)) {
                let inputs = eta.iter().zip(&shifts);
                for ((odds, total), (eta, shift)) in odds.iter_mut().zip(&mut totals).zip(inputs) {
                    *odds = exp(eta - shift);
                    *total += *odds;
                }
            }
            for (odds, scores) in
                probabilities.chunks_mut(row_count).zip(scores.chunks_mut(row_count))
            {
                let inputs = totals.iter().zip(weights);
                for ((odds, score), (total, weight)) in odds.iter_mut().zip(scores).zip(inputs) {
                    *odds /= total;
                    *score = -weight * *odds;
                }
            }
            for total in &mut totals {
                *total = -ln(*total);
            }
        });
        for (row, &category) in self.outcome.codes().iter().enumerate() {
            let index = category as usize * row_count + row;
            scores[index] += weights[row];
            totals[row] += eta[index] - shifts[row];
        }
        dot(&totals, weights)
    }

    fn build_information_operator(&self) -> InformationOperator<'_> {
        Box::new(|direction, product| {
            let row_count = self.weights.len();
            let mut means = vec![0.0; row_count];
            let categories = self.probabilities.chunks(row_count).zip(direction.chunks(row_count));
            for (probabilities, direction) in categories.clone() {
                for ((mean, p), value) in means.iter_mut().zip(probabilities).zip(direction) {
                    *mean += p * value;
                }
            }
            for ((probabilities, direction), product) in
                categories.zip(product.chunks_mut(row_count))
            {
                let inputs =
                    probabilities.iter().zip(direction).zip(means.iter().zip(&*self.weights));
                for (product, ((p, value), (mean, weight))) in product.iter_mut().zip(inputs) {
                    *product = weight * p * (value - mean);
                }
            }
        })
    }
}

/// An unordered outcome in a penalised fit.
pub struct MultinomialProblem {
    outcome: Groups,
    weights: Vec<f64>,
    warnings: Vec<Warning>,
    description: OutcomeDescription,
}

impl PenalisedModel for Multinomial {
    type Problem = MultinomialProblem;

    fn common_options(&self) -> &FitOptions {
        &self.common
    }

    fn with_common_options(&self, common: FitOptions) -> Self {
        Self { common, ..self.clone() }
    }

    fn prepare_problem(&self, outcome: &Groups, design: &Design) -> Result<MultinomialProblem> {
        check_length("outcome", outcome.codes().len(), design.row_count())?;
        check_no_offset(design)?;
        let (outcome, warning) = remove_empty_categories(outcome)?;
        let style = Style {
            title: format!(
                "Multinomial logistic regression: probability of each {}",
                outcome.name()
            ),
            direction: "The difference between two categories' coefficients is a log odds ratio."
                .to_owned(),
            conventions: vec!["no baseline category".to_owned()],
            equations: outcome.labels().to_vec(),
            ..Style::default()
        };
        let weights = design.compute_total_weights();
        Ok(MultinomialProblem {
            weights: weights.map_or_else(|| vec![1.0; design.row_count()], |w| w.to_vec()),
            warnings: Vec::from_iter(warning),
            description: OutcomeDescription {
                style,
                settings: Vec::new(),
                has_intercept: true,
                categories: Some(outcome.clone()),
                outcome_name: outcome.name().to_owned(),
            },
            outcome,
        })
    }
}

impl PenalisedProblem for MultinomialProblem {
    type Likelihood = SoftmaxLikelihood;
    type Predictor = CategoryPredictor;

    fn description(&self) -> &OutcomeDescription {
        &self.description
    }

    fn warnings(&self) -> &[Warning] {
        &self.warnings
    }

    fn build_likelihood(&self, is_included: &[bool]) -> Result<(SoftmaxLikelihood, f64)> {
        check_length("is_included", is_included.len(), self.weights.len())?;
        let pairs = self.weights.iter().zip(is_included);
        let likelihood = SoftmaxLikelihood {
            outcome: self.outcome.clone(),
            weights: pairs.map(|(weight, &is_included)| weight * f64::from(is_included)).collect(),
            probabilities: vec![0.0; self.outcome.group_count() * self.weights.len()],
        };
        Ok((likelihood, 0.0))
    }

    fn create_held_out_deviance(&self, held_out_rows: &[u32]) -> impl FnMut(&[f64], f64) -> f64 {
        let row_count = self.weights.len();
        let mut odds = Vec::new();
        move |eta, _| {
            let mut deviance = 0.0;
            for row in held_out_rows.iter().map(|&row| row as usize) {
                let observed_eta = eta[self.outcome.codes()[row] as usize * row_count + row];
                odds.clear();
                odds.extend(
                    eta[row..].iter().step_by(row_count).map(|eta| exp(eta - observed_eta)),
                );
                deviance -= 2.0 * self.weights[row] * clamp_probability(1.0 / sum(&odds)).ln();
            }
            deviance
        }
    }

    /// The predictor's coefficients are the log odds against the first category.
    fn build_predictor(&self, estimate: Estimate, design: &Design) -> Result<CategoryPredictor> {
        let width = 1 + design.names().len();
        check_length("estimate", estimate.values.len(), width * self.outcome.group_count())?;
        let (baseline, others) = estimate.values.split_at(width);
        let differences = others.iter().zip(baseline.iter().cycle()).map(|(b, first)| b - first);
        let names = estimate.names.into_iter().skip(width).collect();
        let estimate = Estimate::without_covariance(names, differences.collect());
        Ok(CategoryPredictor {
            categories: self.outcome.labels().to_vec(),
            scheme: Scheme::Baseline(0),
            equations: Equations::from_coefficients(estimate, design),
        })
    }
}
