from pathlib import Path

from logbridge.testing import check_reader


def test_sample():
    check_reader("mlperf", Path(__file__).with_name("result_0.txt"))
