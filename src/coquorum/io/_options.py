"""What the user said about a table."""

from dataclasses import dataclass
from fnmatch import fnmatchcase

from coquorum.core import unknown

from ._columns import free_key


@dataclass(frozen=True)
class Options:
    """The arguments of `read` that bear on tables."""

    genes_in_rows: bool
    columns: tuple[str, ...]
    metadata: frozenset[str]
    decimal: str | None

    def is_metadata(self, name: str) -> bool:
        """Tell whether the user named this column or row, as the file or as the result spells it."""
        return bool(self.metadata and name) and not self.metadata.isdisjoint({name, free_key(name)})

    def left_out(self, header: list[str]) -> set[int]:
        """Return the columns that, by the user's word, hold no values."""
        named = {i for i, heading in enumerate(header) if self.is_metadata(heading)}
        if not self.columns:
            return named
        headings = set(header)
        wanted = headings.intersection(self.columns)
        for pattern in (pattern for pattern in self.columns if pattern not in headings):
            if not (matches := {heading for heading in header if fnmatchcase(heading, pattern)}):
                raise unknown("column", pattern, header)
            wanted |= matches
        return named | {i for i, heading in enumerate(header) if heading not in wanted}
