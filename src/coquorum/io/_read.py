"""One entry point for every format."""

import re
import warnings
from collections.abc import Iterable
from os import PathLike
from pathlib import Path
from typing import Any, Literal

import anndata as ad
import numpy as np
import pandas as pd

from coquorum.core import InputError, argument, log, some, unknown, warn

from ._annotation import annotation_headings, read_annotation
from ._cluster3 import is_cluster3, read_cluster3
from ._columns import annotation_frame, free_key, with_columns
from ._files import reading
from ._gct import is_gct, read_gct
from ._geo import is_geo, read_geo
from ._header import split_header
from ._loading import load_sheet
from ._matrix import Matrix
from ._options import Options
from ._plain import read_plain
from ._sheet import Sheet
from ._stores import is_store, read_store

# What Excel makes of SEPT2, MARCH1, DEC1 or OCT4.
_DATE = re.compile(r"\d\d?-(Mar|Sep|Oct|Dec)(-\d+)?|(Mar|Sep|Oct|Dec)-\d\d|\d{4}-\d\d-\d\d")


def read(
    path: str | PathLike[str],
    *,
    samples: Literal["columns", "rows"] = "columns",
    columns: str | Iterable[str] = (),
    metadata: str | Iterable[str] = (),
    annotation: str | PathLike[str] | Iterable[str | PathLike[str]] | None = None,
    join_on: str | None = None,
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
    columns
        The columns of a table that hold the values: headings, or patterns such as ``"LFQ intensity *"``.
        The others become annotation. By default they are told apart by their headings and their contents.
    metadata
        Columns or rows of a table that are annotation, though they may hold numbers, such as ``"age"``.
    annotation
        A CLS file, matched to the samples by position, or a table with a column that names the samples or
        their patients. Several files are added in their order.
    join_on
        That column of ``annotation``. By default it is the one that names the most samples.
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
    path, files = Path(path), [Path(file) for file in _listed(annotation)]
    options = Options(samples == "columns", tuple(_listed(columns)), frozenset(_listed(metadata)), decimal)
    if join_on is not None and join_on not in (headings := annotation_headings(files)):
        raise unknown("column of the annotation", join_on, sorted(headings))
    with warnings.catch_warnings():
        # Names stay repeated so that one that is ambiguous is never taken for the first of its kind.
        warnings.filterwarnings("ignore", ".*names are not unique")
        with reading(path):
            if not is_store(path):
                adata = _to_anndata(_read_matrix(load_sheet(path, sheet), options), options)
            elif options.columns:
                raise InputError(f"{argument('columns')} applies only to tables.")
            else:
                adata = read_store(path, backed=backed)
            if not adata.n_obs or not (adata.n_vars or len(adata.obsm) or len(adata.obsp)):
                raise InputError(f"it holds {adata.n_obs} samples and {adata.n_vars} genes.")
        for file in files:
            adata.obs = with_columns(adata.obs, read_annotation(file, adata.obs, join_on, decimal))
    found = [*adata.obs, *adata.var]
    for name in sorted(options.metadata):
        if name not in found and free_key(name) not in found:
            raise unknown("annotation", name, found if is_store(path) else [*found, *adata.var_names])
    _log_names(adata.obs_names, adata.var_names)
    return adata


def _listed(given: Any) -> list[Any]:
    return [given] if isinstance(given, str | PathLike) else [] if given is None else list(given)


def _read_matrix(sheet: Sheet, options: Options) -> Matrix:
    if is_gct(sheet):
        return read_gct(sheet, options)
    if is_geo(sheet):
        return read_geo(sheet, options)
    header, body = split_header(sheet)
    if is_cluster3(header, body):
        return read_cluster3(header, body, options)
    return read_plain(header, body, options)


def _to_anndata(matrix: Matrix, options: Options) -> ad.AnnData:
    matrix = matrix.rows_to_notes(options.is_metadata)
    matrix = matrix.transposed() if options.genes_in_rows else matrix
    obs = annotation_frame(matrix.row_names, matrix.row_notes)
    var = annotation_frame(matrix.column_names, matrix.column_notes)
    return ad.AnnData(np.require(matrix.values, requirements=["C", "W"]), obs=obs, var=var, uns=matrix.uns)


def _log_names(samples: pd.Index, genes: pd.Index) -> None:
    for what, names in [("sample", samples), ("gene", genes)]:
        if names.has_duplicates:
            log.info("Some %s names are repeated: %s.", what, some(names[names.duplicated()].unique()))
    if dates := [gene for gene in genes.tolist() if _DATE.fullmatch(str(gene))]:
        warn(f"A spreadsheet seems to have turned gene names into dates: {some(dates)}.")
