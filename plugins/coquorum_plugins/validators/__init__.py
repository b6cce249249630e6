"""The built-in validators."""

from collections.abc import Iterator

from coquorum.plugin import Validator, hookimpl

from . import blocks, external, internal


@hookimpl
def coquorum_validators() -> Iterator[Validator]:
    """Yield the records of each module."""
    for module in (internal, external, blocks):
        yield from module.RECORDS
