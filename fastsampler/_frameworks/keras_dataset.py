"""What `Sampler.to_keras` gives. Only that imports this."""

import threading
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import keras

from fastsampler._base.callers import frames_in
from fastsampler._engine.loop import PositionTracker
from fastsampler._engine.pipeline import Pipeline
from fastsampler._frameworks.keras_checks import check_fields

if TYPE_CHECKING:
    from fastsampler._engine.epoch_view import Epoch


class KerasDataset(keras.utils.PyDataset):  # type: ignore[misc]
    """The batches of the sampler's current epoch, by step. Each of Keras's epochs moves it on."""

    _running = False

    def __init__(self, pipeline: Pipeline, tracker: PositionTracker, first: Epoch) -> None:
        super().__init__()
        self._pipeline, self._tracker, self._epoch, self._steps = (
            pipeline,
            tracker,
            first,
            len(first),
        )
        self._lock = threading.Lock()  # TensorFlow reads from threads of its own
        self._loop: Iterator[Any] = iter(())
        self._loop_at: tuple[int, int] | None = None
        check_fields(pipeline, isinstance(pipeline.sources().structure, tuple))

    def __reduce__(self) -> tuple[Any, ...]:
        return KerasDataset, (self._pipeline, self._tracker, self._epoch)

    def __len__(self) -> int:
        return self._steps

    def __getitem__(self, step: int) -> Any:
        with self._lock:
            number, at, self._loop_at = self._epoch_number(), self._loop_at, None
            if number != self._epoch.number:
                self._epoch = self._epoch.other(number)
            if step == 0:
                self._loop, at = iter(self._epoch), (number, 0)
            if at == (number, step) and step < self._steps:  # in a loop, which can work ahead
                batch, at = next(self._loop), (number, step + 1)
            else:
                batch = self._epoch[step]
            self._loop_at = at
        if step == 0:
            check_fields(self._pipeline, isinstance(batch, tuple))
        return batch

    def on_epoch_begin(self) -> None:
        self._running = True
        calls = {frame.f_code.co_name: frame for _, frame in reversed(list(frames_in("keras")))}
        if "on_epoch_begin" in calls:
            # Keras's own shuffle of the batches goes by a count that a resumed run starts anew.
            calls["on_epoch_begin"].f_locals["self"].shuffle = False
        if "fit" not in calls or "evaluate" in calls or "predict" in calls:
            return
        fit = calls["fit"].f_locals
        if fit.get("steps_per_epoch") is not None:
            raise ValueError(
                "fit must be given no steps_per_epoch, which would not resume exactly, got "
                f"{fit['steps_per_epoch']}. Call steps_per_epoch(n) on the sampler instead."
            )
        if fit.get("epoch") and not self._tracker.placed and self._epoch_number() == 0:
            self._tracker.begin_epoch(fit["epoch"])  # it was resumed through initial_epoch

    def on_epoch_end(self) -> None:
        # Keras also calls this to reset, before a run and after a look at the first batches.
        resets = any(frame.f_code.co_name == "reset" for _, frame in frames_in("keras"))
        if self._running and not resets:
            self._tracker.begin_epoch(self._epoch_number() + 1)
        self._running = False

    def _epoch_number(self) -> int:
        epoch, _, ended = self._tracker.snapshot()
        return epoch + ended
