"""The flags of a command line, such as `python train.py --lr 0.1 --amp seed=3`."""

from __future__ import annotations

import re
from typing import Any

from logbridge._parsing.printed.values import typed

_FLAG = r"--([A-Za-z][\w.-]{0,99})(?:=(.*))?"
_OVERRIDE = r"\+{0,2}([A-Za-z_][\w./@-]{0,99})=(.*)"
_PROGRAM = (
    r"(?i)\.py['\"]?,?\s|\b(?:python[\d.]*|torchrun|deepspeed|accelerate)\s"
    r"|^\W{0,3}(?:[\w -]{0,20})(?:command ?(?:line)?|cmd|arg\w*)\s?[:=]\s|^\s*(?=--[a-z])"
    r"|^\s*\S*/\S+ (?=--[a-z])"
)
_WORD = r"""(?:[^\s'"]|'[^']{0,2000}'|"[^"]{0,2000}")+"""
_END_OF_COMMAND = r"\d?[<>|;&].*|#.*"


def command_settings(line: str) -> dict[str, Any]:
    """Nothing, unless the line is a command. Prose that mentions a flag is none."""
    program = re.search(_PROGRAM, line[:2000]) if "--" in line or "=" in line else None
    if not program or re.match(r"\s*usage", line):
        return {}
    rest = line[program.end() :]
    if rest.rstrip().endswith("']"):
        rest = rest.replace("', '", "' '").strip("[] ")
    found: dict[str, list[str]] = {}
    values: list[str] | None = None
    strays = 0
    for word in re.findall(_WORD, rest):
        word = word[1:-1] if word[0] == word[-1] in "'\"" else word
        if re.fullmatch(_END_OF_COMMAND, word):
            break
        if given := re.fullmatch(_FLAG, word) or re.fullmatch(_OVERRIDE, word):
            found[given[1]] = [] if given[2] is None else [given[2]]
            values = found[given[1]] if given[2] is None else None
        elif values is None or word.endswith(".py") or re.match(r"-[A-Za-z]", word):
            values, strays = None, strays + 1
        else:
            values.append(word)
    if strays > len(found) + 3 or not ("--" in rest or ".py" in line):
        return {}
    return {
        key: [typed(text) for text in texts] if texts[1:] else typed(texts[0]) if texts else True
        for key, texts in found.items()
    }


def override(text: str) -> dict[str, Any]:
    """One of Hydra's, as `+model.depth=3`. One that deletes a key gives nothing."""
    given = re.fullmatch(_OVERRIDE, text, re.DOTALL)
    return {given[1]: typed(given[2])} if given else {}
