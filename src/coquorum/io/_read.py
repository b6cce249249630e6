"""One entry point for every format."""

import re
import warnings
from os import PathLike
from pathlib import Path
from typing import Literal

import anndata as ad
import numpy as np
import pandas as pd

from coquorum.core import InputError, log, some, unknown, warn

from ._annotation import read_annotation
from ._cluster3 import is_cluster3, read_cluster3
from ._columns import annotation_frame, with_columns
from ._files import reading
from ._gct import is_gct, read_gct
from ._geo import is_geo, read_geo
from ._header import split_header
from ._loading import load_sheet
from ._matrix import Matrix
from ._plain import read_plain
from ._sheet import Sheet
from ._stores import is_store, read_store

# What Excel makes of SEPT2, MARCH1, DEC1 or OCT4.
_DATE = re.compile(r"\d\d?-(Mar|Sep|Oct|Dec)(-\d+)?|(Mar|Sep|Oct|Dec)-\d\d|\d{4}-\d\d-\d\d")


def read(
    path: str | PathLike[str],
    *,
    samples: Literal["columns", "rows"] = "columns",
    annotation: str | PathLike[str] | None = None,
    decimal: Literal[".", ","] | None = None,
    sheet: str | None = None,
    backed: bool = False,
) -> ad.AnnData:
    r"""Read expression data, with samples as observations and genes as variables.

    Parameters
    ----------
    path
        An h5ad file, a zarr store, a 10x folder or ``.h5`` file, or a table: CSV, TSV, xlsx, GCT, PCL, CDT
        or a GEO series matrix. Files may be gzipped.
    samples
        Whether the samples of a table are its columns or its rows. The other formats record this themselves.
    annotation
        A CLS file, matched to the samples by position, or a table with a column of sample names.
    decimal
        The decimal mark of a table. It is needed only where numbers such as ``1,234`` leave it in doubt.
    sheet
        The worksheet of an xlsx file; by default the first that holds a table.
    backed
        Leave ``X`` on disk. This applies to zarr and to h5ad that is not gzipped.

    Returns
    -------
    The data, with the annotation in ``obs`` and ``var``. A table gives a float64 ``X`` with NaN for missing
    values. Names stay as typed, even if they are repeated or blank.

    Raises
    ------
    InputError
        If the file is damaged or could be read in more than one way.

    Examples
    --------
    >>> path = getfixture("tmp_path") / "expression.csv"
    >>> _ = path.write_text("gene;role;liver;lung\nSEPT2;septin;1,5;NA\nTP53;guardian;2;3\n")
    >>> adata = cq.io.read(path)
    >>> adata.to_df()
           SEPT2  TP53
    liver    1.5   2.0
    lung     NaN   3.0
    >>> list(adata.var["role"])
    ['septin', 'guardian']
    """
    if samples not in ("columns", "rows"):
        raise unknown("place of samples", samples, ["columns", "rows"])
    if decimal not in (None, ".", ","):
        raise unknown("decimal mark", decimal, ".,")
    path = Path(path)
    with warnings.catch_warnings():
        # Names stay repeated so that one that is ambiguous is never taken for the first of its kind.
        warnings.filterwarnings("ignore", ".*names are not unique")
        with reading(path):
            if is_store(path):
                adata = read_store(path, backed=backed)
            else:
                adata = _to_anndata(_read_matrix(load_sheet(path, sheet), decimal), samples)
            if not adata.n_obs or not (adata.n_vars or len(adata.obsm) or len(adata.obsp)):
                raise InputError(f"it holds {adata.n_obs} samples and {adata.n_vars} genes.")
        if annotation is not None:
            adata.obs = with_columns(adata.obs, read_annotation(Path(annotation), list(adata.obs_names)))
    _log_names(adata.obs_names, adata.var_names)
    return adata


def _read_matrix(sheet: Sheet, decimal: str | None) -> Matrix:
    if is_gct(sheet):
        return read_gct(sheet, decimal)
    if is_geo(sheet):
        return read_geo(sheet, decimal)
    header, body = split_header(sheet)
    if is_cluster3(header, body):
        return read_cluster3(header, body, decimal)
    return read_plain(header, body, decimal)


def _to_anndata(matrix: Matrix, samples: str) -> ad.AnnData:
    rows = annotation_frame(matrix.row_names, matrix.row_notes)
    columns = annotation_frame(matrix.column_names, matrix.column_notes)
    x, obs, var = (matrix.values.T, columns, rows) if samples == "columns" else (matrix.values, rows, columns)
    return ad.AnnData(np.require(x, requirements=["C", "W"]), obs=obs, var=var, uns=matrix.metadata)


def _log_names(samples: pd.Index, genes: pd.Index) -> None:
    for what, names in [("sample", samples), ("gene", genes)]:
        if names.has_duplicates:
            log.info("Some %s names are repeated: %s.", what, some(names[names.duplicated()].unique()))
    if dates := [gene for gene in genes.tolist() if _DATE.fullmatch(str(gene))]:
        warn(f"A spreadsheet seems to have turned gene names into dates: {some(dates)}.")
