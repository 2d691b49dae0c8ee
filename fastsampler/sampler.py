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
    """The batches that a training loop goes over. `Dataset.batch` and `Stream.batch` make one.

    Each loop over it is one epoch, and `len` is the number of batches in that. The batch at a given
    epoch and step depends only on the pipeline (the chain of calls that made the sampler) and its
    seeds.

    A sampler remembers its position. `prefetch`, `as_batch_sampler` and the `to_` methods return an
    object that shares it. The other chained methods return a new sampler at epoch 0, so build the
    pipeline once, outside the loop over epochs.

    >>> import fastsampler as fs
    >>> sampler = fs.Dataset.range(5).shuffle(seed=1).batch(3)
    >>> for epoch in range(2):
    ...     print([batch.tolist() for batch in sampler])
    [[0, 4, 1], [3, 2]]
    [[3, 1, 2], [0, 4]]
    """

    batch_sampler = None  # Lightning reads this from any loader that has `sampler`
    _last_view: Epoch | None = None

    def next_batch(self) -> Any:
        """The next batch, going on into the next epoch when this one ends.

        >>> import fastsampler as fs
        >>> sampler = fs.Dataset.range(3).batch(2)
        >>> [sampler.next_batch().tolist() for _ in range(3)], sampler.position
        ([[0, 1], [2], [0, 1]], Position(epoch=1, step=1))
        """
        return self._runner.next_batch()

    def epoch(self, epoch: int) -> Epoch:
        """The batches of the given `epoch`, to read any number of times without moving the sampler.

        If the sampler has a `len`, the result can be indexed, so this is the way to look at a batch
        before training.

        >>> import fastsampler as fs
        >>> sampler = fs.Dataset.range(5).batch(2)
        >>> sampler.epoch(0)[1], sampler.position
        (array([2, 3]), Position(epoch=0, step=0))
        """
        view = self._last_view  # s.epoch(k)[i] in a loop should cost no more than the batch
        if view is None or epoch is not view.number:
            number = checks.integer("epoch", epoch, 0)
            view = self._last_view = Epoch(self._compiled, number, view)
        return view

    def steps_per_epoch(self, steps: int) -> Sampler:
        """Make every epoch `steps` batches long. Each goes on in the data where the last stopped.

        It also gives a `len` to a sampler that is endless or reads a Stream.

        >>> import fastsampler as fs
        >>> sampler = fs.Dataset.range(3).batch(1).steps_per_epoch(2)
        >>> [[int(batch[0]) for batch in sampler] for epoch in range(3)]
        [[0, 1], [2, 0], [1, 2]]
        """
        steps = checks.integer("steps", steps, 1)
        return self._regrouped(Epochs(steps=steps), f"steps_per_epoch({steps})")

    def repeat(self, count: int | None = None) -> Sampler:
        """Join `count` epochs into one loop. The batches themselves stay the same.

        With no `count`, the loop is endless: epoch k runs through all the epochs from k on.

        >>> import fastsampler as fs
        >>> [b.tolist() for b in fs.Dataset.range(5).batch(3).repeat(2)]
        [[0, 1, 2], [3, 4], [0, 1, 2], [3, 4]]
        """
        if count is not None and (count := checks.integer("count", count, 1)) == 1:
            return self
        return self._regrouped(Epochs(repeats=count), f"repeat({count or ''})")

    def distribute(self, rank: int | None = None, world_size: int | None = None) -> Sampler:
        """Give this process only its own slice of every batch, for distributed training.

        The size given to `batch` is that of the global batch, so do not divide it. All processes
        take the same number of steps, and their slices, joined in rank order, are the batch that a
        single process would get. It may stand anywhere in the chain after `batch`.

        With no arguments it finds the processes at first use: from `torch.distributed`, then JAX,
        then the environment variables RANK and WORLD_SIZE. If it finds none, it gives whole
        batches.

        Parameters
        ----------
        rank
            The number of this process, from 0.
        world_size
            How many processes there are.

        Examples
        --------
        >>> import fastsampler as fs
        >>> [b.tolist() for b in fs.Dataset.range(8).batch(4).distribute(1, 2)]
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

    def map(self, fn: Callable[..., Any]) -> Sampler:
        """Replace each batch with `fn(batch)`. The fields of a tuple become separate arguments.

        With `distribute`, `fn` sees only this process's slice. Before `prefetch` it runs on several
        threads at once, so it should keep no state.

        >>> import fastsampler as fs
        >>> fs.Dataset([1, 2], [10, 20]).batch(2).map(lambda x, y: x + y).next_batch()
        array([11, 22])
        """
        return self._anew(self._with(Map(fn)), f"map({checks.name_of(fn)})")

    def random_map(self, fn: Callable[..., Any], *, seed: int) -> Sampler:
        """Replace each batch with a random function of it, in a way that resumes exactly.

        The draws depend on the seed, the epoch, the step and the process's rank. For draws that do
        not change with the number of processes, use `map_rows`.

        Parameters
        ----------
        fn
            Called with the batch, or the fields of a tuple, and a NumPy Generator as `rng=`.
        seed
            The same seed gives the same draws, with one version of NumPy.

        Examples
        --------
        >>> import fastsampler as fs
        >>> noisy = fs.Dataset([1.0, 2.0]).batch(2).random_map(lambda x, rng: rng.normal(x), seed=0)
        >>> noisy.epoch(0)[0].tolist() == noisy.next_batch().tolist()
        True
        """
        from fastsampler._transforms.random_map import RandomMap

        transform = RandomMap(fn, seed, self._pipeline.count_transforms(RandomMap.kind))
        return self._anew(self._with(transform), f"random_map({checks.name_of(fn)}, seed={seed})")

    def map_rows(
        self, fn: Callable[..., Any], *, seed: int | None = None, ragged: Sequence[Any] = ()
    ) -> Sampler:
        """Call a function on each row of a batch, and stack the results into a new batch.

        Parameters
        ----------
        fn
            Called with a row, or the fields of a tuple. All its results must have the same
            structure, dtypes and shapes.
        seed
            If given, `fn` also gets a NumPy Generator as `rng=`. Its draws depend on the seed, the
            epoch and where the row comes in it, and not on the number of processes.
        ragged
            The positions or keys of the results whose shape may vary. Their batches are `Ragged`.

        Examples
        --------
        >>> import fastsampler as fs
        >>> fs.Dataset(["a", "bcd"]).batch(2).map_rows(len).next_batch()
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
    ) -> Sampler:
        """Pad sequences of different lengths into arrays, and add a mask of the real values.

        Each ragged field becomes as wide as its longest row in the batch. With `distribute`, that
        is the global batch, so all processes get one width.

        Parameters
        ----------
        fill
            The value to pad with. With several ragged fields, a dict that has one for each, by
            position or key. A field named "attention_mask" is always padded with 0.
        multiple
            Round the width up to a multiple of this. The `max_tokens` of `batch_by_length` counts
            the rounded width.
        length
            One width for all batches. A longer row is an error.
        side
            Where the padding goes: "right", or "left" as for generation.
        dtype
            The dtype of the result, or a dict of dtypes by field. By default fields keep theirs. A
            value that it cannot hold is an error; floats may be rounded, but not overflow.
        mask
            Whether to add the boolean mask, which is that of the first ragged field. It comes last
            in a tuple, or as "attention_mask" in a dict that has none.

        Examples
        --------
        >>> import fastsampler as fs
        >>> tokens, mask = fs.Dataset([[5, 6, 2], [7, 2]]).batch(2).pad_sequences(0).next_batch()
        >>> tokens.tolist(), mask.tolist()
        ([[5, 6, 2], [7, 2, 0]], [[True, True, True], [True, True, False]])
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
    ) -> Sampler:
        """Crop, flip, recolour or normalise the images of each batch, in native code.

        uint8 pixels are read as x / 255, uint16 as x / 65535, and floats as they are. Every image
        gets its own random draws, which are the same on any number of threads or processes.

        Parameters
        ----------
        *ops
            Operations from `fastsampler.image`, applied in this order. If the images differ in
            size, the ops must bring them all to one.
        seed
            Required if any op is random.
        layout
            The order of the axes: "HWC" (the default) or "CHW", or "HWC->CHW" or "CHW->HWC" to
            change it.
        dtype
            That of the result: uint8, uint16, float16, float32 or float64. By default float32 after
            `Normalize` or `Standardize`, and otherwise the input's.
        field
            The position or key of the images, or a tuple of them for a nested field. By default the
            first array.
        masks
            Fields, such as segmentation masks, to crop, flip and rotate along with the images. A
            list pads them with 0, and a dict gives the padding value of each.

        Examples
        --------
        >>> import numpy as np, fastsampler as fs
        >>> batches = fs.Dataset(np.zeros((8, 32, 32, 3), np.uint8)).batch(4)
        >>> batches.augment(fs.image.RandomCrop(24), seed=0, layout="HWC->CHW").next_batch().shape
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
    ) -> Sampler:
        """Apply mixup or CutMix to pairs of float rows, and turn labels into float32 soft targets.

        Neighbours in a batch are paired, so shuffle first. A target's weights are the true
        proportions of the two rows. A row with no partner, or whose partner is padding, stays as it
        is. The result is the same on any number of processes, unless a `map` comes before it.

        Parameters
        ----------
        classes
            The number of classes. Each label must be an integer below it.
        seed
            The same seed always gives the same draws.
        alpha, cutmix
            The parameters of the Beta distributions of mixup, which blends two rows, and of CutMix,
            which swaps a box. 0 turns one off. With both, each pair picks one with equal chance.
        smoothing
            Label smoothing: the part of each target that is spread over all classes.
        field, labels
            The positions or keys of the rows to mix and of their labels.
        layout
            "HWC" or "CHW", for CutMix. By default the one that the preceding `augment` gave.

        Examples
        --------
        >>> import numpy as np, fastsampler as fs
        >>> sampler = fs.Dataset(np.eye(2), [0, 1]).batch(2).mixup(classes=2, seed=0)
        >>> rows, targets = sampler.next_batch()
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

    def prefetch(self, depth: int | None = None, *, threads: int | None = None) -> Sampler:
        """Prepare batches on background threads while the loop trains.

        It covers everything written before it. The batches, their order, errors and saved states
        are those that you get without it. Threads start at the first batch and end with the loop,
        and batches too cheap to gain from threads are made without them.

        Parameters
        ----------
        depth
            About how many batches to prepare ahead. By default two for each thread and two more, or
            fewer where those would take over 64 MB.
        threads
            The most threads to use. By default up to 4, but 1 for h5py and objects of your own,
            which may not be thread-safe. A Stream is read in the background only if this is given.

        Examples
        --------
        >>> import fastsampler as fs
        >>> [b.tolist() for b in fs.Dataset.range(5).batch(2).prefetch()]
        [[0, 1], [2, 3], [4]]
        """
        depth = None if depth is None else checks.integer("depth", depth, 1, MAX_DEPTH)
        threads = None if threads is None else checks.integer("threads", threads, 1, MAX_THREADS)
        prefetch = Prefetch(depth, threads, len(self._pipeline.transforms))
        text = f"{self}.prefetch({checks.arguments_text(depth, threads=threads)})"
        return Sampler(self._pipeline._replace(prefetch=prefetch), text, self._tracker)

    def to_torch(self, device: Any = None) -> Sampler:
        """Give batches as torch tensors, on `device` if one is named.

        On the CPU nothing is copied. For a CUDA device the data goes through pinned memory, and
        `prefetch` makes the pinned copies ahead. Strings become lists, a Ragged becomes a list of
        tensors, and a SciPy matrix becomes a sparse CSR tensor. Any other field that cannot be a
        tensor is an error.

        >>> import fastsampler as fs
        >>> fs.Dataset.range(4).batch(2).to_torch().next_batch()  # doctest: +SKIP
        tensor([0, 1])
        """
        from fastsampler._transforms.tensors import tensor_transforms

        text = f"{self}.to_torch({'' if device is None else repr(str(device))})"
        return Sampler(self._with(*tensor_transforms(device)), text, self._tracker)

    def as_batch_sampler(self) -> BatchSampler:
        """Give lists of row indices, for `DataLoader(dataset, batch_sampler=...)`.

        Use it where a library insists on a real DataLoader; otherwise `to_dataloader` does more. It
        refuses whatever indices cannot express: `remainder="pad"`, transforms such as `map`, packed
        rows, mixes, zips and Streams.

        >>> import fastsampler as fs
        >>> list(fs.Dataset.range(5)[1:].batch(3).as_batch_sampler())
        [[1, 2, 3], [4]]
        """
        pipeline = index_pipeline(self._pipeline, "as_batch_sampler", carries_mask=False)
        return batch_sampler(pipeline, f"{self}.as_batch_sampler()", self._tracker)

    def to_dataloader(self, dataset: Any, *, seed: int, **options: Any) -> "SeededLoader":
        """Load a torch dataset in this sampler's order, with torch's DataLoader doing the work.

        The items, random transforms included, are the same on any number of workers or processes
        and after a restart. The result has a Sampler's loops, `len`, `set_epoch` and states. With
        `remainder="pad"` it gives (batch, valid). It refuses transforms such as `map`, packed rows,
        mixes, zips and Streams.

        Parameters
        ----------
        dataset
            Anything with `dataset[i]`. Start the sampler from `Dataset.range(len(dataset))`.
        seed
            For the global generators of torch, NumPy and `random`. They are seeded anew for each
            item and each call of `collate_fn`. Those of the training process are left as they were.
        **options
            For torch's DataLoader: `num_workers`, `persistent_workers`, `collate_fn`, `pin_memory`
            and so on, but none that sets the order or the batch size.

        Examples
        --------
        >>> import fastsampler as fs
        >>> dataset = [10, 11, 12]
        >>> order = fs.Dataset.range(len(dataset)).batch(2)
        >>> list(order.to_dataloader(dataset, seed=0))  # doctest: +SKIP
        [tensor([10, 11]), tensor([12])]
        """
        from fastsampler._frameworks.dataloader import SeededLoader

        pipeline = index_pipeline(self._pipeline, "to_dataloader", carries_mask=True)
        text = f"{self}.to_dataloader({type(dataset).__name__}, seed={seed})"
        return SeededLoader(pipeline, text, self._tracker, dataset, seed, options)

    def to_keras(self) -> "KerasDataset":
        """Give a `keras.utils.PyDataset` to pass to a model's `fit`, `evaluate` or `predict`.

        It begins at the start of the sampler's current epoch, and each of Keras's epochs is the
        sampler's next. The sampler needs a `len`. Tuples with an added field, such as an index or a
        mask, are refused, since Keras would take that for targets or sample weights.

        >>> import numpy as np, fastsampler as fs
        >>> sampler = fs.Dataset(np.ones((10, 3)), np.ones(10)).shuffle(seed=0).batch(4)
        >>> len(sampler.to_keras())  # doctest: +SKIP
        3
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

    def _regrouped(self, epochs: Epochs, call: str) -> Sampler:
        if self._compiled.endless and epochs.steps is None:
            return self._anew(self._pipeline, call)
        if self._compiled.steps == 0 and epochs.repeats is None:
            raise ValueError(f"{call} needs at least 1 batch an epoch, got 0 rows in {self}")
        return self._anew(self._pipeline._replace(epochs=(*self._pipeline.epochs, epochs)), call)

    def _anew(self, pipeline: Pipeline, call: str) -> Sampler:
        if self._tracker.placed:
            raise ValueError(
                f".{call} makes a new pipeline at (0, 0), losing the position that was set. "
                "Build the whole pipeline first, then call load_state_dict or set_epoch."
            )
        return Sampler(pipeline, f"{self}.{call}")
