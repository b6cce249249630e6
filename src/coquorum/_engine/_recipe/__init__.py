"""The default recipe of `consensus_cluster`."""

from ._clustering import Recipe

__all__ = ["Recipe"]
