"""Trainings as their frameworks write them. Each `life` yields whenever a look may come."""

import json
import os
import random
import shutil
import struct
from dataclasses import dataclass, field
from pathlib import Path

from tensorboard.compat.proto.event_pb2 import Event
from tensorboard.summary.writer.record_writer import masked_crc32c


@dataclass(eq=False)
class Training:
    folder: Path
    """The lab changes this when it moves the training."""
    chance: random.Random
    clock: "Clock"
    losses: dict = field(default_factory=dict)
    """The curve that its owner would draw."""
    upheavals: int = 0
    """How often something happened after which the contract allows a rewrite."""
    is_settled: bool = False
    """It has shown its counter and a whole epoch, so growth must append."""
    abandoned: list = field(default_factory=list)
    """The losses that a resume gave up."""
    seeded: list = field(default_factory=list)
    """Its next losses, which are those of another training with its seed."""
    unproven: int = 0
    """How many resumes gave up more points than they kept, as another training would."""
    end: int = 0

    def share_seed(self, other, count):
        self.seeded = list(other.losses.values())[:count]

    def loss(self, step):
        own = round(3 / (2 + len(self.losses)) + self.chance.random() / 4, 4)
        self.losses[step] = self.seeded.pop(0) if self.seeded else own
        return self.losses[step]

    def go_back(self, step):
        dropped = [loss for at, loss in self.losses.items() if at > step]
        self.abandoned += dropped
        self.unproven += 2 * len(dropped) > len(self.losses)
        self.seeded = []
        self.losses = {at: loss for at, loss in self.losses.items() if at <= step}
        self.upheavals += 1

    def save(self, name, data, mode="wb"):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open(mode) as file:
            file.write(data.encode() if isinstance(data, str) else data)
        os.utime(path, (self.clock.tick(),) * 2)

    def append(self, name, data):
        """By random bytes, as a buffer is flushed."""
        while data:
            size = self.chance.randint(1, 2 * len(data))
            self.save(name, data[:size], "ab")
            data = data[size:]
            yield

    def scalars(self, name, step, values):
        for tag, value in values.items():
            yield from self.append(name, self.event(step, tag, value))

    def event(self, step, tag, value):
        event = Event(wall_time=self.clock.tick(), step=step)
        event.summary.value.add(tag=tag, simple_value=value)
        return record(event)

    def begin_events(self, folder):
        name = f"{folder}/events.out.tfevents.{int(self.clock.tick())}.node7"
        self.save(name, record(Event(wall_time=self.clock.now, file_version="brain.Event:2")))
        return name


class Clock:
    now = 1_700_000_000.0

    def tick(self):
        self.now += 10
        return self.now


def record(event):
    data = event.SerializeToString()
    length = struct.pack("<Q", len(data))
    return b"".join(part + struct.pack("<I", masked_crc32c(part)) for part in (length, data))


class Trainer(Training):
    """Checkpoints with the whole history in each, and maybe an event file or a Slurm capture."""

    def life(self):
        chance, history, step = self.chance, [], 0
        self.side = chance.choice(["events", "capture", None])
        self.kept, self.limit = [], chance.choice([1, 2, 99])
        end = self.end = self.end or chance.choice([120, 150, 180])
        crashes = chance.choice([0, 1, 2])
        self.launch()
        while step < end:
            step += 10
            entry = {"loss": self.loss(step), "learning_rate": 1e-4, "epoch": step / 50}
            history.append({**entry, "step": step})
            if self.side == "events":
                values = {f"train/{key}": value for key, value in entry.items()}
                yield from self.scalars(self.events, step, values)
            elif self.side == "capture":
                yield from self.append("slurm-41.out", f"{entry}\n")
            if step % 30 == 0:
                yield from self.checkpoint(step, history)
            if crashes and self.kept and step < end and chance.random() < 0.15:
                crashes, step = crashes - 1, chance.choice(self.kept)
                history = history[: step // 10]
                yield from self.resume(step)
        if chance.random() < 0.5:
            self.save("trainer_state.json", self.state(step, history, end))

    def launch(self):
        if self.side == "events":
            self.events = self.begin_events(f"runs/Nov14_{int(self.clock.now)}_node7")

    def checkpoint(self, step, history):
        self.save(f"checkpoint-{step}/trainer_state.json", self.state(step, history, self.end))
        self.kept = [at for at in self.kept if at != step] + [step]
        # Which of its logs is the richest, and which lends it times, may change at any save.
        self.upheavals += bool(self.side)
        self.is_settled = not self.side
        yield
        while len(self.kept) > self.limit:
            shutil.rmtree(self.folder / f"checkpoint-{self.kept.pop(0)}")
            yield

    def resume(self, step):
        self.go_back(step)
        self.is_settled = False
        if self.chance.random() < 0.5:
            for later in [at for at in self.kept if at > step]:
                self.kept.remove(later)
                shutil.rmtree(self.folder / f"checkpoint-{later}")
        self.launch()
        yield

    @staticmethod
    def state(step, history, end=180):
        state = {"global_step": step, "epoch": step / 50, "log_history": history, "max_steps": end}
        return json.dumps(state, indent=2)


class Loop(Training):
    """A home-made loop that appends to one file, and repeats steps after a crash."""

    def life(self):
        step, end, crashes = 0, self.chance.randint(12, 25), self.chance.choice([0, 0, 1])
        yield from self.begin()
        while step < end:
            step += 1
            yield from self.log(step)
            self.is_settled = step > 6 and step > self.reached + 1
            if crashes and step > 8 and step < end and self.chance.random() < 0.2:
                crashes, self.reached, step = 0, step, step - self.chance.randint(1, 4)
                self.go_back(step)
                self.is_settled = False
                yield from self.begin(again=True)

    reached = 0

    def begin(self, again=False):
        yield

    def accuracy(self):
        return round(self.chance.random(), 4)


class JsonLines(Loop):
    def log(self, step):
        row = {"step": step, "loss": self.loss(step), "time": self.clock.now}
        yield from self.append("metrics.jsonl", json.dumps(row) + "\n")


class Lightning(Loop):
    file = "lightning_logs/version_0/metrics.csv"

    def begin(self, again=False):
        yield from self.append(self.file, "" if again else "epoch,step,val_acc,train_loss\n")

    def log(self, step):
        yield from self.append(self.file, f"{step // 5},{step},,{self.loss(step):.4f}\n")
        if step % 5 == 4:
            yield from self.append(self.file, f"{step // 5},{step},{self.accuracy():.4f},\n")


class Printed(Loop):
    def log(self, step):
        line = f"step {step} | loss {self.loss(step):.4f} | acc {self.accuracy():.4f}\n"
        yield from self.append("train.log", line)


class Keras(Loop):
    def log(self, step):
        values = f"accuracy: {self.accuracy():.4f} - loss: {self.loss(step):.4f}"
        values += f" - val_loss: {self.accuracy():.4f}"
        yield from self.append(
            "output.log", f"Epoch {step}/30\n50/50 - 2s - 40ms/step - {values}\n"
        )


class Events(Loop):
    def begin(self, again=False):
        self.events = self.begin_events("tb")
        yield

    def log(self, step):
        values = {"train/loss": self.loss(step), "train/accuracy": self.accuracy()}
        yield from self.scalars(self.events, step, values)


class Tracked(Training):
    """A run in the lab's MLflow store, where names need not differ."""

    def life(self):
        run, start = f"{self.chance.getrandbits(128):032x}", int(self.clock.tick() * 1000)
        self.save("1/meta.yaml", "experiment_id: '1'\nlifecycle_stage: active\nname: lab\n")
        about = f"run_id: {run}\nrun_name: {self.chance.choice('ab')}\nstart_time: {start}\n"
        self.save(
            f"1/{run}/meta.yaml", f"{about}experiment_id: '1'\nlifecycle_stage: active\nstatus: 1\n"
        )
        yield
        for step in range(1, self.chance.randint(8, 15)):
            line = f"{int(self.clock.now * 1000)} {self.loss(step)} {step}\n"
            yield from self.append(f"1/{run}/metrics/loss", line)
            self.is_settled = step > 2


FRAMEWORKS = [Trainer, Trainer, Trainer, JsonLines, Lightning, Printed, Keras, Events, Tracked]
