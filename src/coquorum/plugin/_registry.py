"""Find the installed plugins, and look their algorithms up by name."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from importlib.metadata import entry_points
from itertools import chain
from typing import NamedTuple, TypeVar

import pandas as pd
import pluggy

from coquorum.core import InputError, some, unknown, warn

from . import _hooks
from ._records import Algorithm, BaseAlgorithm, ConsensusFunction, Validator

_A = TypeVar("_A", bound=Algorithm)

_HOOKS: dict[str, type[Algorithm]] = {
    "coquorum_clusterers": BaseAlgorithm,
    "coquorum_consensus_functions": ConsensusFunction,
    "coquorum_validators": Validator,
}


class _Provided(NamedTuple):
    algorithm: Algorithm
    provider: str


def available() -> pd.DataFrame:
    """List every algorithm that is installed.

    Returns
    -------
    A row per algorithm, with its ``kind``, ``name``, ``provider`` and ``summary``.

    Examples
    --------
    >>> available().query("name == 'kmeans'")[["kind", "provider"]].values.tolist()
    [['clusterer', 'coquorum']]
    """
    rows = sorted((a.kind, a.name, provider, a.summary) for a, provider in _installed())
    return pd.DataFrame(rows, columns=["kind", "name", "provider", "summary"])


def installed(kind: type[_A]) -> list[_A]:
    """Return the installed records of one type."""
    return [algorithm for algorithm, _ in _installed() if isinstance(algorithm, kind)]


def find(kind: type[_A], name: str | _A) -> _A:
    """Return the record of this type and name; a record stands for itself."""
    if isinstance(name, kind):
        return name
    found = [(a, provider) for a, provider in _installed() if isinstance(a, kind) and a.name == name]
    if not found:
        raise unknown("validator" if kind is Validator else "method", name, (a.name for a in installed(kind)))
    if len(found) > 1:
        raise InputError(f"{name!r} is provided by each of {some(p for _, p in found)}. Uninstall all but one.")
    return found[0][0]


def builtin(kind: type[_A], name: str) -> _A:
    """Return the package's own record of this name, even if a plugin has that name too; else do as `find` does."""
    own = (a for a, provider in _installed() if provider == "coquorum" and isinstance(a, kind) and a.name == name)
    return next(own, None) or find(kind, name)


@contextmanager
def registered(plugin: object, provider: str = "local") -> Iterator[None]:
    """Make the algorithms of a module or object that is not installed available within a ``with`` block."""
    added = _collect(plugin, provider)
    _installed().extend(added)
    try:
        yield
    finally:
        for provided in added:
            _installed().remove(provided)


@cache
def _installed() -> list[_Provided]:
    # pluggy's own loader would hide a second entry point of one name, and fail on one plugin's import error.
    found = []
    for entry in entry_points(group=_hooks.GROUP):
        provider = entry.dist.name if entry.dist else entry.module
        try:
            found += _collect(entry.load(), provider)
        except Exception as error:
            warn(f"Skipped the plugin {entry.name!r} of {provider}: {error!r}")
    return found


def _collect(plugin: object, provider: str) -> list[_Provided]:
    manager = pluggy.PluginManager(_hooks.GROUP)
    manager.add_hookspecs(_hooks)
    manager.register(plugin)
    manager.check_pending()
    found = []
    for hook, kind in _HOOKS.items():
        for record in chain.from_iterable(getattr(manager.hook, hook)()):
            if not isinstance(record, kind):
                raise TypeError(f"{hook} yielded {record!r}, which is no record of its kind.")
            found.append(_Provided(record, provider))
    return found
