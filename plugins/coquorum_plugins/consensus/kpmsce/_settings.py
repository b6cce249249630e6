"""What a fit is given, checked: its parameters, and what is known about each axis."""

from dataclasses import dataclass
from numbers import Real
from typing import Any, Literal, NamedTuple, TypeAlias, get_args

import numpy as np
from scipy import sparse

from coquorum.core import Array, Ensemble, InputError, Links, positive, unknown

Solver: TypeAlias = Literal["alternating", "gradient", "marginal"]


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
        if self.solver not in get_args(Solver):
            raise unknown("solver", self.solver, get_args(Solver))
        positive("max_iter", self.max_iter)
        for name in ("rho", "beta", "eta", "gamma", "tau", "penalty"):
            if not isinstance(value := getattr(self, name), Real) or not 0 <= float(value) < np.inf:
                raise InputError(f"`{name}` must be a number of 0 or more, not {value!r}.")
        if self.rho >= 1:
            raise InputError(f"`rho` must lie below 1, not {self.rho!r}.")
        if not 0 < self.tau < 1:
            raise InputError(f"`tau` must lie between 0 and 1, not {self.tau!r}.")


class Side(NamedTuple):
    """What is known about one axis."""

    runs: Ensemble
    links: Links
    #: Per pair, how much it counts in the priors.
    strengths: Array
    #: The Laplacian of the user's graph.
    graph: sparse.csr_array
    n_clusters: int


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
    degrees = (edges := edges + edges.T).sum(axis=1)
    return sparse.csr_array(sparse.diags_array(degrees) - edges) * (np.count_nonzero(degrees) / (degrees.sum() or 1))
