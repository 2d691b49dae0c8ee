"""Learn features of CIFAR-10 without its labels, from two views of each image, as SimCLR does.

python examples/train_simclr.py --data data
"""

import time

import torch
from torch import nn
from torch_helpers import CIFAR_NORMALIZE, cifar_arguments, convolution

import fastsampler as fs
from fastsampler import image

TEMPERATURE = 0.2

args = cifar_arguments(__doc__)
(x, _), _ = fs.datasets.cifar10(args.data)

view = [
    image.RandomResizedCrop(32, scale=(0.2, 1)),
    image.RandomFlip(),
    image.RandomApply(image.ColorJitter(0.4, 0.4, 0.4, 0.1), p=0.8),
    image.RandomGrayscale(0.2),
]
train = (
    fs.Dataset(x)
    .shuffle(seed=0)
    .batch(128, remainder="even")
    .augment(image.Views(view, view), CIFAR_NORMALIZE, seed=0, layout="HWC->CHW")
    .prefetch()
    .to_torch(args.device)
)

torch.manual_seed(0)
blocks = convolution(3, 32, 2), convolution(32, 64, 2), convolution(64, 128, 2)
network = nn.Sequential(*blocks, nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(128, 64))
optimizer = torch.optim.AdamW(network.to(args.device).parameters(), lr=1e-3)
for epoch in range(args.epochs):
    began, found = time.perf_counter(), 0
    for first, second in train:
        features = nn.functional.normalize(network(torch.cat([first, second])))
        likeness = (features @ features.T / TEMPERATURE).fill_diagonal_(-torch.inf)
        partners = torch.arange(len(features), device=args.device).roll(len(first))
        optimizer.zero_grad()
        nn.functional.cross_entropy(likeness, partners).backward()
        optimizer.step()
        found += int((likeness.argmax(1) == partners).sum())
    share, seconds = found / (2 * len(x)), time.perf_counter() - began
    print(f"epoch {epoch}: {share:.1%} of views find their partner, {seconds:.1f} s")
