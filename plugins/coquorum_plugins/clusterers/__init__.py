"""The built-in base clusterers."""

from collections.abc import Iterator

from coquorum.plugin import Clusterer, hookimpl

from . import divisive, gaussian_mixture, hierarchical, kmeans, leiden, pam, spectral


@hookimpl
def coquorum_clusterers() -> Iterator[Clusterer]:
    """Yield the record of each module."""
    for module in (divisive, gaussian_mixture, hierarchical, kmeans, leiden, pam, spectral):
        yield module.RECORD
