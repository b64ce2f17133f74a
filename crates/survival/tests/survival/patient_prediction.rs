//! Predictions for one patient by name, against closed forms and explicit designs.

use clinfit_survival::{
    Cox, CoxPredictor, Design, Groups, Parametric, Patient, Surv, Ties, TimeDistribution,
};
use clinfit_testing::assert_close;

/// The six rows of `cox_closed_form`: a hazard ratio of 3, and a baseline of 1/3 at time 2.
fn fit_six_rows() -> CoxPredictor {
    let outcome = Surv::right_from_iter([1, 1, 2, 3, 3, 4], [1, 1, 1, 0, 0, 1]).unwrap();
    let arm =
        Groups::new("arm", ["exposed", "exposed", "control", "exposed", "control", "control"]);
    let design = Design::new(6).with_factor(&arm, 0).unwrap();
    Cox::new().ties(Ties::Breslow).fit(&outcome, &design).unwrap().predictor().unwrap()
}

#[test]
fn predicts_each_level_from_deserialised_cox_predictor() {
    let json = serde_json::to_string(&fit_six_rows()).unwrap();
    let predictor: CoxPredictor = serde_json::from_str(&json).unwrap();
    for (label, expected_hazard) in [("control", 1.0 / 3.0), ("exposed", 1.0)] {
        let patient = Patient::new().with_level("arm", label);
        let prediction = predictor.predict_patient(&patient, 2.5, 0.95).unwrap();
        assert_close(prediction.survival, f64::exp(-expected_hazard), 1e-10);
    }
}

#[test]
fn rejects_missing_covariate_and_unknown_label() {
    let mut predictor = fit_six_rows();
    let misspelt = Patient::new().with_level("arm", "Exposed");
    for patient in [&Patient::new(), &Patient::new().with_value("arm", 1), &misspelt] {
        assert_eq!(
            predictor.predict_patient(patient, 1.0, 0.95).unwrap_err().column(),
            Some("arm")
        );
    }
    predictor.schema = Default::default();
    assert_eq!(predictor.predict_patient(&misspelt, 1.0, 0.95).unwrap_err().column(), Some("arm"));
}

#[test]
fn predicts_exponential_survival_and_median() {
    // Two events in 10 months in arm `a`, and two in 30 months in arm `b`.
    let outcome = Surv::right_from_iter([4, 6, 9, 11, 10], [1, 1, 1, 1, 0]).unwrap();
    let design =
        Design::new(5).with_factor(&Groups::new("arm", ["a", "a", "b", "b", "b"]), 0).unwrap();
    let fit = Parametric::new()
        .distribution(TimeDistribution::Exponential)
        .fit(&outcome, &design)
        .unwrap();
    for (label, mean) in [("a", 5.0), ("b", 15.0)] {
        let patient = Patient::new().with_level("arm", label);
        let prediction = fit.predictor().predict_patient(&patient, 3.0, 0.95).unwrap();
        assert_close(prediction.survival, f64::exp(-3.0 / mean), 1e-9);
        let median = fit.predictor().predict_patient_quantile(&patient, 0.5, 0.95).unwrap();
        assert_close(median.time, mean * 2f64.ln(), 1e-9);
    }
    assert!(
        fit.predictor().predict_patient(&Patient::new().with_level("arm", "c"), 3.0, 0.95).is_err()
    );
}

#[test]
fn matches_explicit_design_with_interaction_offset_and_stratum() {
    let age = Vec::from_iter((0..60).map(|row| f64::from(40 + row * 11 % 31)));
    let clinic = Groups::new("clinic", (0..60).map(|row| ["09:00", "14:00"][row % 2]));
    let interaction = Vec::from_iter((0..60).map(|row| age[row] * (row % 2) as f64));
    let design =
        Design::from_columns([("age", &age), ("clinic[14:00]:age", &interaction)]).unwrap();
    let design = design.with_factor(&clinic, 0).unwrap().with_offset([0.5; 60]).unwrap();
    let outcome = Surv::right_from_iter((0..60).map(|row| 1 + row * 7 % 23), [true; 60]).unwrap();
    let without_offset = Patient::new().with_value("age", age[1]).with_level("clinic", "14:00");
    let patient = without_offset.clone().with_offset(0.5);

    let weibull = Parametric::new().fit(&outcome, &design).unwrap();
    let expected = weibull.predictor().predict(&design, &[9.0], 0.9).unwrap()[1][0];
    assert_eq!(weibull.predictor().predict_patient(&patient, 9.0, 0.9).unwrap(), expected);
    assert!(weibull.predictor().predict_patient(&without_offset, 9.0, 0.9).is_err());

    let outcome = outcome.with_strata(Groups::new("site", (0..60).map(|row| row % 3))).unwrap();
    let cox = Cox::new().fit(&outcome, &design).unwrap().predictor().unwrap();
    let expected = cox.predict(&design, outcome.strata(), &[9.0], 0.9).unwrap()[1][0];
    assert!(cox.predict_patient(&patient, 9.0, 0.9).is_err());
    assert_eq!(cox.predict_patient(&patient.with_stratum(1), 9.0, 0.9).unwrap(), expected);
}

#[test]
fn patient_prediction_derives_spline_and_interaction_columns() {
    let build_design = |age: Vec<f64>, dose: Vec<f64>| {
        let design = Design::from_columns([("dose", dose)])?;
        design.with_spline("age", age, &[45.0, 60.0, 75.0])?.with_interaction("age", "dose")
    };
    let age = Vec::from_iter((0..60).map(|row| 40.0 + f64::from(row * 7 % 41)));
    let dose = Vec::from_iter((0..60).map(|row| f64::from(row % 3)));
    let outcome = Surv::right_from_iter(1..=60, (0..60).map(|row| row % 4 != 0)).unwrap();
    let predictor =
        Cox::new().fit(&outcome, &build_design(age, dose).unwrap()).unwrap().predictor().unwrap();
    let expected =
        predictor.predict(&build_design(vec![63.0], vec![2.0]).unwrap(), None, &[20.0], 0.95);
    let patient = Patient::new().with_value("age", 63).with_value("dose", 2);
    assert_eq!(predictor.predict_patient(&patient, 20.0, 0.95).unwrap(), expected.unwrap()[0][0]);
    assert!(predictor.predict_patient(&patient.with_offset(2.0), 20.0, 0.95).is_err());
}
