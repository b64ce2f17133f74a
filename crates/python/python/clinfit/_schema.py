"""The signatures and docstrings of the commands, from the program's definitions."""

import ast
import functools
import inspect
from typing import NamedTuple

from . import _native


class Parameter(NamedTuple):
    """A parameter of a command. Its annotation and its default are Python source."""

    keyword: str
    annotation: str
    default: str
    description: str
    is_positional: bool
    is_required: bool


class Command(NamedTuple):
    """A command of the program."""

    name: str
    description: str
    parameters: list[Parameter]


_PROGRESS = Parameter(
    keyword="progress",
    annotation="Progress | None",
    default="None",
    description="Whether to show the progress of a long run, or a function to call with its stage,"
    " completed steps and number of steps [default: on a terminal or in a notebook]",
    is_positional=False,
    is_required=False,
)


class _Annotation(str):
    """Source text that a signature shows without quotes."""

    def __repr__(self) -> str:
        return str(self)


def list_commands() -> list[Command]:
    """Return every command that runs an analysis."""
    return [
        Command(name, description, [*map(Parameter._make, parameters), _PROGRESS])
        for name, description, parameters in _native.describe_commands()
    ]


@functools.cache
def _build_parameter(parameter: Parameter) -> inspect.Parameter:
    kinds = inspect.Parameter
    return inspect.Parameter(
        parameter.keyword,
        kinds.POSITIONAL_OR_KEYWORD if parameter.is_positional else kinds.KEYWORD_ONLY,
        default=kinds.empty if parameter.is_required else ast.literal_eval(parameter.default),
        annotation=_Annotation(parameter.annotation),
    )


def build_signature(command: Command) -> inspect.Signature:
    """Return the signature of the function of `command`."""
    parameters = [_build_parameter(parameter) for parameter in command.parameters]
    return inspect.Signature(parameters, return_annotation=_Annotation("Fit"))


def format_docstring(command: Command) -> str:
    """Return the docstring of the function of `command`, in NumPy's format."""
    lines = [f"{command.description}.", "", "Parameters", "----------"]
    for parameter in command.parameters:
        lines += [parameter.keyword, f"    {parameter.description}"]
    return "\n".join(lines)
