"""The syntax of `--name-pattern`: `lr{lr}_bs{batch_size}`, where `{}` skips any text."""

from __future__ import annotations

import re
from functools import lru_cache
from string import Formatter

from logbridge._errors import UsageError

NUMBER = r"-?(?:\d{1,40}(?:\.\d{1,60})?|\.\d{1,60})(?:[eE][-+]?\d{1,3})?(?!\.?\d|[eE][-+]?\d)"
_MOST_FIELDS = 16


@lru_cache(maxsize=64)
def compiled(pattern: str) -> tuple[re.Pattern[str], list[str]]:
    """An expression, and the key of each of its groups. A field is a number, or else text."""

    def refuse(why: str) -> UsageError:
        return UsageError(f"--name-pattern {pattern!r} {why}")

    try:
        # A format that was copied from the script's f-string, as in {lr:.0e}, is ignored.
        parts = [(text, key) for text, key, _, _ in Formatter().parse(pattern.removeprefix("{}"))]
    except ValueError:
        raise refuse("has a lone brace; write {{ or }} for the character itself") from None
    keys = [key.strip() for _, key in parts if key]
    if not keys:
        raise refuse("has no field; write it like 'lr{lr}_bs{batch_size}'")
    if len(set(keys)) < len(keys) or len(parts) > _MOST_FIELDS:
        raise refuse(f"has a field twice, or more than {_MOST_FIELDS}")
    # `lr{lr}` must not match in `clr5`.
    regex = "" if re.match(r"\W|_", pattern.removeprefix("{}").lstrip("{")) else r"(?<![A-Za-z])"
    for position, (text, key) in enumerate(parts):
        regex += re.escape(text)
        following = parts[position + 1][0] if parts[position + 1 :] else None
        if following == "":
            raise refuse("has two fields with nothing between them")
        # Text ends where what follows first stands, so that there is only one way to match.
        end = re.escape(following) if following else "[_,]"
        if key:
            whole = "" if following else r"(?![A-Za-z])"
            regex += rf"({NUMBER}{whole}|(?!{NUMBER}{end})[^\W_](?:(?!{end})[^/])*)"
        elif key == "":
            regex += rf"(?:(?!{end}).)*"
    return re.compile(regex), keys
