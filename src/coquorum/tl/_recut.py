"""Another number of clusters from the same runs."""

from collections.abc import Sequence

from anndata import AnnData

from coquorum import _engine, _slots
from coquorum._tool import tool
from coquorum.core import InputError, some
from coquorum.plugin import ConsensusFunction, find

from ._consensus import combine_and_store


@tool
def recut(
    adata: AnnData, n_clusters: _engine.K | Sequence[int], *, key: str = "consensus", key_added: str | None = None
) -> None:
    """Give a stored consensus another number of clusters, without repeating a base run.

    The consensus function, its parameters, the weights and the constraints stay as they were.

    Parameters
    ----------
    {adata}
    n_clusters
        The new number of clusters; for a co-clustering also ``(k, l)``.
    key
        The stored consensus.
    key_added
        The name to store under. By default the result is replaced.

    Returns
    -------
    Nothing. Sets the same slots as `consensus`.

    Examples
    --------
    >>> adata = cq.datasets.blobs(n_clusters=4)
    >>> cq.tl.consensus_cluster(adata)
    >>> cq.tl.recut(adata, 2, key_added="coarse")
    >>> adata.obs["coarse"].nunique()
    2
    """
    key = _slots.find_key(adata, key, "consensus")
    record = _slots.load(adata, key, _slots.ConsensusRecord)
    if record.axis == "var" and record.partner:
        raise InputError(f"{key!r} is one side of a co-clustering. Recut {record.partner!r}, with (k, l).")
    params = record.params
    given = params.get("method_params", {})
    if lost := [
        name for name, value in given.items() if isinstance(value, str) and value.startswith(_slots.PLACEHOLDER)
    ]:
        raise InputError(
            f"{some(lost)} could not be stored with {key!r}. Call `consensus` on {record.ensemble!r} instead."
        )
    function = find(ConsensusFunction, record.recipe["consensus"]["method"])
    combiner = _engine.Combiner(function, given, params.get("weights"), params.get("min_cluster_size"))
    stored = _slots.read_ensemble(adata, key, None if record.partner else record.axis).as_in(adata, key)
    seed = params.get("rng", 0)
    constraints = _slots.stored_constraints(adata, key)
    added = _slots.Key.of(key_added, key)
    combine_and_store(adata, added, stored, combiner, n_clusters, constraints, 0 if isinstance(seed, str) else seed)
