"""An MLflow server that hands out only presigned links to its bucket, which is moto's.

pip install boto3 'moto[server]'
pytest -m optin tests/optin/test_presigned.py
"""

import pytest

import logbridge
from helpers import actions, free_port
from judges import shown_by
from servers import mlflow_server
from team_runs import FILES

pytestmark = pytest.mark.optin


def test_files_go_there_and_back(team, empty_database, tmp_path, monkeypatch):
    import boto3
    from moto.server import ThreadedMotoServer

    bucket = ThreadedMotoServer("127.0.0.1", port := free_port(), verbose=False)
    bucket.start()
    login = {"AWS_ACCESS_KEY_ID": "key", "AWS_SECRET_ACCESS_KEY": "secret"}
    login |= {"AWS_ENDPOINT_URL": f"http://127.0.0.1:{port}", "AWS_DEFAULT_REGION": "us-east-1"}
    for name, value in (login | {"AWS_EC2_METADATA_DISABLED": "true"}).items():
        monkeypatch.setenv(name, value)
    boto3.client("s3").create_bucket(Bucket="runs")
    flags = "--artifacts-destination", "s3://runs", "--artifacts-presigned-only"
    try:
        with mlflow_server(tmp_path, empty_database, *flags) as port:
            there = logbridge.migrate(team / "mlflow.db", f"mlflow=http://127.0.0.1:{port}")
            back = logbridge.migrate(f"http://127.0.0.1:{port}", "tensorboard")
    finally:
        bucket.stop()
    assert actions(there) == actions(back) == ["created", "matches"] * 4
    assert (
        sum(run.files.items() >= FILES.items() for run in shown_by("tensorboard", "tb_logs")) == 2
    )
