"""Times fits to simulated Parquet files on a loopback cluster, and prints Markdown tables.

Usage: python partitions.py [ROWS]. It needs the package clinfit with its extra `dask`.
"""

import logging
import math
import statistics
import sys
import tempfile
import time
import warnings
from pathlib import Path
from typing import Any

import clinfit
import dask.dataframe as dd
import numpy as np
import pandas as pd
from distributed import Client, LocalCluster

COVARIATE_COUNT = 10
PARTITION_LENGTH = 250_000
LARGE_MEMORY_LIMIT = 4_000_000_000
SMALL_MEMORY_LIMIT = 500_000_000
TERMS = " + ".join(f"x{j}" for j in range(COVARIATE_COUNT))
# The label, the command and the outcome of each model.
MODELS = [
    ("Logistic", "logistic", "y"),
    ("Multinomial, 4 categories", "multinomial", "grade"),
    ("Ordinal, 4 categories", "ordinal", "grade"),
    ("Weibull", "parametric", "Surv(day, status)"),
    ("Cox, 3,650 event times", "cox", "Surv(day, status)"),
]


class PassRecorder(logging.Handler):
    """Collects what the logger `clinfit.dask` says of each pass."""

    def __init__(self) -> None:
        super().__init__()
        self.passes: list[Any] = []

    def emit(self, record: logging.LogRecord) -> None:
        self.passes.append(record.args)


def write_partitions(directory: Path, partition_count: int) -> None:
    """Write those of the first `partition_count` files that are absent."""
    for index in range(partition_count):
        path = directory / f"{index:04}.parquet"
        if path.exists():
            continue
        rng = np.random.default_rng(index)
        x = rng.normal(size=(PARTITION_LENGTH, COVARIATE_COUNT))
        eta = x @ np.linspace(-0.3, 0.3, COVARIATE_COUNT)
        latent = eta + rng.logistic(size=PARTITION_LENGTH)
        event_day = np.ceil(3000 * rng.exponential(np.exp(-eta)))
        frame = pd.DataFrame(x, columns=[f"x{j}" for j in range(COVARIATE_COUNT)])
        frame["y"] = latent > 0
        frame["grade"] = np.digitize(latent, [-1, 0, 1])
        frame["day"] = np.minimum(event_day, 3650)
        frame["status"] = event_day <= 3650
        frame.to_parquet(path)


def start_cluster(memory_limit: int) -> Any:
    """Return two worker processes of one thread each."""
    return LocalCluster(
        host="127.0.0.1",
        n_workers=2,
        threads_per_worker=1,
        memory_limit=memory_limit,
        dashboard_address=None,
        scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
    )


def time_fit(command: str, outcome: str, data: Any) -> tuple[Any, float, list[Any]]:
    """Return the fit, its seconds, and the record of each of its passes."""
    recorder = PassRecorder()
    logger = logging.getLogger("clinfit.dask")
    logger.setLevel(logging.DEBUG)
    logger.handlers = [recorder]
    start_time = time.perf_counter()
    fit = getattr(clinfit, command)(f"{outcome} ~ {TERMS}", data, progress=False)
    return fit, time.perf_counter() - start_time, recorder.passes


def describe_iteration(command: str, passes: list[Any]) -> tuple[float, int, int]:
    """Return the seconds of one iteration, and its bytes to and from each partition."""
    # The passes of the iterations are the most frequent sizes. Cox's alternate between two.
    sizes = [record["summary_bytes"] for record in passes[3:]]
    modes = [statistics.mode(reversed(sizes))]
    if command == "cox":
        modes.append(max(sizes))
    groups = [[record for record in passes if record["summary_bytes"] == size] for size in modes]
    seconds = sum(statistics.median(record["seconds"] for record in group) for group in groups)
    task_bytes = sum(group[0]["task_bytes"] for group in groups)
    return seconds, task_bytes, sum(modes)


def compute_max_difference(actual: Any, expected: Any) -> float:
    """Return the largest difference in an estimate or its error, in standard errors."""
    keys = ["estimate", "std_error"]
    differences = (actual.coefficients[keys] - expected.coefficients[keys]).abs().max(axis=1)
    return float((differences / expected.coefficients["std_error"]).max())


def compare_with_memory(directory: Path, partition_count: int) -> None:
    """Print the table of each model, on data that fit in the workers' memory."""
    write_partitions(directory, partition_count)
    print(f"{partition_count * PARTITION_LENGTH:,} rows in {partition_count} files\n")
    print(
        "| Model | One process, s | Dask, s | Passes | Iteration, s | Bytes to a partition"
        " | Bytes from it | Largest difference, SE |\n|---|--:|--:|--:|--:|--:|--:|--:|"
    )
    with start_cluster(LARGE_MEMORY_LIMIT) as cluster, Client(cluster):
        # The workers import their libraries in this fit.
        time_fit("logistic", "y", dd.read_parquet(directory).partitions[:2])
        for label, command, outcome in MODELS:
            start_time = time.perf_counter()
            expected, _, _ = time_fit(command, outcome, pd.read_parquet(directory))
            memory_seconds = time.perf_counter() - start_time
            actual, seconds, passes = time_fit(command, outcome, dd.read_parquet(directory))
            iteration_seconds, task_bytes, summary_bytes = describe_iteration(command, passes)
            print(
                f"| {label} | {memory_seconds:.1f} | {seconds:.1f} | {len(passes)}"
                f" | {iteration_seconds:.2f} | {task_bytes:,} | {summary_bytes:,}"
                f" | {compute_max_difference(actual, expected):.0e} |",
                flush=True,
            )


def exceed_memory(directory: Path, partition_count: int) -> None:
    """Print the table of two models, on data that exceed the workers' combined limit."""
    write_partitions(directory, partition_count)
    size = sum(path.stat().st_size for path in directory.iterdir())
    print(
        f"\n{partition_count * PARTITION_LENGTH:,} rows in {partition_count} files of"
        f" {size / 1e9:.1f} GB in all; combined limit {2 * SMALL_MEMORY_LIMIT / 1e9:.1f} GB\n"
    )
    print("| Model | Dask, s | Passes | Iteration, s |\n|---|--:|--:|--:|")
    with start_cluster(SMALL_MEMORY_LIMIT) as cluster, Client(cluster):
        for label, command, outcome in (MODELS[0], MODELS[-1]):
            _, seconds, passes = time_fit(command, outcome, dd.read_parquet(directory))
            iteration_seconds = describe_iteration(command, passes)[0]
            print(f"| {label} | {seconds:.0f} | {len(passes)} | {iteration_seconds:.1f} |")


def main() -> None:
    """Print both tables. The second has four times the rows of the first."""
    warnings.simplefilter("ignore", clinfit.ClinfitWarning)
    row_count = int(sys.argv[1]) if len(sys.argv) > 1 else 4_000_000
    partition_count = math.ceil(row_count / PARTITION_LENGTH)
    with tempfile.TemporaryDirectory() as directory:
        compare_with_memory(Path(directory), partition_count)
        exceed_memory(Path(directory), 4 * partition_count)


if __name__ == "__main__":
    main()
