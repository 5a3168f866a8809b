"""What an install asks for, and what it tells people to install."""

import re
import sys
from importlib.metadata import requires

import pytest

import logbridge
from helpers import ROOT, losses, write


def test_each_floor_is_the_release_that_the_oldest_tests_run_on():
    def numbers(text):
        return re.sub(r"(\.0)+$", "", text)

    pinned = re.findall(r"^([\w-]+)==(\S+)", (ROOT / "tests/oldest.txt").read_text(), re.M)
    needed = [line for line in requires("logbridge") if "'dev'" not in line]
    floors = dict(re.findall(r"^([\w-]+)>=([\d.]+)", "\n".join(needed), re.M))
    assert {name.lower(): numbers(floor) for name, floor in floors.items()} == {
        name.lower(): numbers(release) for name, release in pinned if name != "wandb"
    }


@pytest.mark.parametrize(
    ("receipt", "advice"),
    [("uv-receipt.toml", "uv pip install --python "), ("pipx_metadata.json", "pipx inject ")],
)
def test_an_isolated_install_is_told_how_to_add_a_tracker(receipt, advice, monkeypatch):
    monkeypatch.setattr(sys, "prefix", str(write(f"tool/{receipt}", "").parent))
    monkeypatch.setitem(sys.modules, "wandb", None)
    error = (
        logbridge.import_logs(write("run.jsonl", losses(range(3))), "wandb").destinations[0].error
    )
    assert advice in error and error.endswith(" wandb")
