"""Softmax regression in NumPy, with the exact test accuracy after each epoch.

python examples/train_mnist.py              # scikit-learn's 8x8 digits: no download
python examples/train_mnist.py --data DIR   # MNIST
"""

import argparse

import numpy as np
from numpy.typing import NDArray

import fastsampler as fs


def flatten(images: NDArray[np.float32], labels: NDArray[np.int64]) -> tuple[NDArray, NDArray]:
    return images.reshape(len(images), -1), labels


def load(folder: str | None) -> list[fs.Dataset]:
    """The training and test sets, as uint8 images and their labels."""
    if folder is not None:
        return [fs.Dataset(part) for part in fs.datasets.mnist(folder)]
    from sklearn.datasets import load_digits

    digits = load_digits()
    data = fs.Dataset((digits.images * 255 / 16).astype(np.uint8), digits.target)
    return data.split([0.8, 0.2], seed=0, stratify=digits.target)


def main() -> None:
    parser = argparse.ArgumentParser(description="Train softmax regression on digits.")
    parser.add_argument("--data", metavar="DIR", help="a folder that holds MNIST")
    parser.add_argument("--epochs", type=int, default=5)
    args = parser.parse_args()
    try:
        train_set, test_set = load(args.data)
    except (OSError, ValueError) as error:
        parser.error(str(error))

    batch_size = 128 if args.data else 16
    train = train_set.shuffle(seed=0).batch(batch_size).augment(dtype="float32").map(flatten)
    test = test_set.batch(1000).augment(dtype="float32").map(flatten)

    weights, bias = np.zeros((train_set[0][0].size, 10), np.float32), np.zeros(10, np.float32)
    for epoch in range(1, args.epochs + 1):
        for x, y in train:
            logits = x @ weights + bias
            gradient = np.exp(logits - logits.max(1, keepdims=True))
            gradient /= gradient.sum(1, keepdims=True)
            gradient[np.arange(len(y)), y] -= 1
            weights -= 0.1 * x.T @ gradient / len(y)
            bias -= 0.1 * gradient.mean(0)
        right = sum(int(((x @ weights + bias).argmax(1) == y).sum()) for x, y in test)
        print(f"epoch {epoch}: test accuracy {right / len(test_set):.2%} ({right}/{len(test_set)})")


if __name__ == "__main__":
    main()
