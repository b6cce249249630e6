from . import core, datasets, get, io, metrics, pl, plugin, pp, steps, tl
from ._report import report
from .core import Constraints, CoquorumWarning, InputError
from .recipes import CoclusterRecipe, Recipe

__all__ = [
    "CoclusterRecipe",
    "Constraints",
    "CoquorumWarning",
    "InputError",
    "Recipe",
    "core",
    "datasets",
    "get",
    "io",
    "metrics",
    "pl",
    "plugin",
    "pp",
    "report",
    "steps",
    "tl",
]
