"""Names the runs of one console log after the headings above them: `Fold 2/5`, `Training ViT`."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace

from logbridge import _vocabulary as words
from logbridge._parsing.text.pairs import pairs
from logbridge._records.settings import Setting, as_setting
from logbridge._runs.draft import Draft

Lines = Sequence[tuple[int, str]]

_LINES_ABOVE = 6
_LONGEST = 100
_MOST_KEYS = 3


def name_after_headings(heads: Mapping[Draft, Lines]) -> None:
    """`heads` has the lines between each run's first point and the last point before it."""
    if len(heads) < 2 or any(draft.own_label for draft in heads):
        return
    above = [[e for e in lines if e[1].strip()][-_LINES_ABOVE:] for lines in heads.values()]
    above = [[entry for entry in lines if len(entry[1]) <= _LONGEST] for lines in above]
    if labels := _by_numbers(above):
        for draft, own in zip(heads, labels, strict=True):
            draft.own_label = "/".join(f"{key}={each.value}" for key, each in own.items())
            draft.printed = {
                k: v for k, v in draft.printed.items() if words.plain(k) not in own
            } | own
    elif names := _by_word(above):
        for draft, name in zip(heads, names, strict=True):
            draft.own_label = name
            _drop_from_closing_figures(draft, name)


def _by_numbers(above: list[list[tuple[int, str]]]) -> list[dict[str, Setting]]:
    """A value holds until another heading changes it, as that of an outer loop does."""
    labels: list[dict[str, Setting]] = []
    is_a_loop = False
    for lines in above:
        labels.append(dict(labels[-1]) if labels else {})
        for number, text in lines:
            found = pairs(text)
            for pair in found if not any(words.is_result(each.key) for each in found) else ():
                key = words.plain(re.sub(words.BEFORE_A_SETTING, "", pair.key))
                key = key.rpartition("_")[2] if words.names_a_run(key) else key
                if (words.names_a_run(key) or words.is_hyperparameter(key)) and not words.is_length(
                    key
                ):
                    value = as_setting(pair.value)
                    labels[-1][key] = Setting(value, f"printed at line {number}")
                    # A launch prints its settings too, but not as a heading.
                    is_a_loop |= bool(re.match(r"\W*[-#=*]{2}", text)) or key in ("fold", "trial")
    keys = [key for key in labels[0] if len({each[key].value for each in labels}) > 1]
    distinct = {tuple(each[key].value for key in keys) for each in labels}
    if not is_a_loop or len(distinct) < len(labels) or len(keys) > _MOST_KEYS:
        return []
    return [{key: each[key] for key in keys} for each in labels]


def _by_word(above: list[list[tuple[int, str]]]) -> list[str]:
    """Each run has a heading that is the same but for one word."""
    found: list[dict[tuple[str, ...], str]] = []
    for lines in above:
        found.append({})
        for _, text in lines:
            parts = re.findall(r"[^\W_][\w+-]*(?:\.\w+)*", text)
            says_so = re.search(r"(?i)\b(?:train(?:ing)?|model|method)\b", text) and "/" not in text
            for at, word in enumerate(parts if says_so and len(parts) <= _LINES_ABOVE else ()):
                if word[0].isalpha() and not words.split_word(word):
                    found[-1][(*parts[:at], "", *parts[at + 1 :])] = word
    for heading in found[0]:
        names = [each.get(heading, "") for each in found]
        if all(names) and len(set(names)) == len(names):
            return names
    return []


def _drop_from_closing_figures(draft: Draft, name: str) -> None:
    """`ViT test accuracy` is the run's `test/accuracy`."""
    new = {old: re.sub(rf"(?<![^\s/]){re.escape(name)} ", "", old) for old in draft.run.summary}
    if len({*new.values(), *draft.run.metrics}) == len(new) + len(draft.run.metrics):
        draft.run = replace(draft.run, summary={new[k]: v for k, v in draft.run.summary.items()})
        draft.rows = {new.get(key, key): rows for key, rows in draft.rows.items()}
        for metric in draft.report.metrics:
            metric.name = new.get(metric.name, metric.name)
