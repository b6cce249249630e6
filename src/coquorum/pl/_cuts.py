"""The labels at other numbers of clusters, coloured so that a cluster can be followed from one k to the next."""

from collections import Counter
from dataclasses import replace

import numpy as np
import pandas as pd
from anndata import AnnData

from coquorum import _slots
from coquorum.core import Array

from ._colors import PALETTE
from ._groups import Groups


def cuts_of(adata: AnnData, labels: _slots.Labels) -> dict[int, Groups]:
    """Return the stored labels at each k, in order, with those of the result itself."""
    own, chosen = Groups.of(adata, labels), int(labels.consensus.n_clusters)
    table = getattr(adata, f"{labels.axis}m").get(f"{labels.key}_cuts", pd.DataFrame())
    codes = {int(k): np.where(labels.labelled, table[k].to_numpy(), -1) for k in table}
    cuts = {chosen: own}
    finer, coarser = sorted(k for k in codes if k > chosen), sorted(k for k in codes if k < chosen)
    for ks in (finer, reversed(coarser)):
        last = own
        for k in ks:
            last = cuts[k] = _inheriting(codes[k], last)
    return dict(sorted(cuts.items()))


def shared_counts(first: Groups, second: Groups) -> Array:
    """Count the items that each group of ``first`` (down) shares with each of ``second`` (across)."""
    height, width = len(first) + 1, len(second) + 1  # with a row and a column for the items without a label
    cells = (first.codes + 1) * width + second.codes + 1
    return np.bincount(cells, minlength=height * width).reshape(height, width)[1:, 1:]


def _inheriting(codes: Array, last: Groups) -> Groups:
    """Hand each colour of ``last`` on to the cluster that took most of its items. The others get the least used."""
    groups = Groups(last.title, codes.astype(np.intp), [str(code) for code in range(codes.max() + 1)], [])
    shared, heirs = shared_counts(groups, last), dict[int, int]()
    largest_first = np.argsort(-shared[shared > 0], kind="stable")
    for new, old in np.argwhere(shared)[largest_first]:
        if new not in heirs and old not in heirs.values():
            heirs[new] = old
    colors = {new: last.colors[old] for new, old in heirs.items()}
    used = Counter(last.colors)
    for new in (new for new in range(len(groups)) if new not in heirs):
        parent = last.colors[shared[new].argmax()]
        colors[new] = min((color for color in PALETTE if color != parent), key=used.__getitem__)
        used[colors[new]] += 1
    return replace(groups, colors=[colors[new] for new in range(len(groups))])
