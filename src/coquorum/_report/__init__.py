"""The HTML report, and the wording that the command line shares with it."""

from ._methods import TRANSFORM_WORDS
from ._page import ensure_markers, report
from ._verdict import Verdict, sides

__all__ = ["TRANSFORM_WORDS", "Verdict", "ensure_markers", "report", "sides"]
