import pyarrow.parquet

import logbridge
from logbridge.testing import check_sink


def test_contract(tmp_path):
    check_sink(f"parquet={tmp_path}")


def test_folder_reads_as_one_table(tmp_path):
    for name in "ab":
        (tmp_path / f"{name}.csv").write_text("step,loss\n1,0.5\n2,0.25\n")
    logbridge.import_logs(tmp_path.glob("*.csv"), f"parquet={tmp_path}/points")
    table = pyarrow.parquet.read_table(tmp_path / "points").sort_by("run")
    assert table["run"].to_pylist() == ["a", "a", "b", "b"]
    assert table["value"].to_pylist() == [0.5, 0.25, 0.5, 0.25]
