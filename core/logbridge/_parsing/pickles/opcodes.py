"""Follows a pickle's opcodes, and only notes each call that they ask for.

`pickle.Unpickler` with harmless classes would do as much, but a few crafted bytes can make it take
all memory, or overflow its stack as it hashes a key. Here nothing is hashed.
"""

from __future__ import annotations

import pickletools
from dataclasses import dataclass, field
from io import BytesIO
from typing import Any

from logbridge._errors import LogbridgeError

_OPCODES = {opcode.code.encode("latin-1"): opcode for opcode in pickletools.opcodes}
_CONSTANTS = {"NONE": None, "NEWTRUE": True, "NEWFALSE": False}
_TUPLES = {"EMPTY_TUPLE": 0, "TUPLE1": 1, "TUPLE2": 2, "TUPLE3": 3}
_LITERALS = frozenset(
    {
        "INT", "BININT", "BININT1", "BININT2", "LONG", "LONG1", "LONG4", "FLOAT", "BINFLOAT",
        "BINSTRING", "SHORT_BINSTRING", "UNICODE", "BINUNICODE", "SHORT_BINUNICODE",
        "BINUNICODE8", "BINBYTES", "SHORT_BINBYTES", "BINBYTES8", "BYTEARRAY8",
    }
)  # fmt: skip


@dataclass(frozen=True, slots=True)
class Name:
    """Of a class or a function."""

    text: str


@dataclass(eq=False, slots=True)
class Call:
    name: str
    arguments: Any = ()
    state: Any = None
    items: list[Any] = field(default_factory=list)
    """What was appended to the result."""
    entries: list[Any] = field(default_factory=list)
    """Keys and values in turn."""


def noted(stream: BytesIO) -> Any:
    """The next pickle, as numbers, text, bytes, lists, tuples, `Name`s and `Call`s.

    A dict is a `Call` too.
    """
    machine = _Machine()
    try:
        while (opcode := _OPCODES[stream.read(1)]).name != "STOP":
            if opcode.name == "STRING":
                machine.stack.append(_old_string(stream.readline()))
            elif opcode.name in _LITERALS and opcode.arg:
                machine.stack.append(opcode.arg.reader(stream))
            else:
                machine.follow(opcode.name, opcode.arg and opcode.arg.reader(stream))
        return machine.stack.pop()
    except (ValueError, LookupError, AttributeError, TypeError, OverflowError):
        # The library's message may quote the file.
        raise LogbridgeError("the pickle is damaged or cut short, or joblib wrote it") from None


def _old_string(line: bytes) -> str:
    """Python 2's may hold any bytes, which `pickletools` refuses."""
    return line.rstrip()[1:-1].decode("unicode_escape")


class _Machine:
    def __init__(self) -> None:
        self.stack: list[Any] = []
        self._below_marks: list[list[Any]] = []
        self._memo: dict[str, Any] = {}
        """By text, whose hash no file can foresee."""

    def follow(self, opcode: str, argument: Any) -> None:
        stack = self.stack
        match opcode:
            case "MEMOIZE":
                self._memo[str(len(self._memo))] = stack[-1]
            case "PUT" | "BINPUT" | "LONG_BINPUT":
                self._memo[str(argument)] = stack[-1]
            case "GET" | "BINGET" | "LONG_BINGET":
                stack.append(self._memo[str(argument)])
            case "MARK":
                self._below_marks.append(stack)
                self.stack = []
            case "APPEND" | "APPENDS" | "ADDITEMS":
                items = self._take(1) if opcode == "APPEND" else self._since_mark()
                holder = self.stack[-1]
                (holder.items if isinstance(holder, Call) else holder).extend(items)
            case "SETITEM" | "SETITEMS":
                entries = self._take(2) if opcode == "SETITEM" else self._since_mark()
                self.stack[-1].entries.extend(entries)
            case "BUILD":
                stack[-1].state = stack.pop()
            case "POP" if stack:
                stack.pop()
            case "POP" | "POP_MARK":
                self._since_mark()
            case "PROTO" | "FRAME" | "READONLY_BUFFER":
                pass
            case _:
                value = self._made(opcode, argument)
                self.stack.append(value)

    def _made(self, opcode: str, argument: Any) -> Any:
        match opcode:
            case _ if opcode in _TUPLES:
                return tuple(self._take(_TUPLES[opcode]))
            case _ if opcode in _CONSTANTS:
                return _CONSTANTS[opcode]
            case "REDUCE" | "NEWOBJ":
                return _call(*self._take(2))
            case "NEWOBJ_EX":
                return _call(*self._take(3)[:2])
            case "EMPTY_LIST" | "EMPTY_SET":
                return []
            case "LIST" | "FROZENSET":
                return self._since_mark()
            case "TUPLE":
                return tuple(self._since_mark())
            case "EMPTY_DICT" | "DICT":
                return Call("builtins.dict", entries=self._since_mark() if opcode == "DICT" else [])
            case "GLOBAL":
                return _name(*argument.split(" ", 1))
            case "STACK_GLOBAL":
                return _name(*self._take(2))
            case "INST":
                return _call(_name(*argument.split(" ", 1)), tuple(self._since_mark()))
            case "OBJ":
                first, *arguments = self._since_mark()
                return _call(first, tuple(arguments))
            case "DUP":
                return self.stack[-1]
        # What is left points outside the pickle, as at a tensor's numbers.
        self._take(opcode == "BINPERSID")
        return Call("data outside the pickle", (None,))

    def _take(self, count: int) -> list[Any]:
        return [self.stack.pop() for _ in range(count)][::-1]

    def _since_mark(self) -> list[Any]:
        taken, self.stack = self.stack, self._below_marks.pop()
        return taken


def _name(module: str, name: str) -> Name:
    """In today's spelling."""
    if type(module) is not str or type(name) is not str:
        raise TypeError
    renamed = {"__builtin__": "builtins", "copy_reg": "copyreg"}.get(module, module[:200])
    return Name(f"{renamed.replace('numpy.core', 'numpy._core')}.{name[:200]}")


def _call(callee: Any, arguments: Any) -> Call:
    if type(arguments) is not tuple:
        raise TypeError
    return Call(callee.text if isinstance(callee, Name) else "the result of a call", arguments)
