"""The pickled form of a fit, which describes no single patient."""

import dataclasses

from . import _native
from ._errors import ClinfitError, DataError, OptionError, issue_warnings
from ._tables import Column


@dataclasses.dataclass(frozen=True)
class Snapshot:
    """The results of the methods of a redacted `_native.Output`, as plain data."""

    json_texts: dict[bool, str]
    texts: dict[bool, str]
    markdown: str
    html: str
    warnings: list[tuple[str, str]]
    tables: dict[str, list[Column]]
    figures: list[tuple[str, str, str]]
    # The file of the shareable model, if the fit can predict.
    model_json: str | None

    @classmethod
    def from_output(cls, output: _native.Output) -> "Snapshot":
        """Return the snapshot of `output`. It fails if the estimates disclose a patient."""
        model = _build_shareable_model(output)
        redacted = output.redact()
        return cls(
            json_texts={flag: redacted.format_json(flag) for flag in (False, True)},
            texts={flag: redacted.format_text(flag) for flag in (False, True)},
            markdown=redacted.format_markdown(),
            html=redacted.format_html(),
            warnings=redacted.list_warnings(),
            tables={key: redacted.read_table(key) for key in redacted.list_tables()},
            figures=redacted.draw_figures(),
            model_json=None if model is None else model.to_json(),
        )

    def format_json(self, has_tables: bool) -> str:
        return self.json_texts[has_tables]

    def format_text(self, is_truncated: bool) -> str:
        return self.texts[is_truncated]

    def format_markdown(self) -> str:
        return self.markdown

    def format_html(self) -> str:
        return self.html

    def list_warnings(self) -> list[tuple[str, str]]:
        return self.warnings

    def list_tables(self) -> list[str]:
        return list(self.tables)

    def read_table(self, key: str) -> list[Column]:
        if key not in self.tables:
            raise OptionError(
                f"this unpickled result has no table `{key}`. A pickle omits any table that"
                " describes single patients."
            )
        return self.tables[key]

    def draw_figures(self) -> list[tuple[str, str, str]]:
        return self.figures

    def compute_figures(self) -> None:
        return None

    def build_model(self, is_exact: bool) -> tuple[_native.Model, list[tuple[str, str]]]:
        if self.model_json is None:
            raise OptionError("this result has no model that can predict or be saved")
        return _native.Model.from_json(self.model_json), []


def _build_shareable_model(output: _native.Output) -> _native.Model | None:
    """Return the shareable model of `output`, or None if it cannot predict."""
    if not output.has_model():
        return None
    try:
        model, warnings = output.build_model(False)
    except DataError:
        # The estimates themselves disclose a patient, or the rows were modified.
        raise
    except ClinfitError:
        return None
    issue_warnings(warnings)
    return model
