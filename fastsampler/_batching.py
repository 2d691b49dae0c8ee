"""How many steps an epoch has, and which set-ups would leave a batch empty."""

from typing import Literal, get_args

from fastsampler import _core
from fastsampler._orders import Order

Remainder = Literal["keep", "drop", "even", "pad"]
REMAINDERS: tuple[Remainder, ...] = get_args(Remainder)


def count_steps(order: Order, size: int, remainder: Remainder) -> int | None:
    if order.length is None:
        if remainder == "even":
            raise ValueError(
                'remainder must be "keep", "drop" or "pad" for rows with no len, got "even"'
            )
        return None
    if remainder != "drop":
        return -(-order.length // size)
    if order.length < size:
        raise _core.no_batch_left(order.length, size)
    return order.length // size


def check_shares(order: Order, size: int, remainder: Remainder, world_size: int) -> None:
    """Refuse a set-up in which some rank could get no row of a batch."""
    working = [r for r in REMAINDERS if r == "pad" or _smallest_batch(order, size, r) >= world_size]
    if world_size > 1 and remainder not in working and order.length != 0:
        rows = "an unknown number of" if order.length is None else order.length
        names = " or ".join(f'"{name}"' for name in working)
        raise ValueError(
            f'remainder="{remainder}" could leave one of {world_size} ranks an empty batch: '
            f"{rows} rows, global batch size {size}. Use {names}."
        )


def _smallest_batch(order: Order, size: int, remainder: Remainder) -> int:
    """0 where the remainder cannot be used at all."""
    length = order.length
    if not length:
        return size if remainder == "drop" or (remainder == "keep" and order.endless) else 0
    if remainder == "drop":
        return size if length >= size else 0
    return length // -(-length // size) if remainder == "even" else (length - 1) % size + 1
