"""A crowded lab: trainings share seeds, folders and paths, and people work on the runs.

Around each import, every stored point and all that people did must stay. Only a resume excuses
a deleted point, and the report must count it.
"""

import random
import shutil
from collections import Counter

import numpy as np

import logbridge
from helpers import curves
from lab.simulation import Lab, opened, runs_of
from lab.trainings import Tracked, Trainer


class Crowd(Lab):
    def __init__(self, seed, people):
        """`people` has, for each sink, what makes the people who work there."""
        super().__init__(seed, people)
        self.people = {name: make(random.Random(seed)) for name, make in people.items()}
        self.gone, self.tally = [], Counter()

    def start(self):
        chance = self.chance
        ended = [t for t in self.trainings if t not in self.lives and not isinstance(t, Tracked)]
        others = [t for t in self.trainings if not isinstance(t, Tracked)]
        if ended and chance.random() < 0.7:
            earlier = chance.choice(ended)
            self.rerun(earlier)
        elif others and chance.random() < 0.4:
            earlier = chance.choice(others)
            self.begin(type(earlier), self.free_folder()).share_seed(earlier, chance.randint(1, 5))
            self.tally["same seed, other folder"] += 1
        else:
            super().start()

    def rerun(self, earlier):
        """In the earlier one's folder, and so at the very same paths."""
        chance = self.chance
        if was_seen_to_end := chance.random() < 0.5:
            self.bring_in("lab")
        shutil.rmtree(earlier.folder)
        self.trainings.remove(earlier)
        self.gone.append(earlier)
        later = self.begin(type(earlier), earlier.folder)
        self.tally["same path"] += 1
        if chance.random() < 0.6:
            later.share_seed(earlier, chance.randint(1, len(earlier.losses) - 2))
            self.tally["same seed and path"] += 1
            # With the seed and settings of one that seems unfinished, it would be a resume.
            if isinstance(later, Trainer):
                ends = [earlier.end] if was_seen_to_end else {120, 150, 180} - {earlier.end}
                later.end = chance.choice(sorted(ends))

    def bring_in(self, path):
        sinks = {name: opened(to.format("cron")) for name, to in self.to.items()}
        for name, sink in sinks.items():
            runs = runs_of(sink)
            if runs and self.chance.random() < 0.25:
                self.people[name].act(self.chance.choice(runs))
                self.tally["deeds"] += 1
        before = {name: _points(to) for name, to in self.to.items()}
        report = logbridge.import_logs(path, [to.format("cron") for to in self.sinks])
        self.faults += [each.error for each in report.destinations if each.error]
        for position, (name, to) in enumerate(self.to.items()):
            outcomes = [(_name_at(run, position), run.outcomes[position]) for run in report.runs]
            self.judge_sink(name, before[name], _points(to), outcomes)

    def judge_sink(self, sink, before, after, outcomes):
        people = self.people[sink]
        self.faults += [f"{sink}: people's work on {name} is gone" for name in people.undone()]
        for name, outcome in outcomes:
            self.actions.append(outcome.action)
            is_excused = outcome.action == "refused" and name in people.touched
            if outcome.action in ("refused", "failed") and not is_excused:
                self.faults.append(f"{sink}: {name}: {outcome}")
        told = Counter()
        for name, outcome in outcomes:
            told[name] += outcome.deleted
        for name, points in before.items():
            lost = points - after.get(name, set())
            self.tally["deleted points"] += len(lost)
            if len(lost) != told[name]:
                self.faults.append(
                    f"{sink}: {name} lost {len(lost)} points, and {told[name]} are told"
                )
            if unexcused := self.not_abandoned(lost, after):
                self.faults.append(f"{sink}: {name} lost {sorted(unexcused)}")

    def not_abandoned(self, lost, after):
        """Losses tell trainings apart. One that another step or run now has is not lost."""
        abandoned = [loss for t in self.trainings + self.gone for loss in t.abandoned]
        kept = {value for points in after.values() for _, _, value in points}
        return [
            (name, step, value)
            for name, step, value in lost
            if name in ("train/loss", "loss") and value not in kept
            if not np.isclose(abandoned, value, rtol=1e-6).any()
        ]

    def check_the_end(self):
        """Each training that is still there has arrived whole, unless people are in the way."""
        for name, to in self.to.items():
            people = self.people[name]
            stored = {
                run: {(s, np.float32(v)) for _, s, v in own} for run, own in _points(to).items()
            }
            for training in self.trainings:
                wanted = {(step, float(np.float32(loss))) for step, loss in training.losses.items()}
                # People's work may hold a run up, even at a console log that has no steps.
                values = {loss for _, loss in wanted}
                if not any(
                    wanted <= own or (run in people.touched and values & {v for _, v in own})
                    for run, own in stored.items()
                ):
                    self.faults.append(f"{name}: no run has the loss of {training.folder}")


def _name_at(run, position):
    notes = run.outcomes[position].notes
    called = (
        note.removeprefix("here the run is called ") for note in notes if note.startswith("here ")
    )
    return next(called, run.name)


def _points(to):
    """As float32, since a training's logs may differ in their digits."""
    sink = opened(to.format("cron"))
    return {
        held.name: {
            (name, step, float(np.float32(value)))
            for name, points in curves(sink.read(held)).items()
            for step, value in points
        }
        for held in runs_of(sink)
    }
