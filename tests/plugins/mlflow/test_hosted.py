"""A real MLflow server, behind a proxy that enforces the limits that other services state."""

import json
import time
from collections import Counter
from email.utils import formatdate

import pytest

import logbridge
from helpers import actions, cli, free_port, losses, write
from logbridge_plugins import retries
from logbridge_plugins.retries import seconds_asked

pytestmark = pytest.mark.slow

RESUMED = [*losses(range(9)), *losses(range(6, 12), 2)]


def invalid(message):
    return 400, {"error_code": "INVALID_PARAMETER_VALUE", "message": message}, {}


def over_azures_limit(field, limit, size):
    message = f"A field of the entity is over the size limit. {field}, Limit={limit}, Size={size}."
    return 400, {"Error": {"Code": "ValidationError", "Message": message}}, {}


def settings(values):
    return {"config": [write("given.json", json.dumps(values))]}


def notes(report):
    return " ".join(report.runs[0].outcomes[0].notes)


@pytest.fixture
def databricks(remote, monkeypatch):
    """The client's own way to a server, which Databricks and Azure ML take."""
    monkeypatch.setenv("DATABRICKS_HOST", remote.uri)
    monkeypatch.setenv("DATABRICKS_TOKEN", "token")
    monkeypatch.setenv("MLFLOW_ENABLE_DB_SDK", "false")
    remote.uri, remote.project = "databricks", f"/Shared/{remote.project}"
    return remote


@pytest.fixture(params=["remote", "databricks"])
def hosted(request):
    return request.getfixturevalue(request.param)


@pytest.mark.parametrize("header", ["Retry-After", "RateLimit-Reset"])
def test_a_rate_limit_is_waited_out_and_shown(remote, proxy, header):
    turned_away = []

    def limit(endpoint, body):
        if "metrics" in body and (not turned_away or time.monotonic() < turned_away[0] + 5.5):
            turned_away.append(time.monotonic())
            return 429, {}, {header: 6}
        return None

    proxy.refusal = limit
    done = cli(*remote.arguments(write("run.jsonl", losses(range(3)))))
    assert (done.returncode, len(turned_away)) == (0, 1)
    assert "waiting 6 s for the rate limit of the MLflow server" in done.stderr
    assert remote.only().info.status == "FINISHED"


def test_a_rate_limit_that_names_no_time_is_waited_out(hosted, proxy, caplog):
    proxy.refusal = lambda *request: (
        len(proxy.seen) < 4 and (429, {"error_code": "REQUEST_LIMIT_EXCEEDED"}, {})
    )
    assert actions(hosted.imports(write("run.jsonl", losses(range(3))))) == ["created"]
    assert "for the rate limit of" in caplog.text


def test_quiet_waits_in_silence(remote, proxy):
    proxy.refusal = lambda *request: len(proxy.seen) == 1 and (429, {}, {})
    done = cli(*remote.arguments(write("run.jsonl", losses(range(3)))), "--quiet")
    assert (done.returncode, done.stderr) == (0, "")


def test_a_limit_of_hours_is_named_at_once(remote, proxy):
    proxy.refusal = lambda *request: (429, {}, {"Retry-After": 7200})
    report = remote.imports(write("run.jsonl", losses(range(3))))
    assert "asks for a pause of 7,200 s" in report.destinations[0].error


def test_a_time_to_wait_may_be_a_date_or_nonsense():
    soon = time.time() + 100
    for headers in ({"Retry-After": formatdate(soon)}, {"RateLimit-Reset": str(int(soon))}):
        assert 90 < seconds_asked(headers) <= 100
    assert [seconds_asked({"Retry-After": text}) for text in ("", "-5", "nan", "soon")] == [0] * 4


@pytest.mark.parametrize("states_limit", [True, False])
def test_a_setting_that_is_too_long_for_the_server_is_cut(hosted, proxy, states_limit):
    def holds_500(endpoint, body):
        longest = max((len(param["value"]) for param in body.get("params", ())), default=0)
        stated = f"Param value had length {longest}, which exceeded length limit of 500"
        return longest > 500 and invalid(stated if states_limit else "value too long")

    proxy.refusal, given = holds_500, settings({"a": 1, "prompt": "p" * 1400, "z": "z" * 700})
    length = 500 if states_limit else 350
    report = hosted.imports(write("run.jsonl", losses(range(3))), **given)
    assert f"cut: prompt to {length} characters, z to {length}" in notes(report)
    assert hosted.only().data.params == {"a": "1", "prompt": "p" * length, "z": "z" * length}
    assert actions(hosted.imports(write("run.jsonl", losses(range(5))), **given)) == ["appended"]
    verdict = hosted.verifies("run.jsonl", **given)
    assert (actions(verdict), notes(verdict)) == (["matches"], notes(report))
    other = settings({"a": 1, "prompt": "q" * 1400, "z": "z" * 700})
    assert actions(hosted.verifies("run.jsonl", **other)) == ["differs"]


def test_azures_limits_cost_no_point_and_name_the_settings_left_out(remote, proxy):
    stored = set()

    def azure(endpoint, body):
        most = max(Counter(point["key"] for point in body.get("metrics", ())).values(), default=0)
        params = stored | {param["key"] for param in body.get("params", ())}
        if most > 250:
            return over_azures_limit("FieldName=MetricV2Dto.Value/Count", 250, most)
        if len(params) > 200:
            return over_azures_limit("FieldName=Parameters", 200, len(params))
        return stored.update(params)

    proxy.refusal, given = azure, settings({f"p{n}": n for n in range(450)})
    report = remote.imports(write("run.jsonl", losses(range(1200))), **given)
    assert "left out: p200, p201, p202, p203, p204 and 245 more" in notes(report)
    assert len(remote.only().data.params) == 200
    assert proxy.seen.count("runs/log-batch") < 30
    assert actions(remote.verifies("run.jsonl", **given)) == ["matches"]


def test_a_body_that_is_too_large_is_sent_in_parts(hosted, proxy):
    proxy.refusal = lambda _, body: len(json.dumps(body)) > 20_000 and (413, "too large", {})
    assert actions(hosted.imports(write("run.jsonl", losses(range(1100))))) == ["created"]
    assert actions(hosted.verifies("run.jsonl")) == ["matches"]


def test_imports_that_fail_leave_no_running_run_and_no_pile(remote, proxy):
    proxy.refusal = lambda _, body: "metrics" in body and invalid("no such metric here")
    log = write("run.jsonl", losses(range(3)))
    assert [actions(remote.imports(log)) for _ in range(3)] == [["failed"]] * 3
    assert remote.only().info.status == "FAILED"
    assert {run.info.status for run in remote.runs(deleted_too=True)} == {"FAILED"}


def test_an_append_that_fails_does_not_pass_for_finished(remote, proxy):
    remote.imports(write("run.jsonl", losses(range(3))))
    proxy.refusal = lambda _, body: "metrics" in body and invalid("wrong delimiter")
    assert actions(remote.imports(write("run.jsonl", losses(range(900))))) == ["failed"]
    assert remote.only().info.status == "FAILED"
    assert proxy.seen.count("runs/log-batch") < 10


def test_keys_that_are_too_long_cost_no_other_setting(remote, proxy):
    proxy.refusal = lambda _, body: (
        any(len(param["key"]) > 50 for param in body.get("params", ())) and invalid("key too long")
    )
    given = settings({"a": 1} | {"k" * 60 + str(n): n for n in range(5)} | {"z": 2})
    assert "left out: kkk" in notes(remote.imports(write("run.jsonl", losses(range(3))), **given))
    assert remote.only().data.params == {"a": "1", "z": "2"}


def test_a_server_that_cannot_list_artifacts_keeps_the_run_until_replace(remote, proxy):
    remote.imports(write("run.jsonl", RESUMED[:9]))
    old = remote.only().info.run_id
    reply = {"error_code": "INTERNAL_ERROR", "message": "No module named 'boto3'"}
    proxy.refusal = lambda endpoint, _: endpoint == "artifacts/list" and (500, reply, {})
    report = remote.imports(write("run.jsonl", RESUMED))
    assert actions(report) == ["refused"] and "boto3" in report.runs[0].outcomes[0].message
    assert remote.only().info.run_id == old
    assert actions(remote.imports("run.jsonl", replace=True)) == ["replaced"]


@pytest.mark.parametrize(
    ("status", "code", "action"),
    [(503, "TEMPORARILY_UNAVAILABLE", "failed"), (404, "ENDPOINT_NOT_FOUND", "rewritten")],
)
def test_a_search_for_links_that_fails_is_no_proof_that_there_are_none(
    hosted, proxy, monkeypatch, status, code, action
):
    monkeypatch.setenv("MLFLOW_HTTP_REQUEST_BACKOFF_FACTOR", "0")
    monkeypatch.setattr(retries, "_PAUSES", (0,))
    hosted.imports(write("run.jsonl", RESUMED[:9]))
    refusal = status, {"error_code": code}, {}
    proxy.refusal = lambda endpoint, _: "model-versions" in endpoint and refusal
    assert actions(hosted.imports(write("run.jsonl", RESUMED))) == [action]


def test_nul_is_spelled_out_for_postgresql(remote, proxy):
    proxy.refusal = lambda _, body: "\\u0000" in json.dumps(body) and invalid("NUL in a string")
    given = settings({"separator": "a\0b"}) | {"tags": {"note": "c\0"}}
    report = remote.imports(write("run.jsonl", losses(range(3))), **given)
    assert "NUL" in notes(report)
    assert remote.only().data.params == {"separator": "a\\x00b"}
    assert actions(remote.verifies("run.jsonl", **given)) == ["matches"]


@pytest.mark.parametrize("project", [None, "llama"])
def test_databricks_is_told_which_project_to_type(databricks, proxy, project):
    log = write("run.jsonl", losses(range(3)))
    report = logbridge.import_logs(log, "mlflow=databricks", project=project)
    assert f"--project /Shared/{project or 'logbridge'}" in report.destinations[0].error
    assert not proxy.seen


def test_a_databricks_host_that_is_not_there_is_not_waited_for(databricks, monkeypatch):
    monkeypatch.setenv("DATABRICKS_HOST", f"http://127.0.0.1:{free_port()}")
    assert (
        "refused" in databricks.imports(write("run.jsonl", losses(range(3)))).destinations[0].error
    )
