"""The windows of strida.dask, beside those of the whole array."""

import dask
import dask.array as da
import numpy as np
import pytest

import strida
import strida.dask as sd
from support import random_array

X = random_array((23, 6), np.float32)
X[5:9, 1] = X[14, 2] = np.nan


@pytest.fixture(autouse=True)
def in_this_thread():
    with dask.config.set(scheduler="sync"):
        yield


@pytest.mark.parametrize("chunks", [(23, 2), (5, 6), (1, 4), ((0, 9, 1, 0, 11, 2), (5, 0, 1))])
@pytest.mark.parametrize("window", [1, 2, 5, 12, 23, 100])
def test_any_chunks(chunks, window):
    for center in (False, True):
        options = {"axis": -2, "center": center, "min_count": 1}
        for name, third in [("moving", "std"), ("moving", "count"), ("moving_quantile", 0.3)]:
            expected = getattr(strida, name)(X, window, third, **options)
            lazy = getattr(sd, name)(da.from_array(X, chunks), window, third, **options)
            assert (lazy.shape, lazy.dtype) == (expected.shape, expected.dtype)
            found = lazy.compute()
            assert (found.shape, found.dtype) == (expected.shape, expected.dtype)
            np.testing.assert_allclose(found, expected, 1e-6)


def test_a_chunk_reads_only_its_neighbours():
    read = []

    def noted(block, block_id):
        read.append(block_id[0])
        return block

    x = da.map_blocks(noted, da.from_array(X, (4, 6)), meta=X[:0, :0])
    trailing, centred = (sd.moving(x, 4, axis=0, center=center) for center in (False, True))
    assert read == [] and trailing.chunks == centred.chunks == x.chunks
    trailing.blocks[3].compute()
    # The oldest Dask that strida supports reads both neighbours, whatever the depth.
    assert sorted(read) == ([2, 3, 4] if dask.__version__.startswith("2024.10") else [2, 3])
    read.clear()
    centred.blocks[3].compute()
    assert sorted(read) == [2, 3, 4]


def test_joined_chunks_keep_to_the_limit():
    with dask.config.set({"array.chunk-size": "64kB"}):
        result = sd.moving(da.ones((1000, 1000), chunks=(8, 1000)), 201, axis=0)
    assert 200 <= result.chunksize[0] < 400 and np.prod(result.chunksize) * 8 <= 64_000


def test_unknown_sizes():
    x = da.from_array(X, (5, 6))
    some = x[da.ones(23, dtype=bool, chunks=5)]
    np.testing.assert_array_equal(sd.moving(some, 3, "max").compute(), strida.moving(X, 3, "max"))
    with pytest.raises(ValueError, match="compute_chunk_sizes"):
        sd.moving(some, 3, axis=0)


def test_errors():
    x = da.from_array(X, 5)
    with pytest.raises(ValueError, match="moving: min_count"):
        sd.moving(x, 3, min_count=4)
    with pytest.raises(TypeError, match="moving_quantile: out"):
        sd.moving_quantile(x, 3, 0.5, out=X)
    with pytest.raises((TypeError, ValueError), match="mask"):
        sd.moving(da.ma.masked_invalid(x), 3, axis=0).compute()
