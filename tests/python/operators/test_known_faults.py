"""Inputs that well-known libraries have got wrong."""

import numpy as np
import pytest

import strida
from support import FLOATS, assert_same_bits, bfloat16, torch

each_float = pytest.mark.parametrize("dtype", FLOATS, ids=str)


def top_indices(backend, x, k, **options):
    return backend.get(strida.topk(backend.put(x), k, **options).indices).tolist()


@pytest.mark.parametrize("rows", [1, 33, 64])
def test_clustered_scores(backend, rows):
    row = (1 + 7919 * np.arange(32768) % 32768 / 2**23).astype(np.float32)
    expected = np.argsort(-row)[:2048].tolist()
    assert (expected[:3], expected[-1]) == ([12273, 24546, 4051], 2048)
    assert top_indices(backend, np.tile(row, (rows, 1)), 2048) == [expected] * rows


@each_float
def test_nan_rows_infinities_and_ties(backend, dtype):
    assert top_indices(backend, np.full(128, np.nan, dtype), 8) == list(range(8))
    assert top_indices(backend, np.array([-np.inf, -np.inf, 2, -np.inf], dtype), 3) == [2, 0, 1]
    assert top_indices(backend, np.array([4, 9, 4, 9, 4], dtype), 3) == [1, 3, 0]


def test_no_cap_on_k(backend):
    x = backend.put(99999 - np.arange(100000))
    assert_same_bits(backend.get(strida.topk(x, 40000, largest=False).values), np.arange(40000))


@each_float
def test_bad_row_lengths(backend, dtype):
    lengths = backend.put(np.array([-1, 0, 2, 99]))
    actual = top_indices(backend, np.array([[5, 7, 6, 9]] * 4, dtype), 3, lengths=lengths)
    assert actual == [[-1, -1, -1], [-1, -1, -1], [1, 0, -1], [3, 1, 2]]


def test_no_drift_along_an_outer_axis(backend):
    x = backend.put(np.full((20_000_000, 2), 0.1, np.float32))
    np.testing.assert_allclose(backend.get(strida.sum(x, 0)), 2_000_000, rtol=1e-5)


def test_wide_accumulators(backend):
    assert backend.get(strida.mean(backend.put(np.full(4096, 32, np.float16)))) == 32
    assert backend.get(strida.mean(backend.put(np.ones(256, np.int8)))) == 1


@each_float
def test_max_starts_from_no_finite_value(backend, dtype):
    x = backend.put(np.full(5, -np.inf, dtype))
    assert (backend.get(strida.max(x)), backend.get(strida.argmax(x))) == (-np.inf, 0)


def test_offsets_past_32_bits(device):
    # Untouched pages from calloc all map to one page of zeros, so this needs little memory.
    x = torch.from_numpy(np.zeros(2**32 + 3, np.uint8)).to(device)
    x[-1] = 1
    assert strida.argmax(x) == strida.topk(x, 1).indices == 4_294_967_298


def test_a_sum_depends_on_neither_batch_nor_threads(backend, threads):
    rows = np.random.default_rng(0).standard_normal((64, 100_003), np.float32)
    expected = np.stack([strida.sum(row) for row in rows])
    np.testing.assert_allclose(expected, rows.sum(1, np.float64), atol=1e-3)
    for count in (1, 2, 7):
        threads(count)
        assert_same_bits(backend.get(strida.sum(backend.put(rows), 1)), expected)


def test_duplicates(backend):
    x = backend.put(np.zeros((2, 3)))
    strida.mesh_set(x, {0: [1, 1], 1: [2, 0, 2]}, [[1, 2, 3], [4, 5, 6]])
    assert backend.get(x).tolist() == [[0, 0, 0], [5, 0, 6]]
    total = strida.mesh_add(backend.put(np.zeros(1, bfloat16)), {0: [0] * 512}, 1)
    assert backend.get(total) == 512


@pytest.mark.parametrize("update", [strida.mesh_set, strida.mesh_add])
def test_nothing_is_written_before_the_error(backend, update):
    x = backend.put(np.zeros(4))
    with pytest.raises(IndexError, match="9"):
        backend.get(update(x, {0: [0, 1, 9]}, 1))
    assert not backend.get(x).any()


@pytest.mark.parametrize(("mode", "expected"), [("raise", [7, 20, 8]), ("skip", [7, 20, 30])])
def test_padding_does_not_wrap(backend, mode, expected):
    x = strida.mesh_set(backend.put(np.array([10, 20, 30])), {0: [0, -1]}, [7, 8], mode=mode)
    assert backend.get(x).tolist() == expected


def test_batched_mesh(backend):
    x = backend.put(np.arange(24).reshape(2, 3, 4))
    taken = strida.mesh_take(x, {1: [[0, 2], [0, 2]], 2: [[0, 1, 2], [1, 2, 3]]}, batched=True)
    assert backend.get(taken).tolist() == [[[0, 1, 2], [8, 9, 10]], [[13, 14, 15], [21, 22, 23]]]


def test_scaling_makes_an_infinity(backend):
    x = backend.put(np.array([40000], np.float16))
    assert backend.get(strida.check_non_finite([x], scale=2)) == 1


def test_empty_tensors_in_a_list(backend):
    tensors = [backend.put(np.array(x, np.float32)) for x in ([3, 4], [], [], [12], [])]
    assert backend.get(strida.global_norm(tensors)) == 13


def test_order_is_logical(backend):
    x = np.array([[1, 2], [3, 4]])
    tensors = [backend.put(x), backend.put(np.asfortranarray(x))]
    assert backend.get(strida.flatten(tensors, order="C")).tolist() == [1, 2, 3, 4] * 2
    assert backend.get(strida.flatten(tensors, order="F")).tolist() == [1, 3, 2, 4] * 2


def test_a_reversed_view():
    values, indices = strida.topk(np.arange(5)[::-1], 2)
    assert (values.tolist(), indices.tolist()) == ([4, 3], [0, 1])
