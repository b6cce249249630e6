from . import core, datasets, get, io, metrics, pl, plugin, pp, tl
from ._report import report
from .core import Constraints, CoquorumWarning, InputError

__all__ = [
    "Constraints",
    "CoquorumWarning",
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
