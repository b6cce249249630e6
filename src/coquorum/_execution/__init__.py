"""Plan runs and execute them, on matrices of any kind."""

from ._arguments import (
    K,
    Seed,
    candidates,
    check_distinct,
    check_k,
    check_parameters,
    draw_seed,
    generator,
    per_axis,
)
from ._grid import GridPoint, grid
from ._matrices import (
    MAX_VALUE,
    all_finite,
    column_moments,
    entries,
    in_memory,
    map_rows,
    most_variable,
    refuse_infinite,
    take,
    where,
    with_entries,
    within,
)
from ._plan import Sample, Task, WithMetric, check_data, draw_samples, plan
from ._runs import Runs, axes_of, execute, label_dtype, paired
from ._validation import Evidence
from ._workers import Workers, serial_blas

__all__ = [
    "MAX_VALUE",
    "Evidence",
    "GridPoint",
    "K",
    "Runs",
    "Sample",
    "Seed",
    "Task",
    "WithMetric",
    "Workers",
    "all_finite",
    "axes_of",
    "candidates",
    "check_data",
    "check_distinct",
    "check_k",
    "check_parameters",
    "column_moments",
    "draw_samples",
    "draw_seed",
    "entries",
    "execute",
    "generator",
    "grid",
    "in_memory",
    "label_dtype",
    "map_rows",
    "most_variable",
    "paired",
    "per_axis",
    "plan",
    "refuse_infinite",
    "serial_blas",
    "take",
    "where",
    "with_entries",
    "within",
]
