"""Keeps a review's fixes, and the logs as they are read with them."""

from __future__ import annotations

import glob
import os
import re
from collections.abc import Sequence
from contextlib import ExitStack
from typing import TYPE_CHECKING

from logbridge._command import Paths, listed_paths
from logbridge._errors import LogbridgeError, UsageError, describe
from logbridge._options import Options
from logbridge._reviewing.rereading import Earlier, Rereading
from logbridge._reviewing.rule import Rule, edits_for
from logbridge._reviewing.view import View
from logbridge._rules_file.edit import Edit, Edits
from logbridge._rules_file.parse import check_text
from logbridge._secrets import mask_log_text
from logbridge._trainings.workers import Progress

if TYPE_CHECKING:
    from concurrent.futures import Executor


class Review(ExitStack):
    """Tries rules on logs, and saves them to `logbridge.toml`. Use it in a `with` block.

    It keeps all points in memory, and reads a log again only if its rules change.
    """

    view: View
    """The logs with all fixes so far, once `read` has been called."""

    def __init__(
        self, paths: Paths, options: Options | None = None, executor: Executor | None = None
    ) -> None:
        super().__init__()
        given = listed_paths(paths)
        self._paths = [os.fspath(each) for each in given if isinstance(each, str | os.PathLike)]
        if len(self._paths) < len(given) or "-" in self._paths:
            raise UsageError("review takes files and folders; save the log first")
        self._options, self._executor = options or Options(), executor
        if self._options.no_rules:
            raise UsageError("review saves its fixes as rules, so it does not go with --no-rules")
        self._roots = list(map(_folder_of, self._paths))
        self._edits, self._earlier = Edits(), Earlier()
        self._reading = self._rereading(())
        self.callback(lambda: self._reading.close())

    @property
    def fixes(self) -> int:
        """How many there are to undo."""
        return len(self._edits.steps)

    def read(self, progress: Progress | None = None) -> View:
        """Read the logs and the rules files afresh. Unsaved fixes stay."""
        self._edits.catch_up()
        self._earlier = Earlier()
        return self._show(self._read((), progress))

    def preview(self, rules: Sequence[Rule]) -> View:
        """What `apply` would give."""
        with self._read(self._edits_for(rules)) as reading:
            return View(reading)

    def apply(self, rules: Sequence[Rule]) -> View:
        """Add one fix. If it raises, nothing has changed."""
        reading = self._read(edits := self._edits_for(rules))
        self._edits.steps.append(edits)
        return self._show(reading)

    def undo(self) -> View:
        """Take back the last fix. If it was saved, the file follows at the next `save`."""
        self._edits.undo()
        return self._show(self._read(()))

    def unsaved(self) -> dict[str, list[str]]:
        """For each rules file that `save` would change, the lines of a unified diff."""
        from difflib import unified_diff

        def lines(text: str | None) -> list[str]:
            return mask_log_text(text or "").splitlines()

        return {
            file: list(unified_diff(lines(old), lines(new), lineterm=""))[2:]
            for file, (old, new) in self._edits.unsaved().items()
        }

    def save(self) -> None:
        try:
            self._edits.save()
        except OSError as error:
            raise LogbridgeError(f"the rules cannot be saved: {describe(error)}") from None

    def _edits_for(self, rules: Sequence[Rule]) -> list[Edit]:
        reading, edits = self._reading, list[Edit]()
        for rule in rules:
            if unknown := set(rule.files) - reading.places.keys():
                raise LogbridgeError(f"{min(unknown)} is not among the reviewed files")
            places = [reading.places[file] for file in dict.fromkeys(rule.files)]
            edits += edits_for(rule, places, reading.rules, self._roots)
        if not edits:
            raise LogbridgeError("there is nothing to change")
        texts = self._edits.texts(edits)
        for file in {edit.file for edit in edits}:
            check_text(
                file, texts[file] or "", reading.registry, is_named=bool(self._options.rules)
            )
        return edits

    def _rereading(self, more: Sequence[Edit]) -> Rereading:
        unsaved = self._edits.texts(more)
        return Rereading(self._paths, self._options, unsaved, self._earlier, self._executor)

    def _read(self, more: Sequence[Edit], progress: Progress | None = None) -> Rereading:
        with ExitStack() as on_failure:
            reading = on_failure.enter_context(self._rereading(more))
            reading.read(progress)
            on_failure.pop_all()
        return reading

    def _show(self, reading: Rereading) -> View:
        # The last fix can be undone without reading anything.
        logs = self._earlier.logs
        for key in logs.keys() - reading.keys - self._reading.keys:
            del logs[key]
        self._reading.close()
        self._reading, self.view = reading, View(reading)
        return self.view


def _folder_of(path: str) -> str:
    path = os.path.expanduser(path)
    if glob.has_magic(path) and not os.path.exists(path):
        path = re.split(r"[*?[]", path)[0] + "*"
    return os.path.abspath(path if os.path.isdir(path) else os.path.dirname(path))
