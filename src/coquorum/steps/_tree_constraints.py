"""What constraints say of the splits of a tree."""

import numpy as np

from coquorum.core import Array, Links

from ._node import Node


def verdict_of_links(links: Links | None, first: Array, second: Array) -> int:
    """Return 1 if the constraints join two clusters, -1 if they part them, and 0 if they are too few to say."""
    if links is None:
        return 0
    sides = np.full(links.n_items, -2, np.int8)
    sides[first], sides[second] = 0, 1
    ends = sides[links.pairs].sum(axis=1)
    across = ends == 1
    if (across & links.hard & ~links.together).any():
        return -1
    balance = 2 * links.together[across].sum() - across.sum()
    if balance >= max(2, np.sqrt(links.together[ends == 0].sum() * links.together[ends == 2].sum()) / 2):
        return 1
    return -1 if balance <= -2 else 0


def meet_must_links(root: Node, links: Links | None) -> None:
    """Leave to the fine level the later splits that must-links speak against; where few do, move their items."""
    if links is None:
        return
    for node in root.walk():
        if node.children and node.depth and node.in_answer:
            sides = (np.concatenate([leaf.rows for leaf in child.leaves()]) for child in node.children)
            if verdict_of_links(links, *sides) > 0:
                for inner in node.walk():
                    inner.in_answer = False
    leaves, labels, answer, stack = root.leaves(), root.labels(links.n_items), np.empty(links.n_items, int), [root]
    while stack:
        if (node := stack.pop()).children and node.in_answer:
            stack += node.children
        else:
            answer[np.concatenate([leaf.rows for leaf in node.leaves()])] = id(node)
    broken = links.pairs[links.violated(answer) & links.hard & links.together]
    for group in np.unique(links.groups[broken]):
        rows = np.flatnonzero(links.groups == group)
        home = np.bincount(labels[rows]).argmax()
        labels[rows[answer[rows] != answer[leaves[home].rows[0]]]] = home
    for number, leaf in enumerate(leaves if len(broken) else ()):
        leaf.rows = np.flatnonzero(labels == number)
    root.drop_empty()
