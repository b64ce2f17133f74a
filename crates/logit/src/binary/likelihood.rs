//! The binomial log-likelihood and its derivatives with respect to the linear predictor.

use std::{any::Any, ops::Range};

use clinfit_core::{
    kernel::{BLOCK_SIZE, Block},
    rows::{Family, RowQuery, RowTerms},
};

use super::outcome::Binary;
use crate::{
    link::{Information, Link, TailTerms, specialise_link},
    partition::{Query, QueryKind},
};

/// The binomial [`Family`] of an outcome.
#[derive(Clone)]
#[allow(unreachable_pub, reason = "it is in an associated type of a public trait")]
pub struct Binomial {
    pub(crate) outcome: Binary,
    pub(crate) link: Link,
    pub(crate) information: Information,
}

impl Binomial {
    /// Writes the terms of `rows` to `out`. With `SCORES_ONLY`, the log-likelihood and information
    /// are 0, so the compiler eliminates the logarithm.
    fn fill_row_terms<const SCORES_ONLY: bool>(
        &self,
        rows: Range<usize>,
        eta: &Block,
        out: &mut RowTerms,
    ) {
        let ones = [1.0; BLOCK_SIZE];
        let trials = self.outcome.trials.as_ref().map_or(&ones[..], |trials| &trials[rows.clone()]);
        let inputs = eta[0].iter().zip(&self.outcome.events[rows]).zip(trials);
        let outputs = out.value[0].iter_mut().zip(&mut out.score[0]).zip(&mut out.information[0]);
        let information_kind = self.information;
        specialise_link!(link = self.link, {
            let block = link.prepare_block(&eta[0], !SCORES_ONLY);
            for ((((value, score), information), ((&eta, &events), trials)), odds) in
                outputs.zip(inputs).zip(block.iter_rows())
            {
                let terms =
                    link.compute_row_terms(eta, odds, events, trials - events, information_kind);
                *score = terms.score;
                *value = if SCORES_ONLY { 0.0 } else { terms.log_likelihood };
                *information = if SCORES_ONLY { 0.0 } else { terms.information };
            }
        });
    }
}

impl Family for Binomial {
    fn wrap_query(&self, query: RowQuery) -> Option<Box<dyn Any>> {
        Some(Box::new(Query(QueryKind::Binomial(self.link, self.information, query))))
    }

    fn pairs(&self) -> Vec<(usize, usize)> {
        vec![(0, 0)]
    }

    fn evaluate(&self, rows: Range<usize>, eta: &Block, out: &mut RowTerms) {
        self.fill_row_terms::<false>(rows, eta, out);
    }

    fn evaluate_scores(&self, rows: Range<usize>, eta: &Block, out: &mut RowTerms) {
        self.fill_row_terms::<true>(rows, eta, out);
    }

    fn is_information_observed(&self) -> bool {
        self.link == Link::Logit || self.information == Information::Observed
    }

    fn accepts_strata(&self) -> bool {
        self.link == Link::Logit
    }

    fn compute_information_slopes(&self, eta: &[f64]) -> Option<Vec<f64>> {
        if self.link != Link::Logit && self.information == Information::Observed {
            return None;
        }
        let mut slopes = eta.to_vec();
        specialise_link!(
            link = self.link,
            for slope in &mut slopes {
                let TailTerms { event, failure } = link.compute_tail_terms(*slope);
                *slope = event.rate * failure.curvature - failure.rate * event.curvature;
            }
        );
        if let Some(trials) = &self.outcome.trials {
            for (slope, trial_count) in slopes.iter_mut().zip(trials.iter()) {
                *slope *= trial_count;
            }
        }
        Some(slopes)
    }
}
