"""Your own format: `-o pattern.line='it {step} | L={loss}'`, or `-o pattern.regex=...`.

Each field becomes a key, so the step is the field with a counter's usual name, or `--step-key`.
"""

import re
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from logbridge import Item, LogbridgeError, Source
from logbridge.syntax import ConsoleReader, console_lines, key_kind, quantity

_NUMBER = (
    r"(?<!\d)(?<!\d\.)[-+]?(?:(?:[1-9]\d{0,2}(?:,\d{3}){1,6}|\d{1,40})(?:\.\d{1,60}|\.(?=[,)\]]))??|\.\d{1,60})"
    r"(?:[eE][-+]?\d{1,3})?(?!\.?\d|[eE][-+]?\d)|[-+]?(?i:nan|inf)"
)
_TIME = r"\d[\d:./TZ+-]{0,40}(?: \d\d?:[\d:.,]{2,20})?"
_WORD = r"(?<![\w.+-])\w(?:[\w.@/+-]{0,78}\w)?(?![\w])"
_UNREAD = (
    r"(?<![\d.])(?:[-+]?\.?\d{1,60}(?:(?:[.,:-]|[eE][-+]?)\d{1,60}){0,9}\.?(?!\.?\d)"
    r"|[-+]?(?i:nan|inf))"
)
_SKIPS = 3


class _Pattern(NamedTuple):
    typed: str
    regex: re.Pattern[str]
    keys: dict[str, str]
    """For each group."""
    forms: dict[str, str] = {}
    """For the groups that are a `word` or a `count`."""


class Pattern(ConsoleReader):
    name = "pattern"
    priority = -1
    options = {
        "line": "text with {named} numbers, such as 'it {step} | L={loss}'; {} skips any text",
        "also": "as line, but what it matches is added to what is read anyway",
        "regex": "a regular expression with named groups; repeat either for more kinds of line",
    }

    adding_option = "also"

    def detect(self, source: Source) -> bool:
        is_asked_for = source.options.keys() - {self.adding_option}
        # A notebook's cells come here one by one.
        is_text = source.head_text and not source.name.endswith(".ipynb")
        patterns = _patterns(source) if is_asked_for and is_text else []
        if not patterns or source.named:
            return bool(patterns)
        # In a folder, the files that no pattern is for go to their own readers.
        return any(p.regex.search(line.text) for line in self.first_lines(source) for p in patterns)

    def read(self, source: Source) -> Iterator[Item]:
        patterns = _patterns(source)
        if not patterns:
            raise LogbridgeError("give a pattern, such as -o pattern.line='it {step} | L={loss}'")
        unused = dict.fromkeys(pattern.typed for pattern in patterns)
        owners: dict[str, str] = {}
        matches = Counter[str]()
        for line in console_lines(source, every_frame=_match_frames(patterns, source)):
            values: dict[str, float | str] = {}
            for typed, regex, keys, forms in patterns:
                if not (match := regex.search(line.text)):
                    continue
                unused.pop(typed, None)
                matches[typed] += 1
                found = {keys[group] for group, text in match.groupdict().items() if text}
                # `teacher 0.6, student 0.4` is two rows.
                if any(key in found for key, value in values.items() if isinstance(value, str)):
                    yield line.row(None, values)
                    values = {}
                for group, text in match.groupdict().items():
                    if forms.get(group) == "count":
                        values[keys[group]] = matches[typed]
                    elif text is not None:
                        value = None if ":" in text or group in forms else quantity(text)
                        values[keys[group]] = text if value is None else value
                        if "word" not in forms.values():
                            _warn_if_shared(keys[group], typed, owners, source)
            if values:
                yield line.row(None, values)
        is_added = source.options.keys() == {self.adding_option}
        if not is_added and len(unused) == len({pattern.typed for pattern in patterns}):
            raise LogbridgeError(
                f"no line matches the pattern {patterns[0].typed!r}. Colours and the prefixes of "
                "logging and launchers are taken off first, so leave them out of it"
            )
        for typed in unused:
            source.warn(f"no line matches the pattern {typed!r}")


def _match_frames(patterns: list[_Pattern], source: Source) -> bool:
    """Whether the lines wanted are ones that a carriage return overwrites, tqdm's aside."""
    frames = re.findall(r"\r([^\r\n]{1,500})(?=\r[^\n])", source.head_text)
    return any(p.regex.search(frame) for frame in frames if "%|" not in frame for p in patterns)


def _warn_if_shared(key: str, typed: str, owners: dict[str, str], source: Source) -> None:
    if owners.setdefault(key, typed) != typed and key_kind(key) in ("", "metric"):
        source.warn(f'two patterns write to the one curve "{key}"; to part them, rename one field')


def _patterns(source: Source) -> list[_Pattern]:
    found = [
        _from_line(typed, option)
        for option in ("line", "also")
        for typed in filter(None, source.options.get(option, "").splitlines())
    ]
    for typed in source.options.get("regex", "").splitlines():
        try:
            regex = re.compile(typed)
        except (re.error, RecursionError, OverflowError) as error:
            raise LogbridgeError(f"pattern.regex {typed!r} is not valid: {error}") from None
        if not regex.groupindex:
            raise LogbridgeError(f"pattern.regex {typed!r} names no group; write (?P<loss>\\S+)")
        found.append(_Pattern(typed, regex, {group: group for group in regex.groupindex}))
    return found


def _from_line(typed: str, option: str) -> _Pattern:
    def refuse(why: str) -> LogbridgeError:
        return LogbridgeError(f"pattern.{option} {typed!r} {why}")

    keys: dict[str, str] = {}
    forms: dict[str, str] = {}
    parts: list[str] = []
    tokens = re.findall(r"\{\{|\}\}|\{[^{}]*\}|\s+|.", typed.strip().removeprefix("{}"))
    if tokens.count("{}") > _SKIPS:
        raise refuse(f"has more than {_SKIPS} of {{}}; one skips any text")
    for position, token in enumerate(tokens):
        if token in ("{", "}"):
            raise refuse(f"has a lone {token}; write {token * 2} for the character itself")
        if token == "{}":
            parts.append(r".{0,200}?")
        elif token == "{_}":
            parts.append(rf"\s{{0,80}}{_UNREAD}")
        elif (position, token) in ((0, "^"), (len(tokens) - 1, "$")):
            parts.append(rf"(?:{token}|\{token})")
        elif token.isspace():
            parts.append(r"\s{0,80}")
        elif token in ("{{", "}}") or len(token) == 1:
            # A space may match nothing, and then `epoch 1 {_}` would match `epoch 12`.
            ends_a_number = token.isdigit() and "".join(tokens[position + 1 :][:1]).isspace()
            parts.append(re.escape(token[0]) + r"(?!\d)" * ends_a_number)
        else:
            # A format that was copied from the script's f-string, as in {loss:.4f}, is ignored.
            key, _, form = (each.strip() for each in token[1:-1].partition(":"))
            if not key or key in keys.values():
                raise refuse(f'has "{key}" twice' if key else f"has a field with no name, {token}")
            keys[group := f"field_{len(keys)}"] = key
            if form in ("word", "count"):
                forms[group] = form
            if form == "count":
                parts.append(f"(?P<{group}>)")
                continue
            spelling = f"{_TIME}|{_NUMBER}" if key_kind(key) == "clock" else _NUMBER
            spelling = _WORD if form == "word" else spelling
            padding = "" if not parts or parts[-1].startswith(r"\s") else r"\s{0,80}"
            parts.append(f"{padding}(?P<{group}>{spelling})")
    if not keys:
        raise refuse("has no field; write each number as {name}")
    # `loss {loss}` must not match in `val_loss 0.3`.
    edge = r"(?<!\w)" if typed.strip()[0].isalpha() else ""
    return _Pattern(typed, re.compile(edge + "".join(parts)), keys, forms)
