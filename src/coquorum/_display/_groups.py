"""Clusters with their names and colours, at each k, and ways to show many items in few pixels."""

from collections import Counter
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from anndata import AnnData
from matplotlib.colors import is_color_like, to_hex, to_rgba_array
from scipy import sparse

from coquorum import _slots
from coquorum._results import stored_cuts
from coquorum.core import Array, InputError, one_hot

from ._words import cluster_word, is_result

# Seven colours of Okabe and Ito. Each further one is the farthest in CIELAB from those before it, under normal vision
# and under simulated protanopia, deuteranopia and tritanopia (Machado et al. 2009).
PALETTE = (
    *("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#f0e442", "#443311", "#660066", "#aaee88"),
    *("#8888ff", "#225555", "#aa9955", "#223399", "#995533", "#33eeaa", "#ffccff", "#bb2277", "#ee7788", "#335500"),
    *("#99bbaa", "#662233", "#bbcc55", "#aaaacc", "#eeaa88", "#775544", "#886699", "#1155aa", "#6688dd", "#559922"),
)
NO_LABEL = "#e6e6e6"
#: A legend lists up to this many groups, which is as many as there are colours.
MAX_LISTED = len(PALETTE)
# Annotations start at one of these in the palette, so that neighbouring bars and the clusters differ in colour.
_ANNOTATION_STARTS = (8, 13, 18)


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
        """Return the groups of a label column."""
        if not len(labels.categories):
            raise InputError(f"There are no labels in {labels.key!r}.")
        title = cluster_word(labels).capitalize() if is_result(adata, labels) else labels.key
        names = [str(name) for name in labels.categories]
        return cls(title, labels.codes.astype(np.intp), names, shared_colors(adata, labels))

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

    def binned(self, limit: int, by: Array | None = None, min_each: int = 2) -> tuple[sparse.csr_array, "Groups"]:
        """Line the items up as `members` does, in about ``limit`` bins. Return the bins' averager and their groups."""
        quota, bins = self._quota(limit, min_each), np.full(len(self.codes), -1)
        for rows, n, start in zip(self.members(by), quota, np.cumsum(quota) - quota, strict=True):
            bins[rows] = start + np.arange(len(rows)) * n // max(len(rows), 1)
        return averager(bins), replace(self, codes=np.repeat(np.arange(len(self)), quota))

    def _quota(self, limit: int, min_each: int = 2) -> Array:
        """Allocate ``limit`` places in proportion to size, with enough for a rare group to be seen."""
        fair = np.round(self.sizes * limit / self.total).astype(int)
        floor = limit // max(5 * len(self), 40)  # the floors together take at most a fifth of the places
        return np.minimum(self.sizes, np.maximum(fair, max(floor, min_each)))


def averager(codes: Array) -> sparse.csr_array:
    """Return the matrix, groups by items, whose product with values per item is their mean per group."""
    members = one_hot(codes)
    return sparse.csr_array((members / np.maximum(members.sum(axis=0), 1)).T)


def colored(groups: Groups) -> Array:
    """Return each item's colour as RGBA."""
    return to_rgba_array([*groups.colors, NO_LABEL])[groups.codes]


def palette(n: int, start: int = 0) -> list[str]:
    """Return ``n`` colours. They repeat past 30, where no eye could tell more apart."""
    return [PALETTE[(start + i) % len(PALETTE)] for i in range(n)]


def shared_colors(adata: AnnData, labels: _slots.Labels) -> list[str]:
    """Return the colours of the groups that occur. They are shared with scanpy, and are stored if new."""
    column = _slots.column(adata, labels.axis, labels.key)
    is_categorical = isinstance(column.dtype, pd.CategoricalDtype)
    # As in scanpy, a category without items keeps its colour.
    categories = column.cat.categories if is_categorical else labels.categories
    colors = _slots.read_colors(adata, labels.key)
    if len(colors) < len(categories) or not all(map(is_color_like, colors)):
        colors = palette(len(categories), _start(adata, labels))
        if is_categorical:
            _slots.write_colors(adata, labels.key, colors)
    return [to_hex(colors[i]) for i in categories.get_indexer(labels.categories)]


def _start(adata: AnnData, labels: _slots.Labels) -> int:
    if is_result(adata, labels):
        return 0
    place = list(_slots.frame(adata, labels.axis)).index(labels.key)
    return _ANNOTATION_STARTS[place % len(_ANNOTATION_STARTS)]


def cuts_of(adata: AnnData, labels: _slots.Labels) -> dict[int, Groups]:
    """Return the stored labels at each k, in order, coloured so that a cluster can be followed across them."""
    own, chosen = Groups.of(adata, labels), int(labels.consensus.n_clusters)
    codes, cuts = stored_cuts(adata, labels), {chosen: own}
    finer, coarser = sorted(k for k in codes if k > chosen), sorted(k for k in codes if k < chosen)
    for ks in (finer, reversed(coarser)):
        last = own
        for k in ks:
            last = cuts[k] = _colored_like(codes[k], last)
    return dict(sorted(cuts.items()))


def shared_counts(first: Groups, second: Groups) -> Array:
    """Count the items that each group of ``first`` (down) shares with each of ``second`` (across)."""
    height, width = len(first) + 1, len(second) + 1  # with a row and a column for the items without a label
    cells = (first.codes + 1) * width + second.codes + 1
    return np.bincount(cells, minlength=height * width).reshape(height, width)[1:, 1:]


def _colored_like(codes: Array, last: Groups) -> Groups:
    """Give each colour of ``last`` to the cluster that has most of its items. The others get the least used."""
    groups = Groups(last.title, codes.astype(np.intp), [str(code) for code in range(codes.max() + 1)], [])
    shared, matches = shared_counts(groups, last), dict[int, int]()
    largest_first = np.argsort(-shared[shared > 0], kind="stable")
    for new, old in np.argwhere(shared)[largest_first]:
        if new not in matches and old not in matches.values():
            matches[new] = old
    colors = {new: last.colors[old] for new, old in matches.items()}
    used = Counter(last.colors)
    for new in (new for new in range(len(groups)) if new not in matches):
        parent = last.colors[shared[new].argmax()]
        colors[new] = min((color for color in PALETTE if color != parent), key=used.__getitem__)
        used[colors[new]] += 1
    return replace(groups, colors=[colors[new] for new in range(len(groups))])
