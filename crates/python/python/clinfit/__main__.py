"""The command `clinfit`, which is the Rust program."""

import signal
import sys

from . import _native


def main() -> None:
    """Run the program with the arguments of this process, and exit with its status."""
    # Python's handler would run only after the program has returned.
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
    sys.exit(_native.run_program(["clinfit", *sys.argv[1:]]))


if __name__ == "__main__":
    main()
