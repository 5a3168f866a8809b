from pathlib import Path

from surface import whole_surface

PROMISED = set(Path(__file__).with_name("surface.txt").read_text(encoding="utf-8").splitlines())


def test_nothing_that_was_promised_is_gone_or_changed():
    assert not PROMISED - set(whole_surface())


def test_nothing_became_public_unnoticed():
    added = sorted(set(whole_surface()) - PROMISED)
    assert not added, "\n".join(
        ["if these are meant to be public, add them to surface.txt:", *added]
    )
