import json
import os

import pytest

from helpers import losses, read_one, report_on, write

KEY = "a1B2" * 9


def config_of(settings):
    write("args.json", json.dumps(settings))
    return read_one(losses([1, 2])).config


@pytest.mark.parametrize(
    "settings",
    [
        {"hub_token": KEY},
        {"wandb": {"apiKey": KEY}},
        {"AWS_SECRET_ACCESS_KEY": KEY},
        {"credentials": {"user": KEY}},
        {"note": f"use hf_{KEY} here"},
        {"db": f"postgresql://me:{KEY}@db/runs"},
        {"data": f"https://host/file?X-Amz-Signature={KEY}&x=1"},
        {"command": f"train.py --api-key {KEY} --lr 3"},
        {"env": f"A=1 WANDB_API_KEY={KEY}"},
        {"argv": ["--token", KEY]},
        {"loggers": [{"password": KEY}]},
        {"PGPASSWORD": KEY, "HF_TOKEN_WRITE": KEY, "db_pass": KEY, "api_key_value": KEY},
        {"db": f"postgres://me:a/{KEY}@db", "web": f"https://me:a@{KEY}@host/x"},
        {"command": f'train.py --password "a {KEY}"', "ini": f"api_key = {KEY}"},
        {"env": [{"name": "HF_TOKEN", "value": KEY}], "header": f"Authorization: Basic {KEY}"},
        {"headers": f"Authorization: Bearer {KEY}"},
    ],
)
def test_credentials_are_masked(settings):
    found = str(config_of(settings))
    assert KEY not in found and "***" in found


def test_settings_that_only_sound_secret_are_kept():
    settings = {
        "max_tokens": 5,
        "eos_token": "</s>",
        "pad_token_id": 0,
        "tokenizer": "bpe",
        "use_auth_token": True,
        "max_token": 9,
        "run": "sk-learn-baseline-with-a-long-name",
    }
    assert config_of(settings) == settings


def test_sidecars_merge_without_loss_and_config_wins():
    write(".hydra/config.yaml", "model: {width: 8}\nlr: 1e-4\n")
    write("args.json", '{"lr": 3, "seed": 1}')
    run = read_one(losses([1, 2]), config=[write("mine.yaml", "seed: 2")])
    assert run.config == {"lr": 3, "seed": 2, "model.width": 8, "config.lr": 1e-4}


def test_yaml_tags_construct_nothing():
    write("hparams.yaml", "x: !!python/object/apply:os.mkdir [made]\n")
    assert read_one(losses([1, 2])).config == {"x": ["made"]}
    assert not os.path.exists("made")


def test_broken_sidecar_costs_a_warning_and_no_metric():
    write("hparams.yaml", f"token: {KEY}: [")
    source = report_on(losses([1, 2]))
    assert source.runs and "hparams.yaml" in source.warnings[0] and KEY not in source.warnings[0]
