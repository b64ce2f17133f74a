//! The measures of given predictions of a binary outcome.

use clinfit_core::ErrorKind;
use clinfit_logit::{Binary, BinaryScorer, Design, Measure};
use clinfit_testing::{assert_close, assert_error_kind, create_rng, draw_uniforms};

fn list_measures(outcome: &Binary, design: &Design, risks: &[f64]) -> [Measure; 5] {
    let scorer = BinaryScorer::from_risks(outcome, design, risks).unwrap();
    [
        scorer.compute_auc(),
        scorer.compute_brier_score(),
        scorer.estimate_calibration_intercept().unwrap(),
        scorer.estimate_calibration_slope().unwrap(),
        scorer.compute_observed_expected(),
    ]
}

#[test]
fn counts_equal_one_row_for_each_trial() {
    let risks = [0.2, 0.35, 0.5, 0.6, 0.9];
    let events = [1, 0, 3, 4, 0];
    let failures = [5, 3, 2, 1, 0];
    let counts = Binary::from_integer_counts(events, failures).unwrap();
    let design = Design::new(5).with_frequencies([2.0; 5]).unwrap();
    let mut trials = Vec::new();
    for row in (0..5).rev() {
        trials.extend(vec![(true, risks[row]); 2 * events[row]]);
        trials.extend(vec![(false, risks[row]); 2 * failures[row]]);
    }
    let (trial_events, trial_risks): (Vec<bool>, Vec<f64>) = trials.into_iter().unzip();
    let expected = list_measures(&Binary::from_bools(trial_events), &Design::new(38), &trial_risks);
    for (actual, expected) in list_measures(&counts, &design, &risks).iter().zip(expected) {
        assert_close(actual.estimate, expected.estimate, 1e-9);
        assert_close(actual.std_error, expected.std_error, 1e-9);
    }
}

#[test]
fn standard_errors_match_derivatives_by_each_weight() {
    const STEP: f64 = 1e-4;
    let mut rng = create_rng(1);
    let [risks, uniforms, weights] = [0; 3].map(|_| draw_uniforms(&mut rng, 40));
    let outcome = Binary::from_bools(uniforms.iter().zip(&risks).map(|(u, risk)| u < risk));
    let measure_perturbed = |row: usize, step: f64| {
        let mut weights = weights.clone();
        weights[row] *= step.exp();
        let design = Design::new(40).with_weights(weights).unwrap();
        let mut measures = list_measures(&outcome, &design, &risks);
        measures[4].estimate = measures[4].estimate.ln();
        measures
    };
    let mut variances = [0.0; 5];
    for row in 0..40 {
        let [above, below] = [STEP, -STEP].map(|step| measure_perturbed(row, step));
        for (k, variance) in variances.iter_mut().enumerate() {
            *variance += ((above[k].estimate - below[k].estimate) / (2.0 * STEP)).powi(2);
        }
    }
    for (measure, variance) in measure_perturbed(0, 0.0).iter().zip(variances) {
        assert_close(measure.std_error, variance.sqrt(), 1e-6);
    }
}

#[test]
fn reversed_predictions_score_below_one_half() {
    let outcome = Binary::new([0.0, 0.0, 1.0, 0.0, 1.0]).unwrap();
    let [auc, _, _, slope, _] =
        list_measures(&outcome, &Design::new(5), &[0.9, 0.7, 0.5, 0.3, 0.1]);
    assert_close(auc.estimate, 1.0 / 6.0, 1e-12);
    assert!(slope.estimate < 0.0);
}

#[test]
fn withholds_what_the_predictions_cannot_give() {
    let outcome = Binary::new([0.0, 1.0, 0.0, 1.0]).unwrap();
    let create_scorer = |risks: &[f64]| BinaryScorer::from_risks(&outcome, &Design::new(4), risks);
    assert_error_kind(create_scorer(&[0.5, 1.2, 0.5, 0.5]), ErrorKind::Data);
    assert_error_kind(create_scorer(&[0.5]), ErrorKind::Data);
    let constant = create_scorer(&[0.3; 4]).unwrap();
    assert_eq!(constant.compute_auc().estimate, 0.5);
    assert_error_kind(constant.estimate_calibration_slope(), ErrorKind::Data);
    let certain = create_scorer(&[0.0, 0.6, 0.4, 1.0]).unwrap();
    assert_error_kind(certain.estimate_calibration_intercept(), ErrorKind::Data);
    assert!(certain.compute_auc().compute_interval(0.95).unwrap().low.is_nan());
}
