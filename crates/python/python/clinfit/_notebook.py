"""Figures, and the HTML of a fit in a notebook."""

import base64
import dataclasses
import html
from collections.abc import Iterable
from pathlib import Path

from ._errors import FileError, OptionError
from ._model import check_path
from ._types import FilePath

# Every rule is scoped, because the style sheet applies to the whole notebook.
_STYLE = """\
.clinfit h1 { font-size: 1.2em !important; margin: 0 0 .3em !important; }
.clinfit p { margin: .3em 0; }
.clinfit .table { margin: 1em 0; overflow-x: auto; }
.clinfit table { margin: 0; border-collapse: collapse; font-variant-numeric: tabular-nums; }
.clinfit caption { caption-side: top; text-align: left; font-weight: 600; white-space: nowrap; }
.clinfit th, .clinfit td { padding: .2em .6em; text-align: right; white-space: nowrap; }
.clinfit .label { display: table-cell; text-align: left; color: inherit; font-size: inherit; }
.clinfit .warning, .clinfit .urgent { padding: .3em .7em; border-left: 4px solid #c77c00; }
.clinfit .warning { border-color: #b3261e; }
.clinfit figure { margin: 1em 0; }
.clinfit img { max-width: 100%; background: #fff; }
"""


@dataclasses.dataclass(frozen=True)
class Figure:
    """A figure, with its caption and its SVG document."""

    title: str
    svg: str = dataclasses.field(repr=False)

    def save(self, path: FilePath) -> None:
        """Write the SVG document to `path`, whose extension must not name another format."""
        path = Path(check_path(path))
        if path.suffix.lower() not in ("", ".svg"):
            raise OptionError(f"a figure is SVG, so `path` must end in .svg, got `{path}`")
        try:
            path.write_text(self.svg, encoding="utf-8")
        except OSError as error:
            raise FileError(f"cannot write `{path}`: {error.strerror}") from error

    def _repr_html_(self) -> str:
        return format_display("", [self])


def _format_figure(figure: Figure) -> str:
    # As an image, its element identifiers cannot collide with those of another output.
    data = base64.b64encode(figure.svg.encode()).decode()
    title = html.escape(figure.title)
    image = f'<img src="data:image/svg+xml;base64,{data}" alt="{title}">'
    return f"<figure>{image}<figcaption>{title}</figcaption></figure>"


def format_display(fragment: str, figures: Iterable[Figure]) -> str:
    """Return the HTML of a notebook's output, in which `fragment` is already escaped."""
    body = fragment + "".join(map(_format_figure, figures))
    # The two further classes stop MathJax from typesetting a label that has dollar signs.
    return f'<div class="clinfit tex2jax_ignore mathjax_ignore"><style>{_STYLE}</style>{body}</div>'
