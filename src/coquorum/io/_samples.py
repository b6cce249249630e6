"""Tell the values of a plain table from the other numbers beside them."""

import re
from collections import Counter, defaultdict

import numpy as np
import pandas as pd

from coquorum.core import Array, InputError, argument, some

from ._headings import TOTAL, is_statistic, measured
from ._matrix import Matrix

# Columns are compared on this many rows, so that comparing costs little beside parsing.
_MAX_ROWS = 200
# A column is on another scale if it is this many times the typical column, and this many times the next below it.
_MIN_RATIO, _MIN_GAP = 20, 10
# More columns of that size are the tail of a distribution, as the most abundant genes are.
_MAX_UNLIKE = 10
# Over enough genes, samples correlate with their mean above the first number, and a stranger below the second.
_MIN_ROWS, _MIN_ALIKE, _MAX_ALIKE = 20, 0.8, 0.5


def other_measures(headings: dict[int, str]) -> set[int]:
    """Return the columns that hold statistics or a measure that is not to be read; ask if that is in doubt."""
    if not measured(" ".join(headings.values())).measure:  # One search of all is faster, for thousands of cells.
        return set()
    statistics = {i for i, heading in headings.items() if is_statistic(heading)}
    if len(headings) - len(statistics) < 2:  # A table of nothing but fold changes is data.
        statistics = set()
    parts = {i: measured(heading) for i, heading in headings.items() if i not in statistics}
    # Of MaxQuant's measures, this is the one that is normalised across samples.
    if lfq := {i for i, part in parts.items() if part.sample and part.measure in {"lfq intensity", "maxlfq intensity"}}:
        return headings.keys() - lfq
    measures: dict[str, dict[str, int]] = defaultdict(dict)
    for i, part in parts.items():
        measures[part.sample].setdefault(part.measure, i)
    bare = [headings[i] for measure, i in measures.pop("", {}).items() if measure]
    if len(bare) > max(1, len(measures)):
        raise InputError(
            f"it is the file of one sample, with the measures {some(bare)}. "
            f"Join the samples into one table, or read a single column with {argument('columns', bare[-1])}."
        )
    if repeated := next((found for found in measures.values() if len(found) > 1), None):
        raise several_measures([headings[i] for i in repeated.values()])
    # Beside "Intensity A" and "Intensity B", "Intensity" is their sum.
    of_samples = Counter(measure for found in measures.values() for measure in found)
    return statistics | {
        i for i, part in parts.items() if part.measure and not part.sample and of_samples[part.measure]
    }


def several_measures(headings: list[str]) -> InputError:
    return InputError(
        f"it has several measures of each sample, such as {some(headings)}. "
        f"Choose one with {argument('columns')}, in which * stands for the sample's name."
    )


def totals(matrix: Matrix) -> set[str]:
    """Return the columns that are headed as totals and are; a sample of total RNA is not."""
    headed = {name: matrix.values[:, j] for j, name in enumerate(matrix.column_names) if TOTAL.fullmatch(name)}
    return {name for name, sums in headed.items() if np.allclose(2 * sums, np.nansum(matrix.values, axis=1), rtol=0.01)}


def refuse_unlike(matrix: Matrix, *, genes_in_rows: bool) -> None:
    """Ask about columns that are plainly unlike the others."""
    n_rows, n_columns = matrix.values.shape
    if n_rows < 2 or n_columns < 3:
        return
    values = matrix.values[:: -(-n_rows // _MAX_ROWS)]
    values = np.where(np.isfinite(values), values, 0)
    unlike = _on_a_larger_scale(np.abs(values)) or (_strangers(values, matrix.column_names) if genes_in_rows else [])
    if unlike:
        names = [matrix.column_names[j] for j in unlike]
        raise InputError(
            f"the numbers under {some(names, _MAX_UNLIKE)} are unlike those of the other "
            f"{'samples' if genes_in_rows else 'genes'}. Name what is annotation with {argument('metadata')}, "
            f"or the columns to read with {argument('columns')}; '*' reads all."
        )


def _on_a_larger_scale(sizes: Array) -> list[int]:
    means = sizes.mean(axis=0)
    large = np.flatnonzero(means > _MIN_RATIO * max(np.median(means), 1))
    if len(large) > _MAX_UNLIKE:
        return []
    for j in sorted(large, key=means.__getitem__):
        # By its median, since a single huge count does not set a sample apart.
        if np.median(sizes[:, j]) > _MIN_GAP * means[means < means[j]].max():
            return np.flatnonzero(means >= means[j]).tolist()
    return []


def _strangers(values: Array, names: list[str]) -> list[int]:
    """Find the few columns that are not numbered as the samples are, and whose values do not follow theirs."""
    numbered = np.array([bool(re.search(r"\d", name)) for name in names])
    if numbered.all() or numbered.mean() <= 0.5 or len(values) < _MIN_ROWS:
        return []
    ranks = pd.DataFrame(values).rank()
    with np.errstate(invalid="ignore", divide="ignore"):  # A constant column has no correlation.
        alike = ranks.corrwith(ranks.loc[:, numbered].mean(axis=1)).to_numpy()
    if not (alike[numbered] > _MIN_ALIKE).all():
        return []
    return np.flatnonzero(~numbered & (alike < _MAX_ALIKE)).tolist()
