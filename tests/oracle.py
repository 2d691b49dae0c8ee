"""The orders and batches as docs/architecture.md states them, in slow and obvious Python.

An order here is a function from (epoch, mix path) to an iterator of rows.
"""

import hashlib
import itertools

import numpy as np

MASK = 2**64 - 1
GOLDEN = 0x9E3779B97F4A7C15


def bits(key, counter):
    z = (key + (counter + 1) * GOLDEN) & MASK
    z = (z ^ z >> 30) * 0xBF58476D1CE4E5B9 & MASK
    z = (z ^ z >> 27) * 0x94D049BB133111EB & MASK
    return z ^ z >> 31


def fold(key, value):
    return bits(bits(key ^ MASK, 0), value)


def below(key, counter, bound):
    while bits(key, counter) * bound & MASK < 2**64 % bound:
        key = fold(key, counter)
    return bits(key, counter) * bound >> 64


def uniform(key, counter):
    return (bits(key, counter) >> 11) / 2**53


def stage_key(seed, kind, ordinal=0, path=()):
    text = " ".join([kind] + [format(number, "x") for number in (seed, ordinal, *path)])
    return int.from_bytes(hashlib.blake2b(text.encode(), digest_size=8).digest(), "little")


def fisher_yates(n, key):
    rows = list(range(n))
    for i in range(n):
        j = i + below(key, i, n - i)
        rows[i], rows[j] = rows[j], rows[i]
    return rows


def feistel(place, n, key):
    width, first, second = (16, 0x9E37, 0xA54F) if n <= 2**30 else (32, 0x9E3779B1, 0xA54FF53B)
    low_radix = 2 ** ((n - 1).bit_length() // 2)
    radices = (-(-n // low_radix), low_radix)
    while True:
        digits = list(divmod(place, low_radix))
        for r in range(12):
            word, side = bits(key, r), r % 2
            mixed = (digits[1 - side] ^ word) * first % 2**width
            mixed = ((mixed ^ mixed >> width // 2) + (word >> 32)) * second % 2**width
            digits[side] = (digits[side] + (mixed * radices[side] >> width)) % radices[side]
        place = digits[0] * low_radix + digits[1]
        if place < n:
            return place


def buffer_shuffle(rows, size, choose):
    """Fill, swap, drain. `choose(place, fill)` picks the slot."""
    rows = iter(rows)
    buffer, places = list(itertools.islice(rows, size)), itertools.count()
    for row in rows:
        slot = choose(next(places), len(buffer))
        yield buffer[slot]
        buffer[slot] = row
    while buffer:
        slot = choose(next(places), len(buffer))
        yield buffer[slot]
        buffer[slot] = buffer[-1]
        buffer.pop()


def in_order(rows):
    return lambda epoch, path: iter(rows)


def shuffled(rows, seed, reshuffle=True):
    def order(epoch, path):
        key = fold(stage_key(seed, "shuffle", 0, path), epoch * reshuffle)
        return (rows[i] for i in fisher_yates(len(rows), key))

    return order


def buffered(inner, size, seed, ordinal=0, reshuffle=True):
    def order(epoch, path):
        key = fold(stage_key(seed, "buffer", ordinal, path), epoch * reshuffle)
        return buffer_shuffle(inner(epoch, path), size, lambda p, fill: below(key, p, fill))

    return order


def passes(epoch, count):
    if count is None:
        return ((epoch * GOLDEN + i) & MASK for i in itertools.count())
    return range(epoch * count, (epoch + 1) * count)


def repeated(inner, count):
    return lambda epoch, path: (row for p in passes(epoch, count) for row in inner(p, path))


def evenly_mixed(inners, seed, stop):
    """Two sources of equal weight, for which an alias table is a coin."""

    def order(epoch, path):
        key = fold(stage_key(seed, "mix", 0, path), epoch)
        live = [inner(epoch, (*path, i)) for i, inner in enumerate(inners)]
        for attempt in itertools.count():
            source = live[bits(key, attempt) * len(live) >> 64]
            row = next(source, None)
            if row is not None:
                yield row
                continue
            live.remove(source)
            if stop == "first" or not live:
                return

    return order


def batches(rows, size, remainder, rank=0, world_size=1):
    """One rank's batches, as lists; under "pad", as (rows, valid)."""
    if remainder == "even":
        rows = list(rows)
        parts = np.array_split(rows, -(-len(rows) // size)) if rows else []
        whole = (part.tolist() for part in parts)
    else:
        rows = iter(rows)
        whole = iter(lambda: list(itertools.islice(rows, size)), [])
    for batch in whole:
        if remainder == "pad":
            share = -(-size // world_size)
            places = range(rank * share, (rank + 1) * share)
            yield [batch[p % len(batch)] for p in places], [p < len(batch) for p in places]
        elif remainder != "drop" or len(batch) == size:
            yield np.array_split(batch, world_size)[rank].tolist()
