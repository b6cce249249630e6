"""What all tools and plots share: the arguments that mean the same in every call, described once."""

import functools
import inspect
import re
from collections.abc import Callable
from typing import Any, TypeVar, cast

from coquorum._execution import check_parameters

_Function = TypeVar("_Function", bound=Callable[..., Any])

_SHARED = {
    "adata": "The annotated data, with samples or cells as ``obs``.",
    "axis": '``"obs"`` clusters samples or cells, and ``"var"`` genes.',
    "use": 'The matrix: ``"X"``, ``"layers.counts"``, ``"obsm.X_pca"``, ``"obsp.d"`` or an anndata accessor.',
    "mask": 'The genes to use: a boolean array, or a column such as ``"var.highly_variable"``.',
    "restrict_to": "``(column, categories)``: cluster only these items, and give the others NaN.",
    "metric": (
        "``euclidean``, ``manhattan``, ``pearson``, ``abs_pearson``, ``uncentered``, ``abs_uncentered``, "
        "``spearman``, ``kendall``, ``precomputed``, a SciPy name, or a function of two vectors."
    ),
    "constraints": "What you already know: one `~coquorum.Constraints`, or a list of them.",
    "rng": "A seed or a NumPy generator. The same seed gives the same labels on any number of threads.",
    "n_jobs": "The number of threads; by default, one for each core available.",
    "executor": "A `concurrent.futures` executor or a Dask ``Client`` to make the runs on, in place of threads.",
    "ax": "The axes to draw in. By default, a new figure of a size that fits.",
    "show": "Whether to show the figure and return nothing. By default it is shown, unless ``ax`` is given.",
}


def tool(function: _Function) -> _Function:
    """Expand each line such as ``{axis}`` in the docstring, and meet an unknown keyword with the nearest valid one."""
    function.__doc__ = re.sub(r"^( *)\{(\w+)\}$", _describe, function.__doc__ or "", flags=re.MULTILINE)
    parameters = inspect.signature(function).parameters
    if "params" in parameters:  # the algorithm decides which keywords are valid
        return function

    @functools.wraps(function)
    def checked(*args: Any, **kwargs: Any) -> Any:
        check_parameters(kwargs, [], parameters)
        return function(*args, **kwargs)

    return cast("_Function", checked)


def _describe(placeholder: re.Match[str]) -> str:
    indent, name = placeholder.groups()
    return f"{indent}{name}\n{indent}    {_SHARED[name]}"
