"""JSON as it arrives: with bare NaN, inside table pipes or page text, torn or cut short."""

from __future__ import annotations

import json
import math
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from itertools import chain, islice, repeat
from typing import TYPE_CHECKING, Any

import orjson

from logbridge import _limits
from logbridge import _vocabulary as words
from logbridge._parsing.json_slices import with_list_as_text
from logbridge._reader import Columns, Row
from logbridge._source.source import HEAD_BYTES, file_of

if TYPE_CHECKING:
    from logbridge._source.source import Source

Record = dict[str, Any]

_SAMPLE_LINES = 100
_ATTEMPTS = 50
_FEWEST_IN_COLUMNS = 100
_LONG_TEXT = 16 * 2**20
_DECODER = json.JSONDecoder(strict=False)
# What a web page, a Markdown file or a list's brackets put around records.
_DECORATION = re.compile(r"[\s\0|,:\[\]\ufeff\x1e-]*|\s*(?:```|~~~)\w*\s*|[\s|]*\d+[\s|]*\|\s*")
_LEAD_IN = re.compile(r"[\s\0|,\[\ufeff\x1e]*(?:\d+\s*\|\s*)?(?=\{)")
_BARE_WORDS = r'("(?:[^"\\]|\\.)*"?)|\b(nan|inf|None|True|False)\b'
_SPELLINGS = {"nan": "NaN", "inf": "Infinity", "None": "null", "True": "true", "False": "false"}
_DOCUMENT_START = re.compile(r'^[ \t]*(?=\{\s*"|\[\s*[\[{]\s*["\d\[{-])', re.MULTILINE)
_FILLED = re.compile(r"\S")
_STRUCTURE = re.compile(r'"[^"\\]*(?:\\.[^"\\]*)*"?|[\[\]{},]', re.DOTALL)


def json_lines(source: Source) -> Iterator[Record]:
    """Each object of a JSON Lines log. A torn or foreign line is skipped and reported."""
    lines = chain.from_iterable(source.line_blocks())
    return _records(lines, file_of(source).lines_before + 1, source)


def json_rows(source: Source) -> Iterator[Row | Columns]:
    """The same as rows, or as columns where many lines in turn have the same keys."""
    first = file_of(source).lines_before + 1
    for lines in source.line_blocks():
        # The first rows may be settings, which the host wants as they came.
        if first > 1 and (columns := _columns(lines)):
            source.line = first + len(lines) - 1
            yield Columns(columns, lines=range(first, first + len(lines)))
        else:
            yield from map(Row, repeat(None), _records(lines, first, source))
        first += len(lines)


def _columns(lines: list[str]) -> dict[str, list[Any]] | None:
    if len(lines) < _FEWEST_IN_COLUMNS or max(map(len, lines)) >= _LONG_TEXT:
        return None
    try:
        keys = list(orjson.loads(lines[0]))
        # A few lines tell, for most logs of several kinds of row, that the rest is in vain.
        if any(list(orjson.loads(line)) != keys for line in lines[1 :: len(lines) // 7]):
            return None
        records = list(map(orjson.loads, lines))
        values = list(chain.from_iterable(map(dict.values, records)))
    except (ValueError, TypeError):
        return None
    are_alike = set(map(len, records)) == {len(keys)} and [*chain(*records)] == keys * len(lines)
    return {key: values[at :: len(keys)] for at, key in enumerate(keys)} if are_alike else None


def _records(lines: Iterable[str], first: int, source: Source) -> Iterator[Record]:
    loads = orjson.loads
    nan_keys: list[str] = []
    for source.line, line in enumerate(lines, first):
        try:
            if len(line) < _LONG_TEXT:
                record = _with_nan(line, nan_keys) if nan_keys else loads(line)
                if type(record) is dict:
                    yield record
                    continue
        except ValueError:
            pass
        _limits.check_json_size(line, f"line {source.line}")
        records, lost = _recover(line, source.line)
        nan_keys = [key for each in records[:1] for key, value in each.items() if value != value]
        if lost:
            source.skip(lost)
        yield from records


def _with_nan(line: str, keys: list[str]) -> Record | None:
    """A run that diverged has NaN under the same keys on every line, and orjson refuses NaN."""
    # Inside a text, these quotes make the line invalid, and so does any further NaN.
    record = orjson.loads(line.replace("NaN", '"NaN"', len(keys)))
    if type(record) is not dict:
        return None
    for key in keys:
        if record.get(key) != "NaN":
            return None
        record[key] = math.nan
    return record


def _loads(text: str) -> Any:
    """orjson reserves many times the size of a text, and crashes where it cannot."""
    if len(text) < _LONG_TEXT:
        with suppress(ValueError):
            return orjson.loads(text)
    return _DECODER.decode(text)


def first_records(source: Source) -> list[Record]:
    """The first objects of a JSON Lines log, for `detect`. Empty if the source is not one."""
    return source.shared(_sample)


def _sample(source: Source) -> list[Record]:
    if b"{" not in source.head:
        return []
    records: list[Record] = []
    foreign = 0
    lines = (match[0] for match in re.finditer(r"[^\r\n]+", source.head_text))
    for number, line in enumerate(islice(lines, _SAMPLE_LINES), 1):
        found, lost = _recover(line, number)
        records += found if not lost else ()
        foreign += bool(lost)
        # The lines of an indented document are no records, though some may look it.
        if not records and re.fullmatch(r'[\s|]*(?:\{|\{?\s*".*": ?\[)[\s|]*', line):
            return []
    return records if 4 * len(records) >= foreign else []


def _recover(line: str, number: int) -> tuple[list[Record], str | None]:
    """The whole objects on a line, and why the rest was lost, if any was."""
    start = _LEAD_IN.match(line)
    if start is None:
        blank = len(line) < 200 and _DECORATION.fullmatch(line)
        return [], None if blank or not line.strip() else "not a JSON object"
    line = line[start.end() :].rstrip(" \t|,")
    try:
        return [_loads(line)], None
    except (ValueError, RecursionError):
        pass
    if re.search(r"nan|inf|None|True|False", line):
        line = re.sub(_BARE_WORDS, lambda match: match[1] or _SPELLINGS[match[2]], line)
    records: list[Record] = []
    at, lost = 0, None
    while line.startswith("{", at):
        try:
            record, at = _DECODER.raw_decode(line, at)
        except RecursionError:
            raise _limits.too_deep(number) from None
        except ValueError:
            # A job killed in mid-line leaves its successor's first record on the same line.
            first_key = re.compile(r'\{\s*"[^"]*"').match(line, at)
            again = line.find(first_key[0], at + 1) if first_key and not lost else -1
            lost = "the JSON is cut short or damaged"
            if again < 0 or line[:again].rstrip().endswith((":", "[", "},")):
                return records, lost
            at = again
            continue
        records.append(record)
        if gap := _LEAD_IN.match(line, at):
            at = gap.end()
    return records, lost or ("text follows the JSON object" if line[at:].strip(" ]") else None)


def json_documents(source: Source, *, long_list: str = "") -> list[Any]:
    """Each top-level object or list. One that is cut short keeps its whole rows, with a warning.

    To save memory, the list under the key `long_list` may come as another iterable with a length.
    """
    text = "".join(source.chunks())
    source.line = 0
    if (
        long_list
        and len(text) > _LONG_TEXT
        and (whole := with_list_as_text(text, long_list, _loads))
    ):
        return [whole]
    _limits.check_json_size(text, "it")
    try:
        return [_loads(text)]
    except (ValueError, RecursionError):
        return list(_documents(text, source.skip, source.warn, is_json(source)))


def is_json(source: Source) -> bool:
    """Whether the head is JSON and nothing else, so that it is no table and no console text."""
    return source.shared(_is_json)


def _whole_document(source: Source) -> Any:
    """Most files are one sound document that the head holds. For any other, this is None."""
    text = source.head_text.strip()
    if len(source.head) < HEAD_BYTES and text.startswith(("{", "[")) and "\xa0" not in text:
        with suppress(ValueError):
            return orjson.loads(text)
    return None


def _is_json(source: Source) -> bool:
    if source.shared(_whole_document):
        return True
    text, at, count = source.head_text.strip(), 0, 0
    while text.startswith(("{", "["), at) and count < _SAMPLE_LINES:
        try:
            _, at = _DECODER.raw_decode(text, at)
        except RecursionError:
            return True
        except json.JSONDecodeError as error:
            # The head may end anywhere, and so may a file.
            in_a_text = text.startswith('"', error.pos) and len(source.head) >= HEAD_BYTES
            return (in_a_text or error.pos > len(text) - 10) and error.pos > 10
        except ValueError:
            return True
        at, count = next((m.start() for m in _FILLED.finditer(text, at)), len(text)), count + 1
    return count > 0 and (at == len(text) or count == _SAMPLE_LINES)


def holds_console_text(source: Source) -> bool:
    """Whether JSON only wraps printed lines: a list of them, or a message on each line."""
    wraps = len(first_records(source)) > 1 or re.match(r'\s*\[\s*\n\s*"', source.head_text)
    texts = re.findall(r'"[^"\\\n]*(?:\\.[^"\\\n]*)*"', source.head_text) if wraps else []
    return sum(bool(re.search(words.RESULT_IN_TEXT, text)) for text in texts) > 1


def first_document(source: Source) -> Any:
    """As much of the first document as the head holds, for `detect`; else None."""
    return source.shared(_first_document)


def _first_document(source: Source) -> Any:
    if b"{" not in source.head and b"[" not in source.head:
        return None
    if whole := source.shared(_whole_document):
        return whole
    documents = _documents(
        source.head_text, lambda *_, **__: None, lambda _: None, is_json(source), sample=True
    )
    return next(documents, None)


def _documents(
    text: str,
    skip: Callable[..., None],
    warn: Callable[[str], None],
    pure: bool,
    sample: bool = False,
) -> Iterator[Any]:
    """Unless the text is `pure` JSON, a list of bare values in it is no document."""
    text = text.replace("\N{NO-BREAK SPACE}", " ")
    if "|" in text and re.search(r"^ ?\| *[\[{]", text, re.MULTILINE):
        text = re.sub(r"^ ?\|(?: ?\d+ \|)? ?| ?\|\r?$", "", text, flags=re.MULTILINE)
    at, line, counted, failures, around = 0, 1, 0, 0, False
    while failures < _ATTEMPTS and (start := _next_start(text, at, pure)) is not None:
        around = around or bool(text[at:start].strip(" \t\r\n,`"))
        try:
            document, at = _DECODER.raw_decode(text, start)
        except RecursionError:
            raise _limits.too_deep() from None
        except ValueError as error:
            failures += 1
            end = getattr(error, "pos", len(text))
            document = _whole_part(text, start, end, sample)
            line, counted = line + text.count("\n", counted, end), end
            skip("the JSON document is cut short or damaged; its whole rows are kept", line=line)
            # Only another copy of the document is worth reading on for; its rows are not.
            opening = text[start : start + 20]
            at = text.find(opening, max(end - 1, start + 1)) if len(opening) == 20 else -1
            at = len(text) if at < 0 else at
        if document:
            yield document
    if around or text[at:].strip(" \t\r\n,`"):
        warn("text around the JSON is left out")


def _next_start(text: str, at: int, pure: bool) -> int | None:
    if pure and (filled := _FILLED.search(text, at)) and filled[0] in "{[":
        return filled.start()
    if text.startswith(("{", "["), at) and at:
        return at
    match = _DOCUMENT_START.search(text, at)
    return match.end() if match else None


def _whole_part(text: str, start: int, end: int, sample: bool) -> Any:
    """Close a broken document after the last whole item of its outermost open list."""
    closers: list[str] = []
    cuts: list[int] = []
    for token in _STRUCTURE.finditer(text, start, end):
        mark = token[0]
        if mark in "[{":
            closers.append("]" if mark == "[" else "}")
            cuts.append(token.end())
            if len(closers) > _limits.NESTING:
                raise _limits.too_deep()
        elif mark == "," and cuts:
            cuts[-1] = token.start()
        elif mark in "]}" and len(cuts) > 1:
            closers.pop()
            cuts.pop()
            cuts[-1] = token.end()
    depth = closers.index("]") if "]" in closers and not sample else len(closers) - 1
    try:
        return _DECODER.decode(text[start : cuts[depth]] + "".join(closers[depth::-1]))
    except (ValueError, IndexError):
        return None
