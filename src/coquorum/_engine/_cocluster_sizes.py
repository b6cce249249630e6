"""Choose the numbers of row and of column clusters, by the recipe of `consensus_cluster` on each axis."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from coquorum.core import Array, Items, Links

from ._arguments import candidates, check_distinct, per_axis
from ._parallel import Workers
from ._recipe import Recipe
from ._rows import Rows

# The choice looks at no more items of an axis than this. Clusters too small to show there are lost to k-means anyway.
_MOST_ITEMS = 20_000


@dataclass(frozen=True)
class Choice:
    """A number of clusters, and what speaks for it."""

    n_clusters: int
    reason: str = "The number of clusters was given."
    scores: Mapping[int, Mapping[str, float]] = field(default_factory=dict)


def choose_sizes(
    items: Items, counts: bool, n_clusters: Any, rng: np.random.Generator, workers: Workers, links: Links | None
) -> list[Choice]:
    """Return the choice for the rows and for the columns. The columns of ``counts`` are compared by direction."""
    asked = [candidates(wanted) for wanted in per_axis(n_clusters)]
    for ks, side, what in zip(asked, (items, items.T), ("items", "columns"), strict=True):
        check_distinct(ks[0] if ks else 1, side, what)
    choices = []
    for ks, side, own in zip(asked, (items, items.T), (links, links and links.T), strict=True):
        if ks and len(ks) == 1:
            choices.append(Choice(ks[0]))
        else:
            metric = "uncentered" if counts and side is not items else "euclidean"
            choice = _choose(Items(side.values, metric), side is items, ks, rng, workers, own)
            choices.append(choice if own is None or ks else _with_room(choice, own))
    return choices


def _choose(
    items: Items, genes: bool, ks: list[int] | None, rng: np.random.Generator, workers: Workers, links: Links | None
) -> Choice:
    if len(items) < 2:
        return Choice(1, "There is only one item.")
    rows, features = _some(len(items), rng), _some(items.shape[1], rng) if not genes else None
    items = Items(items.subset(rows).subset(None, features).values, items.metric)
    links = links.subset(np.arange(len(items)) if rows is None else rows) if links and len(links.pairs) else None
    answer = Recipe(ks, None, rng, workers, links)(Rows(items.values, items), genes)[1]
    return Choice(answer.partition.n_clusters, f"This axis was first clustered alone. {answer.reason}", answer.scores)


def _some(n: int, rng: np.random.Generator) -> Array | None:
    return None if n <= _MOST_ITEMS else np.sort(rng.choice(n, _MOST_ITEMS, replace=False))


def _with_room(choice: Choice, links: Links) -> Choice:
    """Add clusters until the hard cannot-links can be met."""
    k = choice.n_clusters
    while links.violated(links.assign(np.zeros((links.n_items, k)), penalty=0))[links.hard].any():
        k += 1
    return choice if k == choice.n_clusters else Choice(k, f"It takes {k} clusters to meet the cannot-links.")
