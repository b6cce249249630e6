"""What the plots, the report and the command line call items and clusters."""

from anndata import AnnData
from scipy import sparse

from coquorum import _slots

_MAX_SAMPLES = 20_000


def noun(adata: AnnData, axis: str) -> str:
    """Return what one item of an axis is called. Sparse data, a neighbour graph and great numbers mean cells."""
    if axis == "var":
        return "gene"
    is_single_cell = sparse.issparse(adata.X) or _slots.has_neighbors(adata) or adata.n_obs > _MAX_SAMPLES
    return "cell" if is_single_cell else "sample"


def is_result(adata: AnnData, labels: _slots.Labels) -> bool:
    """Tell whether labels were found or predicted here, and so are called clusters, or are the user's classes."""
    return bool(labels.record) or labels.key in _slots.keys(adata, "prediction")


def cluster_word(labels: _slots.Labels) -> str:
    """Return what a group is called: genes form modules."""
    return "cluster" if labels.axis == "obs" else "module"


def plural(n: int, word: str) -> str:
    """Return ``"1 gene"`` or ``"2,467 genes"``."""
    return f"{n:,} {word}{'' if n == 1 else 's'}"


def counted(adata: AnnData, axis: str) -> str:
    """Return the length of an axis, with its noun."""
    return plural(len(_slots.frame(adata, axis)), noun(adata, axis))


def caption(word: str, shown: int, total: int) -> str:
    """Label an axis of items, and say so if it shows only a sample of them."""
    return f"{word.capitalize()}s ({total:,})" if shown == total else f"{word.capitalize()}s ({shown:,} of {total:,})"
