"""The `logbridge` command."""

import atexit
import gc
import sys
from typing import Annotated, Any

import typer

import logbridge
from logbridge._cli import help, summary, terminal
from logbridge._cli.flags import (
    DOING,
    DryRun,
    Into,
    Jobs,
    Json,
    Paths,
    PluginFiles,
    Project,
    Quiet,
    Replace,
    To,
    flag,
    with_options,
)
from logbridge._cli.repeats import Hints
from logbridge._cli.running import conclude, print_problems, workers
from logbridge._command import Command
from logbridge._errors import UsageError
from logbridge._options import Options
from logbridge._plugins import Loaded, load_registry
from logbridge._report import SCHEMA

app = typer.Typer(
    help="Replay training logs into TensorBoard, MLflow and Weights & Biases.",
    cls=help.Group,
    epilog=help.examples(
        "inspect train.log",
        "import --to tensorboard outputs/",
        "inspect --table --sort eval/loss outputs/",
        "migrate --to wandb mlflow.db",
    ),
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)


def _print_version(asked: bool) -> None:
    if asked:
        print(f"logbridge {logbridge.__version__}")
        raise typer.Exit


@app.callback()
def _root(
    version: Annotated[
        bool,
        typer.Option(
            "--version", help="Print the version.", callback=_print_version, is_eager=True
        ),
    ] = False,
) -> None:
    pass


@app.command(
    "import",
    cls=help.Command,
    epilog=help.examples(
        "import --to tensorboard run.jsonl",
        "import --to mlflow --project sweep outputs/",
        "import --to wandb --follow train.log",
        "import --to mlflow --into baseline eval.csv",
    ),
)
@with_options
def import_(
    paths: Paths,
    to: To,
    options: Options,
    project: Project = None,
    into: Into = None,
    dry_run: DryRun = False,
    replace: Replace = False,
    follow: Annotated[
        bool, flag(DOING, "Keep importing as the logs grow.", "--follow", "-f")
    ] = False,
    jobs: Jobs = 1,
    as_json: Json = False,
    quiet: Quiet = False,
) -> None:
    """Replay logs into trackers. Running it again is safe."""
    if quiet:
        terminal.silence_notices()
    if follow:
        if dry_run or into is not None:
            raise UsageError(
                f"--follow and {'--dry-run' if dry_run else '--into'} do not go together"
            )
        from logbridge._cli.following import follow_until_signal

        report = follow_until_signal(paths, to, options, project, replace=replace, quiet=quiet)
    else:
        with workers(jobs) as executor, terminal.progress_bar(quiet) as progress:
            report = logbridge.import_logs(
                paths,
                to,
                options,
                project=project,
                dry_run=dry_run,
                replace=replace,
                into=into,
                executor=executor,
                progress=progress,
            )
    conclude(report, as_json, quiet)


@app.command(
    cls=help.Command,
    epilog=help.examples(
        "migrate --to wandb mlflow.db",
        "migrate --to mlflow=sqlite:///team.db wandb://team/project",
        "migrate --to mlflow --carry images,histograms runs/",
    ),
)
@with_options
def migrate(
    paths: Annotated[
        list[str],
        typer.Argument(
            metavar="SOURCE...", help="A tracker's folder or database, or its server's URL."
        ),
    ],
    to: To,
    options: Options,
    project: Project = None,
    dry_run: DryRun = False,
    replace: Replace = False,
    jobs: Jobs = 1,
    as_json: Json = False,
    quiet: Quiet = False,
) -> None:
    """Copy a tracker's runs whole, with media and files, then verify them."""
    if quiet:
        terminal.silence_notices()
    with workers(jobs) as executor, terminal.progress_bar(quiet) as progress:
        report = logbridge.migrate(
            paths,
            to,
            options,
            project=project,
            dry_run=dry_run,
            replace=replace,
            executor=executor,
            progress=progress,
        )
    conclude(report, as_json, quiet)


@app.command(
    cls=help.Command,
    epilog=help.examples(
        "verify --to mlflow outputs/", "verify --to mlflow --into baseline eval.csv"
    ),
)
@with_options
def verify(
    paths: Paths,
    to: To,
    options: Options,
    project: Project = None,
    into: Into = None,
    jobs: Jobs = 1,
    as_json: Json = False,
    quiet: Quiet = False,
) -> None:
    """Read the trackers back and compare points, settings, status and times with the logs."""
    if quiet:
        terminal.silence_notices()
    with workers(jobs) as executor, terminal.progress_bar(quiet) as progress:
        report = logbridge.verify(
            paths, to, options, project=project, into=into, executor=executor, progress=progress
        )
    conclude(report, as_json, quiet, verifying=True)


@app.command(
    cls=help.Command,
    epilog=help.examples(
        "inspect --plot train/loss run.jsonl",
        "inspect --explain slurm-1234.out",
        "inspect --table --sort eval/loss outputs/",
    ),
)
@with_options
def inspect(
    paths: Paths,
    options: Options,
    plot: Annotated[str | None, flag(DOING, "Draw this metric.", metavar="METRIC")] = None,
    explain: Annotated[
        bool, flag(DOING, "Account for every number in the log.", "--explain")
    ] = False,
    table: Annotated[bool, flag(DOING, "Compare the runs, a row each.", "--table")] = False,
    sort: Annotated[
        str | None,
        flag(
            DOING,
            "Rank the table by its best value; add :min or :max to say which.",
            metavar="METRIC",
        ),
    ] = None,
    jobs: Jobs = 1,
    as_json: Json = False,
    quiet: Quiet = False,
) -> None:
    """Show what would be imported."""
    from logbridge._cli import explain as evidence
    from logbridge._cli.inspection import print_log, print_plots

    drawn, table, hints = False, table or sort is not None, Hints()
    if table and (plot or explain):
        raise UsageError(f"--table and {'--plot' if plot else '--explain'} do not go together")
    with (
        Command(paths, options, explained=explain) as command,
        workers(jobs) as executor,
        terminal.progress_bar(quiet) as progress,
    ):
        for log in command.logs(command.plan(), executor, progress, refused=explain):
            if as_json or quiet or table:
                continue
            if plot:
                drawn |= print_plots(log, plot)
            else:
                print_log(log, hints)
            if explain:
                evidence.explain(log)
            if terminal.stdout_error():
                raise typer.Exit(1)
    report = command.report
    is_archive = print_problems(report, quiet)
    if as_json:
        summary.print_json(report.to_dict())
    elif not quiet:
        if table and report.runs:
            from logbridge._cli.comparison import print_table

            print_table(report.runs, sort, all_metrics=bool(options.include))
        elif is_archive and not plot:
            terminal.say(f"{len(report.runs):,} runs; --table compares them, a row each")
        summary.print_passed_over(report)
        if plot and report.runs and not drawn:
            names = ", ".join(metric.name for metric in report.runs[0].metrics[:20])
            raise UsageError(f'--plot: there is no metric "{plot}"; choose from {names}')
    if not is_archive:
        summary.print_doubts(report, quiet=quiet)
    raise typer.Exit(0 if report.ok else 1)


@app.command(cls=help.Command, epilog=help.examples("plugins", "plugins --plugin my_reader.py"))
def plugins(files: PluginFiles = None, as_json: Json = False) -> None:
    """List readers and sinks, with their origin and options."""
    registry = load_registry(files or ())
    listing = {
        "readers": [_about(entry) for entry in registry.readers],
        "sinks": [_about(entry) for entry in registry.sinks],
    }
    if as_json:
        summary.print_json({"schema": SCHEMA, **listing, "failures": registry.failures})
        return
    width = max(len(about["name"]) for entries in listing.values() for about in entries)
    for kind, entries in listing.items():
        terminal.say(label=kind.capitalize())
        for about in entries:
            terminal.say(
                "  {name:{0}}  {origin} {version}  {about}".format(width, **about).rstrip()
            )
            for key, text in about["options"].items():
                terminal.say(f"  {'':{width}}    -o {about['name']}.{key}=...  {text}")
    for failure in registry.failures:
        terminal.warn(failure)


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


def main() -> None:
    # Importing makes many objects that live to the end; collecting them is a tenth of a short run.
    gc.freeze()
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    terminal.prepare_streams()
    status: int | str | None = 0
    try:
        app(prog_name="logbridge")
    except UsageError as error:
        terminal.fail(str(error))
        status = 2
    except SystemExit as ending:
        status = ending.code
    if lost := terminal.stdout_error():
        # A reader that closes the pipe, as `head` does, has all that it wants.
        if not isinstance(lost, BrokenPipeError):
            terminal.fail(f"cannot write to stdout: {lost.strerror}")
        status = status or 1
    sys.exit(status)
