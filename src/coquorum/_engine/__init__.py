"""Plain arrays in, plain arrays out: plan runs, execute them, and reduce them to an answer."""

from ._arguments import K, Seed, accepted, candidates, check_distinct, check_parameters, generator, per_axis
from ._cocluster import cocluster_combiner, cocluster_recipe
from ._confidence import Backing
from ._consensus import Answer, Combiner
from ._log import log
from ._markers import cluster_sums, find_markers
from ._parallel import Workers, serial_blas
from ._partition import Data, Partition
from ._placing import place
from ._plan import Sample, Task, Under, algorithms_of, draw_samples, grid, plan
from ._recipe import Recipe
from ._rows import Cleaning, Rows, sample_of
from ._runs import Runs, execute, label_dtype
from ._space import Space
from ._transforms import Transform, TransformName, choose_transform, scale_rows
from ._validation import Evidence
from ._values import all_finite, column_moments, entries, fill, in_memory, observed_means, take, where, with_entries
from ._weights import Weights

__all__ = [
    "Answer",
    "Backing",
    "Cleaning",
    "Combiner",
    "Data",
    "Evidence",
    "K",
    "Partition",
    "Recipe",
    "Rows",
    "Runs",
    "Sample",
    "Seed",
    "Space",
    "Task",
    "Transform",
    "TransformName",
    "Under",
    "Weights",
    "Workers",
    "accepted",
    "algorithms_of",
    "all_finite",
    "candidates",
    "check_distinct",
    "check_parameters",
    "choose_transform",
    "cluster_sums",
    "cocluster_combiner",
    "cocluster_recipe",
    "column_moments",
    "draw_samples",
    "entries",
    "execute",
    "fill",
    "find_markers",
    "generator",
    "grid",
    "in_memory",
    "label_dtype",
    "log",
    "observed_means",
    "per_axis",
    "place",
    "plan",
    "sample_of",
    "scale_rows",
    "serial_blas",
    "take",
    "where",
    "with_entries",
]
