"""The figures of a report, with their captions."""

import base64
import io
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from anndata import AnnData
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from coquorum import _slots, pl
from coquorum._display import MAX_LISTED, Canvas, Groups, cluster_word, colored, cuts_of, items_at, noun, sample_size
from coquorum._results import has_matrix_per_k, has_tree
from coquorum.core import Array, InputError

from ._annotations import annotations_on

_MAX_KS = 9
_HOW_TO_READ = {
    "pac": "A good k has a CDF that is flat in the middle, few ambiguous pairs, and still gains area.",
    "agreement": "A good k agrees well with the runs.",
    "similarity": "The lower the consensus between the two closest clusters, the cleaner the split.",
}
_DPI, _SCREEN_DPI = 150, 92
_EMBEDDINGS = {"X_umap": "UMAP", "umap": "UMAP", "X_tsne": "t-SNE", "tsne": "t-SNE"}
_MAX_POINTS = 10_000


@dataclass(frozen=True)
class Figure:
    """A picture with its caption or, without ``uri``, the reason why there is none."""

    title: str
    caption: str
    uri: str = ""
    width: int = 0

    @classmethod
    def of(cls, title: str, caption: str, draw: Callable[[], Any]) -> "Figure":
        """Draw a plot as SVG, which stays sharp and can be saved from the page."""
        try:
            drawn = draw()
        except InputError as error:
            return cls(title, f"Not drawn. {error}")
        axes = drawn[0] if isinstance(drawn, list) else drawn
        figure, buffer = axes.figure, io.BytesIO()
        figure.savefig(buffer, format="svg", dpi=_DPI, metadata={"Date": None, "Creator": None})
        uri = f"data:image/svg+xml;base64,{base64.b64encode(buffer.getvalue()).decode()}"
        return cls(title, caption, uri, round(figure.get_figwidth() * _SCREEN_DPI))


class Gallery:
    """The figures of a result on one axis."""

    def __init__(self, adata: AnnData, labels: _slots.Labels, annotations: list[str]) -> None:
        self._adata, self._labels, self._annotations = adata, labels, annotations
        self._item, self._cluster = noun(adata, labels.axis), cluster_word(labels)
        self._cuts = cuts_of(adata, labels)
        self._map = Map.of(adata, labels)
        self._matrix_in_switch = has_matrix_per_k(labels) or len(self._cuts) == 1
        self.chosen = int(labels.consensus.n_clusters)
        nearest = sorted(self._cuts, key=lambda k: abs(k - self.chosen))[:_MAX_KS]
        #: The labels at the values of k that the switch offers.
        self.near = {k: self._cuts[k] for k in sorted(nearest)}

    def overview(self) -> Iterator[Figure]:
        """Yield the tree, and the consensus matrix if it is the same at every k."""
        if has_tree(self._labels) and len(self._labels.categories) > 1:
            text = "Each fork has its p-value, and each branch the kind of its split. The strip marks the answer."
            yield self._plot(pl.tree, "Tree", text)
        if not self._matrix_in_switch:
            yield self._matrix(self.chosen)

    def at(self, k: int) -> Iterator[Figure]:
        """Yield the figures that change with k."""
        if self._matrix_in_switch:
            yield self._matrix(k)
        if self._map is not None:
            groups = self._cuts[k]
            yield Figure.of("Map", self._map.caption(groups.total, self._item), partial(self._map.draw, groups))

    def selection_of_k(self) -> Iterator[Figure]:
        """Yield the figures that compare the values of k."""
        if len(self._cuts) > 1:
            text = f"Each column is a {self._item}, coloured by its {self._cluster} at each k. The answer is framed."
            yield self._plot(pl.tracking, f"How the {self._cluster}s split", text)
        if (scores := self._labels.consensus.k_scores) is not None:
            text = " ".join(sentence for name, sentence in _HOW_TO_READ.items() if name in scores)
            yield self._plot(pl.k_scores, "Scores for each k", text)

    def certainty(self) -> Iterator[Figure]:
        """Yield the figures that show how sure the answer is."""
        item, cluster = self._item, self._cluster
        if len(self._labels.categories) > 1:
            yield self._plot(pl.confidence, "Confidence", f"How firmly the runs tie each {item} to its {cluster}.")
            text = f"Above 0, a {item} lies nearer to its own {cluster} than to the next. Noisy features shrink it."
            if not self._labels.partner:  # a co-clustering rests on no distance
                yield self._plot(pl.silhouette, "Silhouette", text)
            yield self._plot(pl.membership, "Membership", f"Mixed colours show which {cluster}s the runs confuse.")
        yield self._plot(pl.agreement, "Agreement between runs", "1 is the same partition, and 0 is chance.")

    def content(self, has_markers: bool) -> Iterator[Figure]:
        """Yield the figures that say what the clusters are."""
        labels = self._labels
        if labels.axis == "obs" and labels.partner:
            yield self._plot(pl.coclusters, "Co-clusters", "The matrix, sorted by cluster and by module.")
            yield self._plot(pl.blocks, "Block means", "The mean of each cluster in each module.")
        if labels.axis == "var":
            # After a co-clustering, the plot gathers the samples by their clusters.
            classes = [] if labels.partner else annotations_on(self._adata, "obs", None)
            groupby = classes[0] if classes else None
            yield self._plot(pl.profiles, "Profiles", "The shape that each module's genes share.", groupby=groupby)
        if has_markers:
            text = (
                "They describe the clusters and are no test of them: clusters found in the same data always have some."
            )
            yield self._plot(pl.markers, "Markers", text)
        for name in self._annotations:
            column = _slots.column(self._adata, labels.axis, name)
            is_measured = column.dtype.kind in "iuf" and column.nunique() > MAX_LISTED
            if not is_measured:  # a measurement has only its bar beside the consensus matrix
                text = f"The number of {self._item}s that each class shares with each {self._cluster}."
                yield self._plot(pl.crosstab, f"Against {name}", text, annotation=name)

    def _plot(self, plot: Callable[..., Any], title: str, caption: str, **arguments: Any) -> Figure:
        return Figure.of(title, caption, partial(plot, self._adata, key=self._labels.key, show=False, **arguments))

    def _matrix(self, k: int) -> Figure:
        runs = f"the runs with k = {k}" if has_matrix_per_k(self._labels) else "all runs"
        text = f"The share of {runs} that joined each two {self._item}s. Sharp, dark squares are stable groups."
        return self._plot(pl.consensus_matrix, "Consensus", text, n_clusters=k, annotations=self._annotations)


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
        if len(present := np.flatnonzero(groups.sizes)) <= MAX_LISTED:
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
            rows = groups.sample(_MAX_POINTS)
            return rows, np.asarray(stored[key])[rows], name
    # The modules of a co-clustering differ in shape, and Euclidean components would mostly show mean expression.
    by_shape = labels.axis == "var" and labels.partner
    source = _slots.source_for(adata, labels, metric="pearson" if by_shape else None)
    if source.metric == "precomputed":
        raise InputError("Precomputed distances have no coordinates.")
    rows = groups.sample(sample_size(adata, source, 4_000, _MAX_POINTS))
    return rows, items_at(adata, source, rows)[0].components(2), "Principal component"
