import matplotlib.pyplot as plt
import pytest

import coquorum as cq


@pytest.fixture(autouse=True)
def _close_figures():
    plt.close("all")  # those that the doctests left
    yield
    plt.close("all")


@pytest.fixture(scope="session")
def _monti():
    adata = cq.datasets.blobs(36, 12, 3, separation=5)
    cq.tl.ensemble(adata, "hierarchical", range(2, 5), n_runs=12, item_fraction=0.8, n_jobs=1)
    cq.tl.consensus(adata, method="monti", n_clusters=3)
    cq.tl.markers(adata, n_jobs=1)
    return adata


@pytest.fixture
def monti(_monti):
    """Thirty-six samples in three clusters, with runs at k = 2 to 4 and markers."""
    return _monti.copy()


@pytest.fixture(scope="session")
def _cocluster():
    adata = cq.datasets.checkerboard(30, 24, (3, 2), separation=4)
    cq.tl.consensus_cocluster(adata, (3, 2), n_jobs=1)
    return adata


@pytest.fixture
def cocluster(_cocluster):
    """Thirty samples in three clusters, and 24 genes in two modules."""
    return _cocluster.copy()
