"""Clusters with their names and colours, and ways to show many items in few pixels."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from anndata import AnnData
from matplotlib.colors import is_color_like, to_hex
from scipy import sparse

from coquorum import _slots
from coquorum.core import Array, InputError, one_hot

from ._text import cluster_word

# Seven colours of Okabe and Ito. Each further one is the farthest in CIELAB from those before it, under normal vision
# and under simulated protanopia, deuteranopia and tritanopia (Machado et al. 2009).
PALETTE = (
    *("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#f0e442", "#443311", "#660066", "#aaee88"),
    *("#8888ff", "#225555", "#aa9955", "#223399", "#995533", "#33eeaa", "#ffccff", "#bb2277", "#ee7788", "#335500"),
    *("#99bbaa", "#662233", "#bbcc55", "#aaaacc", "#eeaa88", "#775544", "#886699", "#1155aa", "#6688dd", "#559922"),
)
NO_LABEL = "#e6e6e6"
# Annotations start at one of these in the palette, so that neighbouring bars and the clusters differ in colour.
_ANNOTATION_STARTS = (8, 13, 18)
_SYMBOL_COLUMNS = ("symbol", "gene_symbol", "gene_symbols", "gene_name", "feature_name")


@dataclass(frozen=True)
class Groups:
    """A labelling of some items, ready to draw."""

    title: str
    #: Per item, a position in ``names``; -1 for none.
    codes: Array
    names: list[str]
    colors: list[str]

    @classmethod
    def of(cls, adata: AnnData, labels: _slots.Labels) -> "Groups":
        """Return the groups of a label column. Their colours are those in ``uns``, and are stored there if new."""
        if not len(labels.categories):
            raise InputError(f"There are no labels in {labels.key!r}.")
        column = _slots.column(adata, labels.axis, labels.key)
        is_categorical = isinstance(column.dtype, pd.CategoricalDtype)
        # As in scanpy, a category without items keeps its colour.
        categories = column.cat.categories if is_categorical else labels.categories
        colors = list(adata.uns.get(f"{labels.key}_colors", ()))
        if len(colors) < len(categories) or not all(map(is_color_like, colors)):
            place = list(_slots.frame(adata, labels.axis)).index(labels.key) % len(_ANNOTATION_STARTS)
            colors = palette(len(categories), 0 if labels.record else _ANNOTATION_STARTS[place])
            if is_categorical and not adata.is_view:
                adata.uns[f"{labels.key}_colors"] = colors
        used = [to_hex(colors[i]) for i in categories.get_indexer(labels.categories)]
        title = cluster_word(labels).capitalize() if labels.record else labels.key
        return cls(title, labels.codes.astype(np.intp), [str(name) for name in labels.categories], used)

    def __len__(self) -> int:
        return len(self.names)

    @property
    def sizes(self) -> Array:
        """The number of items in each group."""
        return np.bincount(self.codes + 1, minlength=len(self) + 1)[1:]

    @property
    def total(self) -> int:
        """The number of items that have a label."""
        return int(np.count_nonzero(self.codes >= 0))

    def take(self, rows: Array) -> "Groups":
        """Return the same groups for some of the items, in the given order."""
        return replace(self, codes=self.codes[rows])

    def members(self, by: Array | None = None) -> list[Array]:
        """Return the positions of each group's items, from the highest value of ``by`` down."""
        codes = self.codes.astype(np.min_scalar_type(-len(self)))  # small integers get a radix sort
        order = np.argsort(codes, kind="stable") if by is None else np.lexsort((-by, codes))
        return np.split(order[len(self.codes) - self.total :], np.cumsum(self.sizes)[:-1])

    def sample(self, limit: int) -> Array:
        """Return the positions of about ``limit`` labelled items, drawn from each group, the same each time."""
        rng = np.random.default_rng(0)
        drawn = [rng.choice(rows, n, replace=False) for rows, n in zip(self.members(), self._quota(limit), strict=True)]
        return np.sort(np.concatenate(drawn))

    def binned(self, limit: int, by: Array | None = None, least: int = 2) -> tuple[sparse.csr_array, "Groups"]:
        """Line the items up as `members` does, in about ``limit`` bins. Return the bins' averager and their groups."""
        quota, bins = self._quota(limit, least), np.full(len(self.codes), -1)
        for rows, n, start in zip(self.members(by), quota, np.cumsum(quota) - quota, strict=True):
            bins[rows] = start + np.arange(len(rows)) * n // max(len(rows), 1)
        return averager(bins), replace(self, codes=np.repeat(np.arange(len(self)), quota))

    def _quota(self, limit: int, least: int = 2) -> Array:
        """Share ``limit`` places out by size, with enough for a rare group to be seen."""
        fair = np.round(self.sizes * limit / self.total).astype(int)
        return np.minimum(self.sizes, np.maximum(fair, max(limit // max(5 * len(self), 40), least)))


def palette(n: int, start: int = 0) -> list[str]:
    """Return ``n`` colours. They repeat past 30, where no eye could tell more apart."""
    return [PALETTE[(start + i) % len(PALETTE)] for i in range(n)]


def averager(codes: Array) -> sparse.csr_array:
    """Return the matrix, groups by items, whose product with values per item is their mean per group."""
    members = one_hot(codes)
    return sparse.csr_array((members / np.maximum(members.sum(axis=0), 1)).T)


def read_result(adata: AnnData, key: str) -> _slots.Labels:
    """Return the labels of a stored consensus."""
    return _slots.read_labels(adata, _slots.find_key(adata, key, "consensus"))


def symbols(adata: AnnData, axis: str, column: str | None = None) -> pd.Index:
    """Return the names to show for an axis: those in ``column``, else gene symbols if there are any."""
    frame = _slots.frame(adata, axis)
    if column is None and axis == "var":
        column = next((name for name in frame if str(name).lower() in _SYMBOL_COLUMNS), None)
    if column is None:
        return frame.index
    given = _slots.column(adata, axis, column).astype(object)
    return pd.Index(np.where(given.isna() | (given == ""), frame.index, given), dtype=object)
