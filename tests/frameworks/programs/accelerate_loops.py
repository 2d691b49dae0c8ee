"""The ways to feed accelerate, each for a few epochs, and a training run from each saved state."""

import torch
from accelerate import Accelerator, DataLoaderConfiguration
from orders import BATCH, EPOCHS, ROWS, STEPS, Noisy, as_lists, shuffled
from reporting import finish
from torch.utils.data import DataLoader

import fastsampler as fs


def shares():
    return DataLoader(range(ROWS), batch_sampler=shuffled().distribute().as_batch_sampler())


def prepared(sampler, workers=0, **options):
    loader = DataLoader(range(ROWS), batch_sampler=sampler.as_batch_sampler(), num_workers=workers)
    return Accelerator(dataloader_config=DataLoaderConfiguration(**options)).prepare(loader)


def epochs(loader, count=EPOCHS):
    try:
        return [as_lists(loader) for _ in range(count)]
    except RuntimeError as error:
        return str(error)


def train(resume=None):
    """As docs/recipes.md has it. Gives what each step saw, and the weight after it."""
    config = DataLoaderConfiguration(split_batches=True)
    accelerator = Accelerator(gradient_accumulation_steps=4, dataloader_config=config)
    loader = shuffled().distribute().to_dataloader(Noisy(), seed=0, num_workers=1)
    model = torch.nn.Linear(1, 1, bias=False)
    torch.nn.init.zeros_(model.weight)
    optimizer = torch.optim.SGD(model.parameters(), lr=0.01, momentum=0.5)
    scheduler = torch.optim.lr_scheduler.ExponentialLR(optimizer, 0.5)
    model, optimizer, scheduler, loader = accelerator.prepare(model, optimizer, scheduler, loader)
    accelerator.register_for_checkpointing(loader)
    if resume:
        accelerator.load_state(resume)
    steps = []
    while loader.position.epoch < EPOCHS:
        for batch in loader:
            if loader.position.step == 0:
                accelerator.step = -1
            with accelerator.accumulate(model):
                accelerator.backward(model(batch[:, :1].float()).mean())
                optimizer.step()
                scheduler.step()
                optimizer.zero_grad()
            steps.append([batch.tolist(), next(model.parameters()).item(), scheduler.get_last_lr()])
            if accelerator.sync_gradients and not resume:
                accelerator.save_state(f"state{len(steps)}")
    accelerator.wait_for_everyone()
    return steps


if __name__ == "__main__":
    accelerator = Accelerator()
    loaders = {
        "sampler": accelerator.prepare(shuffled().distribute().to_torch(accelerator.device)),
        "to_dataloader": accelerator.prepare(
            shuffled().distribute().to_dataloader(range(ROWS), seed=0)
        ),
        "unprepared": shares(),
        "split": prepared(shuffled(), split_batches=True, even_batches=False),
        "dealt": prepared(shuffled(), even_batches=False),
        "dealt to workers": prepared(shuffled(), workers=2, even_batches=False),
        "dealt even": prepared(shuffled("even"), even_batches=False),
        "shared out twice": accelerator.prepare(shares()),
        "filled with repeats": prepared(shuffled()),
        "never shared out": accelerator.prepare(shuffled().to_dataloader(range(ROWS), seed=0)),
    }
    report = {name: epochs(loader) for name, loader in loaders.items()}
    in_order = prepared(fs.Dataset.range(ROWS).batch(BATCH))
    report["gathered"] = [as_lists(map(accelerator.gather_for_metrics, in_order))]
    skipping = prepared(shuffled(), even_batches=False)
    skipping.set_epoch(2)
    report["set_epoch"] = epochs(skipping, 1)

    for name, step in (("loaded", 2), ("loaded at an end", STEPS)):
        saver, sampler = shuffled(), shuffled()
        saver.set_epoch(1 if step < STEPS else 0, step)
        sampler.load_state_dict(saver.state_dict())
        report[name] = epochs(prepared(sampler, even_batches=False), 2)
    reading = prepared(shuffled(), even_batches=False)
    report["saved ahead"] = epochs(
        (reading.batch_sampler.batch_sampler.state_dict() for _ in reading), 1
    )

    report["unbroken"] = train()
    report["resumed"] = {done: train(f"state{done}") for done in (4, 6, 10, 12, 16)}
    finish(report)
