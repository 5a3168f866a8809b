"""The flags that commands share."""

import inspect
import re
from collections.abc import Callable, Collection
from dataclasses import replace
from functools import wraps
from typing import Annotated, Any

import typer

from logbridge import Options, UsageError, list_plugins
from logbridge._cli.runner import Runner

READING, METRICS, RUNS, DOING = "Reading", "Metrics", "Runs", "Doing"
_NOT_A_FILE = r"^-$|^/dev/|://"
Choices = Callable[[], list[str]]


def flag(
    panel: str, help: str, *names: str, metavar: str | None = None, choices: Choices | None = None
) -> Any:
    """`choices` are for the shell's completion."""
    return typer.Option(
        *names, help=help, metavar=metavar, rich_help_panel=panel, autocompletion=choices
    )


def _plugins(kind: str) -> Choices:
    return lambda: [about["name"] for about in list_plugins()[kind]]


Text = str | None
Texts = list[str] | None
PluginFiles = Annotated[
    Texts, flag(DOING, "Load this Python file as a plugin.", "--plugin", metavar="FILE")
]
PluginOptions = Annotated[
    Texts, flag(DOING, "Set a plugin's option.", "-o", "--option", metavar="PLUGIN.KEY=VALUE")
]
Paths = Annotated[
    list[str],
    typer.Argument(
        metavar="PATH...", help="Files, folders, archives, globs, URLs, or - for stdin."
    ),
]
To = Annotated[
    list[str],
    typer.Option(
        "--to",
        metavar="SINK[=WHERE]",
        help="tensorboard, mlflow, wandb, csv or a plugin's sink.",
        autocompletion=_plugins("sinks"),
    ),
]
Project = Annotated[str | None, flag(RUNS, "The folder, experiment or project.", metavar="NAME")]
Into = Annotated[
    str | None, flag(RUNS, "Add the metrics to this run, by name or id.", metavar="RUN")
]
Json = Annotated[bool, flag(DOING, "Print the full report as JSON.", "--json")]
DryRun = Annotated[bool, flag(DOING, "Say what would happen; write nothing.", "--dry-run")]
Replace = Annotated[bool, flag(DOING, "Overwrite runs that logbridge made.", "--replace")]


def _options(
    reader: Annotated[
        Text,
        flag(
            READING,
            "Use this reader; see `logbridge plugins`.",
            metavar="NAME",
            choices=_plugins("readers"),
        ),
    ] = None,
    encoding: Annotated[
        Text, flag(READING, "Of text with no byte-order mark; else UTF-8.", metavar="NAME")
    ] = None,
    step_key: Annotated[
        Text, flag(READING, "The field that counts steps, or `none`.", metavar="KEY")
    ] = None,
    step_scale: Annotated[
        float | None, flag(READING, "Multiply steps by this.", metavar="N")
    ] = None,
    step_offset: Annotated[int | None, flag(READING, "Then add this.", metavar="N")] = None,
    epoch_length: Annotated[
        int | None,
        flag(READING, "The steps in an epoch, for a counter that starts again.", metavar="N"),
    ] = None,
    run_key: Annotated[
        Texts, flag(READING, "Make a run for each value of this field.", metavar="KEY")
    ] = None,
    time_key: Annotated[
        Text, flag(READING, "The field that holds the clock, or `none`.", metavar="KEY")
    ] = None,
    start_time: Annotated[
        Text, flag(READING, "When a run with no timestamps began.", metavar="TIME")
    ] = None,
    tz: Annotated[Text, flag(READING, "The zone of times that state none.", metavar="ZONE")] = None,
    date_order: Annotated[Text, flag(READING, "How to read 01/02/2024.", metavar="dmy|mdy")] = None,
    on_restart: Annotated[
        Text,
        flag(
            READING,
            "When steps go back: auto (default), split, resume or first.",
            metavar="RULE",
            choices=lambda: ["auto", "split", "resume", "first"],
        ),
    ] = None,
    skip: Annotated[Texts, flag(READING, "Pass over these in folders.", metavar="GLOB")] = None,
    rules: Annotated[
        Text, flag(READING, "Use this in place of the nearest logbridge.toml.", metavar="FILE")
    ] = None,
    no_rules: Annotated[bool, flag(READING, "Use no logbridge.toml.", "--no-rules")] = False,
    names: Annotated[
        Text,
        flag(
            METRICS,
            "auto (as live runs, if any), live, normalized or original.",
            metavar="STYLE",
            choices=lambda: ["auto", "live", "normalized", "original"],
        ),
    ] = None,
    include: Annotated[
        Texts, flag(METRICS, "Keep only these, by name or key.", metavar="GLOB")
    ] = None,
    exclude: Annotated[
        Texts, flag(METRICS, "Leave these out, by name or key.", metavar="GLOB")
    ] = None,
    rename: Annotated[
        Texts, flag(METRICS, "Rename a metric, or many with *.", metavar="OLD=NEW")
    ] = None,
    name: Annotated[
        Text, flag(RUNS, "Name the run; for a folder, a prefix.", "--name", metavar="NAME")
    ] = None,
    join: Annotated[bool, flag(RUNS, "Read all the logs as one run.", "--join")] = False,
    apart: Annotated[bool, flag(RUNS, "Never make one run of several logs.", "--apart")] = False,
    tags: Annotated[Texts, flag(RUNS, "Tag the runs.", "--tag", metavar="K=V")] = None,
    config: Annotated[
        Texts, flag(RUNS, "Add settings from JSON, YAML or a pickle.", metavar="FILE")
    ] = None,
    name_pattern: Annotated[
        Text, flag(RUNS, "Settings from the path, as 'lr{lr}_bs{batch_size}'.", metavar="TEXT")
    ] = None,
    carry: Annotated[
        Texts,
        flag(
            RUNS,
            "images, masks, boxes, histograms, text, audio, videos, tables, system, files, log, "
            "all or none.",
            metavar="KIND,...",
        ),
    ] = None,
    unmasked: Annotated[
        bool, flag(RUNS, "Carry files and logs with their credentials.", "--unmasked")
    ] = False,
    strict: Annotated[bool, flag(DOING, "Fail a log that has skipped lines.", "--strict")] = False,
    only_certain: Annotated[
        bool, flag(DOING, "Fail a log about which there is a doubt.", "--only-certain")
    ] = False,
    plugins: PluginFiles = None,
    plugin_options: PluginOptions = None,
) -> Options:
    given: dict[str, Any] = dict(locals())
    for key, spelled in (("rename", "--rename"), ("tags", "--tag"), ("plugin_options", "-o")):
        given[key] = _pairs(given[key] or [], spelled)
    return Options(**given)


def options_of_plugins(plugins: Texts, plugin_options: Texts) -> Options:
    return _options(plugins=plugins, plugin_options=plugin_options)


def _pairs(texts: list[str], spelled: str) -> dict[str, str]:
    pairs: dict[str, str] = {}
    for text in texts:
        key, equals, value = text.partition("=")
        if not key or not equals:
            raise UsageError(f"{spelled} {text}: write it as KEY=VALUE")
        # A plugin option that is given again gains a line.
        pairs[key] = f"{pairs[key]}\n{value}" if spelled == "-o" and key in pairs else value
    return pairs


def _runner(
    jobs: Annotated[
        int,
        flag(
            DOING,
            "Read on N processes; 0 uses all cores where that pays.",
            "--jobs",
            "-j",
            metavar="N",
        ),
    ] = 0,
    as_json: Json = False,
    quiet: Annotated[
        bool, flag(DOING, "Print only errors and deletions.", "--quiet", "-q")
    ] = False,
) -> Runner:
    return Runner(jobs, as_json, quiet)


def with_shared_flags(
    command: Callable[..., None], *, without: Collection[str] = ()
) -> Callable[..., None]:
    """Replace the command's `options` and `runner` parameters with the flags that make them up."""
    makers: dict[str, Callable[..., object]] = {"runner": _runner, "options": _options}
    shared = {
        name: {
            key: each
            for key, each in inspect.signature(make).parameters.items()
            if key not in without
        }
        for name, make in makers.items()
    }

    @wraps(command)
    def run(**arguments: Any) -> None:
        for name, make in makers.items():
            arguments[name] = make(**{flag: arguments.pop(flag) for flag in shared[name]})
        # A pipe is gone by now, and a URL can have no rules saved.
        paths = [path for path in arguments.get("paths", ()) if not re.search(_NOT_A_FILE, path)]
        arguments["runner"] = replace(arguments["runner"], paths=paths)
        command(**arguments)

    listed = [p for p in inspect.signature(command).parameters.values() if p.name not in makers]
    listed += [parameter for flags in shared.values() for parameter in flags.values()]
    keyword_only = [parameter.replace(kind=parameter.KEYWORD_ONLY) for parameter in listed]
    run.__signature__ = inspect.Signature(keyword_only)  # type: ignore[attr-defined]
    run.__annotations__ = {parameter.name: parameter.annotation for parameter in listed}
    return run
