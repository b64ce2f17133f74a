"""Every reference case gives the program's figures through Python.

The Rust tests compare the program with each case's expected values.
"""

import json
import pickle
import re
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pandas as pd
import polars as pl
import pytest

import clinfit
from command_line import translate_command_line

FIXTURE_DIRECTORY = Path(__file__).parents[3] / "fixtures"
CASE_PATHS = sorted(FIXTURE_DIRECTORY.rglob("*.json"))
FLAG_PATTERN = re.compile(r"--[a-z]")
# The tables that a pickle must omit. Any other must survive, so a new table needs a decision.
PATIENT_TABLE_KEYS = {
    *("baseline", "calibration_curve", "columns", "curves", "data", "draws", "equation", "fitted"),
    *("frailties", "hazard", "intervals", "knots", "log_minus_log", "predictions", "quantiles"),
    *("residuals", "restricted_means", "roc"),
}


def call_function(args, read_data=None):
    command, arguments = translate_command_line(args)
    if read_data is not None:
        arguments["data"] = read_data(arguments["data"])
    return getattr(clinfit, command)(**arguments)


def remove_option_syntax(result):
    """`result` without the sentences that mention an option, in either front end's syntax."""
    result = dict(result)
    for key in ("warnings", "notes"):
        pattern = re.compile(r"--[a-z]|[a-z]=")
        result[key] = [None if pattern.search(text) else text for text in result[key]]
    return result


def remove_line_numbers(result):
    """The figures of `result`. A data frame has no lines, and its messages cite none."""
    return {
        key: [{k: v for k, v in row.items() if k != "line"} for row in value]
        if isinstance(value, list)
        else value
        for key, value in result.items()
        if key not in ("warnings", "notes")
    }


def test_finds_the_cases():
    assert len(CASE_PATHS) > 400


@pytest.mark.parametrize(
    "path", CASE_PATHS, ids=lambda path: path.relative_to(FIXTURE_DIRECTORY).as_posix()
)
def test_case_gives_the_programs_json(path, run_program, tmp_path, monkeypatch):
    monkeypatch.chdir(path.parent)
    case = json.loads(path.read_text(encoding="utf-8"))
    *setup, args = (
        [word.replace("{tmp}", str(tmp_path)) for word in words]
        for words in [*case.get("setup", []), case["args"]]
    )
    for setup_args in setup:
        call_function(setup_args)
    with ThreadPoolExecutor(1) as executor:
        program_run = executor.submit(run_program, *args)
        try:
            fit = call_function(args)
        except clinfit.ClinfitError as error:
            assert case.get("error") or case.get("or_error"), error
            assert program_run.result().returncode in (1, 2)
            assert not FLAG_PATTERN.search(str(error))
            return
    expected = program_run.result()
    actual = fit.to_dict()
    assert remove_option_syntax(actual) == remove_option_syntax(expected)
    assert not FLAG_PATTERN.search(" ".join(actual["warnings"] + actual["notes"]))

    unpickled = pickle.loads(pickle.dumps(fit))
    assert set(fit.tables) - PATIENT_TABLE_KEYS == set(unpickled.tables) - {"restricted_means"}

    # The cases from R have clean files, which other libraries read to the same values.
    if path.is_relative_to(FIXTURE_DIRECTORY / "r") and args[0] not in ("bayes", "frailty"):
        readers = [
            lambda name: pd.read_csv(name, keep_default_na=False, na_values=["", "NA"]),
            lambda name: pl.read_csv(name, null_values="NA", infer_schema_length=None),
        ]
        read_data = readers[CASE_PATHS.index(path) % len(readers)]
        from_frame = call_function(args, read_data).to_dict()
        assert remove_line_numbers(from_frame) == remove_line_numbers(expected)
