"""One command from start to end: read, prepare, cluster, write, sum up."""

import click
from anndata import AnnData

import coquorum as cq
from coquorum._report import check_annotations

from . import _demo
from ._analysis import analyse
from ._job import Job
from ._knowledge import knowledge
from ._output import FILES, write
from ._preparation import prepare
from ._summary import describe_data, describe_result


def run(job: Job) -> None:
    """Do the job. Its files appear together at the end, or not at all."""
    with cq.io.staged(job.output, FILES, force=job.force) as scratch:
        adata = _read(job)
        click.echo(describe_data(adata, job.file or _demo.ORIGIN))
        check_annotations(adata, job.axes, job.compare)
        constraints = knowledge(adata, job)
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
    return cq.io.read(job.file, samples=job.samples, annotation=job.annotation, decimal=job.decimal, sheet=job.sheet)
