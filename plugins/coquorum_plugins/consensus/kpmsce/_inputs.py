"""The inputs of a fit: its checked parameters and, for each axis, the weighted runs, the pairs and the user's graph."""

from dataclasses import dataclass
from typing import Any, Literal, NamedTuple, TypeAlias, get_args

import numpy as np
from scipy import sparse

from coquorum.core import UNSEEN, Array, Ensemble, InputError, Links, Overlap, fraction, non_negative, one_of, positive

Solver: TypeAlias = Literal["alternating", "gradient", "marginal"]
#: How fast a run's weight grows with its agreement with the pairs, in standard errors.
_WEIGHT_PER_STANDARD_ERROR = 0.25
#: A hard pair is known to be right, and counts as this many soft ones.
_HARD_WEIGHT = 3


@dataclass(frozen=True)
class Settings:
    """The parameters, as `combine` describes them."""

    rho: float
    beta: float
    eta: float
    gamma: float
    tau: float
    penalty: float
    solver: Solver
    max_iter: int

    def __post_init__(self) -> None:
        one_of("solver", self.solver, get_args(Solver))
        positive("max_iter", self.max_iter)
        for name in ("rho", "beta", "eta", "gamma", "penalty"):
            non_negative(name, getattr(self, name))
        if self.rho >= 1:
            raise InputError(f"`rho` must lie below 1, not {self.rho!r}.")
        fraction("tau", self.tau)


class AxisInputs(NamedTuple):
    """What is known about one axis."""

    runs: Ensemble
    links: Links
    #: Per pair, how much it counts in the priors.
    strengths: Array
    #: The Laplacian of the user's graph.
    graph: sparse.csr_array
    n_clusters: int


def axis_inputs(
    ensemble: Ensemble, sizes: tuple[int, int], constraints: Links | None, graphs: dict[str, Any]
) -> list[AxisInputs]:
    """Return the inputs for rows and for columns, with the runs weighted. ``graphs`` is keyed by parameter name."""
    ensembles = [axis for axis in (ensemble, ensemble.T) if axis is not None]
    given = (None, None) if constraints is None else (constraints, constraints.T)
    links = [pairs or Links.none(len(runs)) for runs, pairs in zip(ensembles, given, strict=True)]
    weights, inputs = run_weights(ensembles, links), []
    for runs, pairs, name, k in zip(ensembles, links, graphs, sizes, strict=True):
        graph = laplacian(graphs[name], len(runs), name)
        inputs.append(AxisInputs(Ensemble(runs.labels, weights), pairs, pair_strengths(runs, pairs), graph, k))
    return inputs


def laplacian(graph: Any, n: int, name: str) -> sparse.csr_array:
    """Return the Laplacian of the user's ``graph``, made symmetric and scaled to a mean degree of 1 over its nodes."""
    if graph is None:
        return sparse.csr_array((n, n))
    if np.shape(graph) != (n, n):
        raise InputError(f"`{name}` must be a {n:,} x {n:,} matrix of edge weights, or name one in obsp or varp.")
    edges = sparse.csr_array(graph, dtype=np.float64)
    if not np.isfinite(edges.data).all() or (edges.data < 0).any():
        raise InputError(f"The edge weights in `{name}` must be finite and 0 or more.")
    edges = sparse.triu(edges + edges.T, 1)
    edges = edges + edges.T
    degrees = edges.sum(axis=1)
    return sparse.csr_array(sparse.diags_array(degrees) - edges) * (np.count_nonzero(degrees) / (degrees.sum() or 1))


def run_weights(ensembles: list[Ensemble], links: list[Links]) -> Array:
    """Return weights that sum to 1, from the ensemble and the constraints on each axis."""
    nmi = np.sum([ensemble.between_runs(Overlap.nmi) for ensemble in ensembles], axis=0)
    np.fill_diagonal(nmi, 0)
    fit = np.sum([_fit_to_pairs(*axis) for axis in zip(ensembles, links, strict=True)], axis=0)
    weights = ensembles[0].weights * (nmi.sum(axis=1) + 1e-9) * np.exp(_WEIGHT_PER_STANDARD_ERROR * (fit - fit.max()))
    return weights / weights.sum()


def run_reliability(ensemble: Ensemble, links: Links) -> float:
    """Return the factor on ``rho``: 1 without constraints, and with many the runs' correlation with them."""
    evidence = min(len(links.must), len(links.cannot))
    correlation = _fit_to_pairs(ensemble, links).mean() / np.sqrt(max(len(links.pairs), 1))
    return float((1 + evidence * max(correlation, 0)) / (1 + evidence))


def pair_strengths(ensemble: Ensemble, links: Links) -> Array:
    """Return how much each pair counts. Soft must-links that the runs split share a loss of one pair's weight."""
    seen, joined = _seen_and_joined(ensemble, links)
    split = ((seen & ~joined) @ ensemble.weights) * (links.together & ~links.hard)
    return np.where(links.hard, _HARD_WEIGHT, (1 - split / max(split.sum(), 1)).clip(0))


def _seen_and_joined(ensemble: Ensemble, links: Links) -> tuple[Array, Array]:
    """Tell, pairs by runs, whether the run saw both items, and whether it joined them."""
    first, second = ensemble.labels[links.pairs.T]
    return (first != UNSEEN) & (second != UNSEEN), (first == second) & (first >= 0)


def _fit_to_pairs(ensemble: Ensemble, links: Links) -> Array:
    """Return, in standard errors, each run's correlation of joining a pair with its being a must-link."""
    seen, joined = _seen_and_joined(ensemble, links)
    n, n_joined = seen.sum(axis=0, dtype=np.float64), joined.sum(axis=0)
    n_must, n_both = seen[links.together].sum(axis=0), joined[links.together].sum(axis=0)
    scale = np.sqrt(n_joined * (n - n_joined) * n_must * (n - n_must))
    return np.sqrt(n) * (n * n_both - n_joined * n_must) / np.where(scale > 0, scale, np.inf)
