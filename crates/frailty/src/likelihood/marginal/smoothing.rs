//! The smoothing of a spline baseline, by approximate leave-one-out cross-validation
//! (O'Sullivan, 1988; Rondeau, Commenges and Joly, 2003).

use clinfit_core::ConvergenceCriterion;

use super::model::MarginalLikelihood;

/// The grid of the smoothing, as powers of ten times the value at which the penalty and the events
/// give equal information. The largest makes the hazard linear.
const MAX_EXPONENT: i32 = 8;
const MIN_EXPONENT: i32 = -3;
/// The number of times that the spacing around the best value is halved.
const REFINEMENT_COUNT: i32 = 5;
/// A smaller smoothing must improve the criterion by this much, so rounding error selects nothing.
const MIN_IMPROVEMENT: f64 = 1e-4;

/// The fit at one smoothing.
struct Candidate {
    exponent: f64,
    /// The effective number of parameters minus the log-likelihood.
    criterion: f64,
    parameters: Vec<f64>,
}

impl MarginalLikelihood {
    /// Sets the smoothing that minimises the criterion at `theta`, and returns the parameters there.
    pub(super) fn select_smoothing(&mut self, theta: f64, start: &[f64]) -> Option<Vec<f64>> {
        let reference = self.compute_reference_smoothing(&start[self.coefficient_count()..])?;
        let mut evaluate = |exponent: f64, start: &[f64]| {
            self.roughness.as_mut()?.smoothing = reference * 10_f64.powf(exponent);
            let mode = self.find_mode(theta, start.to_vec(), ConvergenceCriterion::Full)?;
            let criterion = mode.count_effective_parameters()? - mode.log_likelihood();
            Some(Candidate { exponent, criterion, parameters: mode.parameters })
        };
        let is_better = |candidate: &Candidate, best: &Candidate| {
            candidate.criterion < best.criterion - MIN_IMPROVEMENT
        };
        let mut latest = start.to_vec();
        let mut best: Option<Candidate> = None;
        for exponent in (MIN_EXPONENT..=MAX_EXPONENT).rev() {
            let Some(candidate) = evaluate(f64::from(exponent), &latest) else { continue };
            latest.clone_from(&candidate.parameters);
            if best.as_ref().is_none_or(|best| is_better(&candidate, best)) {
                best = Some(candidate);
            }
        }
        let mut best = best?;
        for halving_count in 1..=REFINEMENT_COUNT {
            let spacing = 0.5_f64.powi(halving_count);
            for exponent in [best.exponent + spacing, best.exponent - spacing] {
                let candidate = evaluate(exponent, &best.parameters);
                best = candidate.filter(|candidate| is_better(candidate, &best)).unwrap_or(best);
            }
        }
        self.roughness.as_mut()?.smoothing = reference * 10_f64.powf(best.exponent);
        Some(best.parameters)
    }

    /// The smoothing at which the trace of the penalty's Hessian is the number of events, with each
    /// stratum's coefficients in units of their mean.
    fn compute_reference_smoothing(&self, spline_coefficients: &[f64]) -> Option<f64> {
        let roots = &self.roughness.as_ref()?.roots;
        let mut trace = 0.0;
        for (root, range) in roots.iter().zip(self.baseline.list_ranges()) {
            let mean = spline_coefficients[range.clone()].iter().sum::<f64>() / range.len() as f64;
            let entries = (0..root.row_count()).flat_map(|i| root.row(i));
            trace += 2.0 * entries.map(|entry| (entry * mean).powi(2)).sum::<f64>();
        }
        Some(self.event_counts().iter().sum::<f64>() / trace)
    }
}
