"""Choose the landmarks: the sample of the items that the base runs see."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from coquorum.core import Array, InputError, Links, kmeans, nearest, positive

from ._embed import Components

_N_STRATA, _MIN_PER_GROUP, _ITEMS_FOR_STRATA = 60, 12, 10_000
# Far from all centres, an item is of a population if this many others lie within this share of that squared distance.
_N_COMPANIONS, _CLOSER = 5, 0.7


@dataclass(frozen=True)
class Landmarks:
    """A random sample, enriched for rare groups, for constrained items and for every known class."""

    #: Their number. By default 2,500 to 5,000, and all items in data that is not much larger.
    n: int | None = None
    #: Up to this share of them goes to rare groups, which a random sample would miss.
    rare_share: float = 0.08
    #: Rare groups are looked for among this many items.
    n_screened: int = 300_000

    def __post_init__(self) -> None:
        if self.n is not None and positive("n", self.n) < 2:
            raise InputError("It takes at least 2 landmarks.")

    def choose(
        self, components: Components, links: Links | None, classes: Array | None, rng: np.random.Generator
    ) -> Array:
        """Return the landmarks' sorted positions."""
        n_items = len(components.scores)
        if self.n is None or self.n >= n_items:
            return np.arange(n_items)
        screened = rng.choice(n_items, min(max(self.n_screened, self.n), n_items), replace=False)
        n_rare = int(self.n * self.rare_share)
        wanted = [screened[self._rare(components.take(screened).points, n_rare, rng) if n_rare else slice(0)]]
        if links is not None:
            wanted.append(links.pairs[rng.permutation(len(links.pairs))[: self.n // 8]].ravel())
            classes = classes if links.known is None else pd.factorize(links.known)[0]
        if classes is not None:
            named = rng.permutation(np.flatnonzero(classes >= 0))
            wanted.append(named[_first_of_each(classes[named], _MIN_PER_GROUP)])
        chosen = np.unique(np.concatenate(wanted))
        return np.union1d(chosen, screened[~np.isin(screened, chosen)][: max(self.n - len(chosen), 0)])

    def _rare(self, points: Array, most: int, rng: np.random.Generator) -> Array:
        """Return items of small groups: those with a k-means centre of their own, and those that have none."""
        centers = kmeans(points[:_ITEMS_FOR_STRATA], min(_N_STRATA, len(points) // 50 or 1), rng, max_iter=5).centers
        strata, squares = (found[:, 0] for found in nearest(points, centers, 1))
        small = np.bincount(strata)[strata] < len(points) * _MIN_PER_GROUP * self.rare_share / most
        with_center = np.flatnonzero(small)[_first_of_each(strata[small], _MIN_PER_GROUP)]
        # Outliers lie far from each other too, and a population that no centre covers does not.
        far = np.argsort(-squares)[: max(len(points) // 100, 10)]
        ratios = nearest(points[far], points[far], _N_COMPANIONS + 1)[1][:, -1] / (squares[far] + 1e-12)
        return np.r_[with_center[:most], rng.permutation(far[ratios < _CLOSER])[: most // 2]]


def _first_of_each(groups: Array, count: int) -> Array:
    """Return the positions of the first ``count`` members of each group."""
    order = np.argsort(groups, kind="stable")
    return order[np.arange(len(order)) - np.searchsorted(groups[order], groups[order]) < count]
