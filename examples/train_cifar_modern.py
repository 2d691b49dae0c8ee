"""Train on CIFAR-10 with TrivialAugment, erasing, mixup and CutMix, all in the native pass.

python examples/train_cifar_modern.py --data data
"""

import time

import torch
from torch import nn
from torch_helpers import CIFAR_NORMALIZE, cifar_arguments, convolution

import fastsampler as fs
from fastsampler.image import RandomCrop, RandomErasing, RandomFlip, TrivialAugmentWide

args = cifar_arguments(__doc__)
(x, y), (x_test, y_test) = fs.datasets.cifar10(args.data)

ops = (
    RandomCrop(32, padding=4),
    RandomFlip(),
    TrivialAugmentWide(),
    CIFAR_NORMALIZE,
    RandomErasing(0.25),
)
train = (
    fs.Dataset(x, y)
    .shuffle(seed=0)
    .batch(128)
    .augment(*ops, seed=0, layout="HWC->CHW")
    .mixup(classes=10, seed=0, alpha=0.2, cutmix=1.0, smoothing=0.1)
    .prefetch()
    .to_torch(args.device)
)
test = (
    fs.Dataset(x_test, y_test)
    .batch(500)
    .augment(CIFAR_NORMALIZE, layout="HWC->CHW")
    .to_torch(args.device)
)

torch.manual_seed(0)
blocks = convolution(3, 32, 2), convolution(32, 64, 2), convolution(64, 128, 2)
network = nn.Sequential(*blocks, nn.Flatten(), nn.Linear(128 * 4 * 4, 10)).to(args.device)
optimizer = torch.optim.AdamW(network.parameters(), lr=1e-3)
for epoch in range(args.epochs):
    began = time.perf_counter()
    for images, targets in train:
        optimizer.zero_grad()
        nn.functional.cross_entropy(network(images), targets).backward()
        optimizer.step()
    with torch.no_grad():
        right = sum(int((network(images).argmax(1) == labels).sum()) for images, labels in test)
    print(f"epoch {epoch}: {right / len(y_test):.1%} right, {time.perf_counter() - began:.1f} s")
