"""The sink's contract and a migration, against the W&B server that you are logged in to.

    wandb login
    pytest -m optin tests/optin/test_wandb_service.py

Each test writes to a new project called logbridge-trial-..., and deletes its runs at the end.
"""

import uuid

import pytest

import logbridge
from helpers import actions
from logbridge.testing import check_sink
from logbridge_plugins.wandb.server.login import find_login

pytestmark = pytest.mark.optin
KINDS = ("points", "images", "histograms", "text", "audio", "tables", "table rows", "files")


@pytest.fixture
def project(monkeypatch, users_wandb_variables):
    import wandb

    for name in ("WANDB_MODE", "WANDB_BASE_URL"):
        monkeypatch.delenv(name)
    for name, value in users_wandb_variables.items():
        monkeypatch.setenv(name, value)
    login = find_login()
    assert login, "run `wandb login` first, and do not set WANDB_MODE=offline"
    entity = login.entity or wandb.Api().default_entity
    yield (project := f"{entity}/logbridge-trial-{uuid.uuid4().hex[:8]}")
    if names := [run.name for run in logbridge.list_runs("wandb", project=project).runs]:
        assert logbridge.remove_runs("wandb", names, project=project).ok


def test_the_sink_keeps_its_contract(project):
    check_sink("wandb", project=project)


def test_a_team_moves_there_and_back(project, team):
    there = logbridge.migrate(team / "wandb", "wandb", project=project)
    assert there.ok and set(actions(there)) == {"created", "matches"}, there.to_dict()
    back = logbridge.migrate(f"wandb://{project}", "tensorboard")
    assert back.ok, back.to_dict()
    sent, returned = ({e.kind: e.arrived for e in each.ledger} for each in (there, back))
    assert [returned[kind] for kind in KINDS] == [sent[kind] for kind in KINDS]
