"""Every built-in reader, through the kit that third parties use."""

import pytest

from logbridge.testing import check_reader
from logbridge.testing._readers import SAMPLES, built_in_samples


@pytest.mark.parametrize(
    ("reader", "sample"),
    [
        pytest.param(*each, id=each[1].relative_to(SAMPLES).as_posix())
        for each in built_in_samples()
    ],
)
def test_sample_gives_its_reviewed_snapshot(reader, sample):
    check_reader(reader, sample)
