"""Formats that other libraries read: h5ad, zarr and 10x Genomics."""

import gzip
import shutil
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import anndata as ad
import pandas as pd

from coquorum.core import InputError, some

from ._files import is_gzipped, open_bytes, parsing, read_lines, suffix


def is_store(path: Path) -> bool:
    return path.is_dir() or suffix(path) in {".h5ad", ".h5", ".mtx"}


def read_store(path: Path, *, backed: bool) -> ad.AnnData:
    if path.is_dir() and (suffix(path) == ".zarr" or any((path / f).exists() for f in (".zgroup", "zarr.json"))):
        adata = _read_zarr(path, backed=backed)
    elif path.is_dir() or suffix(path) == ".mtx":
        adata = _read_10x_folder(_find_matrix(path) if path.is_dir() else path)
    elif is_gzipped(path):
        with TemporaryDirectory() as folder:
            adata = _read_hdf5(_repack(path, Path(folder, "unpacked.h5")), backed=False)
    else:
        adata = _read_hdf5(path, backed=backed)
    for frame in (adata.obs, adata.var, *adata.obsm.values(), *adata.varm.values()):
        if isinstance(frame, pd.DataFrame):
            _make_savable(frame)
    return adata


def _read_hdf5(path: Path, *, backed: bool) -> ad.AnnData:
    import h5py

    with parsing("an h5ad or 10x file"):
        with h5py.File(path) as file:
            is_anndata = "obs" in file
        if is_anndata:
            return ad.read_h5ad(path, backed="r" if backed else None)
        adata: ad.AnnData = _scanpy_readers().read_10x_h5(path)
        return adata


def _read_zarr(path: Path, *, backed: bool) -> ad.AnnData:
    import zarr

    with parsing("an AnnData zarr store"):
        root = zarr.open_group(path, mode="r")
        if "obs" not in root or "var" not in root:
            raise InputError("it is a zarr store, but holds no AnnData.")
        return ad.AnnData(**_open_elements(root)) if backed else ad.read_zarr(path)


def _open_elements(group: Any) -> dict[str, Any]:
    """Read the parts of an AnnData, but leave ``X`` and ``raw.X`` on disk."""
    elements = {key: ad.io.read_elem(group[key]) for key in group if key not in {"X", "raw"}}
    if "X" in group:
        is_sparse = group["X"].attrs.get("encoding-type") in {"csr_matrix", "csc_matrix"}
        elements["X"] = ad.io.sparse_dataset(group["X"]) if is_sparse else group["X"]
    if "raw/X" in group:
        elements["raw"] = _open_elements(group["raw"])
    return elements


def _find_matrix(folder: Path) -> Path:
    found = sorted([*folder.glob("*matrix.mtx"), *folder.glob("*matrix.mtx.gz")])
    if not found:
        raise InputError("it is a folder, but neither a zarr store nor 10x output with a matrix.mtx.")
    if len({path.name.removesuffix(".gz") for path in found}) > 1:
        raise InputError(f"it holds several matrices: {some(path.name for path in found)}. Name one of them.")
    return found[0]


def _read_10x_folder(matrix: Path) -> ad.AnnData:
    prefix = matrix.name.removesuffix(".gz").removesuffix("matrix.mtx")
    genes = _companion(matrix.parent, prefix, "features.tsv", "genes.tsv")
    files = [matrix, genes, _companion(matrix.parent, prefix, "barcodes.tsv")]
    # scanpy takes Cell Ranger's two layouts: all plain with genes.tsv, or all gzipped with features.tsv.
    ending = ".gz" if genes.name.removeprefix(prefix).startswith("features") else ""
    names = [file.name.removesuffix(".gz") + ending for file in files]
    with TemporaryDirectory() as scratch, parsing("10x output"):
        folder = matrix.parent
        if names != [file.name for file in files]:
            folder = Path(scratch)
            for file, name in zip(files, names, strict=True):
                _repack(file, folder / name)
        adata: ad.AnnData = _scanpy_readers().read_10x_mtx(folder, prefix=prefix, make_unique=False)
        # scanpy takes symbols such as NA and nan for missing values, so those are looked up again.
        symbols = dict(line.split("\t")[:2] for line in read_lines(genes) if line)
        typed = [symbols.get(str(gene), str(gene)) for gene in adata.var["gene_ids"]]
        adata.var_names = adata.var_names.where(adata.var_names.astype(str).fillna("nan") != "nan", typed)
    return adata


def _companion(folder: Path, prefix: str, *names: str) -> Path:
    for path in (folder / f"{prefix}{name}{ending}" for name in names for ending in (".gz", "")):
        if path.is_file():
            return path
    raise InputError(f"there is no {prefix}{names[0]} beside the matrix.")


def _repack(source: Path, target: Path) -> Path:
    """Copy a file, gzipped or not as the name of the target says."""
    with (
        open_bytes(source) as old,
        gzip.open(target, "wb", compresslevel=1) if is_gzipped(target) else target.open("wb") as new,
    ):
        shutil.copyfileobj(old, new)
    return target


def _scanpy_readers() -> Any:
    import scanpy

    return getattr(scanpy, "io", scanpy)  # Their home from scanpy 1.13 on.


def _make_savable(frame: pd.DataFrame) -> None:
    """Replace the string arrays of pandas 3, which anndata 0.12 reads but refuses to write."""
    frame.index = frame.index.astype(object)
    for name, column in frame.items():
        if isinstance(column.dtype, pd.StringDtype):
            frame[name] = column.astype(object).astype("category")
        elif isinstance(column.dtype, pd.CategoricalDtype) and column.cat.categories.dtype == "string":
            frame[name] = column.cat.rename_categories(column.cat.categories.astype(object))
