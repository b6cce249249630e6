"""The commands."""

from pathlib import Path
from typing import Any

import click

from . import _demo, _options
from ._job import Job
from ._messages import PlainGroup, library_messages

_AXES = {"samples": "obs", "cells": "obs", "obs": "obs", "genes": "var", "var": "var"}


@click.group(cls=PlainGroup, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.version_option(package_name="coquorum", message="coquorum %(version)s")
def main() -> None:
    """Find robust clusters, their number, and a confidence for every sample, cell or gene.

    Try `coquorum demo`, then `coquorum cluster FILE -o DIR`.
    """


@main.command()
@_options.files
@_options.counts("-k", "n_clusters", "The number of clusters, or a range to choose from.")
@click.option(
    "--axis",
    type=click.Choice(list(_AXES)),
    default="samples",
    show_default=True,
    metavar="[samples|genes]",
    help="What to cluster.",
)
@_options.reading
@_options.preparing
@_options.knowing
@click.option(
    "--metric",
    "--distance",
    "metrics",
    multiple=True,
    metavar="NAME",
    help="euclidean, manhattan, pearson, spearman, kendall and more.  [default: euclidean; pearson for genes]",
)
@_options.steps(runs=100, item_fraction=0.8, consensus="monti for a range of k, else agglomerative")
@click.option(
    "--linkage", "linkages", multiple=True, metavar="NAME", help="single, complete, average, centroid or ward."
)
@_options.running
def cluster(axis: str, **options: Any) -> None:
    """Cluster the samples, cells or genes of FILE.

    FILE is h5ad, zarr, 10x, CSV, TSV, xlsx, GCT, PCL, CDT or a GEO series matrix. DIR gets result.h5ad, labels.tsv,
    markers.tsv and report.html. Only -o is required: by default the data decides the number of clusters.

    \b
    A ConsensusClusterPlus analysis:
      coquorum cluster FILE -o DIR --top-genes 5000 --center median \\
        --method hierarchical --metric pearson --linkage average -k 2-10
    """  # noqa: D301
    _options.refuse_idle(click.get_current_context())
    _run(axes=(_AXES[axis],), **options)


@main.command()
@_options.files
@_options.counts("-k", "n_clusters", "The number of sample clusters, or a range.")
@_options.counts("-l", "n_modules", "The number of gene modules.  [default: as -k]")
@_options.reading
@_options.preparing
@_options.knowing
@_options.steps(runs=10, item_fraction=1.0, consensus="kpmsce")
@_options.running
def cocluster(**options: Any) -> None:
    """Cluster the samples and the genes of FILE together.

    FILE is as for `cluster`. DIR gets result.h5ad, labels.tsv, gene_labels.tsv, blocks.tsv, markers.tsv and
    report.html. Only -o is required: by default the data decides both numbers of clusters.
    """
    _options.refuse_idle(click.get_current_context())
    _run(axes=("obs", "var"), **options)


@main.command()
@click.option(
    "-o",
    "--output",
    type=click.Path(path_type=Path),
    metavar="DIR",
    help=f"The folder to write to.  [default: {_demo.FOLDER}, numbered if that exists]",
)
@_options.force
def demo(output: Path | None, force: bool) -> None:
    """Cluster the 700 blood cells that ship inside scanpy, offline."""
    _run(output=output or _demo.free_folder(force), force=force)


@main.command()
def plugins() -> None:
    """List the installed methods, consensus functions and validators."""
    from coquorum.plugin import available

    with library_messages():
        table = available()
    name_width, provider_width = (table[column].str.len().max() for column in ("name", "provider"))
    for kind, rows in table.groupby("kind"):
        click.secho(f"{kind.capitalize()}s", bold=True)
        for row in rows.itertuples():
            click.echo(f"  {row.name:{name_width}}  {row.provider:{provider_width}}  {row.summary}")


def _run(**options: Any) -> None:
    from ._run import run

    with library_messages():
        run(Job(**options))
