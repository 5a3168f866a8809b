"""Real trainings on the CPU, whose own live event files are the truth.

pip install torch transformers accelerate lightning
pytest -m optin tests/optin/test_frameworks.py
"""

import pytest

import logbridge
from helpers import board

pytestmark = pytest.mark.optin


def test_trainer_state_gives_what_the_trainers_own_callback_wrote():
    import torch
    import transformers

    torch.manual_seed(0)
    config = transformers.GPT2Config(vocab_size=32, n_positions=8, n_embd=8, n_layer=1, n_head=1)
    data = [{"input_ids": ids, "labels": ids} for ids in torch.randint(32, (24, 8))]
    arguments = transformers.TrainingArguments(
        "out",
        max_steps=12,
        per_device_train_batch_size=4,
        logging_steps=2,
        eval_strategy="steps",
        eval_steps=5,
        eval_on_start=True,
        report_to="tensorboard",
        use_cpu=True,
    )
    model = transformers.GPT2LMHeadModel(config)
    trainer = transformers.Trainer(model, arguments, train_dataset=data, eval_dataset=data[:4])
    trainer.train()
    trainer.save_state()

    assert logbridge.import_logs("out/trainer_state.json", "tensorboard").ok
    (live,) = board("out").values()
    # The callback writes `epoch` again with each row of a step.
    assert board()["out"] == {tag: list(dict(points).items()) for tag, points in live.items()}
    assert {"train/loss", "eval/loss", "train/train_loss"} <= live.keys()
    (run,) = logbridge.read("out")
    assert run.reader == "trainer-state" and run.end > run.start


def test_lightning_csv_gives_what_its_tensorboard_logger_wrote():
    import lightning
    import torch
    from lightning.pytorch.loggers import CSVLogger, TensorBoardLogger

    class Model(lightning.LightningModule):
        def __init__(self):
            super().__init__()
            self.layer = torch.nn.Linear(4, 1)

        def training_step(self, batch, _):
            loss = self.layer(batch).pow(2).mean()
            self.log("train_loss", loss, on_step=True, on_epoch=True)
            return loss

        def validation_step(self, batch, _):
            self.log("val_loss", self.layer(batch).pow(2).mean(), on_step=True, on_epoch=True)

        def configure_optimizers(self):
            return torch.optim.SGD(self.parameters(), lr=0.1)

    torch.manual_seed(0)
    batches = torch.utils.data.DataLoader(torch.randn(40, 4), batch_size=4)
    loggers = [CSVLogger("csv"), TensorBoardLogger("live", default_hp_metric=False)]
    trainer = lightning.Trainer(
        max_epochs=3, logger=loggers, log_every_n_steps=3, accelerator="cpu"
    )
    trainer.fit(Model(), batches, batches)

    assert logbridge.import_logs("csv", "tensorboard", logbridge.Options(names="original")).ok
    (live,) = board("live").values()
    assert board() == {
        "lightning_logs/version_0": {
            tag: list(dict(points).items()) for tag, points in live.items()
        }
    }
    assert len(live["val_loss_step"]) == 30
