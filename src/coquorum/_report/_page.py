"""Put the page together."""

import warnings
from collections.abc import Sequence
from importlib.metadata import version
from os import PathLike
from pathlib import Path
from typing import Any

import jinja2
import matplotlib.style
from anndata import AnnData

from coquorum import _slots, io
from coquorum._display import Groups, cluster_word, detached, noun
from coquorum._results import consensus_per_axis
from coquorum.core import InputError

from ._annotations import annotations_on, check_annotations, ensure_markers
from ._figures import Gallery
from ._methods import methods
from ._verdict import Verdict, cluster_rows, cut_rows, doubtful_rows

# The same figures whatever the user's style, the same bytes for the same result, and text that stays editable.
_STYLE: list[Any] = ["default", {"svg.hashsalt": "coquorum", "svg.fonttype": "none"}]


def report(
    adata: AnnData,
    path: str | PathLike[str],
    *,
    key: str = "consensus",
    annotations: str | Sequence[str] | None = None,
    title: str = "",
    preparation: str = "",
) -> None:
    """Write one HTML file, which needs no network, with the answer in words, the figures and a methods paragraph.

    Parameters
    ----------
    adata
        The annotated data. It stays as it is, also where markers have to be computed for the report.
    path
        The file to write, whole or not at all. One that exists is replaced.
    key
        A stored consensus or co-clustering.
    annotations
        The columns to compare the clusters with. By default, the first three that hold 2 to 30 named classes.
    title
        What to call the data.
    preparation
        Sentences on what was done to the data beforehand, with which the methods paragraph then starts.

    Returns
    -------
    Nothing. Writes the file.

    Examples
    --------
    >>> adata = cq.datasets.blobs(60, n_clusters=3)
    >>> cq.tl.consensus_cluster(adata, 3)
    >>> path = getfixture("tmp_path") / "report.html"
    >>> cq.report(adata, path)
    >>> "60 samples fall into 3 clusters" in path.read_text("utf-8")
    True
    """
    path, key = Path(path), _slots.find_key(adata, key, "consensus", "prediction")
    if key in _slots.keys(adata, "prediction"):
        raise InputError(
            f"{key!r} is a prediction, which holds no runs to report. "
            "Report the reference, and look at the query with `get.clusters` and `pl.crosstab`."
        )
    names = [annotations] if isinstance(annotations, str) else annotations
    if names is not None:
        check_annotations(adata, [labels.axis for labels in consensus_per_axis(adata, key)], names)
    if path.is_dir():
        raise InputError(f"{path} is a folder. Name a file, such as {path / 'report.html'}.")
    with io.staged(path.parent, [path.name], force=True) as scratch, warnings.catch_warnings():
        # The browser draws the text, and has the glyphs that Matplotlib's font lacks.
        warnings.filterwarnings("ignore", ".*names are not unique|Glyph .* missing")
        page = _render(_stand_in(adata), key, names, title, preparation)
        (scratch / path.name).write_text(page, encoding="utf-8", errors="replace")


def _stand_in(adata: AnnData) -> AnnData:
    """Return an AnnData with the same matrices, in which markers and colours can be stored."""
    holders = {
        holder: {name: value for name, value in getattr(adata, holder).items() if name is not None}
        for holder in ("layers", "obsm", "varm", "obsp", "varp", "uns")
    }
    return AnnData(adata.X, obs=adata.obs.copy(), var=adata.var.copy(), **holders)


def _render(adata: AnnData, key: str, annotations: Sequence[str] | None, title: str, preparation: str) -> str:
    labelled = consensus_per_axis(adata, key)
    with detached(), matplotlib.style.context(_STYLE):
        parts = [_part(adata, labels, annotations_on(adata, labels.axis, annotations)) for labels in labelled]
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    return environment.get_template("report.html").render(
        title=title, parts=parts, methods=methods(adata, labelled, preparation), version=version("coquorum")
    )


def _part(adata: AnnData, labels: _slots.Labels, annotations: list[str]) -> dict[str, Any]:
    """Gather all that the page says about one axis."""
    has_markers = ensure_markers(adata, labels)
    gallery, own = Gallery(adata, labels, annotations), Groups.of(adata, labels)
    return {
        "axis": labels.axis,
        "item": noun(adata, labels.axis),
        "cluster": cluster_word(labels),
        "verdict": Verdict.of(adata, labels),
        "clusters": cluster_rows(adata, labels, has_markers),
        "doubtful": doubtful_rows(adata, labels),
        "unmet": unmet.to_dict("records")
        if (unmet := labels.consensus.unmet) is not None and labels.is_unchanged
        else [],
        "chosen": gallery.chosen,
        "overview": list(gallery.overview()),
        "by_k": {k: {"figures": list(gallery.at(k)), "rows": cut_rows(cut, own)} for k, cut in gallery.near.items()},
        "selection_of_k": list(gallery.selection_of_k()),
        "certainty": list(gallery.certainty()),
        "content": list(gallery.content(has_markers)),
    }
