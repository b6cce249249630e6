"""How much each run counts: by its agreement with the other runs, and with the pairs."""

import numpy as np

from coquorum.core import UNSEEN, Array, Ensemble, Links, Overlap

#: How fast a run's weight grows with its agreement with the pairs, in standard errors.
_TRUST_IN_PAIRS = 0.25
#: A hard pair is known to be right, and counts as this many soft ones.
_HARD = 3


def run_weights(ensembles: list[Ensemble], links: list[Links]) -> Array:
    """Return weights that sum to 1, from the ensemble and the constraints on each axis."""
    nmi = np.sum([ensemble.between_runs(Overlap.nmi) for ensemble in ensembles], axis=0)
    np.fill_diagonal(nmi, 0)
    fit = np.sum([_fit_to_pairs(*axis) for axis in zip(ensembles, links, strict=True)], axis=0)
    weights = ensembles[0].weights * (nmi.sum(axis=1) + 1e-9) * np.exp(_TRUST_IN_PAIRS * (fit - fit.max()))
    return weights / weights.sum()


def trust(ensemble: Ensemble, links: Links) -> float:
    """Return how far the runs should pull: 1 without evidence, and with much their correlation with the pairs."""
    evidence = min(len(links.must), len(links.cannot))
    correlation = _fit_to_pairs(ensemble, links).mean() / np.sqrt(max(len(links.pairs), 1))
    return float((1 + evidence * max(correlation, 0)) / (1 + evidence))


def pair_strengths(ensemble: Ensemble, links: Links) -> Array:
    """Return how much each pair counts. A soft must-link that the runs split needs others like it to be believed."""
    seen, joined = _verdicts(ensemble, links)
    split = ((seen & ~joined) @ ensemble.weights) * (links.together & ~links.hard)
    return np.where(links.hard, _HARD, (1 - split / max(split.sum(), 1)).clip(0))


def _verdicts(ensemble: Ensemble, links: Links) -> tuple[Array, Array]:
    """Tell, pairs by runs, whether the run saw both items, and whether it joined them."""
    first, second = ensemble.labels[links.pairs.T]
    return (first != UNSEEN) & (second != UNSEEN), (first == second) & (first >= 0)


def _fit_to_pairs(ensemble: Ensemble, links: Links) -> Array:
    """Return, in standard errors, each run's correlation of joining a pair with its being a must-link."""
    seen, joined = _verdicts(ensemble, links)
    n, n_joined = seen.sum(axis=0, dtype=np.float64), joined.sum(axis=0)
    n_must, n_both = seen[links.together].sum(axis=0), joined[links.together].sum(axis=0)
    spread = np.sqrt(n_joined * (n - n_joined) * n_must * (n - n_must))
    return np.sqrt(n) * (n * n_both - n_joined * n_must) / np.where(spread > 0, spread, np.inf)
