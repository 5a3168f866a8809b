"""The docs' commands and code run, and nothing public goes unmentioned."""

import re
import shutil
import subprocess
import sys
from typing import NamedTuple

import pytest

from helpers import ROOT, board
from logbridge._plugins import load_registry
from logbridge.testing._readers import built_in_samples
from manual import INSTALL, is_shown, run_examples, shell
from surface import surface

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
NOTES = [
    ROOT / "CONTRIBUTING.md",
    ROOT / "CHANGELOG.md",
    ROOT / "examples/README.md",
    *sorted((ROOT / "contributing").rglob("*.md")),
]
API, COMMANDS, READING = (f"docs/reference/{name}.md" for name in ("api", "commands", "reading"))


def path_of(page):
    return page.resolve().relative_to(ROOT.resolve()).as_posix()


TEXT = {path_of(page): page.read_text(encoding="utf-8") for page in [*PAGES, *NOTES]}


PYTHON_LINE = r"logbridge\.(?:review\.|syntax\.|testing\.)?(\w+)(?:\.(\w+))?(?:\((\w+))?"
JSON_OBJECTS = {
    "Report": "report",
    "LedgerEntry": "ledger entry",
    "AccountEntry": "account entry",
    "PassedOver": "passed-over file",
    "RunList": "run list",
    "ListedRun": "listed run",
    "RunGroup": "group",
}
# Where a class has members outside the section of its own entry.
MEMBERS_UNDER = {
    "Attachment": {"Attachments"},
    "ConsoleReader": {"Readers", "Console readers"},
    "JsonLinesReader": {"Readers"},
    "TableReader": {"Readers"},
}


@pytest.mark.slow
@pytest.mark.parametrize("page", [path_of(page) for page in PAGES])
def test_examples_run_and_print_what_is_shown(page):
    run_examples(TEXT[page])


def test_shown_output_must_be_what_is_printed():
    assert is_shown("a\nb\nc\n", "...\nb\n...\n")
    assert not is_shown("a\nb\nc\n", "...\nb\n")
    assert not is_shown("a\nbb\n", "...\nb\n")
    assert not is_shown("a\n", "")


def test_tutorials_reader_is_under_30_lines():
    page = TEXT["docs/plugins.md"]
    (code,) = re.findall(r"file=logbridge_acme.py\n(.*?)^```", page, re.M | re.S)
    assert len(code.splitlines()) < 30


@pytest.mark.parametrize("example", ["logbridge-mlperf", "logbridge-parquet"])
@pytest.mark.slow
def test_example_plugin_installs_and_passes_its_tests(example):
    shutil.copytree(ROOT / "examples" / example, "source")
    assert " passed" in shell(f"{INSTALL} ./source && pytest -q source/tests")


@pytest.mark.slow
def test_backfill_example_runs_on_a_local_dask_cluster():
    command = [sys.executable, ROOT / "examples/backfill.py", ROOT / "examples/logs", "tensorboard"]
    subprocess.run(command, check=True)
    assert list(board()) == ["baseline", "finetune", "pretrain", "slurm-4182"]


class Entry(NamedTuple):
    """A row of a table in the reference."""

    section: str
    title: str
    names: set
    """The words that its first cell has as code."""
    words: set
    """Those of the whole row."""


def code_words(text):
    return set(re.findall(r"[\w-]+", " ".join(re.findall(r"`([^`]*)`", text))))


def entries(page):
    for section in re.split(r"^#+ ", page, flags=re.M):
        for row in re.findall(r"^\|.*", section, re.M):
            title = re.split(r"(?<!\\)\|", row)[1].strip()
            defined = code_words(re.sub(r"\([^)]*\)", "", title))
            yield Entry(section.partition("\n")[0], title, defined, code_words(row))


def undocumented(api_page, commands_page):
    """The lines of the public surface that have no entry in the place where they belong."""
    api, commands = list(entries(api_page)), list(entries(commands_page))
    flags = {"--help", "-h", "--version", "--to"}.union(*(entry.names for entry in commands))

    def json_fields(kind):
        title = JSON_OBJECTS.get(kind, kind.removesuffix("Report").lower())
        return set().union(*(e.words for e in commands if (e.section, e.title) == ("JSON", title)))

    def is_documented(line):
        sort, _, rest = line.partition(" ")
        if sort == "flag":
            return rest.split()[1] in flags
        if sort == "json":
            kind, field = rest.split(".")
            return field in json_fields(kind)
        name, member, parameter = re.match(PYTHON_LINE, rest).groups()
        own = [entry for entry in api if name in entry.names]
        known = {name}.union(*(entry.words for entry in own)) | json_fields(name)
        if name == "Options":
            known |= {flag.lstrip("-").replace("-", "_") for flag in flags}
        if member:
            sections = {entry.section for entry in own} | MEMBERS_UNDER.get(name, set())
            known = known.union(*(entry.names for entry in api if entry.section in sections))
        # A dataclass has its arguments as members too, which are checked.
        wanted = member or (parameter if name.islower() else None) or name
        return bool(own) and wanted in known

    return [line for line in surface() if not is_documented(line)]


def test_every_flag_field_and_public_name_is_documented():
    missing = undocumented(TEXT[API], TEXT[COMMANDS])
    assert not missing, f"give these a row in {API} or {COMMANDS}"


@pytest.mark.parametrize(
    ("text", "missed"),
    [
        ("| `import_logs(", "python logbridge.import_logs"),
        ("| `flush(", "python logbridge.Sink.flush"),
        ("| `--replace`", "flag import --replace"),
        ("| doubt |", "json Doubt.code"),
    ],
)
def test_entry_that_is_removed_is_missed_though_its_word_stands_elsewhere(text, missed):
    pages = (re.sub(rf"(?m)^{re.escape(text)}.*", "", TEXT[n]) for n in (API, COMMANDS))
    assert missed in undocumented(*pages)


def test_every_reader_has_a_row_and_a_sample_and_every_option_is_documented():
    registry = load_registry()
    readers = {entry.plugin.name for entry in registry.readers if entry.origin == "logbridge"}
    dialects = TEXT[READING].partition("\n## Dialects\n")[2].partition("\n#")[0]
    unlisted = {name for name in readers if f"`{name}`" not in dialects}
    assert not unlisted, f"give these a row under Dialects in {READING}"
    # These need an option or a running store, and have tests of their own.
    assert readers - {name for name, _ in built_in_samples()} <= {
        "pattern",
        "mlflow",
        "wandb-server",
    }
    for entry in [*registry.readers, *registry.sinks]:
        for key in entry.plugin.options:
            assert any(f".{key}=" in text for text in TEXT.values()), key


def anchors(page):
    prose = re.sub(r"^```.*?^```", "", TEXT[path_of(page)], flags=re.M | re.S)
    titles = re.findall(r"^#+ (.*)", prose, re.M)
    return [re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in titles]


def test_links_lead_somewhere():
    broken = []
    for page in [*PAGES, *NOTES]:
        for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", TEXT[path_of(page)]):
            target = page.parent / path if path else page
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append(f"{path_of(page)}: {path}#{anchor}")
    assert not broken, "\n".join(broken)
