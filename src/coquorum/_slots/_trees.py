"""Store a tree with its levels, and read it back for the items that are still there."""

from collections.abc import Mapping
from string import ascii_uppercase
from typing import Any, NamedTuple

import numpy as np
from anndata import AnnData

from coquorum.core import Array, InputError, spread
from coquorum.steps import ClusterTree, ConsensusResult

from ._access import slot
from ._labels import Labels
from ._storable import categorical
from ._store import Entry


def put_levels(entry: Entry, result: ConsensusResult, mask: Array | None) -> None:
    """Add the tree of ``result``, if it has one, and its coarse and fine level."""
    if result.tree is None or result.coarse is None or result.fine is None:
        return
    names = {
        "coarse": [_letters(number) for number in range(result.coarse.labels.max() + 1)],
        "fine": _fine_names(result, result.fine.labels),
    }
    for name, level in (("coarse", result.coarse), ("fine", result.fine)):
        order = np.arange(len(names[name])) if name == "coarse" else _by_parent(result, level.labels)
        codes = np.argsort(order).astype(np.int32)[level.labels]
        entry.put(f"_{name}", categorical(spread(codes, mask, -1), [names[name][i] for i in order]))
        entry.put(f"_{name}_confidence", spread(level.confidence, mask, np.nan))
    entry.put("_leaf", spread(result.tree.leaves, mask, -1)[:, None])
    entry.record["tree"] = described_tree(result.tree)


def described_tree(tree: ClusterTree) -> dict[str, Any]:
    """Return what a tree has apart from its items."""
    return {"splits": tree.splits, "n_coarse": tree.n_coarse, "n_answer": tree.n_answer, "mixtures": tree.mixtures}


def rebuilt_tree(stored: Mapping[str, Any], leaves: Array, confidences: Array, memberships: Array) -> ClusterTree:
    """Undo `described_tree`, for the items that are still there."""
    splits = stored["splits"].astype({"kind": object}).reset_index(drop=True)
    sizes = int(stored["n_coarse"]), int(stored["n_answer"])
    return ClusterTree(
        leaves.astype(np.int32), splits, *sizes, np.asarray(stored["mixtures"], int), confidences, memberships
    ).without_empty()


class StoredTree(NamedTuple):
    """The tree of a result."""

    tree: ClusterTree
    #: The mask, on the whole axis, of its items.
    rows: Array


def read_tree(adata: AnnData, labels: Labels) -> StoredTree:
    """Return the tree behind ``labels``."""
    if labels.consensus.tree is None:
        raise InputError(f"{labels.key!r} has no tree. `tl.consensus_cluster` and `tl.stability` make one.")
    leaves = np.asarray(slot(adata, f"{labels.axis}m", f"{labels.key}_leaf"))[:, 0]
    rows = leaves >= 0
    nothing = np.empty((rows.sum(), 0))
    return StoredTree(rebuilt_tree(labels.consensus.tree, leaves[rows], nothing, nothing), rows)


def _letters(number: int) -> str:
    """Name the major groups A to Z, AA and so on, so that none is taken for a cluster of the answer."""
    return (_letters(number // 26 - 1) if number >= 26 else "") + ascii_uppercase[number % 26]


def _parents(result: ConsensusResult, fine: Array) -> Array:
    parents = np.empty(fine.max() + 1, int)
    parents[fine] = result.labels
    return parents


def _by_parent(result: ConsensusResult, fine: Array) -> Array:
    return np.argsort(_parents(result, fine), kind="stable")


def _fine_names(result: ConsensusResult, fine: Array) -> list[str]:
    """Number the parts of each cluster from 1, the largest first."""
    parents, seen, names = _parents(result, fine), np.zeros(result.n_clusters, int), []
    for parent in parents:
        seen[parent] += 1
        names.append(f"{parent if result.names is None else result.names[parent]}.{seen[parent]}")
    return names
