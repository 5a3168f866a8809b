"""Runs the examples in a page of the manual.

A block that is marked `file=PATH` is saved there. `bash` and `python` blocks must succeed. In a
`console` block, each `$ command` must print the lines below it, where `...` stands for any lines.
`sh` blocks need a server or the reader's own files, and are not run.
"""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

from helpers import ROOT, write

ENV = {
    "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
    "PYTHONPATH": "site",
    "COLUMNS": "120",
}
# Into a folder of its own, so that the environment that runs the tests stays as it is.
INSTALL = "python -m pip install --quiet --no-deps --target site"
SHOWN_FOLDER = "/home/me"


def shell(script):
    done = subprocess.run(
        ["bash", "-ec", script],
        env=os.environ | ENV,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        encoding="utf-8",
    )
    assert done.returncode == 0, f"{script}\n{done.stdout}"
    return done.stdout.replace(os.getcwd(), SHOWN_FOLDER)


def run_examples(page):
    shutil.copytree(ROOT / "examples", "examples", ignore=shutil.ignore_patterns("logbridge-*"))
    blocks = re.findall(r"^```(\w+)(?: file=(\S+))?\n(.*?)^```", page, re.M | re.S)
    for language, file, code in blocks:
        if file:
            write(file, code)
        elif language == "bash":
            shell(code.replace("pip install --editable . pytest", f"{INSTALL} ."))
        elif language == "python":
            shell(f"python {write('block.py', code)}")
        elif language == "console":
            for command, shown in re.findall(r"^\$ (.*)\n((?:(?!\$ ).*\n)*)", code, re.M):
                printed = shell(command)
                assert is_shown(printed, shown), f"$ {command}\n{printed}"


def is_shown(printed, shown):
    lines = shown.rstrip("\n").splitlines()
    pattern = "".join(r"(?:.*\n)*?" if line == "..." else re.escape(line) + "\n" for line in lines)
    return re.fullmatch(pattern + r"\n*", printed) is not None
