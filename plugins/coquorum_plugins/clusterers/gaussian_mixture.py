"""A Gaussian mixture, fitted by expectation maximisation."""

import numpy as np

from coquorum.core import Array, Items, positive, unknown
from coquorum.plugin import Clusterer

_COVARIANCES = ("diag", "spherical", "tied", "full")


def fit(
    items: Items,
    n_clusters: int,
    *,
    rng: np.random.Generator,
    covariance_type: str = "diag",
    n_init: int = 1,
    max_iter: int = 300,
) -> Array:
    """Gaussian mixture by EM, from scikit-learn.

    Covariances are diagonal by default, because full ones need many more items than features.
    """
    from sklearn.mixture import GaussianMixture

    if covariance_type not in _COVARIANCES:
        raise unknown("covariance_type", covariance_type, _COVARIANCES)
    if n_clusters == 1:
        return np.zeros(len(items), np.int32)
    x = np.asarray(items.values, dtype=np.float64)
    model = GaussianMixture(
        n_clusters,
        covariance_type=covariance_type,
        # scikit-learn's floor on the variances is absolute, and would drown data in small units.
        reg_covar=1e-6 * (x[:: len(x) // 200 + 1].var(axis=0).mean() or 1.0),
        n_init=positive("n_init", n_init),
        max_iter=positive("max_iter", max_iter),
        random_state=int(rng.integers(2**31)),
    )
    return np.asarray(model.fit_predict(x))


RECORD = Clusterer("gaussian_mixture", fit, geometries=("euclidean",))
