"""The tree of clusters, with the evidence for each split."""

from typing import Any, Literal, get_args

import numpy as np
import pandas as pd
from anndata import AnnData
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.lines import Line2D

from coquorum import _slots, get
from coquorum._display import INK, LINE, MAX_NAMED, PALETTE, SMALL, Canvas, Groups, name_ticks, plain
from coquorum._results import read_result
from coquorum._tool import tool
from coquorum.core import one_of

from ._marks import borders, strip

Level = Literal["coarse", "cluster", "fine"]

_STYLES: dict[str, dict[str, Any]] = {
    "distinct": {"color": INK, "linestyle": "solid"},
    "gradient": {"color": PALETTE[0], "linestyle": (0, (4, 1.5))},
    "mixture": {"color": PALETTE[3], "linestyle": (0, (5, 1, 1, 1))},
    "constrained": {"color": PALETTE[2], "linestyle": (0, (2, 1))},
    "unsupported": {"color": PALETTE[5], "linestyle": (0, (1, 1.2))},
}
_ROW, _STEP, _MAX_HEIGHT, _MAX_WIDTH = 1.7 * LINE, 0.55, 11.0, 7.0
_LEAST_SHOWN = 1e-9


@tool
def tree(
    adata: AnnData,
    key: str = "consensus",
    *,
    level: Level = "fine",
    n_markers: int = 3,
    ax: Axes | None = None,
    show: bool | None = None,
) -> Axes | None:
    """Draw the tree. A branch shows the kind of its split, and a fork its p-value. Lengths have no meaning.

    Parameters
    ----------
    {adata}
    key
        A result of `~coquorum.tl.consensus_cluster` or `~coquorum.tl.stability`.
    level
        The level at which the drawing ends. Its clusters are named, with their sizes. A strip has the colours of the
        answer's clusters, and is divided between the major groups.
    n_markers
        The most markers to name for each of those clusters, against its sibling. They and the p-values are left out
        where there are over 45 clusters.
    {ax}
    {show}

    Returns
    -------
    The axes, unless the figure is shown.

    Examples
    --------
    >>> adata = cq.datasets.blobs(60, n_clusters=3)
    >>> cq.tl.consensus_cluster(adata)
    >>> _ = cq.pl.tree(adata, show=False)
    """
    one_of("level", level, get_args(Level))
    labels, table = read_result(adata, key), get.tree(adata, key, n_markers=0)
    table = table[table[level].reindex(table["parent"]).isna().to_numpy()]
    tips = table[~table.index.isin(table["parent"])]
    is_roomy, at = len(tips) <= MAX_NAMED, _places(table, tips)
    depth = max(-at["x"].min(), 1)
    canvas = Canvas(ax, min(max(_STEP * depth, 2), _MAX_WIDTH), min(max(_ROW * len(tips), 1), _MAX_HEIGHT))
    canvas.ax.set(xlim=(-depth - 0.3, 0), ylim=(len(tips) - 0.5, -0.5), xticks=[], yticks=[], frame_on=False)
    kinds = _draw_branches(canvas.ax, table, at, 1.2 if is_roomy else 0.6)
    notes = [
        f"{name} ({size:,})"
        for name, size in zip(tips[level].fillna(tips.index.to_series()), tips["size"], strict=True)
    ]
    bar = _draw_levels(canvas, adata, labels, tips)
    name_ticks(bar.yaxis, notes, rank=tips["size"])
    if is_roomy:
        _write_p_values(canvas.ax, table, at)
        _write_markers(bar, get.tree(adata, key, n_markers=n_markers)["markers"][tips.index])
    if kinds:
        handles = [Line2D([], [], **_STYLES[kind]) for kind in kinds]
        canvas.ax.legend(
            handles, kinds, loc="lower left", bbox_to_anchor=(0, 1), ncols=3, frameon=False, fontsize=SMALL
        )
    return canvas.finish(canvas.ax, show)


def _places(table: pd.DataFrame, tips: pd.DataFrame) -> pd.DataFrame:
    """Put the tips in a column at 0, and each fork one step before its children, midway between them."""
    places = {name: (0.0, float(row)) for row, name in enumerate(tips.index)}
    children = table.index.groupby(table["parent"])
    for name in (name for name in table.index[::-1] if name not in places):
        x, y = np.transpose([places[child] for child in children[name]])
        places[name] = x.min() - 1, y.mean()
    return pd.DataFrame.from_dict(places, orient="index", columns=["x", "y"])


def _draw_branches(ax: Axes, table: pd.DataFrame, at: pd.DataFrame, width: float) -> list[str]:
    """Return the kinds that occur."""
    kinds = [kind for kind in _STYLES if (table["kind"] == kind).any()]
    for kind in kinds:
        nodes = table[table["kind"] == kind]
        start, end = at.loc[nodes["parent"]].to_numpy(), at.loc[nodes.index].to_numpy()
        corners = np.column_stack([start[:, 0], end[:, 1]])
        ax.add_collection(
            LineCollection(list(np.stack([start, corners, end], axis=1)), linewidth=width, **_STYLES[kind])
        )
    return kinds


def _write_p_values(ax: Axes, table: pd.DataFrame, at: pd.DataFrame) -> None:
    for parent, p_value in table.groupby("parent")["p_value"].first().dropna().items():
        text = f"<{_LEAST_SHOWN:.0e}" if p_value < _LEAST_SHOWN else f"{p_value:.{1 if p_value < 0.01 else 2}g}"
        place = tuple(at.loc[parent])
        ax.annotate(text.replace("e-0", "e-"), place, (2, 0), textcoords="offset points", va="center", size=SMALL - 2)


def _draw_levels(canvas: Canvas, adata: AnnData, labels: _slots.Labels, tips: pd.DataFrame) -> Axes:
    """Add the strip of the clusters, and return it."""
    groups = Groups.of(adata, labels)
    codes = pd.Index(groups.names).get_indexer(tips["cluster"])
    bar = strip(canvas, "right", Groups(groups.title, codes, groups.names, groups.colors))
    bar.hlines(
        borders(pd.factorize(tips["coarse"])[0]),
        -0.5,
        0.5,
        color="white",
        linewidth=2.5 if len(tips) <= MAX_NAMED else 1,
    )
    bar.yaxis.tick_right()
    return bar


def _write_markers(bar: Axes, markers: pd.Series) -> None:
    for row, label in zip(bar.get_yticks(), bar.get_yticklabels(), strict=True):
        text = ", ".join(map(plain, markers.iloc[int(row)].split(", ")))
        bar.annotate(text, (1, 0.5), (5, 0), label, "offset points", va="center", size=SMALL - 1, color="#666666")
