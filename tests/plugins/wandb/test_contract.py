import subprocess
import sys

from helpers import ROOT
from logbridge.testing import check_sink


def test_the_folder_keeps_the_contract():
    check_sink("wandb=out", project="trial")


def test_a_users_trial_of_the_service_passes_on_the_stand_in_and_leaves_no_run(server):
    trial = ROOT / "tests/optin/test_wandb_service.py"
    command = [sys.executable, "-m", "pytest", "-q", "-m", "optin", "--basetemp", "trial", trial]
    result = subprocess.run(command, capture_output=True, text=True, timeout=900)
    assert result.returncode == 0 and "2 passed" in result.stdout, result.stdout
    assert len(server.deleted) > 18 and not server.runs
