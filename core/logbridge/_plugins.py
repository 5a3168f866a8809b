"""Finds plugins, and keeps one that is broken from harming the others."""

from __future__ import annotations

import importlib.util
import os
import sys
import zlib
from collections.abc import Callable, Container, Iterable, Iterator, Sequence
from contextlib import nullcontext, suppress
from dataclasses import dataclass, field
from functools import cache, cached_property, lru_cache, partial
from importlib.metadata import EntryPoint, entry_points
from pathlib import Path
from typing import Any, Generic, TypeVar

import pluggy

from logbridge._errors import UsageError, describe
from logbridge._options import Options
from logbridge._reader import Reader
from logbridge._report import SCHEMA
from logbridge._sink import Sink

hookimpl = pluggy.HookimplMarker("logbridge")
_hookspec = pluggy.HookspecMarker("logbridge")

Plugin = TypeVar("Plugin", Reader, Sink)

# A change to these is no reason to read every log again.
_READS_NO_LOG = ("_cli", "_delivery", "_following", "_version.py", "csv", "testing")


class _Hooks:
    @_hookspec
    def logbridge_readers(self) -> Iterable[Reader]:
        """Return the plugin's readers."""
        return ()

    @_hookspec
    def logbridge_sinks(self) -> Iterable[Sink]:
        """Return the plugin's sinks."""
        return ()


@dataclass(frozen=True)
class Loaded(Generic[Plugin]):
    plugin: Plugin
    origin: str
    version: str


@dataclass
class Registry:
    readers: list[Loaded[Reader]] = field(default_factory=list)
    """Highest priority first."""
    sinks: list[Loaded[Sink]] = field(default_factory=list)
    failures: list[str] = field(default_factory=list)
    _codes: dict[object, str] = field(default_factory=dict)

    def reader(self, name: str) -> Reader:
        return _named(self.readers, name, "reader")

    def sink(self, name: str) -> Sink:
        return _named(self.sinks, name, "sink")

    @cached_property
    def outside_readers(self) -> list[Loaded[Reader]]:
        return [entry for entry in self.readers if entry.origin != "logbridge"]

    def plugin_of(self, reader: Reader) -> str:
        """The file or package that gave the reader, unless it is built in."""
        return next((Path(e.origin).name for e in self.outside_readers if e.plugin is reader), "")

    def code_of(self, reader: Reader) -> str:
        """Changes with the source of logbridge or of that reader, whatever their versions say."""
        entry = next((entry for entry in self.outside_readers if entry.plugin is reader), None)
        if entry is None:
            return _built_in_code()
        module = getattr(sys.modules.get(type(reader).__module__), "__file__", None)
        in_package = module and (Path(module).parent / "__init__.py").exists()
        files = Path(module).parent.glob("*.py") if module and in_package else [Path(module or "")]
        if (key := (entry.origin, module)) not in self._codes:
            self._codes[key] = _checksum(files, f"{_built_in_code()} {entry.version}")
        return self._codes[key]

    def check(self, options: Options) -> None:
        """Refuse a reader or a plugin option that does not exist."""
        if options.reader:
            self.reader(options.reader)
        everything: list[Loaded[Any]] = [*self.readers, *self.sinks]
        for option in options.plugin_options:
            name, _, key = option.partition(".")
            owners = [entry.plugin for entry in everything if entry.plugin.name == name]
            if not key or not owners:
                raise UsageError(f"-o {option}: write PLUGIN.KEY=VALUE; see `logbridge plugins`")
            known = [known for owner in owners for known in owner.options]
            if key not in known:
                raise UsageError(f"-o {option}: {name} takes {', '.join(known) or 'no options'}")

    def _add(self, load: Callable[[], object], label: str, origin: str, version: str) -> None:
        try:
            plugin = load()
            manager = (_manager if origin == "logbridge" else _manager.__wrapped__)(plugin)
            readers = _checked(manager.hook.logbridge_readers(), Reader)
            sinks = _checked(manager.hook.logbridge_sinks(), Sink)
            if not any(manager.get_hookcallers(plugin) for plugin in manager.get_plugins()):
                raise TypeError("no logbridge_readers or logbridge_sinks is marked @hookimpl")
        except (Exception, SystemExit) as error:
            cause = describe(error) if isinstance(error, Exception) else "it called exit()"
            self.failures.append(f"plugin {label} failed to load: {cause}")
            return
        self.readers += [Loaded(reader, origin, version) for reader in readers]
        self.sinks += [Loaded(sink, origin, version) for sink in sinks]


@cache
def _manager(plugin: object) -> pluggy.PluginManager:
    """One for each plugin ties what its hooks return, or raise, to its origin."""
    manager = pluggy.PluginManager("logbridge")
    manager.add_hookspecs(_Hooks)
    manager.register(plugin)
    manager.check_pending()
    return manager


@cache
def _built_in_code() -> str:
    plugins = importlib.util.find_spec("logbridge_plugins")
    tops = os.path.dirname(__file__), *((plugins and plugins.submodule_search_locations) or ())
    return _checksum((file for top in tops for file in _code_below(top, _READS_NO_LOG)), "")


def _code_below(folder: str, unwanted: Container[str] = ()) -> Iterator[str]:
    """Every command lists these, and `pathlib` takes five times as long."""
    with os.scandir(folder) if os.path.isdir(folder) else nullcontext(()) as entries:
        for entry in entries:
            if entry.name.endswith(".py") and entry.name not in unwanted:
                yield entry.path
            elif entry.name not in unwanted and entry.name != "__pycache__" and entry.is_dir():
                yield from _code_below(entry.path)


def _checksum(files: Iterable[str | Path], versions: str) -> str:
    checksum = zlib.crc32(versions.encode())
    for file in sorted(map(str, files)):
        with suppress(OSError), open(file, "rb", buffering=0) as code:
            checksum = zlib.crc32(code.read(), checksum)
    return f"{checksum:08x}"


@dataclass(frozen=True)
class WorkerRegistry:
    """Crosses to a worker in place of the plugins, and loads them there when it is called."""

    files: tuple[str, ...]
    command: str = ""
    """A random id, by which a long-lived worker knows to load them afresh for a new command."""

    @lru_cache(maxsize=1)  # noqa: B019
    def __call__(self) -> Registry:
        return load_registry(self.files)


def load_registry(files: Sequence[str] = ()) -> Registry:
    """Load the named files, then every entry point of the `logbridge` group."""
    registry = Registry()
    for file in files:
        if not Path(file).is_file():
            raise UsageError(f"--plugin {file}: no such file")
        version = f"{zlib.crc32(Path(file).read_bytes()):08x}"
        registry._add(partial(_import_file, file, version), file, file, version)
    # An install changes a folder of the search path.
    folders = tuple((path, os.stat(path).st_mtime_ns) for path in sys.path if os.path.exists(path))
    for point, origin, version in _installed(folders):
        registry._add(point.load, f"{point.name} ({origin})", origin, version)
    registry.readers.sort(key=lambda entry: -entry.plugin.priority)
    # Like a reader, a third party's sink keeps its name when a built-in takes it later.
    registry.sinks.sort(key=lambda entry: entry.origin == "logbridge")
    return registry


@lru_cache(maxsize=1)
def _installed(search_path: object) -> list[tuple[EntryPoint, str, str]]:
    """Each entry point, with the name and version of its package."""
    about: dict[int, tuple[str, str]] = {}
    points = list(entry_points(group="logbridge"))
    for point in (each for each in points if id(each.dist) not in about):
        metadata = point.dist.metadata if point.dist else {"Name": point.module, "Version": ""}
        about[id(point.dist)] = metadata["Name"], metadata["Version"]
    return [(point, *about[id(point.dist)]) for point in points]


def _import_file(file: str, version: str) -> object:
    name = f"logbridge_plugin_{version}"
    spec = importlib.util.spec_from_file_location(name, file)
    if spec is None or spec.loader is None:
        raise ImportError("it is not a .py file")
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def _checked(results: Iterable[Iterable[object]], kind: type[Plugin]) -> list[Plugin]:
    plugins = []
    for plugin in (plugin for result in results for plugin in result):
        if not isinstance(plugin, kind):
            raise TypeError(f"{plugin!r} is not an instance of logbridge.{kind.__name__}")
        if not isinstance(getattr(plugin, "name", None), str):
            raise TypeError(f"{type(plugin).__name__} has no name")
        if not isinstance(getattr(plugin, "priority", 0), int | float):
            raise TypeError(f"the priority of {type(plugin).__name__} is not a number")
        plugins.append(plugin)
    return plugins


def _named(entries: list[Loaded[Plugin]], name: str, kind: str) -> Plugin:
    for entry in entries:
        if entry.plugin.name == name:
            return entry.plugin
    names = ", ".join(sorted({entry.plugin.name for entry in entries}))
    raise UsageError(f'there is no {kind} "{name}"; choose from {names}')


def list_plugins(files: Sequence[str] = ()) -> dict[str, Any]:
    """The installed readers and sinks, and those of the files, as `logbridge plugins --json`."""
    registry = load_registry(files)
    return {
        "schema": SCHEMA,
        "readers": [_about(entry) for entry in registry.readers],
        "sinks": [_about(entry) for entry in registry.sinks],
        "failures": registry.failures,
    }


def _about(entry: Loaded[Any]) -> dict[str, Any]:
    kind = type(entry.plugin)
    doc = kind.__doc__ or getattr(sys.modules.get(kind.__module__), "__doc__", None) or ""
    return {
        "name": entry.plugin.name,
        "origin": entry.origin,
        "version": entry.version,
        "about": doc.strip().partition("\n")[0],
        "options": dict(entry.plugin.options),
    }
