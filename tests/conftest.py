import os

import pytest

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


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
