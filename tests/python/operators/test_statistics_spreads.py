"""Weighted and grouped variances, covariances and results near the ends of the range."""

import math
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest

import strida
from support import assert_same_bits, bfloat16, peak_bytes

RANDOM = np.random.default_rng(0)


def exact_covariance(x, y, weights=None):
    weights = [1] * len(x) if weights is None else [Fraction(w) for w in weights.tolist()]
    x, y = ([Fraction(value) for value in each.tolist()] for each in (x, y))
    total = sum(weights)
    mean_x, mean_y = (sum(w * v for w, v in zip(weights, e, strict=True)) / total for e in (x, y))
    terms = (w * (a - mean_x) * (b - mean_y) for w, a, b in zip(weights, x, y, strict=True))
    return float(sum(terms) / total)


@pytest.mark.parametrize(
    ("op", "x", "weights", "expected"),
    [
        ("mean", np.full(100, 9.97e36, np.float32), None, np.float32(9.97e36)),
        ("sum", np.array([3e38, -3e38] * 2, np.float32), None, 0),
        ("mean", np.full(4, 1.7e308), None, 1.7e308),
        ("mean", np.full(4, 3e38 - 3e38j, np.complex64), None, np.complex64(3e38 - 3e38j)),
        (
            "mean",
            np.full(1000, 0.01, np.float32),
            np.full(1000, 8e36, np.float32),
            np.float32(0.01),
        ),
        ("mean", np.full(4, 1e-30, np.float32), np.full(4, 1e-30, np.float32), np.float32(1e-30)),
        ("var", 1_700_000_000_000_000_000 + np.arange(100), None, 833.25),
        ("std", np.ldexp([1.0, 3.0], -700), None, math.ldexp(1, -700)),
    ],
)
def test_a_result_that_fits_is_right(backend, op, x, weights, expected):
    weights = weights if weights is None else backend.put(weights)
    assert backend.get(getattr(strida, op)(backend.put(x), weights=weights)) == expected


@pytest.mark.parametrize("mean", [0, 1e3, 1e5, 1e8, 1e12])
@pytest.mark.parametrize("shape", [(4096,), (700, 4)])
def test_a_float64_variance_keeps_its_digits(mean, shape):
    x = RANDOM.normal(mean, 1, shape)
    x = x if x.ndim == 1 else x[:, :3]  # Its lines are short.
    expected = exact_covariance(x.ravel(), x.ravel())
    assert abs(strida.var(x) / expected - 1) < 1.5e-15


def test_weights_of_any_type_run_along_the_axis(backend):
    x = RANDOM.normal(1e4, 1, (50, 50))
    for weights in (RANDOM.random(50), RANDOM.integers(0, 4, 50), RANDOM.random(50) < 0.5):
        mean = np.average(x, 0, weights)
        given = {"axis": 0, "weights": backend.put(weights)}
        np.testing.assert_allclose(backend.get(strida.mean(backend.put(x), **given)), mean, 1e-14)
        deviation = np.sqrt(np.average((x - mean) ** 2, 0, weights))
        np.testing.assert_allclose(
            backend.get(strida.std(backend.put(x), **given)), deviation, 1e-14
        )


def test_an_area_weighted_variance_takes_the_negative_cosine_at_the_poles():
    weights = np.cos(np.radians(np.linspace(-90, 90, 19, dtype=np.float32)))[:, None]
    assert weights.min() < 0
    x = RANDOM.normal(288, 10, (19, 36)).astype(np.float32)
    expected = exact_covariance(x.ravel(), x.ravel(), np.broadcast_to(weights, x.shape).ravel())
    assert strida.var(x, weights=weights) == np.float32(expected)


def test_weights_and_ddof_exclude_each_other():
    with pytest.raises(ValueError, match="ddof"):
        strida.var([1.0, 2], weights=[1, 1], ddof=1)
    with pytest.raises(ValueError, match="a vector of 2"):
        strida.mean(np.ones((2, 3)), 0, weights=[1, 2, 3])


@pytest.mark.parametrize("size", [3, 500])
@pytest.mark.parametrize("op", ["var", "std"])
def test_grouped_spreads_are_those_of_pandas(backend, op, size):
    x = RANDOM.normal(100, 1, (3000, 5))
    x[RANDOM.random(x.shape) < 0.2] = np.nan
    where = RANDOM.random(x.shape) < 0.8
    labels = RANDOM.integers(0, size - 1, len(x))
    groups = pd.DataFrame(x).where(where).groupby(labels)
    expected = getattr(groups, op)().reindex(range(size)).to_numpy()
    given = [backend.put(each) for each in (x, labels, where)]
    result = strida.group_reduce(*given[:2], size, op, ddof=1, skipna=True, where=given[2])
    np.testing.assert_allclose(backend.get(result), expected, 1e-10)


def test_a_group_takes_weights_as_its_slices_would(backend):
    x, weights = RANDOM.normal(5, 1, (6, 400)), RANDOM.random(400)
    labels = RANDOM.integers(0, 4, 400)
    for op in ("sum", "mean", "var"):
        given = [backend.put(each) for each in (x, labels, weights)]
        result = backend.get(strida.group_reduce(*given[:2], 4, op, 1, weights=given[2]))
        for label in range(4):
            own = labels == label
            expected = getattr(strida, op)(x[:, own], 1, weights=weights[own])
            np.testing.assert_allclose(result[:, label], expected, 1e-14)


def test_pairs_are_those_of_pandas(backend):
    x, y = RANDOM.normal(3, 2, (300, 7)), RANDOM.normal(0, 1, (300, 1))
    x += y
    x[RANDOM.random(x.shape) < 0.1] = y[5] = np.nan
    frame, series = pd.DataFrame(x), pd.Series(y[:, 0])
    given = backend.put(x), backend.put(y), 0
    correlation = backend.get(strida.corr(*given, skipna=True))
    np.testing.assert_allclose(correlation, frame.corrwith(series), 1e-13)
    covariance = backend.get(strida.cov(*given, ddof=1, skipna=True))
    np.testing.assert_allclose(covariance, frame.apply(series.cov), 1e-13)

    results = strida.Comoments(*map(backend.get, strida.comoments(*given, ddof=1, skipna=True)))
    both = ~np.isnan(x + y)
    for_x = strida.moments(x, 0, ddof=1, where=both)
    for_y = strida.moments(np.broadcast_to(y, x.shape), 0, ddof=1, where=both)
    expected = for_x.count, for_x.mean, for_y.mean, for_x.var, for_y.var, covariance
    for result, each in zip(results, expected, strict=True):
        assert_same_bits(result, each)
    assert_same_bits(strida.corr(y, x, 0, skipna=True), correlation)


def test_a_float32_covariance_is_accurate_at_large_means():
    x, y = (RANDOM.normal(mean, 1, 5000).astype(np.float32) for mean in (1e6, -1e5))
    assert strida.cov(x, y) == np.float32(exact_covariance(x, y))


def test_a_correlation_is_bounded_and_needs_both_to_vary():
    x = RANDOM.normal(0, 1, (200, 9))
    assert np.abs(strida.corr(x, -3 * x + 1, 1)).max() == 1
    assert np.isnan(strida.corr(x, 0.1, 1)).all()


@pytest.mark.parametrize(
    ("x", "y", "expected"),
    [
        (np.float32, np.float64, np.float64),
        (np.float16, np.float16, np.float16),
        (np.float16, bfloat16, np.float32),
        (np.float32, np.int32, np.float64),
        (np.float32, np.bool_, np.float32),
    ],
)
def test_a_pair_has_the_type_of_the_wider_mean(x, y, expected):
    assert strida.cov(np.ones(3, x), np.ones(3, y)).dtype == expected
    assert strida.cov(np.ones(3, y), np.ones(3, x)).dtype == expected


def test_a_series_is_not_expanded_to_the_cube():
    cube, series = np.ones((400, 5000), np.float32), np.ones((400, 1), np.float32)
    assert peak_bytes(lambda: strida.corr(series, cube, 0)) < cube.nbytes / 20
