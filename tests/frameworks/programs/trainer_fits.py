"""Train with the Hugging Face Trainer, and again from each of its checkpoints."""

import torch
import transformers
from orders import EPOCHS, ROWS, STEPS, shuffled
from reporting import finish
from torch.utils.data import DataLoader

ITEMS = [{"labels": row} for row in range(ROWS)]


class Recorder(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.weight, self.seen = torch.nn.Parameter(torch.zeros(())), []

    def forward(self, labels):
        self.seen.append(labels.tolist())
        return {"loss": labels.float().mean() + self.weight * 0, "logits": labels}


class Trainer(transformers.Trainer):
    def get_train_dataloader(self):
        return shuffled().distribute().to_dataloader(self.train_dataset, seed=0)

    def get_resumed_dataloader(self, dataloader, num_batches):
        dataloader.set_epoch(int(self.state.epoch), num_batches)
        return dataloader


class OverBatchSampler(transformers.Trainer):
    def get_train_dataloader(self):
        return DataLoader(ITEMS, batch_sampler=shuffled().distribute().as_batch_sampler())


def fit(accumulation, checkpoint, kind=Trainer):
    arguments = transformers.TrainingArguments(
        f"by{accumulation}",
        num_train_epochs=EPOCHS,
        gradient_accumulation_steps=accumulation,
        save_strategy="no" if checkpoint else "steps",
        save_steps=1,
        use_cpu=True,
        disable_tqdm=True,
        report_to=[],
    )
    model = Recorder()
    path = f"by{accumulation}/checkpoint-{checkpoint}" if checkpoint else None
    trainer = kind(
        model,
        arguments,
        train_dataset=ITEMS,
        compute_metrics=lambda p: {"mean": p.label_ids.mean()},
    )
    trainer.train(resume_from_checkpoint=path)
    trainer.accelerator.wait_for_everyone()
    return list(model.seen), trainer


if __name__ == "__main__":
    report = {}
    for accumulation, checkpoints in ((1, 2 * STEPS), (4, 4)):
        for number in range(checkpoints + 1):
            report[f"{accumulation} {number}"], trainer = fit(accumulation, number)
    report["loss"] = trainer.evaluate(ITEMS)["eval_mean"]
    try:
        fit(1, STEPS, OverBatchSampler)
    except RuntimeError as error:
        report["plain DataLoader"] = str(error)
    finish(report)
