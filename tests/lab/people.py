"""What people and live processes do to imported runs. Each deed gives a test that it stands."""

import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

from tensorboard.compat.proto.event_pb2 import Event

from lab.trainings import record

THEIR_STEP = 900


class People:
    """`deeds` has, by a run's name, the tests of what was done to it."""

    def __init__(self, chance):
        self.chance, self.deeds, self.count = chance, {}, 0
        self.touched = set()

    def act(self, held):
        self.count += 1
        self.touched.add(held.name)
        roll = self.chance.random()
        if roll < 0.15:
            self.delete(held)
            self.deeds.pop(held.name, None)
            return
        name, deed = held.name, None
        if roll < 0.4:
            name, deed = self.restore(held)
        deed = deed or self.chance.choice(self.edits)(held)
        self.touched.add(name)
        self.deeds.setdefault(name, []).append(deed)

    def undone(self):
        return [name for name, deeds in self.deeds.items() if not all(deed() for deed in deeds)]

    @property
    def value(self):
        return 100.0 + self.count


def _file_stays(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content)
    return lambda: path.exists() and path.read_bytes().startswith(content[:64])


class AtFiles(People):
    """For the sinks in which a run is a folder. A backup has each state that was looked at."""

    def __init__(self, chance):
        super().__init__(chance)
        self.backup = {}

    def act(self, held):
        for file in self.run_files(held):
            self.backup.setdefault(held.name, {})[file] = file.read_bytes()
        super().act(held)

    def delete(self, held):
        for folder in self.folders(held):
            shutil.rmtree(folder)
        self.backup.pop(held.name, None)

    def restore(self, held):
        for file, content in self.backup.get(held.name, {}).items():
            if not (file.exists() and file.stat().st_size):
                return held.name, _file_stays(file, content)
        return held.name, None

    def add_a_file(self, held):
        return _file_stays(self.folders(held)[0] / f"notes{self.count}.txt", b"diverges late")


class AtTensorBoard(AtFiles):
    def __init__(self, chance):
        super().__init__(chance)
        self.edits = [self.add_a_file, self.log_live]

    def folders(self, held):
        return [Path("cron/board", held.handle.folder)]

    def delete(self, held):
        """Not the runs in the folders below it."""
        for file in filter(Path.is_file, self.folders(held)[0].iterdir()):
            file.unlink()
        self.backup.pop(held.name, None)

    def run_files(self, held):
        return [file for file in self.folders(held)[0].glob("*.logbridge.*") if file.stat().st_size]

    def log_live(self, held):
        event = Event(wall_time=2e9, step=THEIR_STEP + self.count)
        event.summary.value.add(tag="train/loss", simple_value=self.value)
        name = f"events.out.tfevents.20000000{self.count:02}.node"
        return _file_stays(self.folders(held)[0] / name, record(event))


class AtWandbFolder(AtFiles):
    def __init__(self, chance, sdk_file):
        super().__init__(chance)
        self.sdk_file, self.edits = sdk_file, [self.add_a_file, self.resume_offline]

    def folders(self, held):
        own = [Path("cron/wandb", folder) for folder in held.handle.folders]
        return own + [Path("cron/wandb", folder) for folder in held.handle.by_others]

    def run_files(self, held):
        return list(self.folders(held)[0].glob("*.wandb"))

    def resume_offline(self, held):
        run_id = held.handle.run_id
        folder = Path(f"cron/wandb/offline-run-20330101_{self.count:06}-{run_id}")
        return _file_stays(folder / f"run-{run_id}.wandb", self.sdk_file.read_bytes())


class AtCsv(People):
    table = Path("cron/points.csv")

    def __init__(self, chance):
        super().__init__(chance)
        self.edits = [self.add_a_point, self.add_a_note, self.change_a_value]

    def lines(self):
        return self.table.read_text().splitlines()

    def save(self, lines):
        self.table.write_text("".join(f"{line}\n" for line in lines))

    def add(self, line):
        self.save([*self.lines(), line])
        # A rewrite may spell the time anew.
        start, _, value = line.rsplit(",", 2)
        return lambda: any(x.startswith(start) and x.endswith(value) for x in self.lines())

    def add_a_point(self, held):
        return self.add(f"{held.name},train/loss,{THEIR_STEP + self.count},2e9,{self.value}")

    def add_a_note(self, held):
        return self.add(f"{held.name},note {self.count},,,diverges late")

    def change_a_value(self, held):
        own = (x for x in self.lines() if x.startswith(f"{held.name},train/loss,"))
        line = next((x for x in own if float(x.rpartition(",")[2]) < 100), None)
        if line is None:
            return self.add_a_point(held)
        self.save(x for x in self.lines() if x != line)
        return self.add(f"{line.rpartition(',')[0]},{self.value}")

    def delete(self, held):
        self.save(x for x in self.lines() if not x.startswith(f"{held.name},"))

    def restore(self, held):
        """A table has no bin."""
        return held.name, None


class AtMlflow(People):
    def __init__(self, chance):
        from mlflow import MlflowClient

        super().__init__(chance)
        self.client = MlflowClient(f"sqlite:///{Path('cron/mlflow.db').resolve()}")
        self.edits = [self.log_live, self.set_tag, self.add_param, self.link_data, self.register]
        self.edits += [self.rename, self.change_group]

    def some_run(self, held, test):
        """Whether an active run of that training, under whichever id, passes."""
        own = f"tags.`logbridge.id` = '{held.handle[-1].tags['logbridge.id']}'"
        return lambda: any(map(test, self.client.search_runs([held.handle[-1].experiment], own)))

    def is_active(self, run_id):
        return lambda: self.client.get_run(run_id).info.lifecycle_stage == "active"

    def log_live(self, held):
        value = self.value
        self.client.log_metric(
            held.handle[-1].id, "train/loss", value, step=THEIR_STEP + self.count
        )

        def has_it(run):
            history = self.client.get_metric_history(run.info.run_id, "train/loss")
            return value in [point.value for point in history]

        return self.some_run(held, has_it)

    def set_tag(self, held):
        self.client.set_tag(held.handle[-1].id, key := f"verdict{self.count}", "keep")
        return self.some_run(held, lambda run: key in run.data.tags)

    def change_group(self, held):
        self.client.set_tag(held.handle[-1].id, "group", "paper")
        return self.some_run(held, lambda run: run.data.tags.get("group") == "paper")

    def rename(self, held):
        self.client.update_run(held.handle[-1].id, name="baseline")
        return self.some_run(held, lambda run: run.info.run_name == "baseline")

    def add_param(self, held):
        self.client.log_param(held.handle[-1].id, key := f"cluster{self.count}", "b")
        return self.some_run(held, lambda run: key in run.data.params)

    def link_data(self, held):
        from mlflow.entities import Dataset, DatasetInput

        data = DatasetInput(Dataset(f"set{self.count}", "0", "local", "{}"))
        self.client.log_inputs(held.handle[-1].id, [data])
        return self.is_active(held.handle[-1].id)

    def register(self, held):
        run_id, name = held.handle[-1].id, f"model{self.count}"
        self.client.create_registered_model(name)
        self.client.create_model_version(name, f"runs:/{run_id}/model", run_id=run_id)
        return self.is_active(run_id)

    def delete(self, held):
        own = f"tags.`logbridge.id` = '{held.handle[-1].tags['logbridge.id']}'"
        for run in self.client.search_runs([held.handle[-1].experiment], own):
            self.client.delete_run(run.info.run_id)

    def restore(self, held):
        query = (
            "SELECT run_uuid, value FROM runs JOIN tags USING (run_uuid) "
            "WHERE lifecycle_stage = 'deleted' AND key LIKE '%logbridge.mark' ORDER BY runs.rowid"
        )
        with closing(sqlite3.connect("cron/mlflow.db")) as db:
            deleted = db.execute(query).fetchall()
        if not deleted:
            return held.name, None
        run_id, mark = self.chance.choice(deleted)
        self.client.restore_run(run_id)
        name, run = json.loads(mark)["name"], self.client.get_run(run_id)
        own = f"tags.`logbridge.id` = '{run.data.tags['logbridge.id']}'"
        is_alone = len(self.client.search_runs([run.info.experiment_id], own)) == 1
        # Deleted and restored between two imports, it is as if it had never been away.
        is_unnoticeable = is_alone and "mlflow.logbridge.replaced" not in run.data.tags
        return name, (lambda: True) if is_unnoticeable else self.is_active(run_id)


class AtWandbServer(People):
    def __init__(self, chance, server):
        super().__init__(chance)
        self.server = server
        self.edits = [self.log_live, self.rename, self.regroup, self.tag, self.edit, self.log_model]

    def run(self, held):
        return self.server.runs["logbridge", held.handle.runs[-1].id]

    def some_run(self, held, test):
        stem = self.run(held).id[:18]
        return lambda: any(
            test(run) for run in self.server.runs.values() if run.id.startswith(stem)
        )

    def log_live(self, held):
        row = {"_step": THEIR_STEP + self.count, "_timestamp": 2e9, "train/loss": self.value}
        self.run(held).rows.append(row)
        return self.some_run(held, lambda run: row in run.rows)

    def rename(self, held):
        self.run(held).name = "baseline"
        return self.some_run(held, lambda run: run.name == "baseline")

    def regroup(self, held):
        self.run(held).group = "paper"
        return self.some_run(held, lambda run: run.group == "paper")

    def tag(self, held):
        self.run(held).tags.append("best")
        return self.some_run(held, lambda run: "best" in run.tags)

    def edit(self, held):
        self.run(held).config["max_steps"] = {"value": 7}
        return self.some_run(held, lambda run: run.config.get("max_steps") == {"value": 7})

    def log_model(self, held):
        self.run(held).artifacts.append(("net", "model"))
        return self.some_run(held, lambda run: run.artifacts)

    def delete(self, held):
        self.server.delete(self.run(held))

    def restore(self, held):
        """W&B never gives a deleted run back."""
        return held.name, None
