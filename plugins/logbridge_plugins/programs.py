"""How to type a tracker's command, which an isolated install does not put on PATH."""

from __future__ import annotations

import os
import re
import shlex
import shutil
import sysconfig


def program(name: str, *, any_release: bool) -> str:
    """The one on PATH may be another environment's, and older."""
    found, own = shutil.which(name), shutil.which(name, path=sysconfig.get_path("scripts"))
    return name if not own or found == own or (found and any_release) else quoted(own)


def quoted(word: str) -> str:
    """Windows' command line knows only double quotes."""
    if os.name != "nt":
        return shlex.quote(word)
    return f'"{word}"' if re.search(r"[\s&|<>^(),;=]", word) else word
