"""How one destination spells a run: its names and steps beside live runs. The mark keeps it."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, replace
from functools import lru_cache
from typing import Any

from logbridge import _vocabulary as words
from logbridge._model import Ints, Run, Series, all_series
from logbridge._options import is_a_new_name, renamed
from logbridge._runs.draft import Draft

_SYNONYMS = {"lr": "learning_rate", "acc": "accuracy", "losses": "loss"}
CLOSING = "="
"""Before a meaning: the name is for a closing figure, where a curve has another."""


@dataclass(frozen=True, kw_only=True)
class Spelling:
    keys: dict[str, str] = field(default_factory=dict)
    """As for `--rename`. One with no `*` wins over `names`, and one with a `*` does not."""
    names: dict[str, str] = field(default_factory=dict)
    """By meaning, so that it also serves the metrics that the log has yet to give."""
    shift: int = 0
    axis: str | None = None
    """None leaves the run its own."""
    parts: list[str] = field(default_factory=list)

    @classmethod
    def parse(cls, stored: Mapping[str, Any]) -> Spelling:
        spelling = cls(**{key: stored[key] for key in vars(cls()) if key in stored})
        texts = [*dict(spelling.keys).values(), *dict(spelling.names).values(), *spelling.parts]
        if any(type(text) is not str for text in [*texts, spelling.axis or ""]):
            raise TypeError(texts)
        if spelling.shift not in (0, -1):
            raise ValueError(spelling.shift)
        return spelling

    def stored(self) -> dict[str, Any]:
        unset = vars(Spelling())
        return {key: value for key, value in asdict(self).items() if value != unset[key]}

    def name_for(self, name: str, key: str, *, closing: bool) -> str:
        meant = meaning(name)
        by_meaning = (closing and self.names.get(CLOSING + meant)) or self.names.get(meant)
        return self.keys.get(key) or by_meaning or renamed((key, name), self.keys) or name

    def applied_to(self, run: Run, names: Mapping[str, str]) -> Run:
        """Closing figures keep their step: a framework logs them after its last one."""
        return replace(
            run,
            metrics=_respelled(run.metrics, names, self.shift),
            summary=_respelled(run.summary, names, 0),
            step_metric=run.step_metric if self.axis is None else self.axis or None,
            parts=tuple(self.parts),
        )


@lru_cache(maxsize=4096)
def meaning(name: str) -> str:
    """One text for `val_acc`, `eval/accuracy` and `Acc/valid`. No split means training."""
    parts = words.plain(name.replace("'s ", " ")).split("_")
    splits = [words.SPLITS[part] for part in parts if part in words.SPLITS]
    rest = "_".join(_SYNONYMS.get(part, part) for part in parts if part not in words.SPLITS)
    split = next((f"{each}/" for each in splits if each != "train"), "")
    return split + rest if rest else name


def respelled(draft: Draft, stored: Mapping[str, Any]) -> Draft:
    if not stored or draft.options.names == "original":
        return draft
    spelling, names = Spelling.parse(stored), dict[str, str]()
    taken: set[str] = set()
    for name, series in all_series(draft.run).items():
        wanted = spelling.name_for(name, series.key, closing=name in draft.run.summary)
        # The first to want a name has it, so that none changes as the log grows.
        new = name if wanted in taken or is_a_new_name(name, draft.options.rename) else wanted
        while new in taken:
            new += "_"
        names[name] = new
        taken.add(new)
    return replace(
        draft,
        run=spelling.applied_to(draft.run, names),
        rows={names.get(name, name): rows for name, rows in draft.rows.items()},
        set_aside=[_respelled(each, names, spelling.shift) for each in draft.set_aside],
        live=dict(stored),
        live_names={name: new for name, new in names.items() if new != name},
        _digest=None,
    )


def _respelled(
    named: Mapping[str, Series], names: Mapping[str, str], shift: int
) -> dict[str, Series]:
    # Sinks write together the metrics that share their steps.
    moved: dict[int, Ints] = {id(s.steps): s.steps + shift for s in named.values() if shift}
    return {
        names.get(name, name): replace(series, steps=moved[id(series.steps)]) if shift else series
        for name, series in named.items()
    }
