"""Settings in a run's path: `lr=0.01,seed=0`, or what `--name-pattern` finds."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import Any

from logbridge import _vocabulary as words
from logbridge._name_pattern import NUMBER, compiled
from logbridge._parsing.printed.values import typed

_KEY = r"[A-Za-z][\w.-]*"
# What follows the last number is a date, an id or the like, as in Ray Tune's folders.
_LAST_NUMBER = rf"({NUMBER})(?:[_+ ]|-(?!\d)|\.[A-Za-z]|$)"


def assigned_in(name: str) -> dict[str, Any]:
    """Of one file or folder, as `lr=0.01,seed=0` or `run3_batch_size=32_opt=adam`."""
    # Some spell a decimal point so, to keep it out of a file's name.
    first, *rest = re.sub(r"(?<==0)[_,](?=0\d+(?![\d-]))", ".", name).split("=")
    key, found = _first_key(first), {}
    for position, piece in enumerate(rest, 1):
        is_last = position == len(rest)
        value, following = (_last_value(piece), "") if is_last else _value_and_key(piece)
        # Ray Tune rounds to four decimals, which leaves nothing of a small learning rate.
        if value not in ("", "0.0000") and re.fullmatch(_KEY, key := key.lstrip("+")):
            found[key] = typed(value)
        key = following
    return found


def matched_by(pattern: str, segments: Sequence[str]) -> dict[str, Any] | None:
    """The match that begins nearest to the log, since the folders far above it are not its own."""
    regex, keys = compiled(pattern)
    for start in reversed(range(len(segments))):
        if match := regex.search("/".join(segments[start:])):
            return dict(zip(keys, map(typed, match.groups()), strict=True))
    return None


def _first_key(text: str) -> str:
    """`lr` for `train_4f2a_00000_0_lr`: no word of a key is a number or an id."""
    text = re.split(r"[,;& (\[]|__|--", text)[-1]
    return re.sub(r"^(?:.*[_-])?(?:\d[^_-]*|[^_-]{2,}\d)[_-](?=[A-Za-z])", "", text)


def _last_value(text: str) -> str:
    text = text if text.startswith(("[", "(")) else re.split(r"[,;&)\]]|__", text)[0]
    number = re.match(_LAST_NUMBER, text)
    return number[1] if number else re.sub(r"_\d{4}-\d\d-\d\d_[\d-]{8}$", "", text)


def _value_and_key(text: str) -> tuple[str, str]:
    """Parts what stands between two equals signs."""
    if plain := re.fullmatch(r"(.*)(?:[,;& ]|__|--)([^,;& ]+)", text):
        return plain[1].rstrip(",;"), plain[2]
    cuts = [cut.start() for cut in re.finditer(r"[_-](?=[A-Za-z])", text)]
    if not cuts:
        return "", ""
    # In `tiny_imagenet_lr`, only knowing the key tells where it begins.
    known = (cut for cut in cuts if words.is_usual_setting(text[cut + 1 :]))
    cut = cuts[0] if re.fullmatch(NUMBER, text[: cuts[0]]) else next(known, cuts[0])
    return text[:cut], text[cut + 1 :]
