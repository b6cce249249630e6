"""Plain arrays in, plain arrays out: plan runs, execute them, and reduce them to an answer."""

from ._arguments import K, Seed, candidates, check_parameters, draw_seed, generator
from ._axes import axes_of, paired
from ._cocluster_recipe import cocluster_combiner, cocluster_recipe
from ._confidence import Backing
from ._consensus import Answer, Combiner
from ._containers import in_memory, take, within
from ._empty import with_outliers
from ._grid import grid
from ._imputation import FILLED_WITH, fill, missing_in, observed_means
from ._markers import Markers, find_markers
from ._parallel import Workers, serial_blas
from ._partition import Data, Partition
from ._placing import place
from ._plan import draw_samples, plan
from ._recipe import Recipe
from ._rows import Rows, map_rows, sample_of
from ._runs import Runs, execute, label_dtype
from ._space import Space
from ._transforms import Normalization, Normalize, Scaling, TransformName, choose_transform, looks_logged
from ._validation import Evidence
from ._values import all_finite, column_moments, entries, refuse_infinite, where, with_entries
from ._weights import Weights

__all__ = [
    "FILLED_WITH",
    "Answer",
    "Backing",
    "Combiner",
    "Data",
    "Evidence",
    "K",
    "Markers",
    "Normalization",
    "Normalize",
    "Partition",
    "Recipe",
    "Rows",
    "Runs",
    "Scaling",
    "Seed",
    "Space",
    "TransformName",
    "Weights",
    "Workers",
    "all_finite",
    "axes_of",
    "candidates",
    "check_parameters",
    "choose_transform",
    "cocluster_combiner",
    "cocluster_recipe",
    "column_moments",
    "draw_samples",
    "draw_seed",
    "entries",
    "execute",
    "fill",
    "find_markers",
    "generator",
    "grid",
    "in_memory",
    "label_dtype",
    "looks_logged",
    "map_rows",
    "missing_in",
    "observed_means",
    "paired",
    "place",
    "plan",
    "refuse_infinite",
    "sample_of",
    "serial_blas",
    "take",
    "where",
    "with_entries",
    "with_outliers",
    "within",
]
