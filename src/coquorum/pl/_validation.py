"""Clusterings compared under several validators."""

import math
from collections.abc import Sequence

import numpy as np
import pandas as pd
from anndata import AnnData
from matplotlib.axes import Axes
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator

from coquorum import _slots, tl
from coquorum._tool import tool
from coquorum.core import InputError, one_of
from coquorum.plugin import Validator, installed

from ._canvas import Canvas, extent
from ._colors import PALETTE
from ._text import INK, SMALL, name_ticks, plain

_BEST, _REST = PALETTE[0], "#bbbbbb"
_WIDTH, _GAPS = 1.5, (0.35, 0.75)


@tool
def validation(
    data: AnnData | pd.DataFrame,
    keys: str | Sequence[str] | None = None,
    *,
    ax: Axes | None = None,
    show: bool | None = None,
) -> list[Axes] | None:
    """Draw a panel for each validator, with a bar for each clustering and the best one marked.

    Parameters
    ----------
    data
        A table from `coquorum.tl.validate`, or the annotated data, to be scored by that function's defaults.
    keys
        The clusterings to compare. By default all in the table, or all that are stored for ``obs`` (else ``var``).
    {ax}
    {show}

    Returns
    -------
    The axes of each validator, unless the figure is shown.

    Examples
    --------
    >>> adata = cq.datasets.blobs(60)
    >>> for k in (2, 4):
    ...     cq.tl.cluster(adata, "kmeans", k, key_added=f"k{k}")
    >>> scores = cq.tl.validate(adata, ["k2", "k4"], ["silhouette", "ari"], truth="label")
    >>> len(cq.pl.validation(scores, show=False))
    2
    """
    table = _scores(data, [keys] if isinstance(keys, str) else keys)
    n_rows = math.ceil(table.shape[1] / 4)
    n_columns, height = math.ceil(table.shape[1] / n_rows), extent(len(table), 0.2, least=0.6, most=4)
    canvas = Canvas(ax, n_columns * (_WIDTH + _GAPS[0]) - _GAPS[0], n_rows * (height + _GAPS[1]) - _GAPS[1])
    panels = canvas.panels(table.shape[1], n_columns, _GAPS)
    better = {validator.name: validator.better for validator in installed(Validator)}
    for i, (panel, (name, scores)) in enumerate(zip(panels, table.items(), strict=True)):
        _draw_bars(panel, scores, better.get(str(name)))
        if i % n_columns == 0:
            name_ticks(panel.yaxis, table.index)
            panel.set_ylabel("Clustering")
    canvas.legend([Patch(facecolor=_BEST)], ["Best"])
    return canvas.finish(panels, show)


def _scores(data: AnnData | pd.DataFrame, keys: Sequence[str] | None) -> pd.DataFrame:
    if isinstance(data, pd.DataFrame):
        table = data if keys is None else data[data.index.isin([one_of("key", key, data.index) for key in keys])]
    elif isinstance(data, AnnData):
        stored = list(_slots.keys(data, "consensus", "labels", "prediction"))
        on_obs = [key for key in stored if _slots.load(data, key).axis == "obs"]
        table = tl.validate(data, keys or on_obs or stored)
    else:
        raise InputError(f"`data` must be an AnnData or a table from `tl.validate`, not {type(data).__name__}.")
    if (table := table.select_dtypes("number")).empty:
        raise InputError("There are no scores to draw. Pass `keys`, or a table from `tl.validate`.")
    return table


def _draw_bars(ax: Axes, scores: pd.Series, better: str | None) -> None:
    best = np.nan
    if better is not None and scores.count() > 1:
        best = scores.max() if better == "higher" else scores.min()
    values = scores.to_numpy(float)
    is_drawn = np.isfinite(values)
    ax.barh(np.flatnonzero(is_drawn), values[is_drawn], 0.72, color=np.where(values[is_drawn] == best, _BEST, _REST))
    for row in np.flatnonzero(~is_drawn):
        text = "undefined" if np.isnan(values[row]) else "infinite"
        ax.text(0.04, int(row), text, transform=ax.get_yaxis_transform(), va="center", size=SMALL - 1)
    ax.axvline(0, color=INK, linewidth=0.6)
    ax.set(ylim=(len(values) - 0.4, -0.6), yticks=[])
    ax.xaxis.set_major_locator(MaxNLocator(3))
    ax.ticklabel_format(axis="x", scilimits=(-3, 5), useMathText=True)
    ax.set_xlabel(plain(scores.name) + (f"\n({better} is better)" if better else ""), size=SMALL)
