"""The error that bad input raises, and helpers that word it."""

from collections.abc import Iterable
from difflib import get_close_matches

_SHOWN = 5


class InputError(ValueError):
    """The data, a file or an argument cannot be used; the message names the cause."""


def some(names: Iterable[object], shown: int = _SHOWN) -> str:
    """List the first few of ``names`` for a message."""
    quoted = [repr(str(name)) for name in names]
    rest = f" and {len(quoted) - shown:,} more" if len(quoted) > shown else ""
    return ", ".join(quoted[:shown]) + rest


def unknown(what: str, name: object, valid: Iterable[object]) -> InputError:
    """Return the error for a ``name`` that is not among ``valid``, with the nearest valid names."""
    choices = [str(choice) for choice in valid]
    if near := get_close_matches(str(name), choices):
        hint = f"Did you mean {' or '.join(map(repr, near))}?"
    else:
        hint = f"Choose from {some(choices, 20)}." if choices else "There is none to choose from."
    return InputError(f"Unknown {what} {name!r}. {hint}")
