"""The `logbridge` command."""

import atexit
import gc
import sys
from functools import partial
from typing import Annotated

import typer

import logbridge
from logbridge import Options, UsageError
from logbridge._cli import help, pipes, summary, terminal
from logbridge._cli.flags import (
    DOING,
    DryRun,
    Into,
    Json,
    Paths,
    PluginFiles,
    Project,
    Replace,
    To,
    flag,
    with_shared_flags,
)
from logbridge._cli.runner import Runner

app = typer.Typer(
    help="Import training logs into TensorBoard, MLflow and Weights & Biases.",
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
@with_shared_flags
def import_(
    paths: Paths,
    to: To,
    options: Options,
    runner: Runner,
    project: Project = None,
    into: Into = None,
    dry_run: DryRun = False,
    replace: Replace = False,
    follow: Annotated[
        bool, flag(DOING, "Keep importing as the logs grow.", "--follow", "-f")
    ] = False,
) -> None:
    """Import logs into trackers. Running it again is safe."""
    if not follow:
        how = {"project": project, "dry_run": dry_run, "replace": replace, "into": into}
        runner.conclude(runner.call(logbridge.import_logs, paths, to, options, **how))
    if dry_run or into is not None:
        raise UsageError(f"--follow and {'--dry-run' if dry_run else '--into'} do not go together")
    if runner.quiet:
        terminal.silence_notices()

    def tell(message: str) -> None:
        if not runner.quiet:
            terminal.say(message, err=True)

    pipes.taken_over = True
    report = logbridge.follow(
        paths,
        to,
        options,
        project=project,
        replace=replace,
        on_message=tell,
        on_problem=partial(terminal.say, err=True),
        echo=(sys.stderr if runner.as_json else sys.stdout).buffer,
    )
    runner.conclude(report, followed=True)


@app.command(
    cls=help.Command,
    epilog=help.examples(
        "migrate --to wandb mlflow.db",
        "migrate --to mlflow=sqlite:///team.db wandb://team/project",
        "migrate --to mlflow --carry images,histograms runs/",
    ),
)
@partial(with_shared_flags, without="join")
def migrate(
    paths: Annotated[
        list[str],
        typer.Argument(
            metavar="SOURCE...", help="A tracker's folder or database, or its server's URL."
        ),
    ],
    to: To,
    options: Options,
    runner: Runner,
    project: Project = None,
    dry_run: DryRun = False,
    replace: Replace = False,
) -> None:
    """Copy a tracker's runs whole, with media and files, then verify them."""
    how = {"project": project, "dry_run": dry_run, "replace": replace}
    runner.conclude(runner.call(logbridge.migrate, paths, to, options, **how))


@app.command(
    cls=help.Command,
    epilog=help.examples(
        "verify --to mlflow outputs/", "verify --to mlflow --into baseline eval.csv"
    ),
)
@with_shared_flags
def verify(
    paths: Paths,
    to: To,
    options: Options,
    runner: Runner,
    project: Project = None,
    into: Into = None,
) -> None:
    """Read the trackers back and compare points, settings, status and times with the logs."""
    report = runner.call(logbridge.verify, paths, to, options, project=project, into=into)
    runner.conclude(report, verifying=True)


@app.command(
    cls=help.Command,
    epilog=help.examples(
        "inspect --plot train/loss run.jsonl",
        "inspect --explain slurm-1234.out",
        "inspect --table --sort eval/loss outputs/",
    ),
)
@with_shared_flags
def inspect(
    paths: Paths,
    options: Options,
    runner: Runner,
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
) -> None:
    """Show what would be imported."""
    from logbridge._cli.inspection import Inspection

    table = table or sort is not None
    if table and (plot or explain):
        raise UsageError(f"--table and {'--plot' if plot else '--explain'} do not go together")
    Inspection(options, runner, plot, explain, table, sort).run(paths)


@app.command(cls=help.Command, epilog=help.examples("plugins", "plugins --plugin my_reader.py"))
def plugins(files: PluginFiles = None, as_json: Json = False) -> None:
    """List readers and sinks, with their origin and options."""
    listing = logbridge.list_plugins(files or ())
    if as_json:
        summary.print_json(listing)
        return
    width = max(len(about["name"]) for about in [*listing["readers"], *listing["sinks"]])
    for kind in ("readers", "sinks"):
        terminal.say(label=kind.capitalize())
        for about in listing[kind]:
            name, origin = about["name"], f"{about['origin']} {about['version']}"
            terminal.say(f"  {name:{width}}  {origin}  {about['about']}".rstrip())
            for key, text in about["options"].items():
                terminal.say(f"  {'':{width}}    -o {name}.{key}=...  {text}")
    for failure in listing["failures"]:
        terminal.warn(failure)


def main() -> None:
    # Importing makes many objects that live to the end; collecting them is a tenth of a short run.
    gc.freeze()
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
    if (status == 2 or {"-h", "--help"} & {*sys.argv}) and not pipes.taken_over:
        pipes.drain(sys.argv[1:])
    if lost := terminal.stdout_error():
        # A reader that closes the pipe, as `head` does, has all that it wants.
        if not isinstance(lost, BrokenPipeError):
            terminal.fail(f"cannot write to stdout: {lost.strerror}")
        status = status or 1
    sys.exit(status)
