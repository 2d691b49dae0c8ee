"""Refusing the uses of a sampler that Lightning's training loop cannot run or resume exactly."""

from typing import Any

from fastsampler._base.callers import caller, frames_in

_PACKAGES = ("lightning.pytorch", "pytorch_lightning")
_TO_DATALOADER = "Use sampler.to_dataloader(dataset, seed=...) in place of the DataLoader."


def _reading_loop() -> str | None:
    """Which of Lightning's loops is taking a batch from the loaders that it was given."""
    modules = (module.rpartition(".")[2] for module, _ in frames_in(*_PACKAGES))
    if next(modules, None) != "combined_loader":
        return None
    return next((module for module in modules if module.endswith("_loop")), None)


class LightningWatch:
    """Lightning sets the epoch and then runs one loop. This notices when it does otherwise."""

    loop_is_due = False
    early_epoch: int | None = None  # of a loop that began before its epoch was set
    sets_epochs = False

    def on_set_epoch(self, epoch: int, state_was_loaded: bool) -> None:
        module, frame = caller()
        if not (module.startswith(("lightning.", "lightning_fabric.")) and frame.f_back):
            return
        fit_loop: Any = frame.f_back.f_locals.get("self")
        if not hasattr(fit_loop, "restarted_mid_epoch"):
            return  # an evaluation, which needs nothing of us
        # Except at the start of a run, Lightning drops a loop that began early, and starts another.
        keeps_early_loop = (
            epoch == 0 or fit_loop.restarting or getattr(fit_loop, "is_resuming", False)
        )
        early, self.early_epoch = self.early_epoch if keeps_early_loop else None, None
        self.sets_epochs, self.loop_is_due = True, early is None
        if early not in (None, epoch):
            raise RuntimeError(
                f"the DataLoader's workers began epoch {early} before Lightning set epoch {epoch}, "
                f"so they would give the wrong batches. {_TO_DATALOADER}"
            )
        progress = fit_loop.epoch_loop.batch_progress
        part_done = progress.current.ready and not progress.is_last_batch
        if fit_loop.restarted_mid_epoch and part_done and not state_was_loaded:
            raise RuntimeError(
                f"Lightning is resuming inside epoch {epoch}, but its checkpoint has no position "
                f"for this loader, which would start the epoch again. {_TO_DATALOADER}"
            )

    def on_loop(self, epoch: int, has_len: bool, text: str) -> None:
        loop = _reading_loop()
        if loop not in ("fit_loop", "training_epoch_loop"):
            return
        if not has_len:
            raise RuntimeError(
                f"Lightning reads ahead of a loader with no len, so it would lose or repeat a "
                f"batch of {text}. Give it a len with steps_per_epoch(n)."
            )
        if loop == "fit_loop":
            self.early_epoch = epoch
        elif self.sets_epochs and not self.loop_is_due:
            raise RuntimeError(
                f"Lightning is starting {text} again within an epoch, as it does with the shorter "
                "of several loaders, and the next epoch would repeat those batches. Give it one "
                "loader: fastsampler.zip(samplers)."
            )
        self.loop_is_due = False
