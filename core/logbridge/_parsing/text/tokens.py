"""Cuts many lines into their numbers and the text around those.

Where a line's numbers stand depends on where it has digits, and never on which. So the costly
expression is run once for each form, which is a line with all its digits zero.
"""

from __future__ import annotations

import re
from typing import NamedTuple

import numpy as np

from logbridge._parsing.text.pairs import split_numbers

NUMBER = "\0"
_TO_ZERO = bytes.maketrans(b"123456789", b"0" * 9)
_REMEMBERED_BYTES = 4 * 2**20


class Cut(NamedTuple):
    outlines: list[str]
    """Each line with a `NUMBER` for each of its tokens."""
    tokens: list[str]


class _Stencils(dict[bytes, bytes]):
    """By form, the same with NUL all over its tokens. A log's head is scanned more than once."""

    size = 0

    def of(self, forms: list[bytes]) -> bytes:
        found = {form: self.get(form) for form in set(forms)}
        if new := [form for form, stencil in found.items() if stencil is None]:
            parts = split_numbers(_decoded(b"\n".join(new)))
            parts[1::2] = map(NUMBER.__mul__, map(len, parts[1::2]))
            made = dict(zip(new, _encoded("".join(parts)).split(b"\n"), strict=True))
            if self.size > _REMEMBERED_BYTES:
                self.clear()
                self.size = 0
            self.size += sum(map(len, new)) + 50 * len(new)
            self.update(made)
            found.update(made)
        return b"\n".join(map(found.__getitem__, forms))  # type: ignore[arg-type]


_STENCILS = _Stencils()


def cut_lines(text: str) -> Cut:
    data = _encoded(text)
    in_token = np.frombuffer(_STENCILS.of(_forms(data)), np.uint8) == 0
    characters = np.frombuffer(data, np.uint8)
    # No two tokens touch, so one place after each is free to part them.
    follows_one = np.zeros(len(data), bool)
    follows_one[1:] = in_token[:-1]
    tokens = (characters * in_token)[in_token | follows_one].tobytes().decode()
    outlines = (characters * ~in_token)[~(in_token & follows_one)].tobytes()
    return Cut(
        _decoded(outlines).split("\n"), tokens.rstrip(NUMBER).split(NUMBER) if tokens else []
    )


def forms_of(lines: list[str]) -> list[bytes]:
    return _forms(_encoded("\n".join(lines)))


def kinds_of(text: str) -> list[bytes]:
    """For each line, what stays the same whatever its numbers and padding. It has a 0 for any."""
    digits = _encoded(text).translate(_TO_ZERO, b" \t\r+-.,:e")
    return re.sub(b"00+", b"0", digits).split(b"\n")


def _forms(data: bytes) -> list[bytes]:
    return data.translate(_TO_ZERO).split(b"\n")


def _encoded(text: str) -> bytes:
    return text.encode("utf-8", "surrogatepass")


def _decoded(data: bytes) -> str:
    return data.decode("utf-8", "surrogatepass")
