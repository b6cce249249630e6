"""Make a set of output files appear whole or not at all."""

import os
import shutil
import signal
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from os import PathLike
from pathlib import Path
from threading import current_thread, main_thread
from uuid import uuid4

from coquorum.core import InputError, argument, some

_TERMINATING = [getattr(signal, name) for name in ("SIGTERM", "SIGHUP") if hasattr(signal, name)]  # Windows has one.


@contextmanager
def staged(folder: str | PathLike[str], names: Iterable[str] = (), *, force: bool = False) -> Iterator[Path]:
    """Collect output files in a scratch folder, and move them into ``folder`` once all are written.

    After an error, a full disk, Ctrl-C, SIGTERM or SIGHUP, ``folder`` is as it was before.

    Parameters
    ----------
    folder
        Where the files belong. It is created if need be, and its other files are left alone.
    names
        The files that make up the set. If one of them exists, the block is refused before it does any work.
    force
        Replace the files that exist. An old file among ``names`` is removed even if no new one is written.

    Yields
    ------
    The scratch folder to write into.

    Examples
    --------
    >>> folder = getfixture("tmp_path") / "out"
    >>> with cq.io.staged(folder, ["notes.txt"]) as scratch:
    ...     _ = (scratch / "notes.txt").write_text("done")
    >>> [path.name for path in folder.iterdir()]
    ['notes.txt']
    """
    folder, members = Path(folder), set(names)
    try:
        _refuse_existing(folder, members, force=force)
        with _scratch(folder) as (new, move_in):
            yield new
            _flush(new)
            members |= {path.name for path in new.iterdir()}
            _refuse_existing(folder, members, force=force)
            move_in(members)
    except (OSError, RuntimeError) as error:
        # On a full disk h5py fails again as it closes its file, which hides the first error.
        if (cause := _os_error(error)) is None:
            raise
        reason = os.strerror(cause.errno) if cause.errno else " ".join(str(cause).split())
        raise InputError(f"Cannot write to {folder}: {reason}.") from error


def _os_error(error: BaseException | None) -> OSError | None:
    return error if error is None or isinstance(error, OSError) else _os_error(error.__context__)


def _refuse_existing(folder: Path, names: set[str], *, force: bool) -> None:
    if folder.exists() and not folder.is_dir():
        raise InputError(f"Cannot write to {folder}: it is a file, not a folder.")
    if not force and (found := sorted(name for name in names if os.path.lexists(folder / name))):
        raise InputError(
            f"{folder} already holds {some(found)}. Write elsewhere, or overwrite with {argument('force', True)}."
        )


@contextmanager
def _scratch(folder: Path) -> Iterator[tuple[Path, Callable[[set[str]], None]]]:
    """Yield an empty folder, and a function that moves files from it into ``folder``. All else is undone at the end."""
    # Inside the destination, since a rename is atomic only within one file system.
    hidden = folder / f".coquorum-{uuid4().hex}"
    new, old = hidden / "new", hidden / "old"
    created = [path for path in (folder, *folder.parents) if not path.exists()]
    moves: list[tuple[Path, Path]] = []

    def move_in(names: set[str]) -> None:
        planned = [(folder / name, old / name) for name in names] + [(new / name, folder / name) for name in names]
        for source, target in planned:
            if os.path.lexists(source):
                moves.append((source, target))  # First, so that no interrupt can fall between a move and its record.
                source.rename(target)
        moves.clear()
        created.clear()

    def clean_up() -> None:  # A signal may start this again while it runs.
        for source, target in reversed(moves):
            if not os.path.lexists(source):
                target.rename(source)
        moves.clear()
        shutil.rmtree(hidden, ignore_errors=True)
        for path in created:
            with suppress(OSError):
                path.rmdir()

    with _at_exit(clean_up):
        new.mkdir(parents=True)
        old.mkdir()
        yield new, move_in


@contextmanager
def _at_exit(clean_up: Callable[[], None]) -> Iterator[None]:
    """Clean up after the block, also if a signal ends the process, which runs no ``finally``."""

    def terminate(number: int, _: object) -> None:
        if os.getpid() == owner:  # A forked worker inherits the handler.
            clean_up()
        signal.signal(number, signal.SIG_DFL)
        signal.raise_signal(number)
        os._exit(128 + number)  # The first process of a container outlives the signal.

    owner = os.getpid()
    with ExitStack() as stack:
        for number in _TERMINATING:
            # A signal that the program handles, or ignores as under nohup, is left to it.
            if current_thread() is main_thread() and signal.getsignal(number) == signal.SIG_DFL:
                stack.callback(signal.signal, number, signal.signal(number, terminate))
        stack.callback(clean_up)
        yield


def _flush(folder: Path) -> None:
    """Force the files to disk: a network file system may report a lack of space only now."""
    for path in filter(Path.is_file, folder.rglob("*")):
        with path.open("r+b") as file:
            os.fsync(file.fileno())
