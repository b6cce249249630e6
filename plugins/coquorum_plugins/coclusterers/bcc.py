"""Bregman co-clustering."""

from typing import get_args

import numpy as np

from coquorum.core import Array, InputError, Items, unknown
from coquorum.plugin import CoClusterer

from ._bregman import Divergence, alternate
from ._starts import Init


def fit(
    items: Items,
    n_clusters: tuple[int, int],
    *,
    rng: np.random.Generator,
    divergence: Divergence = "euclidean",
    basis: int = 2,
    init: Init = "seeded",
    max_iter: int = 100,
) -> tuple[Array, Array]:
    """Bregman co-clustering (Banerjee et al. 2007), under squared Euclidean distance or I-divergence.

    It lowers the divergence of the matrix from the approximation that keeps the means which ``basis`` names:

    1. of each row cluster and each column cluster
    2. of each block
    3. of each block and each row
    4. of each block and each column
    5. of each block, each row and each column
    6. of each row within each column cluster, and each column within each row cluster
    """
    if divergence not in get_args(Divergence):
        raise unknown("divergence", divergence, get_args(Divergence))
    if basis not in range(1, 7):
        raise InputError(f"`basis` must be a whole number from 1 to 6, not {basis!r}.")
    if divergence == "i_divergence" and items.cached("least", items.values.min) < 0:
        raise InputError("The I-divergence needs values of 0 or more. For negative ones, use divergence='euclidean'.")
    return alternate(items, n_clusters, rng, divergence, basis, init, max_iter)


RECORD = CoClusterer("bcc", fit, sparse=True, geometries=("euclidean",))
