"""Exports the columns that a request needs, from any kind of data frame."""

import importlib.util
import os
import sys
from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias

from ._errors import SignatureError, create_error
from ._types import Data, Library
from ._values import convert_to_builtin

# The name of every column, an entry for each, and tables with the Arrow C stream interface. If the
# names are None, the columns are those of the tables. An entry is one of:
#   None                             the column was not requested
#   a list                           Python values
#   a NumPy array                    float64, float32, int64, or uint8 for booleans
#   (table index, column index)      a column of one of the tables
#   (codes, categories, is_ordered)  a categorical, with int64 codes and a list of categories
ExportedColumns: TypeAlias = tuple[list[str] | None, list[Any], list[Any]]

# From this many rows, sharing a pandas column through Arrow is quicker than copying it.
_MIN_SHARED_ROW_COUNT = 20_000
# The classes of polars and pyarrow that can be a type of dates.
_DATE_TYPE_NAMES = frozenset({"DataType", "Date", "Datetime", "TimestampType"})


def is_instance(value: object, module_name: str, *class_names: str) -> bool:
    """Return whether `value` is of one of these classes, without importing their module."""
    module = sys.modules.get(module_name)
    # Every call runs this, and `any` with a generator is slower.
    for name in class_names:  # noqa: SIM110
        if isinstance(value, getattr(module, name, ())):
            return True
    return False


class FrameSource:
    """A data frame in memory. This base class reads any table through the Arrow stream alone."""

    library: Library = "dict"

    def __init__(self, data: Data) -> None:
        self.data = data
        # The time zone of each exported column of dates, which is None if it has none.
        self.time_zones: dict[str, str | None] = {}

    @property
    def index(self) -> Any:
        """The labels of the rows, if the library has them."""
        return None

    def export_columns(self, requested_names: set[str] | None) -> ExportedColumns:
        """Return at least the columns of `requested_names`, or all if that is None."""
        return None, [], [self.data]


class _ArrowSource(FrameSource):
    """A table whose columns can be selected before it is exported."""

    def list_names(self) -> list[str]:
        raise NotImplementedError

    def select_columns(self, names: list[str], indices: list[int]) -> Any:
        raise NotImplementedError

    def export_columns(self, requested_names: set[str] | None) -> ExportedColumns:
        names = self.list_names()
        indices = _select_indices(names, requested_names)
        entries: list[Any] = [None] * len(names)
        for position, index in enumerate(indices):
            entries[index] = (0, position)
        table = self.select_columns(names, indices)
        dtypes = table.dtypes if self.library == "polars" else table.schema.types
        for index, dtype in zip(indices, dtypes, strict=True):
            if type(dtype).__name__ in _DATE_TYPE_NAMES:
                _record_time_zone(self.time_zones, names[index], dtype)
        return names, entries, [table]


class _PyarrowSource(_ArrowSource):
    library = "pyarrow"

    def list_names(self) -> list[str]:
        return list(self.data.schema.names)

    def select_columns(self, names: list[str], indices: list[int]) -> Any:
        return self.data.select(indices)


class _PolarsSource(_ArrowSource):
    library = "polars"

    def list_names(self) -> list[str]:
        return list(self.data.columns)

    def select_columns(self, names: list[str], indices: list[int]) -> Any:
        if len(indices) == len(names):
            return self.data
        # `select` starts the query engine, which takes longer than a small fit.
        return sys.modules["polars"].DataFrame([self.data.to_series(index) for index in indices])


class _LazyPolarsSource(_ArrowSource):
    library = "polars"

    def list_names(self) -> list[str]:
        return list(self.data.collect_schema().names())

    def select_columns(self, names: list[str], indices: list[int]) -> Any:
        return self.data.select(sys.modules["polars"].nth(indices)).collect()


class _PandasSource(FrameSource):
    """A pandas frame, by column. Its own Arrow export needs pyarrow, and is slow to start."""

    library = "pandas"

    def __init__(self, data: Data) -> None:
        # An index is immutable, apart from its names.
        self._index = data.index
        self._index_names = self._index.names
        # From pandas 3, the caller's later edits leave a shallow copy unchanged.
        self.is_shared = (
            len(self._index) >= _MIN_SHARED_ROW_COUNT
            and int(sys.modules["pandas"].__version__.split(".")[0]) >= 3
            and _has_pyarrow()
        )
        super().__init__(data.copy(deep=False) if self.is_shared else data)

    @property
    def index(self) -> Any:
        return self._index.set_names(self._index_names)

    def export_columns(self, requested_names: set[str] | None) -> ExportedColumns:
        names = list(map(str, _list_labels(self.data.columns)))
        # The public accessors build a series, which takes ten times as long.
        get_array = getattr(self.data, "_get_column_array", None) or self._get_series
        column_count = len(names)
        # `.` and `describe` request every column, which must not make the index a covariate.
        levels = [] if requested_names is None else self._list_named_levels(names)
        for level in levels:
            names.append(str(self._index_names[level]))
        if not names:
            # A model without covariates still needs the number of rows.
            return ["index"], [[None] * len(self._index)], []
        exporter = _ColumnExporter(names, self.time_zones, self.is_shared)
        for index in _select_indices(names, requested_names):
            if index < column_count:
                exporter.add_column(index, get_array(index))
            else:
                exporter.add_column(index, self._read_level(levels[index - column_count]))
        return exporter.finish_export()

    def _get_series(self, index: int) -> Any:
        return self.data.iloc[:, index]

    def _list_named_levels(self, column_names: list[str]) -> list[int]:
        """Return the levels of the index whose name is not that of a column."""
        return [
            level
            for level, name in enumerate(self._index_names)
            if name is not None and str(name) not in column_names
        ]

    def _read_level(self, level: int) -> Any:
        # pandas would take `level` as a name, if some level has that integer as its name.
        return self._index.set_names([None] * self._index.nlevels).get_level_values(level)


class _MappingSource(FrameSource):
    """A dict of columns, or a NumPy record array."""

    def export_columns(self, requested_names: set[str] | None) -> ExportedColumns:
        keys = list(self.data if isinstance(self.data, Mapping) else self.data.dtype.names)
        names = [str(key) for key in keys]
        exporter = _ColumnExporter(names, self.time_zones, is_shared=False)
        first_index = None
        for index in _select_indices(names, requested_names):
            column = self.data[keys[index]]
            if is_instance(column, "pandas", "Series"):
                first_index = column.index if first_index is None else first_index
                if not column.index.equals(first_index):
                    problem = "its index differs from that of an earlier series"
                    raise _create_column_error(names[index], problem, "Give a pandas frame")
            exporter.add_column(index, column)
        return exporter.finish_export()


class _ColumnExporter:
    """Builds `ExportedColumns` from separate columns."""

    def __init__(
        self, names: list[str], time_zones: dict[str, str | None], is_shared: bool
    ) -> None:
        self.names = names
        self.time_zones = time_zones
        self.is_shared = is_shared
        self.entries: list[Any] = [None] * len(names)
        self.tables: list[Any] = []
        self.arrow_arrays: dict[int, Any] = {}
        self.numpy_array_type: Any = getattr(sys.modules.get("numpy"), "ndarray", None)

    def add_column(self, index: int, column: Any) -> None:
        if type(column) is self.numpy_array_type and column.ndim == 1:
            self._add_numpy_array(index, column)
        elif isinstance(column, list):
            self.entries[index] = column
        elif is_instance(column, "pandas", "Series", "Index"):
            is_numpy = isinstance(column.dtype, sys.modules["numpy"].dtype)
            self.add_column(index, column.to_numpy() if is_numpy else column.array)
        elif is_instance(column, "pandas", "Categorical"):
            categories = [_convert_category(category) for category in column.categories]
            self.entries[index] = (column.codes.astype("int64"), categories, column.ordered)
        elif is_instance(column, "pandas.api.extensions", "ExtensionArray"):
            self._add_through_pyarrow(index, column)
        elif is_instance(column, "pyarrow", "Array", "ChunkedArray"):
            _record_time_zone(self.time_zones, self.names[index], column.type)
            self.arrow_arrays[index] = column
        elif is_instance(column, "polars", "Series"):
            _record_time_zone(self.time_zones, self.names[index], column.dtype)
            self.entries[index] = (len(self.tables), 0)
            self.tables.append(column.to_frame())
        else:
            self._add_sequence(index, column)

    def _add_numpy_array(self, index: int, array: Any) -> None:
        dtype = array.dtype
        if dtype.char in "dl" and dtype.itemsize == 8 and dtype.isnative and array.flags.aligned:
            if self.is_shared:
                self.arrow_arrays[index] = array
            else:
                self.entries[index] = array
        elif dtype.kind == "b":
            self.entries[index] = array.view("uint8")
        elif dtype.kind == "f":
            self.entries[index] = array.astype("float32" if dtype.itemsize <= 4 else "float64")
        elif dtype.kind == "i" or (dtype.kind == "u" and dtype.itemsize < 8):
            self.entries[index] = array.astype("int64")
        elif dtype.kind in "mM":
            self._add_through_pyarrow(index, array)
        else:
            self.entries[index] = array.tolist()

    def _add_through_pyarrow(self, index: int, array: Any) -> None:
        """Add `array` as an Arrow array if pyarrow can convert it, or else value by value."""
        _record_time_zone(self.time_zones, self.names[index], array.dtype)
        if _has_pyarrow():
            import pyarrow

            try:
                # pyarrow can share the memory of `array`, which the caller may edit later.
                values = array if self.is_shared else array.copy()
                self.arrow_arrays[index] = pyarrow.array(values, from_pandas=True)
                return
            except (pyarrow.ArrowException, TypeError):
                pass
        self.entries[index] = list(array)

    def _add_sequence(self, index: int, column: Any) -> None:
        values = list(column) if isinstance(column, tuple) else convert_to_builtin(column)
        if isinstance(values, str | bytes) or not isinstance(values, Sequence):
            problem = f"expected a one-dimensional sequence, got {type(column).__name__}"
            raise _create_column_error(self.names[index], problem, "Give a list or an array")
        self.entries[index] = list(values)

    def finish_export(self) -> ExportedColumns:
        if self.arrow_arrays:
            import pyarrow

            # Each length has its own table, so that Rust reports a mismatch with its column.
            indices_by_length: dict[int, list[int]] = {}
            for index, array in self.arrow_arrays.items():
                indices_by_length.setdefault(len(array), []).append(index)
            for indices in indices_by_length.values():
                for position, index in enumerate(indices):
                    self.entries[index] = (len(self.tables), position)
                self.tables.append(pyarrow.table({str(j): self.arrow_arrays[j] for j in indices}))
        return self.names, self.entries, self.tables


def _list_labels(index: Any) -> list[Any]:
    """Return the labels of a pandas index. On Arrow text, `tolist` is a seventh of a small fit."""
    values = index.values
    is_arrow = type(values).__name__ == "ArrowStringArray"
    labels: list[Any] = values.__arrow_array__().to_pylist() if is_arrow else index.tolist()
    return labels


def _has_pyarrow() -> bool:
    if "pyarrow" in sys.modules:
        return sys.modules["pyarrow"] is not None
    return importlib.util.find_spec("pyarrow") is not None


def _create_column_error(name: str, problem: str, remedy: str) -> Exception:
    return create_error("data", f"column `{name}`: {problem}. {remedy}.", name, [])


def _record_time_zone(time_zones: dict[str, str | None], name: str, dtype: Any) -> None:
    """Add the column `name` to `time_zones`, if `dtype`, of any library, is a type of dates."""
    dtype = getattr(dtype, "pyarrow_dtype", dtype)
    type_name = type(dtype).__name__
    if type_name in ("DatetimeTZDtype", "TimestampType", "Datetime"):
        time_zone = dtype.time_zone if type_name == "Datetime" else dtype.tz
        time_zones[name] = None if time_zone is None else str(time_zone)
    elif type_name in ("DateTime64DType", "Date") or (
        type_name == "DataType" and str(dtype).startswith("date")
    ):
        time_zones[name] = None


def _convert_category(category: Any) -> Any:
    """Return `category` as a built-in scalar. Any other, such as an interval, becomes text."""
    value = convert_to_builtin(category)
    return value if isinstance(value, str | int | float) else str(category)


def _select_indices(names: list[str], requested_names: set[str] | None) -> list[int]:
    """Return the indices of the requested columns, and at least one, for the number of rows."""
    if requested_names is None:
        return list(range(len(names)))
    indices = [index for index, name in enumerate(names) if name in requested_names]
    return indices or list(range(min(1, len(names))))


def create_source(data: Data) -> FrameSource | None:
    """Return the source of `data`, or None if it is a path or is None."""
    if is_instance(data, "pandas", "DataFrame"):
        return _PandasSource(data)
    if is_instance(data, "polars", "DataFrame"):
        return _PolarsSource(data)
    if data is None or isinstance(data, str | os.PathLike):
        return None
    if is_instance(data, "polars", "LazyFrame"):
        return _LazyPolarsSource(data)
    if is_instance(data, "pyarrow", "Table", "RecordBatch"):
        return _PyarrowSource(data)
    if isinstance(data, Mapping) or (is_instance(data, "numpy", "ndarray") and data.dtype.names):
        return _MappingSource(data)
    is_column = is_instance(data, "pandas", "Series") or is_instance(data, "polars", "Series")
    if hasattr(data, "__arrow_c_stream__") and not is_column:
        source = FrameSource(data)
        if is_instance(data, "pyarrow", "RecordBatchReader"):
            source.library = "pyarrow"
        return source
    remedy = ""
    if is_instance(data, "pandas", "Series"):
        remedy = ". For one row, use frame.iloc[[position]]."
    elif isinstance(data, list):
        remedy = ". For a list of dicts, use pandas.DataFrame(rows)."
    raise SignatureError(
        "`data` expects a data frame, a dict of columns or a path,"
        f" got {type(data).__name__}{remedy}"
    )
