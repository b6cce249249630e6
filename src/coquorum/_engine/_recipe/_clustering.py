"""The steps of `consensus_cluster` and `stability`, in order."""

from dataclasses import dataclass, replace

import numpy as np

from coquorum.core import SOFT_PENALTY, Array, InputError, Items, Links, by_size, one_hot
from coquorum.plugin import Result

from .._arguments import check_distinct, check_k
from .._confidence import Backing
from .._consensus import Answer, Combiner
from .._log import log
from .._parallel import Workers
from .._partition import Partition, settle
from .._rows import Rows
from .._runs import Runs, execute, label_dtype
from .._space import Coordinates, Space, classical_scaling
from . import _design
from ._choice import CUTS_AROUND, choose_cut
from ._landmarks import choose_landmarks, n_landmarks
from ._null import is_plainly_no_cloud, null_p_value
from ._poll import Poll
from ._separation import gap_p_value, merge_slices, split_at_gaps

# Two tests share alpha, and this much of it goes to the one for a gap.
_GAP_SHARE = 0.2


@dataclass(frozen=True)
class Recipe:
    """The settings of one call. Its methods return the runs, the answer, and the consensus step for `recut`."""

    ks: list[int] | None
    alpha: float | None
    rng: np.random.Generator
    workers: Workers
    links: Links | None = None
    #: The number of landmarks, if not the default.
    n_landmarks: int | None = None

    def __call__(self, rows: Rows, genes: bool) -> tuple[Runs, Answer, Combiner]:
        """Cluster ``rows``; with ``genes``, their features are genes."""
        self._check(rows)
        combiner = _design.combiner(len(rows))
        if rows.sample.geometry == "graph":
            return *self._on_graph(rows, combiner), combiner
        everything = self._locate(rows, genes)
        poll = self._poll(everything)
        links = self.links if self.links is None or poll.is_complete else self.links.subset(poll.landmarks)
        result = choose_cut(combiner, poll.ensemble, self.ks, links, self.rng)
        if self.ks is None:
            result = self._regrouped(result, poll, everything, links)
        partition = self._partition(poll, result, links)
        answer = Answer(partition, poll.ensemble.weights, result.reason, result.scores, _details(everything, poll))
        return poll.runs(), self._tested(answer, everything, rows.sample), combiner

    def judge(self, rows: Rows, genes: bool, labels: Array) -> tuple[Runs, Answer, Combiner]:
        """Make the same runs, and score the ``labels`` that the user has against them."""
        self._check(rows)
        if rows.sample.geometry == "graph":
            runs, details = self._graph_runs(rows), {}
            partition = Partition.scored(labels, Backing.of(runs.ensemble, labels), np.zeros(len(labels), bool))
        else:
            poll = self._poll(everything := self._locate(rows, genes), labels)
            runs, details = poll.runs(), _details(everything, poll)
            partition = Partition.scored(labels, poll.backing(labels), poll.around.strangeness > 0.5, runs.coordinates)
        answer = Answer(partition, runs.ensemble.weights, "The clusters were given.", details=details)
        return runs, answer, _design.combiner(len(rows))

    @property
    def _k(self) -> int | None:
        return self.ks[0] if self.ks else None

    def _check(self, rows: Rows) -> None:
        if len(rows) < 2:
            raise InputError("There is only one item, and nothing to cluster.")
        check_k(self._k or 1, len(rows))
        if self.ks and len(rows) == len(rows.sample):
            check_distinct(self.ks[0], rows.sample)

    def _graph_runs(self, rows: Rows) -> Runs:
        return execute(rows.sample, _design.graph_tasks(rows.sample, self._k, self.rng), self.workers)

    def _on_graph(self, rows: Rows, combiner: Combiner) -> tuple[Runs, Answer]:
        runs = self._graph_runs(rows)
        chosen = choose_cut(combiner, runs.ensemble, self.ks, self.links, self.rng)
        [answer] = combiner(runs.ensemble, max(chosen.labels.max() + 1, 1), self.rng, lambda: rows.sample, self.links)
        return runs, replace(answer, reason=chosen.reason, scores=chosen.scores)

    def _locate(self, rows: Rows, genes: bool) -> Coordinates:
        if not Space.suits(rows.sample.metric):
            return classical_scaling(rows.sample)
        space = Space.fit(rows.sample, genes)
        return space.unpack(rows.map(space, self.workers))

    def _poll(self, everything: Coordinates, classes: Array | None = None) -> Poll:
        size = self.n_landmarks or n_landmarks(len(everything.points), self._k)
        landmarks = choose_landmarks(everything, size, self.links, classes, self.rng)
        return Poll(everything, landmarks, self._k, self.links, self.rng, self.workers)

    def _regrouped(self, result: Result, poll: Poll, everything: Coordinates, links: Links | None) -> Result:
        """Hold the chosen cut against the gaps in the data."""
        if not result.cuts:
            return result
        points, plain = poll.around.coordinates[poll.landmarks], everything.points[poll.landmarks]

        def is_cloud(rows: Array) -> bool:
            return not is_plainly_no_cloud(Items(plain[rows]), self.rng, self.workers)

        labels = merge_slices(points, result.labels, links, is_cloud)
        parts = split_at_gaps(points, labels, result.cuts[max(result.cuts)], links)
        if parts.max() > labels.max():  # a part that was split off may be a slice of another cluster
            labels = merge_slices(points, parts, links, is_cloud)
        if np.array_equal(labels, by_size(result.labels)):
            return result
        change = f"merging where there is no gap and splitting at wide ones leaves {labels.max() + 1}"
        return replace(result, labels=labels, reason=f"{result.reason[:-1]}; {change}.")

    def _partition(self, poll: Poll, result: Result, links: Links | None) -> Partition:
        """Carry the landmarks' clusters and cuts to all items."""
        marked, outlier = settle(poll.ensemble, result.labels, 1, lambda: poll.items, links)
        anchors = poll.anchors(marked)
        labels = marked[anchors]
        if self.links is not None:
            labels = self._steered(self.links, labels, poll.backing(labels).membership(labels))
        labels = by_size(labels)
        outlier = outlier if poll.is_complete else poll.around.strangeness > 0.5
        cuts = {
            k: settle(poll.ensemble, cut, 1, lambda: poll.items, links)[0].astype(label_dtype(k))[anchors]
            for k, cut in result.cuts.items()
            if abs(k - labels.max() - 1) <= CUTS_AROUND
        }
        if self.links is not None and not poll.is_complete:
            cuts = {k: _meeting(self.links, cut) for k, cut in cuts.items()}
        cuts |= {int(labels.max()) + 1: labels} if labels.any() else {}
        return replace(Partition.scored(labels, poll.backing(labels), outlier, poll.around.coordinates), cuts=cuts)

    def _steered(self, links: Links, labels: Array, membership: Array) -> Array:
        """Let the constraints move the items that they name, to new clusters if they must and k is free."""
        linked = np.bincount(links.pairs.ravel(), minlength=len(labels)) > 0
        for extra in (0, 1, 2, 4, 8, 16, 32, 64) if self.ks is None else (0,):
            moved = links.assign(np.pad(membership, [(0, 0), (0, extra)], constant_values=-1e6), SOFT_PENALTY)
            if not links.violated(moved)[links.hard].any():
                break
        return np.where(linked, moved, labels)

    def _tested(self, answer: Answer, everything: Coordinates, sample: Items) -> Answer:
        """Test for any clusters at all, and fall back to one if the data shows none."""
        may_be_one = self.ks is None or (len(self.ks) > 1 and self.ks[0] == 1)
        if self.alpha is None or not may_be_one or (self.links is not None and len(self.links.cannot)):
            return answer
        labels = answer.partition.labels
        p_value = min(gap_p_value(everything.points, labels) / _GAP_SHARE, 1)
        if p_value > self.alpha:
            share = 1 - _GAP_SHARE
            p_value = min(p_value, null_p_value(sample, share * self.alpha, self.rng, self.workers) / share)
        if p_value <= self.alpha:
            return replace(answer, p_value=p_value)
        reason = f"The data cannot be told from a single cloud (p = {p_value:.2f}), so it is one cluster."
        log.warning("%s To force a split, give the number of clusters or alpha=None, or call tl.recut.", reason)
        ones = np.ones(len(labels), np.float32)
        confidence = np.where(answer.partition.outlier, answer.partition.confidence, ones)
        whole = replace(answer.partition, labels=np.zeros_like(labels), membership=ones[:, None], confidence=confidence)
        return replace(answer, partition=whole, reason=reason, p_value=p_value)


def _meeting(links: Links, labels: Array) -> Array:
    """Meet the hard pairs that the landmarks did not carry."""
    rows = np.unique(links.pairs[links.hard])
    if links.violated(labels)[links.hard].any():
        labels[rows] = links.subset(rows).assign(one_hot(labels[rows], labels.max() + 1).toarray(), penalty=0)
    return labels


def _details(everything: Coordinates, poll: Poll) -> dict[str, object]:
    steps = ["Coordinates were whitened by the scatter within the clusters of pilot runs."]
    if everything.scales is not None:
        steps.insert(0, "Genes were weighted by their share in the main patterns, and reduced to principal components.")
    if not poll.is_complete:
        steps.append(f"The runs saw {len(poll.landmarks):,} landmarks, and every item followed its nearest ones.")
    return {"n_landmarks": len(poll.landmarks), "description": " ".join(steps)}
