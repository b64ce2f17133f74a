"""Keyword arguments reach the request unchanged, and bad ones raise typed errors."""

import inspect
import pickle
import re
import subprocess
import sys
import warnings

import numpy as np
import pytest

import clinfit
from command_line import COMMANDS

FORMULA = "Surv(time, status) ~ rx + age"
AWKWARD_LEVELS = ["a, b=c", '--x "y"', "-1 `z`"]


@pytest.fixture
def awkward(colon):
    levels = dict(zip(["Lev", "Lev+5FU", "Obs"], AWKWARD_LEVELS, strict=True))
    return colon.assign(rx=colon.rx.map(levels)).rename(columns={"rx": "-a, b=c", "age": "x=1,2"})


def read_help(*args):
    command = [sys.executable, "-m", "clinfit", *args, "--help"]
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout


def test_each_command_has_a_function():
    names = set(re.findall(r"^  ([a-z]+)  ", read_help(), re.MULTILINE)) - {"completions", "help"}
    assert names == {*COMMANDS, "example"}
    assert names <= set(clinfit.__all__)


@pytest.mark.parametrize("name", COMMANDS)
def test_each_flag_has_a_keyword(name):
    flags = re.findall(r"^ +--([a-z-]+)", read_help(name), re.MULTILINE)
    expected = {flag.replace("-", "_") for flag in flags} - {"format", "table", "timings"}
    function = getattr(clinfit, name)
    parameters = inspect.signature(function).parameters.values()
    actual = {p.name.rstrip("_") for p in parameters if p.kind == p.KEYWORD_ONLY}
    assert actual == expected | {"progress"}
    assert "--" not in function.__doc__.replace("----------", "")
    assert pickle.loads(pickle.dumps(function)) is function


@pytest.mark.parametrize("level", AWKWARD_LEVELS)
def test_reference_keeps_delimiters(awkward, level):
    fit = clinfit.cox("Surv(time, status) ~ `-a, b=c`", awkward, ref={"-a, b=c": level})
    levels = [term.split("[", 1)[1][:-1] for term in fit.coefficients.term]
    assert sorted(levels) == sorted(set(AWKWARD_LEVELS) - {level})


def test_lists_keep_delimiters(awkward):
    table = clinfit.describe(
        awkward, by="-a, b=c", columns=["x=1,2"], levels={"-a, b=c": AWKWARD_LEVELS}
    ).groups
    assert table.iloc[:, 0].tolist()[:3] == AWKWARD_LEVELS


def test_event_censor_and_per_keep_delimiters(awkward, colon):
    awkward["status"] = awkward.status.map({0: "no, -", 1: "-yes"})
    formula = "Surv(time, status) ~ `x=1,2`"
    fit = clinfit.cox(formula, awkward, event="-yes", censor="no, -", per={"x=1,2": 10})
    slope = clinfit.cox("Surv(time, status) ~ age", colon).coefficients.estimate[0]
    assert fit.coefficients.ratio[0] == pytest.approx(np.exp(10 * slope), rel=1e-12)


def test_labels_keep_delimiters(colon):
    label = {"age": "Age = years, at entry", "rx": {"Obs": "n=1"}}
    text = str(clinfit.cox(FORMULA, colon, label=label))
    assert "Age = years, at entry" in text
    assert "n=1" in text


@pytest.mark.parametrize("keyword", ["lambda_", "lambda"])
def test_floats_keep_every_digit(colon, keyword):
    value = 0.1 / 3
    fit = clinfit.cox(FORMULA, colon, penalty="lasso", **{keyword: value})
    assert fit.summary["lambda"] == value


def test_accepts_numpy_values_booleans_and_paths(colon, tmp_path):
    expected = clinfit.km("Surv(time, status) ~ sex", colon, times=[365, 730], ref={"sex": "1"})
    colon.to_csv(tmp_path / "-colon.csv", index=False)
    actual = clinfit.km(
        "Surv(time, status) ~ sex",
        tmp_path / "-colon.csv",
        times=np.array([365, 730]),
        ref={"sex": np.float32(1)},
        horizon=None,
        annotate=np.False_,
    )
    assert actual.to_dict() == expected.to_dict()
    flags = colon.assign(status=colon.status == 1)
    assert clinfit.cox(FORMULA, flags, event=False).summary["events"] == (colon.status == 0).sum()


def test_missing_codes_apply_to_a_frame_and_to_its_predictions(colon):
    colon.loc[:9, "age"] = -99
    fit = clinfit.cox(FORMULA, colon, missing={"age": -99})
    assert fit.summary["n_dropped"] == 10
    assert fit.predict(colon, times=365).survival.isna().sum() == 10


def test_patients_are_dicts(colon):
    patients = [{"rx": "Obs", "age": 60}, {"rx": "Lev", "age": 45.5}]
    fit = clinfit.cox(FORMULA, colon.set_axis(colon.index + 5000), predict=patients, times=365)
    expected = fit.predict({"rx": ["Obs", "Lev"], "age": [60, 45.5]}, times=365)
    assert fit.predictions.survival.tolist() == expected["survival"]
    assert fit.predictions.index.tolist() == [0, 1]


@pytest.mark.parametrize(
    ("arguments", "error_type", "fragments"),
    [
        ({"tie": "efron"}, clinfit.SignatureError, ["`tie`", "`ties`"]),
        ({"format": "json"}, clinfit.SignatureError, ["`format`"]),
        ({"formula": "y ~ x"}, clinfit.SignatureError, ["`formula`"]),
        ({"firth": "no"}, clinfit.SignatureError, ["`firth`", "str"]),
        ({"ref": "rx=Obs"}, clinfit.SignatureError, ["`ref`", "dict"]),
        ({"times": "1,2"}, clinfit.SignatureError, ["`times`"]),
        ({"validate": 1.5}, clinfit.SignatureError, ["`validate`", "int"]),
        ({"validate": True}, clinfit.SignatureError, ["`validate`", "bool"]),
        ({"progress": 1}, clinfit.SignatureError, ["`progress`"]),
        ({"validate": -1}, clinfit.OptionError, ["`validate`", "-1"]),
        ({"ties": "x"}, clinfit.OptionError, ["`ties`", "`breslow`"]),
        ({"ties": "exact"}, clinfit.OptionError, ['ties="marginal"']),
        ({"alpha": 0.5}, clinfit.OptionError, ["`alpha` needs `penalty`"]),
        ({"select": "forward", "penalty": "lasso"}, clinfit.OptionError, ["`select`", "`penalty`"]),
        ({"penalty": "lasso", "firth": True}, clinfit.OptionError, ["firth=True"]),
        ({"append": True}, clinfit.OptionError, ["append=True", 'report="FILE.docx"']),
        ({"ref": {"rx": "a\0b"}}, clinfit.OptionError, ["`ref`"]),
        ({"predict": {"rx": "a,age=1"}}, clinfit.OptionError, ["`predict`"]),
        ({"save": "-"}, clinfit.OptionError, ["`save`"]),
        ({"sheet": 1}, clinfit.OptionError, ["sheet="]),
        ({"where": "age >"}, clinfit.FormulaError, []),
        ({"save": "no-such-directory/model.json"}, clinfit.FileError, []),
    ],
)
def test_rejects_bad_argument(colon, arguments, error_type, fragments):
    with pytest.raises(error_type) as raised:
        clinfit.cox(FORMULA, colon, **arguments)
    assert type(raised.value) is error_type
    assert "--" not in str(raised.value)
    for fragment in fragments:
        assert fragment in str(raised.value)


def test_rejects_bad_positional_arguments(colon):
    for values in [(FORMULA,), (colon, FORMULA), (FORMULA, colon, "efron"), (FORMULA, [1, 2])]:
        with pytest.raises(TypeError):
            clinfit.cox(*values)
    with pytest.raises(clinfit.OptionError, match="formula first"):
        clinfit.cox("example:colon", FORMULA)


def test_rejects_list_that_contains_itself(colon):
    times = []
    times.append(times)
    with pytest.raises(clinfit.SignatureError):
        clinfit.cox(FORMULA, colon, times=times)


def test_data_error_has_column_and_row_and_pickles(colon):
    colon.loc[7, "time"] = -1
    with pytest.raises(clinfit.DataError) as raised:
        clinfit.cox(FORMULA, colon)
    error = pickle.loads(pickle.dumps(raised.value))
    assert (type(error), error.column, error.rows) == (clinfit.DataError, "time", (7,))


def test_separation_error_names_the_keyword():
    data = {"y": [0, 0, 0, 1, 1, 1], "x": [1, 2, 3, 4, 5, 6]}
    with pytest.raises(clinfit.SeparationError, match="firth=True"):
        clinfit.logistic("y ~ x", data)
    assert clinfit.logistic("y ~ x", data, firth=True).coefficients["estimate"][1] > 0


def test_warnings_have_a_class_and_the_callers_line(colon):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        fit = clinfit.cox(FORMULA + " + I(2 * age)", colon, seed=2)
    assert [w.category for w in caught] == [clinfit.AliasedWarning, clinfit.SkippedWarning]
    assert {w.filename for w in caught} == {__file__}
    assert [str(w.message) for w in caught] == fit.warnings
    assert "`seed=`" in fit.warnings[1]
