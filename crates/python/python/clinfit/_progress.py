"""The progress of a long run, as one line of standard error."""

import sys
import time

from ._errors import SignatureError
from ._types import Progress, ProgressCallback

# A run that is shorter than this many seconds displays nothing.
_DISPLAY_DELAY = 0.4
_BAR_WIDTH = 30


class ProgressLine:
    """A progress callback that redraws one line. Unless `is_forced`, it needs a display."""

    def __init__(self, is_forced: bool) -> None:
        self._is_forced = is_forced
        self._start_time = time.monotonic()
        self._text = ""

    def __call__(self, stage: str, completed_count: int, step_count: int | None) -> None:
        seconds = time.monotonic() - self._start_time
        if seconds < _DISPLAY_DELAY or not (self._is_forced or _has_display()):
            return
        text = f"{stage} ({seconds:.0f} s)"
        if step_count:
            fraction = min(1.0, completed_count / step_count)
            bar = ("#" * int(fraction * _BAR_WIDTH)).ljust(_BAR_WIDTH, "-")
            text = f"{stage} [{bar}] {fraction:.0%} ({seconds:.0f} s)"
        if text != self._text:
            _write_stderr("\r" + text.ljust(len(self._text)))
            self._text = text

    def erase_line(self) -> None:
        """Erase whatever was displayed."""
        if self._text:
            _write_stderr("\r" + " " * len(self._text) + "\r")


def _has_display() -> bool:
    """Return whether standard error is a terminal or a notebook."""
    is_notebook = type(sys.stderr).__module__.startswith("ipykernel")
    return is_notebook or (hasattr(sys.stderr, "isatty") and sys.stderr.isatty())


def _write_stderr(text: str) -> None:
    if sys.stderr is not None:
        sys.stderr.write(text)
        sys.stderr.flush()


def create_callback(progress: Progress | None) -> ProgressCallback | None:
    """Return the callback for the argument `progress`."""
    if progress is None or progress is True:
        return ProgressLine(is_forced=progress is True)
    if progress is False:
        return None
    if not callable(progress):
        actual_type = type(progress).__name__
        raise SignatureError(f"`progress` expects a bool or a function, got {actual_type}")
    return progress
