"""The `logbridge` command."""

import os
import signal
import sys
from contextlib import redirect_stdout, suppress
from functools import partial
from typing import Annotated, NoReturn

import typer

import logbridge
from logbridge import Options, UsageError
from logbridge._cli import help, inventory, pipes, summary, terminal
from logbridge._cli.flags import (
    DOING,
    RUNS,
    DryRun,
    Into,
    Json,
    Paths,
    PluginFiles,
    PluginOptions,
    Project,
    Replace,
    To,
    flag,
    options_of_plugins,
    with_shared_flags,
)
from logbridge._cli.runner import Runner

app = typer.Typer(
    help="Import training logs into TensorBoard, MLflow and Weights & Biases.",
    cls=help.Group,
    epilog=help.examples(
        "inspect train.log",
        "import --to tensorboard outputs/",
        "review outputs/",
        "run --to mlflow -- python train.py",
        "inspect --table --sort eval/loss outputs/",
        "migrate --to wandb mlflow.db",
    ),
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
    context_settings={"allow_interspersed_args": False},
    epilog=help.examples(
        "run --to tensorboard -- python train.py --lr 0.01",
        "run --to mlflow --name baseline -- torchrun --nproc-per-node 4 train.py",
    ),
)
@partial(with_shared_flags, without=["join", "apart", "skip", "jobs"])
def run(
    command: Annotated[
        list[str], typer.Argument(metavar="COMMAND", help="The training, after --.")
    ],
    to: To,
    options: Options,
    runner: Runner,
    project: Project = None,
) -> None:
    """Run a training and import its output as it comes. Its exit status is the training's."""
    pipes.taken_over = True
    say = partial(terminal.say, label="logbridge: ", err=True)
    code, report = logbridge.run_command(
        command,
        to,
        options,
        project=project,
        on_message=None if runner.quiet else say,
        on_problem=say,
    )
    # Stdout is the training's alone.
    with redirect_stdout(sys.stderr), suppress(typer.Exit):
        if report:
            runner.conclude(report, followed=True)
    _end_with(code)


def _end_with(code: int) -> NoReturn:
    """By the same signal, if one ended the training: a shell's loop stops only then."""
    if code < 0:
        import resource

        sys.stderr.flush()
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        with suppress(OSError):
            signal.signal(-code, signal.SIG_DFL)
        os.kill(os.getpid(), -code)
    raise typer.Exit(code if code >= 0 else 128 - code)


@app.command(
    "list",
    cls=help.Command,
    epilog=help.examples("list --to tensorboard", "list --to mlflow --project sweep"),
)
def list_(
    to: To,
    project: Project = None,
    as_json: Json = False,
    plugins: PluginFiles = None,
    plugin_options: PluginOptions = None,
) -> None:
    """List the runs that logbridge made."""
    found = logbridge.list_runs(to, options_of_plugins(plugins, plugin_options), project=project)
    inventory.conclude_list(found, as_json=as_json)


@app.command(
    cls=help.Command,
    epilog=help.examples("remove --to mlflow --last", "remove --to tensorboard 'typo/*'"),
)
def remove(
    to: To,
    names: Annotated[
        list[str] | None, typer.Argument(metavar="NAME", help="Names, ids or globs.")
    ] = None,
    project: Project = None,
    last: Annotated[bool, flag(RUNS, "Those that the last command created.", "--last")] = False,
    batch: Annotated[
        str | None, flag(RUNS, "Those of this batch; see `list`.", metavar="ID")
    ] = None,
    superseded: Annotated[
        bool, flag(RUNS, "Those that a later import has superseded.", "--superseded")
    ] = False,
    yes: Annotated[bool, flag(DOING, "Do not ask.", "--yes", "-y")] = False,
    force: Annotated[bool, flag(DOING, "Also runs that others have added to.", "--force")] = False,
    dry_run: DryRun = False,
    as_json: Json = False,
    plugins: PluginFiles = None,
    plugin_options: PluginOptions = None,
) -> None:
    """Remove runs that logbridge made. It lists them and asks first."""
    asks = not (yes or dry_run)
    with redirect_stdout(sys.stderr if as_json else sys.stdout):
        found = logbridge.remove_runs(
            to,
            names or (),
            options_of_plugins(plugins, plugin_options),
            project=project,
            last=last,
            batch=batch,
            superseded=superseded,
            force=force,
            dry_run=dry_run,
            confirm=inventory.confirm if asks else None,
        )
    inventory.conclude_removal(found, as_json=as_json, asked=asks)


@app.command(
    cls=help.Command,
    epilog=help.examples(
        "migrate --to wandb mlflow.db",
        "migrate --to mlflow=sqlite:///team.db wandb://team/project",
        "migrate --to mlflow --carry images,histograms runs/",
    ),
)
@partial(with_shared_flags, without=["join"])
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
    plot: Annotated[
        str | None, flag(DOING, "Draw this metric, by name or key.", metavar="METRIC")
    ] = None,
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
    group_by: Annotated[
        list[str] | None,
        flag(DOING, "A row for each value of this setting: mean, spread, count.", metavar="KEY"),
    ] = None,
) -> None:
    """Show what would be imported."""
    from logbridge._cli.inspection import Inspection

    keys = [key.strip() for text in group_by or () for key in text.split(",")]
    table = table or sort is not None or bool(keys)
    if table and (plot or explain):
        raise UsageError(f"--table and {'--plot' if plot else '--explain'} do not go together")
    Inspection(options, runner, plot, explain, table, sort, keys).run(paths)


@app.command(
    cls=help.Command,
    epilog=help.examples("review outputs/", "review --to mlflow --port 6007 --no-browser outputs/"),
)
@partial(with_shared_flags, without=["no_rules", "as_json", "quiet"])
def review(
    paths: Annotated[
        list[str], typer.Argument(metavar="PATH...", help="Files, folders, archives or globs.")
    ],
    options: Options,
    runner: Runner,
    to: Annotated[
        list[str] | None,
        typer.Option("--to", metavar="SINK[=WHERE]", help="Where the page's button imports to."),
    ] = None,
    project: Project = None,
    port: Annotated[
        int, typer.Option(min=0, max=65535, metavar="N", help="By default, any free one.")
    ] = 0,
    no_browser: Annotated[
        bool, typer.Option("--no-browser", help="Only print the address.")
    ] = False,
) -> None:
    """See each curve beside its log in a browser, and fix it with a click."""
    from logbridge._cli.page import launch

    launch.review(
        paths, options, runner.jobs, to or (), project, port, opens_browser=not no_browser
    )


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
