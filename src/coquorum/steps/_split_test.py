"""The evidence for a split: its tests, what they see of the items, and the control of errors over the tree."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from coquorum.core import Array, InputError, Items, fraction, kmeans

from ._artefacts import in_like_space, variable_features, without_depth
from ._dip_test import Dip, dip_test
from ._kurtosis_test import kurtosis_test
from ._unimodal_null import simulation_test

_MIN_ITEMS, _MAX_ITEMS = 4, 1_000
# The screens try this many k-means clusters, and the surroundings of this many far and random items.
_N_CANDIDATES, _N_FAR, _N_RANDOM = 6, 7, 7
# The screen lacks the axis of the split, so its level is this many times that of the test.
_SLACK = 5
_MIN_GROUP, _MAX_GROUP = 4, 500
# In one population, the gaps between sorted values times their ranks are exponential, and reach 12 times their median.
_MIN_GAP = 25


@dataclass(frozen=True)
class Space:
    """The items of one node of the tree, as the tests see them. Positions count from the node's first item."""

    points: Array
    #: The number of items in the whole tree, and the mask of those here that are no copies; ``None`` for all.
    n_total: int
    distinct: Array | None = None
    #: The features of some or all items, and per item its row among those, or -1.
    features: Items | None = None
    feature_rows: Array | None = None
    #: The number of dimensions in which the metric scales items to one length, if it does.
    n_on_sphere: int | None = None

    def counted(self, rows: Array) -> Array:
        """Leave out the copies."""
        return rows if self.distinct is None else rows[self.distinct[rows]]

    def subset(self, rows: Array) -> "Space":
        """Return the space of a cluster."""
        parts = {name: getattr(self, name) for name in ("points", "distinct", "feature_rows")}
        return replace(self, **{name: values[rows] for name, values in parts.items() if values is not None})

    def sample(self, rows: Array) -> tuple[Array, Items | None]:
        """Return an even sample of ``rows``, and its features."""
        rows = self.counted(rows)
        if self.features is None or self.feature_rows is None:
            return thinned(rows, _MAX_ITEMS), None
        rows = thinned(rows[self.feature_rows[rows] >= 0], _MAX_ITEMS)
        return rows, Items(self.features.values[self.feature_rows[rows]], self.features.metric)


class SmallGroups(NamedTuple):
    """What `SplitTest.small_groups` finds."""

    #: The positions of the group that stands out most.
    clearest: Array | None = None
    #: If even random items lie in small groups, the size of the smallest of these.
    usual_size: int | None = None


@dataclass(frozen=True)
class SplitTest:
    """Test each split for a dip in density and, failing that, for structure that no single population has.

    A node is tested at ``alpha`` times its share of the items (Meinshausen 2008). As single populations do not overlap,
    the chance of splitting any of them is then at most ``alpha``.
    """

    alpha: float = 0.05
    #: The shares of ``alpha`` for the test for a dip and for the simulations. The kurtosis test has the rest.
    dip_share: float = 0.3
    simulation_share: float = 0.35
    #: Only nodes of up to this many items are simulated. Larger ones give that share to the test for a dip.
    max_simulated: int = 200
    #: And only those with this share of all items: the level of others is too low for a few dozen replicates.
    min_simulated_share: float = 0.1
    #: A cluster gets runs of its own if a quick screen for the same signs reaches this p-value.
    screen: float = 0.02

    def __post_init__(self) -> None:
        fraction("alpha", self.alpha)
        if fraction("dip_share", self.dip_share) + fraction("simulation_share", self.simulation_share) >= 1:
            raise InputError("`dip_share` and `simulation_share` must add up to less than 1.")

    def dip(self, space: Space, first: Array, second: Array) -> tuple[Dip, float]:
        """Return the test for a dip between two clusters, and its adjusted p-value."""
        n = len(first) + len(second)
        found = dip_test(space.points, space.counted(first), space.counted(second))
        return found, min(found.p_value * space.n_total / n / self._shares(n, space)[0], 1)

    def gradient(self, space: Space, first: Array, second: Array, rng: np.random.Generator) -> float:
        """Return the adjusted p-value of the tests that need no dip."""
        factor = space.n_total / (len(first) + len(second))
        return min(factor * self._gradient(space, np.r_[first, second], first, self.alpha / factor, rng), 1)

    def may_split(self, space: Space, rng: np.random.Generator) -> bool:
        """Screen a cluster for signs of parts. This only saves time: any split is tested afresh."""
        everything = np.arange(len(space.points))
        if len(rows := thinned(space.counted(everything), _MAX_ITEMS)) < _MIN_ITEMS:
            return False
        x = space.points[rows] - space.points[rows].mean(axis=0)
        labels = kmeans(x, int(np.clip(len(x) // 20, 2, _N_CANDIDATES)), rng, max_iter=10).labels
        sides = ((rows[labels == cluster], rows[labels != cluster]) for cluster in range(labels.max() + 1))
        if any(dip_test(space.points, *pair).p_value < self.screen for pair in sides):
            return True
        level = min(_SLACK * self.alpha * len(everything) / space.n_total, self.alpha)
        return self._gradient(space, everything, None, level, rng) < level

    def small_groups(self, space: Space, rng: np.random.Generator) -> SmallGroups:
        """Look for groups that a sample would miss, by a gap around a few far and random items, or towards the far."""
        rows = space.counted(np.arange(len(space.points)))
        x, n = space.points if len(rows) == len(space.points) else space.points[rows], len(rows)
        if n < 4 * _MIN_GROUP:
            return SmallGroups()
        x = x - thinned(x, _MAX_ITEMS).mean(axis=0)
        squares = np.vecdot(x, x)
        ranks = np.minimum(2 ** np.arange(_N_FAR) - 1, n // 2)  # the very farthest may each be alone
        far = np.argpartition(-squares, ranks[-1])[: ranks[-1] + 1]
        probes = np.r_[far[np.argsort(-squares[far])][ranks], rng.integers(n, size=_N_RANDOM)]
        # The mean of an item and its nearest two lies nearer the centre of their group.
        costs = squares / 2 - x[probes] @ x.T
        centers = x[np.argpartition(costs, _MIN_GROUP - 1)[:, : _MIN_GROUP - 1]].mean(axis=1)
        along = centers @ x.T
        distances = np.log((squares - 2 * along + np.vecdot(centers, centers)[:, None]).clip(0) + 1e-30)
        found = [_before_widest_gap(row) for row in (*-along[:_N_FAR], *distances)]
        gap, group = max(found, key=lambda each: each[0])
        sizes = [len(group) for gap, group in found[-_N_RANDOM:] if gap > _MIN_GAP]
        return SmallGroups(rows[group] if gap > _MIN_GAP else None, min(sizes, default=None))

    def _shares(self, n_items: int, space: Space) -> tuple[float, float, float]:
        """Return the shares of the dip test, the kurtosis test and the simulations."""
        simulation = (
            self.simulation_share if self.min_simulated_share * space.n_total <= n_items <= self.max_simulated else 0.0
        )
        return (
            self.dip_share + self.simulation_share - simulation,
            1 - self.dip_share - self.simulation_share,
            simulation,
        )

    def _gradient(
        self, space: Space, members: Array, first: Array | None, enough: float, rng: np.random.Generator
    ) -> float:
        """Combine the two tests. The second is skipped if the first gives a p-value that is small ``enough``."""
        rows, items = space.sample(members)
        if len(rows) < _MIN_ITEMS:
            return 1.0
        points, features = space.points[rows], None if items is None else variable_features(items.values)
        if features is not None and (corrected := without_depth(features)) is not None:
            points = in_like_space(corrected, points)
        side = None if first is None else np.isin(rows, first)
        _, kurtosis_share, simulation_share = self._shares(len(members), space)
        p_value = kurtosis_test(points, features, side, space.n_on_sphere) / kurtosis_share
        if p_value <= enough or not simulation_share:
            return p_value
        return min(p_value, simulation_test(Items(points) if items is None else items, rng) / simulation_share)


def thinned(rows: Array, most: int) -> Array:
    """Return at most this many rows, evenly spaced."""
    return rows if len(rows) <= most else rows[np.arange(most) * len(rows) // most]


def _before_widest_gap(values: Array) -> tuple[float, Array]:
    """Return the widest gap among the least values, against the usual one, and the positions of those before it."""
    size = min(_MAX_GROUP, len(values) * 2 // 3)
    least = np.argpartition(values, size)[:size]
    least = least[np.argsort(values[least])]
    gaps = np.diff(values[least[_MIN_GROUP - 1 :]]) * np.arange(_MIN_GROUP, size)
    return float(gaps.max() / (np.median(gaps) + 1e-6 * gaps.max() + 1e-30)), least[: _MIN_GROUP + gaps.argmax()]
