"""The type aliases of the public signatures."""

import datetime
import os
from collections.abc import Callable, Iterable, Mapping
from typing import Any, Literal, TypeAlias, TypeVar

_Item = TypeVar("_Item")

# A pandas, polars, pyarrow or Dask table, a dict of columns, a path, or "example:NAME".
Data: TypeAlias = Any
# A table of the library that the data came from.
Table: TypeAlias = Any
Library: TypeAlias = Literal["dict", "pandas", "polars", "pyarrow"]
FilePath: TypeAlias = str | os.PathLike[str]
Scalar: TypeAlias = str | float | bool | datetime.date
Pair: TypeAlias = Iterable[float]
OneOrMore: TypeAlias = _Item | Iterable[_Item]
MissingCodes: TypeAlias = OneOrMore[Scalar | Mapping[str, OneOrMore[Scalar]]]
Labels: TypeAlias = Mapping[str, str | Mapping[Any, str]]
# Receives the stage, its completed steps, and its number of steps if that is known.
ProgressCallback: TypeAlias = Callable[[str, int, int | None], object]
Progress: TypeAlias = bool | ProgressCallback
