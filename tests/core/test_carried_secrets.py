"""Credentials in what `--carry` and `migrate` take along."""

import gzip
import pickle
from pathlib import Path

import pytest

import logbridge
from helpers import cli, write
from logbridge import Attachment, Content, Options

TOKEN = "hf_" + "AbCdEfGh12" * 3
RANDOM = "9f3c7a12e1b4d8026c5a9f3e7hunter2"
ROWS = "step 1 | loss 2.31\nstep 2 | loss 1.87\n"
KEY = "-----BEGIN OPENSSH PRIVATE KEY-----\nhunter2\n-----END OPENSSH PRIVATE KEY-----"
SECRETS = [
    "Namespace(lr=0.1, ssh_pass='hunter2')",
    "export DB_PASSWORD=hunter2",
    "  api_key ........ hunter2",
    "| hub_token | hunter2 |",
    "password   :  hunter2",
    '{"password": {"value": "hunter2"}}',
    "password:\n  value: hunter2",
    "['--api-key', 'hunter2']",
    "<password>hunter2</password>",
    "machine host login ann password hunter2",
    "cloning https://ann:hunter2@host/repo",
    KEY,
    "Namespace(password=b'hunter2')",
    "DB_PASSWORD=ab&hunter2",
    "password: correct horse hunter2",
    "│ db_password │ hunter2 │",
    "db_password\thunter2",
    "+ sshpass -p hunter2 scp a b:c",
    "proxy: ann:hunter2@proxy.invalid:3128",
    f"+ wandb login {RANDOM}",
    f"ENV WANDB_API_KEY {RANDOM}",
    f"\x1b[36mhub_token\x1b[0m=\x1b[35m{RANDOM}\x1b[0m",
    f"api_key:\n  desc: null\n  value: {RANDOM}",
    f"secrets:\n  wandb: {RANDOM}",
]


def carried(kind, name, content, **options):
    (run,) = logbridge.read(write("a.log", ROWS))
    data = content if isinstance(content, bytes) else content.encode()
    given = logbridge.Run(
        name="a", metrics=run.metrics, attachments=[Attachment(kind, name, Content.of(data))]
    )
    (back,) = logbridge.read(given, Options(carry="all", **options))
    return next((each.content.read() for each in back.attachments), None)


@pytest.mark.parametrize("text", SECRETS)
def test_a_log_or_text_is_masked_and_a_file_left_out(text):
    for kind in ("log", "text"):
        masked = carried(kind, "notes", f"é\r\n{text}\n{ROWS}")
        assert b"hunter2" not in masked and b"***" in masked
        assert masked.startswith("é\r\n".encode()) and masked.endswith(ROWS.encode())
    assert carried("files", "notes.txt", text) is None
    assert carried("files", "notes.txt", text, unmasked=True) == text.encode()


@pytest.mark.parametrize(
    ("kind", "name", "content"),
    [
        ("files", "train.py", 'login(password="hunter2")'),
        ("files", "train.py", f"os.environ['WANDB_API_KEY'] = '{RANDOM}'"),
        ("files", "train.py", f"add_argument('--api_key', type=str, default='{RANDOM}')"),
        ("files", ".pgpass", "db:5432:x:ann:hunter2"),
        ("files", "train.log.gz", gzip.compress(TOKEN.encode())),
        ("files", "run.ipynb", '"source": ["password = \\"hunter2\\""]'),
        ("files", "args.txt", "password=hunter2".encode("utf-16")),
        ("files", "training_args.bin", pickle.dumps({"hub_token": TOKEN, "pad": bytes(9)})),
        ("files", "late.txt", "step 1\n" * 200_000 + TOKEN),
        ("tables", "env", f'{{"columns": ["value"], "data": [["{TOKEN}"]]}}'),
        ("log", "a.log.gz", gzip.compress(TOKEN.encode())),
    ],
    ids=lambda value: str(value)[:12],
)
def test_a_credential_is_found_in(kind, name, content):
    assert carried(kind, name, content) is None


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("train.py", "token = tokenizer(x)\npassword = os.environ['PW']\ndef f(api_key: str): ..."),
        ("vocab.json", '{"password": 20786, "token": 19204, "secret": 3595}'),
        (
            "args.yaml",
            "hub_token: <HUB_TOKEN>\npassword: null\napi_key: ${oc.env:KEY}\ncls_pw: 1.0",
        ),
        ("requirements.txt", "google-auth==2.22.0\nsecretstorage>=3\n"),
        ("env.txt", f"PWD=/home/ann\nHF_TOKEN=\nGIT_COMMIT={RANDOM}\n"),
        ("tokenizer_config.json", '{"word_delimiter_token": "|"}'),
        ("timing.txt", "Backward pass: 1250 ms\nTests pass: 12/15\n"),
        ("show.py", "print('Next token:', t)"),
        ("run.sh", 'export HF_TOKEN=$HF_TOKEN\nwandb login --key "$KEY"'),
        ("tokens.json", '[{"token": "the", "pad_token": "<pad>", "tokens_per_s": 9027}]'),
    ],
)
def test_what_only_stands_for_a_credential_is_carried_as_it_is(name, text):
    assert carried("files", name, text) == text.encode()


def test_a_carried_log_is_stored_masked_named_and_verified():
    log, options = write("a.log", f"token: {TOKEN}\n{ROWS}"), Options(carry="log")
    report = logbridge.import_logs(log, "tensorboard", options)
    assert "log/a.log" in report.sources[0].warnings[0]
    assert Path("tb_logs/a/_files/log/a.log").read_text() == f"token: ***\n{ROWS}"
    assert logbridge.verify(log, "tensorboard", options).ok


def test_a_migration_counts_and_names_what_it_withholds():
    run = f"mlruns/1/{'a' * 32}"
    write("mlruns/1/meta.yaml", "experiment_id: '1'\nname: e\nlifecycle_stage: active\n")
    about = f"run_id: {'a' * 32}\nrun_name: r\nstatus: 3\nlifecycle_stage: active\n"
    write(f"{run}/meta.yaml", f"{about}artifact_uri: {Path(run).resolve()}/artifacts\n")
    write(f"{run}/metrics/loss", "1700000001000 0.9 1\n")
    write(f"{run}/artifacts/.env", f"HF_TOKEN={TOKEN}\n")
    write(f"{run}/artifacts/notes.txt", "fine")
    report = logbridge.migrate("mlruns", "tensorboard")
    (files,) = (entry for entry in report.ledger if entry.kind == "files")
    assert report.ok and (files.arrived, files.reasons) == (1, {"they hold credentials": 1})
    assert ".env" in report.sources[0].warnings[0] and not list(Path("tb_logs").rglob(".env"))


def test_a_rules_file_that_was_only_found_cannot_unmask():
    write("out/logbridge.toml", "unmasked = true\n")
    report = logbridge.inspect(write("out/a.log", ROWS))
    assert "--rules" in report.sources[0].error


def test_a_key_near_its_name_is_masked_in_settings_and_in_quoted_lines():
    write("out/config.yaml", f"setup: wandb login {RANDOM}\nsecret_size: 100\nlr: 0.1\n")
    log = write("out/a.log", f"argv: ['--password', 'hunter2']\n{ROWS}")
    assert logbridge.read(log)[0].config["secret_size"] == 100
    shown = cli("inspect", "--explain", log).stdout
    assert "wandb login ***" in shown and "hunter2" not in shown


@pytest.mark.parametrize("text", SECRETS)
def test_a_credential_is_found_among_many_lines_that_are_alike(text):
    rows = "".join(f"step {n} | loss {1 / n:.4f}\n" for n in range(1, 300))
    masked = carried("log", "a.log", f"api_key:\n  desc: null\n{rows}{text}\n{rows}")
    assert b"hunter2" not in masked and masked.count(rows.encode()) == 2


def test_binary_file_with_no_nul_is_not_searched_as_text():
    noise = bytes(range(1, 256)) * 8 + b"\n pw=\xad\x90Z\x83 "
    assert carried("files", "weights.bin", noise) == noise
    assert carried("files", "weights.bin", noise + TOKEN.encode()) is None
    assert carried("files", "env.txt", "\x01\x02 DB_PASSWORD=hunter2\n") is None
