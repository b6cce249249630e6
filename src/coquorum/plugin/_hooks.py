"""The three hooks."""

from collections.abc import Iterable

import pluggy

from ._records import Clusterer, CoClusterer, ConsensusFunction, Validator

#: The name of the pluggy project, and of the entry-point group.
GROUP = "coquorum"

_hookspec = pluggy.HookspecMarker(GROUP)
#: Marks a plugin's function as the implementation of the hook with the same name.
hookimpl = pluggy.HookimplMarker(GROUP)


@_hookspec
def coquorum_clusterers() -> Iterable[Clusterer | CoClusterer]:  # type: ignore[empty-body]
    """Yield base algorithms, which fill an ensemble."""


@_hookspec
def coquorum_consensus_functions() -> Iterable[ConsensusFunction]:  # type: ignore[empty-body]
    """Yield consensus functions, which reduce an ensemble to one partition."""


@_hookspec
def coquorum_validators() -> Iterable[Validator]:  # type: ignore[empty-body]
    """Yield validators, which score a partition."""
