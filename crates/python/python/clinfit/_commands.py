"""One function for each command, built from the program's own definitions of its options."""

from ._calls import create_function
from ._schema import list_commands

_FUNCTIONS = {command.name: create_function(command) for command in list_commands()}
globals().update(_FUNCTIONS)
__all__ = sorted(_FUNCTIONS)
