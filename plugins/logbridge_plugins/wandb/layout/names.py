"""What W&B accepts as a project, an id, a name, a tag and a key, and how ours are made to fit.

Our run ids are a stem, which is a hash of project and name, and a generation: `lb<stem>g2`. W&B
never gives out a deleted id again, so each rewrite of a run takes the next generation.
"""

from __future__ import annotations

import hashlib
import re
import time
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from logbridge import LogbridgeError, Run

MANIFEST_KEY = "_logbridge"
ADDED_AXIS = "logbridge_step"
ROW_KEYS = ("_step", "_timestamp", "_runtime")
CONSOLE_FILE = "output.log"
LABELS_FILE = "media/class_labels.json"
LABEL_KEYS = ("mask/class_labels", "bounding_box/class_labels")
"""Of `_wandb` in the config, which that file repeats."""
TABLE_ARTIFACTS = ("run_table", "wandb-run-incremental-table")
_RESERVED = {*ROW_KEYS, "_wandb", "wandb_version", MANIFEST_KEY, ""}
_TAG_LENGTH = 64
_REWRITES_AHEAD = 8
_FALLBACK_GENERATIONS = (1, 100, 10_000)
ID_PATTERN = "^lb[0-9a-f]{16}g[0-9]+$"
# Without a look-ahead, which not every database knows.
OTHER_ID_PATTERN = "^([^l]|l[^b]|.{0,19}$)"
_SDK_FILES = {"config.yaml", "wandb-summary.json", "wandb-metadata.json", "wandb-history.jsonl"}
# The service adds one when it exports a run's history.
_MANIFEST = re.compile(r"artifact/\d+/wandb_manifest\.json")
_ID = re.compile(r"(lb[0-9a-f]{16})g(\d{1,18})")


@dataclass(frozen=True)
class Project:
    name: str
    entity: str = ""

    @classmethod
    def parse(cls, text: str) -> Project:
        entity, _, name = text.rpartition("/")
        if not 0 < len(name) <= 128 or set(entity + name) & set("/\\#?%:"):
            raise LogbridgeError(
                f'W&B refuses the project "{text}". Give --project PROJECT or ENTITY/PROJECT, '
                "of at most 128 characters and without \\ # ? % :"
            )
        return cls(name, entity)

    def __str__(self) -> str:
        return f"{self.entity}/{self.name}" if self.entity else self.name

    def stem(self, run_name: str) -> str:
        """What the ids of all generations of that run begin with."""
        return "lb" + _digest(f"{self}\n{run_name}")[:16]

    def run_id(self, run_name: str, generation: int) -> str:
        return f"{self.stem(run_name)}g{generation}"


def project_named(name: str) -> str:
    """For a source's project or experiment. Two names never give one."""
    spelled = re.sub(r"[/\\#?%:]+", "-", name).strip("-")
    return _clipped(name if spelled == name else f"{spelled}-{_digest(name)[:6]}", 128)


def is_wandbs_own(file: str) -> bool:
    """Whether W&B itself puts that among a run's files."""
    return file in _SDK_FILES or bool(_MANIFEST.fullmatch(file))


def table_artifact(run_id: str, key: str) -> str:
    """The name of the artifact whose versions are that key's tables."""
    spelled = re.sub(r"[^A-Za-z0-9_.-]", "", key)[:60]
    return f"run-{run_id}-{spelled}" + ("" if spelled == key else f"-{_digest(key)[:6]}")


def is_of_a_table(artifact: str, run_id: str) -> bool:
    return artifact.startswith(f"run-{run_id}-")


def split_id(run_id: str) -> tuple[str, int]:
    """The stem and the generation. The stem is empty if the id is none of ours."""
    match = _ID.fullmatch(run_id)
    return (match[1], int(match[2])) if match else ("", 0)


def later_ids(run_id: str) -> list[str]:
    """The ids that the next few rewrites take."""
    stem, generation = split_id(run_id)
    return [f"{stem}g{generation + step}" for step in range(1, _REWRITES_AHEAD + 1)]


def id_after_deleted(run_id: str) -> str:
    """The id to try when the server says that this one was deleted.

    Rewrites may have used up many more, so this jumps ahead. All imports jump to the same few
    generations, and so find each other's runs. After those, the clock gives the number.
    """
    stem, generation = split_id(run_id)
    by_clock = max(int(time.time()), generation + 1)
    return f"{stem}g{next((n for n in _FALLBACK_GENERATIONS if n > generation), by_clock)}"


def stored_key(name: str, axis: str | None = None) -> str:
    """A reserved name gains an underscore, and so does any that could be mistaken for one."""
    bare = name.rstrip("_")
    return name + "_" if bare in _RESERVED or bare == axis else name


def original_key(key: str, axis: str | None = None) -> str:
    return key[:-1] if key.endswith("_") and stored_key(key, axis) != key else key


def display_name(name: str) -> str:
    return _clipped(name, 128)


def group_name(group: str, length: int = 128) -> str:
    return _clipped(group, length)


def tag_texts(tags: Mapping[str, str]) -> list[str]:
    """W&B's tags have no values."""
    texts = (f"{key}={value}" if value else key for key, value in tags.items())
    return [_clipped(text, _TAG_LENGTH) for text in texts if text]


def changes(run: Run) -> Iterator[str]:
    """A line for each name in the run that W&B gets in another spelling."""
    keys = {name: stored_key(name, run.step_metric) for name in (*run.metrics, *run.summary)}
    for name, key in (keys | {name: stored_key(name) for name in run.config}).items():
        if key != name:
            yield f'"{name}" is stored as "{key}", since W&B reserves such names'
    if (title := display_name(run.title or run.name)) != (run.title or run.name):
        yield f"W&B shows the run as {title}"
    for key, value in run.tags.items():
        if len(key) + len(value) + bool(value) > _TAG_LENGTH:
            yield f'the tag "{key}" is shortened to the {_TAG_LENGTH} characters that W&B allows'


def encodable(text: str) -> str:
    """A file name may hold bytes that are no UTF-8."""
    return text.encode("utf-8", "backslashreplace").decode()


def _clipped(text: str, length: int) -> str:
    text = encodable(text)
    return text if len(text) <= length else f"{text[: length - 9]}~{_digest(text)[:8]}"


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode("utf-8", "backslashreplace")).hexdigest()
