"""A server as the destination of a migration, and as its source."""

import pytest

import logbridge
from helpers import actions, write
from judges import shown_by


def contents(runs):
    return sorted(
        (run.name, run.parent, sorted(run.media.items(), key=str), run.files.get("model.bin", b""))
        for run in runs
    )


def test_files_go_through_a_server_and_come_out_again(team, remote):
    pytest.importorskip("mlflow", "3", "its client cannot download the images that it logs")
    first = remote.imports(team / "mlflow.db", call=logbridge.migrate)
    assert first.ok and set(actions(first)) == {"created", "matches"}
    there = [
        run
        for run in shown_by("mlflow", remote.client.tracking_uri)
        if run.project == remote.project
    ]
    assert contents(there) == contents(shown_by("mlflow", team / "mlflow.db"))

    page = f"{remote.uri}/#/experiments/{remote.experiment}"
    onward = logbridge.migrate(page, "tensorboard")
    arrived = {entry.kind: entry.arrived for entry in onward.ledger}
    assert onward.ok and (arrived["files"], arrived["images"], arrived["parents"]) == (12, 6, 2)
    assert "registered models" in arrived


def test_a_file_that_someone_added_stops_a_rewrite(team, database):
    assert database.imports(team / "tb", call=logbridge.migrate).ok
    (run,) = (run for run in database.runs() if run.info.run_name == "trial")
    database.client.log_text(run.info.run_id, "mine", "media/notes.txt")
    config = write("more.json", '{"lr": 1}')
    changed = write("other.json", '{"lr": 2}')
    assert database.imports(team / "tb", call=logbridge.migrate, config=[str(config)]).ok
    report = database.imports(team / "tb", call=logbridge.migrate, config=[str(changed)])
    (refused,) = (o for run in report.runs for o in run.outcomes if o.action == "refused")
    assert "(artifact media/notes.txt)" in refused.message


def test_a_server_that_is_no_proxy_gives_its_files_too(team, remote, tmp_path):
    remote.client.create_experiment(remote.project, str(tmp_path / "artifacts"))
    assert remote.imports(team / "tb", call=logbridge.migrate).ok
    assert len(list(tmp_path.glob("artifacts/*/artifacts/images/*.png"))) == 6
