"""Make a set of output files appear whole or not at all."""

import os
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from os import PathLike
from pathlib import Path
from tempfile import TemporaryDirectory

from coquorum.core import InputError, argument, some


@contextmanager
def staged(folder: str | PathLike[str], names: Iterable[str] = (), *, force: bool = False) -> Iterator[Path]:
    """Collect output files in a scratch folder, and move them into ``folder`` once all are written.

    After an error, a full disk or Ctrl-C, ``folder`` is as it was before.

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
        # Inside the destination, since a rename is atomic only within one file system.
        with _created(folder), TemporaryDirectory(prefix=".coquorum-", dir=folder) as scratch:
            new, old = Path(scratch, "new"), Path(scratch, "old")
            new.mkdir()
            old.mkdir()
            yield new
            _flush(new)
            members |= {path.name for path in new.iterdir()}
            _refuse_existing(folder, members, force=force)
            aside = [(folder / name, old / name) for name in members]
            _move_all(aside + [(new / name, folder / name) for name in members])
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
def _created(folder: Path) -> Iterator[None]:
    """Create a folder and its parents, and remove them again after a failure."""
    missing = [path for path in (folder, *folder.parents) if not path.exists()]
    try:
        folder.mkdir(parents=True, exist_ok=True)
        yield
    except BaseException:
        for path in missing:
            with suppress(OSError):
                path.rmdir()
        raise


def _flush(folder: Path) -> None:
    """Force the files to disk: a network file system may report a lack of space only now."""
    for path in filter(Path.is_file, folder.rglob("*")):
        with path.open("r+b") as file:
            os.fsync(file.fileno())


def _move_all(moves: list[tuple[Path, Path]]) -> None:
    with ExitStack() as undo:
        for source, target in moves:
            if os.path.lexists(source):
                # Registered first, so that no interrupt can fall between a move and its record.
                undo.callback(_move_back, source, target)
                source.rename(target)
        undo.pop_all()


def _move_back(source: Path, target: Path) -> None:
    if not os.path.lexists(source):
        target.rename(source)
