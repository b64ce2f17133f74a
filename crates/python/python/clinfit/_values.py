"""Converts the values of other libraries to built-in types, for arguments and for cells."""

import datetime
import decimal
import enum
import numbers
import sys
from collections.abc import Iterator, KeysView, Mapping, ValuesView
from typing import Any


def convert_to_builtin(value: Any) -> Any:
    """Return `value` as None, a bool, a number, a str, a list or a dict, or else unchanged.

    A date becomes ISO 8601 text, in UTC if it has a time zone. A duration becomes days.
    """
    pandas = sys.modules.get("pandas")
    if pandas is not None and (value is pandas.NA or value is pandas.NaT):
        return None
    if isinstance(value, datetime.datetime):
        if value.tzinfo is not None:
            value = value.astimezone(datetime.UTC).replace(tzinfo=None)
        return value.isoformat(" ").removesuffix(" 00:00:00")
    if isinstance(value, datetime.date):
        return value.isoformat()
    if isinstance(value, datetime.timedelta):
        return value / datetime.timedelta(days=1)
    if pandas is not None and isinstance(value, pandas.Interval):
        # The label of its category, as from `pandas.cut`.
        return str(value)
    if isinstance(value, decimal.Decimal) and value.is_finite() and 2**53 < abs(value) < 10**38:
        # A database's numeric identifiers, which float64 would merge.
        return int(value) if value == value.to_integral_value() else float(value)
    if isinstance(value, enum.Enum):
        return value.value
    if isinstance(value, Mapping):
        return value if isinstance(value, dict) else dict(value)
    if isinstance(value, range | Iterator | KeysView | ValuesView):
        return list(value)
    if isinstance(value, set | frozenset):
        return sorted(value, key=lambda item: (isinstance(item, str), item))
    if getattr(value, "ndim", 0) > 1:
        return value
    if hasattr(value, "tolist"):
        return _convert_numpy_value(value)
    for method in ("to_list", "to_pylist"):
        if hasattr(value, method):
            return getattr(value, method)()
    # As a float, an integer above 2^53 would merge with its neighbours, and a bool would be 0 or 1.
    if isinstance(value, decimal.Decimal | numbers.Real) and not isinstance(value, int):
        return float(value)
    return value


def _convert_numpy_value(value: Any) -> Any:
    """Return the NumPy scalar or array `value`, or a pandas series, as built-in values."""
    dtype = getattr(value, "dtype", None)
    if getattr(value, "ndim", 1) == 0 and dtype is not None:
        if dtype.kind in "mM":
            # In nanoseconds, `tolist` gives an int.
            return convert_to_builtin(value.astype(f"{dtype.kind}8[us]").tolist())
        if dtype.kind == "f" and value.tolist() is not None:
            # The shortest decimal, as for a column: float32(0.7) means 0.7.
            return float(str(value))
    if getattr(dtype, "kind", None) in ("m", "M") or str(dtype) == "float32":
        return list(value)
    return value.tolist()
