"""Turn parameters and tables into what both h5ad and zarr keep, under every supported anndata."""

from collections.abc import Mapping
from numbers import Integral, Real
from typing import Any

import numpy as np
import pandas as pd

#: Starts the text that stands in for a value which cannot be stored.
PLACEHOLDER = "<"
_LONGEST_LIST = 1_000


def storable(value: Any) -> Any:
    """Return ``value`` as numbers, strings, arrays and dicts; a placeholder for what cannot be."""
    if isinstance(value, Mapping):
        return {_key(key): storable(item) for key, item in value.items() if item is not None}
    if isinstance(value, pd.DataFrame):
        return storable_table(value)
    if isinstance(value, bool | np.bool_):
        return bool(value)
    if isinstance(value, Integral):
        return int(value) if abs(int(value)) < 2**63 else str(value)
    if isinstance(value, Real):
        return float(value)
    if isinstance(value, str):
        return value
    if isinstance(value, np.ndarray) and value.dtype.kind in "iufb":
        return value
    if isinstance(value, list | tuple | range | np.ndarray) and len(value) <= _LONGEST_LIST:
        items = [storable(item) for item in value]
        return np.array(items) if all(isinstance(item, Real) for item in items) else [str(item) for item in items]
    return f"{PLACEHOLDER}{getattr(value, '__name__', type(value).__name__)}>"


def storable_table(table: pd.DataFrame) -> pd.DataFrame:
    """Return ``table`` with a plain index, and with all that is not a number as categories."""
    columns = {_key(name): _column(table[name]) for name in table}
    return pd.DataFrame(columns, index=np.arange(len(table)))


def categorical(codes: Any, categories: Any) -> pd.Categorical:
    """Return a categorical of strings."""
    return pd.Categorical.from_codes(codes, pd.Index([str(category) for category in categories], dtype=object))


def _column(values: pd.Series) -> Any:
    if values.dtype.kind in "iufb":
        return values.to_numpy()
    if not isinstance(values.dtype, pd.CategoricalDtype):
        values = values.map(lambda value: value if isinstance(value, str) else str(storable(value)), na_action="ignore")
    return categorical(*pd.factorize(values))


def _key(key: Any) -> str:
    return (key if isinstance(key, str) else str(storable(key))).replace("/", "_")
