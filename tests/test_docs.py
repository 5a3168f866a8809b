"""The docs' commands and code run, and nothing public goes unmentioned."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from helpers import ROOT, board, write
from logbridge._plugins import load_registry
from logbridge.testing._readers import built_in_samples
from surface import surface

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
TEXT = {page.name: page.read_text(encoding="utf-8") for page in [*PAGES, ROOT / "CONTRIBUTING.md"]}
ENV = {
    "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
    "PYTHONPATH": "site",
}
# Into a folder of its own, so that the environment that runs the tests stays as it is.
INSTALL = "python -m pip install --quiet --no-deps --target site"


def shell(script):
    done = subprocess.run(
        ["bash", "-ec", script], env=os.environ | ENV, capture_output=True, text=True
    )
    assert done.returncode == 0, f"{script}\n{done.stdout}\n{done.stderr}"
    return done.stdout


@pytest.mark.parametrize("page", [page.name for page in PAGES])
def test_commands_and_code_run(page):
    shutil.copytree(ROOT / "examples", "examples", ignore=shutil.ignore_patterns("logbridge-*"))
    for language, file, code in re.findall(
        r"^```(\w+)(?: file=(\S+))?\n(.*?)^```", TEXT[page], re.M | re.S
    ):
        if file:
            write(file, code)
        elif language == "bash":
            shell(code.replace("pip install --editable . pytest", f"{INSTALL} ."))
        elif language == "python":
            shell(f"python {write('block.py', code)}")


def test_tutorials_reader_is_under_30_lines():
    (code,) = re.findall(r"file=logbridge_acme.py\n(.*?)^```", TEXT["plugins.md"], re.M | re.S)
    assert len(code.splitlines()) < 30


@pytest.mark.parametrize("example", ["logbridge-mlperf", "logbridge-parquet"])
def test_example_plugin_installs_and_passes_its_tests(example):
    shutil.copytree(ROOT / "examples" / example, "source")
    assert " passed" in shell(f"{INSTALL} ./source && pytest -q source/tests")


def test_backfill_example_runs_on_a_local_dask_cluster():
    command = [sys.executable, ROOT / "examples/backfill.py", ROOT / "examples/logs", "tensorboard"]
    subprocess.run(command, check=True)
    assert list(board()) == ["baseline", "finetune", "pretrain", "slurm-4182"]


def test_every_flag_field_and_public_name_is_documented():
    missing = []
    for line in surface():
        kind, _, name = line.partition(" ")
        word = re.split(r"[. ]", re.split(r"[(:]| =", name)[0])[-1]
        page = TEXT["api.md"] + TEXT["commands.md"] if kind == "python" else TEXT["commands.md"]
        if not re.search(rf"(?<![\w-])(--)?{re.escape(word).replace('_', '[_-]')}(?![\w-])", page):
            missing.append(line)
    assert not missing


def test_every_reader_has_a_row_and_a_sample_and_every_option_is_documented():
    registry = load_registry()
    readers = {entry.plugin.name for entry in registry.readers if entry.origin == "logbridge"}
    assert not {name for name in readers if f"`{name}`" not in TEXT["dialects.md"]}
    # These need an option or a running store, and have tests of their own.
    assert readers - {name for name, _ in built_in_samples()} <= {
        "pattern",
        "mlflow",
        "wandb-server",
    }
    for entry in [*registry.readers, *registry.sinks]:
        for key in entry.plugin.options:
            assert any(f".{key}=" in text for text in TEXT.values()), key


def test_links_lead_somewhere():
    for page in [*PAGES, ROOT / "CONTRIBUTING.md"]:
        for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", TEXT[page.name]):
            target = page.parent / path if path else page
            assert target.exists(), (page.name, path)
            if anchor:
                titles = re.findall(r"^#+ (.*)", TEXT[target.name], re.M)
                assert anchor in [
                    re.sub(r"[^\w -]", "", t).lower().replace(" ", "-") for t in titles
                ]
