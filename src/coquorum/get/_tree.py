"""The tree of a result as a table."""

import numpy as np
import pandas as pd
from anndata import AnnData

from coquorum import _slots
from coquorum._marker_weights import Moments
from coquorum._results import read_result, symbols
from coquorum.core import Array, non_negative, one_hot, spread
from coquorum.steps import MIXTURE, UNSUPPORTED, ClusterTree

_LEVELS = {"coarse": "_coarse", "cluster": "", "fine": "_fine"}
# Markers are taken from this many items of each leaf, and listed from this weight on.
_N_SAMPLED, _MIN_WEIGHT = 200, 2.0


def tree(adata: AnnData, key: str = "consensus", *, n_markers: int = 3) -> pd.DataFrame:
    """Return the tree of clusters, with the evidence for each split.

    Parameters
    ----------
    adata
        The annotated data.
    key
        A result of `~coquorum.tl.consensus_cluster` or `~coquorum.tl.stability`.
    n_markers
        The most markers to list for a node. With 0, the expression is not read.

    Returns
    -------
    A row per node, each followed by those below it. A node has the name of its cluster, else that of its fine or coarse
    one, and else a number. ``parent`` and ``size`` place it, and ``coarse``, ``cluster`` and ``fine`` say what it lies
    in at each level, or are NaN if it spans several. The other columns describe the split from its sibling:

    ``kind``
        ``"distinct"``, ``"gradient"``, ``"mixture"``, ``"unsupported"`` or ``"constrained"``.
    ``p_value``
        Adjusted for all splits of the tree.
    ``separation``
        The distance between the nearest clusters on either side, in standard deviations.
    ``stability``
        From 0, if the runs treat both sides alike, to 1, if no run joins any of their items.
    ``markers``
        The genes that are most clearly higher than in the sibling; none across an unsupported split.

    Examples
    --------
    >>> adata = cq.datasets.blobs(n_clusters=3)
    >>> cq.tl.consensus_cluster(adata)
    >>> cq.get.tree(adata).loc[["0", "1", "2"], "kind"].tolist()
    ['distinct', 'distinct', 'distinct']
    """
    labels = read_result(adata, key)
    found, rows = _slots.read_tree(adata, labels)
    frame, sizes, parents = _slots.frame(adata, labels.axis), found.sizes, found.parents
    levels = {name: _labels_of_nodes(found, frame.get(labels.key + suffix), rows) for name, suffix in _LEVELS.items()}
    names = _names(levels, parents)
    splits = found.splits.reindex((np.arange(len(parents)) - 1) // 2).reset_index(drop=True)
    table = pd.DataFrame({"parent": np.r_[None, names[parents[1:]]], "size": sizes})
    table["kind"] = splits["kind"].astype(object)
    is_supported = (table["kind"] != UNSUPPORTED).to_numpy()
    table.loc[found.mixtures[is_supported[found.mixtures]], "kind"] = MIXTURE
    table = table.join(splits[["p_value", "separation", "stability"]].astype(float))
    markers = _markers(adata, labels, found, rows, int(non_negative("n_markers", n_markers)))
    table = table.assign(markers=np.where(is_supported, markers, ""), **levels).set_axis(pd.Index(names, name="node"))
    return table.iloc[_depth_first(found)]


def _labels_of_nodes(found: ClusterTree, column: pd.Series | None, rows: Array) -> Array:
    """Return, per node, the label that its items have now, if they share one."""
    if column is None:
        return np.full(len(found.parents), None)
    codes, names = pd.factorize(column[rows])
    counts = found.totals((one_hot(found.leaves, len(found.parents)).T @ one_hot(codes, 1)).toarray())
    names = np.array([*map(str, names), None], object)
    return names[np.where(np.count_nonzero(counts, axis=1) == 1, counts.argmax(axis=1), -1)]


def _names(levels: dict[str, Array], parents: Array) -> Array:
    """Give each label to the highest node that has it."""
    names, taken = np.full(len(parents), None), set()
    for labels in (levels["cluster"], levels["fine"], levels["coarse"]):
        for node, label in enumerate(labels):
            is_highest = not node or labels[parents[node]] != label
            if names[node] is None and label is not None and is_highest and label not in taken:
                taken.add(label)
                names[node] = label
    for node in np.flatnonzero(pd.isna(names)).tolist():
        names[node] = f"node {node}" if node else "root"
        while names[node] in taken:
            names[node] += "*"
    return names


def _depth_first(found: ClusterTree) -> list[int]:
    split_of, order, stack = {node: split for split, node in enumerate(found.splits["node"])}, [], [0]
    while stack:
        order.append(node := stack.pop())
        stack += [2 * split_of[node] + 2, 2 * split_of[node] + 1] if node in split_of else []
    return order


def _markers(adata: AnnData, labels: _slots.Labels, found: ClusterTree, rows: Array, n: int) -> list[str]:
    """List, per node, the features that are higher than in its sibling."""
    n_nodes, leaves = len(found.parents), spread(found.leaves, rows, -1)
    has_features = (adata.X is not None and adata.n_vars) or _slots.source_of(adata, labels.key).is_expression
    if not n or n_nodes == 1 or not has_features:
        return [""] * n_nodes
    source = _slots.expression_for(adata, labels).narrowed(labels.axis, rows)
    if labels.axis == "obs":
        shuffled = np.random.default_rng(0).permutation(len(leaves))
        ranks = pd.Series(leaves[shuffled], shuffled).groupby(leaves[shuffled]).cumcount().sort_index()
        source = source.narrowed("obs", ranks.to_numpy() < _N_SAMPLED)
    items, source = _slots.read(adata, _slots.screened(adata, source).source)
    sampled = Moments.of(items.values, source.pick(leaves))
    scale = found.sizes[: len(sampled.sizes), None] / sampled.sizes.clip(1)
    totals = [found.totals(np.pad(part * scale, [(0, n_nodes - len(part)), (0, 0)])) for part in sampled]
    across = _slots.other(labels.axis)
    names, listed = source.pick(symbols(adata, across), across), [""]
    for node in range(1, n_nodes):
        own, sibling = (Moments(*(total[at] for total in totals)) for at in (node, node + 1 if node % 2 else node - 1))
        weights, differences = own.against(sibling)
        raised = np.flatnonzero((weights > _MIN_WEIGHT) & (differences > 0))
        listed.append(", ".join(map(str, names[raised[np.argsort(-weights[raised], kind="stable")[:n]]])))
    return listed
