"""The stand-in for W&B's server, and runs that the real SDK wrote."""

import os
import subprocess
import sys
from importlib.metadata import version

import pytest

from wandb_stand_in import KEY, StandIn


@pytest.fixture(autouse=True)
def no_login(tmp_path_factory, monkeypatch):
    """Keep the SDK from the real user's login, settings and caches."""
    home = tmp_path_factory.getbasetemp() / "wandb-home"
    for name in ("NETRC", "WANDB_CONFIG_DIR", "WANDB_CACHE_DIR", "WANDB_DATA_DIR"):
        monkeypatch.setenv(name, str(home / name))


@pytest.fixture
def server(monkeypatch):
    """A running stand-in, and a user who is logged in to it."""
    if tuple(map(int, version("wandb").split(".")[:2])) < (0, 31):
        pytest.skip("this wandb is never used to upload")
    with StandIn() as stand_in:
        monkeypatch.setenv("WANDB_BASE_URL", stand_in.url)
        monkeypatch.setenv("WANDB_API_KEY", KEY)
        monkeypatch.setenv("WANDB_MODE", "online")
        yield stand_in


@pytest.fixture
def wandb_sync(server):
    """The SDK's own command, as a user types it."""

    def run(*arguments):
        command = [sys.executable, "-m", "wandb", "sync", *map(str, arguments)]
        subprocess.run(command, check=True, stdin=subprocess.DEVNULL, timeout=120)

    return run


SDK_SCRIPT = """
import sys, wandb

def start(run_id, typed=False, **more):
    settings = dict(console="off", x_disable_stats=True, x_disable_meta=True, disable_git=True)
    settings |= dict(x_disable_machine_info=True, x_save_requirements=False, host="")
    if typed and "x_history_value_encoding_typed" in wandb.Settings.model_fields:
        settings |= dict(x_history_value_encoding_typed=True, x_history_value_encoding_json=False)
    return wandb.init(dir=sys.argv[1], id=run_id, project="p", settings=settings, **more)

with start("trainer", name="live", config={"max_steps": 30}, tags=["team=a"]) as run:
    run.define_metric("train/global_step")
    run.define_metric("*", step_metric="train/global_step", step_sync=True)
    for step, loss in [(10, 1.5), (20, float("nan")), (30, 1e-9)]:
        run.log({"train/loss": loss, "train/global_step": step})
    run.log({"eval/loss": float("inf"), "train/global_step": 30})
    run.summary["total_flos"] = 9.0

with start("twin", name="live", config={"max_steps": 30}, tags=["team=a"]) as run:
    run.define_metric("train/global_step")
    run.define_metric("*", step_metric="train/global_step", step_sync=True)
    for step, loss in [(10, 1.5), (20, float("nan")), (30, 1e-9)]:
        own = {"train/global_step": step, "_timestamp": 1_700_000_000}
        run.log({"train/loss": loss} | own, step=step)
    run.log({"eval/loss": float("inf")} | own, step=30)

for run_id in ("rich", "typed"):
    about = dict(name=f"{run_id} run", notes="why", tags=["best"], group="sweep")
    run = start(run_id, run_id == "typed", config={"optimizer": {"lr": 0.1}}, **about)
    run.config.update({"api_key": "hunter2hunter2", "late": True})
    run.define_metric("val/*", step_metric="epoch")
    for step in range(1500):
        run.log({"loss": 1 / (step + 1), "n": step, "deep": {"x": -step}, "_timestamp": 1e9 + step})
        if step % 500 == 499:
            late = {"_timestamp": 1e9 + step + 0.5, "weights": wandb.Histogram([1, 2, 3])}
            run.log({"val/acc": step / 2000, "epoch": step // 500 + 1, "phase": "val"} | late)
    run.finish(exit_code=1)

with start("fraction") as run:
    run.define_metric("loss", step_metric="epoch")
    for step in range(3):
        run.log({"loss": 3.0 - step, "epoch": step / 2})
"""


@pytest.fixture(scope="session")
def sdk_runs(tmp_path_factory):
    """The folders of runs that the SDK wrote offline, by id."""
    folder = tmp_path_factory.mktemp("sdk")
    env = os.environ | {"WANDB_MODE": "offline", "WANDB_SILENT": "true"}
    env |= dict.fromkeys(("WANDB_CONFIG_DIR", "WANDB_CACHE_DIR", "WANDB_DATA_DIR"), str(folder))
    subprocess.run([sys.executable, "-c", SDK_SCRIPT, folder], check=True, env=env, timeout=120)
    return {path.name.split("-")[-1]: path for path in folder.glob("wandb/offline-run-*")}
