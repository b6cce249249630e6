"""One command from start to end: read, prepare, cluster, write, sum up."""

import click
from anndata import AnnData

import coquorum as cq
from coquorum._report import check_annotations
from coquorum.io._annotation import annotation_headings

from . import _demo
from ._analysis import analyse
from ._constraints import constraints_of
from ._job import Job
from ._output import FILES, write
from ._preparation import prepare
from ._summary import describe_data, describe_result


def run(job: Job) -> None:
    """Do the job. Its files appear together at the end, or not at all."""
    with cq.io.staged(job.output, FILES, force=job.force) as scratch:
        adata = _read(job)
        click.echo(describe_data(adata, job.file or _demo.ORIGIN))
        check_annotations(adata, job.axes, job.compare)
        constraints = constraints_of(adata, job)
        prepared = prepare(adata, job)
        analyse(adata, job, prepared, constraints)
        write(adata, job, prepared, scratch)
        written = [name for name in FILES if (scratch / name).exists()]
        summary = describe_result(adata, job.result_key)
    click.echo(f"\n{summary}\n\nWrote {', '.join(written)} to {job.output}")
    click.echo(f"Open {(job.output / 'report.html').resolve()} in a browser.")


def _read(job: Job) -> AnnData:
    if job.file is None:
        return _demo.cells()
    # A name that an annotation file has means that file's column: TP53 may be a mutation there, and a gene here.
    annotated = annotation_headings(job.annotation) if job.named_columns else set()
    return cq.io.read(
        job.file,
        samples=job.samples,
        columns=job.columns,
        metadata=[*job.metadata, *(name for name in job.named_columns if name not in annotated)],
        annotation=job.annotation,
        join_on=job.join_on,
        decimal=job.decimal,
        sheet=job.sheet,
    )
