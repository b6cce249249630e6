"""Show a user's mistakes, warnings and Ctrl-C as one line each."""

import logging
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import click

# The library's messages name its arguments; here, the user has options.
_OPTIONS = {
    "n_clusters": "-k",
    "key_added": "--key",
    "mask": "--top-genes",
    "feature_fraction": "--feature-fraction",
    "join_on": "--join-on",
    **{name: f"--{name}" for name in ("use", "metric", "methods", "transform", "soft", "force")},
    **{name: f"--{name}" for name in ("samples", "columns", "metadata", "decimal", "sheet")},
}


class PlainGroup(click.Group):
    """A group of commands that prints no usage block and no traceback for a mistake."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        """Read the options that come before the command."""
        with _one_line_errors():
            return super().parse_args(ctx, args)

    def invoke(self, ctx: click.Context) -> Any:
        """Run the command."""
        with _one_line_errors():
            return super().invoke(ctx)


class _Failure(click.ClickException):
    def __init__(self, message: str, exit_code: int) -> None:
        super().__init__(_one_line(message))
        self.exit_code = exit_code  # type: ignore[misc]


class _Printer(logging.Handler):
    """Print each line of the log and each warning once, though the data is read several times."""

    def __init__(self) -> None:
        super().__init__()
        self._shown: set[str] = set()

    def emit(self, record: logging.LogRecord) -> None:
        self._print(record.getMessage(), err=False)

    def warn(self, message: object, *_: Any, **__: Any) -> None:
        self._print(f"Warning: {message}", err=True)

    def _print(self, message: str, err: bool) -> None:
        if (line := _one_line(message)) not in self._shown:
            self._shown.add(line)
            click.echo(line, err=err)


@contextmanager
def _one_line_errors() -> Iterator[None]:
    try:
        yield
    except (click.exceptions.Exit, click.exceptions.NoArgsIsHelpError, BrokenPipeError):
        raise
    except click.UsageError as error:
        raise _Failure(error.format_message(), error.exit_code) from None
    except KeyboardInterrupt:
        raise _Failure("Interrupted.", 130) from None
    except MemoryError:
        raise _Failure("Out of memory. Use fewer genes (--top-genes) or an embedding (--use).", 1) from None
    except Exception as error:
        from coquorum.core import InputError
        from coquorum.plugin import PluginError

        if not isinstance(error, InputError | PluginError):
            raise
        raise _Failure(str(error), 1) from None


@contextmanager
def library_messages() -> Iterator[None]:
    """Print the library's log and warnings, with options named in place of arguments."""
    from coquorum.core import arguments_as, log

    printer = _Printer()
    with warnings.catch_warnings(), arguments_as(_OPTIONS):
        warnings.showwarning = printer.warn
        # Reading has named the repeats already, and anndata would warn again at each copy.
        warnings.filterwarnings("ignore", ".*names are not unique")
        log.addHandler(printer)
        try:
            yield
        finally:
            log.removeHandler(printer)


def _one_line(message: str) -> str:
    return " ".join(message.split())
