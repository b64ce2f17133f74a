//! A log-likelihood as a function of one linear predictor, independent of any covariates.

use crate::{
    data::Design,
    error::{Error, Result, check_length},
    kernel::{Block, Values, add_compensated, split_into_blocks, weighted_sum},
    rows::{Family, RowTerms},
    vectorised,
};

/// A log-likelihood and its derivatives by each row's linear predictor, with the rows' weights.
#[derive(Debug, Clone, PartialEq)]
pub struct RowDerivatives {
    /// The log-likelihood of all rows.
    pub log_likelihood: f64,
    /// The first derivative for each row.
    pub scores: Vec<f64>,
    /// Minus the second derivative for each row, or its expectation if the family uses that. For a
    /// partial likelihood, this is the diagonal of a matrix that is not diagonal.
    pub information: Vec<f64>,
}

/// Writes the product of an information matrix and its first argument to its second. Both have the
/// length of the linear predictor.
pub type InformationOperator<'a> = Box<dyn Fn(&[f64], &mut [f64]) + Sync + 'a>;

/// A log-likelihood that depends on the coefficients only through a linear predictor.
pub trait LinearPredictorLikelihood {
    /// The number of linear predictors. If there are several, `eta` and its derivatives hold all the
    /// rows of each in turn.
    fn count_predictors(&self) -> usize {
        1
    }

    /// Evaluates it at `eta`, which has one value for each row, in input order, and includes any
    /// intercept and offset.
    ///
    /// # Errors
    /// If `eta` lacks a row, or has a value that is not finite.
    fn differentiate_rows(&mut self, eta: &[f64]) -> Result<RowDerivatives>;

    /// Returns the log-likelihood at `eta`, and writes its derivative for each row to `scores`. The
    /// results are not finite if a length is wrong or the likelihood cannot be evaluated.
    fn compute_scores(&mut self, eta: &[f64], scores: &mut [f64]) -> f64;

    /// Minus the matrix of second derivatives by `eta`, at the last evaluation.
    fn build_information_operator(&self) -> InformationOperator<'_>;
}

/// The likelihood of a [`Family`] of one predictor, with the weights of a design.
#[derive(Debug, Clone)]
pub struct FamilyLikelihood<F> {
    family: F,
    weights: Option<Values>,
    /// Each row's weighted information at the last evaluation.
    information: Vec<f64>,
}

impl<F: Family> FamilyLikelihood<F> {
    /// The likelihood of `family`, which must have an outcome for each row of `design`.
    ///
    /// # Errors
    /// If `family` has several predictors.
    pub fn new(family: F, design: &Design) -> Result<Self> {
        if family.pairs() != [(0, 0)] {
            return Err(Error::option("`family` must have exactly one linear predictor"));
        }
        let information = vec![0.0; design.row_count()];
        Ok(Self { family, weights: design.compute_total_weights(), information })
    }
}

impl<F: Family> LinearPredictorLikelihood for FamilyLikelihood<F> {
    fn differentiate_rows(&mut self, eta: &[f64]) -> Result<RowDerivatives> {
        check_length("eta", eta.len(), self.information.len())?;
        if let Some(row) = eta.iter().position(|value| !value.is_finite()) {
            return Err(Error::data(format!("`eta` must be finite, got {}", eta[row])).at_row(row));
        }
        let mut scores = vec![0.0; eta.len()];
        let log_likelihood = self.compute_scores(eta, &mut scores);
        Ok(RowDerivatives { log_likelihood, scores, information: self.information.clone() })
    }

    fn compute_scores(&mut self, eta: &[f64], scores: &mut [f64]) -> f64 {
        if [eta.len(), scores.len()] != [self.information.len(); 2] {
            scores.fill(f64::NAN);
            return f64::NAN;
        }
        let mut block = Block::new(1);
        let mut terms = RowTerms::new(1, 1, self.family.count_scratch_columns());
        let mut log_likelihood = [0.0; 2];
        for rows in split_into_blocks(0..eta.len()) {
            block.resize(rows.len());
            block[0].copy_from_slice(&eta[rows.clone()]);
            terms.resize(rows.len());
            self.family.evaluate(rows.clone(), &block, &mut terms);
            if let Some(weights) = &self.weights {
                for column in [&mut terms.value, &mut terms.score, &mut terms.information] {
                    let pairs = column[0].iter_mut().zip(&weights[rows.clone()]);
                    // A row of weight 0 is excluded even if its term is infinite.
                    vectorised!(for (value, &weight) in pairs {
                        *value = if weight == 0.0 { 0.0 } else { weight * *value };
                    });
                }
            }
            add_compensated(&mut log_likelihood, weighted_sum(&terms.value[0], None));
            scores[rows.clone()].copy_from_slice(&terms.score[0]);
            self.information[rows].copy_from_slice(&terms.information[0]);
        }
        let [total, rounding_error] = log_likelihood;
        if total.is_finite() { total + rounding_error } else { total }
    }

    fn build_information_operator(&self) -> InformationOperator<'_> {
        Box::new(|direction, product| {
            let terms = direction.iter().zip(&self.information);
            vectorised!(for (product, (value, information)) in product.iter_mut().zip(terms) {
                *product = value * information;
            });
        })
    }
}
