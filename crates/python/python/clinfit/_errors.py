"""The exceptions and warnings, with one class for each kind in the Rust library."""

import sys
import warnings
from collections.abc import Iterable, Sequence
from types import FrameType


class ClinfitError(Exception):
    """The base class of every error.

    Attributes
    ----------
    column : str or None
        The name of the invalid column.
    rows : tuple of int
        The positions of the invalid rows, from 0. The message counts them from 1.
    partition : int or None
        For a Dask frame, the index of the partition within which `rows` are counted.
    """

    column: str | None = None
    partition: int | None = None
    rows: tuple[int, ...] = ()


class DataError(ClinfitError, ValueError):
    """The values of the data are invalid for the analysis."""


class FormulaError(ClinfitError, ValueError):
    """A formula or an expression is malformed, or names something that does not exist."""


class OptionError(ClinfitError, ValueError):
    """An argument has an invalid value, or arguments are incompatible."""


class SignatureError(OptionError, TypeError):
    """An argument is unknown, repeated or absent, or has the wrong type."""


class FileError(ClinfitError, OSError):
    """A file cannot be read or written."""


class LimitError(ClinfitError, ValueError):
    """The input exceeds a documented size limit."""


class SeparationError(ClinfitError, ValueError):
    """The likelihood has no maximum: the data are separated, or the likelihood is monotone."""


class ConvergenceError(ClinfitError, RuntimeError):
    """An iteration or a Markov chain did not converge."""


class ClinfitWarning(UserWarning):
    """The base class of every warning."""


class AliasedWarning(ClinfitWarning):
    """A column was dropped, because it is a linear combination of earlier columns."""


class ApproximationWarning(ClinfitWarning):
    """An approximation behind a result is inaccurate for these data."""


class AssumptionWarning(ClinfitWarning):
    """An assumption of the model seems not to hold."""


class BoundaryWarning(ClinfitWarning):
    """An estimate lies on the boundary of the parameter space."""


class DataWarning(ClinfitWarning):
    """The data have an unexpected property, such as a level with no rows."""


class SamplingWarning(ClinfitWarning):
    """Markov chains have not converged."""


class SkippedWarning(ClinfitWarning):
    """An option had no effect, or a term or a resample was skipped."""


def _find_subclass(base: type, name: str) -> type:
    """Return the class `name` of this module, or else `base`."""
    subclass: type = globals().get(name, base)
    return subclass


def create_error(kind: str, message: str, column: str | None, rows: Sequence[int]) -> ClinfitError:
    """Return the exception for a Rust error of `kind`, such as "data"."""
    error: ClinfitError = _find_subclass(ClinfitError, f"{kind.title()}Error")(message)
    error.column = column
    error.rows = tuple(rows)
    return error


def issue_warnings(kinds_and_messages: Iterable[tuple[str, str]]) -> None:
    """Issue each warning at the line that called this package."""
    for kind, message in kinds_and_messages:
        stack_level = 1
        frame: FrameType | None = sys._getframe()
        while frame is not None and frame.f_globals.get("__package__") == __package__:
            frame = frame.f_back
            stack_level += 1
        category = _find_subclass(ClinfitWarning, f"{kind.title()}Warning")
        warnings.warn(message, category, stacklevel=stack_level)
