"""What the review page is built on: logs beside their curves, and fixes that become rules."""

from logbridge._reviewing.log_text import Line, LogText
from logbridge._reviewing.pieces import Piece
from logbridge._reviewing.pointing import Meaning
from logbridge._reviewing.review import Review
from logbridge._reviewing.rule import Rule
from logbridge._reviewing.view import View

__all__ = ["Line", "LogText", "Meaning", "Piece", "Review", "Rule", "View"]
