"""Where a migrated run stands: its shown name, its parent, its group and its job type.

MLflow links a child to its parent's id, which a rewrite changes. So each child also names its
parent as logbridge does, and a parent that is made anew takes its children over.
"""

from __future__ import annotations

import json
from collections import defaultdict
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import asdict, astuple

from logbridge import Run
from logbridge_plugins.mlflow.layout.keys import recorded_name
from logbridge_plugins.mlflow.stores.store import PARENT_TAG, PREFIX, Store
from logbridge_plugins.place import Place

PLACE_TAG = f"{PREFIX}place"


def recorded_place(run: Run) -> Place:
    """With each name shortened to what a tag can hold."""
    return Place(*map(recorded_name, astuple(Place.of(run))))


def place_tags(run: Run) -> dict[str, str]:
    if not run.title:
        return {}
    stored = asdict(recorded_place(run))
    del stored["project"]  # That is the experiment.
    return {PLACE_TAG: json.dumps(stored, ensure_ascii=False).encode(errors="replace").decode()}


def place_in(tags: Mapping[str, str]) -> Place | None:
    with suppress(KeyError, ValueError, RecursionError):
        return Place.parse(json.loads(tags[PLACE_TAG]))
    return None


class Children:
    """Those of one experiment, listed once."""

    def __init__(self, store: Store, experiment: str) -> None:
        self._store = store
        self._links: dict[str, tuple[str, str]] = {}
        """By a child's id: the id that it points at, and its parent's name if it was migrated."""
        self._by_parent: dict[str, set[str]] = defaultdict(set)
        for run in store.children(experiment):
            self.note(run.id, run.tags)

    def note(self, run_id: str, tags: Mapping[str, str]) -> None:
        if PARENT_TAG in tags:
            self._link(run_id, tags[PARENT_TAG], (place_in(tags) or Place()).parent)

    def forget(self, run_ids: Iterable[str]) -> None:
        for run_id in run_ids:
            self._links.pop(run_id, None)

    def hand_over(self, old_ids: Iterable[str], name: str, new_id: str) -> None:
        name, old_ids = recorded_name(name), set(old_ids)
        for child in sorted({c for parent in (name, *old_ids) for c in self._by_parent[parent]}):
            linked, named = self._links.get(child, ("", ""))
            if linked != new_id and (linked in old_ids or named == name):
                self._store.set_tags(child, {PARENT_TAG: new_id})
                self._link(child, new_id, named)

    def _link(self, child: str, parent_id: str, parent_name: str) -> None:
        self._links[child] = parent_id, parent_name
        self._by_parent[parent_id].add(child)
        self._by_parent[parent_name].add(child)
