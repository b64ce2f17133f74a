"""Builds a table in the caller's own library."""

import importlib
from typing import Any, TypeAlias, overload

from . import _native
from ._errors import OptionError
from ._types import Library, Table

# The name, the type ("int", "float", "bool" or "str") and the values, in which None is missing.
Column: TypeAlias = tuple[str, str, list[Any]]


def build_table(columns: list[Column], library: Library, index: Any = None) -> Table:
    """Return `columns` as a table of `library`. `index` labels the rows of a pandas frame."""
    if library == "dict":
        return {name: list(values) for name, _, values in columns}
    if library not in ("pandas", "polars", "pyarrow"):
        raise OptionError(
            f"`library` must be `dict`, `pandas`, `polars` or `pyarrow`, got {library!r}"
        )
    module = importlib.import_module(library)
    if library == "pandas":
        arrays = {name: _build_pandas_array(kind, values) for name, kind, values in columns}
        return module.DataFrame(arrays, index=index)
    if library == "polars":
        types = {"int": int, "float": float, "bool": bool, "str": str}
        return module.DataFrame(
            [module.Series(name, values, types[kind]) for name, kind, values in columns]
        )
    aliases = {"int": "int64", "float": "float64", "bool": "bool", "str": "string"}
    return module.table(
        {
            name: module.array(values, module.type_for_alias(aliases[kind]))
            for name, kind, values in columns
        }
    )


def _build_pandas_array(kind: str, values: list[Any]) -> Any:
    import numpy

    if kind == "float" or (kind == "int" and None in values):
        return numpy.array(values, dtype="float64")
    return values


def build_row_table(columns: list[Column], library: Library, index: Any) -> Table:
    """Return a table that has lines for each row of a frame, whose labels are any `index`."""
    # Only the rows of a file have a line number.
    columns = [c for c in columns if c[0] != "line" or any(line is not None for line in c[2])]
    if library != "pandas" or index is None:
        return build_table(columns, library)
    import numpy

    positions = numpy.array(columns[0][2], dtype="int64") - 1
    is_identity = numpy.array_equal(positions, numpy.arange(len(index)))
    return build_table(columns[1:], library, index.view() if is_identity else index.take(positions))


@overload
def example() -> dict[str, str]: ...
@overload
def example(name: str, *, library: Library = "dict") -> Table: ...
def example(name: str | None = None, *, library: Library = "dict") -> Table:
    """Return the built-in data set `name` as a table of `library`, or describe each data set."""
    if name is None:
        return dict(_native.list_examples())
    return build_table(_native.read_example(name.removeprefix("example:")), library)
