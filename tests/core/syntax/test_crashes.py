"""A node that crashes leaves NUL bytes where its last writes should be."""

import pytest

from helpers import curves, read_one, report_on


@pytest.mark.parametrize("torn", ["", "3,0.1"])
def test_zeros_left_by_a_crash_cost_only_the_torn_row(torn):
    text = f"step,loss\n1,3\n2,2\n{torn}{chr(0) * 500}4,1\n5,0.5\n"
    assert curves(read_one(text, "x.csv")) == {"train/loss": [(1, 3), (2, 2), (4, 1), (5, 0.5)]}
    assert report_on(text, "x.csv").skipped_lines == bool(torn)


def test_zeros_in_a_printed_line_do_not_splice_two_values():
    text = "\0" * 300_000 + "step 1 loss 3.5\nstep 2 loss 2.5\nstep 3 loss 0.5"
    text += "\0" * 512 + "47\nstep 6 loss 0.25\n"
    assert curves(read_one(text, "x.log")) == {"train/loss": [(1, 3.5), (2, 2.5), (6, 0.25)]}
    assert report_on(text, "x.log").skipped_lines == 1
