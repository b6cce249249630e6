"""External validation indices, which compare a partition with known classes or with the runs of an ensemble."""

from typing import Literal, TypeAlias, get_args

from coquorum.core import Array, Ensemble, one_of
from coquorum.plugin import Validator

Matching: TypeAlias = Literal["one_to_one", "majority"]


def ari(labels: Array, *, truth: Array) -> float:
    """Adjusted Rand index against known classes (Hubert and Arabie 1985).

    ``(both - chance) / ((ours + theirs) / 2 - chance)``, counting the pairs that the clusters, the classes and both
    join, with ``chance = ours * theirs / all pairs``.
    """
    return float(Ensemble(truth[:, None]).overlap(labels).kappa()[0])


def nmi(labels: Array, *, truth: Array, column_labels: Array | None = None, column_truth: Array | None = None) -> float:
    """Mutual information with known classes, over the geometric mean of the two entropies.

    ``I(clusters; classes) / sqrt(H(clusters) H(classes))``. Given classes for both axes of a co-clustering, it is the
    sum for rows and columns, from 0 to 2.
    """
    rows = float(Ensemble(truth[:, None]).overlap(labels).nmi()[0])
    return rows if column_labels is None or column_truth is None else rows + nmi(column_labels, truth=column_truth)


def micro_precision(labels: Array, *, truth: Array, matching: Matching = "one_to_one") -> float:
    """Share of the items that are right once clusters are matched to known classes.

    ``sum_c n(c, class(c)) / n`` under the best one-to-one matching. With ``matching="majority"`` each cluster takes its
    commonest class.
    """
    from scipy.optimize import linear_sum_assignment

    one_of("matching", matching, get_args(Matching))
    table = Ensemble(truth[:, None]).overlap(labels).joint
    right = table.max(axis=1) if matching == "majority" else table[linear_sum_assignment(table, maximize=True)]
    return float(right.sum() / table.sum())


def anmi(labels: Array, *, ensemble: Ensemble, column_labels: Array | None = None) -> float:
    """Mean NMI with the runs of an ensemble; for a co-clustering, the sum for rows and columns."""
    rows = float(ensemble.overlap(labels).nmi() @ ensemble.weights)
    return rows if column_labels is None or ensemble.T is None else rows + anmi(column_labels, ensemble=ensemble.T)


def disagreement(labels: Array, *, ensemble: Ensemble) -> float:
    """Mean over the runs of an ensemble of the number of pairs that one partition joins and the other splits."""
    return float(ensemble.overlap(labels).disagreement() @ ensemble.weights)


RECORDS = (
    Validator("ari", ari),
    Validator("nmi", nmi),
    Validator("micro_precision", micro_precision),
    Validator("anmi", anmi),
    Validator("disagreement", disagreement, better="lower"),
)
