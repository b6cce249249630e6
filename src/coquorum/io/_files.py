"""Open files that may be gzipped, and word what goes wrong with them."""

import gzip
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from io import BufferedReader, BytesIO, TextIOWrapper
from pathlib import Path

import chardet

from coquorum.core import InputError

_ENCODINGS = ("ascii", "utf-8", "utf-8-sig", "utf-16", "cp1252")
_NOT_TEXT = "it is binary data, or text that is not UTF-8, UTF-16 or Windows-1252. Save it as UTF-8 or xlsx."


def suffix(path: Path) -> str:
    """Return the ending that names the format, whether or not the file is gzipped."""
    return Path(path.name.lower().removesuffix(".gz")).suffix


def is_gzipped(path: Path) -> bool:
    return path.suffix.lower() == ".gz"


def open_bytes(path: Path) -> gzip.GzipFile | BufferedReader:
    return gzip.open(path) if is_gzipped(path) else path.open("rb")


def read_lines(path: Path) -> list[str]:
    with open_bytes(path) as file:
        data = file.read()
    encoding = chardet.detect(data, include_encodings=_ENCODINGS, max_bytes=len(data) + 1)["encoding"]
    if encoding is None:
        raise InputError(_NOT_TEXT)
    with TextIOWrapper(BytesIO(data), encoding=encoding) as text:
        return [line.removesuffix("\n") for line in text]


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Turn what goes wrong inside into one line that names the file."""
    try:
        path.stat()  # A file that is absent is called so, before a library can call it damaged.
        yield
    except UnicodeDecodeError as error:
        raise InputError(f"Cannot read {path}: {_NOT_TEXT}") from error
    except (EOFError, zlib.error) as error:
        raise InputError(f"Cannot read {path}: the compressed data is cut short or damaged.") from error
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror or error}.") from error
    except InputError as error:
        raise InputError(f"Cannot read {path}: {error}") from error.__cause__


@contextmanager
def parsing(what: str) -> Iterator[None]:
    """Blame the file for a library's failure: on damaged input, these libraries raise errors of any type."""
    try:
        yield
    except (InputError, MemoryError, ImportError, Warning):
        raise
    except Exception as error:
        cause = " ".join(str(error).split())
        raise InputError(f"it is cut short, damaged or not {what} ({cause}).") from error
