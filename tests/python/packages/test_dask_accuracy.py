"""Results that fit their type, though a chunk's partial result does not. The oracle is exact."""

import decimal
from fractions import Fraction

import dask.array as da
import numpy as np
import pytest

import strida.dask as sd

NOISE = np.random.default_rng(0).standard_normal(48)
HUGE = np.finfo(np.float64).max
# An element alone, a few, and all of them.
CHUNKS = (1, 7, 48)


def exact(op, x, weights=None):
    values = [Fraction(each) for each in x.tolist()]
    factors = [1] * len(x) if weights is None else [Fraction(each) for each in weights.tolist()]
    total = sum(v * f for v, f in zip(values, factors, strict=True))
    if op == "sum":
        return float(total)
    mean = total / sum(factors)
    if op == "mean":
        return float(mean)
    var = sum((v - mean) ** 2 * f for v, f in zip(values, factors, strict=True)) / sum(factors)
    return float(var if op == "var" else (decimal.Decimal(var.numerator) / var.denominator).sqrt())


def check(op, x, weights=None, error=2e-15):
    """Beside an ordinary column, and with a row to skip."""
    ordinary = np.arange(len(x)).astype(x.dtype)
    expected = [exact(op, column, weights) for column in (x, ordinary)]
    table, options = np.stack([x, ordinary], 1), {}
    if weights is not None:
        options["weights"] = weights[:, None]
    if x.dtype.kind == "f":
        table = np.concatenate([table, np.full((1, 2), np.nan, x.dtype)])
        options = {name: np.concatenate([w, w[:1]]) for name, w in options.items()}
    for chunk in CHUNKS:
        lazy = da.from_array(table, (chunk, 2))
        results = [
            getattr(sd, op)(lazy, 0, skipna=True, **options),
            sd.group_reduce(lazy, np.ones(len(table), int), 2, op, skipna=True, **options)[1],
        ]
        if op == "var" and weights is None:
            results.append(sd.cov(lazy, table, 0, skipna=True))
        for result in da.compute(*results, scheduler="sync"):
            np.testing.assert_allclose(result, expected, error, err_msg=f"chunks of {chunk}")


@pytest.mark.parametrize(
    ("op", "x"),
    [
        ("sum", np.repeat([2.0**1023, -(2.0**1023), 2.0**1000], 16)),
        ("mean", np.full(48, HUGE)),
        ("mean", np.repeat([0, HUGE / 2, 1e-300], 16)),
        ("var", 1e8 + NOISE),
        ("var", 1e15 + NOISE),
        ("var", -1e5 + np.sort(NOISE)),
        ("var", np.r_[3e154, -3e154, NOISE[2:]]),
        ("var", 1_700_000_000_000_000_001 + np.arange(48)),
        ("var", np.repeat([-(2**62) - 1, -(2**62) - 2], 24)),
        ("var", np.uint64(2**64 - 1) - np.arange(48, dtype=np.uint64)),
        ("var", np.tile([2**63 - 1, -(2**63)], 24)),
        ("std", 1e-200 * NOISE),
        ("std", 1e-200 * (1e8 + NOISE)),
        ("std", np.r_[np.zeros(24), 1e-300 * NOISE[24:]]),
        ("std", np.repeat([1e-300, 1, 1e300], 16)),
        ("std", np.repeat([HUGE, -HUGE], 24)),
        ("std", np.tile([1e300, -1e300], 24)),
        ("std", np.full(48, HUGE)),
        ("var", np.full(48, 0.1)),
    ],
)
def test_float64_and_int64(op, x):
    check(op, x)


def test_narrow_floats():
    check("mean", np.full(48, 9.97e36, np.float32), error=1e-7)
    check("sum", np.repeat(np.float16([6e4, -6e4, 1]), 16), error=1e-3)
    check("var", (1e4 + NOISE).astype(np.float32), error=1e-7)
    check("std", (1e-30 * NOISE).astype(np.float32), error=1e-7)


@pytest.mark.parametrize("op", ["mean", "var", "std"])
@pytest.mark.parametrize(
    ("size", "scale"), [(1, HUGE / 4), (1, 1e-320), (1e-120, 1e-250), (1e140, 1e250)]
)
def test_the_scale_of_the_weights_does_not_matter(op, size, scale):
    weights = scale * (np.arange(48) // 12)
    check(op, size * (5 + NOISE), weights)


@pytest.mark.parametrize("x", [1e12 + NOISE, np.full(48, 0.1), 2**60 + np.arange(48)])
def test_weighted_variances_of_large_means(x):
    check("var", x, np.abs(NOISE))
    check("var", x, np.tile([3, -1], 24))


def test_what_has_no_weight_does_not_count():
    check("std", np.r_[1e300, 1e-200 * NOISE[1:]], np.arange(48.0))


@pytest.mark.parametrize("scale", [1e-300, 1e-70, 1, 1e70, 1e300])
def test_correlations_do_not_depend_on_the_scale(scale):
    x, y = da.from_array(scale * NOISE, 7), NOISE + NOISE[::-1]
    expected = np.corrcoef(NOISE, y)[0, 1]
    assert sd.corr(x, scale * y).compute() == pytest.approx(expected, 1e-15)
    assert sd.corr(x, y / scale).compute() == pytest.approx(expected, 1e-15)
    assert sd.corr(x, x).compute() == 1 and np.isnan(sd.corr(x, 0.1).compute())


def test_an_infinity_in_one_variable_leaves_the_variance_of_the_other():
    x, y = 1e9 + NOISE, np.r_[np.inf, NOISE[1:]]
    var_x = sd.comoments(da.from_array(x, 7), y, skipna=True).var_x
    assert var_x.compute() == pytest.approx(exact("var", x), 2e-15)


def test_complex_sums():
    x = da.from_array(np.repeat([HUGE + 1j, -HUGE + 2j], 4), 4)
    assert sd.sum(x).compute() == 12j and sd.mean(x[:4]).compute() == HUGE + 1j


def test_weights_that_cancel():
    x = da.from_array(np.array([1.0, 2, 4, 8]), 2)
    assert sd.mean(x, weights=np.array([1.0, -1, 1, 1])).compute() == 5.5
    assert np.isnan(sd.mean(x, weights=np.array([1.0, 1, -1, -1])).compute())


def test_products():
    def prod(factors, each, **options):
        return sd.prod(da.from_array(np.repeat(factors, each), each // 7), **options).compute()

    assert prod([1e100, 1e-100], 4000) == pytest.approx(1)
    assert prod([1e-320, 1e160, 1e160], 14) == pytest.approx((1e-320 * 1e160 * 1e160) ** 14)
    assert prod([1e100, 0, np.nan], 400, skipna=True) == 0
