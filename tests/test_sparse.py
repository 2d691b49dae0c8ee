import pickle

import numpy as np
import pytest
import scipy.sparse as sp
from helpers import assert_same

import fastsampler as fs


def matrix(kind=sp.csr_array, rows=300, dtype=np.float32, seed=0):
    rng = np.random.default_rng(seed)
    dense = rng.integers(1, 99, (rows, 700)) * (
        rng.random((rows, 700)) < rng.random((rows, 1)) - 0.2
    )
    return kind(dense.astype(dtype))


def assert_rows(batches, dense):
    for batch, rows in batches:
        batch.check_format()
        assert_same(batch.toarray(), dense[rows])


@pytest.mark.parametrize("kind", [sp.csr_array, sp.csr_matrix, sp.coo_array, sp.csc_matrix])
@pytest.mark.parametrize("dtype", [bool, np.int8, np.float64, np.complex64])
def test_batches_are_valid_matrices_of_the_right_rows(kind, dtype):
    x = matrix(kind, dtype=dtype)
    sampler = fs.Dataset(x).with_index().shuffle(seed=0).batch(32)
    assert_rows(pickle.loads(pickle.dumps(sampler)), x.toarray())
    batch, rows = sampler.next_batch()
    assert type(batch) is type(x.tocsr())
    assert_same(
        (batch @ batch.T)[:5].toarray(), (x.tocsr()[rows] @ x.tocsr()[rows].T)[:5].toarray()
    )


def test_joined_matrices_with_any_indices_are_gathered_on_native_threads():
    parts = [matrix(rows=2000, seed=seed) for seed in range(3)]
    parts[1].indices, parts[1].indptr = parts[1].indices.astype(int), parts[1].indptr.astype(int)
    parts[2].data = np.repeat(parts[2].data, 2)[::2]
    data = fs.concat([fs.Dataset(part) for part in parts]).with_index().shuffle(seed=0)
    assert_rows(list(data.batch(128).prefetch()), sp.vstack(parts).toarray())


def test_later_changes_to_a_matrix_show():
    x = matrix()
    sampler = fs.Dataset(x).with_index().batch(50)
    list(sampler)
    x.data[::2] = 0
    x.eliminate_zeros()
    assert_rows(sampler, x.toarray())
    x.indptr[7] = 2**30
    with pytest.raises(ValueError, match="offsets must"):
        list(sampler)


def test_unsorted_and_repeated_columns_stay_as_they_are():
    x = sp.csr_array(([1.0, 2, 3], [2, 0, 2], [0, 3, 3]), (2, 3))
    batch = fs.Dataset(x).batch(2).next_batch()
    assert (batch.indices.tolist(), batch.has_canonical_format) == ([2, 0, 2], False)
