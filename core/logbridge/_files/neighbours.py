"""What the paths of two logs say of them. That is never proof, but it weighs their values."""

from __future__ import annotations

import re
from collections.abc import Sequence
from functools import lru_cache
from itertools import takewhile
from operator import eq

from logbridge import _vocabulary as words
from logbridge._run_names import Segments, stem

Subject = frozenset[str]

_SAVED_AT = re.compile(r"(?i)(?<![a-z])(?:checkpoint|ckpt|step|iter|epoch)[-_ =]?\d+")
_DATE_OR_ID = re.compile(r"(?i)(?:(?<![a-z])[a-z]{3}[ _]?\d\d[ _]\d\d[ -]\d\d|\d{4})[\d _:.-]*")


@lru_cache(maxsize=4096)
def words_in(name: str) -> tuple[str, ...]:
    return tuple(re.findall(r"[^\W\d_]+|\d+", words.plain(name)))


@lru_cache(maxsize=4096)
def subject_of(segments: Segments) -> Subject:
    """The words that say which training it is: `unet` and `2`, of `logs/unet_2/val_loss`."""
    return frozenset(w for name in segments for w in _own_words(name))


def _own_words(name: str) -> list[str]:
    return [w for w in words_in(_SAVED_AT.sub("", name)) if not words.is_filler(w)]


def without_launch_numbers(segments: Segments) -> Subject:
    """As `subject_of`, less dates, job ids and the 2 of `version_2`. That of `seed2` stays."""
    found = set()
    for name in (_DATE_OR_ID.sub(" ", each) for each in segments):
        is_serial = True
        for word in words_in(_SAVED_AT.sub("", name)):
            if not word.isdecimal():
                is_serial = words.counts_launches(word)
            if not (is_serial or words.is_filler(word)):
                found.add(word)
    return frozenset(found)


def _without_numbers(subject: Subject) -> Subject:
    return frozenset(word for word in subject if not word.isdecimal())


def nest(one: Subject, other: Subject) -> bool:
    return one <= other or other <= one


def below_common_folder(one: Segments, other: Segments) -> tuple[Segments, Segments]:
    shared = sum(takewhile(bool, map(eq, one[:-1], other[:-1])))
    return one[shared:], other[shared:]


def differ_by_a_split(one: Segments, other: Segments) -> bool:
    """As those in `training_files/` and in `validation_files/` do."""
    ours, theirs = (each[0] for each in below_common_folder(one, other))
    has_splits = words.split_word(ours) and words.split_word(theirs)
    return bool(has_splits) and words.without_split(ours) == words.without_split(theirs)


def home_of(folder: Segments) -> Segments:
    """The folder of the run that keeps a log there: `exp7`, for `exp7/logs/tb`."""
    while len(folder) > 1 and not subject_of(folder[-1:]):
        folder = folder[:-1]
    return folder


def snapshot_family(path: Segments) -> Segments:
    """The same for `history_epoch_5.json` and `history_epoch_10.json`. Empty if it is no such."""
    ending = tuple(_SAVED_AT.sub("", name) for name in path[-2:])
    return () if ending == path[-2:] else (*path[:-2], *ending)


def copied_folders(one: Segments, other: Segments) -> frozenset[Segments]:
    """The two paths less their common ending."""
    while one and other and one[-1] == other[-1]:
        one, other = one[:-1], other[:-1]
    return frozenset((one, other))


def lie_side_by_side(one: Segments, other: Segments) -> bool:
    """As the logs of a sweep do, and a log and its backup do not."""
    files = one[-1], other[-1]
    if files[0].removeprefix(stem(files[0])) != files[1].removeprefix(stem(files[1])):
        return False
    # A copy keeps its name, or adds to it, and may well go two folders away.
    if not nest(*(frozenset(_without_copy_words(_own_words(stem(name)))) for name in files)):
        return True
    if len(one) != len(other):
        return False
    differences = set()
    for pair in zip(one, other, strict=True):
        ours, theirs = (_without_copy_words(words_in(stem(name))) for name in pair)
        is_a_copy = any(map(_names_only_a_copy, pair)) or (
            ours == theirs and len({*map(words_in, pair)}) > 1
        )
        is_any_log = pair == files and not subject_of(tuple(map(stem, files)))
        if pair[0] != pair[1] and not (is_a_copy or is_any_log):
            differences.add(_without_numbers(frozenset(ours) ^ frozenset(theirs)))
    return bool(differences) and len(differences - {frozenset()}) <= 1


def _names_only_a_copy(name: str) -> bool:
    """As `backup` and `latest-run` do."""
    own = _own_words(stem(name))
    return bool(own) and all(map(words.names_a_copy, own))


def _without_copy_words(of_a_name: Sequence[str]) -> list[str]:
    return [word for word in of_a_name if not words.names_a_copy(word)]
