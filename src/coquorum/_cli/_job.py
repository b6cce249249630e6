"""What a command was asked to do."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

_Statistic = Literal["mean", "median"]


@dataclass(frozen=True, kw_only=True)
class Job:
    """The options of one command, under the names that `_options` gives them."""

    output: Path
    force: bool = False
    #: ``None`` for the demo's cells.
    file: Path | None = None
    samples: Literal["columns", "rows"] = "columns"
    columns: tuple[str, ...] = ()
    metadata: tuple[str, ...] = ()
    annotation: tuple[Path, ...] = ()
    join_on: str | None = None
    compare: tuple[str, ...] = ()
    decimal: Literal[".", ","] | None = None
    sheet: str | None = None

    use: str | None = None
    impute: _Statistic | None = None
    transform: Literal["auto", "none", "counts", "log", "standardize"] = "auto"
    top_genes: int | None = None
    spread: Literal["mad", "variance"] | None = None
    center: _Statistic | None = None
    center_samples: _Statistic | None = None

    constraints: Path | None = None
    known: tuple[str, ...] = ()
    unlabeled: tuple[str, ...] = ()
    soft: bool = False

    #: The axes to label: one for a clustering, both for a co-clustering.
    axes: tuple[Literal["obs", "var"], ...] = ("obs",)
    n_clusters: int | range | None = None
    n_modules: int | range | None = None
    metrics: tuple[str, ...] = ()

    #: What makes the runs of the default recipe, and what makes those of an ensemble in its place.
    recipe_methods: tuple[str, ...] = ()
    methods: tuple[str, ...] = ()
    linkages: tuple[str, ...] = ()
    params: tuple[str, ...] = ()
    runs: int = 1
    item_fraction: float = 1.0
    feature_fraction: float = 1.0
    consensus: str | None = None
    weights: Literal["kappa", "nmi"] | None = None
    min_cluster_size: int | None = None

    key: str | None = None
    seed: int = 0
    threads: int | None = None

    @property
    def named_columns(self) -> tuple[str, ...]:
        """The annotation that options name, which is therefore no gene and no sample."""
        return (*self.compare, *self.known)

    @property
    def both_axes(self) -> bool:
        """Whether this is a co-clustering."""
        return len(self.axes) == 2

    @property
    def result_key(self) -> str:
        """The name that the result is stored under."""
        if self.both_axes:
            return self.key or "cocluster"
        return self.key or ("consensus" if self.axes == ("obs",) else "consensus_var")
