"""Shared data, and the program that the package is compared with."""

import json
import signal
import subprocess
import sys

import pytest

import clinfit


@pytest.fixture
def colon():
    return clinfit.example("colon", library="pandas")


@pytest.fixture
def run_program():
    """Runs the command `clinfit`, and returns its JSON output, or else the failed process."""

    def run(*args):
        command = [sys.executable, "-m", "clinfit", *map(str, args), "--format", "json"]
        process = subprocess.run(command, capture_output=True, text=True, timeout=600)
        return json.loads(process.stdout) if process.returncode == 0 else process

    return run


@pytest.fixture
def run_script():
    """Runs Python source in a new interpreter, and returns its standard output."""

    def run(source):
        command = [sys.executable, "-c", source]
        process = subprocess.run(command, capture_output=True, text=True, timeout=120)
        assert process.returncode == 0, process.stderr
        return process.stdout

    return run


@pytest.fixture(autouse=True, scope="session")
def enable_interrupts():
    """A shell starts a background job with SIGINT ignored, so Python would not raise for it."""
    previous_handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, previous_handler)
