"""What a call tells its user: errors, warnings and the log.

Bad input raises an error. A choice that the call made, and its result, are logged. A warning says that the result
lacks something that the user gave or asked for, or that the input looks damaged.
"""

import inspect
import logging
import sys
import warnings
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from difflib import get_close_matches
from itertools import takewhile
from traceback import walk_stack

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


class CoquorumWarning(UserWarning):
    """The result lacks something that was given or asked for, or the input looks damaged."""


def warn(message: str) -> None:
    """Raise a `CoquorumWarning` at the line of the user's code that made the call."""
    modules = (frame.f_globals.get("__name__", "") for frame, _ in walk_stack(inspect.currentframe()))
    depth = len(list(takewhile(lambda name: name.partition(".")[0] in {"coquorum", "coquorum_plugins"}, modules)))
    warnings.warn(message, CoquorumWarning, stacklevel=depth + 1)


class _DefaultHandler(logging.Handler):
    """Print to standard error, unless the program has set up logging itself."""

    def emit(self, record: logging.LogRecord) -> None:
        if log.handlers == [self] and not logging.root.handlers and sys.stderr is not None:
            print(record.getMessage(), file=sys.stderr)


#: The package's logger.
log = logging.getLogger("coquorum")
log.addHandler(_DefaultHandler())
log.setLevel(log.level or logging.INFO)  # the package loads lazily, so the user may have set a level already

_options: ContextVar[Mapping[str, str]] = ContextVar("options")


def argument(name: str, value: object = None) -> str:
    """Spell an argument for a message: as Python takes it or, on the command line, as its option."""
    if option := _options.get({}).get(name):
        return option if value is None or value is True else f"{option} {value}"
    return f"`{name}`" if value is None else f"{name}={value!r}"


@contextmanager
def arguments_as(options: Mapping[str, str]) -> Iterator[None]:
    """Let `argument` name these options, such as ``{"n_clusters": "-k"}``, in place of the arguments."""
    token = _options.set(options)
    try:
        yield
    finally:
        _options.reset(token)
