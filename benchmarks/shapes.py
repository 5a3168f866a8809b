"""Seeded logs of many shapes. Each function writes about that many points into a folder."""

import gzip
import json
import pickle
import random
from collections.abc import Callable, Iterable, Iterator
from datetime import datetime, timedelta
from pathlib import Path

import numpy as np
from data import KEYS, rows

Shape = Callable[[Path, int], Path]
SHAPES: dict[str, Shape] = {}
_random = random.Random()


def write_shape(name: str, folder: Path, points: int) -> Path:
    _random.seed(points)
    folder.mkdir(parents=True)
    return SHAPES[name](folder, points)


def shape(write: Shape) -> Shape:
    SHAPES[write.__name__] = write
    return write


def text(file: str) -> Callable[[Callable[[int], Iterable[object]]], None]:
    """Makes a shape of a generator of lines. A dict is written as JSON."""

    def register(lines: Callable[[int], Iterable[object]]) -> None:
        SHAPES[lines.__name__] = lambda folder, points: _write(folder / file, lines(points))

    return register


def _write(path: Path, lines: Iterable[object]) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    with (gzip.open if path.suffix == ".gz" else open)(path, "wt", encoding="utf-8") as file:
        file.writelines(f"{json.dumps(x) if isinstance(x, dict) else x}\n" for x in lines)
    return path


def _steps(count: int) -> range:
    return range(1, count + 1)


def _loss(step: int) -> float:
    return 2 / step**0.2 + _random.random() / 20


def _score(step: int) -> float:
    return 0.9 - 0.5 / step**0.2 + _random.random() / 50


def _date(step: int) -> datetime:
    return datetime(2024, 1, 1) + timedelta(seconds=step)


def _words(count: int) -> list[str]:
    return ["".join(_random.choices("abcdefghijklmnop", k=7)) for _ in range(count)]


def _cells(*cells: object) -> str:
    return ",".join(map(str, cells))


def _history(points: int) -> dict[str, list[float]]:
    return {key: [_loss(step) for step in _steps(points // 2)] for key in ("loss", "val_loss")}


@text("run.jsonl")
def jsonl_flat(points: int) -> Iterator[object]:
    return rows(points // 10)


@text("run.jsonl.gz")
def jsonl_gzip(points: int) -> Iterator[object]:
    return rows(points // 10)


@text("run.jsonl")
def jsonl_nan(points: int) -> Iterator[object]:
    return rows(points // 10, diverged=True)


@text("run.jsonl")
def jsonl_one_value(points: int) -> Iterator[object]:
    return ({"step": step, "loss": _loss(step)} for step in _steps(points))


@text("run.jsonl")
def jsonl_dated(points: int) -> Iterator[object]:
    for step in _steps(points // 2):
        yield {"time": _date(step).isoformat(), "step": step, "loss": _loss(step), "lr": 1 / step}


@text("run.jsonl")
def jsonl_nested(points: int) -> Iterator[object]:
    for step in _steps(points // 4):
        yield {"step": step} | {k: {"loss": _loss(step), "acc": _score(step)} for k in "ab"}


@text("run.jsonl")
def jsonl_long(points: int) -> Iterator[object]:
    for step in _steps(points // 10):
        yield from ({"step": step, "metric": key, "value": _loss(step)} for key in KEYS)


@text("run.jsonl")
def jsonl_sparse(points: int) -> Iterator[object]:
    names = _words(1000)
    for step in _steps(points // 5):
        yield {"step": step, "loss": _loss(step)} | dict.fromkeys(_random.sample(names, 4), 0.5)


@text("run.jsonl")
def jsonl_wide(points: int) -> Iterator[object]:
    names = ["loss", *_words(points // 50)]
    return ({"step": step} | {name: _loss(step) for name in names} for step in _steps(50))


@text("run.jsonl")
def jsonl_lists(points: int) -> Iterator[object]:
    for step in _steps(points // 10):
        yield {"step": step, "loss": _loss(step), "class_acc": [_score(step) for _ in range(9)]}


@text("run.jsonl")
def jsonl_resumed_often(points: int) -> Iterator[object]:
    for launch in range(points // 240):
        for step in range(100 * launch + 1, 100 * launch + 121):
            yield {"step": step, "loss": _loss(step), "acc": _score(step)}


@text("run.jsonl")
def jsonl_many_runs(points: int) -> Iterator[object]:
    for seed in range(points // 500):
        for step in _steps(250):
            yield {"seed": seed, "step": step, "loss": _loss(step), "acc": _score(step)}


@text("run.csv")
def csv_flat(points: int) -> Iterator[object]:
    yield _cells("step", *KEYS)
    yield from (_cells(*row.values()) for row in rows(points // 10))


@text("run.csv")
def csv_decimal_commas(points: int) -> Iterator[object]:
    yield ";".join(["step", *KEYS])
    yield from (";".join(map(str, row.values())).replace(".", ",") for row in rows(points // 10))


@text("run.csv")
def csv_quoted(points: int) -> Iterator[object]:
    yield _cells("time", "split", "step", "loss", "acc")
    for step in _steps(points // 4):
        for split in ("train", "val"):
            yield _cells(*(f'"{c}"' for c in (_date(step), split, step, _loss(step), _score(step))))


@text("metrics.csv")
def csv_sparse(points: int) -> Iterator[object]:
    """As Lightning writes it, when each call logs another few of 300 metrics."""
    yield _cells("step", "loss", *_words(299))
    for row in range(points // 2):
        step, at = 1 + row // 150, row % 150 * 2
        yield f"{step}{',' * at},{_loss(step):.5f},{_loss(step):.5f}{',' * (298 - at)}"


@text("run.csv")
def csv_wide(points: int) -> Iterator[object]:
    yield _cells("epoch", "loss", *_words(points // 50))
    yield from (_cells(s, *(_loss(s) for _ in range(points // 50 + 1))) for s in _steps(50))


@text("trainer_state.json")
def json_trainer_state(points: int) -> Iterator[object]:
    log = [
        {"epoch": s / 1e4, "step": s, "loss": _loss(s), "lr": 1 / s} for s in _steps(points // 3)
    ]
    yield json.dumps({"global_step": len(log), "log_history": log}, indent=2)


@text("history.json")
def json_history(points: int) -> Iterator[object]:
    yield _history(points)


@text("history.json")
def json_by_epoch(points: int) -> Iterator[object]:
    yield {f"epoch_{s}": {"loss": _loss(s), "acc": _score(s)} for s in _steps(points // 2)}


@text("results.json")
def json_many_runs(points: int) -> Iterator[object]:
    yield {name: _history(500) for name in _words(points // 500)}


@shape
def pickled_history(folder: Path, points: int) -> Path:
    (path := folder / "history.pkl").write_bytes(pickle.dumps(_history(points)))
    return path


@shape
def arrays(folder: Path, points: int) -> Path:
    np.savez(path := folder / "history.npz", **_history(points))
    return path


@text("loss.txt")
def number_lines(points: int) -> Iterator[object]:
    return map(_loss, _steps(points))


@text("train.log")
def text_plain(points: int) -> Iterator[object]:
    return (f"step {s} loss {_loss(s):.4f} acc {_score(s):.4f}" for s in _steps(points // 2))


@text("train.log")
def text_dated_epochs(points: int) -> Iterator[object]:
    for step in _steps(points // 2):
        prefix, (epoch, batch) = f"{_date(step)},001 - INFO -", divmod(step - 1, 100)
        yield f"{prefix} Epoch [{epoch}][{batch}/100] Loss {_loss(step):.4f} ({_loss(step):.4f})"
        if batch == 99:
            yield f"{prefix} Validation accuracy: {_score(step):.2%}"


@text("train.log")
def text_yearless_ranks(points: int) -> Iterator[object]:
    for step in _steps(points // 4):
        values = f"step {step} loss {_loss(step):.4f} acc {_score(step):.3f} lr {1 / step:.2e} n 4"
        yield from (f"[rank{rank}]: I{_date(step):%m%d %H:%M:%S} INFO {values}" for rank in "01")


@text("train.log")
def text_sections(points: int) -> Iterator[object]:
    for epoch in _steps(points // 4):
        yield f"Epoch {epoch}/{points // 4}"
        for split in ("Training", "Validation"):
            yield f"{split}:\nLoss: {_loss(epoch):.4f} Acc: {_score(epoch):.4f}"


@text("train.log")
def text_many_kinds(points: int) -> Iterator[object]:
    tasks = _words(1000)
    for step in _steps(points // 1000):
        yield f"step {step} loss {_loss(step):.4f}"
        yield from (f"eval {task} accuracy {_score(step):.3f}" for task in tasks)


@text("train.log")
def text_among_prose(points: int) -> Iterator[object]:
    for step in _steps(points // 2):
        yield f"step {step} loss {_loss(step):.4f} acc {_score(step):.4f}"
        if step % 10 == 0:
            yield f"sample {step // 10}: {' '.join(_words(9))}"


@text("train.log")
def text_many_runs(points: int) -> Iterator[object]:
    for fold in _steps(points // 500):
        yield f"===== Fold {fold} ====="
        yield from (f"Epoch {s} loss {_loss(s):.4f} val_acc {_score(s):.4f}" for s in _steps(250))


@text("train.log")
def text_table(points: int) -> Iterator[object]:
    yield "Starting the training\n  epoch    train_loss    valid_acc    valid_loss"
    for epoch in _steps(points // 3):
        yield f"{epoch:7}{_loss(epoch):14.4f}{_score(epoch):13.4f}{_loss(epoch):14.4f}"


@text("train.log")
def text_bars(points: int) -> Iterator[object]:
    for epoch in range(points // 400):
        yield "".join(
            f"\rEpoch {epoch}: {at // 2:3}%|███  | {at}/200 [00:{at // 4:02}<00:09, 4.01it/s, "
            f"loss={_loss(200 * epoch + at):.4f}, acc={_score(200 * epoch + at):.3f}]"
            for at in _steps(200)
        )


@text("train.log")
def text_keras(points: int) -> Iterator[object]:
    for epoch in _steps(points // 4):
        values = (
            f"{k}loss: {_loss(epoch):.4f} - {k}acc: {_score(epoch):.4f}" for k in ("", "val_")
        )
        yield f"Epoch {epoch}/{points // 4}"
        yield f"50/50 [{'=' * 30}] - 2s 40ms/step - {' - '.join(values)}"


@text("slurm-1.out")
def text_trainer(points: int) -> Iterator[object]:
    for step in _steps(points // 4):
        values = {"loss": _loss(step), "grad_norm": _loss(step), "learning_rate": 1 / step}
        yield str(values | {"epoch": step / 1e4})


@text("train.log")
def text_boxes(points: int) -> Iterator[object]:
    for step in _steps(points // 4):
        yield f"{'-' * 34}\n| time/              |           |"
        yield f"|    total_timesteps | {2048 * step:<9} |\n| train/             |           |"
        for key in ("loss", "value_loss", "entropy_loss", "approx_kl"):
            yield f"|    {key:<15} | {_loss(step):<9.4f} |"
        yield "-" * 34


@shape
def folder_of_runs(folder: Path, points: int) -> Path:
    for run in range(points // 500):
        _write(folder / f"run{run}" / "metrics.jsonl", rows(50, seed=run))
    return folder


@shape
def folder_of_checkpoints(folder: Path, points: int) -> Path:
    """Nine for each run, each with the history so far."""
    for run in range(max(round(points / 10_000), 1)):
        log = [{"epoch": s / 1e3, "step": s, "loss": _loss(s)} for s in _steps(1000)]
        for step in range(100, 1000, 100):
            state = {"global_step": step, "log_history": log[:step]}
            _write(folder / f"run{run}" / f"checkpoint-{step}" / "trainer_state.json", [state])
    return folder
