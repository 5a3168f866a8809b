"""The saved outputs of a notebook are its log."""

import json
from pathlib import Path

import pytest

import logbridge
from helpers import cli, curves, read_one, report_on, write

LOSS = [(1, 0.91), (2, 0.62), (3, 0.45), (4, 0.38)]


def printed(points):
    return "".join(f"epoch {epoch} loss {loss}\n" for epoch, loss in points)


def stream(text, name="stdout"):
    return {"output_type": "stream", "name": name, "text": text.splitlines(keepends=True)}


def display(data):
    return {"output_type": "display_data", "metadata": {}, "data": data}


def html_table(header, rows):
    def row(tag, cells):
        return "<tr>\n" + "".join(f"  <{tag}>{cell}</{tag}>\n" for cell in cells) + "</tr>\n"

    page = (
        f'<table border="1" class="dataframe">\n<thead>\n{row("th", header)}</thead>\n'
        f"<tbody>\n{''.join(row('td', cells) for cells in rows)}</tbody>\n</table>"
    )
    return display({"text/html": page.splitlines(keepends=True), "text/plain": ["<HTML object>"]})


def cell(*outputs, source="train()"):
    return {"cell_type": "code", "metadata": {}, "outputs": list(outputs), "source": [source]}


def notebook(*cells):
    return json.dumps({"cells": cells, "metadata": {}, "nbformat": 4}, indent=1)


def read(*cells):
    return curves(read_one(notebook(*cells), "run.ipynb"))


def test_stream_is_read_though_it_is_cut_inside_a_number():
    text = printed(LOSS)
    cut = text.index("0.62") + 3
    assert read(cell(stream(text[:cut]), stream(text[cut:]))) == {"train/loss": LOSS}


def test_warning_on_stderr_between_lines_costs_no_point():
    warning = stream("/opt/lib/loader.py:558: UserWarning: 4 workers\n", "stderr")
    outputs = stream(printed(LOSS[:2])), warning, stream(printed(LOSS[2:]))
    assert read(cell(*outputs)) == {"train/loss": LOSS}


def test_epoch_and_batch_in_brackets_make_one_axis():
    text = (
        "[1,  2000] loss: 2.303\n[1,  4000] loss: 1.914\n[1,  6000] loss: 1.702\n"
        "[2,  2000] loss: 1.441\n[2,  4000] loss: 1.385\n[2,  6000] loss: 1.316\n"
        "Finished Training\n"
    )
    values = [2.303, 1.914, 1.702, 1.441, 1.385, 1.316]
    expected = list(zip(range(2000, 12001, 2000), values, strict=True))
    assert read(cell(stream(text)))["train/loss"] == expected


def test_table_of_the_trainer_is_read_and_no_log_is_no_point():
    table = html_table(
        ["Step", "Training Loss", "Validation Loss", "Accuracy"],
        [[250, "No log", "0.710000", "0.610000"], [500, "0.650000", "0.520000", "0.740000"],
         [750, "0.410000", "0.480000", "0.790000"]],
    )  # fmt: skip
    found = {name.lower(): points for name, points in read(cell(table)).items()}
    assert found == {
        "train/loss": [(500, 0.65), (750, 0.41)],
        "eval/loss": [(250, 0.71), (500, 0.52), (750, 0.48)],
        "eval/accuracy": [(250, 0.61), (500, 0.74), (750, 0.79)],
    }


def test_table_of_fastai_is_read():
    table = html_table(
        ["epoch", "train_loss", "valid_loss", "error_rate", "time"],
        [[0, 0.93, 0.41, 0.13, "00:21"], [1, 0.55, 0.33, 0.11, "00:20"],
         [2, 0.32, 0.27, 0.08, "00:22"]],
    )  # fmt: skip
    found = read(cell(table))
    assert found["train/loss"] == [(0, 0.93), (1, 0.55), (2, 0.32)]
    assert found["eval/loss"] == [(0, 0.41), (1, 0.33), (2, 0.27)]
    assert found["eval/error_rate"] == [(0, 0.13), (1, 0.11), (2, 0.08)]


@pytest.mark.parametrize("cells", [1, 2])
def test_two_trainings_give_two_runs(cells):
    other = [(1, 1.73), (2, 1.21), (3, 0.99), (4, 0.84)]
    outputs = stream(printed(LOSS)), stream(printed(other))
    content = notebook(cell(*outputs)) if cells == 1 else notebook(*map(cell, outputs))
    runs = list(logbridge.read(write("run.ipynb", content)))
    assert [curves(run) for run in runs] == [{"train/loss": LOSS}, {"train/loss": other}]
    assert runs[0].name != runs[1].name


def test_training_that_goes_on_in_the_next_cell_is_one_run():
    later = [(5, 0.33), (6, 0.31), (7, 0.29)]
    found = read(cell(stream(printed(LOSS))), cell(stream(printed(later))))
    assert found == {"train/loss": LOSS + later}


def test_source_markdown_images_and_data_tables_are_never_read():
    decoy = "".join(f"step {n} acc 0.{n}5\n" for n in range(1, 9))
    found = read(
        {"cell_type": "markdown", "metadata": {}, "source": decoy.splitlines(keepends=True)},
        cell(html_table(["", "age", "score"], [[n, 20 + n, n / 7] for n in range(5)])),
        cell(stream(printed(LOSS)), source=decoy),
        cell(display({"image/png": decoy, "image/svg+xml": decoy, "text/plain": ["<Figure>"]})),
    )
    assert found == {"train/loss": LOSS}


def test_folder_gives_the_notebook_with_a_training_and_passes_over_the_rest():
    trained = notebook(cell(stream(printed(LOSS))))
    write("work/trained.ipynb", trained)
    write("work/.ipynb_checkpoints/trained-checkpoint.ipynb", trained)
    write("work/never_run.ipynb", notebook(cell(source=printed(LOSS))))
    report = logbridge.inspect("work")
    assert [Path(source.path).name for source in report.sources] == ["trained.ipynb"]
    assert report.ok and [run.points for run in report.runs] == [4]


def test_notebook_with_no_outputs_is_an_error_when_named():
    source = report_on(notebook(cell(source=printed(LOSS))), "run.ipynb")
    assert source.error and not source.runs


def test_broken_json_is_an_error_that_names_the_file():
    broken = notebook(cell(stream(printed(LOSS)))).replace('"outputs":', '"outputs"')
    done = cli("inspect", write("run.ipynb", broken))
    said = done.stdout + done.stderr
    assert done.returncode == 1 and "Traceback" not in said
    assert "run.ipynb" in said and "JSON" in said, said


def test_run_is_named_without_the_suffix():
    assert read_one(notebook(cell(stream(printed(LOSS)))), "run.ipynb").name == "run"


def test_cell_that_only_scores_the_model_is_no_run():
    scores = "".join(
        f"{n}/{n} [======] - {n // 9}s {n}ms/step - loss: 0.{n}1 - accuracy: 0.9{n}\n"
        for n in (45, 12)
    )
    assert read(cell(stream(printed(LOSS))), cell(stream(scores))) == {"train/loss": LOSS}


def runs_and_points(paths, **options):
    report = logbridge.inspect(paths, logbridge.Options(**options))
    assert not any(source.error for source in report.sources)
    return {run.name: run.points for source in report.sources for run in source.runs}


def test_join_of_a_folder_passes_over_its_notebook():
    write("jobs/slurm-1.out", printed(LOSS[:2]))
    write("jobs/slurm-2.out", printed(LOSS[2:]))
    write("jobs/plots.ipynb", notebook())
    assert list(runs_and_points("jobs", join=True).values()) == [4]


def test_joined_notebooks_may_resume():
    first = write("a.ipynb", notebook(cell(stream(printed(LOSS[:3])))))
    second = write("b.ipynb", notebook(cell(stream(printed([(3, 0.44), (4, 0.38), (5, 0.3)])))))
    assert runs_and_points([first, second], join=True) == {"a": 5}


def test_log_keeps_its_name_beside_a_notebook():
    write("exp/train.log", printed(LOSS))
    write("exp/train.ipynb", notebook(cell(stream(printed([(1, 2.5), (2, 1.5), (3, 1.25)])))))
    assert runs_and_points("exp")["exp"] == 4
