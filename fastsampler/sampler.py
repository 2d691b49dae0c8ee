"""Batches, a position in them, and the verbs on them."""

import os
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Literal

from numpy.typing import DTypeLike

from fastsampler._base import checks
from fastsampler._batching.batcher import Epochs
from fastsampler._engine import ranks
from fastsampler._engine.epoch_view import Epoch
from fastsampler._engine.pipeline import Pipeline, Prefetch
from fastsampler._frameworks.base import FrameworkSampler
from fastsampler._frameworks.batch_sampler import BatchSampler, batch_sampler, index_pipeline
from fastsampler._sources.sequence_array import Padding
from fastsampler._sources.sequences import listed_fields
from fastsampler._transforms.mixup import Mixup
from fastsampler._transforms.pad import Pad
from fastsampler._transforms.transform import Map, Transform
from fastsampler.image._augment import Augment
from fastsampler.image._compiler import Layout, UnknownSizeError
from fastsampler.image._op import Op

if TYPE_CHECKING:
    from fastsampler._frameworks.dataloader import SeededLoader
    from fastsampler._frameworks.keras_dataset import KerasDataset

MAX_DEPTH = 1 << 16
MAX_THREADS = 1 << 10


class Sampler(FrameworkSampler):
    """Batches, and a position in them. `Dataset.batch` and `Stream.batch` make one.

    Each loop is one epoch, and the batch at (epoch, step) depends only on the pipeline and its
    seeds. `prefetch`, `as_batch_sampler` and the `to_` calls share their receiver's position. The
    other chained calls make a new pipeline at (0, 0), so build it once, outside the epoch loop.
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
        return self._runner.next_batch()

    def epoch(self, epoch: int) -> Epoch:
        """The batches of one epoch, any number of times, without moving the position.

        Where the sampler has a `len`, this is a sequence: `s.epoch(0)[0]` is a peek.
        """
        view = self._last_view  # s.epoch(k)[i] in a loop should cost no more than the batch
        if view is None or epoch is not view.number:
            number = checks.integer("epoch", epoch, 0)
            view = self._last_view = Epoch(self._compiled, number, view)
        return view

    def steps_per_epoch(self, steps: int) -> "Sampler":
        """Cut the run of batches into epochs of `steps`. Each goes on where the last stopped.

        >>> from fastsampler import Dataset
        >>> s = Dataset.range(3).batch(1).steps_per_epoch(2)
        >>> [[int(b[0]) for b in s] for _ in range(3)]
        [[0, 1], [2, 0], [1, 2]]
        """
        steps = checks.integer("steps", steps, 1)
        return self._regrouped(Epochs(steps=steps), f"steps_per_epoch({steps})")

    def repeat(self, count: int | None = None) -> "Sampler":
        """Join `count` epochs into one, or all from the current one on. The batches stay the same.

        >>> from fastsampler import Dataset
        >>> [b.tolist() for b in Dataset.range(5).batch(3).repeat(2)]
        [[0, 1, 2], [3, 4], [0, 1, 2], [3, 4]]
        """
        if count is not None and (count := checks.integer("count", count, 1)) == 1:
            return self
        return self._regrouped(Epochs(repeats=count), f"repeat({count or ''})")

    def distribute(self, rank: int | None = None, world_size: int | None = None) -> "Sampler":
        """Give only this rank's contiguous share of every batch; the batch size is the global one.

        All ranks take the same steps, and their shares joined in rank order are the batch that one
        process would get. With no arguments it asks, at first use, `torch.distributed`, then JAX,
        then the variables RANK and WORLD_SIZE, and is otherwise alone.

        >>> from fastsampler import Dataset
        >>> [b.tolist() for b in Dataset.range(8).batch(4).distribute(1, 2)]
        [[2, 3], [6, 7]]
        """
        pipeline = self._pipeline
        if pipeline.ranks is not None:
            raise ValueError(f"distribute must be called once, got it again on {self}")
        if rank is None and world_size is None:
            return self._anew(pipeline._replace(ranks="look up"), "distribute()")
        given = ranks.checked(rank, world_size)
        pipeline.batcher.check_shares(pipeline.order, given[1])
        return self._anew(pipeline._replace(ranks=given, process=os.getpid()), f"distribute{given}")

    def map(self, fn: Callable[..., Any]) -> "Sampler":
        """Give `fn(batch)` for each of this rank's batches. A tuple is spread into arguments.

        Under `prefetch` it runs on several threads at once, so it should keep no state.
        """
        return self._anew(self._with(Map(fn)), f"map({checks.name_of(fn)})")

    def random_map(self, fn: Callable[..., Any], *, seed: int) -> "Sampler":
        """As `map`, and `fn` gets `rng=`: a NumPy Generator keyed by seed, epoch, step and rank."""
        from fastsampler._transforms.random_map import RandomMap

        transform = RandomMap(fn, seed, self._pipeline.count_transforms(RandomMap.kind))
        return self._anew(self._with(transform), f"random_map({checks.name_of(fn)}, seed={seed})")

    def map_rows(
        self, fn: Callable[..., Any], *, seed: int | None = None, ragged: Sequence[Any] = ()
    ) -> "Sampler":
        """Give `fn` of each row, stacked. A tuple is spread into arguments.

        With a `seed`, `fn` gets `rng=`: a NumPy Generator keyed by the row's epoch and place. So
        the result is the same on any world size. All results must have one structure and type,
        and one shape but in the fields that `ragged` names by position or key.

        >>> from fastsampler import Dataset
        >>> Dataset(["a", "bcd"]).batch(2).map_rows(len).next_batch()
        array([1, 3])
        """
        from fastsampler._transforms.random_map import MapRows

        self._refuse_zip("map_rows")
        transform = MapRows(fn, seed, self._pipeline.count_transforms(MapRows.kind), ragged)
        arguments = checks.arguments_text(checks.name_of(fn), seed=seed, ragged=ragged or None)
        return self._anew(self._with(transform), f"map_rows({arguments})")

    def pad_sequences(
        self,
        fill: Any,
        *,
        multiple: int = 1,
        length: int | None = None,
        side: Literal["right", "left"] = "right",
        dtype: Any = None,
        mask: bool = True,
    ) -> "Sampler":
        """Make ragged fields dense: each as wide as its longest row in the global batch.

        Parameters
        ----------
        fill
            The value for padding. With several ragged fields, a dict that has one for each, by
            position or key. A field named "attention_mask" is always filled with 0.
        multiple
            Round the width up to this. The budget of `batch_by_length` counts the rounded width.
        length
            The width of every batch. A longer row is an error.
        side
            Where the padding goes.
        dtype
            Of the padded values, or a dict of dtypes by field. By default they keep theirs.
        mask
            Whether to add a boolean mask of the first ragged field's values: last in a tuple, and
            "attention_mask" in a dict that has none.

        >>> from fastsampler import Dataset
        >>> tokens, mask = Dataset([[5, 6, 2], [7, 2]]).batch(2).pad_sequences(2).next_batch()
        >>> tokens.tolist(), mask.tolist()
        ([[5, 6, 2], [7, 2, 2]], [[True, True, True], [True, True, False]])
        """
        self._refuse_zip("pad_sequences")
        self._refuse_tensors("pad_sequences")
        padding, pipeline = Padding.checked(multiple, length, side), self._pipeline
        reshaped = any(transform.reshapes for transform in pipeline.transforms)
        listed = () if reshaped else listed_fields(pipeline.sources())
        transform = Pad(
            fill, dtype, padding, checks.flag("mask", mask), listed, pipeline.batcher.budget()
        )
        pipeline = self._with(transform)._replace(batcher=pipeline.batcher.before_padding(padding))
        if isinstance(pipeline.ranks, tuple):
            pipeline.batcher.check_shares(pipeline.order, pipeline.ranks[1])
        arguments = checks.arguments_text(
            repr(fill),
            multiple=None if multiple == 1 else multiple,
            length=length,
            side=None if side == "right" else side,
            dtype=dtype,
            mask=None if mask else False,
        )
        return self._anew(pipeline, f"pad_sequences({arguments})")

    def augment(
        self,
        *ops: Op,
        seed: int | None = None,
        layout: Layout | None = None,
        dtype: DTypeLike | None = None,
        field: Any = 0,
        masks: Sequence[Any] | Mapping[Any, float] = (),
    ) -> "Sampler":
        """Run the ops of `fastsampler.image`, in the order written, as one native pass an image.

        `layout` is "HWC" (the default), "CHW", "HWC->CHW" or "CHW->HWC". uint8 is read as x / 255,
        uint16 as x / 65535, and floats as they are. `dtype` defaults to float32 after `Normalize`
        or `Standardize`, and otherwise to the input's. `field` is the images' position or key;
        `masks` are further fields that follow the same geometry, or a dict of what each is padded
        with. Images of several sizes need ops that end at one. Random ops need a `seed`.

        >>> import numpy as np, fastsampler as fs
        >>> s = fs.Dataset(np.zeros((8, 32, 32, 3), np.uint8)).batch(4)
        >>> s.augment(fs.image.RandomCrop(24), seed=0, layout="HWC->CHW").next_batch().shape
        (4, 3, 24, 24)
        """
        self._refuse_tensors("augment")
        ordinal = self._pipeline.count_transforms(Augment.kind)
        transform = Augment(ops, seed, ordinal, layout, dtype, field, masks)
        name = None if transform.dtype is None else transform.dtype.name
        arguments = checks.arguments_text(
            *ops, seed=seed, layout=layout, field=field or None, masks=masks or None, dtype=name
        )
        try:
            pipeline = self._with(transform)
        except UnknownSizeError:
            table = None if self._pipeline.transforms else self._pipeline.table
            if table is None or (table := transform.with_one_size(table)) is None:
                raise
            pipeline = self._pipeline._replace(table=table, transforms=(transform,))
            pipeline.specs()
        return self._anew(pipeline, f"augment({arguments})")

    def mixup(
        self,
        *,
        classes: int,
        seed: int,
        alpha: float = 1.0,
        cutmix: float = 0.0,
        smoothing: float = 0.0,
        field: Any = 0,
        labels: Any = 1,
        layout: Literal["HWC", "CHW"] | None = None,
    ) -> "Sampler":
        """Blend pairs of neighbouring float rows, and turn their labels into float32 soft targets.

        A target's weights are the true shares of the two rows. A row with no partner, or only
        padding, stays as it is. The result is the same on any world size, unless a `map` is before.

        Parameters
        ----------
        classes
            How many there are. Each label must be an integer below this.
        alpha, cutmix
            The parameters of the Beta distributions of mixup and of CutMix, which swaps a box. 0
            turns one off. With both, each pair picks one evenly.
        smoothing
            The share of each target that is spread over all classes.
        field, labels
            The positions or keys of the rows and of their labels.
        layout
            Of the images, for CutMix. By default that which the `augment` before gave.

        >>> import numpy as np, fastsampler as fs
        >>> s = fs.Dataset(np.eye(2), [0, 1]).batch(2).mixup(classes=2, seed=0)
        >>> rows, targets = s.next_batch()
        >>> np.allclose(rows, targets)
        True
        """
        self._refuse_zip("mixup")
        self._refuse_tensors("mixup")
        augments = [each for each in self._pipeline.transforms if isinstance(each, Augment)]
        options = {"alpha": alpha, "cutmix": cutmix, "smoothing": smoothing}
        transform = Mixup(
            classes=classes,
            seed=seed,
            ordinal=self._pipeline.count_transforms(Mixup.kind),
            fields=(field, labels),
            layout=augments[-1].output_layout if augments and layout is None else layout,
            **options,
        )
        fields = {"field": field or None, "labels": None if labels == 1 else labels}
        arguments = checks.arguments_text(
            classes=classes, seed=seed, **options, **fields, layout=layout
        )
        return self._anew(self._with(transform), f"mixup({arguments})")

    def prefetch(self, depth: int | None = None, *, threads: int | None = None) -> "Sampler":
        """Work up to about `depth` batches ahead on up to `threads` threads, in order.

        Batches, errors and saved states are those of the plain loop. Threads start at the first
        batch and end with the loop; batches too cheap to hand over are made without them. A Stream
        is read by the loop's own thread, unless `threads` is given.
        """
        depth = None if depth is None else checks.integer("depth", depth, 1, MAX_DEPTH)
        threads = None if threads is None else checks.integer("threads", threads, 1, MAX_THREADS)
        prefetch = Prefetch(depth, threads, len(self._pipeline.transforms))
        text = f"{self}.prefetch({checks.arguments_text(depth, threads=threads)})"
        return Sampler(self._pipeline._replace(prefetch=prefetch), text, self._tracker)

    def to_torch(self, device: Any = None) -> "Sampler":
        """Give tensors: without a copy on the CPU, and through pinned memory to a CUDA device.

        Strings pass through as lists. A Ragged becomes a list of tensors, and a SciPy matrix a
        sparse CSR tensor. Any other field that cannot be a tensor is an error.
        """
        from fastsampler._transforms.tensors import tensor_transforms

        text = f"{self}.to_torch({'' if device is None else repr(str(device))})"
        return Sampler(self._with(*tensor_transforms(device)), text, self._tracker)

    def as_batch_sampler(self) -> BatchSampler:
        """Lists of row indices, for `DataLoader(dataset, batch_sampler=...)`.

        >>> from fastsampler import Dataset
        >>> list(Dataset.range(5)[1:].batch(3).as_batch_sampler())
        [[1, 2, 3], [4]]
        """
        pipeline = index_pipeline(self._pipeline, "as_batch_sampler", carries_mask=False)
        return batch_sampler(pipeline, f"{self}.as_batch_sampler()", self._tracker)

    def to_dataloader(self, dataset: Any, *, seed: int, **options: Any) -> "SeededLoader":
        """Batches of a torch dataset, made by a DataLoader at the indices that this sampler gives.

        The items are the same on any workers, ranks and restarts, and the position follows the
        batch that was handed out. Under remainder="pad" it gives (batch, valid).

        Parameters
        ----------
        dataset
            Anything with `dataset[i]`, for the rows of `Dataset.range(len(dataset))`.
        seed
            For the global generators of torch, NumPy and `random`, which are seeded for each item
            by its epoch and place, and for `collate_fn` by the step. Those of the training
            process are left as they were.
        **options
            For torch's DataLoader: `num_workers`, `persistent_workers`, `collate_fn`,
            `pin_memory` and so on, but none that sets the order or the batch size.
        """
        from fastsampler._frameworks.dataloader import SeededLoader

        pipeline = index_pipeline(self._pipeline, "to_dataloader", carries_mask=True)
        text = f"{self}.to_dataloader({type(dataset).__name__}, seed={seed})"
        return SeededLoader(pipeline, text, self._tracker, dataset, seed, options)

    def to_keras(self) -> "KerasDataset":
        """A `keras.utils.PyDataset` for `fit`, `evaluate` and `predict`. It needs a `len`.

        It starts at the top of the sampler's epoch, and each of Keras's epochs moves that on.
        """
        from fastsampler._frameworks.keras_dataset import KerasDataset

        return KerasDataset(self._pipeline, self._tracker, self.epoch(self.position.epoch))

    def _refuse_zip(self, action: str) -> None:
        if self._pipeline.members is not None:
            raise ValueError(
                f"{action} needs batches of one set of rows, got the zip {self}. "
                "Call it on the members."
            )

    def _refuse_tensors(self, action: str) -> None:
        if any(transform.kind == "to_torch" for transform in self._pipeline.transforms):
            raise ValueError(f"{action} must come before to_torch, got it after {self}")

    def _with(self, *transforms: Transform) -> Pipeline:
        pipeline = self._pipeline._replace(transforms=(*self._pipeline.transforms, *transforms))
        pipeline.specs()  # what the transform cannot take is refused now, if that can be told
        return pipeline

    def _regrouped(self, epochs: Epochs, call: str) -> "Sampler":
        if self._compiled.endless and epochs.steps is None:
            return self._anew(self._pipeline, call)
        if self._compiled.steps == 0 and epochs.repeats is None:
            raise ValueError(f"{call} needs at least 1 batch an epoch, got 0 rows in {self}")
        return self._anew(self._pipeline._replace(epochs=(*self._pipeline.epochs, epochs)), call)

    def _anew(self, pipeline: Pipeline, call: str) -> "Sampler":
        if self._tracker.placed:
            raise ValueError(
                f".{call} makes a new pipeline at (0, 0), losing the position that was set. "
                "Build the whole pipeline first, then call load_state_dict or set_epoch."
            )
        return Sampler(pipeline, f"{self}.{call}")
