"""The options that `cluster` and `cocluster` share, in the groups that the help shows."""

import re
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import click

_Command = TypeVar("_Command", bound=Callable[..., Any])

_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)
_COUNT = click.IntRange(min=1)
_FRACTION = click.FloatRange(0, 1, min_open=True)
_STATISTIC = click.Choice(["mean", "median"])
# Options that have an effect only beside one of some others.
_NEEDS = {
    "spread": ("top_genes",),
    "join_on": ("annotation",),
    "unlabeled": ("known",),
    "soft": ("constraints", "known"),
    **dict.fromkeys(["params", "linkages", "runs", "item_fraction", "feature_fraction"], ("methods",)),
    **dict.fromkeys(["consensus", "weights", "min_cluster_size"], ("methods",)),
}


def counts(flag: str, name: str, description: str) -> Callable[[_Command], _Command]:
    """Return an option that takes a number of clusters such as ``5``, or a range such as ``2-10``."""
    return click.option(flag, name, type=_number_or_range, metavar="N|N-M", help=description)


def _number_or_range(text: str) -> int | range:
    match = re.fullmatch(r"(\d{1,6})(?:\s*(?:-|:|\.\.)\s*(\d{1,6}))?", text.strip())
    low, high = (int(match[1]), int(match[2] or match[1])) if match else (0, 0)
    if not 1 <= low <= high:
        raise click.BadParameter(f"{text!r} is neither a number from 1, such as 5, nor a range, such as 2-10.")
    return low if low == high else range(low, high + 1)


def _together(*decorators: Callable[[Any], Any]) -> Callable[[_Command], _Command]:
    def decorate(command: _Command) -> _Command:
        for decorator in reversed(decorators):
            command = decorator(command)
        return command

    return decorate


force = click.option("--force", is_flag=True, help="Replace a result that the folder already holds.")

files = _together(
    click.argument("file", type=click.Path(exists=True, path_type=Path)),
    click.option(
        "-o", "--output", required=True, type=click.Path(path_type=Path), metavar="DIR", help="The folder to write to."
    ),
    force,
)

reading = _together(
    click.option(
        "--samples",
        type=click.Choice(["columns", "rows"]),
        default="columns",
        show_default=True,
        help="Where a table has its samples.",
    ),
    click.option(
        "--columns",
        multiple=True,
        metavar="PATTERN",
        help="A column of values, or a pattern such as LFQ*. The others are annotation.",
    ),
    click.option("--metadata", multiple=True, metavar="NAME", help="A column or row of numbers that is annotation."),
    click.option(
        "--annotation", multiple=True, type=_FILE, help="A CLS file or a table that describes the samples or patients."
    ),
    click.option("--join-on", metavar="COLUMN", help="The column of --annotation that names the samples."),
    click.option(
        "--compare",
        multiple=True,
        metavar="COLUMN",
        help="A column that the report compares the clusters with.  [default: the first three of classes]",
    ),
    click.option("--decimal", type=click.Choice([".", ","]), help="A table's decimal mark, if it is in doubt."),
    click.option("--sheet", metavar="NAME", help="The worksheet of an xlsx file."),
)

preparing = _together(
    click.option("--use", metavar="MATRIX", help="The matrix: X, layers.NAME or obsm.NAME."),
    click.option("--impute", type=_STATISTIC, help="Fill missing values by gene.  [default: mean]"),
    click.option(
        "--transform",
        type=click.Choice(["auto", "none", "counts", "log", "standardize"]),
        default="auto",
        show_default=True,
        metavar="NAME",
        help="counts, log, standardize or none; auto picks from the values.",
    ),
    click.option("--top-genes", type=_COUNT, metavar="N", help="Use only the N genes that vary most."),
    click.option(
        "--spread", type=click.Choice(["mad", "variance"]), help="How --top-genes measures that.  [default: mad]"
    ),
    click.option("--center", type=_STATISTIC, help="Subtract this from each gene."),
    click.option("--center-samples", type=_STATISTIC, help="Then subtract this from each sample."),
)

knowing = _together(
    click.option("--constraints", type=_FILE, help="A table of pairs, with columns a, b and link (must or cannot)."),
    click.option("--known", multiple=True, metavar="COLUMN", help="A partly filled column of known labels."),
    click.option("--unlabeled", multiple=True, metavar="TEXT", help="A value of --known that stands for no label."),
    click.option("--soft", is_flag=True, help="The pairs and known labels may be wrong."),
)

running = _together(
    click.option("--key", metavar="NAME", help="The name of the result within result.h5ad."),
    click.option("--seed", type=click.IntRange(min=0), default=0, metavar="N", help="The random seed.  [default: 0]"),
    click.option("--threads", type=_COUNT, metavar="N", help="The number of threads.  [default: all cores]"),
)


def steps(runs: int, item_fraction: float, consensus: str) -> Callable[[_Command], _Command]:
    """Return the options that change the default recipe, or replace it by an ensemble with these defaults."""
    return _together(
        click.option(
            "--methods",
            "recipe_methods",
            multiple=True,
            callback=lambda _, __, lists: tuple(name.strip() for names in lists for name in names.split(",")),
            metavar="NAME,NAME",
            help="Let these methods make the runs of the default recipe.",
        ),
        click.option(
            "--method",
            "methods",
            multiple=True,
            metavar="NAME",
            help="Make the runs with this method, in place of the default recipe. Repeat it for several.",
        ),
        click.option(
            "--param",
            "params",
            multiple=True,
            metavar="NAME=VALUE",
            help="A parameter of --method. Repeat a name to span a grid.",
        ),
        click.option(
            "--runs", type=_COUNT, default=runs, metavar="N", help=f"Repetitions of --method.  [default: {runs}]"
        ),
        click.option(
            "--item-fraction",
            type=_FRACTION,
            default=item_fraction,
            metavar="SHARE",
            help=f"The items that a repetition draws.  [default: {item_fraction}]",
        ),
        click.option(
            "--feature-fraction",
            type=_FRACTION,
            default=1.0,
            metavar="SHARE",
            help="The features that a repetition draws.  [default: 1.0]",
        ),
        click.option("--consensus", metavar="NAME", help=f"The consensus function.  [default: {consensus}]"),
        click.option("--weights", type=click.Choice(["kappa", "nmi"]), help="Weigh each run by its agreement."),
        click.option("--min-cluster-size", type=_COUNT, metavar="N", help="Items in smaller groups are outliers."),
    )


def refuse_idle(ctx: click.Context) -> None:
    """Refuse an option that would have no effect without another one."""
    flags = {str(param.name): param.opts[-1] for param in ctx.command.params}
    given = [name for name in flags if ctx.get_parameter_source(name) is click.core.ParameterSource.COMMANDLINE]
    for name in given:
        if name in _NEEDS and not any(other in given for other in _NEEDS[name]):
            raise click.UsageError(f"{flags[name]} needs {' or '.join(flags[other] for other in _NEEDS[name])}.")
    if {"methods", "recipe_methods"} <= set(given):
        raise click.UsageError("--methods changes the default recipe, and --method replaces it. Give one of them.")
    if len(ctx.params.get("metrics", ())) > 1 and "methods" not in given:
        raise click.UsageError("More than one --metric needs --method.")
