"""A fit predicts, saves, pickles and displays itself."""

import base64
import copy
import json
import os
import pickle
import re
import struct
import zipfile
from html.parser import HTMLParser

import numpy as np
import polars as pl
import pytest

import clinfit

FORMULA = "Surv(time, status) ~ rx + age"
MODELS = {
    "logistic": ("status ~ rx + age", {}),
    "multinomial": ("rx ~ age", {}),
    "ordinal": ("extent ~ age", {}),
    "cox": (FORMULA, {}),
    "cox-lasso": (FORMULA, {"penalty": "lasso", "lambda_": 0.01}),
    "cox-shrunk": (FORMULA, {"validate": 20, "shrink": True}),
    "cox-imputed": (FORMULA + " + nodes", {"impute": 2}),
    "parametric": (FORMULA, {}),
    "frailty": (FORMULA + " + frailty(extent)", {}),
}


@pytest.mark.parametrize("kind", MODELS)
def test_fit_predicts_and_saves_as_the_program_does(colon, kind, tmp_path, run_program):
    formula, arguments = MODELS[kind]
    function = getattr(clinfit, kind.split("-")[0])
    paths = {name: tmp_path / f"{name}.json" for name in ("save", "save_exact")}
    function(formula, colon, **arguments, **paths)
    fit = function(formula, colon, **arguments)
    for name, path in paths.items():
        fit.save(tmp_path / "later.json", exact=name == "save_exact")
        assert (tmp_path / "later.json").read_text() == path.read_text()

    times = [365, 1825] if formula.startswith("Surv") else None
    flags = ["--times", "365,1825"] if times else []
    expected = run_program("predict", paths["save_exact"], "example:colon", *flags)["predictions"]
    actual = pl.DataFrame(fit.predict("example:colon", times=times)).to_dicts()
    assert actual == expected
    assert clinfit.load(paths["save_exact"]).predict("example:colon", times=times) == (
        fit.predict("example:colon", times=times)
    )


def test_row_tables_have_the_callers_index(colon):
    colon.index = [f"p{row}" for row in colon.index[::-1]]
    colon.loc["p3", "age"] = np.nan
    fit = clinfit.cox(FORMULA, colon, show="residuals")
    assert fit.residuals.index.equals(colon.index)
    assert fit.residuals.martingale.isna().equals(colon.age.isna())
    new_rows = colon.loc[["p9", "p3", "p9"]]
    table = fit.predict(new_rows, times=[365, 730])
    assert table.index.tolist() == ["p9", "p9", "p3", "p3", "p9", "p9"]
    assert table.survival.isna().tolist() == [False, False, True, True, False, False]
    assert fit.predict(pl.from_pandas(new_rows))["row"].to_list() == [1, 2, 3]


def test_prediction_has_the_fits_confidence(colon):
    default = clinfit.logistic("status ~ age", colon).predict(colon, confidence=0.8)
    assert clinfit.logistic("status ~ age", colon, confidence=0.8).predict(colon).equals(default)


def test_validate_takes_fits_and_models(colon, tmp_path, run_program):
    paths = [tmp_path / "first.json", tmp_path / "second.json"]
    first = clinfit.logistic("status ~ age + rx", colon, save_exact=paths[0])
    clinfit.logistic("status ~ age", colon, save=paths[1])
    expected = run_program("validate", paths[0], "example:colon", "--compare", paths[1])
    assert clinfit.validate(first, colon, compare=clinfit.load(paths[1])).to_dict() == expected


@pytest.mark.parametrize(
    ("function", "formula"),
    [(clinfit.km, "Surv(time, status) ~ sex"), (clinfit.cox, "Surv(time, status) ~ tt(sex, t)")],
)
def test_result_without_a_model_pickles_and_cannot_predict(function, formula):
    fit = function(formula, "example:kidney")
    for result in (fit, pickle.loads(pickle.dumps(fit))):
        assert result.summary["n"] == 76
        with pytest.raises(clinfit.OptionError):
            result.predict("example:kidney")


@pytest.mark.skipif(os.name != "posix", reason="needs file modes")
def test_exact_model_is_private(colon, tmp_path):
    clinfit.cox(FORMULA, colon).save(tmp_path / "exact.json", exact=True)
    assert (tmp_path / "exact.json").stat().st_mode & 0o077 == 0
    with pytest.raises(pickle.PicklingError):
        pickle.dumps(clinfit.load(tmp_path / "exact.json"))


@pytest.mark.parametrize(
    ("function", "formula", "arguments"),
    [
        (clinfit.cox, FORMULA, {"show": ["residuals", "baseline", "predictions"], "id": "name"}),
        (clinfit.km, "Surv(time, status) ~ 1", {"show": "curves", "horizon": 1000}),
        (clinfit.logistic, "status ~ age", {"show": ["roc", "residuals"], "id": "name"}),
        (clinfit.frailty, FORMULA + " + frailty(family)", {"show": "frailties"}),
    ],
)
def test_pickle_has_no_patient_values(colon, function, formula, arguments, tmp_path):
    generator = np.random.default_rng(1)
    colon["time"] += generator.uniform(0.1, 0.9, len(colon))
    colon["age"] += generator.uniform(0.1, 0.9, len(colon))
    colon["name"] = [f"secret{row}" for row in colon.index]
    colon["family"] = [f"secret{row // 30}" for row in colon.index]
    fit = function(formula, colon.set_axis(colon.name), plots=tmp_path, **arguments)
    contents = pickle.dumps(fit)
    assert b"secret" not in contents
    # A quartile of survival is the time of some patient, as in any paper.
    tables = [fit.groups, fit.quartiles] if function is clinfit.km else []
    quartiles = [value for table in tables for value in table.to_numpy().ravel().tolist()]
    for value in {*colon.time, *colon.age} - {*quartiles}:
        assert struct.pack(">d", value) not in contents
        assert repr(value).encode() not in contents
    assert set(pickle.loads(contents).figures) <= {"forest"}


def test_unpickled_fit_has_the_shareable_model(colon, tmp_path):
    fit = clinfit.cox(FORMULA, colon, save=tmp_path / "model.json")
    unpickled = pickle.loads(pickle.dumps(pickle.loads(pickle.dumps(fit))))
    assert unpickled.to_dict() == fit.to_dict()
    assert str(unpickled) == str(fit)
    assert unpickled.coefficients.equals(fit.coefficients)
    model = pickle.loads(pickle.dumps(clinfit.load(tmp_path / "model.json")))
    with pytest.warns(clinfit.ApproximationWarning):
        assert unpickled.predict(colon, times=365).equals(model.predict(colon, times=365))
    with pytest.raises(clinfit.OptionError):
        unpickled.save(tmp_path / "exact.json", exact=True)
    assert copy.deepcopy(fit).predict(colon, times=365).equals(fit.predict(colon, times=365))


def test_pickle_is_rejected_if_estimates_disclose_a_patient():
    fit = clinfit.logistic("y ~ x", {"y": [0, 0, 1, 0, 0, 0], "x": [1, 2, 3, 4, 5, 6]})
    with pytest.raises(clinfit.DataError, match="disclose"):
        pickle.dumps(fit)


class PageParser(HTMLParser):
    def __init__(self, page):
        super().__init__()
        self.tags = []
        self.text = ""
        self.feed(page)

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)

    def handle_data(self, data):
        self.text += data


def test_display_has_the_journal_table_and_figures(colon):
    markup = '<script>alert("x")</script> & $a$'
    colon["rx"] = colon.rx.replace({"Obs": markup})
    fit = clinfit.cox(FORMULA, colon, label={"age": "<b>Age</b>"})
    page = fit._repr_html_()
    parsed = PageParser(page)
    assert not {"script", "b", "html", "body"} & set(parsed.tags)
    for text in (markup, "<b>Age</b>", "Events/N"):
        assert text in parsed.text
    images = [base64.b64decode(data).decode() for data in re.findall('base64,([^"]+)', page)]
    assert images == [fit.figures[key].svg for key in ("forest", "schoenfeld")]
    assert "<script" not in "".join(images)


def test_figures_on_demand_are_those_of_plots(colon, tmp_path):
    for arguments in ({}, {"cumulative": True, "x_limits": (0, 2000)}):
        clinfit.km("Surv(time, status) ~ rx", colon, plots=tmp_path, **arguments)
        fit = clinfit.km("Surv(time, status) ~ rx", colon, **arguments)
        assert fit.figures["survival"].svg == (tmp_path / "survival.svg").read_text("utf-8")
        assert fit.warnings == []


def test_display_truncates_long_tables(colon):
    fit = clinfit.cox(FORMULA, colon, show="residuals")
    assert len(repr(fit).splitlines()) < 200 < len(colon) < len(str(fit).splitlines())
    assert "100 of its 929 rows" in fit._repr_html_()


def test_report_states_the_call_without_directories(colon, tmp_path):
    clinfit.cox(FORMULA, colon, ref={"rx": "Obs"}, report=tmp_path / "report.html")
    text = PageParser((tmp_path / "report.html").read_text("utf-8")).text
    assert 'ref={"rx": "Obs"}, report="report.html"' in text
    assert str(tmp_path) not in text
    clinfit.cox(FORMULA, colon, report=tmp_path / "report.docx")
    assert zipfile.is_zipfile(tmp_path / "report.docx")


def test_output_cannot_replace_the_input(colon, tmp_path):
    path = tmp_path / "colon.csv"
    colon.to_csv(path, index=False)
    with pytest.raises(clinfit.OptionError):
        clinfit.cox(FORMULA, path, predictions=path)


def test_other_commands_give_the_programs_json(run_program):
    actual = clinfit.collapse("example:ecmo", by="id", of=["heart_rate", "temperature"])
    expected = run_program("collapse", "example:ecmo", "--by=id", "--of=heart_rate,temperature")
    assert actual.to_dict() == expected
    assert len(actual.data["id"]) == 240
    actual = clinfit.trial(treated=(44, 124), control=(57, 125))
    assert actual.to_dict() == run_program("trial", "--treated=44/124", "--control=57/125")
    assert json.dumps(actual.summary)


def test_unknown_table_is_an_attribute_error(colon):
    fit = clinfit.cox(FORMULA, colon)
    assert "ph_test" in dir(fit)
    with pytest.raises(AttributeError, match="show"):
        _ = fit.residuals
    with pytest.raises(clinfit.OptionError):
        fit.table("coefficients", "numpy")
