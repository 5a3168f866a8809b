"""Gives each log its options: the nearest file's sections in their order, then the flags."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from fnmatch import fnmatchcase
from os.path import isfile
from typing import Any

from logbridge._attachment import KINDS
from logbridge._errors import LogbridgeError, UsageError, describe
from logbridge._options import LogOptions, Options, given, renamed
from logbridge._plugins import Registry
from logbridge._rules_file.parse import NAME, Section, check_plugins, read_rules, stored_at
from logbridge._run_names import Segments
from logbridge._source.place import Place

_MIGRATION_DEFAULTS = {"names": "original", "carry": [kind for kind in KINDS if kind != "log"]}


class Rules:
    def __init__(
        self, flags: Options, *, migrating: bool = False, unsaved: Mapping[str, str | None] = {}
    ) -> None:
        """`unsaved` has, by full path, texts to take for rules files. None stands for no file."""
        self._migrating, self._unsaved = migrating, unsaved
        self.flags, self._named = flags, list[Section]()
        self._registry = Registry()
        self._nearest: dict[tuple[int, str], list[Section] | LogbridgeError] = {}
        self._used: dict[Section, bool] = {}
        self._merged: dict[object, LogOptions] = {}
        self._latest: tuple[Place | None, LogOptions] = None, self._merge(())
        if flags.rules:
            try:
                self._named = read_rules(self._as_edited(Place.at(flags.rules)), is_named=True)
            except (LogbridgeError, OSError) as error:
                raise UsageError(f"--rules {describe(error)}") from None

    @property
    def of_the_command(self) -> Options:
        """The flags, with the plugins and the options for sinks of the file that they name."""
        if not self._named:
            return self.flags
        plugins = [file for each in self._named for file in each.choices.get("plugins", ())]
        options = self._named[0].choices.get("plugin_options", {})
        return replace(
            self.flags,
            plugins=[*plugins, *self.flags.plugins],
            plugin_options={**options, **self.flags.plugin_options},
        )

    def use(self, registry: Registry) -> None:
        self._registry = registry
        try:
            check_plugins(self._named, registry, is_named=True)
        except LogbridgeError as error:
            raise UsageError(f"--rules {error}") from None

    def options_at(self, place: Place) -> LogOptions:
        """The same object for all logs to which the same sections apply."""
        # A search asks several times in a row about each file.
        if self._latest[0] is not place:
            matches = tuple(self._matching(place))
            if matches not in self._merged:
                self._merged[matches] = self._merge(matches)
            self._latest = place, self._merged[matches]
        return self._latest[1]

    def skips(self, place: Place) -> bool:
        skips = any(
            is_skipped(place, section.folder, section.choices.get("skip", ()))
            for section, _ in self._matching(place)
        )
        return skips and not self.options_at(place).take

    def file_for(self, place: Place) -> Place | None:
        """The rules file that it takes."""
        sections = self._named or self._found_above(place)
        return sections[0].file if sections else None

    def unused(self, searched: Sequence[Place]) -> list[str]:
        """The sections that matched nothing, although all below their file was searched."""
        return [
            section.title
            for section, is_used in self._used.items()
            if not is_used
            if any(section.folder[: len(root.segments)] == root.segments for root in searched)
        ]

    def _matching(self, place: Place) -> Iterator[tuple[Section, tuple[str, ...]]]:
        for position, section in enumerate(self._named or self._found_above(place)):
            root = section.root_for(place.segments)
            self._used[section] = self._used.get(section, False) or root is not None
            # The top of a named file holds wherever the log lies.
            if section.choices and (root is not None or not position):
                yield section, place.segments if root is None else root

    def _found_above(self, place: Place) -> list[Section]:
        found: list[Section] | LogbridgeError = []
        asked = []
        if not self.flags.no_rules:
            for folder in _folders_with_rules(place):
                if (key := (id(folder.fs), folder.path)) in self._nearest:
                    found = self._nearest[key]
                    break
                asked.append(key)
                if found := self._read_in(folder):
                    break
        self._nearest |= dict.fromkeys(asked, found)
        if isinstance(found, LogbridgeError):
            raise LogbridgeError(f"{found} (--no-rules ignores the file)")
        return found

    def _read_in(self, folder: Place) -> list[Section] | LogbridgeError:
        file = None
        if (
            self._unsaved
            and folder.fs is None
            and stored_at(folder.child(NAME).path) in self._unsaved
        ):
            file = self._as_edited(folder.child(NAME))
            if file.content is None:
                return []
        else:
            with suppress(OSError):
                file = folder.find(NAME)
            if file is None or file.is_folder or (file.fs is None and not isfile(file.path)):
                return []
        try:
            sections = read_rules(file, is_named=False)
            check_plugins(sections, self._registry, is_named=False)
        except LogbridgeError as error:
            return error
        return sections

    def _as_edited(self, file: Place) -> Place:
        text = self._unsaved.get(stored_at(file.path)) if self._unsaved else None
        return file if text is None else replace(file, content=text.encode())

    def _merge(self, matches: tuple[tuple[Section, tuple[str, ...]], ...]) -> LogOptions:
        flags, typed = self.flags, given(self.flags)
        chosen: dict[str, Any] = dict(_MIGRATION_DEFAULTS) if self._migrating else {}
        layers = [section.choices for section, _ in matches]
        for layer in [*layers, typed]:
            chosen |= {key: _overlaid(key, chosen.get(key), value) for key, value in layer.items()}
        roots = {key: root for section, root in matches for key in section.choices}
        # These two are settled before any log is found.
        chosen |= {"skip": flags.skip, "plugins": flags.plugins}
        joining = [section for section, _ in matches if "join" in section.choices][-1:]
        try:
            return LogOptions(
                **chosen,
                sections=tuple(section.title for section, _ in matches),
                joined_by="".join(section.title for section in joining if len(section.globs) > 1),
                roots={key: root for key, root in roots.items() if key not in typed},
            )
        except UsageError as error:
            raise LogbridgeError(f"{matches[-1][0].title}: {error}") from None


def is_skipped(place: Place, folder: Segments, globs: Iterable[str]) -> bool:
    """By its name, or by its path below the folder."""
    texts = "/".join(place.segments[len(folder) :]), place.name
    return any(fnmatchcase(text, glob.rstrip("/")) for glob in globs for text in texts)


def _overlaid(key: str, earlier: Any, later: Any) -> Any:
    if key == "config":
        return [*(earlier or ()), *later]
    if not isinstance(earlier, Mapping):
        return later
    # A later wildcard also wins over an earlier rename of one metric.
    kept = (old for old in earlier if old not in later)
    kept = (old for old in kept if key != "rename" or "*" in old or not renamed([old], later))
    return {**{old: earlier[old] for old in kept}, **later}


def _folders_with_rules(place: Place) -> Iterator[Place]:
    for folder in place.folders_above():
        yield folder
        if folder.members and not folder.path and isfile(folder.shown):
            yield from Place.at(folder.shown).folders_above()
