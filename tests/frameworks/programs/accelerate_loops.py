"""The ways to feed accelerate, each for a few epochs."""

from accelerate import Accelerator, DataLoaderConfiguration
from orders import EPOCHS, ROWS, as_lists, shuffled
from reporting import finish
from torch.utils.data import DataLoader


def shares():
    return DataLoader(range(ROWS), batch_sampler=shuffled().distribute().as_batch_sampler())


def prepared(remainder="keep", workers=0, **options):
    indices = shuffled(remainder).as_batch_sampler()
    accelerator = Accelerator(dataloader_config=DataLoaderConfiguration(**options))
    return accelerator.prepare(DataLoader(range(ROWS), batch_sampler=indices, num_workers=workers))


if __name__ == "__main__":
    accelerator = Accelerator()
    loaders = {
        "sampler": accelerator.prepare(shuffled().distribute().to_torch(accelerator.device)),
        "unprepared": shares(),
        "shared out twice": accelerator.prepare(shares()),
        "split": prepared(split_batches=True, even_batches=False),
        "dealt": prepared(even_batches=False),
        "dealt to workers": prepared(workers=2, even_batches=False),
        "dealt even": prepared("even", even_batches=False),
        "default": prepared(),
    }
    report = {name: [as_lists(loader) for _ in range(EPOCHS)] for name, loader in loaders.items()}
    report["gathered"] = [as_lists(map(accelerator.gather_for_metrics, prepared()))]
    skipping = prepared(even_batches=False)
    skipping.set_epoch(2)
    report["set_epoch"] = [as_lists(skipping)]
    finish(report)
