import base64
import hashlib
import random
import string
import uuid

import pytest

import logbridge
from helpers import actions, board, losses, read_one, write
from logbridge._secrets import mask, mask_text

FAKE = hashlib.sha512(b"not a credential").digest()
HEX = FAKE.hex()[:32]
COMMIT = FAKE.hex()[:40]
UUID = str(uuid.UUID(HEX))
BASE64 = base64.b64encode(FAKE).decode()
LETTERS = "".join(filter(str.isalnum, BASE64))[:24]
SLASHED = f"{LETTERS[:13]}/{LETTERS[13:20]}/{LETTERS[::-1]}"
SPELLINGS = [
    "A=1 {}={} B=2",
    "train.py --{} {} --lr 3",
    "https://host/x?{}={}&y=1",
    '{{"{}": "{}"}}',
]


def stored(key, value):
    """The value as a setting and as a tag."""
    config = write("given.yaml", f"{key}: {value!r}")
    run = read_one(losses([1, 2]), config=[config], tags={key: value})
    return run.config[key], run.tags[key]


@pytest.mark.parametrize(
    ("key", "value"),
    [
        ("KAGGLE_KEY", HEX),
        ("KAGGLE_KEY_PROD", HEX),
        ("AZURE_STORAGE_KEY", BASE64),
        ("github_pat", COMMIT),
        ("ssh_key", BASE64 * 12),
        ("deployKey", SLASHED),
        ("storage_key", "/" + SLASHED),
        ("key", UUID),
        ("instance_token", LETTERS),
        ("max_token", "512-" + LETTERS),
        ("slack_token", "hunter2"),
        ("slack_token", "1234-5678-abcd"),
        ("bot_token", "500:abc"),
        ("hf_token", "512"),
        ("api_key", "abc"),
        ("ssh_pass", "x"),
        ("dbpass", "x"),
        ("smtp_pw", "123456"),
        ("adminPass", "summer"),
        ("creds", "ann:pw"),
        ("wandb_login", COMMIT),
        ("KAGGLE_KEY", "abc"),
        ("deploy_key", "a1b2c3d4e5f6"),
        ("password", "1234"),
        ("password", "/home/sweet"),
        ("password", "correct/horse"),
    ],
)
def test_secret_is_masked_wherever_it_is_written(key, value):
    assert stored(key, value) == ("***", "***")
    for spelling in SPELLINGS:
        assert mask_text(spelling.format(key, value)) == spelling.format(key, "***")
    assert mask("argv", [f"--{key}", value]) == [f"--{key}", "***"]
    assert mask("env", [{"name": key, "value": value}]) == [{"name": key, "value": "***"}]


@pytest.mark.parametrize(
    ("key", "value"),
    [
        ("sort_key", "length"),
        ("cls_pw", "1.0"),
        ("n_pass", "2"),
        ("lowpass", "8000"),
        ("forward_pass", "greedy"),
        ("max_tokens", "512"),
        ("max_token", "512"),
        ("max_token", "1234"),
        ("max_token", "4k"),
        ("num_token", "1e6"),
        ("batch_token", "4096"),
        ("label_key", "fineGrainedCategoryLabel2"),
        ("text_key", "instruction_with_context_v2"),
        ("text_key", "PromptModelConfig"),
        ("metric_key", "val/mAP_IoU_F1_at_K10"),
        ("cache_key", "v2"),
        ("cache_key", "resnet50_bs256_20240301T093000"),
        ("metric_key", "eval/loss"),
        ("metric_key", "metrics/mAP50-95(B)"),
        ("object_key", f"runs/{HEX}/model"),
        ("pad_token", "<|reserved_special_token_250|>"),
        ("think_token", "<think>"),
        ("use_token", "False"),
        ("git_commit", COMMIT),
        ("key_hash", HEX),
        ("ssh_key", "~/.ssh/id_ed25519"),
        ("ssh_key", f"/tmp/{HEX}/deploy"),
    ],
)
def test_setting_that_only_sounds_secret_is_kept_wherever_it_is_written(key, value):
    assert stored(key, value) == (value, value)
    for spelling in SPELLINGS:
        assert mask_text(spelling.format(key, value)) == spelling.format(key, value)


def test_password_is_masked_even_as_a_number():
    assert mask("password", 1234) == "***"


def test_key_material_is_masked():
    assert mask("ssh_key", f"ssh-rsa {BASE64} me@host") == "***"


def test_each_item_of_a_list_is_judged_with_its_key():
    assert mask("deploy_keys", [HEX, "none"]) == ["***", "none"]
    assert mask("max_token", [512, "1024"]) == [512, "1024"]


@pytest.mark.parametrize("alphabet", ["0123456789abcdef", string.ascii_letters + "0123456789+/"])
def test_nearly_all_random_keys_are_masked(alphabet):
    chance = random.Random(0)
    keys = ["".join(chance.choices(alphabet, k=40)) for _ in range(1000)]
    assert [mask("service_key", key) for key in keys].count("***") >= 995


@pytest.mark.parametrize(
    ("host", "path"),
    [
        ("hooks.slack.com", f"services/T0FAKE/B0FAKE/{LETTERS}"),
        ("discord.com", f"api/webhooks/1234/{LETTERS}"),
        ("acme.webhook.office.com", f"webhookb2/{UUID}@{UUID}/IncomingWebhook/{HEX}/{UUID}"),
        ("api.telegram.org", f"bot1234:{LETTERS}/sendMessage"),
        ("open.feishu.cn", f"open-apis/bot/v2/hook/{UUID}"),
        ("oapi.dingtalk.com", f"robot/send?access_token={HEX}"),
        ("qyapi.weixin.qq.com", f"cgi-bin/webhook/send?key={UUID}"),
        ("maker.ifttt.com", f"trigger/done/with/key/{LETTERS}"),
        ("chat.example:8065", f"hooks/{HEX}"),
    ],
)
def test_webhook_is_masked_under_any_key(host, path):
    url = f"https://{host}/{path}"
    assert stored("notify", url) == (f"https://{host}/***",) * 2
    assert mask_text(f"posted to {url}, done") == f"posted to https://{host}/***, done"


@pytest.mark.parametrize(
    "text",
    [
        "https://api.slack.com/messaging/webhooks",
        f"https://github.com/acme/pre-commit-hooks/commit/{COMMIT}",
        f"https://mlflow.example/#/experiments/1/runs/{HEX}",
        "max_token=512,lr=0.1",
        "max_token=512/run",
        "max_token=512_lr=0.1/run",
        "max_token=512.jsonl",
        "batch_token=4k_seed1/log.txt",
        f"https://github.com/acme/engine/blob/{COMMIT}/hooks/logger.py",
        f"max_token=512/{HEX}/metrics",
        f"sort_key=length/{HEX}",
        f"max_token=512_commit={COMMIT}",
        "out/max_token=512: no such file",
    ],
)
def test_address_with_no_secret_is_kept(text):
    assert mask_text(text) == text


def test_runs_below_a_folder_with_a_credential_keep_their_names():
    for name in ("first", "second"):
        write(f"out/kaggle_key={HEX}/{name}/log.jsonl", losses([1, 2, 3], len(name)))
    runs = list(logbridge.read("out"))
    assert [run.name for run in runs] == ["kaggle_key=***/first", "kaggle_key=***/second"]
    assert runs[0].source.endswith("kaggle_key=***/first/log.jsonl")


def test_folders_of_a_token_sweep_are_a_run_each():
    names = []
    for size in (512, 1024, 2048):
        names.append(f"max_token={size}")
        write(f"out/{names[-1]}/log.jsonl", losses([1, 2, 3], size))
        report = logbridge.import_logs("out", "tensorboard")
        assert report.ok and actions(report).count("created") == 1
    assert sorted(run.name for run in report.runs) == sorted(names)
    assert len(board()) == 3 and logbridge.verify("out", "tensorboard").ok
    assert all(run.source.endswith(f"{run.name}/log.jsonl") for run in logbridge.read("out"))
