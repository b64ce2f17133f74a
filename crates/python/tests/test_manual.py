"""Runs the Python examples of the manual. A `pycon` block is a doctest."""

import doctest
import importlib.metadata
import re
from pathlib import Path

import pytest

PACKAGE_DIRECTORY = Path(__file__).parents[1]
WORKSPACE = PACKAGE_DIRECTORY.parents[1]
PAGES = [
    WORKSPACE / "README.md",
    WORKSPACE / "docs/python.md",
    WORKSPACE / "docs/dask.md",
    PACKAGE_DIRECTORY / "README.md",
]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.relative_to(WORKSPACE).as_posix())
def test_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    blocks = re.findall(r"^```(python|pycon)\n(.*?)^```", page.read_text("utf-8"), re.M | re.S)
    assert blocks
    namespace = {"__name__": "__main__"}
    runner = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE)
    for language, source in blocks:
        if language == "python":
            exec(source, namespace)
        else:
            test = doctest.DocTestParser().get_doctest(source, namespace, page.name, None, 0)
            assert runner.run(test, clear_globs=False).failed == 0
            namespace = test.globs


@pytest.mark.parametrize("name", ["LICENSE-APACHE", "LICENSE-MIT"])
def test_licence_is_a_copy_of_the_workspaces(name):
    assert not (PACKAGE_DIRECTORY / name).is_symlink()
    expected = (WORKSPACE / name).read_text("utf-8")
    assert (PACKAGE_DIRECTORY / name).read_text("utf-8") == expected


def test_installed_package_has_its_licences_and_command():
    try:
        distribution = importlib.metadata.distribution("clinfit")
    except importlib.metadata.PackageNotFoundError:
        pytest.skip("the package is not installed")
    assert {"LICENSE-APACHE", "LICENSE-MIT"} <= {file.name for file in distribution.files}
    assert [entry.name for entry in distribution.entry_points] == ["clinfit"]
    assert all("extra ==" in requirement for requirement in distribution.requires)
