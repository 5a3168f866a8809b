"""What a follower notices from turn to turn, and what it leaves alone."""

import json
import os
from collections import Counter
from contextlib import ExitStack

import pytest

from helpers import board, losses, wait_for, write
from logbridge._command import Command
from logbridge._files import folder_cache
from logbridge._following.follow import Follower
from logbridge._following.pipe import Pipes


@pytest.fixture
def follow():
    with ExitStack() as stack:

        def start(*paths):
            command = stack.enter_context(Command(paths, None, "tensorboard"))
            follower = Follower(
                command, Pipes(command.paths, ".", None, print), print, print, overwrite=False
            )
            follower.take_turn()
            return follower

        yield start


def steps():
    return {run: [step for step, _ in tags["train/loss"]] for run, tags in board().items()}


def reaches(follower, expected):
    wait_for(lambda: follower.take_turn() and steps() == expected, seconds=30)


def add(path, rows):
    with open(path, "a") as file:
        file.writelines(json.dumps(row) + "\n" for row in rows)


def test_turn_at_rest_asks_once_about_each_log_and_folder_and_never_about_an_image(
    follow, monkeypatch
):
    logs = [write(f"out/run{n}/log.jsonl", losses([1, 2], scale=n + 1)) for n in range(20)]
    for number in range(300):
        write(f"out/images/{number}.png", b"\x89PNG")
    follower = follow("out")
    asked, stat = Counter(), os.stat
    with monkeypatch.context() as patch:
        patch.setattr(os, "stat", lambda path, **how: asked.update([path]) or stat(path, **how))
        follower.take_turn()
    expected = ["out", "out/images", *logs, *(log.parent for log in logs)]
    assert asked == Counter(map(os.path.abspath, expected))


def test_growth_is_passed_on_in_the_next_turn(follow):
    write("out/a/log.jsonl", losses([1, 2]))
    follower = follow("out")
    add("out/a/log.jsonl", losses([3]))
    follower.take_turn()
    assert steps() == {"a": [1, 2, 3]}


def test_new_log_is_found_among_a_crowd_of_images(follow):
    for number in range(300):
        write(f"out/a/{number}.png", b"\x89PNG")
    follower = follow("out")
    write("out/a/log.jsonl", losses([1, 2]))
    reaches(follower, {"a": [1, 2]})


def test_new_log_is_found_in_the_last_of_many_folders_of_images(follow):
    for number in range(1_100):
        write(f"out/sample{number}/image.png", b"\x89PNG")
    follower = follow("out")
    write("out/sample1099/log.jsonl", losses([1, 2]))
    reaches(follower, {"sample1099": [1, 2]})


@pytest.mark.parametrize("beginning", ["", "Loading the data\n"])
def test_old_file_among_many_that_becomes_a_log_is_found(follow, beginning):
    os.utime(write("out/a/train.log", beginning), (1e9, 1e9))
    for number in range(700):
        write(f"out/labels/{number}.txt", "a cat\n")
    follower = follow("out")
    with open("out/a/train.log", "a") as log:
        log.writelines(f"step={n} loss=0.{n}\n" for n in range(1, 6))
    reaches(follower, {"a": [1, 2, 3, 4, 5]})


def test_checkpoint_whose_state_comes_after_its_weights_and_replaces_the_last(follow):
    def save(last):
        state = json.dumps({"log_history": losses(range(1, last + 1))})
        write(f"out/a/checkpoint-{last}/trainer_state.json", state)

    save(2)
    follower = follow("out")
    write("out/a/checkpoint-4/model.safetensors", b"\0")
    follower.take_turn()
    save(4)
    os.remove("out/a/checkpoint-2/trainer_state.json")
    os.rmdir("out/a/checkpoint-2")
    reaches(follower, {"a": [1, 2, 3, 4]})


@pytest.mark.parametrize("path", ["out", "out/*", "out/*/log.jsonl", "**/log.jsonl", "o*/**"])
def test_logs_are_found_in_folders_that_did_not_exist(follow, path):
    follower = follow(path)
    write("out/a/log.jsonl", losses([1, 2]))
    reaches(follower, {"a": [1, 2]})
    write("out/b/log.jsonl", losses([3, 4]))
    add("out/a/log.jsonl", losses([3]))
    reaches(follower, {"a": [1, 2, 3], "b": [3, 4]})


def test_new_log_is_found_where_the_times_of_folders_never_change(follow, monkeypatch):
    state_of = folder_cache.state_of
    monkeypatch.setattr(
        folder_cache, "state_of", lambda p: (1,) if os.path.isdir(p) else state_of(p)
    )
    monkeypatch.setattr(folder_cache, "_LONGEST_TICK", 0)
    monkeypatch.setattr(folder_cache, "_TRUSTED_SECONDS", 0.5)
    write("out/a/log.jsonl", losses([1, 2]))
    follower = follow("out")
    for name in "bc":
        write(f"out/{name}/log.jsonl", losses([3, ord(name)]))
        wait_for(lambda name=name: follower.take_turn() and name in steps())
    assert steps() == {"a": [1, 2], "b": [3, 98], "c": [3, 99]}


def test_moved_log_keeps_its_run_and_a_new_one_in_its_place_gets_its_own(follow):
    write("out/a/log.jsonl", losses([1, 2]))
    follower = follow("out")
    os.rename("out/a", "out/b")
    add("out/b/log.jsonl", losses([3]))
    reaches(follower, {"a": [1, 2, 3]})
    write("out/a/log.jsonl", losses([7, 8], scale=5))
    reaches(follower, {"a": [1, 2, 3], "out/a": [7, 8]})


def test_first_checkpoint_takes_over_the_run_of_a_followed_capture(follow):
    rows = [{"loss": 4.5 - n, "learning_rate": 0.5, "epoch": n / 4} for n in (1, 2, 3)]
    write("out/exp/slurm-7.out", "".join(f"{row}\n" for row in rows[:2]))
    follower = follow("out")
    history = [row | {"step": 10 * n} for n, row in enumerate(rows, 1)]
    write("out/exp/checkpoint-30/trainer_state.json", json.dumps({"log_history": history}))
    reaches(follower, {"exp/slurm-7": [10, 20, 30]})
