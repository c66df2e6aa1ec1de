"""Quantiles and medians beside NumPy in float64."""

import itertools

import numpy as np
import pandas as pd
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

import strida
from slices import METHODS, PICKING_METHODS, by_slices, masked_calls, quantile
from support import FLOATS, REALS, assert_same_bits

NAN, INF = np.nan, np.inf


def assert_rounded_once(actual, exact):
    """Two ways to interpolate in float64 may differ in its last bits."""
    assert actual.shape == exact.shape
    slack = 4e-16 * np.maximum(np.abs(np.nan_to_num(exact, posinf=0, neginf=0)), 2)
    low, high = ((exact + side * slack).astype(actual.dtype) for side in (-1, 1))
    is_right = (low <= actual) & (actual <= high) | np.isnan(actual) & np.isnan(exact)
    assert is_right.all(), f"{actual} is not {exact}"


@given(
    masked_calls(FLOATS) | masked_calls(REALS, special=False),
    st.sampled_from([0, 0.25, 1 / 3, 0.5, 0.9, 1]),
    st.sampled_from(METHODS),
)
def test_any_type_layout_and_mask(backend, call, q, method):
    x, axis, where, skipna = call
    options = {"method": method, "where": backend.put(where), "skipna": skipna}
    result = backend.get(strida.quantile(backend.put(x), q, axis, **options))
    # With some methods, NumPy 1.26 gives the largest element for an integer q of 0.
    expected = by_slices(lambda values: quantile(values, float(q), method), x, axis, where, skipna)
    if x.dtype in FLOATS or method not in PICKING_METHODS:
        assert result.dtype == (x.dtype if x.dtype in FLOATS else np.float64)
        with np.errstate(invalid="ignore"):
            assert_rounded_once(result, expected)
    else:
        assert result.dtype == x.dtype
        assert (result == expected)[~np.isnan(expected)].all()


@pytest.mark.parametrize("method", METHODS)
def test_the_ranks_are_those_of_numpy(method):
    q = [*np.linspace(0, 1, 101), *np.arange(8) / 7, 1e-300, np.nextafter(1, 0)]
    for length in (*range(1, 13), 51, 101, 1001):
        x = np.random.default_rng(0).permutation(length)
        assert_same_bits(strida.quantile(x, q, method=method), np.quantile(x, q, method=method))


def kinds_of_data(shape):
    normal = np.random.default_rng(0).standard_normal(shape, np.float32)
    yield normal
    yield 1e4 + normal
    yield np.sort(normal, 0)
    yield (normal > 0).astype(np.float32)
    yield np.where(normal > 1.5, normal * 1e30, np.float32(0.1))
    yield (normal * 40).astype(np.int8)


@pytest.mark.parametrize("shape", [(25, 700), (129, 70), (730, 37), (9000, 5), (400_001, 1)])
def test_long_slices_with_ties_and_gaps(shape):
    q = [0.5, 0, 0.999, 0.1, 0.5]
    for x in kinds_of_data(shape):
        expected, before = np.quantile(x.astype(np.float64), q, 0), x.copy()
        for laid_out in (x, np.asfortranarray(x)):
            assert_rounded_once(strida.quantile(laid_out, q, 0), expected)
        assert_same_bits(x, before)
        where = np.random.default_rng(1).random(shape) < 0.7
        expected = by_slices(np.median, x, 0, where)
        assert_rounded_once(strida.median(x, 0, where=where), expected)
        assert_rounded_once(
            strida.median(np.where(where, x, np.float32(NAN)), 0, skipna=True), expected
        )


def test_infinities_and_extremes():
    most = np.finfo(np.float64).max
    for row, q, expected in [
        ([1, 2, INF], 0.5, 2),
        ([1, INF], 0.01, INF),
        ([-INF, 1], 0.99, -INF),
        ([INF, INF], 0.5, INF),
        ([-INF, INF], 0.5, NAN),
        ([-INF, INF], 0, -INF),
        ([1, NAN, 2], 0, NAN),
        ([-most, most], 0.5, 0.0),
        ([-most, most], 0.75, most / 2),
        ([most, most], 0.3, most),
        (np.int8([-128, 127]), 0.5, -0.5),
        (np.int64([-(2**63), 2**63 - 1]), 0.25, -(2.0**62)),
    ]:
        np.testing.assert_allclose(strida.quantile(row, q), expected, 1e-15, err_msg=f"{row} {q}")
    assert strida.quantile(np.uint64([2**64 - 1, 2**64 - 2]), 0.5, method="lower") == 2**64 - 2
    assert_same_bits(strida.median(np.float32([-0.0])), np.float32(-0.0))


def test_a_list_adds_a_leading_axis():
    x = np.arange(24.0).reshape(2, 3, 4)
    for q, axis, keepdims in itertools.product(
        (0.5, [0.5], (0, 1), np.array([0.25, 0.75])), (None, 1, (2, 0)), (False, True)
    ):
        expected = np.quantile(x, q, axis, keepdims=keepdims)
        assert_same_bits(strida.quantile(x, q, axis, keepdims=keepdims), expected)
    assert strida.quantile(x, [], 1).shape == (0, 2, 4)


@pytest.mark.parametrize(
    ("options", "error", "words"),
    [
        *(({"q": q}, ValueError, "q") for q in (-0.1, 1.1, NAN, [0.5, 2], [[0.5]])),
        ({"q": "half"}, TypeError, "q"),
        ({"q": 0.5, "method": "mean"}, ValueError, "method"),
        ({"q": 0.5, "axis": (0, 0)}, ValueError, "axis|axes"),
        ({"q": 0.5, "x": np.ones(0)}, ValueError, "empty|no elements"),
        ({"q": 0.5, "x": np.ones(2, complex)}, TypeError, "complex"),
    ],
)
def test_a_refused_call_writes_nothing(options, error, words):
    out = np.array(7.0)
    with pytest.raises(error, match=words):
        strida.quantile(**{"x": np.ones((2, 3)), "out": out} | options)
    assert out == 7


@given(masked_calls(FLOATS) | masked_calls(REALS), st.sampled_from(METHODS), st.data())
def test_each_group_has_the_quantiles_of_its_members(backend, call, method, data):
    x, _, where, skipna = call
    assume(x.ndim > 0)
    axis = data.draw(st.integers(-x.ndim, x.ndim - 1))
    labels = np.random.default_rng(x.size).integers(-1, 3, x.shape[axis])
    column = labels.reshape(-1, *[1] * (x.ndim - 1 - axis % x.ndim))
    options = {"q": [0.3, 1], "axis": axis, "method": method, "skipna": skipna}
    result = strida.group_quantile(backend.put(x), labels, 4, where=backend.put(where), **options)
    each = [
        strida.quantile(x, where=where & (column == n), keepdims=True, **options) for n in range(4)
    ]
    assert_same_bits(backend.get(result), np.concatenate(each, axis % x.ndim + 1))


@pytest.mark.parametrize("size", [1, 30, 3000, 200_000])
def test_groups_agree_with_pandas(size):
    random = np.random.default_rng(size)
    frame = pd.DataFrame(random.standard_normal((150_000, 7)))
    frame = frame.mask(frame > 2)
    labels = np.minimum(random.zipf(1.2, len(frame)) - 1, random.integers(0, size, len(frame)))
    expected = frame.groupby(labels).quantile(0.9).reindex(range(size)).to_numpy()
    for x in (frame, np.ascontiguousarray(frame), frame[0], frame[0].astype("Float64")):
        skipna = getattr(x, "dtype", None) != "Float64"
        result = strida.group_quantile(x, labels, size, 0.9, skipna=skipna)
        np.testing.assert_allclose(
            result, expected if x.ndim == 2 else expected[:, 0], 1e-13, 1e-15
        )


@pytest.mark.parametrize("method", METHODS)
def test_groups_agree_with_numpy(method):
    random, q = np.random.default_rng(0), [0.9, 0, 0.5, 0.01]
    x, labels = random.standard_normal((9, 4000)), random.geometric(0.4, 4000).clip(max=12) - 1
    expected = [np.quantile(x[:, labels == n], q, 1, method=method) for n in range(12)]
    assert_same_bits(
        strida.group_quantile(x, labels, 12, q, 1, method=method), np.stack(expected, 2)
    )


def test_a_masked_element_or_label_is_left_out_of_its_group():
    x = np.ma.array([1, 2, 9, 4, 6], mask=[0, 0, 1, 0, 0])
    labels = np.ma.array([0, 0, 0, 1, 99], mask=[0, 0, 0, 0, 1])
    assert strida.group_quantile(x, labels, 2, 0.5).tolist() == [1.5, 4]


@pytest.mark.parametrize(
    ("options", "error", "words"),
    [
        ({"q": 2}, ValueError, "group_quantile: q"),
        ({"q": [[0.5]]}, ValueError, "group_quantile: q"),
        ({"method": "mean"}, ValueError, "method"),
        ({"labels": [0, 1, 2]}, IndexError, "labels"),
        ({"labels": [0, 1]}, ValueError, "labels"),
        ({"labels": [0.0, 1, 1]}, TypeError, "labels"),
        ({"size": -1}, ValueError, "size"),
        ({"axis": None}, TypeError, "axis"),
        ({"x": np.ones(3, complex)}, TypeError, "complex"),
    ],
)
def test_a_refused_call_by_groups_writes_nothing(options, error, words):
    out = np.full(2, 7.0)
    good = {"x": np.ones(3), "labels": [0, 1, 1], "size": 2, "q": 0.5, "out": out}
    with pytest.raises(error, match=words):
        strida.group_quantile(**good | options)
    assert (out == 7).all()
