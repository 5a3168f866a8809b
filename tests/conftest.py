import os
import subprocess
import sys
from pathlib import Path

import pytest
from filelock import FileLock

USERS_WANDB = {name: value for name, value in os.environ.items() if name.startswith("WANDB_")}
# Set before any SDK is imported, and inherited by every process that a test starts.
for name in [name for name in os.environ if name.startswith(("WANDB_", "MLFLOW_"))]:
    del os.environ[name]
os.environ.update(
    DO_NOT_TRACK="true",
    MLFLOW_DISABLE_TELEMETRY="true",
    WANDB_ERROR_REPORTING="false",
    WANDB_BASE_URL="http://127.0.0.1:9",
    WANDB_MODE="offline",
    NO_PROXY="127.0.0.1,localhost",
)

SERVERS = {"server", "server_port", "sftp"}


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if SERVERS.intersection(item.fixturenames):
            item.add_marker(pytest.mark.slow)


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("XDG_CACHE_HOME", f"{tmp_path}-cache")


@pytest.fixture
def users_wandb_variables():
    """Only for the opt-in test of a real server."""
    return USERS_WANDB


@pytest.fixture(scope="session")
def team(tmp_path_factory):
    """The folder in which the real SDKs have logged. All workers share it, so never change it."""
    base = tmp_path_factory.getbasetemp()
    folder = (base.parent if "PYTEST_XDIST_WORKER" in os.environ else base) / "team"
    with FileLock(f"{folder}.lock"):
        if not (folder / "done").exists():
            folder.mkdir(exist_ok=True)
            homes = ("WANDB_CONFIG_DIR", "WANDB_CACHE_DIR", "WANDB_DATA_DIR")
            env = os.environ | dict.fromkeys(homes, f"{folder}-home") | {"WANDB_MODE": "offline"}
            env.pop("MLFLOW_TRACKING_URI", None)
            script = Path(__file__).with_name("team_runs.py")
            subprocess.run([sys.executable, script, folder], check=True, env=env, timeout=300)
            (folder / "done").touch()
    return folder


@pytest.fixture(scope="session")
def empty_database(tmp_path_factory):
    import mlflow

    folder = tmp_path_factory.mktemp("template")
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        mlflow.MlflowClient(f"sqlite:///{folder / 'mlflow.db'}").search_experiments()
    return folder / "mlflow.db"
