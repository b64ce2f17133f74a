"""Indexes, identifiers and time zones keep their meaning, and misuse gets a remedy."""

import decimal
import pickle
import warnings

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import clinfit

FORMULA = "Surv(time, status) ~ rx + age"


@pytest.mark.parametrize("keys", [["age"], ["rx", "age"], ["time", "status", "rx", "age"]])
@pytest.mark.parametrize("repeat_count", [1, 25])
def test_reads_named_index_levels(colon, keys, repeat_count):
    frame = pd.concat([colon] * repeat_count).sample(frac=0.9, random_state=1)
    frame["rx"] = pd.Categorical(frame.rx, ["Obs", "Lev", "Lev+5FU"])
    expected = clinfit.cox(FORMULA, frame)
    indexed = frame.set_index(keys)
    actual = clinfit.cox(FORMULA, indexed)
    assert actual.coefficients.equals(expected.coefficients)
    predictions = actual.predict(indexed)
    assert predictions.index.equals(indexed.index)
    assert predictions.ratio.tolist() == expected.predict(frame).ratio.tolist()


def test_reads_named_range_index(colon):
    frame = colon.rename_axis("patient").iloc[100::2]
    expected = clinfit.logistic("status ~ patient", frame.reset_index())
    assert clinfit.logistic("status ~ patient", frame).coefficients.equals(expected.coefficients)


def test_reads_levels_with_integer_names(colon):
    frame = colon.set_index(["age", "sex"]).rename_axis([1, 0])
    expected = clinfit.logistic("status ~ age", colon).coefficients.estimate
    assert clinfit.logistic("status ~ `1`", frame).coefficients.estimate.equals(expected)


def test_column_takes_precedence_over_index(colon):
    expected = clinfit.cox(FORMULA, colon).coefficients
    assert clinfit.cox(FORMULA, colon.rename_axis("age")).coefficients.equals(expected)


def test_dot_omits_index(colon):
    frame = colon[["status", "age"]].rename_axis("patient")
    terms = clinfit.logistic("status ~ .", frame).coefficients.term
    assert terms.tolist() == ["(Intercept)", "age"]
    with pytest.raises(clinfit.ClinfitError, match=r"reset_index\('patient'\)"):
        clinfit.logistic("status ~ .", frame, id="patient")


def test_result_does_not_share_index_name(colon):
    fit = clinfit.logistic("status ~ age", colon, show="residuals")
    fit.predict(colon).index.name = "renamed"
    fit.residuals.index.name = "renamed"
    assert colon.index.name is None
    colon.index.name = "patient"
    assert fit.residuals.index.name is None


def test_predicts_for_frame_without_columns(colon):
    predictions = clinfit.logistic("status ~ 1", colon).predict(pd.DataFrame(index=["a", "b"]))
    assert predictions.index.tolist() == ["a", "b"]
    np.testing.assert_allclose(predictions.probability, colon.status.mean())


@pytest.mark.parametrize(
    "build_frame",
    [
        lambda frame, ids: frame.assign(patient=pd.Categorical(ids)),
        lambda frame, ids: frame.assign(patient=[decimal.Decimal(int(value)) for value in ids]),
        lambda frame, ids: frame.assign(patient=[int(value) + 10**22 for value in ids]),
        lambda frame, ids: frame.assign(patient=[decimal.Decimal(int(v) + 10**22) for v in ids]),
        lambda frame, ids: pa.table(frame.assign(patient=pd.Categorical(ids))),
    ],
)
def test_large_identifiers_stay_distinct(colon, build_frame):
    ids = np.arange(len(colon)) // 2
    expected = clinfit.logistic("status ~ age", colon.assign(patient=ids), id="patient")
    actual = clinfit.logistic("status ~ age", build_frame(colon, ids + 2**60), id="patient")
    assert actual.table("coefficients", "dict")["std_error"] == pytest.approx(
        expected.coefficients.std_error.tolist(), rel=1e-12
    )


def test_boolean_categories_keep_their_labels(colon):
    frame = colon.assign(is_male=pd.Categorical(colon.sex == 1, [True, False]))
    fit = clinfit.logistic("status ~ is_male", frame)
    assert fit.coefficients.term.tolist() == ["(Intercept)", "is_male[FALSE]"]
    probabilities = fit.predict({"is_male": [False, True]})["probability"]
    assert probabilities == pytest.approx(colon.groupby("sex").status.mean().tolist())


def test_interval_names_its_category(colon):
    frame = colon.assign(band=pd.cut(colon.age, [0, 50, 99]))
    fit = clinfit.logistic("status ~ band", frame, ref={"band": pd.Interval(50, 99)})
    assert fit.coefficients.term.tolist() == ["(Intercept)", "band[(0, 50]]"]


@pytest.mark.parametrize("convert", [pd.DataFrame, dict, pl.from_pandas, pa.table])
def test_warns_of_dates_with_and_without_time_zone(colon, convert):
    start = pd.Timestamp("2020-01-01", tz="Asia/Tokyo")
    frame = colon.assign(start=start, end=start + pd.to_timedelta(colon.time, unit="D"))
    formula = "Surv(end - start, status) ~ 1"
    with warnings.catch_warnings():
        warnings.simplefilter("error", clinfit.DataWarning)
        clinfit.km(formula, convert(frame))
    with pytest.warns(clinfit.DataWarning, match="`start` has the time zone Asia/Tokyo, and `end`"):
        clinfit.km(formula, convert(frame.assign(end=frame.end.dt.tz_localize(None))))


def test_wrong_type_gets_remedy(colon):
    with pytest.raises(clinfit.SignatureError, match="name of a column, got Series"):
        clinfit.cox(FORMULA, colon, weights=colon.age)
    with pytest.raises(clinfit.SignatureError, match="filter `data` first"):
        clinfit.cox(FORMULA, colon, where=colon.age > 50)
    with pytest.raises(clinfit.SignatureError, match="formula first"):
        clinfit.cox(colon, FORMULA)
    with pytest.raises(clinfit.SignatureError, match="iloc"):
        clinfit.cox(FORMULA, colon).predict(colon.iloc[0])


def test_save_does_not_overwrite_data_file(colon, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    colon.to_csv("colon.csv", index=False)
    fit = clinfit.cox(FORMULA, "colon.csv")
    with pytest.raises(clinfit.OptionError, match="data file"):
        fit.save(tmp_path / "colon.csv")
    assert pd.read_csv("colon.csv").shape == colon.shape
    with pytest.raises(clinfit.SignatureError, match="`exact`"):
        fit.save("model.json", exact="no")


def test_figure_rejects_other_format(colon, tmp_path):
    figure = clinfit.cox(FORMULA, colon).figures["forest"]
    with pytest.raises(clinfit.OptionError, match="SVG"):
        figure.save(tmp_path / "forest.png")
    with pytest.raises(clinfit.FileError):
        figure.save(tmp_path / "absent" / "forest.svg")
    assert not list(tmp_path.iterdir())


def test_shareable_model_states_its_limits(colon, tmp_path):
    fit = clinfit.cox(FORMULA, colon, show="residuals")
    fit.save(tmp_path / "model.json")
    with pytest.warns(clinfit.ApproximationWarning):
        clinfit.load(tmp_path / "model.json").predict(colon, times=365)
    with pytest.raises(AttributeError, match="before pickling"):
        _ = pickle.loads(pickle.dumps(fit)).residuals
