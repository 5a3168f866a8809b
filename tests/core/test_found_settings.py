import json
import random

import pytest

import logbridge
from helpers import actions, cli, losses, read_one, write
from logbridge.syntax import printed_settings

TRAINING = "".join(f"step {step} | loss {1 / step:.4f}\n" for step in range(1, 9))


def typed(config):
    return {key: repr(value) for key, value in config.items()}


HEADS = {
    "Namespace(lr=1e-05, amp=True, name='a, b', sizes=[1, 2], resume=None, seed='7')": {
        "lr": 1e-05,
        "amp": True,
        "name": "a, b",
        "sizes": [1, 2],
        "resume": None,
        "seed": "7",
    },
    "2024-03-01 09:30:00 INFO args: Namespace(device=device(type='cuda'), out=PosixPath('o'))": {
        "device": "device(type='cuda')",
        "out": "o",
    },
    "TrainingArguments(\nlearning_rate=2e-05,\nhow=<How.NO: 'no'>,\nto=a,b,\n)": {
        "learning_rate": 2e-05,
        "how": "<How.NO: 'no'>",
        "to": "a,b",
    },
    "{'opt': {'lr': 0.1, 'betas': (0.9, 0.99)},\n 'loss': 'mse'}": {
        "opt.lr": 0.1,
        "opt.betas": [0.9, 0.99],
        "loss": "mse",
    },
    'config:\n{\n  "width": 8,\n  "tied": false\n}': {"width": 8, "tied": False},
    "lr = 0.01\nloss_weight = 0.5\nmodel = res net": {
        "lr": 0.01,
        "loss_weight": 0.5,
        "model": "res net",
    },
    "Arguments:\n  depth ....... 3\n  id .......... 007": {"depth": 3, "id": "007"},
    "model:\n  depth: 3\noptim:\n  lr: 0.1\nseed: 1": {
        "model.depth": 3,
        "optim.lr": 0.1,
        "seed": 1,
    },
    "| batch size | 32 |\n| Optimizer | adam |": {"batch size": 32, "Optimizer": "adam"},
    "lr=0.1, steps=10,000, gpus=0,1": {"lr": 0.1, "steps": 10000, "gpus": "0,1"},
    "lr = 0.1 # base\nurl: db://bob:a:b=c@host:54/x\nauth:\n  bob: sesame": {
        "lr": 0.1,
        "url": "db://***@host:54/x",
        "auth.bob": "***",
    },
    "Parameter  Value\n-----  -----\nlr     0.1\nbetas  [0.9, 0.99]\nseed   1": {
        "lr": 0.1,
        "betas": [0.9, 0.99],
        "seed": 1,
    },
    "{'lr': np.float64(0.01)}": {"lr": 0.01},
    "batch size: 8\nEffective batch size: 32": {"batch size": 8, "Effective batch size": 32},
    "Training with lr=0.1, wd=0 and more": {"lr": 0.1, "wd": 0},
    "optimizer = dict(type='SGD', lr=0.02)": {"optimizer.type": "SGD", "optimizer.lr": 0.02},
    "+ python train.py --lr 3e-4 --amp --tag='a b' \\\n --sizes 1 2 --shift -1 seed=3 > out": {
        "lr": 3e-4,
        "amp": True,
        "tag": "a b",
        "sizes": [1, 2],
        "shift": -1,
        "seed": 3,
    },
}


@pytest.mark.parametrize("head", HEADS)
def test_the_head_of_a_console_log_gives_typed_settings(head):
    run = read_one(f"{head}\n{TRAINING}", "train.log")
    assert typed(run.config) == typed(HEADS[head])
    assert list(run.metrics) == ["train/loss"]


@pytest.mark.parametrize(
    "head",
    [
        "Epoch 0: lr=0.1, batch_size=32",
        "val_loss: 2.31, val_acc: 0.1, lr: 0.1",
        "{'loss': 2.5, 'learning_rate': 0.001, 'epoch': 0.0}",
        "  (conv): Conv2d(3, 64, kernel_size=(3, 3), bias=False)",
        "name: Tesla major: 3 minor: 7\npciBusID: 0000:00:04.0",
        "Warning: pass --force to train.py if you really want to overwrite the old folder",
        "Settings:\nwarm: yes\ntrain acc   val_acc  train_loss",
        "Namespace(lr=0.1, never_closed=[",
    ],
)
def test_progress_layers_devices_and_prose_are_no_settings(head):
    assert read_one(f"{head}\n{TRAINING}", "train.log").config == {}


def test_printed_code_stays_text_and_credentials_are_masked(tmp_path):
    head = "Namespace(x=__import__('os').mkdir('ran'), hf_token='hunter2hunter2')\n"
    run = read_one(head + "python a.py --api-key sesame --lr 1\n" + TRAINING, "train.log")
    assert run.config == {
        "x": "__import__('os').mkdir('ran')",
        "hf_token": "***",
        "api-key": "***",
        "lr": 1,
    }
    assert not (tmp_path / "ran").exists()


def test_any_text_is_parsed_without_an_error():
    seeded = random.Random(0)
    pieces = [
        *"{}[]()'\",:=|\n \\-",
        "Namespace(",
        "lr",
        "0.1",
        "dict(",
        "python a.py --",
        "[" * 500,
    ]
    for _ in range(1500):
        text = "".join(seeded.choices(pieces, k=seeded.randrange(30)))
        json.dumps(printed_settings(text))


def test_each_training_in_one_file_has_its_own_settings_and_ending():
    crash = "Traceback (most recent call last):\nRuntimeError: nan\n"
    text = f"Namespace(lr=0.1, depth=3)\n{TRAINING}{crash}Training with lr=0.2\n{TRAINING}"
    runs = logbridge.read(write("sweep.out", text))
    assert [(run.config, run.status) for run in runs] == [
        ({"lr": 0.1, "depth": 3}, "failed"),
        ({"lr": 0.2, "depth": 3}, "finished"),
    ]


@pytest.mark.parametrize(
    ("path", "expected"),
    [
        ("lr=0.01,seed=0/metrics.jsonl", {"lr": 0.01, "seed": 0}),
        ("opt=adam/lr=1e-3.jsonl", {"opt": "adam", "lr": 0.001}),
        ("run3_batch_size=32_amp=True/log.jsonl", {"batch_size": 32, "amp": True}),
        ("data=tiny_imagenet_lr=0.1.jsonl", {"data": "tiny_imagenet", "lr": 0.1}),
        (
            "fit_4f2a_00000_0_lr=0.1,m.depth=3_2024-01-01_12-00-00/a.jsonl",
            {"lr": 0.1, "m.depth": 3},
        ),
        ("fit_0_lr=0.0000,seed=1/a.jsonl", {"seed": 1}),
        ("actor-lr=0_001,critic-lr=0.2/a.jsonl", {"actor-lr": 0.001, "critic-lr": 0.2}),
        ("date=2024-01-05,password=sesame/a.jsonl", {"date": "2024-01-05", "password": "***"}),
    ],
)
def test_a_path_gives_settings(path, expected):
    assert typed(read_one(losses([1, 2]), path).config) == typed(expected)


@pytest.mark.parametrize(
    ("pattern", "path", "expected"),
    [
        ("lr{lr}_bs{batch_size}", "lr_sweep/lr1e-3_bs32.jsonl", {"lr": 0.001, "batch_size": 32}),
        ("{model}_lr{lr:.0e}", "a/resnet_18_lr0.5/log.jsonl", {"model": "resnet_18", "lr": 0.5}),
        ("{opt}/{}seed{seed}", "adam/x_seed3_old.jsonl", {"opt": "adam", "seed": 3}),
        ("lr{lr}", "clr5.jsonl", {}),
    ],
)
def test_a_name_pattern_gives_settings(pattern, path, expected):
    options = logbridge.Options(name_pattern=pattern)
    (source,) = logbridge.inspect(write(path, losses([1, 2])), options).sources
    assert typed(source.runs[0].config) == typed(expected)
    assert any("does not match" in text for text in source.warnings) == (not expected)


@pytest.mark.parametrize("pattern", ["lr", "lr{", "{a}{b}", "{a}_{a}"])
def test_a_faulty_name_pattern_is_refused(pattern):
    with pytest.raises(logbridge.UsageError, match="--name-pattern"):
        logbridge.Options(name_pattern=pattern)


def test_hydras_files_are_found_above_the_log_and_a_change_is_noticed():
    write("sweep/0/csv/version_0/metrics.jsonl", losses(range(9)))
    write("sweep/0/.hydra/overrides.yaml", "- optim=sgd\n- +a.b=3\n- ~c\n- hydra.mode=x\n")
    (run,) = logbridge.import_logs("sweep", "tensorboard").runs
    assert run.config == {"optim": "sgd", "a.b": 3}
    write("sweep/0/.hydra/config.yaml", "lr: 1e-3\n")
    (run,) = logbridge.import_logs("sweep", "tensorboard").runs
    assert run.config == {"optim": "sgd", "a.b": 3, "lr": 0.001}


def test_a_logs_own_numbers_win_over_a_file_that_several_logs_share():
    write("config.yaml", "lr: 0.5\nseed: 0\nmodel: big\n")
    run = read_one(f"Namespace(lr=0.1, model=Net())\n{TRAINING}", "seed=4.log")
    assert run.config == {"lr": 0.1, "seed": 4, "model": "big"}


def test_explain_says_where_each_setting_came_from():
    write("seed=1/args.json", '{"depth": 3}')
    write("seed=1/bs8.log", f"hello\nNamespace(lr=0.1)\n{TRAINING}")
    shown = cli("inspect", "--explain", "--name-pattern", "bs{bs}", "seed=1/bs8.log").stdout
    assert "seed = 1  (in the path)" in shown
    assert "lr = 0.1  (printed at line 2)" in shown
    assert "depth = 3  (in seed=1/args.json)" in shown
    assert "bs = 8  (by --name-pattern)" in shown


def test_a_capture_that_gives_way_to_a_better_log_leaves_its_settings_and_ending():
    write("a/job/metrics.jsonl", [{"step": s, "loss": round(1 / s, 4)} for s in range(1, 9)])
    write("a/job/slurm-1.out", f"Namespace(lr=0.1)\n{TRAINING}Traceback (most recent call last):\n")
    (run,) = logbridge.read("a")
    assert (run.reader, run.config, run.status) == ("jsonl", {"lr": 0.1}, "failed")


@pytest.mark.parametrize("to", ["tensorboard", "wandb"])
def test_a_run_that_was_imported_earlier_gains_settings_and_no_warning(to):
    log = write("lr0.5.jsonl", losses([1, 2]))
    logbridge.import_logs(log, to)
    options = logbridge.Options(name_pattern="lr{lr}")
    assert not logbridge.verify(log, to, options).ok
    report = logbridge.import_logs(log, to, options)
    assert (report.sources[0].warnings, report.runs[0].outcomes[0].notes) == ([], [])
    assert logbridge.verify(log, to, options).ok
    assert actions(logbridge.import_logs(log, to, options)) == ["unchanged"]


@pytest.mark.parametrize(
    ("tag", "text"),
    [
        ("args", json.dumps({"learning_rate": 5e-05, "hub_token": "hunter2"}, indent=2)),
        ("hyperparameters", "|param|value|\n|-|-|\n|learning_rate|5e-05|\n|hub_token|hunter2|"),
    ],
)
def test_settings_come_from_text_in_event_files(tag, text):
    from tensorboardX import SummaryWriter

    with SummaryWriter("runs/a") as writer:
        writer.add_text(tag, text)
        writer.add_text("sample", "lr = 3")
        writer.add_scalar("train/loss", 0.5, 1)
    (run,) = logbridge.read("runs")
    assert run.config == {"learning_rate": 5e-05, "hub_token": "***"}
