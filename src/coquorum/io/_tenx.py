"""The output of 10x Genomics' Cell Ranger, and of the programs that imitate it."""

import csv
from pathlib import Path

import anndata as ad
import numpy as np
import pandas as pd
from scipy import sparse
from scipy.io import mmread

from coquorum.core import InputError, log, some

from ._files import open_bytes, parsing, read_lines, suffix

_GENES = "Gene Expression"


def read_10x_h5(path: Path, groups: list[str]) -> ad.AnnData:
    """Read a file with these top-level groups: ``matrix``, or before Cell Ranger 3 one for each genome."""
    import scanpy

    read = getattr(scanpy, "io", scanpy).read_10x_h5  # Its home from scanpy 1.13 on.
    if "matrix" in groups or len(groups) < 2:
        return _genes_only(read(path, gex_only=False))
    genomes = {genome: read(path, genome=genome) for genome in groups}
    if len({tuple(part.obs_names) for part in genomes.values()}) > 1:
        raise InputError(f"its genomes {some(groups)} have different cells. Read one with scanpy's read_10x_h5.")
    return ad.concat(genomes, axis="var", label="genome")


def read_10x_mtx(path: Path) -> ad.AnnData:
    """Read a Matrix Market file, or the one in a folder, with the lists of features and barcodes beside it."""
    matrix = _find_matrix(path) if path.is_dir() else path
    features = _read_list(_companion(matrix, "features.tsv", "genes.tsv"))
    barcodes = _read_list(_companion(matrix, "barcodes.tsv"))[0]
    with parsing("a Matrix Market file"), open_bytes(matrix) as file:
        x = sparse.csr_matrix(mmread(file, spmatrix=False).T, dtype=np.float32)
    if x.shape not in {(len(barcodes), len(features[0])), (len(features[0]), len(barcodes))}:
        raise InputError(
            f"the matrix has {x.shape[1]:,} rows and {x.shape[0]:,} columns, "
            f"but there are {len(features[0]):,} features and {len(barcodes):,} barcodes."
        )
    var = pd.DataFrame({"gene_ids": features[0]}, index=features[min(1, len(features) - 1)])
    if len(features) > 2:
        var["feature_types"] = features[2]
    x = x if x.shape[0] == len(barcodes) else x.T.tocsr()
    return _genes_only(ad.AnnData(x, obs=pd.DataFrame(index=barcodes), var=var))


def _genes_only(adata: ad.AnnData) -> ad.AnnData:
    """Leave out antibodies, guides and peaks, unless there are no genes."""
    kinds = adata.var.get("feature_types", pd.Series())
    if (is_gene := (kinds == _GENES).to_numpy()).all() or not is_gene.any():
        return adata
    log.info("Features of the types %s are left out.", some(kinds[~is_gene].unique()))
    return adata[:, is_gene].copy()


def _find_matrix(folder: Path) -> Path:
    # Cell Ranger 2 makes a subfolder for each genome.
    for pattern in ("*matrix.mtx*", "*.mtx*", "*/*.mtx*"):
        found = sorted(path for path in folder.glob(pattern) if suffix(path) == ".mtx")
        if len({str(path).removesuffix(".gz") for path in found}) > 1:
            names = some(path.relative_to(folder) for path in found)
            raise InputError(f"it holds several matrices: {names}. Name one of them.")
        if found:
            return found[0]
    raise InputError("it is a folder, but neither a zarr store nor 10x output with a matrix.mtx.")


def _companion(matrix: Path, *names: str) -> Path:
    """Find the file whose name begins most like the matrix's, as ``s1_genes.tsv`` for ``s1_counts.mtx``."""
    stem = matrix.name.removesuffix(".gz")
    own = stem.removesuffix("matrix.mtx")
    # Beside s1_matrix.mtx, a plain barcodes.tsv belongs to another matrix.
    prefixes = [own] if own != stem else [stem[:n] for n in range(len(stem), -1, -1)]
    for name in (f"{prefix}{name}{ending}" for prefix in prefixes for name in names for ending in (".gz", "")):
        if matrix.with_name(name).is_file():
            return matrix.with_name(name)
    raise InputError(f"there is no {prefixes[-1]}{names[0]} beside the matrix.")


def _read_list(path: Path) -> list[list[str]]:
    """Return the columns of a file that has no header."""
    with parsing(f"10x output, in {path.name}"):
        rows = csv.reader(filter(None, read_lines(path)), delimiter="\t")
        return [list(column) for column in zip(*rows, strict=True)] or [[]]
