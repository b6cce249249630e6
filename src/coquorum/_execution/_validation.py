"""Score a partition with validators."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from typing import Any

import numpy as np

from coquorum.core import Array, InputError, Items, argument, by_size, log
from coquorum.plugin import Validator, checked_score

#: Past this many items, validators that look at all pairs get a seeded sample of this size.
MAX_VALIDATED_PAIRWISE = 25_000


@dataclass(frozen=True)
class Evidence:
    """A partition, and what it can be held against."""

    labels: Array
    data: Callable[[], Items | None]
    #: The further fixtures that there are, such as ``truth`` and ``ensemble``.
    fixtures: Mapping[str, Any] = field(default_factory=dict)

    def suffices(self, validator: Validator) -> bool:
        """Tell whether there is all that ``validator`` needs."""
        if set(validator.needed) - {"rng", "items", *self.fixtures}:
            return False
        return "items" not in validator.needed or self._suits(validator)

    def score(self, validators: Sequence[tuple[Validator, Mapping[str, Any]]], seed: int) -> dict[str, float]:
        """Apply each validator, with its parameters."""
        sample = self
        if len(self.labels) > MAX_VALIDATED_PAIRWISE and (names := [v.name for v, _ in validators if v.pairwise]):
            log.info("Estimating %s on a sample of %s items.", ", ".join(names), f"{MAX_VALIDATED_PAIRWISE:,}")
            rows = np.random.default_rng(seed).choice(len(self.labels), MAX_VALIDATED_PAIRWISE, replace=False)
            sample = self._subset(np.sort(rows))
        return {v.name: (sample if v.pairwise else self)._apply(v, params, seed) for v, params in validators}

    def _suits(self, validator: Validator) -> bool:
        return (items := self.data()) is not None and items.geometry in validator.geometries

    def _apply(self, validator: Validator, params: Mapping[str, Any], seed: int) -> float:
        items = self.data() if validator.wants("items") else None
        if items is not None and not self._suits(validator):
            raise InputError(
                f"{validator.name!r} does not work on {items.geometry} distances. Pass the data as {argument('use')}."
            )
        rng = np.random.default_rng(seed)
        score = validator.call(self.labels, params=params, rng=rng, items=items, **self.fixtures)
        return checked_score(validator, score)

    def _subset(self, rows: Array) -> "Evidence":
        fixtures = dict(self.fixtures)
        if "ensemble" in fixtures:
            fixtures["ensemble"] = fixtures["ensemble"].subset(rows)
        if "truth" in fixtures:
            fixtures["truth"] = fixtures["truth"][rows]

        @cache
        def data() -> Items | None:
            items = self.data()
            return None if items is None else items.subset(rows)

        return Evidence(by_size(self.labels[rows]), data, fixtures)
