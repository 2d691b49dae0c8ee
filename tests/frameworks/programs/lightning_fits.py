"""Fit with Lightning, and again from each of its checkpoints. Usage: DEVICES"""

import sys

import lightning
import torch
from lightning.pytorch.callbacks import ModelCheckpoint
from orders import BATCH, CHECKPOINTS, EPOCHS, ROWS, STEPS, Noisy, shuffled, two_lengths
from reporting import finish
from torch.utils.data import DataLoader
from torchdata.stateful_dataloader import StatefulDataLoader

import fastsampler as fs


def over_indices(kind, workers=0):
    indices = shuffled().distribute().as_batch_sampler()
    return kind(range(ROWS), batch_sampler=indices, num_workers=workers)


def told_its_epoch(epoch):
    loader = over_indices(StatefulDataLoader, 2)
    loader.batch_sampler.set_epoch(epoch)
    return loader


def short():
    return fs.Dataset.range(16).shuffle(seed=0).batch(8)


LOADERS = {
    "sampler": lambda _: shuffled().distribute().prefetch().to_torch(),
    "endless": lambda _: shuffled().repeat().steps_per_epoch(STEPS).distribute().to_torch(),
    "zip": lambda _: (
        fs.zip(two_lengths()).distribute().to_torch().map(lambda *both: torch.stack(both, 1))
    ),
    "workers": lambda _: shuffled().distribute().to_dataloader(Noisy(), seed=0, num_workers=1),
    "stateful": lambda _: over_indices(StatefulDataLoader),
    "stateful with workers": told_its_epoch,
}
MISTAKES = {
    "two loaders": lambda _: {"long": shuffled().distribute(), "short": short().distribute()},
    "no len": lambda _: shuffled().repeat().distribute(),
    "stream": lambda _: fs.Stream(lambda: range(48)).batch(8, remainder="drop").distribute(),
    "early workers": lambda _: over_indices(DataLoader, 1),
    "early stateful workers": lambda _: over_indices(StatefulDataLoader, 1),
    "no state": lambda _: over_indices(DataLoader),
}


class AfterValidation(ModelCheckpoint):
    """Lightning tells two callbacks of one period apart only by their class."""


class Recorder(lightning.LightningModule):
    def __init__(self, make=None):
        super().__init__()
        self.make, self.weight = make, torch.nn.Parameter(torch.ones(()))
        self.seen = {"train": [], "sanity": [], "validation": []}

    def train_dataloader(self):
        return self.make(self.current_epoch)

    def training_step(self, rows):
        self.seen["train"].append((rows["long"] if isinstance(rows, dict) else rows).tolist())
        return self.weight * 2

    def validation_step(self, batch):
        rows, valid = batch
        stage = "sanity" if self.trainer.sanity_checking else "validation"
        self.seen[stage].append(rows[valid].tolist())
        mean = rows[valid].sum() / valid.sum().clamp(min=1)
        self.log("mean", mean, batch_size=int(valid.sum()), sync_dist=True)

    def predict_step(self, rows):
        return rows.tolist()

    def configure_optimizers(self):
        return torch.optim.SGD(self.parameters())


def trainer(**options):
    devices = int(sys.argv[1])
    quiet = {"enable_progress_bar": False, "enable_model_summary": False, "logger": False}
    strategy = "ddp" if devices > 1 else "auto"
    return lightning.Trainer(
        accelerator="cpu", devices=devices, strategy=strategy, **quiet, **options
    )


def padded():
    return fs.Dataset.range(ROWS).batch(BATCH, remainder="pad").distribute()


def fit(name, make, checkpoint=None):
    savers = [
        ModelCheckpoint(name, "{step}", save_top_k=-1, every_n_train_steps=1),
        AfterValidation(name, "validated-{epoch}", save_top_k=-1, save_on_train_epoch_end=False),
        ModelCheckpoint(name, "{epoch}", save_top_k=-1),
    ]
    model, path = Recorder(make), checkpoint and f"{name}/{checkpoint}.ckpt"
    try:
        trainer(
            max_epochs=EPOCHS,
            reload_dataloaders_every_n_epochs=int(make is told_its_epoch),
            callbacks=[] if checkpoint else savers,
            enable_checkpointing=not checkpoint,
        ).fit(model, val_dataloaders=padded().to_torch(), ckpt_path=path)
    except RuntimeError as error:
        model.seen["error"] = str(error)
    return model.seen


if __name__ == "__main__":
    report = {"peek": len(shuffled().distribute().epoch(0)[0])}
    for name, make in (LOADERS | (MISTAKES if sys.argv[1] == "1" else {})).items():
        report[name] = {"unbroken": fit(name, make)}
        if "error" not in report[name]["unbroken"]:
            report[name] |= {start: fit(name, make, start) for start in CHECKPOINTS}
    loaders = [padded().to_torch(), padded().to_dataloader(range(ROWS), seed=0, num_workers=1)]
    report["validate"] = [trainer().validate(Recorder(), each)[0]["mean"] for each in loaders]
    rows = fs.Dataset.range(ROWS)[3:].batch(BATCH, remainder="even").distribute()
    loaders = {
        "sampler": rows.to_torch(),
        "to_dataloader": rows.to_dataloader(range(ROWS), seed=0),
        "batch sampler": DataLoader(range(ROWS), batch_sampler=rows.as_batch_sampler()),
    }
    report["predict"] = {
        name: trainer().predict(Recorder(), each) for name, each in loaders.items()
    }
    finish(report)
