"""What several plots draw: heatmaps, strips of cluster colours, and rows named after clusters."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.image import AxesImage
from matplotlib.patches import Patch

from coquorum import _slots
from coquorum._display import (
    LETTER,
    LINE,
    MAX_LISTED,
    NO_LABEL,
    SMALL,
    Canvas,
    Edge,
    Groups,
    colored,
    inches,
    name_ticks,
    plain,
)
from coquorum.core import Array

_STRIP = 0.12
# How bright red, green and blue look.
_LUMA = (0.3, 0.59, 0.11)
# A numeric column with more values than this is a measurement.
_MAX_NUMBERED_GROUPS = 12


def heatmap(ax: Axes, values: Array, cmap: str = "Blues", **scale: Any) -> AxesImage:
    """Draw a matrix, or a grid of colours, with the cell in row i and column j centred on (j, i)."""
    colors = colormaps[cmap].with_extremes(bad=NO_LABEL)
    image = ax.imshow(values, colors, aspect="auto", interpolation="nearest", origin="upper", **scale)
    ax.set(xticks=[], yticks=[])
    ax.spines[:].set(visible=True, linewidth=0.4, color="#888888")
    return image


def scale_for(values: Array, tail: float = 0.0) -> dict[str, Any]:
    """Choose colours for expression: diverging where zero lies amid the values. Each ``tail`` is clipped."""
    known = values[np.isfinite(values)]
    low, high = np.quantile(known, [tail, 1 - tail]) if known.size else (0, 1)
    if low < 0 < high:
        return {"cmap": "RdBu_r", "vmin": -max(-low, high), "vmax": max(-low, high)}
    return {"cmap": "viridis", "vmin": low, "vmax": high if high > low else known.max()}


def write_cells(image: AxesImage, numbers: Array, spell: Callable[[Any], str]) -> None:
    """Rule a heatmap as a table, and write each cell's number into it if there is room."""
    ax, texts = image.axes, [[spell(number) for number in row] for row in numbers]
    divide(ax, np.arange(numbers.shape[0]), np.arange(numbers.shape[1]))
    width, height = np.divide(inches(ax.bbox, ax), numbers.shape[::-1])
    if height < LINE or width < LETTER * max(len(text) for row in texts for text in row):
        return
    is_dark = image.to_rgba(np.asarray(image.get_array()))[..., :3] @ _LUMA < 0.5
    for i, j in np.argwhere(np.array(texts) != ""):
        ax.text(j, i, texts[i][j], ha="center", va="center", size=SMALL - 1, color="w" if is_dark[i, j] else "k")


def strip(canvas: Canvas, edge: Edge, groups: Groups) -> Axes:
    """Add a strip with the colour of each row's or column's group."""
    ax, colors = canvas.beside(edge, _STRIP), colored(groups)
    heatmap(ax, colors[None] if edge == "top" else colors[:, None])
    return ax


def named_strip(canvas: Canvas, edge: Edge, groups: Groups, label: str | None = None) -> None:
    """Add a `strip` with each group's name at its longest stretch, and a legend if not all names had room."""
    ax = strip(canvas, edge, groups)
    axis: Any = ax.xaxis if edge == "top" else ax.yaxis
    axis.set_ticks_position(edge)
    axis.set_label_position(edge)
    axis.set_label_text(label or plain(groups.title))
    codes, centres, lengths = longest_stretches(groups.codes)
    # Beside a sliver, a name would be taken for that of its neighbour.
    wide = lengths >= len(groups.codes) / max(80, 2 * len(groups))
    all_fit = name_ticks(axis, [groups.names[code] for code in codes[wide]], centres[wide], lengths[wide])
    if not (all_fit and wide.all()):
        color_key(canvas, groups)


def borders(codes: Array) -> Array:
    """Return the coordinates at which one group ends and another starts."""
    return np.flatnonzero(np.diff(codes)) + 0.5


def longest_stretches(codes: Array) -> tuple[Array, Array, Array]:
    """Return the groups that occur, with the centre and the length of the longest unbroken stretch of each."""
    edges = np.r_[-0.5, borders(codes), len(codes) - 0.5]
    lengths, of_stretch = np.diff(edges), codes[(edges[:-1] + 0.5).astype(int)]
    order = np.argsort(-lengths, kind="stable")
    order = order[of_stretch[order] >= 0]
    found, first = np.unique(of_stretch[order], return_index=True)
    return found, (edges[:-1] + lengths / 2)[order[first]], lengths[order[first]]


def divide(ax: Axes, rows: Array | None = None, columns: Array | None = None, color: str = "white") -> None:
    """Rule a heatmap between the groups of its rows and of its columns, where they are few enough."""
    for codes, rule, across in (
        (rows, ax.hlines, ax.get_yaxis_transform()),
        (columns, ax.vlines, ax.get_xaxis_transform()),
    ):
        if codes is not None and len(at := borders(codes)) <= 2 * MAX_LISTED:
            rule(at, 0, 1, transform=across, color=color, linewidth=0.7)


def color_key(canvas: Canvas, groups: Groups, title: str | None = None) -> None:
    """Add a legend of the groups that occur, unless their colours repeat."""
    present = np.flatnonzero(groups.sizes)
    if 0 < len(present) <= MAX_LISTED:
        patches = [Patch(facecolor=groups.colors[i]) for i in present]
        canvas.legend(patches, [groups.names[i] for i in present], title or groups.title)


def read_annotation(adata: AnnData, axis: str, name: str) -> Groups | Array:
    """Return a column as its classes or, if it has many different numbers, as measurements."""
    column = _slots.column(adata, axis, name)
    if pd.api.types.is_numeric_dtype(column) and column.nunique() > _MAX_NUMBERED_GROUPS:
        return column.to_numpy(float, na_value=np.nan)
    return Groups.of(adata, _slots.read_labels(adata, name, axis))


def annotation_strip(canvas: Canvas, name: str, annotation: Groups | Array, rows: Array) -> None:
    """Add a strip on top, and its key, for the classes or the measurements of the items at ``rows``."""
    if isinstance(annotation, Groups):
        ax = strip(canvas, "top", annotation.take(rows))
        color_key(canvas, annotation.take(rows))
    else:
        ax = canvas.beside("top", _STRIP)
        canvas.colorbar(heatmap(ax, annotation[None, rows], "viridis"), plain(name))
    name_strip(ax, name)


def name_strip(ax: Axes, name: str) -> None:
    """Say what a strip on top shows, to its right."""
    ax.annotate(plain(name), (1, 0.45), (4, 0), "axes fraction", "offset points", va="center", size=SMALL)


def name_rows(ax: Axes, groups: Groups) -> None:
    """Give each group a row, the first on top, with its name and size."""
    ax.set_ylim(len(groups) - 0.5, -0.5)
    name_ticks(ax.yaxis, [f"{name} ({size:,})" for name, size in zip(groups.names, groups.sizes, strict=True)])
    ax.set_ylabel(f"{plain(groups.title)} (size)")
