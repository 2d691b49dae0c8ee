"""The classic CIFAR-10 input recipe, with a nearest-mean classifier to show that it runs.

python examples/classic_cifar.py --data DIR
"""

import argparse

import numpy as np

import fastsampler as fs
from fastsampler.image import (
    CenterCrop,
    RandomBrightness,
    RandomContrast,
    RandomCrop,
    RandomFlip,
    RandomOrder,
    Standardize,
)

DISTORT = (
    RandomCrop(24),
    RandomFlip(),
    RandomOrder(RandomBrightness(63 / 255), RandomContrast(0.2, 1.8)),
    Standardize(),
)


def main() -> None:
    parser = argparse.ArgumentParser(description="Run the classic CIFAR-10 input recipe.")
    parser.add_argument("--data", metavar="DIR", required=True, help="a folder that holds CIFAR-10")
    try:
        train_set, test_set = map(fs.Dataset, fs.datasets.cifar10(parser.parse_args().data))
    except (OSError, ValueError) as error:
        parser.error(str(error))

    train = train_set.shuffle(seed=0).batch(128).augment(*DISTORT, seed=0).prefetch()
    test = test_set.batch(1000).augment(CenterCrop(24), Standardize())

    means = np.zeros((10, 24 * 24 * 3))
    for images, labels in train:
        means += np.eye(10)[labels].T @ images.reshape(len(images), -1)
    means /= np.linalg.norm(means, axis=1, keepdims=True)
    right = sum(int(((x.reshape(len(x), -1) @ means.T).argmax(1) == y).sum()) for x, y in test)
    print(f"test accuracy {right / len(test_set):.2%} ({right}/{len(test_set)})")


if __name__ == "__main__":
    main()
