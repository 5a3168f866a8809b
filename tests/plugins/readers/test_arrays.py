import numpy as np
import pytest

import logbridge
from helpers import curves, read_one, report_on, write

LOSS = [3.0, 2.0, 1.5, 1.25]
POINTS = list(enumerate(LOSS))


def read(path):
    (run,) = logbridge.read(path)
    return curves(run)


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
def test_archive_of_arrays(save):
    save("h.npz", epochs=[1, 2, 3, 4], loss=np.float32(LOSS), val_loss=[[v] for v in LOSS], lr=0.1)
    (run,) = logbridge.read("h.npz")
    wanted = list(enumerate(LOSS, 1))
    assert (run.name, run.config) == ("h", {"lr": 0.1})
    assert curves(run) == {"train/loss": wanted, "eval/loss": wanted}


def test_one_array_takes_the_name_of_its_file():
    np.save("val_loss.npy", LOSS)
    np.savez("loss.npz", LOSS)
    assert (read("val_loss.npy"), read("loss.npz")) == (
        {"eval/loss": POINTS},
        {"train/loss": POINTS},
    )


def test_array_with_named_fields():
    np.save("h.npy", np.array([(10, 2.5), (20, 1.5)], [("step", "i8"), ("loss", "f4")]))
    assert read("h.npy") == {"train/loss": [(10, 2.5), (20, 1.5)]}


def test_evaluations_of_stable_baselines_are_means_at_their_timesteps():
    np.savez(
        "evaluations.npz",
        timesteps=[500, 1000],
        results=[[1, 2], [3, 5]],
        ep_lengths=[[9, 9], [7, 8]],
    )
    assert read("evaluations.npz") == {
        "eval/mean_reward": [(500, 1.5), (1000, 4)],
        "eval/mean_ep_length": [(500, 9), (1000, 7.5)],
    }


def test_monitor_of_stable_baselines_has_each_episode_at_its_end():
    text = '#{"t_start": 1700000000.5, "env_id": "CartPole-v1"}\nr,l,t\n16.0,16,4.5\n31.0,31,6.0\n'
    run = read_one(text, "monitor.csv")
    assert (curves(run)["r"], run.config) == ([(0, 16), (1, 31)], {"env_id": "CartPole-v1"})
    assert run.metrics["r"].times.tolist() == [1700000005, 1700000006.5]


def test_damaged_array_fails_by_name_in_a_folder_too(tmp_path):
    np.save("loss.npy", np.arange(100.0))
    write("loss.npy", (tmp_path / "loss.npy").read_bytes()[:300])
    (source,) = logbridge.inspect(".").sources
    assert (source.path, "damaged" in source.error) == ("./loss.npy", True)


def test_array_past_the_limit_is_refused_by_its_header():
    with open("loss.npy", "wb") as file:
        header = {"descr": "<f8", "fortran_order": False, "shape": (10**12,)}
        np.lib.format.write_array_header_1_0(file, header)
    assert "limit" in logbridge.inspect("loss.npy").sources[0].error


LONG = [round(1 / n, 3) for n in range(1, 10)]


@pytest.mark.parametrize(
    "text",
    [
        f"loss: {LONG}\nval_loss: {LONG}\n",
        f"loss\n{str(LONG)[1:-1]}\n\nval_loss\n{str(LONG)[1:-1]}\n",
        str({"loss": LONG, "val_loss": LONG}),
        "".join(f"{key},{','.join(map(str, LONG))}\r\n" for key in ("loss", "val_loss")),
    ],
)
def test_a_curve_on_each_line(text):
    assert curves(read_one(text, "h.txt")) == {
        "train/loss": list(enumerate(LONG)),
        "eval/loss": list(enumerate(LONG)),
    }


def test_wide_table_is_no_curve_on_each_line():
    header = ",".join(["epoch", *(f"loss{n}" for n in range(9))])
    text = header + "".join(f"\n{n},{','.join(map(str, LONG))}" for n in range(2)) + "\n"
    assert report_on(text, "h.csv").reader == "csv"
