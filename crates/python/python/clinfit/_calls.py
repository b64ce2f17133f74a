"""Runs a command: binds its arguments, and passes them and the data to Rust."""

from collections.abc import Callable
from typing import Any

from . import _native
from ._errors import ClinfitError, SignatureError, issue_warnings
from ._fit import Fit
from ._input import create_source, is_instance
from ._model import Model
from ._progress import ProgressLine, create_callback
from ._remedies import add_index_remedy, check_argument_types, list_time_zone_warnings
from ._schema import Command, build_signature, format_docstring

# The optional tables that have lines for each row of the data.
_ROW_TABLE_KEYS = frozenset({"predictions", "residuals"})


def create_function(command: Command) -> Callable[..., Fit]:
    """Return the public function of `command`."""
    name = command.name
    keywords = [parameter.keyword for parameter in command.parameters if parameter.is_positional]

    def call_command(*values: Any, **arguments: Any) -> Fit:
        if len(values) > len(keywords):
            raise SignatureError(
                f"`{name}` takes {len(keywords)} positional arguments, got {len(values)}."
                " Give each option by its keyword."
            )
        for keyword, value in zip(keywords, values, strict=False):
            if keyword in arguments:
                raise SignatureError(f"`{name}` got two values for `{keyword}`")
            arguments[keyword] = value
        return run_command(name, arguments)

    call_command.__name__ = call_command.__qualname__ = name
    call_command.__module__ = "clinfit"
    call_command.__doc__ = format_docstring(command)
    call_command.__dict__["__signature__"] = build_signature(command)
    return call_command


def run_command(command: str, arguments: dict[str, Any]) -> Fit:
    """Run `command`, and issue its warnings. It consumes `arguments`."""
    callback = create_callback(arguments.pop("progress", None))
    for keyword in ("model", "compare"):
        if keyword in arguments and isinstance(arguments[keyword], Fit | Model):
            arguments[keyword] = arguments[keyword]._get_native_model()
    data = arguments.get("data")
    if is_instance(data, "dask.dataframe", "DataFrame"):
        from ._dask import fit_partitions

        return fit_partitions(command, arguments, callback)
    source = create_source(data)
    if source is not None:
        del arguments["data"]
    try:
        request = _native.Request(command, arguments, source is not None)
    except SignatureError:
        check_argument_types(arguments)
        raise
    try:
        output = request.run(None if source is None else source.export_columns, callback)
    except ClinfitError as error:
        add_index_remedy(error, source)
        raise
    finally:
        if isinstance(callback, ProgressLine):
            callback.erase_line()
    issue_warnings(output.list_warnings() + list_time_zone_warnings(source))
    if command == "predict":
        return Fit(output, source, _ROW_TABLE_KEYS | {"quantiles"})
    # With `predict`, the table `predictions` has lines for those patients instead.
    has_patients = arguments.get("predict") is not None
    row_table_keys = frozenset({"residuals"}) if has_patients else _ROW_TABLE_KEYS
    return Fit(output, source, row_table_keys, data_path=data if source is None else None)
