"""A plain regression on a small frame computes its summary when that is first read."""

import pickle
import warnings

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import clinfit
from clinfit import _native

MODELS = [
    ("logistic", "status ~ rx + age + nodes"),
    ("cox", "Surv(time, status) ~ rx + age + nodes + strata(sex)"),
]


def is_deferred(fit):
    return isinstance(fit._initial_output, _native.PendingOutput)


@pytest.mark.parametrize(("command", "formula"), MODELS)
def test_summary_and_warnings_equal_those_of_a_file(colon, command, formula, tmp_path):
    colon["twice"] = 2 * colon.age
    colon["rx"] = colon.rx.astype(str)
    colon.to_csv(tmp_path / "colon.csv", index=False)
    results = []
    for data in (colon, tmp_path / "colon.csv"):
        with warnings.catch_warnings(record=True) as records:
            warnings.simplefilter("always")
            fit = getattr(clinfit, command)(formula + " + twice", data)
            assert clinfit.AliasedWarning in [record.category for record in records]
            output = fit.to_dict()
        messages = sorted(str(record.message) for record in records)
        results.append((is_deferred(fit), (output, messages, fit.estimates, fit.std_errors)))
    assert [result[0] for result in results] == [True, False]
    assert results[0][1] == results[1][1]
    assert "twice" not in fit.estimates


@pytest.mark.parametrize(("command", "formula"), MODELS)
@pytest.mark.parametrize("options", [{}, {"per": {"age": 10}}, {"weights": "extent"}])
def test_estimates_equal_the_table_of_coefficients(colon, command, formula, options):
    fit = getattr(clinfit, command)(formula, colon, **options)
    estimates, std_errors = fit.estimates, fit.std_errors
    table = fit.coefficients.set_index("term")
    assert estimates == table.estimate.to_dict()
    assert std_errors == table.std_error.to_dict()
    assert pickle.loads(pickle.dumps(fit)).estimates == estimates


@pytest.mark.parametrize(
    "create_frame", [lambda columns: pd.DataFrame(columns, copy=False), pl.DataFrame, pa.table]
)
def test_edit_of_shared_arrays_does_not_change_the_summary(colon, create_frame):
    columns = {name: np.array(colon[name], dtype=float) for name in ("status", "age")}
    expected = clinfit.logistic("status ~ age", create_frame(columns)).to_dict()
    fit = clinfit.logistic("status ~ age", create_frame(columns))
    assert is_deferred(fit)
    columns["age"][:] = 0
    assert fit.to_dict() == expected


def test_errors_and_files_are_not_deferred(colon, tmp_path):
    with pytest.raises(clinfit.SeparationError):
        clinfit.logistic("status ~ copy", colon.assign(copy=colon.status))
    with pytest.raises(clinfit.ClinfitError, match="weight"):
        clinfit.cox("Surv(time, status) ~ rx", colon, pairwise="weight")
    clinfit.logistic("status ~ age", colon, save=tmp_path / "model.json")
    assert (tmp_path / "model.json").exists()


def test_result_without_coefficients_has_no_estimates(colon):
    assert not hasattr(clinfit.km("Surv(time, status) ~ rx", colon), "estimates")
