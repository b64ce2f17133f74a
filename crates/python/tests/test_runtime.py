"""Threads, signals, progress, forks and the command."""

import os
import signal
import threading
import time

import numpy as np
import pytest

import clinfit

# Each run has at least 100 steps, and takes seconds or minutes unless it is cancelled.
LONG_RUNS = {
    "Sampling": lambda **arguments: clinfit.bayes(
        "Surv(time, status) ~ rx + age", "example:colon", draws=100_000, **arguments
    ),
    "Resampling": lambda **arguments: clinfit.logistic(
        "y ~ .", simulate_cohort(20_000, 20), validate=10_000, **arguments
    ),
    "imputation": lambda **arguments: clinfit.logistic(
        "y ~ .", simulate_cohort(20_000, 20, 0.1), impute=500, **arguments
    ),
    "cross-validation": lambda **arguments: clinfit.logistic(
        "y ~ .", simulate_cohort(20_000, 10), penalty="lasso", folds=100, **arguments
    ),
}


def simulate_cohort(row_count, column_count, missing_fraction=0.0):
    generator = np.random.default_rng(1)
    x = generator.normal(size=(column_count, row_count))
    y = x[0] + generator.logistic(size=row_count) > 0
    x[1, generator.random(row_count) < missing_fraction] = np.nan
    return {"y": y, **{f"x{index}": column for index, column in enumerate(x)}}


def wait_until_idle(timeout=60):
    """Waits until no thread of this process uses the processor."""
    deadline = time.monotonic() + timeout
    while time.monotonic() < deadline:
        start = time.process_time()
        time.sleep(0.3)
        if time.process_time() - start < 0.01:
            return
    pytest.fail("the cancelled run is still computing")


@pytest.mark.parametrize("kind", LONG_RUNS)
def test_interrupt_cancels_a_long_run(kind, tmp_path):
    events = []

    def interrupt_after_a_step(stage, completed_count, step_count):
        if completed_count > 0 and not events:
            events.append((completed_count, step_count))
            threading.Thread(target=signal.raise_signal, args=[signal.SIGINT]).start()

    with pytest.raises(KeyboardInterrupt):
        LONG_RUNS[kind](progress=interrupt_after_a_step, save=tmp_path / "model.json")
    [(completed_count, step_count)] = events
    assert completed_count < step_count
    wait_until_idle()
    assert list(tmp_path.iterdir()) == []


def test_other_threads_run_during_a_fit_and_progress_is_erased(capsys):
    # The timer's thread needs the GIL, and only it can end the run.
    timer = threading.Timer(1.5, signal.raise_signal, [signal.SIGINT])
    timer.start()
    try:
        with pytest.raises(KeyboardInterrupt):
            LONG_RUNS["Sampling"](progress=True)
    finally:
        timer.cancel()
    *_, last_line, blank_line, rest = capsys.readouterr().err.split("\r")
    assert last_line.startswith("Sampling [")
    assert (blank_line.strip(), rest) == ("", "")


def test_writing_files_leaves_pythons_signal_handler(tmp_path, run_script):
    source = f"""
import clinfit, signal
clinfit.cox("Surv(time, status) ~ sex", "example:kidney", save={str(tmp_path / "m.json")!r})
try:
    signal.raise_signal(signal.SIGINT)
except KeyboardInterrupt:
    print("interrupted")
"""
    assert run_script(source).strip() == "interrupted"


def test_results_do_not_depend_on_threads():
    data = simulate_cohort(30_000, 10)
    results = {}

    def fit_with_threads(thread_count):
        results[thread_count] = clinfit.logistic("y ~ .", data, threads=thread_count).to_dict()

    threads = [threading.Thread(target=fit_with_threads, args=[n]) for n in (None, 1, 3)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert results[None] == results[1] == results[3]


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_forked_process_fits_after_its_parent(run_script):
    source = """
import clinfit, multiprocessing

def fit_models(thread_count):
    data = clinfit.example("birthwt")
    fit = clinfit.logistic("low ~ age + weight", data, penalty="lasso", threads=thread_count)
    large_data = {name: values * 200 for name, values in data.items()}
    return fit.to_dict(), fit.predict(large_data)["probability"][:5]

expected = [fit_models(None), fit_models(2)]
with multiprocessing.get_context("fork").Pool(2) as pool:
    print(pool.map_async(fit_models, [None, 2]).get(timeout=60) == expected)
"""
    assert run_script(source).strip() == "True"


def test_command_has_the_programs_exit_status(run_program):
    assert run_program("cox", "example:kidney", "Surv(time, status) ~ sex")["summary"]["n"] == 76
    assert run_program("cox", "example:kidney", "Surv(time, status) ~ nothing").returncode == 1
    assert run_program("cox", "--no-such-flag").returncode == 2
