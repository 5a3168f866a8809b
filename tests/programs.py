"""Writes random training programs and runs them. Each knows the curves that it logged."""

import contextlib
import io
import logging
import textwrap
from dataclasses import dataclass, field

LOOPS = ["steps", "epochs", "epochs of steps", "epochs of batches", "heading", "batches alone"]
PRINTERS = ["print", "logging", "tqdm.write", "postfix"]
CHATTER = [
    "Saving checkpoint to out/model.pt",
    "/opt/lib/site-packages/torch/optim/sgd.py:136: UserWarning: slow path",
    "wandb: Network error (ReadTimeout), entering retry loop 3.",
    "The quick run of 3 workers went over 12 files and left 7 of them alone",
]

PROGRAM = """
import logging, random, sys
from tqdm import tqdm

logging.basicConfig(stream=sys.stderr, level=logging.INFO, force=True, format={format!r})
noise = random.Random({seed})

def launch(fold, first, last):
    for epoch in range(first, last + 1):
{epoch_heading}
        batches = {batches}
        for batch in batches:
            step = (epoch - 1) * {length} + batch
            fall = 4 / (1 + 12 * step / {total})
            values = {{key: round(fall * n * noise.uniform(0.97, 1.03), 4) for key, n in {sizes}}}
            if batch % {stride} == 0:
                counters = {counters}
{report}
                log(fold, step, {table_counters}, values)
            if {chatty} and noise.random() < 0.05:
                say(noise.choice({chatter}))
        if {evaluates}:
            scores = {{"val_loss": round(fall * noise.uniform(1.1, 1.2), 4)}}
            say(line({evaluation_counters}, scores))
            log(fold, step, {evaluation_counters}, scores)

def line(counters, values):
    shown = {{key: f"{{n}}/{length}" if {shows_total} else n for key, n in counters.items()}}
    return {separator!r}.join(f"{{key}}{link}{{value}}" for key, value in (shown | values).items())

say = {say}
print("Using 2 workers")
for fold in range(1, {folds} + 1):
    if {folds} > 1:
        print(f"--- Fold {{fold}}/{folds} ---")
    if {resumes}:
        launch(fold, 1, {epochs} - 1)
        print("Resuming from checkpoint out/model.pt")
        launch(fold, {epochs} - 2, {epochs})
    else:
        launch(fold, 1, {epochs})
"""


@dataclass
class Outcome:
    source: str
    text: str = ""
    rows: list = field(default_factory=list)
    """What it would have written to CSV or JSON."""
    runs: dict = field(default_factory=dict)
    """{fold: {key: {step: value}}}"""


def made_up_word(seeded):
    return "".join(seeded.choice("bdgjkvz") + seeded.choice("aiou") for _ in range(3))


def random_program(seeded):
    loop = seeded.choice(LOOPS)
    printer = seeded.choice(PRINTERS if loop == "epochs of batches" else PRINTERS[:-1])
    stride = 1 if printer == "postfix" or loop == "epochs" else seeded.choice([1, 5, 20])
    length = 1 if loop == "epochs" else stride * seeded.randint(9, 14)
    epochs = seeded.randint(12, 30) if loop == "epochs" else seeded.randint(6, 9)
    step = seeded.choice(["step", "iter", "Iteration", made_up_word(seeded)])
    batch = seeded.choice(["batch", "Batch", "step", "iter"])
    epoch = seeded.choice(["epoch", "Epoch"])
    counters = {
        "steps": f"{{{step!r}: step}}",
        "epochs": f"{{{seeded.choice([epoch, made_up_word(seeded)])!r}: epoch}}",
        "epochs of steps": f"{{{epoch!r}: epoch, {step!r}: step}}",
        "epochs of batches": f"{{{epoch!r}: epoch, {batch!r}: batch}}",
        "heading": f"{{{batch!r}: batch}}",
        "batches alone": f"{{{batch!r}: batch}}",
    }[loop]
    names_epoch = loop.startswith("epochs of") and seeded.random() < 0.5
    batches = f"range(1, {length} + 1)"
    report = "say(line(counters, values))"
    if printer in ("tqdm.write", "postfix") and loop != "epochs":
        batches = (
            f"tqdm({batches}, desc=f'Epoch {{epoch}}', mininterval=0, miniters=1, file=sys.stderr)"
        )
    if printer == "postfix":
        # Set inside the loop, a batch's values show beside the count of those before it.
        report = "batches.set_postfix_str(', '.join(f'{k}={v}' for k, v in values.items()))\n"
        report += f"step -= 1; counters[{batch!r}] -= 1"
    keys = ["loss", *(made_up_word(seeded) for _ in range(seeded.randint(0, 2)))]
    link, separator = seeded.choice([("=", " "), (": ", ", "), (" ", " | "), (": ", "\\t")])
    return PROGRAM.format(
        seed=seeded.random(),
        format=seeded.choice(["%(asctime)s - %(levelname)s - %(message)s", logging.BASIC_FORMAT]),
        epoch_heading=textwrap.indent(
            f"say(f'{epoch} {{epoch}}/{epochs}')" if loop == "heading" else "", " " * 8
        ),
        batches=batches,
        length=length,
        total=length * epochs,
        sizes=[(key, 1 + at) for at, key in enumerate(keys)],
        stride=stride,
        counters=counters,
        table_counters="{'epoch': epoch} | counters" if loop == "heading" else "counters",
        report=textwrap.indent(report, " " * 16),
        chatty=seeded.random() < 0.5,
        chatter=CHATTER,
        evaluates=seeded.random() < 0.7,
        evaluation_counters=f"{{{epoch!r}: epoch}}" if names_epoch else "{}",
        shows_total=f"key == {batch!r}" if "batch" in counters and seeded.random() < 0.5 else False,
        separator=separator.replace("\\t", "\t"),
        link=link,
        say={"print": "print", "logging": "logging.info"}.get(printer, "tqdm.write"),
        folds=seeded.choice([1, 1, 3]) if loop != "batches alone" else 1,
        resumes=loop != "batches alone" and seeded.random() < 0.3,
        epochs=epochs,
    )


def run(source):
    outcome = Outcome(source)

    def log(fold, step, counters, values):
        outcome.rows.append({"fold": fold} | counters | values)
        for key, value in values.items():
            outcome.runs.setdefault(fold, {}).setdefault(key, {})[step] = value

    root, output = logging.getLogger(), io.StringIO()
    handlers, level = root.handlers[:], root.level
    root.handlers.clear()
    try:
        with contextlib.redirect_stdout(output), contextlib.redirect_stderr(output):
            exec(source, {"log": log})
    finally:
        root.handlers[:] = handlers
        root.setLevel(level)
    outcome.text = output.getvalue()
    if len(outcome.runs) == 1:
        outcome.rows = [{k: v for k, v in row.items() if k != "fold"} for row in outcome.rows]
    return outcome
