"""Give the doctests the import that every example assumes."""

import pytest

import coquorum


@pytest.fixture(autouse=True)
def _doctest_names(doctest_namespace):
    doctest_namespace["cq"] = coquorum
