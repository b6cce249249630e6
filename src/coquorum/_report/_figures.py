"""Which figures a report has, and what their captions say."""

import base64
import io
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

from anndata import AnnData

from coquorum import _slots, pl
from coquorum.core import InputError
from coquorum.pl._consensus_matrix import has_matrix_per_k
from coquorum.pl._cuts import cuts_of
from coquorum.pl._marks import MOST_LISTED
from coquorum.pl._text import cluster_word, noun

from ._annotations import annotations_on
from ._map import Map

_MOST_KS = 9
_HOW_TO_READ = {
    "pac": "A good k has a CDF that is flat in the middle, few ambiguous pairs, and still gains area.",
    "agreement": "A good k agrees well with the runs.",
    "similarity": "The lower the consensus between the two closest clusters, the cleaner the split.",
}
_DPI, _SCREEN_DPI = 150, 92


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
        nearest = sorted(self._cuts, key=lambda k: abs(k - self.chosen))[:_MOST_KS]
        #: The labels at the values of k that the switch offers.
        self.near = {k: self._cuts[k] for k in sorted(nearest)}

    def overview(self) -> Iterator[Figure]:
        """Yield the consensus matrix, if it is the same at every k."""
        if not self._matrix_in_switch:
            yield self._matrix(self.chosen)

    def at(self, k: int) -> Iterator[Figure]:
        """Yield the figures that change with k."""
        if self._matrix_in_switch:
            yield self._matrix(k)
        if self._map is not None:
            groups = self._cuts[k]
            yield Figure.of("Map", self._map.caption(groups.total, self._item), partial(self._map.draw, groups))

    def choice_of_k(self) -> Iterator[Figure]:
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
            is_measured = column.dtype.kind in "iuf" and column.nunique() > MOST_LISTED
            if not is_measured:  # a measurement has only its bar beside the consensus matrix
                text = f"The number of {self._item}s that each class shares with each {self._cluster}."
                yield self._plot(pl.crosstab, f"Against {name}", text, annotation=name)

    def _plot(self, plot: Callable[..., Any], title: str, caption: str, **arguments: Any) -> Figure:
        return Figure.of(title, caption, partial(plot, self._adata, key=self._labels.key, show=False, **arguments))

    def _matrix(self, k: int) -> Figure:
        runs = f"the runs with k = {k}" if has_matrix_per_k(self._labels) else "all runs"
        text = f"The share of {runs} that joined each two {self._item}s. Sharp, dark squares are stable groups."
        return self._plot(pl.consensus_matrix, "Consensus", text, n_clusters=k, annotations=self._annotations)
