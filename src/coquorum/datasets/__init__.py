"""Synthetic data with known classes, and two classic yeast experiments."""

from ._synthetic import blobs, checkerboard
from ._yeast import eisen_yeast, tavazoie_yeast

__all__ = ["blobs", "checkerboard", "eisen_yeast", "tavazoie_yeast"]
