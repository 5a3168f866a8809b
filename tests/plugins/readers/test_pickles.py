import argparse
import collections
import io
import json
import os
import pickle
import random
import sys
import types
import zipfile
from enum import Enum
from pathlib import Path

import numpy as np
import pytest

import logbridge
from helpers import cli, curves, read_one, report_on, write
from logbridge import LogbridgeError
from logbridge.syntax import unpickled

HISTORY = {"loss": [0.5, 0.25, 0.125], "val_loss": [1.0, 0.75, 0.5]}
CURVES = {
    "train/loss": [*enumerate(HISTORY["loss"])],
    "eval/loss": [*enumerate(HISTORY["val_loss"])],
}
PROTOCOLS = range(pickle.HIGHEST_PROTOCOL + 1)


class Calls:
    def __init__(self, function, *arguments):
        self.reduced = function, arguments

    def __reduce__(self):
        return self.reduced


def saved_by_torch(value):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w") as archive:
        archive.writestr("training_args/data.pkl", pickle.dumps(value, 2))
        archive.writestr("training_args/version", "3\n")
    return file.getvalue()


@pytest.fixture
def defined_in(monkeypatch):
    """Makes a class picklable as one of a library that is not installed."""

    def place(module, kind):
        for name in (module.partition(".")[0], module):
            monkeypatch.setitem(sys.modules, name, sys.modules.get(name) or types.ModuleType(name))
        kind.__module__, kind.__qualname__ = module, kind.__name__
        monkeypatch.setattr(sys.modules[module], kind.__name__, kind, raising=False)
        return kind

    return place


@pytest.mark.parametrize("protocol", PROTOCOLS)
@pytest.mark.parametrize(
    "stored",
    [
        list,
        tuple,
        collections.deque,
        np.array,
        lambda values: np.array(values, ">f4"),
        lambda values: list(np.array(values, np.float32)),
        lambda values: [np.array(value) for value in values],
    ],
)
def test_history_in_any_protocol_and_container(protocol, stored):
    history = collections.defaultdict(list, {key: stored(each) for key, each in HISTORY.items()})
    assert curves(read_one(pickle.dumps(history, protocol), "history.pkl")) == CURVES


def test_keras_history_object_gives_its_history_and_not_its_model(defined_in):
    history = defined_in("keras.callbacks", type("History", (), {}))()
    vars(history).update(history=HISTORY, epoch=[0, 1, 2], model={"weights": [[0.1] * 50] * 50})
    source = report_on(pickle.dumps(history), "trainHistoryDict")
    assert [metric.name for metric in source.runs[0].metrics] == list(CURVES)


def test_pickle_for_each_epoch_and_a_torn_last_one():
    rows = [pickle.dumps({"epoch": n, "loss": 1 / n}) for n in (1, 2, 4, 5)]
    source = report_on(b"".join(rows)[:-3], "history.pkl")
    assert source.runs[0].points == 3 and "cut short" in source.warnings[0]


@pytest.mark.parametrize(
    "content",
    [
        saved_by_torch(HISTORY),
        b"".join(pickle.dumps(each, 2) for each in (0x1950A86A20F9469CFC6C, 1001, {}, HISTORY, [])),
        pickle.dumps(HISTORY | {"name": 0}, 0).replace(b"I0\n", b"S'caf\\xc3\\xa9'\n"),
    ],
    ids=["torch", "torch before 1.6", "Python 2"],
)
def test_other_writers(content):
    assert curves(read_one(content, "history.pkl")) == CURVES


def test_pandas_objects_are_named_as_what_is_left_out():
    import pandas

    source = report_on(pickle.dumps(HISTORY | {"acc": pandas.Series([0.1, 0.2])}), "history.pkl")
    assert "acc (it needs pandas" in source.warnings[0]
    assert "DataFrame" in report_on(pickle.dumps(pandas.DataFrame(HISTORY)), "history.pkl").error


def test_objects_in_numpy_files():
    np.save("dict.npy", HISTORY)
    np.save(
        "rows.npy",
        [dict(zip(HISTORY, row, strict=True)) for row in zip(*HISTORY.values(), strict=True)],
    )
    np.savez("both.npz", history=HISTORY)
    for name in ("dict.npy", "rows.npy", "both.npz"):
        assert curves(logbridge.read(name)[0]) == CURVES


def test_folder_gives_its_pickled_history_and_opens_no_other_pickle():
    write("cnn/history.pkl", pickle.dumps(HISTORY))
    for name in ("model.pkl", "loss.pt", "best_loss_0.31.pkl"):
        write(f"cnn/{name}", pickle.dumps({"loss": [9.0, 8.0, 7.0]}))
    (run,) = logbridge.read("cnn")
    assert (run.name, curves(run)) == ("cnn", CURVES)
    assert "weights" in logbridge.inspect("cnn/loss.pt").sources[0].error


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_callable_that_a_pickle_names_has_no_effect(protocol):
    write("planted.py", "open('imported', 'w')")
    hostile = {
        "shell": Calls(os.system, "touch called"),
        "code": Calls(exec, "open('called', 'w')"),
        "file": Calls(open, "called", "w"),
    }
    write("history.pkl", pickle.dumps(HISTORY | hostile, protocol))
    np.save("history.npy", HISTORY | hostile)
    write("module.pkl", b"cplanted\nanything\n(tR.")
    write("bert/training_args.bin", saved_by_torch(argparse.Namespace(seed=7, **hostile)))
    write("bert/trainer_state.json", json.dumps({"log_history": [{"step": 1, "loss": 2.0}]}))
    done = cli("inspect", "--json", "--apart", "history.pkl", "history.npy", "bert", "module.pkl")
    assert not Path("called").exists() and not Path("imported").exists()
    sources = {source["path"]: source for source in json.loads(done.stdout)["sources"]}
    for path in ("history.pkl", "history.npy", "bert/trainer_state.json"):
        assert "system, which is not called" in " ".join(sources[path]["warnings"])
    assert sources["history.pkl"]["runs"][0]["points"] == 6
    assert sources["bert/trainer_state.json"]["runs"][0]["config"] == {"seed": 7}
    assert "planted.anything" in sources["module.pkl"]["error"]


def test_skipped_value_moves_no_other_to_its_step():
    run = read_one(pickle.dumps({"loss": [3.0, Calls(float, "2"), 1.0, 0.5]}), "history.pkl")
    assert curves(run) == {"train/loss": [(0, 3.0), (2, 1.0), (3, 0.5)]}


@pytest.mark.parametrize("folder", ["bert", "bert/checkpoint-10"])
def test_training_arguments_have_the_keys_of_a_live_run(defined_in, folder):
    strategy = defined_in(
        "transformers.trainer_utils", Enum("IntervalStrategy", {"STEPS": "steps"})
    )
    arguments = argparse.Namespace(
        learning_rate=5e-5,
        max_steps=-1,
        eval_strategy=strategy.STEPS,
        output_dir=Path("/data/out"),
        report_to=["mlflow"],
        deepspeed={"stage": 2, "password": "hunter2hunter2"},
        hub_token="hunter2hunter2",
        _n_gpu=1,
    )
    write(f"{folder}/training_args.bin", saved_by_torch(arguments))
    state = {"global_step": 10, "max_steps": 10, "log_history": [{"step": 10, "loss": 2.0}]}
    assert read_one(json.dumps(state), "bert/trainer_state.json").config == {
        "learning_rate": 5e-5,
        "max_steps": 10,
        "eval_strategy": "steps",
        "output_dir": "/data/out",
        "report_to": ["mlflow"],
        "deepspeed": "{'stage': 2, 'password': '***'}",
        "hub_token": "***",
    }


def doubled(times):
    value = [0.5]
    for _ in range(times):
        value = [value, value]
    return pickle.dumps(value)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (doubled(60), "expands"),
        (b"]" * 5000 + b"a" * 4999 + b".", "nested"),
        (b"})" + b"\x85" * 200_000 + b"Ns.", "nested"),
        (pickle.dumps(np.empty((10**9, 0))), "expands"),
        (saved_by_torch(bytes(2**25)), "larger"),
        (b"\x80\x04\x8e" + (2**60).to_bytes(8, "little"), "damaged"),
        (pickle.dumps(HISTORY)[:-9], "cut short"),
    ],
    ids=["doubled", "deep", "deep key", "empty rows", "zipped", "long bytes", "cut"],
)
def test_limits(content, cause):
    with pytest.raises(LogbridgeError, match=cause):
        unpickled(content, share=0.01)


def test_value_that_holds_itself_is_skipped():
    history = dict(HISTORY)
    history["parent"] = history
    found = unpickled(pickle.dumps(history))
    assert found.data == HISTORY and list(found.skipped) == ["parent (it holds itself)"]


def test_damaged_pickles_give_plain_data_or_a_clear_error():
    rich = {**HISTORY, "a": np.eye(2), "s": np.float32(1), "o": argparse.Namespace(p=Path("x"))}
    rich |= {"objects": np.array([{}, None]), "set": {1}, "d": collections.OrderedDict(x=(1,))}
    seeds = [pickle.dumps(rich, protocol) for protocol in PROTOCOLS] + [saved_by_torch(rich)]
    chance, read = random.Random(0), 0
    for _ in range(int(os.environ.get("FUZZ_ROUNDS", 4000))):
        content = bytearray(chance.choice(seeds))
        for _ in range(chance.randint(1, 3)):
            at, other = chance.randrange(len(content)), chance.randrange(len(content))
            new = chance.choice(
                [chance.randbytes(1), content[other : other + chance.randint(0, 9)]]
            )
            content[at : at + chance.choice([0, 1, len(new)])] = new
        try:
            json.dumps(unpickled(bytes(content)).data).encode()
            read += 1
        except LogbridgeError:
            pass
    assert read > 100
