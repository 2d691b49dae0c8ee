"""Fit with Lightning, and again from its checkpoints. Usage: DEVICES"""

import sys

import lightning
import torch
from lightning.pytorch.callbacks import ModelCheckpoint
from orders import BATCH, EPOCHS, ROWS, STEPS, shuffled
from reporting import finish
from torchdata.stateful_dataloader import StatefulDataLoader

import fastsampler as fs

CHECKPOINTS = {
    "mid first epoch": "step=2",
    "mid later epoch": f"step={STEPS + 4}",
    "last batch": f"step={STEPS}",
    "validation end": "validated-epoch=0",
    "epoch end": "epoch=0",
}


def through_data_loader(workers):
    indices = shuffled().distribute().as_batch_sampler()
    return StatefulDataLoader(range(ROWS), batch_sampler=indices, num_workers=workers)


# Workers read ahead before Lightning calls set_epoch. docs/recipes.md gives the cure used here.
WORKERS = "data loader with workers"
LOADERS = {
    "sampler": lambda: shuffled().distribute().prefetch().to_torch(),
    "endless": lambda: shuffled().repeat().steps_per_epoch(STEPS).distribute().to_torch(),
    "data loader": lambda: through_data_loader(0),
    WORKERS: lambda: through_data_loader(2),
}


class AfterValidation(ModelCheckpoint):
    """Lightning tells two callbacks of one period apart only by their class."""


class Recorder(lightning.LightningModule):
    def __init__(self, loader):
        super().__init__()
        self.loader = loader
        self.weight = torch.nn.Parameter(torch.ones(()))
        self.seen = {"train": [], "sanity": [], "validation": []}

    def train_dataloader(self):
        loader = LOADERS[self.loader]()
        if self.loader == WORKERS:
            loader.batch_sampler.set_epoch(self.current_epoch)
        return loader

    def training_step(self, rows):
        self.seen["train"].append(rows.tolist())
        return self.weight * rows.sum()

    def validation_step(self, batch):
        rows, valid = batch
        stage = "sanity" if self.trainer.sanity_checking else "validation"
        self.seen[stage].append(rows[valid].tolist())

    def configure_optimizers(self):
        return torch.optim.SGD(self.parameters())


def fit(devices, loader, checkpoint=None):
    savers = [
        ModelCheckpoint(loader, "{step}", save_top_k=-1, every_n_train_steps=2),
        AfterValidation(loader, "validated-{epoch}", save_top_k=-1, save_on_train_epoch_end=False),
        ModelCheckpoint(loader, "{epoch}", save_top_k=-1),
    ]
    trainer = lightning.Trainer(
        accelerator="cpu",
        devices=devices,
        strategy="ddp" if devices > 1 else "auto",
        max_epochs=EPOCHS,
        reload_dataloaders_every_n_epochs=int(loader == WORKERS),
        use_distributed_sampler=not loader.startswith("data loader"),
        callbacks=[] if checkpoint else savers,
        enable_checkpointing=not checkpoint,
        enable_progress_bar=False,
        enable_model_summary=False,
        logger=False,
    )
    validation = fs.Dataset.range(ROWS).batch(BATCH, remainder="pad").distribute().to_torch()
    model, path = Recorder(loader), checkpoint and f"{loader}/{checkpoint}.ckpt"
    trainer.fit(model, val_dataloaders=validation, ckpt_path=path)
    return model.seen


if __name__ == "__main__":
    starts = {"unbroken": None, **CHECKPOINTS}
    report = {
        loader: {start: fit(int(sys.argv[1]), loader, name) for start, name in starts.items()}
        for loader in LOADERS
    }
    finish(report)
