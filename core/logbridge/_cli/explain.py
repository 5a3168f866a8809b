"""Shows the lines behind a run's curves, and some with numbers that gave nothing."""

from __future__ import annotations

import re

import numpy as np

from logbridge._cli.terminal import say
from logbridge._secrets import mask_text
from logbridge._shaping.draft import Log, all_series
from logbridge._source.source import Source

_NUMBER = re.compile(
    r"(?<![\w.])[-+]?(?:(?:\d{1,3}(?:,\d{3})+|\d+)(?:\.\d*)?|\.\d+)(?:[eE][-+]?\d+)?|[-+]?(?:nan|inf)",
    re.IGNORECASE,
)
_ESCAPES = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]")
_CONTEXT = 48
_UNUSED = 5


def explain(log: Log, encoding: str) -> None:
    place = log.input.places[0]
    metrics = [(draft, metric) for draft in log.drafts for metric in draft.report.metrics]
    if len(log.input.places) > 1 or place.is_folder or not any(m.line for _, m in metrics):
        say("  --explain shows lines of a single text log, and these values come from none")
        return
    wanted = {metric.line for _, metric in metrics}
    used = set(np.concatenate(log.used_lines).tolist())
    quoted: dict[int, str] = {}
    unused: dict[str, tuple[int, str, int]] = {}
    source = Source(place, encoding)
    for line in source.lines():
        if source.line in wanted:
            quoted[source.line] = _ESCAPES.sub("", line)
        elif source.line not in used and len(unused) < 10_000:
            text = _ESCAPES.sub("", line[-2000:]).rstrip("\r").rpartition("\r")[2].strip()[:200]
            if (shape := re.sub(r"\W+", " ", _NUMBER.sub("0", text))) and _NUMBER.search(text):
                number, first, count = unused.get(shape, (source.line, text, 0))
                unused[shape] = number, first, count + 1

    for draft, metric in metrics:
        value = all_series(draft.run)[metric.name].values[0]
        step = f"step {metric.first_step:,}, from {draft.report.steps_from}"
        say(f" = {value:.6g} at {step}", label=f"  {metric.name}")
        if metric.line in quoted:
            marked = _marked(quoted[metric.line], metric.key, value)
            say(f"    line {metric.line}: {mask_text(marked)}")
    if unused:
        say(label="  Lines with numbers that were not used, the most frequent kinds first:")
    for number, text, count in sorted(unused.values(), key=lambda kind: -kind[2])[:_UNUSED]:
        say(
            f"    line {number}: {mask_text(text)}" + f"  (and {count - 1:,} like it)" * (count > 1)
        )


def _marked(line: str, key: str, value: float) -> str:
    """The part of the line around the value, which is put between >> and <<."""
    spans = [
        match.span()
        for match in _NUMBER.finditer(
            line.replace(",", " ") if "," not in key and ": " not in line else line
        )
        if np.isclose(float(match[0].replace(",", "")), value, rtol=1e-7, atol=0, equal_nan=True)
    ]
    if not spans:
        return line.rpartition("\r")[2][: 3 * _CONTEXT]
    key_at = line.rfind(key.rpartition("/")[2], 0, spans[-1][0])
    start, end = next(span for span in spans if span[0] >= key_at)
    before, after = line[:start].rpartition("\r")[2], line[end:].partition("\r")[0]
    before = before if len(before) <= _CONTEXT else "..." + before[-_CONTEXT:]
    after = after if len(after) <= _CONTEXT else after[:_CONTEXT] + "..."
    return f"{before}>>{line[start:end]}<<{after}".expandtabs(1)
