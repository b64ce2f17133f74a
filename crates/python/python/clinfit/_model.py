"""A saved model, and the predictions that it shares with a fit."""

import os
import pickle
from typing import TYPE_CHECKING, Any

from . import _native
from ._errors import OptionError, SignatureError, issue_warnings
from ._types import Data, FilePath, Table

if TYPE_CHECKING:
    from ._fit import Fit


class Model:
    """A model that `load` read from a file."""

    def __init__(self, model: _native.Model) -> None:
        self._model = model

    @property
    def formula(self) -> str:
        """The formula that was fitted."""
        return self._model.formula

    @property
    def is_shareable(self) -> bool:
        """Whether no single patient can be recovered from it. If not, it is patient data."""
        return self._model.is_shareable

    def predict(self, data: Data, **options: Any) -> Table:
        """Return the predictions for the rows of `data`, as `Fit.predict` does."""
        return get_main_table(run_prediction(self._model, data, options))

    def save(self, path: FilePath) -> None:
        """Write the model to `path`."""
        self._model.save(check_path(path))

    def _get_native_model(self) -> _native.Model:
        return self._model

    def __repr__(self) -> str:
        kind = "shareable" if self.is_shareable else "exact"
        return f"<clinfit.Model {self.formula!r}, {kind}>"

    def __deepcopy__(self, memo: object) -> "Model":
        return Model(self._model)

    def __copy__(self) -> "Model":
        return Model(self._model)

    def __getstate__(self) -> str:
        if not self.is_shareable:
            raise pickle.PicklingError(
                "an exact model is patient data, so it is not pickled. Pass the path of its file."
            )
        return self._model.to_json()

    def __setstate__(self, state: str) -> None:
        self._model = _native.Model.from_json(state)


def load(path: FilePath) -> Model:
    """Read the model that `Fit.save`, or the argument `save` or `save_exact`, wrote to `path`."""
    return Model(_native.Model.load(check_path(path)))


def check_path(path: FilePath) -> FilePath:
    """Return `path`, if it has the type of one."""
    if not isinstance(path, str | os.PathLike):
        raise SignatureError(f"`path` expects a path, got {type(path).__name__}")
    return path


def run_prediction(model: _native.Model, data: Data, options: dict[str, Any]) -> "Fit":
    """Run the command `predict`, and warn if the baseline hazard of `model` is pooled."""
    from ._calls import run_command

    if "model" in options:
        raise SignatureError("the method `predict` has no keyword argument `model`")
    result = run_command("predict", {**options, "model": model, "data": data})
    # The caller returns a table alone, without the note that states this error.
    survival_error = result.summary.get("survival_error")
    if survival_error:
        message = (
            "This is a shareable model, so a predicted probability differs from the original"
            f" fit's by up to {survival_error}. For exact values, use save(path, exact=True) on"
            " the original."
        )
        issue_warnings([("approximation", message)])
    return result


def get_main_table(result: "Fit") -> Table:
    """Return the only table of predictions in `result`."""
    keys = [key for key in result.tables if key in ("predictions", "quantiles")]
    if len(keys) > 1:
        raise OptionError(
            "`times` and `quantiles` give two tables. Give one of them, or use clinfit.predict."
        )
    return result.table(keys[0])
