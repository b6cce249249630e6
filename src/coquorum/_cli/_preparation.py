"""The steps before clustering, in their order: impute, transform, choose genes, centre."""

from dataclasses import dataclass, field

import numpy as np
from anndata import AnnData

import coquorum as cq
from coquorum import _slots
from coquorum._report import TRANSFORM_WORDS
from coquorum.core import dense, log, spread
from coquorum.steps import TransformName

from ._job import Job

# The prepared matrix and the chosen genes go beside the user's data, which stays as it was read.
_LAYER, _GENES = "coquorum", "coquorum_genes"


@dataclass
class Prepared:
    """The arguments that name the prepared data to a clustering call, and a sentence for each step taken."""

    use: str | None
    transform: TransformName
    mask: str | None = None
    sentences: list[str] = field(default_factory=list)

    def moved(self, sentence: str) -> None:
        """Note a step that wrote the layer."""
        self.use = f"layers.{_LAYER}"
        self.sentences.append(sentence)


def prepare(adata: AnnData, job: Job) -> Prepared:
    """Take the steps that the job asks for."""
    prepared = Prepared(job.use, job.transform)
    if (
        job.use is None
        and job.axes == ("obs",)
        and (job.impute or job.top_genes or job.center or job.center_samples or job.methods)
    ):
        _slots.check_no_correction(adata, "--method" if job.methods else "A step that prepares the genes")
    if job.impute:
        cq.pp.impute(adata, job.impute, use=prepared.use, key_added=_LAYER)
        prepared.moved(f"Missing values were filled with the {job.impute} of their gene.")
    # The default recipes transform for themselves. Any other step needs that done first.
    if job.methods or job.top_genes or job.center or job.center_samples:
        _transform(adata, prepared)
    if job.top_genes:
        cq.pp.variable_genes(adata, job.top_genes, method=job.spread or "mad", use=prepared.use, key_added=_GENES)
        statistic = "variance" if job.spread == "variance" else "median absolute deviation"
        prepared.mask = f"var.{_GENES}"
        prepared.sentences.append(f"The {adata.var[_GENES].sum():,} genes with the greatest {statistic} were kept.")
    if job.center:
        cq.pp.center(adata, job.center, axis="var", use=prepared.use, key_added=_LAYER)
        prepared.moved(f"Each gene was centred on its {job.center}.")
    if job.center_samples:
        cq.pp.center(adata, job.center_samples, axis="obs", use=prepared.use, key_added=_LAYER)
        prepared.moved(f"Each sample was centred on its {job.center_samples}.")
    for sentence in prepared.sentences:
        log.info("%s", sentence)
    return prepared


def _transform(adata: AnnData, prepared: Prepared) -> None:
    """Apply the transform now, which leaves none for the clustering call."""
    name, prepared.transform = prepared.transform, "none"
    source = _slots.Source(use=prepared.use or "X", transform=name)
    if not source.is_expression and name not in {"auto", "none"}:
        raise cq.InputError(f"With these steps, --transform needs X or a layer, and not {source.use!r}.")
    if not source.is_expression or name == "none":
        return
    items, source = _slots.read(adata, _slots.screened(adata, source).source)
    if source.transform == "none":  # what "auto" picked
        return
    values = items.values
    if source.obs is not None or source.var is not None:  # some were set aside, and a layer needs them all
        values = spread(spread(dense(values), source.obs, np.nan).T, source.var, np.nan).T
    adata.layers[_LAYER] = values
    prepared.moved(TRANSFORM_WORDS[source.transform])
