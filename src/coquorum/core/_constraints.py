"""What the user already knows, as pairs of names or positions."""

from collections.abc import Iterable, Sequence
from typing import Any, Literal

import numpy as np
import pandas as pd

from ._arrays import Array
from ._checks import one_of, positions
from ._links import Links
from ._messages import InputError, argument, some


class Constraints:
    """Pairs of items that must, or cannot, share a cluster.

    Parameters
    ----------
    must_link, cannot_link
        Pairs of names or of positions.
    axis
        ``"obs"`` or ``"var"`` for pairs on one axis. ``"cross"`` pairs an obs with a var, for co-clustering: a
        must-link says that the cluster of the obs is above average in that var, and a cannot-link below.
    soft
        Whether the pairs may be wrong. Hard pairs are closed transitively, checked for contradictions and met in
        the result; soft ones pull it their way, and yield to strong evidence. Cross pairs are always soft.

    Examples
    --------
    >>> Constraints(must_link=[("cell1", "cell7")], cannot_link=[("cell1", "cell2")])
    Constraints(1 must-link, 1 cannot-link, axis='obs', soft=False)
    """

    def __init__(
        self,
        must_link: Iterable[Sequence[str | int]] = (),
        cannot_link: Iterable[Sequence[str | int]] = (),
        *,
        axis: Literal["obs", "var", "cross"] = "obs",
        soft: bool = False,
    ) -> None:
        one_of("axis", axis, ["obs", "var", "cross"])
        self.must_link, self.cannot_link = _as_pairs(must_link), _as_pairs(cannot_link)
        self.axis, self.soft = axis, soft or axis == "cross"
        self.labels: pd.Series | None = None

    def __repr__(self) -> str:
        pairs = f"{len(self.must_link):,} must-link, {len(self.cannot_link):,} cannot-link"
        content = pairs if self.labels is None else f"{self.labels.count():,} labelled items"
        return f"Constraints({content}, axis={self.axis!r}, soft={self.soft})"

    @classmethod
    def from_labels(
        cls, labels: pd.Series, *, unlabeled: Any = None, axis: Literal["obs", "var"] = "obs", soft: bool = False
    ) -> "Constraints":
        """Keep items with the same known label together, and those with different labels apart.

        The clusters of the result carry these names in its ``_annotation`` column.

        Parameters
        ----------
        labels
            A partly filled column of ``obs`` or ``var``, or any series indexed by item name.
        unlabeled
            A value, or a list of values, that stands for no label, as NaN and the empty string do.
        axis, soft
            As for the class.

        Examples
        --------
        >>> known = pd.Series({"a": "T cell", "b": "Unknown", "c": "B cell"})
        >>> Constraints.from_labels(known, unlabeled="Unknown")
        Constraints(2 labelled items, axis='obs', soft=False)
        """
        if not isinstance(labels, pd.Series):
            raise InputError("`labels` must be a pandas Series, such as adata.obs['cell_type'].")
        one_of("axis for labels", axis, ["obs", "var"])
        blank = ["", *(unlabeled if pd.api.types.is_list_like(unlabeled) else [unlabeled])]
        constraints = cls(axis=axis, soft=soft)
        constraints.labels = labels.astype(object).mask(labels.astype(object).isin(blank))
        return constraints


def resolve(constraints: Sequence[Constraints], axis: str, names: pd.Index) -> Links:
    """Turn the constraints on one axis into positions among ``names``, and refuse contradictions."""
    own = [given for given in constraints if given.axis == axis]
    sets = [(positions(c.must_link, names, axis), positions(c.cannot_link, names, axis), c.soft) for c in own]
    known = None
    for soft in (True, False):
        if series := [c.labels for c in own if c.labels is not None and c.soft == soft]:
            labels = _merged(series, names, axis)
            sets.append((*_pairs_from_labels(pd.factorize(labels)[0], soft), soft))
            known = labels if known is None else np.where(pd.isna(labels), known, labels)
    links = Links.none(len(names))
    for must, cannot, soft in sets:
        together = np.append(links.together, np.repeat([True, False], [len(must), len(cannot)]))
        hard = np.append(links.hard, np.full(len(must) + len(cannot), not soft))
        links = Links(len(names), np.concatenate([links.pairs, must, cannot]), together, hard, known)
    if chain := links.contradiction():
        raise _contradiction(names[chain])
    return links


def resolve_cross(constraints: Sequence[Constraints], obs: pd.Index, var: pd.Index) -> Array:
    """Return a row of (obs position, var position, 1 for must-link or -1 for cannot-link) per cross pair."""
    rows = [np.empty((0, 3), np.int64)]
    for given in (given for given in constraints if given.axis == "cross"):
        for pairs, sign in ((given.must_link, 1), (given.cannot_link, -1)):
            ends = [positions(pairs[:, 0], obs, "obs"), positions(pairs[:, 1], var, "var")]
            rows.append(np.column_stack([*ends, np.full(len(pairs), sign)]))
    return np.concatenate(rows)


def _contradiction(chain: pd.Index) -> InputError:
    shown = [repr(str(name)) for name in chain]
    if len(chain) == 1:
        return InputError(f"A hard constraint says that {shown[0]} cannot link with itself.")
    return InputError(
        f"The hard constraints contradict each other: {shown[0]} cannot link with {shown[-1]}, but must-links "
        f"join them: {' - '.join(shown)}. Remove one of these, or pass {argument('soft', True)}."
    )


def _as_pairs(pairs: Iterable[Sequence[str | int]]) -> Array:
    rows = pairs if isinstance(pairs, np.ndarray | pd.DataFrame) else list(pairs if np.iterable(pairs) else [pairs])
    table = np.array(rows, dtype=object) if len(rows) else np.empty((0, 2), object)
    if table.ndim != 2 or table.shape[1] != 2:
        raise InputError("Constraints are lists of pairs, such as [('cell1', 'cell7'), ('cell2', 'cell9')].")
    return table


def _merged(series: list[pd.Series], names: pd.Index, axis: str) -> Array:
    """Return one label or ``None`` per item, from several sources that use the same names for the classes."""
    merged = np.full(len(names), None)
    for labels in (_align(each, names, axis) for each in series):
        if (clash := pd.notna(merged) & pd.notna(labels) & (merged != labels)).any():
            raise InputError(f"The constraints give different labels to {some(names[clash])}.")
        merged = np.where(pd.isna(merged), labels, merged)
    return merged


def _align(labels: pd.Series, names: pd.Index, axis: str) -> Array:
    aligned, filled = np.full(len(names), None), labels.notna().to_numpy()
    if labels.index.equals(names):  # a whole column needs no names, and so works where they repeat
        rows = filled
    else:
        rows = positions(labels.index[filled].astype(str).to_numpy(object), names, axis)
    aligned[rows] = labels[filled].astype(str).to_numpy()
    return aligned


def _pairs_from_labels(classes: Array, soft: bool) -> tuple[Array, Array]:
    """Stand in for all pairs of labelled items by a chain through each class and a cannot-link per item."""
    rng = np.random.default_rng(0)
    items = rng.permutation(np.flatnonzero(classes >= 0))
    items = items[np.argsort(classes[items], kind="stable")]
    of_item = classes[items]
    must = np.column_stack([items[:-1], items[1:]])[of_item[:-1] == of_item[1:]]
    sizes = np.bincount(of_item)
    if len(sizes) < 2:
        return must, must[:0]
    ends = np.cumsum(sizes)
    # Counting on from the end of its class, and round, each item draws one of another class.
    others = (ends[of_item] + rng.integers(len(items) - sizes[of_item])) % len(items)
    cannot = np.column_stack([items, items[others]])
    if not soft:  # with the closure, one pair between each two classes keeps all their items apart
        class_pairs = np.column_stack(np.triu_indices(len(sizes), 1))
        cannot = np.concatenate([cannot, items[ends - 1][class_pairs]])
    return must, cannot
