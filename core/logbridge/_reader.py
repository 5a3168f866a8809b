"""What a reader is, and the things it may yield."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from datetime import datetime
from typing import TYPE_CHECKING, Any

from numpy.typing import ArrayLike, NDArray

from logbridge._attachment import Attachment
from logbridge._model import Status

if TYPE_CHECKING:
    from logbridge._source.source import Source


@dataclass(slots=True)
class Row:
    """Values logged together, as the log spells them. The host sorts out what is no metric."""

    step: int | float | str | None
    """None leaves it to the host: a counter among `values`, else the latest step."""
    values: Mapping[str, Any]
    _: KW_ONLY
    time: float | str | datetime | None = None
    """Unix seconds, or a date and time. One without a zone is read in the user's."""
    line: int | None = None
    """Where the row stands, if that is not `source.line`."""
    rank: int | str | None = None
    """The process that logged it, where several log the same steps. The host keeps one."""


@dataclass(frozen=True)
class Columns:
    """Many consecutive rows at once. A column is a numeric array or a list of raw cells."""

    values: Mapping[str, Sequence[Any] | NDArray[Any]]
    _: KW_ONLY
    lines: Sequence[int] | None = None


@dataclass(frozen=True)
class Curve:
    """One metric's points in logged order, for logs that keep each metric apart."""

    key: str
    steps: ArrayLike
    values: Sequence[Any] | NDArray[Any]
    _: KW_ONLY
    times: ArrayLike | None = None
    """Unix seconds."""


@dataclass(frozen=True, kw_only=True)
class Facts:
    """What is known of the run besides its curves. Later facts add to earlier ones."""

    name: str | None = None
    config: Mapping[str, Any] = field(default_factory=dict)
    summary: Mapping[str, Any] = field(default_factory=dict)
    """Closing figures. They take the step and time of the row before."""
    results: Mapping[str, Any] = field(default_factory=dict)
    """What moves during training and is no curve, such as the best metric."""
    tags: Mapping[str, str] = field(default_factory=dict)
    notes: str | None = None
    status: Status | None = None
    start: float | None = None
    end: float | None = None
    epoch_length: int | None = None
    """Steps in an epoch, where the log states it and its counter starts again in each."""
    steps_inferred: str | None = None
    """How the reader recovered steps that the log does not state."""
    group: str | None = None
    job_type: str | None = None
    counted_by: Sequence[str] = ()
    """The keys from which the reader took the steps of its rows."""
    divided_by: Sequence[str] = ()
    """Those of `source.run_keys` that the reader has applied, so that the host need not."""


@dataclass(frozen=True)
class Restart:
    """A new launch begins here, so a step that goes back is never just out of order."""

    resumed: bool = field(default=False, kw_only=True)
    """The log says that this launch carries on from a checkpoint."""


@dataclass(frozen=True)
class NewRun:
    """What follows is another run, whatever its steps."""

    name: str | None = None


Item = Row | Columns | Curve | Facts | Restart | NewRun | Attachment


@dataclass(frozen=True, kw_only=True)
class Placement:
    """Where a run stands in its tracker."""

    name: str = ""
    """Empty if its path names it. It is then the child of any run in a folder above."""
    project: str = ""
    id: str = ""
    parent: str = ""
    """The `id` of another run."""


_SIDECARS = (
    "args.json", "args.yaml", "hparams.yaml", "hparams.json", "params.json", "params.yaml",
    "sft_args.json", "training_args.json", "training_args.yaml", "opt.yaml", "hyp.yaml",
    ".hydra/config.yaml", "config.yaml", "config.json", "adapter_config.json", "training_args.bin",
)  # fmt: skip


class Reader:
    """Reads one dialect. `name`, `detect` and `read` are required.

    One object serves every source, so keep no state on `self`. Raise `LogbridgeError` for input
    that the user can fix.
    """

    name: str
    priority: int = 0
    """The highest among the readers that detect a source wins. Built-ins are below zero."""
    options: Mapping[str, str] = {}
    """The keys that `-o NAME.KEY=VALUE` may set, each with a line of help."""
    adding_option: str = ""
    """With this one set, its rows are added to those of the console reader that takes the log."""

    step_keys: Sequence[str] = ()
    """The field that holds the step: the first of these that the log has."""
    time_keys: Sequence[str] = ()
    """The field that holds a timestamp or elapsed seconds: the first that the log has."""
    step_time_key: str | None = None
    """A metric that gives the seconds one step took, for logs with no other clock."""
    not_metrics: Collection[str] = ()
    lists_are_metrics: bool = True
    """A short list in each row gives `key/0`, `key/1` and so on."""
    aliases: Mapping[str, str] = {}
    """Keys and their usual spelling (`lm loss` to `loss`), applied before names are normalized."""
    trainer: bool = False
    """Name metrics as the Hugging Face Trainer's live callbacks do."""
    framework: str = ""
    """One of "keras", "lightning", "xgboost" and "lightgbm", for `Sink.live_styles`."""
    console: bool = False
    """The log is console text: values before the first step are at step 0, not settings."""
    generic: bool = False
    """The reader knows a syntax and no writer, so choosing it is reported as a guess."""
    rewrites: bool = False
    """The writer replaces the whole file each time, so `--follow` never takes that for rotation."""
    by_line: bool = False
    """`read` needs only a line and the `head`, so workers may each read a slice of a large file."""
    threads: int = 1
    """How many runs `migrate` may read at once from a URL that this reader `opens`."""
    sidecars: Sequence[str] = _SIDECARS
    """JSON, YAML or pickled files beside the log that hold its settings."""

    def detect(self, source: Source) -> bool:
        """Whether the source is in this dialect, judged by `source.head`."""
        raise NotImplementedError

    def read(self, source: Source) -> Iterable[Item]:
        """Yield what the log holds, in its order. Do not sort, drop repeats or rename."""
        raise NotImplementedError

    def opens(self, url: str) -> bool:
        """Whether this URL or word names no file, and the reader connects to `source.path`."""
        return False

    def parts(self, source: Source) -> Mapping[str, str] | None:
        """For a tracker's store: the id and name of each run. `read` then gets `source.part`."""
        return None

    def versions(self, source: Source) -> Mapping[str, str]:
        """By id, a text that changes whenever the run does. It spares reading the run again."""
        return {}

    def placements(self, source: Source) -> Mapping[str, Placement] | None:
        """For a tracker, whose runs `migrate` takes: by id, or under "" if there are no `parts`."""
        return None

    def left_behind(self, source: Source) -> Mapping[str, int | None]:
        """For `migrate`: what the store has besides its runs, by kind. None is not counted."""
        return {}

    def files(self, source: Source) -> Iterable[Source]:
        """For a folder that this reader detects: what it reads there. The rest is searched on."""
        return source.children()

    def inner_logs(self, source: Source) -> Iterable[tuple[str, str]] | None:
        """For a container of console text, such as a notebook: a label and the text of each part.

        The host reads each with the reader that recognises it, and does not call `read`.
        """
        return None

    def made_by_logbridge(self, source: Source) -> bool:
        """Whether this is the output of an import, which is passed over among other logs."""
        return False


def holds_logs(reader: Reader) -> bool:
    """Whether its files hold logs for other readers, as a notebook does."""
    return type(reader).inner_logs is not Reader.inner_logs


def is_tracker(reader: Reader) -> bool:
    return type(reader).placements is not Reader.placements
