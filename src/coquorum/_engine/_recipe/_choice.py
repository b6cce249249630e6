"""Choose the number of clusters among the cuts of the consensus tree."""

from dataclasses import replace
from typing import Any

import numpy as np

from coquorum.core import Array, Ensemble, Links
from coquorum.plugin import Result, checked_result

from .._consensus import Combiner

#: The answer keeps the cuts into this many more and fewer clusters.
CUTS_AROUND = 10


def choose_cut(
    combiner: Combiner, ensemble: Ensemble, ks: list[int] | None, links: Links | None, rng: np.random.Generator
) -> Result:
    """Return the cut, among ``ks`` if given, that agrees best with the runs and with the constraints."""
    seed = int(rng.integers(2**63))

    def cut(k: int | None) -> Result:
        fixtures: dict[str, Any] = {"constraints": links, "min_cluster_size": combiner.min_cluster_size}
        returned = combiner.function.call(ensemble, k, rng=np.random.default_rng(seed), **fixtures)
        return checked_result(combiner.function, returned, len(ensemble), None, ensemble.n_runs)

    result = cut(ks[0] if ks and len(ks) == 1 else None)
    if ks and not set(ks) & set(result.cuts) and len(ks) > 1:
        result = cut(min(ks, key=lambda k: abs(k - result.labels.max() - 1)))
    if ks and len(ks) == 1:
        result = replace(result, cuts={k: labels for k, labels in result.cuts.items() if abs(k - ks[0]) <= CUTS_AROUND})
    agreement = {k: _agreement(ensemble, labels, links) for k, labels in result.cuts.items()}
    result = replace(result, scores={k: {"agreement": agreement[k], **result.scores[k]} for k in agreement})
    allowed = [k for k in agreement if ks is None or k in ks]
    if ks and len(ks) == 1:
        return replace(result, reason="The number of clusters was given.")
    if not allowed:
        return result
    best = max(allowed, key=agreement.__getitem__)
    reason = (
        f"Of all cuts of the consensus tree{' in the range given' if ks else ''}, the one into {best} clusters agrees "
        f"best with the {ensemble.n_runs} runs{' and the constraints' if links else ''} "
        f"(adjusted Rand index {agreement[best]:.2f})."
    )
    return replace(result, labels=result.cuts[best], reason=reason)


def _agreement(ensemble: Ensemble, raw: Array, links: Links | None) -> float:
    labels = ensemble.complete(raw)
    with_runs = float(ensemble.overlap(labels).kappa().mean())
    if links is None or links.together.all() or not links.together.any():
        return with_runs
    # The pairs are a sample of the truth, and so count more as they grow in number.
    joined, trust = labels[links.pairs[:, 0]] == labels[links.pairs[:, 1]], len(links.pairs) / (len(links.pairs) + 100)
    with_pairs = joined[links.together].mean() - joined[~links.together].mean()
    return float((with_runs + trust * with_pairs) / (1 + trust))
