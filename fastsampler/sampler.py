"""Batches, a position in them, and the verbs on them."""

from collections.abc import Callable, Sequence
from typing import Any

from numpy.typing import DTypeLike

from fastsampler import _batching, _checks, _ranks, _stages
from fastsampler._delivery import Delivery
from fastsampler._epoch import Epoch
from fastsampler._pipeline import Pipeline
from fastsampler._prefetch import Prefetch
from fastsampler._seeds import stage_key
from fastsampler.batch_sampler import BatchSampler, index_pipeline
from fastsampler.image._program import Layout
from fastsampler.image._stage import Augment
from fastsampler.image.ops import Op


class Sampler(Delivery):
    """Batches, and a position in them. `Dataset.batch` and `Stream.batch` make one.

    Each loop is one epoch, and the batch at (epoch, step) depends only on the pipeline and its
    seeds. `prefetch`, `to_torch` and `as_batch_sampler` share their receiver's position; the other
    chained calls make a new pipeline at (0, 0), so build it once, outside the epoch loop.
    """

    batch_sampler = None  # Lightning reads this from any loader that has `sampler`
    _last_view: Epoch | None = None

    def next_batch(self) -> Any:
        """The batch at the position, running on into the next epoch.

        >>> from fastsampler import Dataset
        >>> s = Dataset.range(3).batch(2)
        >>> [s.next_batch().tolist() for _ in range(3)], s.position
        ([[0, 1], [2], [0, 1]], Position(epoch=1, step=1))
        """
        return self._feed.next_batch()

    def epoch(self, epoch: int) -> Epoch:
        """The batches of one epoch, any number of times, without moving the position.

        Where the sampler has a `len`, this is a sequence: `s.epoch(0)[0]` is a peek.
        """
        view = self._last_view  # s.epoch(k)[i] in a loop should cost no more than the batch
        if view is None or epoch is not view.number:
            number = _checks.integer("epoch", epoch, 0)
            view = self._last_view = Epoch(self._pipeline, number, view)
        return view

    def steps_per_epoch(self, steps: int) -> "Sampler":
        """Cut the run of batches into epochs of `steps`. Each goes on where the last stopped.

        >>> from fastsampler import Dataset
        >>> s = Dataset.range(3).batch(1).steps_per_epoch(2)
        >>> [[int(b[0]) for b in s] for _ in range(3)]
        [[0, 1], [2, 0], [1, 2]]
        """
        steps = _checks.integer("steps", steps, 1)
        return self._anew(self._pipeline.recut(f"steps_per_epoch({steps})", steps, None))

    def repeat(self, count: int | None = None) -> "Sampler":
        """Join `count` epochs into one, or all from the current one on. The batches stay the same.

        >>> from fastsampler import Dataset
        >>> [b.tolist() for b in Dataset.range(5).batch(3).repeat(2)]
        [[0, 1, 2], [3, 4], [0, 1, 2], [3, 4]]
        """
        if count is not None and (count := _checks.integer("count", count, 1)) == 1:
            return self
        return self._anew(self._pipeline.recut(f"repeat({count or ''})", None, count))

    def distribute(self, rank: int | None = None, world_size: int | None = None) -> "Sampler":
        """Give only this rank's contiguous share of every batch; the batch size is the global one.

        All ranks take the same steps, and their shares joined in rank order are the batch that one
        process would get. With no arguments it asks, at first use, `torch.distributed`, then the
        variables RANK and WORLD_SIZE, and is otherwise alone.

        >>> from fastsampler import Dataset
        >>> [b.tolist() for b in Dataset.range(8).batch(4).distribute(1, 2)]
        [[2, 3], [6, 7]]
        """
        pipeline, given = self._pipeline, None
        if pipeline.find_ranks is not None:
            raise ValueError(f"distribute must be called once, got it again on {self}")
        if rank is not None or world_size is not None:
            given = _ranks.checked(rank, world_size)
            _batching.check_shares(pipeline.order, pipeline.size, pipeline.remainder, given[1])
        call = f"distribute{given or '()'}"
        return self._anew(pipeline.then(call, find_ranks=_ranks.RankFinder(given)))

    def map(self, fn: Callable[..., Any]) -> "Sampler":
        """Give `fn(batch)` for each of this rank's batches. A tuple is spread into arguments.

        Under `prefetch` it runs on several threads at once, so it should keep no state.
        """
        stage, call = _stages.Map(_checks.function("fn", fn)), f"map({_checks.name_of(fn)})"
        return self._anew(self._pipeline.with_stage("map", call, stage, typed_fields=None))

    def random_map(self, fn: Callable[..., Any], *, seed: int) -> "Sampler":
        """As `map`, and `fn` gets `rng=`: a NumPy Generator keyed by seed, epoch, step and rank."""
        from fastsampler._random_map import RandomMap

        pipeline, seed = self._pipeline, _checks.seed(seed)
        key = stage_key(seed, "random_map", pipeline.stage_kinds.count("random_map"))
        stage = RandomMap(_checks.function("fn", fn), key)
        call = f"random_map({_checks.name_of(fn)}, seed={seed})"
        return self._anew(
            pipeline.with_stage("random_map", call, stage, typed_fields=None, random_stages=True)
        )

    def augment(
        self,
        *ops: Op,
        seed: int | None = None,
        layout: Layout | None = None,
        dtype: DTypeLike | None = None,
        field: Any = 0,
        masks: Sequence[Any] = (),
    ) -> "Sampler":
        """Run the ops of `fastsampler.image`, in the order written, as one native pass an image.

        `layout` is "HWC" (the default), "CHW", "HWC->CHW" or "CHW->HWC". uint8 is read as x / 255
        and floats as they are. `dtype` defaults to float32 after `Normalize` or `Standardize`, and
        otherwise to the input's. `field` is the images' position or key; `masks` are further
        fields that get the same crops and flips. `seed` is required when an op is random.

        >>> import numpy as np, fastsampler as fs
        >>> s = fs.Dataset(np.zeros((8, 32, 32, 3), np.uint8)).batch(4)
        >>> s.augment(fs.image.RandomCrop(24), seed=0, layout="HWC->CHW").next_batch().shape
        (4, 3, 24, 24)
        """
        pipeline = self._pipeline
        if "to_torch" in pipeline.stage_kinds:
            raise ValueError(f"augment must come before to_torch, got it after {self}")
        stage = Augment(
            ops, seed, pipeline.stage_kinds.count("augment"), layout, dtype, field, masks
        )
        typed = None if pipeline.typed_fields is None else stage.typed(pipeline.typed_fields)
        fused = None if pipeline.stages or typed is None else stage.fused(pipeline.source)
        return self._anew(
            pipeline.with_stage(
                "augment",
                stage.text,
                stage if fused is None else None,
                source=pipeline.source if fused is None else fused,
                typed_fields=typed,
                random_stages=pipeline.random_stages or stage.random,
                marked=pipeline.marked or stage.needs_passes,
            )
        )

    def prefetch(self, depth: int | None = None, *, threads: int | None = None) -> "Sampler":
        """Work up to about `depth` batches ahead on up to `threads` threads, in order.

        Batches, errors and saved states are those of the plain loop. Threads start at the first
        batch and end with the loop; batches too cheap to hand over are made without them.
        """
        prefetch = Prefetch(depth, threads, len(self._pipeline.stages))
        options = [str(depth)] * (depth is not None) + [f"{threads=}"] * (threads is not None)
        pipeline = self._pipeline.then(f"prefetch({', '.join(options)})", prefetch=prefetch)
        return Sampler(pipeline, self._tracker)

    def to_torch(self, device: Any = None) -> "Sampler":
        """Give tensors: without a copy on the CPU, and through pinned memory to a CUDA device.

        Strings pass through as lists. Any other field that cannot be a tensor is an error.
        """
        from fastsampler._torch import ToTorch

        stage = ToTorch(device, self._pipeline.typed_fields)
        call = f"to_torch({'' if device is None else repr(str(device))})"
        pipeline = self._pipeline.with_stage("to_torch", call, stage, typed_fields=None)
        return Sampler(pipeline, self._tracker)

    def as_batch_sampler(self) -> BatchSampler:
        """Lists of row indices, for `DataLoader(dataset, batch_sampler=...)`.

        >>> from fastsampler import Dataset
        >>> list(Dataset.range(5)[1:].batch(3).as_batch_sampler())
        [[1, 2, 3], [4]]
        """
        return BatchSampler(index_pipeline(self._pipeline), self._tracker)

    def _anew(self, pipeline: Pipeline) -> "Sampler":
        if self._tracker.placed:
            call = pipeline.text.removeprefix(self._pipeline.text)
            raise ValueError(
                f"{call} makes a new pipeline at (0, 0), losing the position that was set. "
                "Build the whole pipeline first, then call load_state_dict or set_epoch."
            )
        return Sampler(pipeline)
