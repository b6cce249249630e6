"""Draw the pictures of the manual."""

from pathlib import Path

import scanpy as sc
from matplotlib.axes import Axes

import coquorum as cq


def save(ax: Axes, name: str) -> None:
    """Write a figure beside this script."""
    ax.figure.savefig(Path(__file__).with_name(f"{name}.png"), dpi=100, pil_kwargs={"optimize": True})


cells = sc.datasets.pbmc68k_reduced()
del cells.uns["bulk_labels_colors"]
cq.tl.consensus_cluster(cells)
cq.tl.markers(cells)
save(cq.pl.consensus_matrix(cells, annotations="bulk_labels", show=False), "consensus_matrix")
save(cq.pl.tree(cells, show=False), "tree")
save(cq.pl.markers(cells, n_top=3, show=False), "markers")

samples = cq.datasets.blobs(120, n_clusters=4, separation=6)
cq.tl.ensemble(samples, "kmeans", range(2, 9), n_runs=50, item_fraction=0.8)
cq.tl.consensus(samples, method="monti")
save(cq.pl.k_scores(samples, show=False)[0], "k_scores")

board = cq.datasets.checkerboard(120, 90, (4, 3), separation=3)
cq.tl.consensus_cocluster(board, (4, 3))
save(cq.pl.coclusters(board, show=False), "coclusters")
