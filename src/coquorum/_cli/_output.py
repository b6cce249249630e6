"""The files that a command writes."""

from pathlib import Path

import pandas as pd
from anndata import AnnData

import coquorum as cq
from coquorum import _slots
from coquorum._report import ensure_markers, sides
from coquorum.pl._groups import Groups, symbols

from ._job import Job
from ._preparation import Prepared

FILES = ("result.h5ad", "labels.tsv", "gene_labels.tsv", "blocks.tsv", "markers.tsv", "report.html")
_MARKERS_PER_CLUSTER = 100


def write(adata: AnnData, job: Job, prepared: Prepared, folder: Path) -> None:
    """Write the tables, the report and the AnnData into ``folder``."""
    key = job.result_key
    for labels, name in zip(sides(adata, key), ("labels.tsv", "gene_labels.tsv"), strict=False):
        cq.io.write_table(_label_table(adata, labels), folder / name)
        Groups.of(adata, labels)  # stores the colours, so that scanpy's plots of the result match the report
    if job.both_axes:
        cq.io.write_table(cq.get.blocks(adata, key).rename_axis("cluster"), folder / "blocks.tsv")
    if ensure_markers(adata, key, rng=job.seed, n_jobs=job.threads):
        cq.io.write_table(_marker_table(adata, key), folder / "markers.tsv")
    title = job.file.name if job.file else "Peripheral blood cells (scanpy's pbmc68k_reduced)"
    cq.report(adata, folder / "report.html", key=key, title=title, preparation=" ".join(prepared.sentences))
    for frame in (adata.obs, adata.var):  # HDF5 takes a slash for a path
        frame.columns = [str(name).replace("/", "_") for name in frame]
    adata.write_h5ad(folder / "result.h5ad")


def _label_table(adata: AnnData, labels: _slots.Labels) -> pd.DataFrame:
    frame = _slots.frame(adata, labels.axis)
    extras = ["confidence", "outlier", *(["annotation"] if "known_soft" in labels.record else [])]
    table = pd.DataFrame({"cluster": frame[labels.key].array} | {name: labels.column(adata, name) for name in extras})
    table["confidence"] = table["confidence"].astype(float).round(4)
    return table.set_axis(frame.index.rename("name"))


def _marker_table(adata: AnnData, key: str) -> pd.DataFrame:
    table = cq.get.markers(adata, key, n_top=_MARKERS_PER_CLUSTER).dropna(subset="weight").reset_index(drop=True)
    if adata.var_names.is_unique and not (shown := symbols(adata, "var")).equals(adata.var_names):
        table.insert(2, "symbol", shown[adata.var_names.get_indexer(table["name"])])
    return table
