"""Consensus clustering and semi-supervised co-clustering ensembles on AnnData."""

import lazy_loader

# The names are in __init__.pyi. They load on first use, so that `coquorum --help` need not wait for anndata.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
