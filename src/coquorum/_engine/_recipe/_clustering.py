"""The steps of `consensus_cluster`, in order."""

from dataclasses import dataclass, replace

import numpy as np

from coquorum.core import SOFT_PENALTY, Array, Ensemble, InputError, Items, Links, by_size, principal_axes
from coquorum.plugin import Result

from .._arguments import check_distinct, check_k
from .._consensus import Answer, Combiner
from .._log import log
from .._parallel import Workers
from .._partition import Partition, scored, settle
from .._rows import Rows
from .._runs import Runs, execute, label_dtype
from .._space import N_COMPONENTS, Coordinates, Space, classical_scaling
from .._whitening import whitening, within_scatter
from . import _design
from ._choice import choose_cut
from ._landmarks import choose_landmarks, n_landmarks, survey
from ._null import null_p_value
from ._separation import gap_p_value, merge_slices
from ._spreading import noise_shares, spread_answer, spread_runs, with_noise

# Neighbours and separations are judged on this many whitened coordinates, and on any further strong ones.
_JUDGED = 19


@dataclass(frozen=True)
class Recipe:
    """The settings of one call."""

    ks: list[int] | None
    alpha: float | None
    rng: np.random.Generator
    workers: Workers
    links: Links | None = None
    #: Overrides the number of landmarks.
    n_landmarks: int | None = None

    def __call__(self, rows: Rows, genes: bool) -> tuple[Runs, Answer, Combiner]:
        """Cluster ``rows``; with ``genes``, their features are genes. Return also the consensus step."""
        if len(rows) < 2:
            raise InputError("There is only one item, and nothing to cluster.")
        if self.ks and len(rows) == len(rows.sample):
            check_distinct(self.ks[0], rows.sample)
        check_k(self._k or 1, len(rows))
        combiner = _design.combiner(len(rows))
        if rows.sample.geometry == "graph":
            runs = execute(rows.sample, _design.graph_tasks(rows.sample, self._k, self.rng), self.workers)
            result = choose_cut(combiner, runs.ensemble, self.ks, self.links, self.rng)
            answer = combiner(
                runs.ensemble, max(result.labels.max() + 1, 1), self.rng, lambda: rows.sample, self.links
            )[0]
            return runs, replace(answer, reason=result.reason, scores=result.scores), combiner
        return *self._cluster(self._locate(rows, genes), combiner), combiner

    @property
    def _k(self) -> int | None:
        return self.ks[0] if self.ks else None

    def _locate(self, rows: Rows, genes: bool) -> Coordinates:
        if not Space.suits(rows.sample):
            return classical_scaling(rows.sample)
        space = Space.fit(rows.sample, genes)
        return space.unpack(rows.map(space, self.workers))

    def _cluster(self, everything: Coordinates, combiner: Combiner) -> tuple[Runs, Answer]:
        n = len(everything.points)
        landmarks = choose_landmarks(everything, self.n_landmarks or n_landmarks(n, self._k), self.links, self.rng)
        links = self.links if self.links is None or len(landmarks) == n else self.links.subset(landmarks)
        marks = everything.take(landmarks)
        projection = self._learn_projection(everything, marks.scaled)
        items = Items((marks.scaled - marks.scaled.mean(axis=0)) @ projection)
        runs = execute(items, _design.main_tasks(items, self._k, self.rng), self.workers)
        judged = max(_JUDGED, int((items.values.var(axis=0) > 2).sum()))
        around = survey(everything, landmarks, projection[:, :judged], self.workers)
        noise = noise_shares(around.isolation)
        clean = runs.ensemble.labels[Items(marks.points).twins]
        ensemble = Ensemble(with_noise(clean.copy(), noise[landmarks]), n_clusters=runs.ensemble.n_clusters)
        result = choose_cut(combiner, ensemble, self.ks, links, self.rng)
        if self.ks is None:
            result = _merged(result, np.asarray(items.values[:, :judged]), links)
        labels, outlier = settle(ensemble, result.labels, 1, lambda: items, links)
        cuts = {k: settle(ensemble, cut, 1, lambda: items, links)[0] for k, cut in result.cuts.items()}
        if len(landmarks) == n:
            association = ensemble.association(labels)
        else:
            labels, association, anchors = spread_answer(labels, Ensemble(clean).association(labels), around)
            association *= 1 - noise[:, None]
            outlier, cuts = noise > 0.5, {k: cut.astype(label_dtype(k))[anchors] for k, cut in cuts.items()}
            ensemble = Ensemble(with_noise(spread_runs(clean, around), noise), n_clusters=ensemble.n_clusters)
        partition = _ordered(self._steered(labels, association), association, outlier, cuts)
        details = {"n_landmarks": len(landmarks), "description": _describe(everything, len(landmarks))}
        answer = Answer(partition, ensemble.weights, result.reason, result.scores, details)
        return Runs(ensemble, runs.table), self._tested(answer, everything)

    def _learn_projection(self, everything: Coordinates, points: Array) -> Array:
        """Make pilot runs, and return the map that whitens the scatter within their clusters."""
        scores = (points - points.mean(axis=0)) @ principal_axes(points, N_COMPONENTS)
        variances = scores.var(axis=0) + 1e-30
        # Leading components are damped so that weaker ones are heard, and those at the noise floor are muted.
        floor = variances[-1] if len(variances) >= 30 else 0
        items = Items(scores * (np.sqrt((1 - floor / variances).clip(0.01)) * variances**-0.25).astype(np.float32))
        pilots = execute(items, _design.pilot_tasks(items, self._k, self.rng), self.workers).ensemble
        differences = None
        if self.links is not None:
            a, b = (everything.take(end).scaled for end in self.links.must.T)
            differences = a - b
        return whitening(points, within_scatter(points, pilots.labels.T), differences)

    def _steered(self, labels: Array, association: Array) -> Array:
        """Let the constraints move the items that they name."""
        if self.links is None:
            return labels
        linked = np.bincount(self.links.pairs.ravel(), minlength=len(labels)) > 0
        return np.where(linked, self.links.assign(association, SOFT_PENALTY), labels)

    def _tested(self, answer: Answer, everything: Coordinates) -> Answer:
        """Test for any clusters at all, and fall back to one if the data shows none."""
        if self.alpha is None or (self.ks and (len(self.ks) == 1 or 1 not in self.ks)):
            return answer
        if self.links is not None and len(self.links.cannot):
            return answer
        labels, p_value = answer.partition.labels, null_p_value(everything, self.alpha, self.rng, self.workers)
        if p_value > self.alpha:
            rows = slice(None, None, -(-len(labels) // 200_000))
            p_value = min(p_value, gap_p_value(everything.points[rows], labels[rows]))
        if p_value <= self.alpha and labels.any():
            return replace(answer, p_value=p_value)
        reason = (
            f"The data cannot be told from a single cloud (p = {p_value:.2f}), so it is one cluster. To force a split, "
            "pass n_clusters or alpha=None, or call tl.recut."
        )
        log.warning(reason)
        ones = np.ones((len(labels), 1), np.float32)
        whole = replace(answer.partition, labels=np.zeros_like(labels), membership=ones, confidence=ones[:, 0].copy())
        return replace(answer, partition=whole, reason=reason, p_value=p_value)


def _merged(result: Result, points: Array, links: Links | None) -> Result:
    if result.labels.max() < 2:
        return result
    labels = merge_slices(points, result.labels, links)
    if (k := labels.max() + 1) == result.labels.max() + 1:
        return result
    return replace(result, labels=labels, reason=f"{result.reason[:-1]}, and merging slices of one cloud leaves {k}.")


def _ordered(labels: Array, association: Array, outlier: Array, cuts: dict[int, Array]) -> Partition:
    """Number the clusters by size, and score the items."""
    ordered = by_size(labels)
    old = np.zeros(ordered.max() + 1, np.int64)
    old[ordered] = labels
    cuts = cuts | ({len(old): ordered} if len(old) > 1 else {})
    return Partition(ordered, *scored(association[:, old], ordered), outlier, cuts)


def _describe(everything: Coordinates, n_landmarks: int) -> str:
    genes = "Genes were weighted by their share in the main patterns, and reduced to principal components. "
    landmarks = f" The runs saw {n_landmarks:,} landmarks, and every item followed its nearest ones."
    return (
        (genes if everything.scales is not None else "")
        + "Coordinates were whitened by the scatter within the clusters of pilot runs."
        + (landmarks if n_landmarks < len(everything.points) else "")
    )
