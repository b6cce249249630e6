"""Distances on plain arrays."""

from ._distances import pairwise_distances

__all__ = ["pairwise_distances"]
