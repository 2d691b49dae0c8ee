"""Fit, evaluate and predict with Keras. Usage: BACKEND"""

import os
import sys

os.environ["KERAS_BACKEND"] = sys.argv[1]

import keras
import numpy as np
from orders import EPOCHS, ROWS
from reporting import finish

import fastsampler as fs

X = np.arange(ROWS, dtype=np.float32)[:, None] / ROWS
DATA = fs.Dataset(X, 3 * X**2)


def make_model(rate=0.3, **options):
    model = keras.Sequential([keras.Input([1]), keras.layers.Dense(1, kernel_initializer="zeros")])
    model.compile(keras.optimizers.SGD(rate), "mse", metrics=["mae"], **options)
    return model


def weights_of(model):
    return [each.item() for each in model.get_weights()]


def fit(batches, weights=None, **options):
    """The weights after each step."""
    model, steps = make_model(), []
    if weights:
        model.set_weights([np.full((1, 1), weights[0]), np.full(1, weights[1])])
    model.fit(batches, epochs=EPOCHS, verbose=0, callbacks=[Recorder(steps)], **options)
    return steps


class Recorder(keras.callbacks.Callback):
    def __init__(self, steps):
        super().__init__()
        self.steps = steps

    def on_train_batch_end(self, *_, **__):
        self.steps.append(weights_of(self.model))


def refusal(call):
    try:
        call()
    except (RuntimeError, ValueError) as error:
        return str(error)
    return "not refused"


report = {}
for size in (8, 23, 46):

    def shuffled(size=size):
        return DATA.shuffle(seed=3).batch(size).prefetch()

    valid = DATA.batch(size).to_keras()
    unbroken = fit(shuffled().to_keras(), validation_data=valid)
    runs = report[str(size)] = {"0": unbroken}
    for epoch in (1, 2):
        weights, told = unbroken[epoch * len(shuffled()) - 1], shuffled()
        told.set_epoch(epoch)
        runs[f"{epoch}"] = fit(told.to_keras(), weights, initial_epoch=epoch)
        runs[f"{epoch} untold"] = fit(shuffled().to_keras(), weights, initial_epoch=epoch)

still, batches = make_model(rate=0.0), DATA.batch(8)
history = still.fit(
    batches.to_keras(), validation_data=DATA.batch(8).to_keras(), epochs=3, verbose=0
)
report["validation"] = list(
    zip(history.history["val_loss"], history.history["val_mae"], strict=True)
)
report["validation"].append(still.evaluate(DATA.shuffle(seed=0).batch(8).to_keras(), verbose=0))
still.set_weights([np.ones((1, 1)), np.zeros(1)])
report["predictions"] = still.predict(fs.Dataset(X).batch(8).to_keras(), verbose=0).tolist()


def generator(sampler):
    return (batch for batch in sampler.repeat())


steps = {"steps_per_epoch": 6, "shuffle": False}
report["generator"] = fit(generator(DATA.shuffle(seed=3).batch(8)), **steps)
report["refusals"] = {
    "to_keras()": refusal(
        lambda: fit(X, y=X, validation_data=generator(batches), validation_steps=6)
    ),
    "'valid'": refusal(lambda: fit(generator(DATA.batch(8, remainder="pad")), **steps)),
    "'index'": refusal(lambda: fit(generator(DATA.with_index().batch(8)), **steps)),
    "steps_per_epoch(n)": refusal(lambda: fit(batches.to_keras(), steps_per_epoch=2)),
    "with_index": refusal(fs.Dataset(X).with_index().batch(8).to_keras),
    "pad": refusal(DATA.batch(8, remainder="pad").to_keras),
    "weights": refusal(
        lambda: fit(fs.Dataset.from_items(list(DATA)).with_index().batch(8).to_keras())
    ),
}
finish(report)
