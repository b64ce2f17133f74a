//! The measures of given predictions, against their definitions and numerical derivatives.

use clinfit_core::{ErrorKind, Groups, OptionName};
use clinfit_survival::{CompetingRisks, Design, Measure, Surv, SurvivalScorer};
use clinfit_testing::{
    assert_close, assert_data_error, assert_error_kind, assert_has_hint, create_rng, draw_uniforms,
};

const HORIZON: f64 = 6.0;

/// Simulated rows with many tied times and risks.
#[derive(Clone)]
struct Sample {
    times: Vec<f64>,
    /// 0 for censoring, 1 for the event and 2 for a competing cause.
    causes: Vec<u32>,
    risks: Vec<f64>,
}

impl Sample {
    fn simulate(seed: u64, cause_count: u32) -> Self {
        let mut rng = create_rng(seed);
        let mut draw_integers = |count: f64| {
            Vec::from_iter(draw_uniforms(&mut rng, 60).iter().map(|u| (count * u).floor()))
        };
        let risks = Vec::from_iter(draw_integers(12.0).iter().map(|rank| 0.105 + 0.06 * rank));
        let noise = draw_integers(8.0);
        let times = risks.iter().zip(noise).map(|(risk, noise)| (noise + 4.0 - 4.0 * risk).ceil());
        let causes =
            draw_integers(f64::from(cause_count + 1)).into_iter().map(|cause| cause as u32);
        Self { times: times.collect(), causes: causes.collect(), risks }
    }

    fn select_rows(&self, rows: &[usize]) -> Self {
        Self {
            times: rows.iter().map(|&row| self.times[row]).collect(),
            causes: rows.iter().map(|&row| self.causes[row]).collect(),
            risks: rows.iter().map(|&row| self.risks[row]).collect(),
        }
    }

    fn create_scorer(&self, design: &Design) -> SurvivalScorer {
        let status = Groups::new("status", &self.causes);
        let outcome = CompetingRisks::right(self.times.clone(), &status, "1", &["0"]).unwrap();
        SurvivalScorer::from_competing_risks(&outcome, design).unwrap()
    }

    /// The AUC, Uno's concordance, the Brier score, observed over expected, then any others.
    fn compute_measures(&self, design: &Design) -> Vec<Measure> {
        let scorer = self.create_scorer(design);
        let horizon = scorer.score_risks(HORIZON, &self.risks).unwrap();
        let mut measures = vec![
            horizon.compute_auc(),
            horizon.compute_uno_c(),
            horizon.compute_brier_score(),
            horizon.compute_observed_expected(),
        ];
        if !scorer.has_competing_causes() {
            measures.push(scorer.compute_harrell_c(&self.risks).unwrap());
            measures.push(scorer.compute_calibration_intercept(HORIZON, &self.risks).unwrap());
        }
        measures
    }

    /// The reverse Kaplan-Meier curve just before `time`, with failures before tied censorings.
    fn compute_uncensored_probability(&self, time: f64) -> f64 {
        let rows = || self.times.iter().zip(&self.causes);
        let compute_factor = |step: u32| {
            let step = f64::from(step);
            let later_count = rows().filter(|&(&time, _)| time > step).count() as f64;
            let censored_count = rows().filter(|&(&t, &cause)| t == step && cause == 0).count();
            later_count / (later_count + censored_count as f64)
        };
        (0..time as u32).map(compute_factor).product()
    }

    /// The weighted fraction of pairs in which the case has the higher risk.
    fn sum_pairs(&self, weigh_control: impl Fn(usize, usize) -> f64) -> f64 {
        let mut sums = [0.0; 2];
        for case in (0..60).filter(|&row| self.causes[row] == 1 && self.times[row] <= HORIZON) {
            for control in 0..60 {
                let weight = weigh_control(case, control)
                    / self.compute_uncensored_probability(self.times[case]);
                let difference = self.risks[case] - self.risks[control];
                sums[0] +=
                    weight * if difference == 0.0 { 0.5 } else { f64::from(difference > 0.0) };
                sums[1] += weight;
            }
        }
        sums[0] / sums[1]
    }
}

#[test]
fn matches_the_sums_over_all_pairs() {
    for (seed, cause_count) in [(1, 1), (2, 1), (3, 2), (4, 2)] {
        let sample = Sample::simulate(seed, cause_count);
        let Sample { times, causes, .. } = &sample;
        let compute_weight = |time: f64| sample.compute_uncensored_probability(time).recip();
        let expected_auc = sample.sum_pairs(|_, control| match causes[control] {
            _ if times[control] > HORIZON => compute_weight(HORIZON + 1.0),
            2 => compute_weight(times[control]),
            _ => 0.0,
        });
        let expected_uno_c = sample.sum_pairs(|case, control| match causes[control] {
            _ if times[control] > times[case] => compute_weight(times[case]),
            0 if times[control] == times[case] => compute_weight(times[case]),
            2 => compute_weight(times[control]),
            _ => 0.0,
        });
        let measures = sample.compute_measures(&Design::new(60));
        assert_close(measures[0].estimate, expected_auc, 1e-12);
        assert_close(measures[1].estimate, expected_uno_c, 1e-12);
    }
}

#[test]
fn standard_errors_match_derivatives_by_the_weight_of_each_cluster() {
    const STEP: f64 = 1e-6;
    for (seed, cause_count) in [(5, 1), (6, 2)] {
        let sample = Sample::simulate(seed, cause_count);
        let other = Sample { risks: Sample::simulate(9, 1).risks, ..sample.clone() };
        let weights = draw_uniforms(&mut create_rng(seed), 60);
        let build_design = |perturbed_cluster: usize, step: f64| {
            let weights = weights.iter().enumerate().map(|(row, weight)| {
                (0.5 + weight) * if row / 2 == perturbed_cluster { step.exp() } else { 1.0 }
            });
            let design = Design::new(60).with_weights(Vec::from_iter(weights)).unwrap();
            design.with_clusters(Groups::new("pair", (0..60).map(|row| row / 2))).unwrap()
        };
        // Each estimate, on the scale of its error, then its difference from the other model's.
        let list_statistics = |design: &Design| {
            let pairs =
                sample.compute_measures(design).into_iter().zip(other.compute_measures(design));
            let statistics = pairs.enumerate().flat_map(|(index, (own, other))| {
                let difference = own.compute_difference(&other).unwrap();
                let estimate = if index == 3 { own.estimate.ln() } else { own.estimate };
                [(estimate, own.std_error), (difference.estimate, difference.std_error)]
            });
            Vec::from_iter(statistics)
        };
        let actual = list_statistics(&build_design(0, 0.0));
        let mut variances = vec![0.0; actual.len()];
        for cluster in 0..30 {
            let [above, below] =
                [STEP, -STEP].map(|step| list_statistics(&build_design(cluster, step)));
            for (index, variance) in variances.iter_mut().enumerate() {
                *variance += ((above[index].0 - below[index].0) / (2.0 * STEP)).powi(2);
            }
        }
        for ((_, std_error), variance) in actual.into_iter().zip(variances) {
            assert_close(std_error, (variance * 30.0 / 29.0).sqrt(), 1e-7);
        }
    }
}

#[test]
fn frequencies_equal_repeated_rows_in_any_order() {
    for cause_count in [1, 2] {
        let sample = Sample::simulate(7, cause_count);
        let frequencies = Vec::from_iter((0..60).map(|row| f64::from(row % 4)));
        let rows = Vec::from_iter((0..60).rev().flat_map(|row| vec![row; row % 4]));
        let repeated = sample.select_rows(&rows);
        let designs = [Design::new(60).with_frequencies(frequencies).unwrap(), Design::new(90)];
        let expected_measures = repeated.compute_measures(&designs[1]);
        for (actual, expected) in sample.compute_measures(&designs[0]).iter().zip(expected_measures)
        {
            assert_close(actual.estimate, expected.estimate, 1e-12);
            assert_close(actual.std_error, expected.std_error, 1e-12);
        }
        let [actual, expected] =
            [(&sample, &designs[0]), (&repeated, &designs[1])].map(|(sample, design)| {
                let scorer = sample.create_scorer(design);
                let horizon = scorer.score_risks(HORIZON, &sample.risks).unwrap();
                let curve = horizon.compute_calibration_curve(0.95).unwrap().unwrap();
                let observed = curve.smooth.iter().chain(&curve.groups).map(|point| point.observed);
                let benefits = horizon.compute_net_benefit().into_iter().map(|point| point.model);
                Vec::from_iter(observed.chain(benefits.filter(|benefit| !benefit.is_nan())))
            });
        assert_eq!(actual.len(), expected.len());
        for (actual, expected) in actual.into_iter().zip(expected) {
            assert_close(actual, expected, 1e-10);
        }
    }
}

#[test]
fn reversed_predictions_score_below_one_half() {
    let sample = Sample::simulate(8, 1);
    let risks = sample.risks.iter().map(|risk| 1.0 - risk).collect();
    let reversed = Sample { risks, ..sample.clone() }.compute_measures(&Design::new(60));
    let forward = sample.compute_measures(&Design::new(60));
    for index in [0, 1, 4] {
        assert!(reversed[index].estimate < 0.5);
        assert_close(reversed[index].estimate, 1.0 - forward[index].estimate, 1e-12);
    }
}

#[test]
fn net_benefit_is_unknown_where_follow_up_of_the_treated_ends_early() {
    let outcome = Surv::right([1.0, 2.0, 3.0, 9.0], [1.0, 0.0, 1.0, 0.0]).unwrap();
    let scorer = SurvivalScorer::new(&outcome, &Design::new(4)).unwrap();
    let curve = scorer.score_risks(5.0, &[0.8, 0.6, 0.4, 0.2]).unwrap().compute_net_benefit();
    // The Kaplan-Meier risk of all rows is 1 - (3/4)(1/2), and that of the first three is 1.
    assert_close(curve[19].model, 0.625 - 0.375 * 0.25, 1e-12);
    assert_close(curve[39].model, 0.75, 1e-12);
    assert!(curve[59].model.is_nan());
    assert_close(curve[79].model, 0.25, 1e-12);
    assert_eq!(curve[80].model, 0.0);
}

#[test]
fn rejects_invalid_times_risks_and_delayed_entry() {
    let design = Design::new(3);
    let outcome = Surv::right([2.0, 4.0, 6.0], [1.0, 1.0, 0.0]).unwrap();
    let scorer = SurvivalScorer::new(&outcome, &design).unwrap();
    for time in [1.0, 6.5] {
        let error = assert_error_kind(scorer.score_risks(time, &[0.5; 3]), ErrorKind::Option);
        assert_has_hint(&error, OptionName::Times);
    }
    assert!(scorer.score_risks(6.0, &[0.5; 3]).unwrap().compute_auc().estimate.is_nan());
    for risks in [&[0.5, 1.5, 0.5][..], &[0.5, f64::NAN, 0.5], &[0.5]] {
        assert_error_kind(scorer.score_risks(3.0, risks), ErrorKind::Data);
    }
    let outcome = Surv::start_stop([0.0, 1.0, 0.0], [2.0, 4.0, 6.0], [1.0, 1.0, 0.0]).unwrap();
    let scorer = SurvivalScorer::new(&outcome, &design).unwrap();
    assert_eq!(scorer.compute_harrell_c(&[3.0, 2.0, 1.0]).unwrap().estimate, 1.0);
    assert_data_error(scorer.score_risks(3.0, &[0.5; 3]), "start", &[1], "from time 0");
}
