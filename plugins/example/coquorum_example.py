"""One coquorum plugin of each kind, and a step for the recipe."""

from collections.abc import Iterator

import numpy as np

import coquorum as cq
from coquorum.core import Array, Ensemble, Items, Links
from coquorum.plugin import Clusterer, CoClusterer, ConsensusFunction, Validator, hookimpl


def farthest_first(items: Items, n_clusters: int, *, rng: np.random.Generator) -> Array:
    """Make the item farthest from all centres the next centre (Gonzalez 1985)."""
    centers = [int(rng.integers(len(items)))]
    while len(centers) < n_clusters:
        centers.append(int(items.distances[centers].min(axis=0).argmax()))
    return items.distances[centers].argmin(axis=0)


def two_way(items: Items, n_clusters: tuple[int, int], *, rng: np.random.Generator) -> tuple[Array, Array]:
    """Cluster rows and columns on their own, each by farthest-first."""
    return farthest_first(items, n_clusters[0], rng=rng), farthest_first(items.T, n_clusters[1], rng=rng)


def tightest(ensemble: Ensemble, n_clusters: int, *, items: Items) -> Array:
    """Pick the run whose clusters are tightest in the data, among those nearest in number."""

    def cost(run: int) -> tuple[int, float]:
        labels = ensemble.labels[:, run]
        together = (labels[:, None] == labels) & (labels >= 0)
        return abs(ensemble.n_clusters[run] - n_clusters), items.distances[together].mean()

    # Items that the run left out go where the other runs put them.
    return ensemble.complete(ensemble.labels[:, min(range(ensemble.n_runs), key=cost)])


def balance(labels: Array) -> float:
    """Size of the smallest cluster over that of the largest."""
    sizes = np.bincount(labels)
    return float(sizes.min() / sizes.max())


class EvenLandmarks(cq.steps.Landmarks):
    """Take landmarks at even steps along the first component, which needs no seed."""

    def choose(
        self, components: cq.steps.Components, links: Links | None, classes: Array | None, rng: np.random.Generator
    ) -> Array:
        """Return the landmarks' sorted positions."""
        order = np.argsort(components.points[:, 0])
        return np.unique(order[np.linspace(0, len(order) - 1, self.n or len(order)).astype(int)])


#: A step needs no hook: it is passed as an object.
RECIPE = cq.Recipe(landmarks=EvenLandmarks(n=200), base_runs=cq.steps.BaseRuns(methods=["leiden", "farthest_first"]))


@hookimpl
def coquorum_clusterers() -> Iterator[Clusterer | CoClusterer]:
    """Yield the base algorithms."""
    yield Clusterer("farthest_first", farthest_first)
    yield CoClusterer("two_way", two_way)


@hookimpl
def coquorum_consensus_functions() -> Iterator[ConsensusFunction]:
    """Yield the consensus function, which gets the data because its signature names ``items``."""
    yield ConsensusFunction("tightest", tightest, needs_k=True)


@hookimpl
def coquorum_validators() -> Iterator[Validator]:
    """Yield the validator."""
    yield Validator("balance", balance, better=None)
