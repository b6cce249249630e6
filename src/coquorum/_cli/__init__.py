"""The command line. Only click is imported before a command starts, so that ``--help`` answers at once."""

from ._commands import main

__all__ = ["main"]
