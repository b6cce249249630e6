"""Formats that other libraries read: h5ad, zarr and 10x Genomics."""

import shutil
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import anndata as ad

from coquorum.core import InputError

from ._backed import BackedAnnData
from ._files import is_gzipped, open_bytes, parsing, suffix
from ._savable import make_savable
from ._tenx import read_10x_h5, read_10x_mtx


def is_store(path: Path) -> bool:
    return path.is_dir() or suffix(path) in {".h5ad", ".h5", ".mtx"}


def read_store(path: Path, *, backed: bool) -> ad.AnnData:
    if path.is_dir() and (suffix(path) == ".zarr" or any((path / f).exists() for f in (".zgroup", "zarr.json"))):
        adata = _read_zarr(path, backed=backed)
    elif path.is_dir() or suffix(path) == ".mtx":
        adata = read_10x_mtx(path)
    elif is_gzipped(path):
        with TemporaryDirectory() as folder:
            unpacked = Path(folder, "unpacked.h5")
            with open_bytes(path) as old, unpacked.open("wb") as new:
                shutil.copyfileobj(old, new)
            adata = _read_hdf5(unpacked, backed=False)
    else:
        adata = _read_hdf5(path, backed=backed)
    make_savable(adata)
    return adata


def _read_hdf5(path: Path, *, backed: bool) -> ad.AnnData:
    import h5py

    with parsing("an h5ad or 10x file"):
        with h5py.File(path) as file:
            groups = list(file)
        if "obs" not in groups:
            return read_10x_h5(path, groups)
        return BackedAnnData.guard(ad.read_h5ad(path, backed="r")) if backed else ad.read_h5ad(path)


def _read_zarr(path: Path, *, backed: bool) -> ad.AnnData:
    import zarr

    with parsing("an AnnData zarr store"):
        root = zarr.open_group(path, mode="r")
        if "obs" not in root or "var" not in root:
            raise InputError("it is a zarr store, but holds no AnnData.")
        return BackedAnnData.guard(ad.AnnData(**_open_elements(root)), path) if backed else ad.read_zarr(path)


def _open_elements(group: Any) -> dict[str, Any]:
    """Read the parts of an AnnData, but leave ``X`` and ``raw.X`` on disk."""
    elements = {key: ad.io.read_elem(group[key]) for key in group if key not in {"X", "raw"}}
    if "X" in group:
        is_sparse = group["X"].attrs.get("encoding-type") in {"csr_matrix", "csc_matrix"}
        elements["X"] = ad.io.sparse_dataset(group["X"]) if is_sparse else group["X"]
    if "raw/X" in group:
        elements["raw"] = _open_elements(group["raw"])
    return elements
