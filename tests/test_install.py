"""What an install asks for."""

import re
from importlib.metadata import requires

from helpers import ROOT


def test_each_floor_is_the_release_that_the_oldest_tests_run_on():
    def numbers(text):
        return re.sub(r"(\.0)+$", "", text)

    pinned = re.findall(r"^([\w-]+)==(\S+)", (ROOT / "tests/oldest.txt").read_text(), re.M)
    needed = [line for line in requires("logbridge") if "'dev'" not in line]
    floors = dict(re.findall(r"^([\w-]+)>=([\d.]+)", "\n".join(needed), re.M))
    assert {name.lower(): numbers(floor) for name, floor in floors.items()} == {
        name.lower(): numbers(release) for name, release in pinned if name != "wandb"
    }
