//! The contrasts and standardised risks of a binary regression.

use clinfit_core::{
    Design, Estimate, Groups, Matrix, Penalty, Regression, Result, Style, Values, Warning,
    WarningKind,
    effects::{
        Effects, MarginalMeans, MarginalVariance, MeanEstimator, MeanInfluence, Measure,
        OutcomeBound, Standardisation,
    },
    kernel::{
        BLOCK_SIZE, Block, add_weighted_cross_product, compute_min_max, map_items,
        split_into_blocks, split_into_chunks,
    },
    rows::{AveragedRows, RowAverage},
    vectorised,
};

use super::{model::LogisticFit, outcome::Binary};
use crate::link::Link;

impl Effects for LogisticFit {
    fn base_regression(&self) -> &Regression {
        &self.regression
    }

    fn build_effect_style(&self) -> Style {
        self.build_style()
    }

    fn list_outcome_bounds(&self) -> Vec<OutcomeBound> {
        self.build_style().counts.as_ref().map_or_else(Vec::new, OutcomeBound::from_counts)
    }

    fn has_infinite_predictor(&self, bound: OutcomeBound) -> bool {
        let link = self.options.link;
        !link.is_bounded() || (link == Link::Log && bound == OutcomeBound::Lower)
    }

    /// Each trial counts as one subject. The default variance is Ye's wherever it is valid.
    fn standardise(&self, standardisation: &Standardisation) -> Result<MarginalMeans> {
        use MarginalVariance::{Delta, Sandwich, Ye};
        standardisation.check_dimensions(&self.regression, false)?;
        let observed = standardisation.observed;
        let supported: &[_] =
            if self.supports_ye(observed) { &[Ye, Sandwich, Delta] } else { &[Sandwich, Delta] };
        let variance = standardisation.resolve_variance(supported)?;
        if let Some(trials) = &self.outcome.trials
            && variance == Sandwich
            && !self.regression.is_robust()
        {
            return self.standardise_trials(trials, standardisation);
        }
        let design = self.regression.design();
        let weights = match (design.compute_total_weights(), &self.outcome.trials) {
            (Some(weights), Some(trials)) => {
                Some(weights.iter().zip(trials.iter()).map(|(w, count)| w * count).collect())
            }
            (weights, trials) => weights.or_else(|| trials.clone()),
        };
        let weights = weights.as_deref();
        let rows =
            AveragedRows { row_count: design.row_count(), weights, has_gradient: variance != Ye };
        let average = |level_design: &Design| {
            let mut equations = self.predictor.equations.bind(level_design, 1)?;
            // A pooled fit's linear predictor is that of one imputation's coefficients.
            if !self.regression.is_pooled() && level_design.offset() == design.offset() {
                equations = equations.with_origin(design, self.get_eta())?;
            }
            self.predictor.average_risk(&equations, rows)
        };
        let averages = standardisation.designs.iter().map(average).collect::<Result<Vec<_>>>()?;
        let is_bounded = self.options.link.is_bounded();
        let warnings =
            Vec::from_iter(is_bounded.then(|| warn_of_invalid_risks(&averages)).flatten());
        let estimate = match variance {
            Ye => self.estimate_by_ye(observed, &averages),
            Sandwich | Delta => {
                let to_influence = |average| MeanInfluence::from_average(average, weights);
                MeanEstimator::new(&self.regression, variance, true)?
                    .combine_means(observed, averages.into_iter().map(to_influence).collect())
            }
        };
        let mut means = MarginalMeans::new(vec![(Measure::Risk, estimate)], variance);
        means.warnings = warnings;
        Ok(means)
    }
}

/// A warning if a link that does not bound the risk predicts one outside `[0, 1]`.
fn warn_of_invalid_risks(averages: &[RowAverage]) -> Option<Warning> {
    let is_valid = |average: &RowAverage| {
        compute_min_max(&average.values).is_some_and(|(min, max)| min >= 0.0 && max <= 1.0)
    };
    let message = "Some of the risks that the marginal means average are outside [0, 1]. Use the \
                   logit link.";
    (!averages.iter().all(is_valid)).then(|| Warning::new(WarningKind::Assumption, message))
}

/// The sums behind Ye's variance. A deviation is a predicted risk minus its mean over all rows.
///
/// Column 0 has the sums of some counts, and column `1 + level` those of the counts times that level's
/// deviation.
struct ArmSums {
    /// The counts are each arm's trials.
    trials: Matrix,
    /// The counts are each arm's events.
    events: Matrix,
    /// The counts are all the trials, times each level's deviation.
    deviations: Matrix,
}

impl LogisticFit {
    /// Whether the residuals sum to 0 in each arm, and the trials are independent and unweighted.
    fn supports_ye(&self, arms: &Groups) -> bool {
        let design = self.regression.design();
        let is_main_effect = |&index: &usize| {
            let (term, columns) = &design.terms()[index];
            let has_baseline = design.has_intercept()
                || term.levels.as_ref().is_some_and(|levels| levels.reference.is_none());
            term.source_columns == [arms.name()]
                && columns.len() + usize::from(design.has_intercept()) >= arms.group_count()
                && has_baseline
        };
        self.options.link == Link::Logit
            && self.options.common.penalty == Penalty::None
            && design.weights().is_none()
            && !self.regression.is_robust()
            && self.regression.terms().iter().any(is_main_effect)
    }

    fn sum_by_arm(&self, arms: &Groups, averages: &[RowAverage]) -> ArmSums {
        let row_count = arms.codes().len();
        let arm_count = averages.len();
        let factors = [self.regression.design().frequencies(), self.outcome.trials.as_ref()];
        let create_sums = || [(); 3].map(|()| Matrix::zeros(arm_count, 1 + arm_count));
        let cost = 10 * arm_count.pow(2) * row_count;
        let partial_sums = map_items(split_into_chunks(row_count, 0), cost, |chunk| {
            let mut sums = create_sums();
            let mut indicators = Block::new(arm_count);
            let mut deviations = Block::new(arm_count);
            let mut terms = Block::new(1 + arm_count);
            for rows in split_into_blocks(chunk) {
                let mut trials = [1.0; BLOCK_SIZE];
                let mut events = [0.0; BLOCK_SIZE];
                for block in [&mut indicators, &mut deviations, &mut terms] {
                    block.resize(rows.len());
                }
                vectorised!({
                    events[..rows.len()].copy_from_slice(&self.outcome.events[rows.clone()]);
                    for (counts, factors) in
                        [(&mut trials, &factors[..]), (&mut events, &factors[..1])]
                    {
                        for factors in factors.iter().flatten() {
                            for (count, factor) in counts.iter_mut().zip(&factors[rows.clone()]) {
                                *count *= factor;
                            }
                        }
                    }
                    terms[0].fill(1.0);
                    for (level, average) in averages.iter().enumerate() {
                        for (indicator, &arm) in
                            indicators[level].iter_mut().zip(&arms.codes()[rows.clone()])
                        {
                            *indicator = f64::from(arm == level as u32);
                        }
                        for (deviation, risk) in
                            deviations[level].iter_mut().zip(&average.values[rows.clone()])
                        {
                            *deviation = risk - average.mean;
                        }
                        terms[1 + level].copy_from_slice(&deviations[level]);
                    }
                });
                let inputs =
                    [(&indicators, &trials), (&indicators, &events), (&deviations, &trials)];
                for (sums, (left, counts)) in sums.iter_mut().zip(inputs) {
                    add_weighted_cross_product(left, &counts[..rows.len()], &terms, sums);
                }
            }
            sums
        });
        let mut totals = create_sums();
        for (index, sums) in partial_sums.iter().flat_map(|sums| sums.iter().enumerate()) {
            totals[index].add_scaled(1.0, sums);
        }
        let [trials, events, deviations] = totals;
        ArmSums { trials, events, deviations }
    }

    /// The means of `averages`, with the covariance of Ye, Bannick, Yi and Shao (2023).
    fn estimate_by_ye(&self, arms: &Groups, averages: &[RowAverage]) -> Estimate {
        let sums = self.sum_by_arm(arms, averages);
        let arm_count = averages.len();
        let trial_count: f64 = sums.trials.get_column_unchecked(0).iter().sum();
        let get_risk = |arm: usize| sums.events[(arm, 0)] / sums.trials[(arm, 0)];
        // The covariance within `arm` of the outcome and the risk predicted at `level`.
        let compute_covariance = |arm: usize, level: usize| {
            (sums.events[(arm, 1 + level)] - get_risk(arm) * sums.trials[(arm, 1 + level)])
                / (sums.trials[(arm, 0)] - 1.0)
        };
        let covariance = Matrix::from_fn(arm_count, arm_count, |a, b| {
            let excess = compute_covariance(a, b) + compute_covariance(b, a)
                - sums.deviations[(a, 1 + b)] / (trial_count - 1.0);
            if a != b {
                return excess / trial_count;
            }
            let arm_size = sums.trials[(a, 0)];
            let outcome_variance = get_risk(a) * (1.0 - get_risk(a)) * arm_size / (arm_size - 1.0);
            excess / trial_count + (outcome_variance - excess) / arm_size
        });
        let means = averages.iter().map(|average| average.mean).collect();
        Estimate::new(arms.labels().to_vec(), means, covariance)
    }

    /// Refits with one row for each row's events and one for its failures, so that the independent
    /// units of the sandwich are the `trials` and not the rows.
    fn standardise_trials(
        &self,
        trials: &Values,
        standardisation: &Standardisation,
    ) -> Result<MarginalMeans> {
        let design = self.regression.design();
        let mut rows = Vec::new();
        let mut outcomes = Vec::new();
        let mut frequencies = Vec::new();
        for (row, (&events, trial_count)) in
            self.outcome.events.iter().zip(trials.iter()).enumerate()
        {
            for (is_event, count) in [(true, events), (false, trial_count - events)] {
                if count > 0.0 {
                    rows.push(row as u32);
                    outcomes.push(is_event);
                    frequencies
                        .push(count * design.frequencies().map_or(1.0, |counts| counts[row]));
                }
            }
        }
        let expand = |design: &Design| {
            design.select_terms_unchecked(self.regression.terms()).select_rows_unchecked(&rows)
        };
        let mut options = self.options.clone();
        options.common.selection = None;
        options.common.per.clear();
        let fit = options
            .fit(&Binary::from_bools(outcomes), &expand(design).with_frequencies(frequencies)?)?;
        let observed = standardisation.observed.select_rows_unchecked(&rows);
        let designs = Vec::from_iter(standardisation.designs.iter().map(expand));
        let mut expanded = Standardisation::new(&observed, &designs);
        expanded.variance = Some(MarginalVariance::Sandwich);
        fit.standardise(&expanded)
    }
}
