"""Trains a small classifier eight times, and keeps what each training printed in sweep/."""

import traceback
from argparse import Namespace
from contextlib import redirect_stdout
from itertools import product
from pathlib import Path

import numpy as np


def train(args: Namespace) -> None:
    print(args)
    random = np.random.default_rng(args.seed)
    inputs = random.normal(size=(1200, 40))
    labels = inputs @ random.normal(size=40) + random.normal(size=1200) > 0
    weights = np.zeros(40)

    def loss(rows: slice) -> float:
        return np.logaddexp(0, np.where(labels[rows], -1, 1) * (inputs[rows] @ weights)).mean()

    held_out, training = slice(0, 400), slice(400, None)
    for epoch in range(1, args.epochs + 1):
        for rows in random.permutation(np.arange(400, 1200)).reshape(-1, args.batch_size):
            guesses = 0.5 + 0.5 * np.tanh(inputs[rows] @ weights / 2)
            weights -= args.lr * (guesses - labels[rows]) @ inputs[rows] / args.batch_size
        accuracy = ((inputs[held_out] @ weights > 0) == labels[held_out]).mean()
        print(
            f"epoch {epoch} | loss {loss(training):.4f} | "
            f"val_loss {loss(held_out):.4f} | val_acc {accuracy:.4f}"
        )
        if epoch > 2 and loss(held_out) > 1:
            raise RuntimeError("the loss diverged")


if __name__ == "__main__":
    Path("sweep").mkdir(exist_ok=True)
    for job, (lr, batch_size) in enumerate(product((0.01, 0.1, 1.0, 10.0), (8, 80)), 101):
        with open(f"sweep/slurm-{job}.out", "w") as log, redirect_stdout(log):
            try:
                train(Namespace(lr=lr, batch_size=batch_size, epochs=20, seed=0))
            except RuntimeError:
                traceback.print_exc(file=log)
