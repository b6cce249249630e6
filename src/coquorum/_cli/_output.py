"""The files that a command writes."""

from pathlib import Path

import pandas as pd
from anndata import AnnData

import coquorum as cq
from coquorum import _slots
from coquorum._display import Groups
from coquorum._report import ensure_markers
from coquorum._results import consensus_per_axis, has_tree, ranked_markers, symbols
from coquorum.io._savable import remove_slashes

from . import _demo
from ._job import Job
from ._preparation import Prepared

FILES = ("result.h5ad", "labels.tsv", "gene_labels.tsv", "blocks.tsv", "tree.tsv", "markers.tsv", "report.html")
_MARKERS_PER_CLUSTER = 100


def write(adata: AnnData, job: Job, prepared: Prepared, folder: Path) -> None:
    """Write the tables, the report and the AnnData into ``folder``."""
    _write_tables(adata, job, folder)
    for labels in consensus_per_axis(adata, job.result_key):
        Groups.of(adata, labels)  # stores the colours, so that scanpy's plots of the result match the report
    cq.report(
        adata,
        folder / "report.html",
        key=job.result_key,
        annotations=job.compare or None,
        title=job.file.name if job.file else f"Peripheral blood cells ({_demo.ORIGIN})",
        preparation=" ".join(prepared.sentences),
    )
    remove_slashes(adata)
    adata.write_h5ad(folder / "result.h5ad")


def _write_tables(adata: AnnData, job: Job, folder: Path) -> None:
    labels, *modules = consensus_per_axis(adata, job.result_key)
    cq.io.write_table(_label_table(adata, labels), folder / "labels.tsv")
    if has_tree(labels):
        cq.io.write_table(cq.get.tree(adata, labels.key), folder / "tree.tsv")
    if job.both_axes:
        cq.io.write_table(_label_table(adata, modules[0]), folder / "gene_labels.tsv")
        cq.io.write_table(cq.get.blocks(adata, labels.key).rename_axis("cluster"), folder / "blocks.tsv")
    if ensure_markers(adata, labels, rng=job.seed, n_jobs=job.threads):
        cq.io.write_table(_marker_table(adata, labels), folder / "markers.tsv")


def _label_table(adata: AnnData, labels: _slots.Labels) -> pd.DataFrame:
    frame = _slots.frame(adata, labels.axis)
    extras = ["confidence", "outlier", *(["annotation"] if labels.has_known_labels else [])]
    extras += ["coarse", "coarse_confidence", "fine", "fine_confidence"] if has_tree(labels) else []
    table = pd.DataFrame({"cluster": frame[labels.key].array} | {name: labels.column(adata, name) for name in extras})
    table = table.astype({name: float for name in extras if name.endswith("confidence")}).round(4)
    if not (shown := symbols(adata, labels.axis)).equals(frame.index):
        table["symbol"] = shown
    return table.set_axis(frame.index.rename("name"))


def _marker_table(adata: AnnData, labels: _slots.Labels) -> pd.DataFrame:
    table = ranked_markers(adata, labels, _MARKERS_PER_CLUSTER).dropna(subset="weight")
    if not (shown := symbols(adata, "var")).equals(adata.var_names):
        table.insert(2, "symbol", shown[table.index])
    return table.reset_index(drop=True)
