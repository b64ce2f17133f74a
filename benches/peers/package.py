"""Times clinfit's Python package: package.py LIBRARY FILE REPEATS MIN_SECONDS MAX_SECONDS ARGS...

ARGS is a command line of the program. The frame of LIBRARY is built outside the timer.
"""

import importlib
import json
import sys
import warnings

import clinfit
from command_line import translate_command_line

from peers import Benchmark


def main() -> None:
    benchmark = Benchmark(*sys.argv[2:6])
    command, arguments = translate_command_line(sys.argv[6:])
    arguments["data"] = importlib.import_module(sys.argv[1]).DataFrame(benchmark.read_columns())
    function = getattr(clinfit, command)
    warnings.simplefilter("ignore", clinfit.ClinfitWarning)
    fit = benchmark.measure_min_time(lambda: function(**arguments))
    print(json.dumps({"seconds": benchmark.seconds, "figures": fit.to_dict()}))


if __name__ == "__main__":
    main()
