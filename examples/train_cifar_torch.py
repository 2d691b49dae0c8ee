"""Train a small network on CIFAR-10, on one process or many.

    python examples/train_cifar_torch.py --data data
    torchrun --nproc-per-node 2 examples/train_cifar_torch.py --data data

Stop it at any time and run it again, on any number of processes. It goes on from its checkpoint,
and ends with the same weights, to rounding, as a run that never stopped.
"""

import argparse
from pathlib import Path

import torch
from torch import Tensor, nn
from torch_helpers import (
    CIFAR_NORMALIZE,
    convolution,
    device_in_group,
    is_leader,
    on_all_ranks,
    resume,
    save,
    sum_over_ranks,
)
from tqdm import tqdm

import fastsampler as fs
from fastsampler.image import RandomCrop, RandomFlip


def make_network() -> nn.Module:
    widths = (3, 16, 1), (16, 32, 2), (32, 64, 2), (64, 64, 2)
    blocks = [convolution(*each) for each in widths]
    return nn.Sequential(*blocks, nn.Flatten(), nn.Linear(64 * 4 * 4, 10))


def train_step(
    network: nn.Module, optimizer: torch.optim.Optimizer, images: Tensor, labels: Tensor
) -> Tensor:
    # Shares may differ in size, and DDP averages the ranks' gradients. Dividing by the mean share,
    # not by this rank's, gives every row of the global batch the same weight.
    rows, ranks = sum_over_ranks(labels.new_tensor([len(labels), 1]))
    loss = nn.functional.cross_entropy(network(images), labels, reduction="sum") * ranks / rows
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
    return loss.detach()


@torch.no_grad()
def evaluate(network: nn.Module, test: fs.Sampler) -> tuple[int, int]:
    """How many rows are predicted right, and how many there are. Padding counts for neither."""
    network.eval()
    counts = [
        torch.stack([(network(images).argmax(1) == labels)[valid].sum(), valid.sum()])
        for images, labels, valid in test
    ]
    network.train()
    right, rows = sum_over_ranks(torch.stack(counts).sum(0)).tolist()
    return right, rows


def fit(args: argparse.Namespace, device: torch.device) -> None:
    (x, y), (x_test, y_test) = fs.datasets.cifar10(args.data)
    train = (
        fs.Dataset(x, y)
        .shuffle(seed=args.seed)
        .batch(args.batch_size, remainder="even")  # no last batch too small to share out
        .distribute()
        .augment(
            RandomCrop(32, padding=4),
            RandomFlip(),
            CIFAR_NORMALIZE,
            seed=args.seed,
            layout="HWC->CHW",
        )
        .prefetch()
        .to_torch(device)
    )
    test = (
        fs.Dataset(x_test, y_test)
        .batch(args.batch_size, remainder="pad")
        .distribute()
        .augment(CIFAR_NORMALIZE, layout="HWC->CHW")
        .to_torch(device)
    )

    torch.manual_seed(args.seed)
    network = make_network().to(device)
    optimizer = torch.optim.SGD(network.parameters(), lr=0.02, momentum=0.9, weight_decay=5e-4)
    steps = args.epochs * len(train)
    schedule = torch.optim.lr_scheduler.LambdaLR(optimizer, lambda step: 1 - step / steps)
    parts = {"network": network, "optimizer": optimizer, "schedule": schedule, "sampler": train}
    resume(parts, args.checkpoint, device)

    model, leader = on_all_ranks(network), is_leader()
    while train.position.epoch < args.epochs:
        epoch, done = train.position
        for images, labels in tqdm(train, f"epoch {epoch}", initial=done, disable=not leader):
            train_step(model, optimizer, images, labels)
            schedule.step()
            if leader and train.position.step % args.save_every == 0:  # 0 at an epoch's end
                save(parts, args.checkpoint)
        right, rows = evaluate(network, test)
        if leader:
            print(f"epoch {epoch}: {right} of {rows} test images right ({right / rows:.1%})")


def main() -> None:
    parser = argparse.ArgumentParser(description="Train a small network on CIFAR-10.")
    parser.add_argument("--data", type=Path, metavar="DIR", help="the folder that holds CIFAR-10")
    parser.add_argument("--checkpoint", type=Path, default="cifar.pt", help="one for all ranks")
    parser.add_argument("--save-every", type=int, default=100, metavar="STEPS")
    parser.add_argument("--epochs", type=int, default=10)
    parser.add_argument("--batch-size", type=int, default=128, help="over all ranks together")
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    with device_in_group() as device:
        fit(args, device)


if __name__ == "__main__":
    main()
