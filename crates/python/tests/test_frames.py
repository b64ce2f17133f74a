"""Each kind of data frame gives the same fit, and gets its tables back in its own library."""

import array
import datetime
import decimal
from functools import partial

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import clinfit

FORMULA = "Surv(time, status) ~ rx + age + nodes"
LEVELS = ["Obs", "Lev+5FU", "Lev"]


class StreamOnlyTable:
    def __init__(self, table):
        self.table = table

    def __arrow_c_stream__(self, requested_schema=None):
        return self.table.__arrow_c_stream__(requested_schema)


def split_table(frame):
    return pa.Table.from_batches(pa.table(frame).to_batches(max_chunksize=100))


def mix_columns(frame):
    ages = pa.chunked_array([frame.age[:300].to_numpy(), frame.age[300:].to_numpy()])
    return {
        "time": array.array("d", frame.time),
        "status": frame.status.to_numpy("uint8"),
        "rx": pl.Series(frame.rx.tolist()),
        "age": ages,
        "nodes": np.ma.masked_invalid(frame.nodes.to_numpy()).astype(">f8"),
    }


CONVERSIONS = {
    "pandas": (lambda frame: frame, pd.DataFrame),
    "pandas-nullable": (lambda frame: frame.convert_dtypes(), pd.DataFrame),
    "pandas-arrow": (lambda frame: frame.convert_dtypes(dtype_backend="pyarrow"), pd.DataFrame),
    "pandas-objects": (lambda frame: frame.convert_dtypes().astype(object), pd.DataFrame),
    "pandas-float32": (lambda frame: frame.astype({"age": "float32"}), pd.DataFrame),
    "polars": (pl.from_pandas, pl.DataFrame),
    "polars-lazy": (lambda frame: pl.from_pandas(frame).lazy(), pl.DataFrame),
    "pyarrow": (pa.table, pa.Table),
    "pyarrow-chunks": (split_table, pa.Table),
    "pyarrow-batch": (pa.RecordBatch.from_pandas, pa.Table),
    "pyarrow-reader": (lambda frame: split_table(frame).to_reader(), pa.Table),
    "stream": (lambda frame: StreamOnlyTable(split_table(frame)), dict),
    "lists": (lambda frame: frame.to_dict("list"), dict),
    "series": (dict, dict),
    "records": (lambda frame: frame.to_records(index=False), dict),
    "mixed": (mix_columns, dict),
}


@pytest.mark.parametrize("kind", CONVERSIONS)
def test_frame_gives_the_files_fit(colon, kind):
    convert, table_type = CONVERSIONS[kind]
    expected = clinfit.cox(FORMULA, "example:colon").to_dict()
    fit = clinfit.cox(FORMULA, convert(colon))
    assert fit.to_dict() == expected
    assert type(fit.coefficients) is table_type
    estimates = [row["estimate"] for row in expected["coefficients"]]
    assert np.asarray(fit.coefficients["estimate"]).tolist() == estimates


@pytest.mark.parametrize(
    "convert",
    [
        lambda frame: frame.assign(rx=pd.Categorical(frame.rx, LEVELS)),
        lambda frame: pa.table(frame.assign(rx=pd.Categorical(frame.rx, LEVELS))),
        lambda frame: pl.from_pandas(frame).cast({"rx": pl.Enum(LEVELS)}),
    ],
)
def test_categorical_keeps_its_order(colon, convert):
    fit = clinfit.cox("Surv(time, status) ~ rx", convert(colon))
    assert fit.table("coefficients", "dict")["term"] == ["rx[Lev+5FU]", "rx[Lev]"]


def test_ordered_categorical_is_an_ordinal_outcome(colon):
    colon["band"] = pd.cut(colon.age, [0, 9.5, 50, 65, 100])
    colon.loc[0, "band"] = np.nan
    codes = colon.assign(band=colon.band.cat.codes.replace(-1, np.nan))
    expected = clinfit.ordinal("band ~ sex", codes).coefficients.estimate
    fit = clinfit.ordinal("band ~ sex", colon)
    assert fit.coefficients.estimate.tolist() == expected.tolist()
    assert fit.summary["n_dropped"] == 1


def test_unused_column_of_any_type_is_ignored(colon):
    objects = [object(), 1, "a", [2]] * 232 + [None]
    expected = clinfit.cox(FORMULA, colon).to_dict()
    frames = [
        colon.assign(junk=objects),
        {**colon.to_dict("list"), "junk": objects, "scalar": 1},
        pl.from_pandas(colon).with_columns(pl.Series("junk", objects, dtype=pl.Object)),
    ]
    for frame in frames:
        assert clinfit.cox(FORMULA, frame).to_dict() == expected
    with pytest.raises(clinfit.DataError) as raised:
        clinfit.cox(FORMULA + " + junk", frames[0])
    assert (raised.value.column, raised.value.rows) == ("junk", (0,))
    assert "junk" in clinfit.describe(frames[0]).columns.iloc[:, 0].tolist()


def test_stray_text_among_numbers_is_an_error(colon):
    ages = colon.age.astype(object)
    ages[3] = "unknown"
    with pytest.raises(clinfit.DataError) as raised:
        clinfit.cox(FORMULA, colon.assign(age=ages))
    assert (raised.value.column, raised.value.rows) == ("age", (3,))


@pytest.mark.parametrize("convert", [lambda frame: frame, pl.from_pandas, pa.table, dict])
def test_unknown_column_suggests_an_unrequested_one(colon, convert):
    with pytest.raises(clinfit.FormulaError, match="`nodes`"):
        clinfit.cox("Surv(time, status) ~ nodse", convert(colon))


@pytest.mark.parametrize(
    "data",
    [
        {"y": [0, 1, 1], "x": [1.0, 2.0]},
        {"y": pa.array([0, 1, 1]), "x": pa.array([1.0, 2.0])},
        {"y": [0, 1], "x": np.ones((2, 2))},
        {"y": [0, 1], "x": "ab"},
        {"y": pd.Series([0, 1]), "x": pd.Series([1.0, 2.0], index=[1, 0])},
        pd.DataFrame([[0, 1, 2], [1, 2, 3]], columns=["y", "x", "x"]),
        {"y": [], "x": []},
        pl.DataFrame({"y": [0, 1], "x": [None, None]}),
    ],
)
def test_rejects_malformed_frame(data):
    with pytest.raises(clinfit.DataError):
        clinfit.logistic("y ~ x", data)


def test_dates_durations_and_decimals(colon):
    expected = clinfit.cox("Surv(time, status) ~ age", colon).coefficients.estimate[0]
    colon["duration"] = pd.to_timedelta(colon.time, unit="D")
    colon["start"] = pd.Timestamp("2001-03-04 05:06:07", tz="Asia/Tokyo")
    colon["end"] = colon.start + colon.duration
    lists = colon.to_dict("list")
    lists["age"] = [decimal.Decimal(age) for age in lists["age"]]
    dates = {**lists, "start": [datetime.date(2001, 3, 4)] * len(colon)}
    dates["end"] = [
        start + span for start, span in zip(dates["start"], lists["duration"], strict=True)
    ]
    for data in (colon, pl.from_pandas(colon), lists, dates):
        for time in ("end - start", "duration"):
            fit = clinfit.cox(f"Surv({time}, status) ~ age", data)
            assert fit.coefficients["estimate"][0] == pytest.approx(expected, rel=1e-12)


def test_large_identifiers_stay_distinct(colon):
    identifiers = [2**60 + row for row in range(len(colon))]
    for column in (identifiers, np.array(identifiers), [2**70 + row for row in range(len(colon))]):
        fit = clinfit.cox(FORMULA, {**colon, "id": column}, id="id")
        assert fit.summary["subjects"] == fit.summary["n"]


BLOCK_IMPORTS = """
import sys
for name in {names!r}:
    sys.modules[name] = None
import clinfit
"""


def test_needs_no_other_package(run_script):
    source = BLOCK_IMPORTS.format(names=["numpy", "pandas", "polars", "pyarrow", "sklearn"]) + (
        "data = clinfit.example('kidney')\n"
        "fit = clinfit.cox('Surv(time, status) ~ sex', data)\n"
        "print(len(fit.predict(data, times=30)['survival']))\n"
        "try:\n    import clinfit.sklearn\nexcept ImportError as error:\n    print(error)"
    )
    row_count, message = run_script(source).splitlines()
    assert row_count == "76"
    assert "pip install" in message


def test_pandas_needs_no_pyarrow(run_script):
    source = BLOCK_IMPORTS.format(names=["pyarrow"]) + (
        "import pandas as pd\n"
        "data = clinfit.example('colon', library='pandas').convert_dtypes()\n"
        "data['time'] = pd.to_timedelta(data.time, unit='D')\n"
        f"print(clinfit.cox({FORMULA!r}, data).coefficients.estimate.tolist())"
    )
    expected = clinfit.cox(FORMULA, "example:colon").coefficients["estimate"]
    assert run_script(source).strip() == str(expected)


def simulate_columns(row_count):
    generator = np.random.default_rng(1)
    x = generator.normal(size=row_count)
    return {"time": generator.exponential(np.exp(-x)), "status": np.ones(row_count), "x": x}


@pytest.mark.parametrize("row_count", [100, 30_000])
@pytest.mark.parametrize("convert", [pd.DataFrame, partial(pd.DataFrame, dtype="Float64"), dict])
def test_later_edit_does_not_change_predictions(convert, row_count):
    data = convert(simulate_columns(row_count))
    expected = clinfit.cox("Surv(time, status) ~ x", data).predict({"x": [1]}, times=1)
    fit = clinfit.cox("Surv(time, status) ~ x", data)
    if convert is dict:
        data["x"][:] = 0
    else:
        data.loc[:, "x"] = 0.0
    assert fit.predict({"x": [1]}, times=1) == expected


@pytest.mark.parametrize("row_count", [100, 30_000])
def test_later_edit_of_shared_memory_is_an_error(row_count):
    columns = simulate_columns(row_count)
    # A small frame is copied only for a plain `logistic` or `cox` call.
    fit = clinfit.parametric("Surv(time, status) ~ x", pa.table(columns))
    np.random.default_rng(2).shuffle(columns["x"])
    with pytest.raises(clinfit.DataError, match="modified"):
        fit.predict({"x": [1]}, times=1)
