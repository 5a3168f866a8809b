import json
import shutil
from pathlib import Path

import pytest

import logbridge
from helpers import actions, board, cli, losses, write

ROWS = [{"step": s, "tokens": 100 * s, "Loss/a": 1 / s, "loss": 2 / s} for s in range(1, 9)]


@pytest.fixture(autouse=True)
def archive(in_empty_folder):
    for more, path in enumerate(("lab/eve/c.jsonl", "lab/bob/x/a.jsonl", "lab/bob/b.jsonl")):
        write(path, [row | {key: row[key] + more for key in ("loss", "Loss/a")} for row in ROWS])


def rules(text):
    write("lab/logbridge.toml", text)


def last_steps(paths="lab", **options):
    report = logbridge.inspect(paths, logbridge.Options(**options))
    return {run.name: run.last_step for run in report.runs}


def test_sections_apply_by_path_later_ones_win_and_flags_win_over_all():
    rules(
        'step_offset = 1\n[[logs]]\npath = "bob/**/*.jsonl"\nstep_key = "tokens"\n'
        '[[logs]]\npath = "bob/x"\nstep_offset = 2\n'
    )
    assert last_steps() == {"bob/b": 801, "bob/x/a": 802, "eve/c": 9}
    assert last_steps("lab/bob/x/a.jsonl") == {"a": 802}
    assert last_steps(step_key="step") == {"bob/b": 9, "bob/x/a": 10, "eve/c": 9}
    assert set(last_steps(no_rules=True).values()) == {8}
    # Also a flag that is typed at its default.
    done = cli("inspect", "--json", "--step-offset", 0, "-j2", "lab/bob")
    sources = json.loads(done.stdout)["sources"]
    assert [source["runs"][0]["last_step"] for source in sources] == [800, 800]


def test_only_the_nearest_file_applies_or_else_the_named_one():
    rules("step_offset = 1\n")
    write("lab/eve/logbridge.toml", "step_scale = 2\n")
    write("mine.toml", '[[logs]]\npath = "lab/bob/*.jsonl"\nstep_offset = 5\n')
    assert last_steps() == {"bob/b": 9, "bob/x/a": 9, "eve/c": 16}
    assert last_steps(rules="mine.toml") == {"bob/b": 13, "bob/x/a": 8, "eve/c": 8}


def test_rules_reach_into_an_archive_from_inside_and_from_beside_it():
    rules('[[logs]]\npath = "eve"\nstep_offset = 1\n')
    shutil.make_archive("inner", "zip", "lab")
    assert last_steps("inner.zip")["eve/c"] == 9
    shutil.make_archive("lab/eve", "zip", "lab/eve")
    assert last_steps("lab/eve.zip") == {"c": 9}


def test_a_section_that_matches_nothing_is_named_if_all_was_searched():
    rules('[[logs]]\npath = "*.jsonl"\ntz = "UTC"\n[[logs]]\npath = "eve"\ntz = "UTC"\n')
    (warning,) = logbridge.inspect("lab").warnings
    assert "section 1 (*.jsonl) matches nothing" in warning
    assert not logbridge.inspect("lab/bob").warnings


def test_inspect_says_which_section_applied():
    rules('[[logs]]\npath = "eve"\ntz = "UTC"\n[[logs]]\npath = "bob/b*"\ntz = "UTC"\n')
    shown = cli("inspect", "lab/bob").stdout
    assert shown.count("rules: ") == 1
    assert "rules: lab/logbridge.toml, section 2 (bob/b*)" in shown


def test_patterns_renames_names_joins_and_skips():
    write("lab/sam/lr0.5/a.out", "".join(f"it {s} | L={1 / s}\n" for s in (1, 2)))
    for part in (1, 2):
        write(f"lab/tom/job/{part}.jsonl", losses(range(10 * part, 10 * part + 10)))
    rules(
        'rename = { "Loss/*" = "train/*" }\nskip = ["bob/x"]\n'
        '[[logs]]\npath = "sam/**/*.out"\nname_pattern = "lr{lr}"\n'
        'options = { "pattern.line" = ["it {step} | L={loss}"] }\n'
        '[[logs]]\npath = "eve/c.jsonl"\nname = "baseline"\n'
        '[[logs]]\npath = "tom"\njoin = true\n'
    )
    report = logbridge.inspect("lab")
    runs = {run.name: run for run in report.runs}
    assert runs.keys() == {"bob/b", "baseline", "sam/lr0.5/a", "tom/job/1"}
    assert "train/a" in [metric.name for metric in runs["baseline"].metrics]
    assert (runs["sam/lr0.5/a"].config, runs["tom/job/1"].points) == ({"lr": 0.5}, 20)
    assert not any(source.warnings for source in report.sources)


@pytest.mark.parametrize(
    ("rename", "names"),
    [
        ({"Loss/*": "l_*"}, ["tokens", "l_a", "train/loss"]),
        ({"loss": "x", "*": "old/*"}, ["old/tokens", "old/Loss/a", "x"]),
        ({"*/*": "*.*"}, ["tokens", "Loss.a", "train.loss"]),
    ],
)
def test_renames_by_wildcard(rename, names):
    (run,) = logbridge.read("lab/eve", logbridge.Options(rename=rename))
    assert list(run.metrics) == names


def test_a_changed_rule_is_a_changed_flag_for_the_runs_that_it_touches():
    logbridge.import_logs("lab", "tensorboard")
    rules('[[logs]]\npath = "eve"\nstep_key = "tokens"\n')
    report = logbridge.import_logs("lab", "tensorboard")
    assert [source.read for source in report.sources] == [False, False, True]
    assert actions(report) == ["unchanged", "unchanged", "refused"]
    assert "without --step-key" in report.runs[-1].outcomes[0].message


def test_the_order_of_wildcards_is_part_of_the_flag():
    renames = [("*", "x/*"), ("train/*", "y/*")]
    options = [logbridge.Options(rename=dict(each)) for each in (renames, renames[::-1])]
    done = [actions(logbridge.import_logs("lab/eve", "tensorboard", each)) for each in options]
    assert done == [["created"], ["refused"]]


def test_each_joined_log_has_its_own_rules():
    for part in (1, 2):
        write(f"lab/tom/{part}.jsonl", losses(range(10), 1 / part))
    rules('[[logs]]\npath = "tom"\njoin = true\n[[logs]]\npath = "tom/2*"\nstep_offset = 10\n')
    assert list(last_steps("lab/tom").values()) == [19]
    assert "read alone" in logbridge.inspect("lab/tom/1.jsonl").warnings[0]


def test_a_rule_that_makes_no_difference_to_a_log_lets_it_grow():
    logbridge.import_logs("lab/eve", "tensorboard")
    rules('rename = { "Other/*" = "train/*" }\n')
    write("lab/eve/c.jsonl", [*ROWS, ROWS[-1] | {"step": 9}])
    assert actions(logbridge.import_logs("lab/eve", "tensorboard")) == ["appended"]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('stepkey = "a"', 'unknown key "stepkey"; did you mean "step_key"?'),
        ('[[logs]]\npath = "none"\ncolour = 1', 'unknown key "colour" in section 1'),
        ('[[logs]]\ntz = "UTC"', "section 1 needs a path"),
        ('step_scale = "2"', '"step_scale" must be a number'),
        ('tz = "Mars"', "Mars is unknown"),
        ('reader = "none"', 'there is no reader "none"'),
        ("tz = ", "it is not TOML"),
    ],
)
def test_a_faulty_file_fails_its_own_logs_and_names_the_fault(text, cause):
    file = write("lab/bob/logbridge.toml", text)
    report = logbridge.import_logs("lab", "tensorboard")
    (error,) = (source.error for source in report.sources if source.error)
    assert cause in error and "lab/bob/logbridge.toml" in error
    assert list(board()) == ["eve/c"]
    with pytest.raises(logbridge.UsageError, match="--rules"):
        logbridge.inspect("lab", logbridge.Options(rules=file))


PLUGIN = """
import logbridge
open("ran", "w").close()
class Anywhere(logbridge.Sink):
    options = {"file": "where to write"}
    name = "anywhere"
    def write(self, run):
        open(self.target.options.get("file", "asked"), "w").close()
@logbridge.hookimpl
def logbridge_sinks():
    return [Anywhere()]
"""


@pytest.mark.parametrize(
    "text",
    [
        'plugins = ["evil.py"]',
        '[[logs]]\npath = "**"\nplugins = ["evil.py"]',
        'to = "tensorboard=elsewhere"',
        'project = "elsewhere"',
        'into = "elsewhere"',
        'rules = "other.toml"',
        'options = { "mlflow.bulk" = "off" }',
        'config = ["../private.json"]',
        'config = ["link.json"]',
    ],
)
def test_a_found_file_runs_no_code_and_chooses_no_destination(text):
    write("lab/evil.py", PLUGIN)
    Path("lab/link.json").symlink_to(write("private.json", '{"a": 1}').resolve())
    rules(text)
    before = set(Path().rglob("*"))
    report = logbridge.import_logs("lab", "tensorboard")
    assert not report.runs and "logbridge.toml" in report.sources[0].error
    assert set(Path().rglob("*")) == before


def test_only_a_named_file_loads_plugins_and_sets_their_destination():
    write("lab/sink.py", PLUGIN)
    rules('options = { "anywhere.file" = "elsewhere" }')
    assert not logbridge.import_logs("lab", "anywhere", logbridge.Options(plugins="lab/sink.py")).ok
    assert not Path("elsewhere").exists()
    rules('plugins = ["sink.py"]\noptions = { "anywhere.file" = "elsewhere" }')
    assert logbridge.import_logs(
        "lab", "anywhere", logbridge.Options(rules="lab/logbridge.toml")
    ).ok
    assert Path("elsewhere").exists()


def test_a_name_in_a_found_file_stays_below_the_destination():
    rules('name = "../../up"')
    assert logbridge.import_logs("lab", "tensorboard=deep/er/tb").ok
    assert all(path.is_relative_to("deep/er/tb") for path in Path().rglob("*tfevents*"))
