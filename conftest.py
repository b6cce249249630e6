"""Give the doctests the import that every example assumes, and close the figures that a test leaves."""

import sys

import pytest

import coquorum


@pytest.fixture(autouse=True)
def _examples(doctest_namespace):
    doctest_namespace["cq"] = coquorum
    yield
    if pyplot := sys.modules.get("matplotlib.pyplot"):
        pyplot.close("all")
