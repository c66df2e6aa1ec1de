"""moving and moving_quantile, beside pandas and NumPy in float64."""

import typing

import numpy as np
import pandas as pd
import pytest
from numpy.lib.stride_tricks import sliding_window_view

import strida
from strida import _arrays
from strida._types import QuantileMethod
from support import assert_same_bits, bfloat16, random_array

OPS = ["sum", "mean", "var", "std", "min", "max", "count"]


def with_holes(shape, seed=0):
    random = np.random.default_rng(seed)
    x = random.normal(3, 1, shape)
    x[random.random(shape) < 0.1] = np.nan
    x[len(x) // 3 : len(x) // 2] = np.nan
    return x


@pytest.mark.parametrize("window", [1, 2, 7, 64, 100, 333, 2000])
@pytest.mark.parametrize("center", [False, True])
def test_as_pandas(backend, window, center):
    x = with_holes((900, 3))
    x[:, 0] = np.arange(900) % 7
    for min_count in (None, 0, (window + 1) // 2):
        rolling = pd.DataFrame(x).rolling(window, min_count, center)
        options = {"axis": 0, "center": center, "min_count": min_count}
        for op in OPS:
            spread = {"ddof": 1} if op in ("var", "std") else {}
            found = backend.get(strida.moving(backend.put(x), window, op, **options, **spread))
            expected = pd.DataFrame(x).rolling(window, 0, center) if op == "count" else rolling
            np.testing.assert_allclose(found, getattr(expected, op)(), 1e-9, 1e-9, err_msg=op)
        found = backend.get(strida.moving_quantile(backend.put(x), window, 0.3, **options))
        np.testing.assert_allclose(found, rolling.quantile(0.3), 1e-14)


@pytest.mark.parametrize("method", typing.get_args(QuantileMethod))
@pytest.mark.parametrize("window", [6, 300])
def test_quantile_methods_as_numpy(method, window):
    x = np.random.default_rng(1).normal(size=(2, window + 40))
    for q in (0.0, 0.21, 0.5, 1.0):  # NumPy 1.26 takes an integer q for a rank.
        expected = np.quantile(sliding_window_view(x, window, 1), q, -1, method=method)
        found = strida.moving_quantile(x, window, q, method=method)
        np.testing.assert_allclose(found[:, window - 1 :], expected, 1e-14)


@pytest.mark.parametrize("window", [3, 64, 500])
def test_spikes_and_infinities_leave_no_trace(window):
    x = np.random.default_rng(2).normal(1e9, 1, 4000)
    x[[700, 1500, 2304, 3001]] = 1e17, np.inf, -1e150, -np.inf
    windows = sliding_window_view(x.astype(np.longdouble), window)
    with np.errstate(invalid="ignore"):
        deviations = windows - windows[:, :1]
        for op, expected in {"mean": windows.mean(1), "std": deviations.std(1)}.items():
            found = strida.moving(x, window, op)[window - 1 :]
            np.testing.assert_allclose(found, expected.astype(float), 1e-13)


def test_a_window_of_millions():
    window, x = 3_000_000, np.arange(3_000_100, dtype=np.int32)
    middles = x[window - 1 :] - (window - 1) / 2
    np.testing.assert_array_equal(strida.moving(x, window)[window - 1 :], middles)
    np.testing.assert_array_equal(strida.moving_quantile(x, window, 0.5)[window - 1 :], middles)
    np.testing.assert_allclose(strida.moving(x, window, "var")[-100:], (window**2 - 1) / 12, 1e-14)
    tenths = np.full(window, 0.1, np.float32)
    assert_same_bits(strida.moving(tenths, window, min_count=1), tenths)


@pytest.mark.parametrize("dtype", [np.float16, bfloat16, np.float32, np.int16, np.uint64, bool])
def test_types(dtype):
    x = random_array((5, 40), dtype)
    result = dtype if np.dtype(dtype).kind not in "iub" else np.float64
    for op in OPS:
        expected = strida.moving(x.astype(float), 4, op)
        assert_same_bits(
            strida.moving(x, 4, op), expected.astype("i8" if op == "count" else result)
        )
    expected = strida.moving_quantile(x.astype(float), 4, 0.5, method="lower")
    assert_same_bits(strida.moving_quantile(x, 4, 0.5, method="lower"), expected.astype(result))


def test_layouts_and_destinations(monkeypatch):
    monkeypatch.setattr(_arrays, "BLOCK_BYTES", 4096)
    x = with_holes((20, 150, 3))
    for call in (
        lambda x, **more: strida.moving(x, 130, "std", 1, min_count=2, **more),
        lambda x, **more: strida.moving_quantile(x, 9, 0.5, 1, min_count=2, **more),
    ):
        expected = call(x)
        for same in (np.asfortranarray(x), x[:, ::-1].copy()[:, ::-1], x.astype(">f8"), x.tolist()):
            assert_same_bits(call(same), expected)
        out = np.empty(x.shape, order="F")
        assert call(x, out=out) is out
        assert_same_bits(out, expected)
        assert call(x[:, :0]).shape == (20, 0, 3)


def test_bad_arguments():
    x = np.ones((2, 5))
    for error, word, call in [
        (ValueError, "moving: window", lambda: strida.moving(x, 0)),
        (TypeError, "moving: window", lambda: strida.moving(x, 2.5)),
        (ValueError, "moving: op", lambda: strida.moving(x, 2, "median")),
        (ValueError, "moving: axis", lambda: strida.moving(np.float32(1), 2)),
        (ValueError, "moving: min_count", lambda: strida.moving(x, 2, min_count=3)),
        (ValueError, "moving: ddof", lambda: strida.moving(x, 2, ddof=1)),
        (ValueError, "overlap", lambda: strida.moving(x, 2, out=x)),
        (TypeError, "complex", lambda: strida.moving(x + 1j, 2)),
        (TypeError, "datetime", lambda: strida.moving(x.astype("i8").view("M8[s]"), 2)),
        ((TypeError, ValueError), "mask", lambda: strida.moving(np.ma.masked_equal(x, 1), 2)),
        (ValueError, "moving_quantile: q", lambda: strida.moving_quantile(x, 2, 50)),
        (TypeError, "moving_quantile: q", lambda: strida.moving_quantile(x, 2, [0.1, 0.9])),
        (ValueError, "method", lambda: strida.moving_quantile(x, 2, 0.5, method="mean")),
    ]:
        with pytest.raises(error, match=word):
            call()
