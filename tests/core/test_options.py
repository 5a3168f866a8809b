import dataclasses

import pytest

from logbridge import Options

COLLECTIONS = [
    field.name
    for field in dataclasses.fields(Options)
    if field.type.startswith(("Sequence", "Mapping"))
]


@pytest.mark.parametrize("name", COLLECTIONS)
def test_none_means_not_given(name):
    assert Options(**{name: None}) == Options()
