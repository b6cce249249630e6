"""What `cluster` and `ensemble` share: from their arguments to finished runs."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
from anndata import AnnData

from coquorum import _slots
from coquorum._execution import Runs, Seed, Workers, draw_samples, execute, generator, grid, plan
from coquorum.core import Array, InputError, log, positions
from coquorum.plugin import CoClusterer


class RunGrid:
    """A grid of methods on one input, checked and ready to run."""

    def __init__(self, adata: AnnData, methods: Any, shared: Mapping[str, Any], **source: Any) -> None:
        self.adata = adata
        self.points = grid(methods, shared)
        self.both_axes = isinstance(self.points[0].algorithm, CoClusterer)
        self.source = _slots.choose_source(adata, metric=self.points[0].metric, **source)
        if self.both_axes and not (self.source.axis == "obs" and self.source.is_expression):
            raise InputError(
                "A co-clusterer labels both axes of X or a layer: leave `axis` at 'obs', and use no embedding."
            )

    def run(
        self,
        rng: Seed,
        constraints: _slots.ConstraintsLike,
        workers: Workers,
        n_runs: int = 1,
        item_fraction: float = 1.0,
        feature_fraction: float = 1.0,
        subsamples: Iterable[Sequence[Any] | Array] | None = None,
    ) -> Runs:
        """Read the data and make the runs. `source` then lacks any gene that was set aside."""
        draws = generator(rng)
        items, self.source = _slots.read(self.adata, _slots.screened(self.adata, self.source).source)
        log.info("%s", self.source.describe())
        links = _slots.ResolvedConstraints.of(self.adata, constraints, self.source, self.both_axes).links
        if links and (unable := [p.algorithm.name for p in self.points if not p.algorithm.wants("constraints")]):
            raise InputError(f"{unable[0]!r} cannot use constraints. Pass them to `consensus` or `consensus_cluster`.")
        drawn = None if subsamples is None else [self._positions(rows) for rows in subsamples]
        samples = draw_samples(items, draws, n_runs, item_fraction, feature_fraction, drawn)
        return execute(items, plan(items, self.points, samples, draws), workers, links)

    def _positions(self, subsample: Sequence[Any] | Array) -> Array:
        """Turn names, positions or a mask on the whole axis into positions among the items that take part."""
        names, given = _slots.frame(self.adata, self.source.axis).index, np.asarray(subsample)
        if given.ndim != 1 or (given.dtype == bool and len(given) != len(names)):
            raise InputError("Each of the `subsamples` must be a list of names or positions, or one boolean per item.")
        drawn = given
        if given.dtype != bool:
            drawn = np.zeros(len(names), bool)
            drawn[positions(given, names, self.source.axis, "Subsamples")] = True
        return np.flatnonzero(self.source.pick(drawn))
