"""topk with absent elements, and topk_update, beside a plain sort."""

import itertools
import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import strida
from support import FLOATS, REALS, arrays, assert_same_bits, packed, random_array, shapes


def worst(dtype, largest):
    if dtype in FLOATS:
        return -math.inf if largest else math.inf
    if dtype.kind == "b":
        return not largest
    return np.iinfo(dtype).min if largest else np.iinfo(dtype).max


def by_sorting(x, k, ids, largest):
    """The best k of each row and their ids. A negative id is absent."""
    values = np.full((*x.shape[:-1], k), worst(x.dtype, largest), x.dtype)
    chosen, ids = np.full(values.shape, -1), np.broadcast_to(ids, x.shape)
    sign = -1 if largest else 1
    for row in np.ndindex(x.shape[:-1]):
        numbers = (x[row].astype(float) if x.dtype in FLOATS else x[row]).tolist()
        keys = [(sign * (v != v), 0 if v != v else sign * v) for v in numbers]
        order = sorted(np.flatnonzero(ids[row] >= 0), key=lambda j: (keys[j], ids[row][j]))[:k]
        values[row][: len(order)], chosen[row][: len(order)] = x[row][order], ids[row][order]
    return values, chosen


def assert_best(backend, result, expected):
    (values, ids), is_filled = map(backend.get, result), expected[1] >= 0
    assert_same_bits(ids, expected[1])
    assert_same_bits(values[is_filled], expected[0][is_filled])
    empty = (each[~is_filled].astype(float) for each in (values, expected[0]))
    assert np.array_equal(*empty)


def some_mask(data, shape):
    """Bools that broadcast to the shape."""
    extents = [data.draw(st.sampled_from([n, n, 1])) for n in shape]
    extents = extents[data.draw(st.integers(0, len(shape))) :]
    return np.asarray(np.random.default_rng(0).random(extents) < data.draw(st.floats(0, 1)))


@given(st.data(), arrays(REALS, shapes(1), special=True), st.integers(0, 20), st.booleans())
def test_topk_leaves_absent_elements_out(backend, data, x, k, largest):
    axis = data.draw(st.integers(-x.ndim, x.ndim - 1))
    n, random, options = x.shape[axis], np.random.default_rng(1), {}
    present = np.ones(x.shape, bool)
    if data.draw(st.booleans()):
        options["where"] = some_mask(data, x.shape)
        present &= options["where"]
    if axis % x.ndim == x.ndim - 1 and data.draw(st.booleans()):
        allowed = random.random(x.shape) < 0.6
        options["bitmask"], present = packed(allowed), present & allowed
    if skipna := data.draw(st.booleans()):
        present &= x == x
    present = np.moveaxis(present, axis, -1)
    if data.draw(st.booleans()):
        options["lengths"] = np.asarray(random.integers(0, n + 1, present.shape[:-1]))
        present &= np.arange(n) < options["lengths"][..., None]

    options = {name: backend.put(value) for name, value in options.items()}
    result = strida.topk(backend.put(x), k, axis, largest=largest, skipna=skipna, **options)
    ids = np.where(present, np.arange(n), -1)
    expected = by_sorting(np.moveaxis(x, axis, -1), min(k, n), ids, largest)
    assert_best(backend, result, [np.moveaxis(part, -1, axis) for part in expected])


def test_a_present_worst_value_beats_an_absent_element():
    x, where = np.float32([9, -math.inf, 1, 9]), [False, True, True, False]
    assert strida.topk(x, 3, where=where).indices.tolist() == [2, 1, -1]
    assert strida.topk(x, 3, where=where, sorted=False).indices.tolist() == [1, 2, -1]


def test_a_bitmask_needs_the_last_axis():
    with pytest.raises(ValueError, match=r"^topk: bitmask: expected"):
        strida.topk(np.zeros((2, 2)), 1, 0, bitmask=np.ones((2, 1), np.int32))


@given(st.data(), arrays(REALS, shapes(1), special=True), st.integers(0, 20), st.booleans())
def test_updates_equal_one_selection_however_it_is_tiled(backend, data, x, k, largest):
    n, random = x.shape[-1], np.random.default_rng(2)
    where, skipna = np.broadcast_to(some_mask(data, x.shape), x.shape), data.draw(st.booleans())
    has_ids = data.draw(st.booleans())
    ids = random.permutation(n) - n // 4 if has_ids else np.arange(n) + 2**40
    edges = sorted([0, n, *data.draw(st.lists(st.integers(0, n), max_size=4))])
    best = [
        backend.put(random_array((*x.shape[:-1], k), x.dtype, special=True)),
        backend.put(-random.integers(1, 9, (*x.shape[:-1], k))),
    ]
    for start, stop in data.draw(st.permutations([*itertools.pairwise(edges)])):
        tile, mask, own = (backend.put(each[..., start:stop]) for each in (x, where, ids))
        naming = {"x_ids": own} if has_ids else {"first_id": 2**40 + start}
        result = strida.topk_update(
            *best, tile, largest=largest, where=mask, skipna=skipna, **naming
        )
        assert result.values is best[0] and result.indices is best[1]
    present = where & ((x == x) | (not skipna))
    assert_best(backend, best, by_sorting(x, k, np.where(present, ids, -1), largest))


@pytest.mark.parametrize("k", [1, 100, 5000])
@pytest.mark.parametrize("order", ["random", "ascending", "few"])
def test_long_rows_equal_topk_on_any_threads(threads, k, order):
    x = np.random.default_rng(0).standard_normal((3, 100_003), np.float32)
    x = np.sort(x) if order == "ascending" else x.round() if order == "few" else x
    expected = strida.topk(x, k)
    for count, tile, direction in [(1, 4096, 1), (2, 4096, -1), (5, 70_000, -1)]:
        threads(count)
        values, ids = np.empty((3, k), np.float32), np.full((3, k), -1)
        for first in range(0, 100_003, tile)[::direction]:
            strida.topk_update(values, ids, x[:, first : first + tile], first_id=first)
        assert_same_bits(values, expected.values)
        assert_same_bits(ids, expected.indices)


def test_shards_merge_and_repeated_ids_are_kept():
    import jax.numpy as jnp

    values, ids = np.float32([5, 99, 3, 99]), np.array([8, -1, 2, -7])
    strida.topk_update(values, ids, jnp.float32([5, 99, 5]), x_ids=np.int8([8, -1, 4]))
    assert (values.tolist(), ids.tolist()) == ([5, 5, 5, 3], [4, 8, 8, 2])


def test_jax_arrays_cannot_be_updated():
    import jax.numpy as jnp

    ids = np.full((2, 3), -1)
    with pytest.raises(ValueError, match=r"^topk_update: values: expected"):
        strida.topk_update(jnp.zeros((2, 3)), ids, np.ones((2, 5), np.float32))
    assert (ids == -1).all()


@pytest.mark.parametrize(
    ("error", "name", "change"),
    [
        (TypeError, "values", {"x": np.ones((2, 5))}),
        (ValueError, "values", {"x": np.ones((3, 5), np.float32)}),
        (TypeError, "ids", {"ids": np.full((2, 3), -1, np.int32)}),
        (ValueError, "ids", {"ids": np.full((2, 4), -1)}),
        (ValueError, "ids", {"ids": np.broadcast_to(-1, (2, 3))}),
        (TypeError, "x_ids", {"x_ids": np.ones(5)}),
        (ValueError, "x_ids", {"x_ids": np.ones(4, int)}),
        (TypeError, "first_id", {"first_id": 0.5}),
        (ValueError, "first_id", {"first_id": 2**63 - 3}),
        (ValueError, "where", {"where": np.ones(2, bool)}),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_errors_name_the_argument_and_write_nothing(error, name, change):
    best = {"values": np.zeros((2, 3), np.float32), "ids": np.full((2, 3), -1)}
    with pytest.raises(error, match=f"^topk_update: {name}: expected"):
        strida.topk_update(**best | {"x": np.ones((2, 5), np.float32)} | change)
    assert not best["values"].any() and (best["ids"] == -1).all()


@pytest.mark.parametrize(
    "options",
    [
        {"x_ids": np.uint64([2**63 + 5])},
        {"x_ids": [2**63 + 5]},
        {"x_ids": [[-1], [2**63 + 5]]},
        {"x_ids": [2**70]},
        {"x_ids": 2**70},
        {"first_id": 2**63 + 5},
    ],
    ids=str,
)
def test_an_id_that_int64_cannot_hold_is_refused(options):
    values, ids = np.zeros((2, 1)), np.full((2, 1), -1)
    with pytest.raises(ValueError, match=r"below 2\^63"):
        strida.topk_update(values, ids, np.ones((2, 1)), **options)
    assert (ids == -1).all()


@pytest.mark.parametrize("options", [{"x_ids": [2**63 - 1]}, {"first_id": 2**63 - 1}], ids=str)
def test_the_highest_id_is_kept(options):
    best = strida.topk_update(np.zeros(1), np.full(1, -1), np.ones(1), **options)
    assert best.indices.tolist() == [2**63 - 1]
