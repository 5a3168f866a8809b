"""A report as the short table that Jupyter shows."""

from __future__ import annotations

from collections.abc import Sequence
from html import escape

_MOST_ROWS = 20


def html_table(heading: Sequence[str], rows: Sequence[Sequence[str]], lines: Sequence[str]) -> str:
    """All cells are text, whatever a log put in them."""

    def row(cells: Sequence[str], tag: str) -> str:
        return "<tr>" + "".join(f"<{tag}>{escape(cell)}</{tag}>" for cell in cells) + "</tr>"

    shown = "".join(row(cells, "td") for cells in rows[:_MOST_ROWS])
    more = [f"and {len(rows) - _MOST_ROWS:,} more runs"] * (len(rows) > _MOST_ROWS)
    below = [*more, *lines[:_MOST_ROWS], *["..."] * (len(lines) > _MOST_ROWS)]
    table = f"<table><thead>{row(heading, 'th')}</thead><tbody>{shown}</tbody></table>"
    text = "".join(f"<pre>{escape(line)}</pre>" for line in below)
    # Else MathJax would typeset what stands between two dollar signs.
    return f'<div class="tex2jax_ignore mathjax_ignore">{table if rows else ""}{text}</div>'
