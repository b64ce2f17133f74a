"""The estimators work in scikit-learn, and give the coefficients of the formula's fit."""

import pickle

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.utils.estimator_checks import check_estimator

import clinfit
from clinfit.sklearn import PenalisedCox, PenalisedLogistic

FEATURES = ["age", "sex", "node4", "extent"]


def test_ridge_matches_scikit_learn(colon):
    x = StandardScaler().fit_transform(colon[FEATURES])
    y = colon.status.map({0: "alive", 1: "dead"})
    actual = PenalisedLogistic("ridge", lambda_=0.05).fit(x, y)
    expected = LogisticRegression(C=1 / (0.05 * len(x)), tol=1e-12, solver="newton-cholesky")
    expected.fit(x, y)
    np.testing.assert_allclose(actual.coef_, expected.coef_, atol=1e-7)
    np.testing.assert_allclose(actual.predict_proba(x), expected.predict_proba(x), atol=1e-7)
    assert actual.predict(x).tolist() == expected.predict(x).tolist()


def test_cox_matches_the_formula(colon):
    weights = 1.0 + colon.index % 3
    estimator = PenalisedCox("elastic-net", alpha=0.3, lambda_=0.05, options={"ties": "breslow"})
    estimator.fit(colon[FEATURES], colon[["time", "status"]], sample_weight=weights)
    fit = clinfit.cox(
        "Surv(time, status) ~ " + " + ".join(FEATURES),
        colon.assign(w=weights),
        **{"penalty": "elastic-net", "alpha": 0.3, "lambda_": 0.05},
        ties="breslow",
        weights="w",
    )
    assert estimator.coef_.tolist() == fit.coefficients.estimate.tolist()
    survival = estimator.predict_survival(colon[FEATURES], [730, 365])
    assert survival[:, 1].tolist() == fit.predict(colon, times=365).survival.tolist()


def test_cox_score_is_the_fraction_of_concordant_pairs(colon):
    time = colon.time.to_numpy() + colon.index.to_numpy() * 1e-4
    y = np.rec.fromarrays([colon.status == 1, time], names="event,time")
    estimator = PenalisedCox(lambda_=0.01).fit(colon[FEATURES], y)
    scores = estimator.predict(colon[FEATURES])
    is_comparable = (time[:, None] < time) & y.event[:, None]
    expected = (0.5 + 0.5 * np.sign(scores[:, None] - scores))[is_comparable].mean()
    assert estimator.score(colon[FEATURES], y) == pytest.approx(expected, rel=1e-12)


@pytest.mark.parametrize(
    ("estimator", "outcome", "scoring"),
    [(PenalisedLogistic(), "status", "roc_auc"), (PenalisedCox(), ["time", "status"], None)],
)
def test_works_in_model_selection(colon, estimator, outcome, scoring):
    transformer = make_column_transformer((OneHotEncoder(), ["rx"]), (StandardScaler(), FEATURES))
    pipeline = make_pipeline(transformer, clone(estimator).set_params(folds=3))
    scores = cross_val_score(pipeline, colon, colon[outcome], cv=3, scoring=scoring)
    assert all(0.58 < score < 0.75 for score in scores)

    # At the larger penalty every coefficient is 0.
    search = GridSearchCV(estimator, {"lambda_": [10.0, 0.01]}, cv=3, scoring=scoring)
    search.fit(colon[FEATURES], colon[outcome])
    assert search.best_estimator_.chosen_lambda_ == 0.01
    assert search.cv_results_["mean_test_score"][0] == 0.5
    unpickled = pickle.loads(pickle.dumps(search))
    assert unpickled.predict(colon[FEATURES]).tolist() == search.predict(colon[FEATURES]).tolist()


def test_model_without_terms_predicts_the_prevalence(colon):
    estimator = PenalisedLogistic(lambda_=10).fit(colon[FEATURES], colon.status)
    np.testing.assert_allclose(estimator.predict_proba(colon[FEATURES])[:, 1], colon.status.mean())


def test_rejects_bad_input(colon):
    x = colon[FEATURES]
    with pytest.raises(NotFittedError):
        PenalisedCox(lambda_=0.1).predict(x)
    with pytest.raises(clinfit.DataError):
        PenalisedLogistic().fit(x, colon.rx)
    with pytest.raises(clinfit.DataError):
        PenalisedCox().fit(x, colon[["status", "time"]])
    for parameters in ({"folds": 0}, {"penalty": "l1"}, {"options": {"alpha": 1}}):
        with pytest.raises(clinfit.OptionError):
            PenalisedLogistic(**parameters).fit(x, colon.status)


@pytest.mark.parametrize(
    "options", [{"event": 0}, {"censor": 1}, {"levels": {"x1": [1, 0]}}, {"missing": 60}]
)
def test_rejects_options_that_recode(colon, options):
    with pytest.raises(clinfit.OptionError, match="Recode"):
        PenalisedLogistic(options=options).fit(colon[FEATURES], colon.status)
    with pytest.raises(clinfit.OptionError, match="Recode"):
        PenalisedCox(options=options).fit(colon[FEATURES], colon[["time", "status"]])


def test_rejects_missing_weight(colon):
    with pytest.raises(clinfit.DataError, match="`sample_weight` must be finite"):
        PenalisedLogistic().fit(colon[FEATURES], colon.status, sample_weight=colon.nodes)


def test_predicts_more_probable_class_under_asymmetric_link(colon):
    x = colon[FEATURES]
    estimator = PenalisedLogistic("ridge", lambda_=0.01, options={"link": "cloglog"})
    estimator.fit(x, colon.status)
    assert estimator.predict(x).tolist() == estimator.predict_proba(x).argmax(axis=1).tolist()


def test_predict_survival_takes_one_time(colon):
    x = colon[FEATURES]
    estimator = PenalisedCox(lambda_=0.01).fit(x, colon[["time", "status"]])
    assert np.array_equal(estimator.predict_survival(x, 365), estimator.predict_survival(x, [365]))


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
def test_passes_estimator_checks():
    check_estimator(PenalisedLogistic("ridge", lambda_=0.01))
