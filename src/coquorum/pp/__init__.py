"""Preprocessing, as the steps of a microarray analysis need it. The one-call functions need none of it."""

from ._adjust import center, impute
from ._variable_genes import variable_genes

__all__ = ["center", "impute", "variable_genes"]
