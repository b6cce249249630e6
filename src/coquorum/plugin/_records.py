"""The records that plugins yield, each with an algorithm's name, function and abilities, and checks of its output."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field, replace
from functools import cached_property
from numbers import Real
from typing import Any, ClassVar, Literal

import numpy as np

from coquorum.core import Array, Ensemble, Geometry, InputError, read_only

#: The geometries in which items have features, and so all but precomputed distances and graphs.
FEATURES: tuple[Geometry, ...] = ("euclidean", "manhattan", "angular", "axial", "pairwise")

#: What a function gets by naming it in its signature, and what a user passes to provide it.
_FIXTURES = {
    "rng": "`rng`",
    "items": "the data, as `use`",
    "constraints": "`constraints`",
    "truth": "known classes, as `truth`",
    "ensemble": "an `ensemble`",
    "column_labels": "a co-clustering",
    "column_truth": "known classes for both axes, as `truth`",
    "min_cluster_size": "`min_cluster_size`",
}


class PluginError(RuntimeError):
    """A plugin did or returned something that its contract does not allow."""


def _protected(value: Any) -> Any:
    """Return a read-only view of an input. `Items` and `Links` are so already."""
    return value.read_only() if isinstance(value, Ensemble) else read_only(value)


@dataclass(frozen=True)
class Algorithm:
    """A named function. It must be thread-safe and picklable, and its inputs are read-only."""

    name: str
    function: Callable[..., Any]

    kind: ClassVar[str]
    _n_positional: ClassVar[int] = 2

    @property
    def summary(self) -> str:
        """The first line of the function's docstring."""
        return (inspect.getdoc(self.function) or "").partition("\n")[0]

    @property
    def parameters(self) -> list[str]:
        """The names of the parameters that a user may pass."""
        return [name for name in self._keywords if name not in _FIXTURES]

    def wants(self, fixture: str) -> bool:
        """Tell whether the function names ``fixture`` in its signature."""
        return fixture in self._keywords

    @property
    def needed(self) -> list[str]:
        """The fixtures that the function names and has no default for."""
        return [name for name, p in self._keywords.items() if name in _FIXTURES and p.default is p.empty]

    def call(self, *args: Any, params: Mapping[str, Any] | None = None, **fixtures: Any) -> Any:
        """Call the function with ``params``, and with those ``fixtures`` that it names."""
        given = {name: _protected(value) for name, value in fixtures.items() if self.wants(name) and value is not None}
        if lacking := [name for name in self.needed if name not in given]:
            raise InputError(f"The {self.kind} {self.name!r} needs {_FIXTURES[lacking[0]]}.")
        try:
            return self.function(*map(_protected, args), **given, **(params or {}))
        except ValueError as error:
            if "read-only" not in str(error):  # NumPy, SciPy and Cython all use this word, and no type of their own
                raise
            raise PluginError(
                f"The {self.kind} {self.name!r} must leave its inputs alone, and copy what it changes: {error}."
            ) from error

    @cached_property
    def _keywords(self) -> dict[str, inspect.Parameter]:
        rest = list(inspect.signature(self.function).parameters.values())[self._n_positional :]
        return {p.name: p for p in rest if p.kind not in {p.VAR_KEYWORD, p.VAR_POSITIONAL}}


@dataclass(frozen=True)
class BaseAlgorithm(Algorithm):
    """What `Clusterer` and `CoClusterer` have in common."""

    _: KW_ONLY
    #: Whether it has to be told the number of clusters, may be, or never is.
    k: Literal["required", "optional", "unused"] = "required"
    #: Whether one fit gives every k. It then gets a list of them, and returns a column of labels for each.
    all_k: bool = False
    #: Whether it copes with sparse ``items.values``. If not, they are made dense for it, where they are small.
    sparse: bool = False
    #: Whether it is refused data with negative values.
    nonnegative: bool = False
    #: The geometries that it works in; it is refused the metrics of any other.
    geometries: tuple[Geometry, ...] = FEATURES


@dataclass(frozen=True)
class Clusterer(BaseAlgorithm):
    """A base algorithm: ``fit(items, n_clusters, *, rng, **params)`` gives an integer per item, negative for noise.

    Examples
    --------
    >>> def fit(items, n_clusters, *, rng):
    ...     return rng.integers(n_clusters, size=len(items))
    >>> Clusterer("dice", fit).name
    'dice'
    """

    kind = "clusterer"


@dataclass(frozen=True)
class CoClusterer(BaseAlgorithm):
    """A base algorithm for both axes: ``fit(items, (k, l), *, rng, **params)`` gives row and column labels."""

    kind = "co-clusterer"


@dataclass(frozen=True)
class ConsensusFunction(Algorithm):
    """``combine(ensemble, n_clusters, *, rng, **params)`` gives labels, negative for outliers, or a `Result`."""

    kind = "consensus function"

    _: KW_ONLY
    #: Whether it has to be told the number of clusters. If the user gives none, it gets the runs' median.
    needs_k: bool = False
    #: Whether it takes a co-clustering ensemble whole, with ``(k, l)``. If not, it is called for each axis.
    both_axes: bool = False


@dataclass(frozen=True)
class Validator(Algorithm):
    """``score(labels)`` gives a number."""

    kind = "validator"
    _n_positional = 1

    _: KW_ONLY
    #: Which way a score is better, if either.
    better: Literal["higher", "lower"] | None = "higher"
    #: Whether it looks at all pairs of items. It then gets a sample of large data.
    pairwise: bool = False
    #: If it names ``items``, the geometries that it works in.
    geometries: tuple[Geometry, ...] = (*FEATURES, "precomputed")


@dataclass(frozen=True)
class Result:
    """What a consensus function returns when it has more to give than labels."""

    #: An integer per item, negative for an outlier.
    labels: Array
    _: KW_ONLY
    #: The same for the columns of a co-clustering.
    column_labels: Array | None = None
    #: Labels at other numbers of clusters.
    cuts: Mapping[int, Array] = field(default_factory=dict)
    #: Arrays with a row per item, stored beside the labels under ``key + "_" + name``.
    arrays: Mapping[str, Array] = field(default_factory=dict)
    #: The same with a row per column of a co-clustering.
    column_arrays: Mapping[str, Array] = field(default_factory=dict)
    #: For each number of clusters, named scores.
    scores: Mapping[int, Mapping[str, float]] = field(default_factory=dict)
    #: Numbers of clusters, the best first, to choose from when the user gives a range.
    ranking: Sequence[int] = ()
    #: The weight that each run had in the end, if the function set its own.
    weights: Array | None = None
    #: A sentence that says why there are this many clusters.
    reason: str = ""
    #: Further numbers, strings and arrays, none with a value per item, stored in ``uns[key]["details"]``.
    details: Mapping[str, Any] = field(default_factory=dict)


def checked_labels(algorithm: Algorithm, labels: Any, shape: tuple[int, ...]) -> Array:
    """Return ``labels`` as a writable array, if they are integers of the given shape."""
    if isinstance(labels, tuple):  # a co-clusterer's two axes, which need not make an array
        raise _wrong(algorithm, f"integer labels of shape {shape}", "a tuple")
    array = np.require(labels, requirements=["E", "W"])
    if array.shape != shape or array.dtype.kind not in "iub":
        raise _wrong(algorithm, f"integer labels of shape {shape}", f"{array.dtype} of shape {array.shape}")
    return array if array.dtype.kind == "i" else array.astype(np.int64)


def checked_result(algorithm: Algorithm, returned: Any, n_items: int, n_columns: int | None, n_runs: int) -> Result:
    """Return what a consensus function returned as a `Result`, if each part has the right size."""
    result = returned if isinstance(returned, Result) else Result(returned)
    for arrays, n in ((result.arrays, n_items), (result.column_arrays, n_columns)):
        for name, array in arrays.items():
            if np.shape(array)[:1] != (n,):
                raise _wrong(algorithm, f"{n} rows in the array {name!r}", f"the shape {np.shape(array)}")
    if result.weights is not None and np.shape(result.weights) != (n_runs,):
        raise _wrong(algorithm, f"{n_runs} weights", f"the shape {np.shape(result.weights)}")
    return replace(
        result,
        labels=checked_labels(algorithm, result.labels, (n_items,)),
        column_labels=None if n_columns is None else checked_labels(algorithm, result.column_labels, (n_columns,)),
        cuts={k: checked_labels(algorithm, cut, (n_items,)) for k, cut in result.cuts.items()},
        arrays=_writable(result.arrays),
        column_arrays=_writable(result.column_arrays),
    )


def checked_score(algorithm: Algorithm, score: Any) -> float:
    """Return a validator's ``score``, if it is one number."""
    if not isinstance(score, Real):
        raise _wrong(algorithm, "one number", type(score).__name__)
    return float(score)


def _writable(arrays: Mapping[str, Array]) -> dict[str, Array]:
    """Copy views of the inputs, since these arrays become the user's."""
    return {name: x.copy() if isinstance(x, np.ndarray) and not x.flags.writeable else x for name, x in arrays.items()}


def _wrong(algorithm: Algorithm, expected: str, got: str) -> PluginError:
    return PluginError(f"The {algorithm.kind} {algorithm.name!r} must return {expected}, and returned {got}.")
