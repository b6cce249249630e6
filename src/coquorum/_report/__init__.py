"""The HTML report, and the parts that the command line shares with it."""

from ._annotations import check_annotations, ensure_markers
from ._methods import TRANSFORM_WORDS
from ._page import report
from ._verdict import Verdict, kinds_of

__all__ = ["TRANSFORM_WORDS", "Verdict", "check_annotations", "ensure_markers", "kinds_of", "report"]
