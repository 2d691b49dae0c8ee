"""Padding, batching by length and packing, in slow and obvious Python. A sequence is a list."""

import itertools

import oracle


def padded(whole, fill, multiple=1, length=None, side="right"):
    """(values, mask) of a global batch."""
    width = length or -(-max(map(len, whole)) // multiple) * multiple

    def pad(row, value):
        rest = [value] * (width - len(row))
        return row + rest if side == "right" else rest + row

    return [pad(row, fill) for row in whole], [pad([True] * len(row), False) for row in whole]


def classes_by_length(lengths, capacity):
    """For each class, the sizes of its batches. `lengths` ascend."""
    classes, start = [], 0
    while rest := lengths[start:]:
        alike = [each for each in rest if each <= rest[0] + rest[0] // 50]
        wanted = max(2, len(alike) // capacity(alike[-1]))
        rows = max(n for n in range(1, len(rest) + 1) if n <= wanted * capacity(rest[n - 1]))
        count = -(-rows // capacity(rest[rows - 1]))
        classes.append([len(range(batch, rows, count)) for batch in range(count)])
        start += rows
    if len(classes) > 1 and len(classes[-1]) == 1:
        before, last, most = classes[-2], classes[-1], capacity(lengths[-1])
        while last[0] + 1 <= min(most, before[-1] - 1):
            before[-1], last[0] = before[-1] - 1, last[0] + 1
        if before[-1] <= most:
            last.insert(0, before.pop())
            if len(before) == 1 and before[0] <= most:
                last.insert(0, before.pop())
    return [sizes for sizes in classes if sizes]


def batches_by_length(lengths, epoch, seed=None, size=None, max_tokens=None, multiple=1):
    """The global batches, as lists of indices."""

    def capacity(longest):
        return size or max_tokens // (-(-max(longest, 1) // multiple) * multiple)

    slots = sorted(range(len(lengths)), key=lengths.__getitem__)
    key = seed is not None and oracle.stage_key(oracle.stage_key(seed, "shuffle"), "classes")
    batches, start = [], 0
    for sizes in classes_by_length(sorted(lengths), capacity):
        rows = slots[start : start + sum(sizes)]
        if key:
            class_key = oracle.fold(oracle.fold(key, epoch), start)
            rows = [rows[oracle.feistel(at, len(rows), class_key)] for at in range(len(rows))]
        remaining = iter(rows)
        batches += [list(itertools.islice(remaining, count)) for count in sizes]
        start += len(rows)
    if not key:
        return batches
    order = oracle.fisher_yates(len(batches), oracle.fold(oracle.stage_key(key, "batches"), epoch))
    return [batches[at] for at in order]


def best_fit(lengths, width):
    """The lengths in each row. Of rows that fit equally well, the last one touched is taken."""
    rows = []
    for length in sorted(lengths, reverse=True):
        fitting = [at for at, row in enumerate(rows) if sum(row) + length <= width]
        best = max(fitting, key=lambda at: (sum(rows[at]), at), default=None)
        rows.append([*([] if best is None else rows.pop(best)), length])
    return sorted(rows, key=lambda row: [(n, len(list(run))) for n, run in itertools.groupby(row)])[
        ::-1
    ]


def packed(sequences, width, fill, seed=None, deal=0):
    """Each packed row as (values, segment ids, position ids), before the rows are shuffled."""
    pieces = [each[at : at + width] for each in sequences for at in range(0, len(each), width)]
    rows, classes = [[piece] for piece in pieces if len(piece) == width], {}
    for piece in pieces:
        if len(piece) < width:
            classes.setdefault(len(piece), []).append(piece)
    layout = best_fit([n for n, alike in classes.items() for _ in alike], width)
    for length, alike in classes.items() if seed is not None else ():
        key = oracle.fold(oracle.fold(oracle.stage_key(seed, "deal"), deal % 2**20), length)
        alike[:] = [alike[oracle.feistel(at, len(alike), key)] for at in range(len(alike))]
    rows += [[classes[length].pop(0) for length in lengths] for lengths in layout]

    def fields(row):
        rest = width - sum(map(len, row))
        return (
            [value for piece in row for value in piece] + [fill] * rest,
            [number for number, piece in enumerate(row, 1) for _ in piece] + [0] * rest,
            [position for piece in row for position in range(len(piece))] + [0] * rest,
        )

    return list(map(fields, rows))


def packed_order(sequences, width, fill, seed=None, reshuffle=True):
    """An order, as `oracle` has them."""

    def order(epoch, path):
        rows = packed(sequences, width, fill, seed, epoch * reshuffle)
        return iter(rows) if seed is None else oracle.shuffled(rows, seed, reshuffle)(epoch, path)

    return order
