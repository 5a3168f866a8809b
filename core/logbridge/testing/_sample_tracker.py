"""A plugin that reads the made-up tracker from which `check_sink` migrates."""

import json
from collections.abc import Iterator, Mapping
from typing import Any

from logbridge import Attachment, Content, Curve, Facts, Item, Placement, Reader, Source, hookimpl


class SampleTracker(Reader):
    name = "sample-tracker"
    priority = 100
    sidecars = ()

    def detect(self, source: Source) -> bool:
        return source.name == "sample.tracker"

    def parts(self, source: Source) -> Mapping[str, str]:
        return {run_id: run["name"] for run_id, run in _runs(source).items()}

    def placements(self, source: Source) -> Mapping[str, Placement]:
        return {
            run_id: Placement(name=run["name"], id=run_id, parent=run["parent"])
            for run_id, run in _runs(source).items()
        }

    def read(self, source: Source) -> Iterator[Item]:
        run = _runs(source)[source.part or ""]
        yield Facts(**run["facts"])
        if steps := run["steps"]:
            times = [run["facts"]["start"] + step for step in steps]
            yield Curve("loss", steps, [1 / (step + 1) for step in steps], times=times)
        for kind, key, text, about in run["attachments"]:
            yield Attachment(kind, key, Content.of(text.encode("latin-1")), **about)


def _runs(source: Source) -> dict[str, Any]:
    return dict(json.loads("".join(source.chunks())))


@hookimpl
def logbridge_readers() -> list[Reader]:
    return [SampleTracker()]
