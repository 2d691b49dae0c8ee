"""Refusing the batches, and the generators of them, that Keras would misread."""

from fastsampler._base.callers import frames_in
from fastsampler._engine.pipeline import Pipeline
from fastsampler._sources.source import Source
from fastsampler._transforms.transform import Transform


def check_fields(pipeline: Pipeline, is_tuple: bool) -> None:
    """Keras takes a tuple for (inputs, targets, weights), whatever its fields really are."""
    if not is_tuple or any(transform.reshapes for transform in pipeline.transforms):
        return
    makers: tuple[Source | Transform, ...] = *pipeline.sources().leaves, *pipeline.transforms
    if added := [name for maker in makers for name in maker.added]:
        raise ValueError(
            f"Keras would take the field {added[0]!r} for targets or weights. Leave out "
            'with_index() and remainder="pad", pass mask=False to pad_sequences, or say what the '
            "fields are with `map`."
        )


def check_generator(pipeline: Pipeline) -> None:
    """At the top of a loop that Keras may be reading through a generator of the user's."""
    generator = None
    for module, frame in frames_in("keras"):
        if generator is None and module.endswith("generator_data_adapter"):
            generator = frame.f_locals.get("generator")
            check_fields(pipeline, isinstance(pipeline.sources().structure, tuple))
        elif generator is not None and frame.f_locals.get("validation_data") is generator:
            raise RuntimeError(
                "Keras replays the first two batches of a generator at every validation, so its "
                "figures would be wrong. Pass validation_data=sampler.to_keras()."
            )
