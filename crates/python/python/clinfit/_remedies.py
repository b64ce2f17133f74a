"""Remedies and warnings that depend on Python's types, which Rust does not see."""

from typing import Any

from ._errors import ClinfitError, SignatureError
from ._input import FrameSource, is_instance

# The options whose value is the name of a column.
_COLUMN_KEYWORDS = ("weights", "freq", "id", "cluster", "fold_column", "imputation_column")


def _is_array(value: Any) -> bool:
    return (
        is_instance(value, "pandas", "Series", "Index")
        or is_instance(value, "polars", "Series", "Expr")
        or (is_instance(value, "numpy", "ndarray") and value.dtype.kind not in "OU")
    )


def check_argument_types(arguments: dict[str, Any]) -> None:
    """Raise `SignatureError` with a remedy, if `arguments` follow another package's convention."""
    if isinstance(arguments.get("data"), str) and not isinstance(arguments.get("formula", ""), str):
        raise SignatureError(
            f"`formula` expects a str, got {type(arguments['formula']).__name__}."
            " Give the formula first, then the data."
        )
    if _is_array(arguments.get("where")):
        raise SignatureError(
            "`where` expects a condition as text, such as 'age >= 18',"
            f" got {type(arguments['where']).__name__}. To apply a mask, filter `data` first."
        )
    for keyword in _COLUMN_KEYWORDS:
        if _is_array(arguments.get(keyword)):
            raise SignatureError(
                f"`{keyword}` expects the name of a column,"
                f" got {type(arguments[keyword]).__name__}."
                " Add the values to `data` as a column, and give its name."
            )


def add_index_remedy(error: ClinfitError, source: FrameSource | None) -> None:
    """Extend the message of `error`, if the column that it did not find is in the index."""
    if source is None or source.index is None:
        return
    for name in source.index.names:
        if name is not None and f"no column `{name}`" in str(error):
            error.args = (
                f"{error} `{name}` is in the index, which a call that reads every column omits."
                f" Use data.reset_index({name!r}).",
            )
            return


def list_time_zone_warnings(source: FrameSource | None) -> list[tuple[str, str]]:
    """Return a warning if `source` exported dates both with a time zone and without one."""
    if source is None or None not in source.time_zones.values():
        return []
    naive_name = next(name for name, zone in source.time_zones.items() if zone is None)
    for name, zone in source.time_zones.items():
        if zone not in (None, "UTC", "Etc/UTC", "+00:00"):
            message = (
                f"`{name}` has the time zone {zone}, and `{naive_name}` has none, so it is read as"
                " UTC. A difference between them includes the zone's offset. Give both columns a"
                " time zone, or neither."
            )
            return [("data", message)]
    return []
