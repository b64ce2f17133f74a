"""Regression models for clinical research, with the same numbers as SAS and R.

There is one function for each command of the program `clinfit`. It takes the formula, the data,
and the command's options as keyword arguments, and returns a `Fit`:

    fit = clinfit.cox("Surv(time, status) ~ rx + age", frame, ties="breslow", ref={"rx": "Obs"})
    fit.coefficients
    fit.predict(new_frame, times=[365])
"""

from . import _commands
from ._commands import *  # noqa: F403
from ._errors import (
    AliasedWarning,
    ApproximationWarning,
    AssumptionWarning,
    BoundaryWarning,
    ClinfitError,
    ClinfitWarning,
    ConvergenceError,
    DataError,
    DataWarning,
    FileError,
    FormulaError,
    LimitError,
    OptionError,
    SamplingWarning,
    SeparationError,
    SignatureError,
    SkippedWarning,
)
from ._fit import Fit
from ._model import Model, load
from ._native import __version__
from ._notebook import Figure
from ._tables import example

__all__ = [
    "AliasedWarning",
    "ApproximationWarning",
    "AssumptionWarning",
    "BoundaryWarning",
    "ClinfitError",
    "ClinfitWarning",
    "ConvergenceError",
    "DataError",
    "DataWarning",
    "Figure",
    "FileError",
    "Fit",
    "FormulaError",
    "LimitError",
    "Model",
    "OptionError",
    "SamplingWarning",
    "SeparationError",
    "SignatureError",
    "SkippedWarning",
    "__version__",
    "example",
    "load",
]
__all__ += _commands.__all__
