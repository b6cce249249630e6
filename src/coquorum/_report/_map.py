"""The items in two dimensions, for orientation."""

from dataclasses import dataclass

import numpy as np
from anndata import AnnData
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from coquorum import _slots
from coquorum.core import Array, InputError
from coquorum.pl._canvas import Canvas
from coquorum.pl._groups import Groups
from coquorum.pl._marks import MOST_LISTED, colored
from coquorum.pl._values import affordable, items_at

_EMBEDDINGS = {"X_umap": "UMAP", "umap": "UMAP", "X_tsne": "t-SNE", "tsne": "t-SNE"}
_MOST_POINTS = 10_000


@dataclass(frozen=True)
class Map:
    """Some of the items, in random order so that no cluster hides another, with their coordinates."""

    rows: Array
    points: Array
    name: str

    @classmethod
    def of(cls, adata: AnnData, labels: _slots.Labels) -> "Map | None":
        """Take a stored UMAP or t-SNE, or else two principal components of what was clustered, if there are two."""
        try:
            rows, points, name = _coordinates(adata, labels)
        except InputError:  # the data is gone, or holds only distances
            return None
        if points.shape[1] < 2:
            return None
        order = np.random.default_rng(0).permutation(len(rows))
        return cls(rows[order], points[order, :2], name)

    def draw(self, groups: Groups) -> Axes:
        """Draw the items in the colours of ``groups``."""
        canvas, area = Canvas(None, 4.0, 4.0), np.clip(9_000 / len(self.rows), 3, 45)
        x, y = self.points.T
        canvas.ax.scatter(x, y, area, colored(groups.take(self.rows)), linewidths=0, rasterized=True)
        canvas.ax.set(xlabel=f"{self.name} 1", ylabel=f"{self.name} 2", xticks=[], yticks=[])
        if len(present := np.flatnonzero(groups.sizes)) <= MOST_LISTED:
            marks = [Line2D([], [], color=groups.colors[i], marker="o", linestyle="") for i in present]
            canvas.legend(marks, [groups.names[i] for i in present], groups.title)
        canvas.finish(None, show=False)
        return canvas.ax

    def caption(self, total: int, word: str) -> str:
        """Say how many items are shown."""
        shown = f"Each point is a {word}" + (f" ({len(self.rows):,} of {total:,})" if len(self.rows) < total else "")
        return f"{shown}. Two dimensions can hide differences that the clustering saw."


def _coordinates(adata: AnnData, labels: _slots.Labels) -> tuple[Array, Array, str]:
    """Return the positions of a sample of the items, their coordinates, and what those are called."""
    groups, stored = Groups.of(adata, labels), getattr(adata, f"{labels.axis}m")
    for key, name in _EMBEDDINGS.items():
        if key in stored:
            rows = groups.sample(_MOST_POINTS)
            return rows, np.asarray(stored[key])[rows], name
    # The modules of a co-clustering differ in shape, which Euclidean components would drown in the genes' levels.
    by_shape = labels.axis == "var" and labels.partner
    source = _slots.source_for(adata, labels, metric="pearson" if by_shape else None)
    if source.metric == "precomputed":
        raise InputError("Precomputed distances have no coordinates.")
    rows = groups.sample(affordable(adata, source, 4_000, _MOST_POINTS))
    return rows, items_at(adata, source, rows)[0].components(2), "Principal component"
