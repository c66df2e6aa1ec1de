"""Leaving elements out, weights, counts, variances and groups, beside NumPy in float64."""

import itertools

import ml_dtypes
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import strida
from slices import assert_close, by_slices, masked_calls, small_shapes, variance
from support import (
    FLOATS,
    REALS,
    arrays,
    assert_same_bits,
    peak_bytes,
    random_array,
)

NAN, INF = np.nan, np.inf
REFERENCES = {
    "sum": np.sum,
    "sum_squares": lambda v: np.sum(v * v),
    "mean": lambda v: np.sum(v) / v.size,
    "logsumexp": lambda v: np.logaddexp.reduce(v, initial=-INF),
    "var": variance,
    "std": lambda v: np.sqrt(variance(v)),
    "min": lambda v: v.min() if v.size else NAN,
    "max": lambda v: v.max() if v.size else NAN,
    "abs_max": lambda v: np.abs(v).max(initial=0),
}


@given(masked_calls([np.dtype(np.float32), np.dtype(np.float64)]), st.sampled_from([*REFERENCES]))
def test_absent_elements_are_left_out(backend, call, op):
    x, axis, where, skipna = call
    result = getattr(strida, op)(backend.put(x), axis, where=backend.put(where), skipna=skipna)
    assert_close(backend.get(result), by_slices(REFERENCES[op], x, axis, where, skipna))


@given(masked_calls(REALS, special=False), st.sampled_from([0, 1, 2.5]))
def test_moments_of_every_type(backend, call, ddof):
    x, axis, where, skipna = call
    options = {"where": backend.put(where), "skipna": skipna, "ddof": ddof}
    count, mean, var = map(backend.get, strida.moments(backend.put(x), axis, **options))
    assert_same_bits(count, by_slices(np.size, x, axis, where).astype(np.int64))
    assert mean.dtype == var.dtype == (x.dtype if x.dtype in FLOATS else np.float64)
    assert_close(mean, by_slices(REFERENCES["mean"], x, axis, where))
    assert_close(var, by_slices(lambda v: variance(v, ddof), x, axis, where), 0)
    assert_same_bits(backend.get(strida.var(backend.put(x), axis, **options)), var)


@given(masked_calls(REALS))
def test_count(backend, call):
    x, axis, where, _ = call
    result = backend.get(strida.count(backend.put(x), axis, where=backend.put(where)))
    assert_same_bits(result, by_slices(np.size, x, axis, where, True).astype(np.int64))


@given(masked_calls(FLOATS + REALS[4:6]), st.sampled_from(FLOATS), st.booleans())
def test_weights(backend, call, dtype, is_mean):
    x, axis, where, skipna = call
    weights = (np.abs(random_array(where.shape, np.float64)) + 0.25).astype(dtype)
    weights = np.where(where, weights, np.array(NAN, dtype))  # An absent weight counts for nothing.
    weights = weights.reshape((1,) * (x.ndim - where.ndim) + where.shape)
    if x.ndim == 1:  # A vector runs along the axis, and needs its length.
        weights = np.broadcast_to(weights, x.shape).copy()
    options = {"where": backend.put(where), "weights": backend.put(weights), "skipna": skipna}
    result = backend.get((strida.mean if is_mean else strida.sum)(backend.put(x), axis, **options))
    expected = by_slices(
        lambda v, w: np.sum(v * w) / (np.sum(w) if is_mean else 1),
        *(x, axis, where, skipna, weights.astype(np.float64)),
    )
    assert result.dtype == (x.dtype if x.dtype in FLOATS else np.float64)
    assert_close(result, expected)


@pytest.mark.parametrize("shape", [(100_003,), (700, 130), (9, 5000), (5000, 3), (30, 17, 66)])
@pytest.mark.parametrize("dtype", FLOATS[:2] + FLOATS[3:])
def test_a_sum_has_the_bits_of_one_with_zeros_in_the_gaps(shape, dtype, threads):
    random = np.random.default_rng(0)
    x = random.standard_normal(shape).astype(dtype)
    x[random.random(shape) < 0.1] = NAN
    where = random.random(shape[-1]) < 0.7
    filled = np.where(where & ~np.isnan(x), x, 0)
    for axis, count in itertools.product([None, *range(len(shape))], (1, 3)):
        threads(count)
        assert_same_bits(strida.sum(x, axis, where=where, skipna=True), strida.sum(filled, axis))


@pytest.mark.parametrize("how", ["where", "skipna", "an empty axis"])
def test_a_slice_with_nothing_present(how):
    x = np.full((2, 0 if how == "an empty axis" else 5), NAN, np.float32)
    options = {"where": False} if how == "where" else {"skipna": True}
    results = {"sum": 0, "sum_squares": 0, "prod": 1, "abs_max": 0, "logsumexp": -INF}
    results |= dict.fromkeys(("mean", "var", "std", "median", "min", "max"), NAN)
    for op, value in results.items():
        assert_same_bits(getattr(strida, op)(x, 1, **options), np.full(2, value, np.float32))
    for op in (strida.argmin, strida.argmax):
        assert op(x, 1, **options).tolist() == [-1, -1] and op(x, **options) == -1
    for dtype, low, high in [("int8", -128, 127), ("uint64", 0, 2**64 - 1), (bool, False, True)]:
        whole = np.ones(x.shape, dtype)
        assert (strida.max(whole, where=False), strida.min(whole, where=False)) == (low, high)


def test_positions_count_in_the_whole_axis():
    x = np.array([[9, NAN, 3, 1, 3], [NAN, -INF, NAN, INF, 5]])
    where = np.array([False, True, True, False, True])
    assert strida.argmax(x, 1, where=where).tolist() == [1, 2]
    assert strida.argmax(x, 1, where=where, skipna=True).tolist() == [2, 4]
    assert strida.argmin(x, where=where, skipna=True) == 6
    assert strida.argmax([NAN, -INF], skipna=True) == strida.argmin([NAN, INF], skipna=True) == 1
    assert strida.argmax(np.int8([5, -128]), where=[False, True]) == 1
    best = strida.topk(x, 3, where=where, skipna=True, lengths=[5, 4])
    assert best.indices.tolist() == [[2, 4, -1], [1, -1, -1]]


@pytest.mark.parametrize("length", [2, 7, 100, 4099, 1_000_003])
@pytest.mark.parametrize("outlier", [None, 0, 3e4])
def test_the_variance_of_a_large_mean_with_a_small_spread(length, outlier):
    rows = (1e4 + np.random.default_rng(0).standard_normal((3, length))).astype(np.float32)
    if outlier is not None:
        rows[:, 0] = outlier
    expected = rows.var(1, dtype=np.float64)
    gappy = np.full((length, 2, 3), NAN, np.float32)
    gappy[:, 1] = rows.T
    for x, axis in [(rows, 1), (np.ascontiguousarray(rows.T), 0), (gappy, (0, 1))]:
        np.testing.assert_allclose(strida.var(x, axis, skipna=x is gappy), expected, 1e-5)
        np.testing.assert_allclose(strida.std(x, axis, skipna=x is gappy) ** 2, expected, 1e-5)


@pytest.mark.parametrize("dtype", FLOATS)
def test_equal_elements_have_no_variance(dtype):
    info = ml_dtypes.finfo(dtype)
    values = np.array([0.1, -1 / 3, 288.15, info.max, info.min, info.smallest_subnormal], dtype)
    for length in (1, 3, 1000, 33_333):
        columns = np.tile(values, (length, 1))
        where = (np.arange(length) % 3 != 1)[:, None]
        for x, op in itertools.product((columns, np.asfortranarray(columns)), ("var", "std")):
            assert not getattr(strida, op)(x, 0).any()
            assert not getattr(strida, op)(x, 0, where=where).any()


@pytest.mark.parametrize("dtype", FLOATS)
def test_std_does_not_overflow_if_its_result_fits(dtype):
    huge = float(ml_dtypes.finfo(dtype).max) * 0.75
    for length, axis in itertools.product((1, 5000), (0, 1)):
        for row in (np.tile([huge, -huge], length), np.repeat([huge, -huge], length)):
            x = np.stack([row, row / 2, row / huge], 1 - axis).astype(dtype)
            assert_close(strida.std(x, axis), np.array([huge, huge / 2, 1]))
            assert strida.var(x, axis)[0] == INF


def test_the_rules_of_the_variance():
    x = np.array([1, 2, NAN, 6])
    assert np.isnan(strida.var(x)) and strida.moments(x).count == 4 and strida.count(x) == 3
    assert strida.var(x, skipna=True, ddof=2.5) == pytest.approx(28)
    assert np.isnan([strida.var(x, skipna=True, ddof=ddof) for ddof in (3, 1e30)]).all()
    assert np.isnan([strida.var(row) for row in ([1, INF], [INF, INF], [INF])]).all()
    assert strida.moments([1, INF, 2]).mean == INF
    assert strida.var(np.int64([2**40, 2**40 + 2])) == 1
    assert strida.var(x.astype(np.float16), dtype=np.float64, skipna=True) == pytest.approx(
        14 / 3, 1e-14
    )
    assert strida.var(np.ones(3, ml_dtypes.float8_e5m2)).dtype == np.float32


@given(
    arrays(REALS, small_shapes.filter(len), special=True),
    st.sampled_from(["sum", "mean", "count", "min", "max"]),
    st.booleans(),
    st.data(),
)
def test_a_group_is_reduced_as_its_slices_would_be(backend, x, op, skipna, data):
    axis, size = data.draw(st.integers(-x.ndim, x.ndim - 1)), data.draw(st.integers(1, 5))
    dtype = data.draw(st.sampled_from(["int8", "int64", "uint8"]))
    lowest = 0 if dtype == "uint8" else -2
    labels = np.random.default_rng(size).integers(lowest, size, x.shape[axis]).astype(dtype)
    result = strida.group_reduce(backend.put(x), backend.put(labels), size, op, axis, skipna=skipna)
    options = {"where": True} if op == "count" else {"where": True, "skipna": skipna}
    groups = [x.compress(labels == label, axis) for label in range(size)]
    expected = np.stack([getattr(strida, op)(group, axis, **options) for group in groups], axis)
    result = backend.get(result)
    assert result.dtype == expected.dtype
    if op == "mean" and x.dtype.kind in "iu":  # The type's extremes cancel.
        np.testing.assert_allclose(result, expected, atol=1e-14 * np.iinfo(x.dtype).max)
    else:  # These sums are exact, and start from +0.
        is_sum = op in ("sum", "mean")
        assert_same_bits(result, np.where(is_sum & (expected == 0), np.abs(expected), expected))


def test_a_large_group_does_not_drift():
    x = np.full((3_000_000, 2), 288.1, np.float32)
    labels = np.arange(len(x)) % 3
    for each in (x, x[:, 0], np.asfortranarray(x)):
        np.testing.assert_allclose(strida.group_reduce(each, labels, 3, "mean"), 288.1, 1e-5)


def test_pandas_objects():
    frame = pd.DataFrame(random_array((50, 3), np.float64), columns=[0.5, 1.5, 2.5])
    frame = frame.mask(frame > 1)
    np.testing.assert_allclose(strida.std(frame, 0, ddof=1, skipna=True), frame.std())
    np.testing.assert_allclose(
        strida.mean(frame, 1, where=frame < 0), frame[frame < 0].mean(axis=1)
    )
    np.testing.assert_allclose(strida.median(frame[0.5], skipna=True), frame[0.5].median())
    keys = pd.Series(list("abcab") * 10).mask(lambda key: key == "c")
    labels, names = pd.factorize(keys)
    result = strida.group_reduce(frame, labels, len(names), "mean", skipna=True)
    np.testing.assert_allclose(result, frame.groupby(keys).mean())


def test_neither_x_nor_a_mask_is_copied():
    x, where = np.ones((500, 2000), np.float32)[::-1], np.arange(2000) % 2 == 0
    calls = [
        lambda: strida.mean(x, 0, where=where, skipna=True, weights=x[:, :1]),
        lambda: strida.std(x, 1, where=where),
        lambda: strida.median(x, 0, where=where),
        lambda: strida.group_reduce(x, np.arange(500) % 2, 2),
    ]
    assert max(map(peak_bytes, calls)) < x.size / 10


@pytest.mark.parametrize(
    ("op", "options", "error", "words"),
    [
        ("sum", {"where": np.ones(3, np.uint8)}, TypeError, "where"),
        ("sum", {"where": np.ones(2, bool)}, ValueError, "where"),
        ("sum", {"where": np.ones((1, 2, 3), bool)}, ValueError, "where"),
        ("mean", {"weights": np.ones(2, np.complex64)}, TypeError, "weights"),
        ("mean", {"weights": np.ones(3)}, ValueError, "weights"),
        ("mean", {"weights": np.ones((1, 2))}, ValueError, "weights"),
        ("var", {"ddof": -1}, ValueError, "ddof"),
        ("var", {"ddof": NAN}, ValueError, "ddof"),
        ("std", {"ddof": "1"}, TypeError, "ddof"),
        ("std", {"dtype": "int32"}, TypeError, "dtype"),
        ("count", {}, TypeError, "out"),
        ("group_reduce", {"labels": [0, 1], "size": 1}, IndexError, "1"),
        ("group_reduce", {"labels": np.uint64([0, 2**63]), "size": 1}, IndexError, "label"),
        ("group_reduce", {"labels": [0], "size": 1}, ValueError, "labels"),
        ("group_reduce", {"labels": [[0, 0]], "size": 1}, ValueError, "labels"),
        ("group_reduce", {"labels": [0.0, 0.0], "size": 1}, TypeError, "labels"),
        ("group_reduce", {"labels": [0, 0], "size": -1}, ValueError, "size"),
        ("group_reduce", {"labels": [0, 0], "size": 1, "op": "prod"}, ValueError, "op"),
    ],
)
def test_a_refused_call_writes_nothing(op, options, error, words):
    out = np.full((1, 3) if op == "group_reduce" else 3, 7.0)
    with pytest.raises(error, match=words):
        getattr(strida, op)(np.ones((2, 3)), axis=0, out=out, **options)
    assert (out == 7).all()
