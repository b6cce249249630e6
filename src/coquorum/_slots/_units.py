"""Bring new samples into the units of a reference, or refuse them: they would be placed confidently and at random."""

import numpy as np
import pandas as pd

from coquorum._engine import Scaling, choose_transform, entries, looks_logged
from coquorum.core import InputError, Matrix, dense

_LOOKS_RAW = "The query is in other units than the reference: it looks raw. Prepare both alike."
_LOOKS_PREPARED = "The query is in other units than the reference: it looks logged or scaled, and that is raw."


def scaled_alike(reference: Matrix, genes: pd.DataFrame, query: Matrix, query_genes: pd.DataFrame) -> Matrix:
    """If scanpy's `scale` made the reference, scale the query by its ``genes``, undoing a scaling of its own."""
    if not _is_scaled(reference, genes):
        return query
    if _is_scaled(query, query_genes):
        values = dense(query) * query_genes["std"].to_numpy() + query_genes["mean"].to_numpy()
    elif _has_negatives(query):  # scaled in a way that cannot be undone
        return query
    elif choose_transform(query) != "none":
        raise InputError(_LOOKS_RAW)
    else:
        values = dense(query)
    return np.minimum((values - genes["mean"].to_numpy()) / genes["std"].replace(0, 1).to_numpy(), _largest(reference))


def check_units(reference: Matrix, query: Matrix, transform: Scaling) -> None:
    """Refuse raw values against logarithms, either way round. ``transform`` is the reference's."""
    if transform.name in {"counts", "log"}:
        if looks_logged(query, _largest(reference)) or (transform.name == "counts" and _has_negatives(query)):
            raise InputError(_LOOKS_PREPARED)
    elif choose_transform(reference) == "none" != choose_transform(query) and _largest(query) > 5 * _largest(reference):
        raise InputError(_LOOKS_RAW)


def _is_scaled(x: Matrix, genes: pd.DataFrame) -> bool:
    return {"mean", "std"} <= set(genes) and _has_negatives(x)  # scanpy's `scale` leaves these two columns


def _largest(x: Matrix) -> float:
    return float(np.nanmax(entries(x), initial=0))


def _has_negatives(x: Matrix) -> bool:
    return bool((entries(x) < 0).any())
