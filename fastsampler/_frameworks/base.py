"""What every kind of sampler does when it is a framework that calls."""

import sys

from fastsampler._base import checks
from fastsampler._engine.base_sampler import BaseSampler
from fastsampler._engine.loop import PositionTracker
from fastsampler._engine.pipeline import Pipeline
from fastsampler._frameworks import keras_checks
from fastsampler._frameworks.lightning import LightningWatch


class FrameworkSampler(BaseSampler):
    def __init__(
        self, pipeline: Pipeline, text: str, tracker: PositionTracker | None = None
    ) -> None:
        super().__init__(pipeline, text, tracker)
        self._lightning = lightning = LightningWatch()
        has_len = self._compiled.steps is not None

        def on_loop(epoch: int) -> None:  # it must not hold the sampler, whose threads end with it
            if "lightning.pytorch" in sys.modules or "pytorch_lightning" in sys.modules:
                lightning.on_loop(epoch, has_len, text)
            if "keras" in sys.modules:
                keras_checks.check_generator(pipeline)

        self._compiled.on_loop = on_loop

    def set_epoch(self, epoch: int, step: int | None = None) -> None:
        epoch = checks.integer("epoch", epoch, 0)
        self._lightning.on_set_epoch(epoch, self._tracker.resumed)
        super().set_epoch(epoch, step)
