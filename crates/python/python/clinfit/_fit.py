"""The result of a command."""

import functools
import json
import math
import os
from typing import Any

from . import _native
from ._errors import OptionError, SignatureError, issue_warnings
from ._input import FrameSource
from ._model import check_path, get_main_table, run_prediction
from ._notebook import Figure, format_display
from ._snapshot import Snapshot
from ._tables import build_row_table, build_table
from ._types import Data, FilePath, Library, Table


def _is_same_file(path: FilePath, other_path: FilePath) -> bool:
    try:
        return os.path.samefile(path, other_path)
    except (OSError, ValueError):
        return False


class Fit:
    """The result of a command: its tables, figures and warnings, and any model.

    Each table is an attribute, such as `coefficients`, in the library that the data came from.
    For a path or a dict, it is a dict of lists. `tables` lists them.

    A fit refers to its rows while it is in memory. Its pickle has only the aggregate tables and
    the model that `save` writes.
    """

    def __init__(
        self,
        output: _native.Output | _native.PendingOutput | Snapshot,
        source: FrameSource | None = None,
        row_table_keys: frozenset[str] = frozenset(),
        library: Library = "dict",
        data_path: FilePath | None = None,
    ) -> None:
        self._data_path = None if data_path is None else os.path.abspath(data_path)
        self._initial_output = output
        self._library = library if source is None else source.library
        # The source keeps alive the shallow copy that protects any shared memory.
        self._source = source
        self._row_table_keys = row_table_keys

    @property
    def title(self) -> str:
        """One line that names the model."""
        return str(self._read_header()["title"])

    @property
    def estimates(self) -> dict[str, float]:
        """The estimate of each coefficient, by name. An aliased coefficient is omitted.

        In a simulation this is much quicker than the table `coefficients`.
        """
        return {name: estimate for name, estimate, _ in self._list_coefficients()}

    @property
    def std_errors(self) -> dict[str, float]:
        """The standard error of each of `estimates`."""
        return {name: std_error for name, _, std_error in self._list_coefficients()}

    @property
    def summary(self) -> dict[str, Any]:
        """The single results, such as `n` and `aic`."""
        return dict(self._read_header()["summary"])

    @property
    def settings(self) -> dict[str, Any]:
        """The conventions in force, such as `ties`."""
        return dict(self._read_header()["settings"])

    @property
    def notes(self) -> list[str]:
        """The sentences under the main table."""
        return list(self._read_header()["notes"])

    @property
    def warnings(self) -> list[str]:
        """The text of each warning that the command issued."""
        return [message for _, message in self._output.list_warnings()]

    @property
    def tables(self) -> list[str]:
        """The key of each table. The argument `show` adds optional ones."""
        return self._output.list_tables()

    @functools.cached_property
    def figures(self) -> dict[str, Figure]:
        """The figures by key. The first use may repeat the fit, to compute them."""
        figures = self._display_output.draw_figures()
        return {key: Figure(title, svg) for key, title, svg in figures}

    def table(self, key: str, library: Library | None = None) -> Table:
        """Return the table `key`, in `library` or else in that of the data."""
        columns = self._output.read_table(key)
        library = library or self._library
        if key in self._row_table_keys and self._source is not None and columns[0][0] == "row":
            return build_row_table(columns, library, self._source.index)
        return build_table(columns, library)

    def to_dict(self) -> dict[str, Any]:
        """Return the program's JSON output."""
        result: dict[str, Any] = json.loads(self._output.format_json(True))
        return result

    def to_markdown(self) -> str:
        """Return the program's Markdown output."""
        return self._output.format_markdown()

    def predict(self, data: Data, **options: Any) -> Table:
        """Return the predictions for the rows of `data`, as a table of its own library.

        `options` are those of `clinfit.predict`, such as `times`. `confidence` defaults to that
        of the fit. A pandas result has the index of `data`, repeated for each time or category.
        """
        options.setdefault("confidence", self.settings.get("confidence"))
        return get_main_table(run_prediction(self._get_native_model(), data, options))

    def save(self, path: FilePath, *, exact: bool = False) -> None:
        """Write the model to `path`, for `clinfit.load` and the command `predict`.

        No single patient can be recovered from the file. With `exact`, it has the exact baseline
        hazard and any group labels, is patient data, and is readable only by its owner.
        """
        check_path(path)
        if not isinstance(exact, bool):
            raise SignatureError(f"`exact` expects True or False, got {type(exact).__name__}")
        if self._data_path is not None and _is_same_file(path, self._data_path):
            raise OptionError(f"`path` is the data file, `{os.fspath(path)}`. Give another path.")
        model, warnings = self._output.build_model(exact)
        if exact and model.is_shareable:
            raise OptionError("this fit has only its shareable model. Leave out exact=True.")
        issue_warnings(warnings)
        model.save(path)

    @functools.cached_property
    def _output(self) -> _native.Output | Snapshot:
        pending = self._initial_output
        if not isinstance(pending, _native.PendingOutput):
            return pending
        output = pending.complete_output()
        issued_warnings = pending.list_warnings()
        issue_warnings(entry for entry in output.list_warnings() if entry not in issued_warnings)
        return output

    def _list_coefficients(self) -> list[tuple[str, float, float]]:
        if isinstance(self._initial_output, _native.PendingOutput):
            return self._initial_output.list_coefficients()
        table = self.table("coefficients", "dict") if "coefficients" in self.tables else {}
        if not {"term", "estimate"} <= table.keys():
            raise AttributeError("this result has no coefficients")
        std_errors = table.get("std_error", [None] * len(table["term"]))
        return [
            (name, estimate, math.nan if std_error is None else std_error)
            for name, estimate, std_error in zip(
                table["term"], table["estimate"], std_errors, strict=True
            )
            if estimate is not None and not math.isnan(estimate)
        ]

    def _read_header(self) -> dict[str, Any]:
        header: dict[str, Any] = json.loads(self._output.format_json(False))
        return header

    @functools.cached_property
    def _display_output(self) -> _native.Output | Snapshot:
        return self._output.compute_figures() or self._output

    @functools.cached_property
    def _exact_model(self) -> _native.Model:
        return self._output.build_model(True)[0]

    def _get_native_model(self) -> _native.Model:
        return self._exact_model

    def __getattr__(self, key: str) -> Table:
        if key.startswith("_"):
            raise AttributeError(key)
        if key not in self.tables:
            keys = ", ".join(f"`{key}`" for key in self.tables)
            remedy = "the argument `show` adds optional tables"
            if isinstance(self._output, Snapshot):
                remedy = "a pickle omits tables of single patients, so read those before pickling"
            raise AttributeError(
                f"this result has no attribute or table `{key}`. It has {keys}; {remedy}."
            )
        return self.table(key)

    def __dir__(self) -> list[str]:
        return [*super().__dir__(), *self.tables]

    def __str__(self) -> str:
        return self._output.format_text(False).rstrip("\n")

    def __repr__(self) -> str:
        return self._output.format_text(True).rstrip("\n")

    def _repr_html_(self) -> str:
        return format_display(self._display_output.format_html(), self.figures.values())

    # A copy stays in this process, so it keeps the exact model. A fit is immutable.
    def __copy__(self) -> "Fit":
        return self

    def __deepcopy__(self, memo: object) -> "Fit":
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        output = self._output
        snapshot = output if isinstance(output, Snapshot) else Snapshot.from_output(output)
        return Fit, (snapshot, None, frozenset(), self._library)
