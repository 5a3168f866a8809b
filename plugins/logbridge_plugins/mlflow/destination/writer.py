"""Creates, replaces and appends to runs.

The order of writes lets any of them be the last: a run carries `logbridge.complete` = true only
while all of it is stored, and an old run goes only once its successor is whole.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, replace

from logbridge import LogbridgeError, Run, Series
from logbridge_plugins.mlflow.destination import into
from logbridge_plugins.mlflow.destination.edits import (
    digests_of,
    ending_by_others,
    with_peoples_tags,
)
from logbridge_plugins.mlflow.layout import encoding, media
from logbridge_plugins.mlflow.layout.encoding import shown_name
from logbridge_plugins.mlflow.layout.hierarchy import Children, place_in
from logbridge_plugins.mlflow.layout.keys import import_id
from logbridge_plugins.mlflow.layout.manifest import (
    MARK_TAG,
    NOTES_DIGEST_TAG,
    REPLACED_TAG,
    REPLACES_TAG,
    TABLES_TAG,
    Manifest,
    notes_digest,
)
from logbridge_plugins.mlflow.stores.store import (
    COMPLETE_TAG,
    ID_TAG,
    NOTES_TAG,
    PARENT_TAG,
    ArtifactsUnreachableError,
    Shortened,
    Store,
    StoredRun,
    hidden,
)
from logbridge_plugins.place import Place


@dataclass(frozen=True)
class _Begun:
    """A run that has all but its points."""

    id: str
    run: Run
    series: Mapping[str, Series]
    ending: tuple[str, int]
    """The status and the end to store."""
    replaces: Sequence[str] = ()


class Writer:
    def __init__(
        self, store: Store, shortened: dict[str, Shortened], ignores_case: Callable[[], bool]
    ) -> None:
        self._store, self._shortened, self._ignores_case = store, shortened, ignores_case
        self.file_notes: dict[str, list[str]] = {}
        """By run, on its last write."""
        self._children: Children | None = None
        self._waiting: list[_Begun] = []

    def write(self, run: Run, experiment: str, parent: str, replacing: Sequence[StoredRun]) -> str:
        """Return the new run's id. `parent` is an id too."""
        store, encoded = self._store, encoding.encode(run, self._ignores_case)
        for old in replacing[-1:]:
            store.require_right_to_delete(old.id)
        if (replacing or run.title) and not self._children:
            self._children = Children(store, experiment)
        with ExitStack() as transaction:
            transaction.enter_context(store.transaction())
            # Someone may have added a tag since `find`.
            old_runs = [store.run(old.id) for old in replacing]
            name, params = shown_name(run.title or run.name), encoded.params
            tags = encoded.tags | ({PARENT_TAG: parent} if parent else {})
            own_tags, ending = dict(tags), _ending_of(run)
            for old in old_runs:
                ending = ending_by_others(old) or ending
                given = place_in(old.tags) or Place(title=run.name)
                name = name if old.name == shown_name(given.title) else old.name
                tags = with_peoples_tags(tags, old)
                if given.parent and run.title and not parent:
                    tags.pop(PARENT_TAG, None)
                own = Manifest.of(old.tags).params.keys() | encoded.params.keys()
                params = params | {k: v for k, v in store.params(old.id).items() if k not in own}
            opening = {ID_TAG: import_id(run.name), MARK_TAG: run.mark, COMPLETE_TAG: "false"}
            start, same_id_runs = encoding.start_or_end(run.start), [old.id for old in old_runs]
            opening |= {REPLACES_TAG: " ".join(same_id_runs)} if old_runs else {}
            opening |= encoding.origin_tags(run)
            run_id = store.create_run(experiment, name, start, opening, same_id_runs)
            begun = _Begun(run_id, run, encoded.series, ending, same_id_runs)
            with self._failed_on_error(run_id, run, delete=bool(old_runs)):
                self._set_tags(run_id, run, tags, own_tags)
                self._add_params(run_id, run.name, params, Manifest.of(tags))
                for old in old_runs[-1:]:
                    into.carry_over(store, old, run_id)
                self._attach(run_id, run, transaction, is_new=True)
                if self._children:
                    self._children.note(run_id, tags)
                if run.title and store.prefers_many_runs:
                    self._waiting.append(begun)
                    return run_id
                self._finish([begun])
            self._remove_old_runs(begun)
        return run_id

    def flush(self) -> dict[str, str]:
        waiting, self._waiting = self._waiting, []
        try:
            with self._store.transaction() if waiting else ExitStack():
                self._finish(waiting)
                for begun in waiting:
                    self._remove_old_runs(begun)
        except LogbridgeError as error:
            self._children = None
            return {begun.run.name: str(error) for begun in waiting}
        return {}

    def append(self, tail: Run, old: StoredRun) -> None:
        store, manifest = self._store, Manifest.of(old.tags)
        encoded = encoding.encode(tail, self._ignores_case, manifest)
        tags = with_peoples_tags(encoded.tags, old)
        earlier = [
            *manifest.tags,
            *manifest.results,
            NOTES_TAG,
            NOTES_DIGEST_TAG,
            *replace(manifest, written={}).pages(),
        ]
        changed = {key: text for key, text in tags.items() if old.tags.get(key) != text}
        with ExitStack() as transaction:
            transaction.enter_context(store.transaction())
            store.set_tags(old.id, {COMPLETE_TAG: "false"})
            with self._failed_on_error(old.id, tail, delete=False):
                store.set_tags(old.id, {k: old.tags[k] for k in map(hidden, old.outdated_tags)})
                for key in old.outdated_tags:
                    store.delete_tag(old.id, key)
                for key in earlier:
                    if key in old.tags and key not in tags:
                        store.delete_tag(old.id, key)
                self._set_tags(old.id, tail, changed, encoded.tags)
                if encoded.params:
                    # A param cannot be changed, and someone may have added one of these.
                    stored = store.params(old.id)
                    params = {k: text for k, text in encoded.params.items() if k not in stored}
                    self._add_params(old.id, tail.name, params, Manifest.of(tags))
                self._attach(old.id, tail, transaction, is_new=False)
                ending = ending_by_others(old) or _ending_of(tail)
                self._finish([_Begun(old.id, tail, encoded.series, ending)])

    def _attach(self, run_id: str, run: Run, transaction: ExitStack, *, is_new: bool) -> None:
        """Copying files may take minutes, for which a database must not stay locked."""
        if not run.attachments:
            return
        stored = self._store.run(run_id)
        try:
            artifacts = self._store.artifacts(stored)
        except ArtifactsUnreachableError as error:
            raise LogbridgeError(f"its artifacts cannot be stored: {error}") from None
        transaction.close()
        tags, self.file_notes[run.name] = media.store(run, artifacts, stored.tags, is_new=is_new)
        transaction.enter_context(self._store.transaction())
        if longest := self._store.set_tags(run_id, tags).get(TABLES_TAG):
            # An older server holds less, and half a list would hide every table.
            tags[TABLES_TAG] = media.tables_tag(media.tables_in(tags), longest)
            self._store.set_tags(run_id, tags)
        tables = sum(each.kind == "tables" for each in run.attachments)
        if unlisted := tables - len({*media.tables_in(tags)} - {*media.tables_in(stored.tags)}):
            self.file_notes[run.name].append(
                f"MLflow's list of tables is full, so {unlisted:,} open only as JSON files"
            )

    def _set_tags(
        self, run_id: str, run: Run, tags: Mapping[str, str], own: Mapping[str, str]
    ) -> None:
        """`own` has all that the run would have if no one had edited it."""

        def written(shortened: Shortened) -> dict[str, str]:
            stored = {key: text[: shortened.get(key)] for key, text in own.items()}
            return Manifest(written=digests_of(stored, *_ending_of(run))).pages()

        if shortened := self._store.set_tags(run_id, {**tags, **written({})}):
            self._store.set_tags(run_id, written(shortened))
        notes, length = tags.get(NOTES_TAG, ""), shortened.get(NOTES_TAG)
        if length and notes_digest(notes) == tags.get(NOTES_DIGEST_TAG):
            # Else the cut would pass for someone's edit.
            self._store.set_tags(run_id, {NOTES_DIGEST_TAG: notes_digest(notes[:length])})
        self._shortened[run.name] = {f"the tag {key}": length for key, length in shortened.items()}

    def _add_params(self, run_id: str, name: str, params: Mapping[str, str], own: Manifest) -> None:
        shortened = self._store.add_params(run_id, params)
        lengths = own.shortened | {k: "" if n is None else str(n) for k, n in shortened.items()}
        self._store.set_tags(run_id, Manifest(shortened=lengths).pages())
        self._shortened[name] |= {own.params.get(key, key): n for key, n in shortened.items()}

    @contextmanager
    def _failed_on_error(self, run_id: str, run: Run, delete: bool) -> Iterator[None]:
        """Half a run must not pass for a running or a finished one, if the store still answers."""
        try:
            yield
        except BaseException:
            with self._store.after_a_failure():
                with suppress(LogbridgeError):
                    self._store.set_status(run_id, "FAILED", encoding.start_or_end(run.end))
                with suppress(LogbridgeError):
                    if delete:
                        self._delete(run_id)
            raise

    def _finish(self, runs: Sequence[_Begun]) -> None:
        store = self._store
        store.add_points_of_runs(
            {each.id: {key: encoding.points(s) for key, s in each.series.items()} for each in runs}
        )
        for each in runs:
            # With an old run, its children must wait: a failure would delete this one.
            if self._children and not each.replaces:
                self._children.hand_over((), each.run.name, each.id)
            store.set_status(each.id, *each.ending)
            store.set_tags(each.id, {MARK_TAG: each.run.mark, COMPLETE_TAG: "true"})

    def _remove_old_runs(self, new: _Begun) -> None:
        """Point their children at the new run first."""
        if self._children:
            self._children.hand_over(new.replaces, new.run.name, new.id)
            self._children.forget(new.replaces)
        for old in new.replaces:
            self._delete(old)
        if new.replaces:
            self._store.delete_tag(new.id, REPLACES_TAG)

    def _delete(self, run_id: str) -> None:
        self._store.set_tags(run_id, {REPLACED_TAG: "true"})
        self._store.delete_run(run_id)


def _ending_of(run: Run) -> tuple[str, int]:
    return run.status.upper(), encoding.start_or_end(run.end)
