"""The entries of ``uns`` that follow scanpy's conventions: the colours of a label column, and the neighbour graph."""

from anndata import AnnData

from ._access import frame


def read_colors(adata: AnnData, key: str) -> list[str]:
    """Return the colours of the categories of a column, in their order; none if there are none."""
    return list(adata.uns.get(f"{key}_colors", ()))


def write_colors(adata: AnnData, key: str, colors: list[str]) -> None:
    """Store the colours of the categories of a column. A view gets none, since that would change its parent."""
    if not adata.is_view:
        adata.uns[f"{key}_colors"] = colors


def copy_colors(origin: AnnData, key: str, target: AnnData, name: str, axis: str) -> None:
    """Give the clusters of ``name`` the colours that the same clusters have under ``key``, if they have any."""
    categories = frame(origin, axis)[key].astype("category").cat.categories.astype(str)
    if len(colors := read_colors(origin, key)) >= len(categories):
        wanted = categories.get_indexer(frame(target, axis)[name].cat.categories)
        write_colors(target, name, [colors[position] for position in wanted])


def has_neighbors(adata: AnnData) -> bool:
    """Tell whether `scanpy.pp.neighbors` has been run."""
    return "neighbors" in adata.uns
