"""Choose the number of clusters among the cuts of a consensus tree."""

from dataclasses import dataclass, replace

from coquorum.core import Array, Ensemble, Links
from coquorum.plugin import ConsensusFunction, Result, find


@dataclass(frozen=True)
class SelectK:
    """Take the cut with the highest mean adjusted Rand index against the runs.

    That depends far less on the range of the runs' settings than a majority vote does.
    """

    #: The consensus function among whose cuts to choose. By default, ``agglomerative``.
    method: str | ConsensusFunction | None = None
    #: Constraints are a sample of the truth. With this many pairs, they count half as much as the runs.
    n_pairs_for_half: float = 100

    @property
    def function(self) -> ConsensusFunction:
        """The record that ``method`` names."""
        return find(ConsensusFunction, self.method or "")

    def scored(self, result: Result, ensemble: Ensemble, links: Links | None) -> Result:
        """Add each cut's ``agreement`` to the scores, and rank the cuts by it."""
        agreement = {k: self._agreement(ensemble, labels, links) for k, labels in result.cuts.items()}
        scores = {k: {"agreement": agreement[k], **result.scores.get(k, {})} for k in agreement}
        return replace(result, scores=scores, ranking=sorted(agreement, key=lambda k: -agreement[k]))

    def explained(self, result: Result, k: int, n_runs: int, in_range: bool) -> str:
        """Say why ``k`` was chosen."""
        return (
            f"Of the numbers {'given' if in_range else 'tried'}, a division into {k} clusters agrees best with the "
            f"{n_runs} runs (mean adjusted Rand index {result.scores[k]['agreement']:.2f})."
        )

    def _agreement(self, ensemble: Ensemble, raw: Array, links: Links | None) -> float:
        labels = ensemble.complete(raw)
        with_runs = float(ensemble.overlap(labels).kappa().mean())
        if links is None or links.together.all() or not links.together.any():
            return with_runs
        weight = len(links.pairs) / (len(links.pairs) + self.n_pairs_for_half)
        joined = labels[links.pairs[:, 0]] == labels[links.pairs[:, 1]]
        with_pairs = joined[links.together].mean() - joined[~links.together].mean()
        return float((with_runs + weight * with_pairs) / (1 + weight))
