"""Turns what a pickle asks for into plain data, as far as that needs nothing to be called."""

from __future__ import annotations

import math
import re
from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

import numpy as np

from logbridge import _limits
from logbridge._errors import LogbridgeError
from logbridge._parsing.pickles.opcodes import Call, Name

_DICTS = ("builtins.dict", "collections.OrderedDict", "collections.defaultdict")
_LISTS = ("builtins.list", "builtins.set", "builtins.frozenset", "collections.deque")
_OBJECTS = ("copyreg._reconstructor", "copyreg.__newobj__")
# In a pickle, a member of an enum looks like any other call with one argument.
_WITH_ENUMS = ("transformers.", "accelerate.", "trl.", "peft.")
_NUMBERS = re.compile(r"[fiub]\d{1,2}")
_LONGEST_NUMBER = 1024


@dataclass(frozen=True)
class Unpickled:
    data: Any
    """As JSON would hold it. A skipped value is absent from a dict, and None in a list."""
    skipped: Counter[str]
    """How many values, by the nearest key and by why."""


class _SkipError(Exception):
    """Says why."""


def plain(noted: Any, without: Collection[str], most_values: int) -> Unpickled:
    """An object is the dict of its public attributes, less those named."""
    state = noted.state if isinstance(noted, Call) and noted.name.endswith(".History") else None
    if isinstance(state, Call):
        # Keras's also holds the model.
        pairs = zip(state.entries[::2], state.entries[1::2], strict=False)
        noted = next((value for key, value in pairs if key == "history"), noted)
    converter = _Converter(without, most_values)
    try:
        return Unpickled(converter.value(noted, ""), converter.skipped)
    except _SkipError as why:
        raise LogbridgeError(f"it holds no plain data: {why}") from None


def _is_a_plain_object(call: Call) -> bool:
    """One that keeps most of itself private, as a pandas Series does, takes its class to read."""
    if not isinstance(call.state, Call) or (call.arguments and call.name not in _OBJECTS):
        return False
    keys = call.state.entries[::2]
    return 2 * sum(type(key) is str and key.startswith("_") for key in keys) <= len(keys)


class _Converter:
    def __init__(self, without: Collection[str], most_values: int) -> None:
        self.skipped = Counter[str]()
        self._without, self._room = without, most_values
        self._around: set[int] = set()

    def value(self, noted: Any, key: str) -> Any:
        self._spend(1 + len(noted) // 16 if type(noted) is str else 1)
        if noted is None or type(noted) in (float, bool):
            return noted
        if type(noted) is int and noted.bit_length() <= _LONGEST_NUMBER:
            return noted
        if type(noted) is str:
            return noted.encode("utf-8", "replace").decode()
        if isinstance(noted, Name):
            raise _SkipError(f"it is {noted.text} itself")
        if not isinstance(noted, Call | list | tuple):
            raise _SkipError("it is binary, or too long a number")
        if id(noted) in self._around:
            raise _SkipError("it holds itself")
        if len(self._around) >= _limits.NESTING:
            raise _limits.too_deep()
        self._around.add(id(noted))
        try:
            return self._result(noted, key) if isinstance(noted, Call) else self._list(noted, key)
        except (ValueError, TypeError, LookupError, AttributeError, OverflowError):
            raise _SkipError("it is damaged") from None
        finally:
            self._around.remove(id(noted))

    def _spend(self, count: int) -> None:
        """A pickle can name one list many times, and that list another."""
        self._room -= count
        if self._room < 0:
            limit = f"{_limits.PICKLED_VALUES:,}"
            raise LogbridgeError(f"it expands to more than the limit of {limit} values")

    def _list(self, noted: Any, key: str) -> list[Any]:
        items = []
        for each in noted:
            try:
                items.append(self.value(each, key))
            except _SkipError as why:
                items.append(None)
                self._skip(key, why)
        return items

    def _dict(self, entries: list[Any], key: str, *, is_object: bool = False) -> dict[str, Any]:
        found = {}
        for noted_key, noted in zip(entries[::2], entries[1::2], strict=True):
            name = key
            try:
                name = str(self.value(noted_key, key))
                if not (is_object and (name.startswith("_") or name in self._without)):
                    found[name] = self.value(noted, name)
            except _SkipError as why:
                self._skip(name, why)
        return found

    def _skip(self, key: str, why: _SkipError) -> None:
        self.skipped[f"{key[:80] or 'an item'} ({why})"] += 1

    def _result(self, call: Call, key: str) -> Any:
        name, arguments = call.name, call.arguments
        first = arguments[0] if arguments else None
        if name.startswith("numpy.") and name.endswith(("scalar", "_reconstruct", "_frombuffer")):
            return self._array(call, key)
        if name in _DICTS or call.entries:
            pairs = first if isinstance(first, list) else []
            return self._dict([*(each for pair in pairs for each in pair[:2]), *call.entries], key)
        if name in _LISTS or call.items:
            return self._list(
                [*(first if isinstance(first, list | tuple) else ()), *call.items], key
            )
        if _is_a_plain_object(call):
            return self._dict(call.state.entries, key, is_object=True)
        if name.startswith("pathlib.") and name.endswith("Path"):
            return "/".join(self._list(arguments, key)).replace("//", "/")
        if name == "torch.device":
            return ":".join(map(str, self._list(arguments, key)))
        if name.startswith(_WITH_ENUMS) and len(arguments) == 1 and type(first) in (str, int):
            return self.value(first, key)
        if name == "builtins.getattr" and arguments[0].text.startswith(_WITH_ENUMS):
            # Some releases of Python pickle a member by its name.
            return self.value(arguments[1], key).lower()
        if name.startswith("torch._utils."):
            raise _SkipError("it is a tensor; log its .item()")
        name = first.text if name in _OBJECTS and isinstance(first, Name) else name
        raise _SkipError(f"it needs {name}, which is not called")

    def _array(self, call: Call, key: str) -> Any:
        shape: Any
        if call.name.endswith("scalar"):
            (kind, content), shape, is_fortran = call.arguments, (), False
        elif call.name.endswith("_frombuffer"):
            content, kind, shape, order = call.arguments
            is_fortran = order == "F"
        else:
            shape, kind, is_fortran, content = call.state[-4:]
        code = kind.arguments[0]
        if len(shape) > 2 or any(type(length) is not int for length in shape):
            raise _SkipError("it is an array of more than two dimensions")
        # An empty array may still have a billion rows.
        self._spend(math.prod(max(length, 1) for length in shape))
        if code in ("O4", "O8"):
            items = self._list(content, key)
            if len(shape) < 2:
                return items if shape else items[0]
            return [items[row * shape[1] : (row + 1) * shape[1]] for row in range(shape[0])]
        if not _NUMBERS.fullmatch(code):
            raise _SkipError("it is an array of something other than numbers")
        if isinstance(content, Call) and content.name == "_codecs.encode":
            content = content.arguments[0]
        raw = content.encode("latin-1") if type(content) is str else content
        numbers = np.frombuffer(raw, (">" if kind.state[1] == ">" else "<") + code)
        with np.errstate(all="ignore"):
            numbers = numbers.astype(float) if numbers.dtype.kind == "f" else numbers
        return numbers.reshape(shape, order="F" if is_fortran is True else "C").tolist()
