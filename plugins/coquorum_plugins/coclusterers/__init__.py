"""The built-in base co-clusterers."""

from collections.abc import Iterator

from coquorum.plugin import CoClusterer, hookimpl

from . import bcc, itcc, rmc, scc


@hookimpl
def coquorum_clusterers() -> Iterator[CoClusterer]:
    """Yield the record of each module."""
    for module in (bcc, itcc, rmc, scc):
        yield module.RECORD
