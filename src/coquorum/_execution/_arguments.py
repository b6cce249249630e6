"""Check the arguments that several calls share, before any work."""

from collections.abc import Iterable
from typing import Any, TypeAlias

import numpy as np

from coquorum.core import InputError, Items, positive, unknown
from coquorum.plugin import Algorithm

Seed: TypeAlias = int | np.random.Generator | None
#: A number of clusters, or for a co-clustering one per axis.
K: TypeAlias = int | tuple[int, int]

_SCANPY_NAMES = {
    "use_rep": "`use`, as in use='obsm.X_pca'",
    "layer": "`use`, as in use='layers.counts'",
    "random_state": "`rng`",
    "seed": "`rng`",
    "k": "`n_clusters`",
    "mask_var": "`mask`",
}


def generator(rng: Seed) -> np.random.Generator:
    """Return the generator for a seed."""
    try:
        return np.random.default_rng(rng)
    except (TypeError, ValueError):
        raise InputError(f"`rng` must be a non-negative integer or a NumPy Generator, not {rng!r}.") from None


def draw_seed(rng: np.random.Generator) -> int:
    """Return a seed for a task, which then gives the same answer wherever and whenever it runs."""
    return int(rng.integers(2**63))


def candidates(n_clusters: Any) -> list[int] | None:
    """Return the numbers of clusters to choose among, given none, one or several."""
    if n_clusters is None:
        return None
    several = isinstance(n_clusters, list | range | np.ndarray)
    ks = sorted({positive("n_clusters", k) for k in (n_clusters if several else [n_clusters])})
    if not ks:
        raise InputError("`n_clusters` is empty.")
    return ks


def per_axis(n_clusters: Any) -> tuple[Any, Any]:
    """Return a co-clustering's ``n_clusters`` for the rows and for the columns."""
    if not isinstance(n_clusters, tuple):
        return n_clusters, n_clusters
    if len(n_clusters) != 2:
        raise InputError(f"`n_clusters` must be k or (k, l), not {n_clusters!r}.")
    return n_clusters


def check_k(k: int, n_items: int, what: str = "items") -> None:
    """Refuse more clusters than there are things to put in them."""
    if k > n_items:
        raise InputError(f"Cannot make {k:,} clusters of {n_items:,} {what}.")


def check_distinct(k: int, items: Items, what: str = "items") -> None:
    """Refuse more clusters than there are different items."""
    check_k(k, len(items), what)
    # The first few items nearly always settle it.
    first = items if len(items) < 1000 or items.metric == "precomputed" else Items(items.values[: 10 * k])
    if len(np.unique(first.twins)) < k:
        check_k(k, len(np.unique(items.twins)), f"distinct {what}")


def check_parameters(given: Iterable[str], algorithms: Iterable[Algorithm], also: Iterable[str] = ()) -> None:
    """Refuse a parameter that none of the ``algorithms`` takes."""
    algorithms = list(algorithms)
    valid = dict.fromkeys([*(name for algorithm in algorithms for name in algorithm.parameters), *also])
    name = next((name for name in given if name not in valid), None)
    if name in _SCANPY_NAMES:
        raise InputError(f"Unknown parameter {name!r}. Here that is {_SCANPY_NAMES[name]}.")
    if name is not None:
        owners = " or ".join(repr(algorithm.name) for algorithm in algorithms)
        raise unknown(f"parameter of {owners}:" if owners else "parameter", name, valid)
