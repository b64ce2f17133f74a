"""Fits a Dask frame. Rust builds each task and reads its result; this module only schedules."""

import logging
import sys
import time
import warnings
from dataclasses import dataclass
from typing import Any

import dask
from dask.sizeof import sizeof

from . import _native
from ._errors import SignatureError, issue_warnings
from ._fit import Fit
from ._input import ExportedColumns, create_source
from ._progress import ProgressLine
from ._types import ProgressCallback

_LOGGER = logging.getLogger("clinfit.dask")
# A partition holds its data frame, and about as much again in its design.
_RETAINED_SIZE_FACTOR = 2


@dataclass(frozen=True)
class _Input:
    """How a worker reads a partition."""

    read_options: str
    # The columns that were not selected. Options and suggestions can still name them.
    skipped_names: list[str]


class _Partition:
    """A pandas frame with its design, which is rebuilt if Dask moves or spills the partition."""

    def __init__(self, frame: Any, index: int, reading: _Input) -> None:
        self._frame = frame
        self._index = index
        self._reading = reading
        self._native: _native.Partition | None = None

    def _export_columns(self, requested_names: set[str] | None) -> ExportedColumns:
        source = create_source(self._frame)
        if source is None:
            raise SignatureError(f"partition {self._index} is not a data frame")
        names, entries, tables = source.export_columns(requested_names)
        if names is None:
            return names, entries, tables
        skipped_names = self._reading.skipped_names
        return names + skipped_names, entries + [None] * len(skipped_names), tables

    def run_task(self, task: bytes) -> bytes:
        """Return this partition's summary for `task`."""
        if self._native is None:
            options = self._reading.read_options
            self._native = _native.Partition(self._index, self._export_columns, options)
        return self._native.run_task(task)

    def __reduce__(self) -> tuple[Any, ...]:
        return _Partition, (self._frame, self._index, self._reading)

    def __sizeof__(self) -> int:
        return _RETAINED_SIZE_FACTOR * int(sizeof(self._frame))


def _read_and_run_task(frame: Any, index: int, reading: _Input, task: bytes) -> bytes:
    return _Partition(frame, index, reading).run_task(task)


def _merge_summaries(*summaries: bytes) -> bytes:
    return _native.merge_summaries(summaries)


class _TaskRunner:
    """Runs each task on every partition, with Dask's current scheduler."""

    def __init__(
        self, frames: list[Any], reading: _Input, progress: ProgressCallback | None
    ) -> None:
        self._frames = frames
        self._reading = dask.delayed(reading, traverse=False)
        self._progress = progress
        self._retained_partitions: tuple[Any, ...] = ()
        self._pass_count = 0

    def release_partitions(self) -> None:
        """Let the workers free the partitions."""
        self._retained_partitions = ()

    def _map_task(self, task: Any, retains_partitions: bool) -> list[Any]:
        if not retains_partitions:
            self.release_partitions()
            run_task = dask.delayed(_read_and_run_task)
            return [run_task(frame, i, self._reading, task) for i, frame in enumerate(self._frames)]
        if not self._retained_partitions:
            # The scheduler keeps their graph, and recomputes those of a worker that it loses.
            create = dask.delayed(_Partition)
            partitions = [create(frame, i, self._reading) for i, frame in enumerate(self._frames)]
            self._retained_partitions = dask.persist(*partitions)
        run_task = dask.delayed(_Partition.run_task)
        return [run_task(partition, task) for partition in self._retained_partitions]

    def run_task(self, task: bytes, retains_partitions: bool, fan_in: int) -> bytes:
        """Return the summary of `task`, merged on the workers in the order of the partitions."""
        start_time = time.perf_counter()
        if self._progress is not None:
            self._progress("Fitting", self._pass_count, None)
        summaries = self._map_task(dask.delayed(task), retains_partitions)
        merge = dask.delayed(_merge_summaries)
        while len(summaries) > 1:
            starts = range(0, len(summaries), fan_in)
            summaries = [merge(*summaries[start : start + fan_in]) for start in starts]
        with warnings.catch_warnings():
            # A task is part of the graph, because scattered data would not survive its worker.
            warnings.filterwarnings("ignore", "Sending large graph")
            summary: bytes = summaries[0].compute()
        self._pass_count += 1
        _LOGGER.debug(
            "pass %(pass)d: task of %(task_bytes)d bytes, summary of %(summary_bytes)d bytes,"
            " %(seconds).3f s, partitions retained: %(is_retained)s",
            {
                "pass": self._pass_count,
                "task_bytes": len(task),
                "summary_bytes": len(summary),
                "seconds": time.perf_counter() - start_time,
                "is_retained": retains_partitions,
            },
        )
        return summary


def _get_memory_limit() -> int | None:
    """Return the workers' combined memory limit, or None without a client or any such limit."""
    distributed = sys.modules.get("distributed")
    if distributed is None:
        return None
    try:
        client = distributed.get_client()
    except ValueError:
        return None
    workers = client.scheduler_info(n_workers=-1)["workers"].values()
    return sum(worker["memory_limit"] or 0 for worker in workers) or None


def fit_partitions(
    command: str, arguments: dict[str, Any], progress: ProgressCallback | None
) -> Fit:
    """Run `command` on the Dask frame `arguments["data"]`. It consumes `arguments`."""
    frame = arguments.pop("data")
    request = _native.Request(command, arguments, True)
    read_options, used_names = _native.describe_partition_input(request)
    skipped_names = []
    if used_names is not None:
        skipped_names = [str(name) for name in frame.columns if str(name) not in used_names]
        # Dask then reads only these columns of a Parquet file.
        frame = frame[[name for name in frame.columns if str(name) in used_names]]
    # Tuning merges the partitions of a few Parquet columns, so an error would give another index
    # than that of `frame.partitions`.
    with dask.config.set({"optimization.tune.active": False}):
        frames = frame.to_delayed()
    runner = _TaskRunner(frames, _Input(read_options, skipped_names), progress)
    try:
        output = _native.run_on_partitions(request, runner.run_task, _get_memory_limit())
    finally:
        runner.release_partitions()
        if isinstance(progress, ProgressLine):
            progress.erase_line()
    issue_warnings(output.list_warnings())
    return Fit(output, library="pandas")
