"""The recipe of `consensus_cocluster`."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from coquorum._execution import Runs, axes_of, candidates, check_distinct, per_axis
from coquorum.core import Array, Items, Links
from coquorum.steps import (
    FEASIBLE_REASON,
    GIVEN_REASON,
    CoclusterRuns,
    Consensus,
    ConsensusResult,
    EmbedAxes,
    Normalization,
    Normalize,
)

from ._clustering import Recipe, check_steps
from ._defaults import resolved
from ._inputs import Dataset, Request


@dataclass(frozen=True, kw_only=True)
class CoclusterRecipe:
    """The steps of `~coquorum.tl.consensus_cocluster`. Replace any by one with other parameters, or by your own.

    Examples
    --------
    >>> recipe = cq.CoclusterRecipe(base_runs=cq.steps.CoclusterRuns(n_repetitions=1))
    >>> adata = cq.datasets.checkerboard()
    >>> cq.tl.consensus_cocluster(adata, 3, recipe=recipe)
    >>> len(cq.get.runs(adata, "cocluster"))
    3
    """

    normalize: Normalize = Normalize()
    #: Where k or l is not given, that axis is embedded by this step, and clustered alone by the next.
    embed_axes: EmbedAxes = EmbedAxes()
    select_sizes: Recipe = field(default_factory=Recipe)
    base_runs: CoclusterRuns = CoclusterRuns()
    #: By default ``kpmsce``.
    consensus: Consensus = field(default_factory=Consensus)

    def __post_init__(self) -> None:
        check_steps(self)

    def fit(
        self, data: Dataset, n_clusters: Any, request: Request
    ) -> tuple[Runs, list[ConsensusResult], Normalization | None]:
        """Co-cluster ``data``. The recipe has to be resolved for it."""
        normalization, normalized = data.normalized(self.normalize)
        counts = self.normalize.transform == "counts"  # which most methods scale in their own way
        values = data.normalized(Normalize("none"))[1] if counts else normalized
        sizes = self._sizes(normalized, counts, n_clusters, request)
        k_and_l = sizes[0].n_clusters, sizes[1].n_clusters
        runs = self.base_runs.run(values, normalized, k_and_l, request.links, request.rng("base_runs"), request.workers)
        seen = values if self.consensus.params.get("counts") else normalized
        results = self.consensus.combine(runs, k_and_l, lambda: seen, request.links, request.seed)
        results = [
            replace(own, reason=size.reason, scores=size.scores) for own, size in zip(results, sizes, strict=True)
        ]
        return runs, results, normalization

    def _sizes(self, items: Items, counts: bool, n_clusters: Any, request: Request) -> list["_Size"]:
        asked = [candidates(wanted) for wanted in per_axis(n_clusters)]
        for ks, axis, what in zip(asked, (items, items.T), ("items", "columns"), strict=True):
            check_distinct(min(ks or [1]), axis, what)
        if all(ks and len(ks) == 1 for ks in asked):
            return [_Size(ks[0]) for ks in asked if ks]
        used, *embedded = self.embed_axes.fit(items, counts, request.rng("embed_axes"))
        links: list[Links | None] = [None, None] if request.links is None else list(axes_of(request.links))
        return [
            self._size(points, replace(request, ks=ks, links=own), rows)
            for points, ks, own, rows in zip(embedded, asked, links, (used, None), strict=True)
        ]

    def _size(self, points: Array, request: Request, rows: Array | None) -> "_Size":
        """Choose the number of clusters on one axis, from the ``points`` of its ``rows``."""
        if request.ks and request.k_is_given:
            return _Size(request.ks[0])
        if len(points) < 2:
            return _Size(1, "There is only one item.")
        links, data = request.links, Dataset(points)
        alone = links.subset(np.arange(len(points)) if rows is None else rows) if links and len(links.pairs) else None
        recipe = resolved(replace(self.select_sizes, normalize=Normalize("none")), data, request.ks)
        found = recipe.fit(data, replace(request, links=alone, at_least_two=True)).result
        if links is not None and request.ks is None and (k := links.room(found.n_clusters)) > found.n_clusters:
            return _Size(k, FEASIBLE_REASON.format(k))
        return _Size(
            found.n_clusters, f"The number comes from clustering this axis alone. {found.reason}", found.scores
        )


@dataclass(frozen=True)
class _Size:
    n_clusters: int
    reason: str = GIVEN_REASON
    scores: Mapping[int, Mapping[str, float]] = field(default_factory=dict)
