"""Tiny real trainings that log through their frameworks' own integrations, to every tracker.

Usage: python live_trainings.py FRAMEWORK, in the folder that is to get tb/, mlflow.db and wandb/.
"""

import sys

import mlflow
import numpy as np
import wandb

PROJECT = "team"
RANDOM = np.random.default_rng(0)
X = RANDOM.normal(size=(160, 8)).astype("float32")
Y = (X[:, 0] + RANDOM.normal(size=160) / 2 > 0).astype(int)


def trainer():
    import torch
    import transformers

    torch.manual_seed(0)
    config = transformers.GPT2Config(vocab_size=32, n_positions=8, n_embd=8, n_layer=1, n_head=1)
    data = [{"input_ids": ids, "labels": ids} for ids in torch.randint(32, (80, 8))]
    arguments = transformers.TrainingArguments(
        "out",
        run_name="live",
        max_steps=60,
        learning_rate=3e-3,
        per_device_train_batch_size=4,
        logging_steps=5,
        save_steps=20,
        eval_strategy="steps",
        eval_steps=10,
        report_to=["tensorboard", "mlflow", "wandb"],
        use_cpu=True,
    )
    model = transformers.GPT2LMHeadModel(config)
    training = transformers.Trainer(model, arguments, train_dataset=data, eval_dataset=data[:8])
    training.train()
    training.save_state()


def lightning():
    import lightning
    import torch
    from lightning.pytorch import callbacks, loggers

    class Model(lightning.LightningModule):
        def __init__(self, lr=0.1, hidden=4):
            super().__init__()
            self.save_hyperparameters()
            self.layer = torch.nn.Linear(8, 1)

        def training_step(self, batch, _):
            self.log("train_loss", loss := self.layer(batch).pow(2).mean(), prog_bar=True)
            return loss

        def validation_step(self, batch, _):
            self.log("val_loss", self.layer(batch).pow(2).mean(), prog_bar=True)

        def configure_optimizers(self):
            return torch.optim.SGD(self.parameters(), lr=self.hparams.lr / 10)

    torch.manual_seed(0)
    batches = torch.utils.data.DataLoader(torch.tensor(X), batch_size=8)
    every = [
        loggers.CSVLogger("out", name="", version=""),
        loggers.TensorBoardLogger("tb", name="live", version=""),
        loggers.MLFlowLogger(PROJECT, "live", tracking_uri="sqlite:///mlflow.db"),
        loggers.WandbLogger("live", project=PROJECT),
    ]
    lightning.Trainer(
        max_epochs=4,
        logger=every,
        log_every_n_steps=5,
        accelerator="cpu",
        enable_checkpointing=False,
        callbacks=[callbacks.TQDMProgressBar()],
    ).fit(Model(), batches, batches)


def keras():
    import keras
    from wandb.integration.keras import WandbMetricsLogger

    keras.utils.set_random_seed(0)
    model = keras.Sequential([keras.Input([8]), keras.layers.Dense(1, "sigmoid")])
    model.compile("sgd", "binary_crossentropy", metrics=["accuracy"])
    mlflow.keras.autolog(log_models=False, log_datasets=False)
    with mlflow.start_run(run_name="live"), wandb.init(name="live"):
        every = [keras.callbacks.TensorBoard("tb/live"), keras.callbacks.CSVLogger("history.csv")]
        every.append(WandbMetricsLogger())
        model.fit(X, Y, 8, epochs=6, validation_split=0.25, callbacks=every, verbose=2)


def xgboost():
    import xgboost
    from wandb.integration.xgboost import WandbCallback

    sets = [
        (xgboost.DMatrix(X[:120], Y[:120]), "train"),
        (xgboost.DMatrix(X[120:], Y[120:]), "valid"),
    ]
    settings = {"objective": "binary:logistic", "eval_metric": ["logloss", "auc"]}
    mlflow.xgboost.autolog(log_models=False, log_datasets=False, importance_types=[])
    with mlflow.start_run(run_name="live"), wandb.init(name="live"):
        callback = WandbCallback(log_feature_importance=False)
        xgboost.train(settings, sets[0][0], 12, evals=sets, callbacks=[callback])


def lightgbm():
    import lightgbm
    from wandb.integration.lightgbm import wandb_callback

    sets = [lightgbm.Dataset(X[:120], Y[:120]), lightgbm.Dataset(X[120:], Y[120:])]
    settings = {"objective": "binary", "metric": ["binary_logloss", "auc"], "verbose": -1}
    mlflow.lightgbm.autolog(log_models=False, log_datasets=False)
    with mlflow.start_run(run_name="live"), wandb.init(name="live"):
        every = [wandb_callback(), lightgbm.log_evaluation()]
        lightgbm.train(settings, sets[0], 12, valid_sets=sets, callbacks=every)


if __name__ == "__main__":
    globals()[sys.argv[1]]()
