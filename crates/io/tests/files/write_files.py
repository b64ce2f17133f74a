"""Writes the simulated data files of this directory, with the programs that users have.

Run it here, with pandas, polars, pyarrow, duckdb and pyreadstat installed, and then
`Rscript write_files.R`. Each `NAME.expected.csv` is what pyreadstat reads from `NAME`, so run
`python write_files.py expected` last.
"""

import datetime as dt
import shutil
import sys
import uuid
from decimal import Decimal
from pathlib import Path

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pyreadstat

ROW_COUNT = 60
STAGES = ["mild", "moderate", "severe", "critical"]
VALUE_LABELS = {
    "arm": {1: "Placebo", 2: "Drug"},
    "stage": dict(enumerate(STAGES, 1)),
    "died": {0: "Alive", 1: "Died"},
}


def simulate_trial():
    generator = np.random.default_rng(1)
    trial = pd.DataFrame(
        {
            "id": np.arange(1, ROW_COUNT + 1, dtype="int32"),
            "arm": generator.integers(1, 3, ROW_COUNT, dtype="int8"),
            "stage": generator.integers(1, 5, ROW_COUNT, dtype="int16"),
            "died": generator.integers(0, 2, ROW_COUNT, dtype="int8"),
            "age": generator.integers(40, 80, ROW_COUNT).astype("float64"),
            "dose": generator.choice([0.1, 0.7, 2.5], ROW_COUNT),
            "site": generator.choice(["Zürich", "Oslo", "São Paulo"], ROW_COUNT),
            "entry": pd.Timestamp("2020-01-31")
            + pd.to_timedelta(generator.integers(0, 300, ROW_COUNT), "D"),
            "seen": pd.Timestamp("2021-06-01")
            + pd.to_timedelta(generator.integers(0, 10**7, ROW_COUNT), "s"),
        }
    )
    trial.loc[3, "age"] = np.nan
    return trial


def write_stata(trial):
    for release, byte_order in [(114, ">"), (117, "<"), (118, "<"), (119, ">")]:
        trial.astype({"dose": "float32"}).to_stata(
            f"pandas-{release}.dta",
            version=release,
            byteorder=byte_order,
            write_index=False,
            convert_dates={"entry": "td", "seen": "tc"},
            value_labels=VALUE_LABELS,
            variable_labels={"age": "Âge (years)"},
            time_stamp=dt.datetime(2024, 1, 1),
            **({"convert_strl": ["site"]} if release in (117, 118) else {}),
        )
    tagged = trial.assign(entry=trial["entry"].dt.date, age=trial["age"].astype(object))
    tagged.loc[3, "age"] = "a"
    for version in [8, 15]:
        pyreadstat.write_dta(
            tagged.assign(site="Oslo") if version == 8 else tagged,
            f"pyreadstat-{version}.dta",
            version=version,
            variable_value_labels={**VALUE_LABELS, "age": {"a": "Refused"}},
            missing_user_values={"age": ["a"]},
        )


def write_spss(trial):
    declared = trial.assign(entry=trial["entry"].dt.date)
    declared.loc[3, "age"] = 999
    declared.loc[4, "dose"] = -2
    declared["a_long_variable_name"] = ["0123456789" * 60 + "é", "short", ""] * (ROW_COUNT // 3)
    declared["sex"] = ["M", "F", "X"] * (ROW_COUNT // 3)
    for name, options in [
        ("pyreadstat.sav", {"row_compress": True}),
        ("pyreadstat.zsav", {"compress": True}),
    ]:
        pyreadstat.write_sav(
            declared,
            name,
            column_labels={"age": "Âge (years)"},
            variable_value_labels={
                **VALUE_LABELS,
                "age": {999: "Unknown"},
                "sex": {"M": "Male", "F": "Female"},
            },
            missing_ranges={"age": [999], "dose": [{"lo": -9, "hi": -1}], "sex": ["X"]},
            **options,
        )
    labelled = pd.DataFrame(
        {
            "age": [61, 72, 55, 48, 999, 66],
            "cause": [1, 8, 9, 1, 5, 1],
            "grade": [0, 1, 2, 0, 1, 2],
            "region": ["north-east", "south-west", "not stated"] * 2,
        }
    )
    pyreadstat.write_sav(
        labelled,
        "labels.sav",
        variable_value_labels={
            "age": {999: "Unknown"},
            "cause": {1: "Cancer", 8: "Other", 9: "Other"},
            "grade": {0: "1", 1: "2", 2: "3"},
            "region": {"north-east": "NE", "south-west": "SW"},
        },
        missing_ranges={"region": ["not stat"]},
    )


def write_parquet(trial):
    frame = trial.assign(
        arm=pd.Categorical.from_codes(trial["arm"] - 1, ["Placebo", "Drug"]),
        stage=pd.Categorical.from_codes(trial["stage"] - 1, STAGES, ordered=True),
        died=trial["died"] == 1,
        delay=trial["seen"] - trial["entry"],
    )
    days = frame["delay"].dt.total_seconds() / 86400
    frame.assign(delay=days).to_csv("trial.csv", index=False)
    frame.set_axis(np.arange(ROW_COUNT) ** 2).to_parquet("pandas.parquet")
    table = pa.Table.from_pandas(frame, preserve_index=False).replace_schema_metadata()
    pq.write_table(table, "gzip.parquet", compression="gzip", row_group_size=40)
    pq.write_table(table, "lz4.parquet", compression="lz4", data_page_version="2.0")
    pq.write_table(table.select(["id"]), "brotli.parquet", compression="brotli")
    shutil.rmtree("parts", ignore_errors=True)
    pq.write_to_dataset(
        table.select(["id", "arm", "site"]).append_column("year", [[2020] * 40 + [2021] * 20]),
        "parts",
        partition_cols=["year"],
        basename_template="part-{i}.parquet",
    )
    Path("parts/_SUCCESS").touch()
    polars_types = {"arm": pl.Categorical, "stage": pl.Enum(STAGES)}
    pl.from_pandas(frame).cast(polars_types).write_parquet("polars.parquet")
    duckdb.from_arrow(table).write_parquet("duckdb.parquet")

    noon = dt.datetime(2020, 1, 31, 12, tzinfo=dt.UTC)
    types = {
        "long": pa.array([2**64 - 1, 2**64 - 2], pa.uint64()),
        "unsigned": pa.array([2**32 - 1, None], pa.uint32()),
        "half": pa.array(np.array([1.5, -2], "float16")),
        "single": pa.array([0.7, None], pa.float32()),
        "decimal": pa.array([Decimal("-1.25"), None], pa.decimal128(30, 20)),
        "date": pa.array([noon.date(), None]),
        "int96": pa.array([noon, None], pa.timestamp("us", "Asia/Tokyo")),
        "time": pa.array([dt.time(0, 1, 30), None]),
        "nulls": pa.nulls(2),
        "uuid": pa.array([uuid.UUID(int=1).bytes, None], pa.uuid()),
        "list": pa.array([[1], []]),
        "struct": pa.array([{"a": 1, "b": 2}, None]),
        "rank": pa.array(pd.Categorical([1, 3], [3, 2, 1], ordered=True)),
    }
    pq.write_table(pa.table(types), "types.parquet", use_deprecated_int96_timestamps=True)

    regions = pd.DataFrame({"region": pd.Categorical(["NA", "EU", None])})
    table = pa.Table.from_pandas(regions.set_axis(pd.RangeIndex(101, 106, 2, name="id")))
    pq.write_table(table, "range-index.parquet")
    pq.write_table(table.slice(1), "range-index-slice.parquet")


def write_expected():
    for path in sorted(Path().glob("*")):
        if path.suffix in (".dta", ".sav", ".zsav") and path.stem != "labels":
            read = pyreadstat.read_dta if path.suffix == ".dta" else pyreadstat.read_sav
            frame, _ = read(path, apply_value_formats=True, formats_as_category=False)
            frame.to_csv(f"{path}.expected.csv", index=False, float_format="%.7g")


if sys.argv[1:] == ["expected"]:
    write_expected()
else:
    for write in (write_stata, write_spss, write_parquet):
        write(simulate_trial())
