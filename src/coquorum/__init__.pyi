from . import core, datasets, get, io, metrics, pl, plugin, pp, tl
from ._report import report
from .core import Constraints, InputError

__all__ = [
    "Constraints",
    "InputError",
    "core",
    "datasets",
    "get",
    "io",
    "metrics",
    "pl",
    "plugin",
    "pp",
    "report",
    "tl",
]
