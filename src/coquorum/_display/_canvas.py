"""The layout of a plot: its main axes, the strips, keys and panels round them, and names that do not overlap."""

import math
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, Literal, TypeVar

import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.cm import ScalarMappable
from matplotlib.figure import Figure
from matplotlib.legend import Legend
from matplotlib.transforms import Bbox, BboxBase, ScaledTranslation
from matplotlib.typing import ColorType
from numpy.typing import ArrayLike

from coquorum.core import InputError

_Drawn = TypeVar("_Drawn")
Edge = Literal["top", "left", "right"]

_DETACHED = ContextVar("detached", default=False)
_MARGIN, _PADDING = 0.08, 0.04
_BAR_WIDTH, _BAR_HEIGHT, _BAR_LABELS = 0.12, 1.2, 0.65
_LEGEND_ROW = 0.16
SMALL, NORMAL = 8, 9
#: The inches that a line and a letter of `SMALL` text take, with spacing.
LINE, LETTER = 0.135, 0.072
#: Up to this many items, a plot widens to name each.
MAX_NAMED = 45
INK: ColorType = "#222222"
_LONGEST = 32


@contextmanager
def detached() -> Iterator[None]:
    """Make new figures without pyplot, which would pick a backend and might open windows."""
    token = _DETACHED.set(True)
    try:
        yield
    finally:
        _DETACHED.reset(token)


class Canvas:
    """The user's axes or, in a new figure, axes of ``width`` by ``height`` inches."""

    def __init__(self, ax: Axes | None, width: float, height: float) -> None:
        if ax is not None and not isinstance(ax, Axes):
            raise InputError(f"`ax` must be one Matplotlib Axes, not {type(ax).__name__}.")
        self._is_own = ax is None
        self.ax = styled(_new_figure(width, height).add_axes((0, 0, 1, 1)) if ax is None else ax)
        self._taken = {"top": 0.0, "left": 0.0, "right": 0.0}
        # Keys fill columns on the right: the depth and the width of the current one.
        self._key_depth = self._key_width = 0.0

    @property
    def size(self) -> tuple[float, float]:
        """The inches of the main axes."""
        return inches(self.ax.bbox, self.ax)

    def beside(self, edge: Edge, thickness: float) -> Axes:
        """Add bare axes along one edge, beyond those that are there."""
        start = self._taken[edge] + _PADDING
        self._taken[edge] = start + thickness
        boxes = {
            "top": lambda w, h: (0, h + start, w, thickness),
            "left": lambda w, h: (-start - thickness, 0, thickness, h),
            "right": lambda w, h: (w + start, 0, thickness, h),
        }
        child = self._child(boxes[edge])
        child.set(xticks=[], yticks=[], frame_on=False)
        return child

    def panels(self, n: int, n_columns: int, spacing: tuple[float, float]) -> list[Axes]:
        """Replace the main axes by a grid of ``n``, with this spacing across and down."""
        self.ax.set_axis_off()
        n_rows = math.ceil(n / n_columns)

        def box(row: int, column: int) -> Callable[[float, float], tuple[float, ...]]:
            def bounds(w: float, h: float) -> tuple[float, ...]:
                across, down = min(spacing[0], w / n_columns / 2), min(spacing[1], h / n_rows / 2)
                step_x, step_y = (w + across) / n_columns, (h + down) / n_rows
                return column * step_x, (n_rows - 1 - row) * step_y, step_x - across, step_y - down

            return bounds

        return [self._child(box(*divmod(i, n_columns))) for i in range(n)]

    def colorbar(self, image: ScalarMappable, label: str, **style: Any) -> None:
        """Add a key to a colour scale."""
        height = min(_BAR_HEIGHT, max(self.size[1] - 0.16, 0.7))
        x, depth = self._room_for_key(_BAR_WIDTH + _BAR_LABELS, height + 0.2)
        child = self._child(lambda w, h: (w + x + 0.05, h - depth - height - 0.08, _BAR_WIDTH, height))
        bar = child.figure.colorbar(image, cax=child, **style)
        bar.set_label(label, size=SMALL)
        bar.outline.set_linewidth(0.4)

    def legend(self, handles: list[Any], names: list[str], title: str = "") -> None:
        """Add a key to colours or marks."""
        max_rows = max(int(self.size[1] / _LEGEND_ROW), 10)
        legend = Legend(
            self.ax,
            handles,
            [plain(name) for name in names],
            title=plain(title),
            loc="upper left",
            ncols=math.ceil(len(names) / max_rows),
            alignment="left",
            frameon=False,
            fontsize=SMALL,
            title_fontproperties={"size": SMALL, "weight": "bold"},
            borderaxespad=0,
            handlelength=1,
            handletextpad=0.5,
            labelspacing=0.3,
            columnspacing=1,
        )
        self.ax.add_artist(legend).set_clip_on(False)
        x, depth = self._room_for_key(*inches(legend.get_window_extent(), self.ax))
        shift = ScaledTranslation(x, -depth, self.ax.figure.dpi_scale_trans)
        legend.set_bbox_to_anchor((1, 1), self.ax.transAxes + shift)

    def finish(self, drawn: _Drawn, show: bool | None) -> _Drawn | None:
        """Show the figure, or return what was drawn."""
        if self._is_own:
            self._fit()
        if show is None:
            settings = getattr(sys.modules.get("scanpy"), "settings", None)
            show = self._is_own and getattr(settings, "autoshow", True)
        if not show:
            return drawn
        import matplotlib.pyplot as plt

        plt.show()
        return None

    def _room_for_key(self, width: float, height: float) -> tuple[float, float]:
        if self._key_depth and self._key_depth + height > self.size[1] + 0.3:
            self._taken["right"] += self._key_width + 0.05
            self._key_depth = self._key_width = 0.0
        place = self._taken["right"] + 0.1, self._key_depth
        self._key_depth, self._key_width = self._key_depth + height + 0.08, max(self._key_width, width)
        return place

    def _child(self, bounds: Callable[[float, float], tuple[float, ...]]) -> Axes:
        """Add axes whose ``bounds``, in inches from the corner of the main axes, follow from the size of those."""

        def locate(*_: Any) -> Bbox:
            pixels = np.multiply(bounds(*self.size), self.ax.figure.dpi)
            box = Bbox.from_bounds(*pixels).translated(*self.ax.bbox.p0)
            return box.transformed(self.ax.figure.transSubfigure.inverted())

        child = styled(self.ax.inset_axes((0, 0, 1, 1)))
        child.set_axes_locator(locate)
        child.apply_aspect(locate())
        return child

    def _fit(self) -> None:
        """Grow the figure round all that was added. The main axes keep their size."""
        figure: Any = self.ax.figure
        size, box = np.array(self.size), figure.get_tightbbox().padded(_MARGIN)
        figure.set_size_inches(box.size)
        self.ax.set_position((*(-box.p0 / box.size), *(size / box.size)))
        self.ax.set_in_layout(True)


def styled(ax: Axes) -> Axes:
    """Give axes the package's look, whatever ``rcParams`` say, since the room for names depends on it."""
    ax.grid(False)
    ax.spines[["top", "right"]].set_visible(False)
    ax.spines[:].set_linewidth(0.6)
    ax.tick_params(labelsize=SMALL, width=0.6, length=3)
    for axis in (ax.xaxis, ax.yaxis):
        axis.label.set_fontsize(NORMAL)
        axis.get_offset_text().set_fontsize(SMALL)
    return ax


def extent(n: int, each: float, low: float = 1.0, high: float = 9.0) -> float:
    """Return the inches for ``n`` rows or columns, from ``low`` to ``high``."""
    return float(np.clip(n * each, low, high))


def _new_figure(width: float, height: float) -> Figure:
    if _DETACHED.get():
        return Figure((width, height))
    import matplotlib.pyplot as plt

    return plt.figure(figsize=(width, height), layout="none")


def plain(name: object) -> str:
    """Return a name on one short line, safe from being read as a formula."""
    text = "".join(filter(str.isprintable, " ".join(str(name).split())))
    if len(text) > _LONGEST:  # both ends stay, since names often differ only in the last letters
        text = f"{text[: _LONGEST - 11]}…{text[-10:]}"
    return text.replace("$", r"\$")


def signed(number: float, decimals: int) -> str:
    """Spell a number with a true minus sign, as the ticks have it."""
    return f"{number:z.{decimals}f}".replace("-", "\N{MINUS SIGN}")


def inches(box: BboxBase, ax: Axes) -> tuple[float, float]:
    """Return the width and height of a box in the figure of ``ax``."""
    return box.width / ax.figure.dpi, box.height / ax.figure.dpi


def name_ticks(axis: Axis, names: Iterable[object], at: ArrayLike | None = None, rank: ArrayLike | None = None) -> bool:
    """Write names along an axis, as many as fit and those of highest ``rank`` first. Tell whether all did."""
    texts = [plain(name) for name in names]
    places = np.arange(len(texts)) if at is None else np.asarray(at)
    is_x = axis is axis.axes.xaxis
    width, height = inches(axis.axes.bbox, axis.axes)
    centres = places * (width if is_x else height) / np.ptp(axis.get_view_interval())
    order = np.arange(len(texts)) if rank is None else np.argsort(-np.asarray(rank), kind="stable")
    lengths = np.array([len(text) for text in texts])
    kept = _fitting(centres, (lengths + 0.7) * LETTER, order) if is_x else []
    upright = is_x and len(kept) < len(texts) and lengths.max(initial=0) > 3
    if upright or not is_x:
        kept = _fitting(centres, np.full(len(texts), LINE), order)
    axis.set_ticks(places[kept], [texts[i] for i in kept], rotation=90 if upright else 0)
    axis.set_tick_params(length=0, pad=3)
    return len(kept) == len(texts)


def _fitting(centres: np.ndarray, widths: np.ndarray, order: np.ndarray) -> list[int]:
    kept: list[int] = []
    for i in order:
        if (abs(centres[kept] - centres[i]) >= (widths[kept] + widths[i]) / 2 - 1e-9).all():
            kept.append(i)
    return sorted(kept)
