"""strida.numpy beside NumPy: the same results, types, warnings and errors."""

import collections
import inspect
import itertools
import json
import pickle
import warnings
from pathlib import Path
from typing import get_args

import dask.array as da
import numpy as np
import pandas as pd
import pytest

import strida
import strida.numpy as snp
from strida._types import QuantileMethod
from strida.numpy import _quantiles, _reductions
from strida.numpy._serving import replacement
from support import bfloat16, random_array, run_python

SERVERS = _reductions.SERVERS | _quantiles.SERVERS
NAMES = [prefix + name for prefix in ("", "nan") for name in SERVERS]
ROUNDING = ("sum", "prod", "mean", "var", "std")


def outcome(function, *arguments, **options):
    """The result or the error, and the warnings."""
    with warnings.catch_warnings(record=True, action="always") as caught:
        try:
            result = function(*arguments, **options)
        except Exception as error:
            result = error
    return result, collections.Counter((each.category, str(each.message)) for each in caught)


def leading(name):
    """The arguments that must follow the array."""
    return {"quantile": [0.3], "percentile": [30]}.get(name.removeprefix("nan"), [])


def assert_as_numpy(name, a, *arguments, **options):
    arguments = arguments or leading(name)
    ours, our_warnings = outcome(getattr(snp, name), a, *arguments, **options)
    theirs, their_warnings = outcome(getattr(np, name), a, *arguments, **options)
    call = f"{name}({a!r}, *{arguments}, **{options})"
    assert type(ours) is type(theirs), call
    assert our_warnings == their_warnings, call
    if isinstance(theirs, Exception):
        assert str(ours) == str(theirs), call
        return
    ours, theirs = np.asarray(ours), np.asarray(theirs)
    assert (ours.dtype, ours.shape) == (theirs.dtype, theirs.shape), call
    if ours.dtype == object:  # NaNs among objects are never equal.
        assert repr(ours) == repr(theirs), call
    elif name.endswith(ROUNDING) and ours.dtype.kind in "fc":
        # NumPy's nanvar keeps its deviations in the input's type, whatever `dtype` is.
        is_widened = a.dtype.kind == ours.dtype.kind and a.itemsize < ours.itemsize
        if name in ("nanvar", "nanstd") and is_widened:
            theirs, _ = outcome(getattr(np, name), a.astype(ours.dtype), *arguments, **options)
        error = 64 * np.finfo(ours.dtype).eps
        np.testing.assert_allclose(ours, theirs, error, error, err_msg=call)
    else:
        np.testing.assert_array_equal(ours, theirs, call)


def with_holes(dtype, shape=(4, 3, 5)):
    a = np.random.default_rng(0).uniform(0.5, 2, shape).astype(dtype)
    a[0, :, 1] = a[:, 1, 2] = a[2, 0] = a[3, 2, 4] = np.nan
    return a


def served(name, *arguments, **options):
    """Runs a function with NumPy's own taken away."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(np, name, lambda *_, **__: pytest.fail(f"{name} went to NumPy"))
        function = replacement(name, SERVERS[name.removeprefix("nan")], skipna="nan" in name)
    with warnings.catch_warnings(action="ignore"):
        return function(*arguments, **options)


@pytest.mark.parametrize("name", NAMES)
def test_types_shapes_and_warnings(name):
    arrays = [random_array((4, 3, 5), dtype) for dtype in "?bBiLlefdF"]
    arrays += [with_holes(dtype) for dtype in "efd"]
    arrays += [random_array((4, 3, 5), ">i2"), with_holes(">f4")]
    arrays += [with_holes("f")[:, 1:, 2:].T, np.full((2, 1, 3), np.nan), np.zeros((2, 0, 3))]
    for a, axis in itertools.product(arrays, [None, 0, -1, (0, 2), ()]):
        if not (name.endswith("prod") and a.dtype.char in "eF"):  # NumPy overflows on the way.
            assert_as_numpy(name, a, axis=axis)
    for a, axis in itertools.product(arrays[-5:], [None, np.int8(1)]):
        assert_as_numpy(name, a, axis=axis, keepdims=True)
        assert_as_numpy(name, a[:, 0, 0] if a.size else a.ravel(), axis=0)


@pytest.mark.parametrize("name", NAMES)
def test_infinities_and_overflow(name):
    inf, nan, big = np.inf, np.nan, 3e38
    rows = [[1, 2, inf], [inf, -inf, 1], [nan, inf, inf], [nan, -inf, nan], [inf, -inf, nan]]
    for row in [*rows, [big, big, nan], [big, big]]:
        if name.endswith(("mean", "var", "std")) and row[0] == big:  # NumPy's sum overflows.
            result, _ = outcome(getattr(snp, name), np.array(row, np.float32))
            right = np.float32(big if name.endswith("mean") else 0)
            np.testing.assert_equal(result, right if "nan" in name or len(row) == 2 else nan)
        else:
            assert_as_numpy(name, np.array(row, np.float32))
            with np.errstate(all="raise"):
                assert_as_numpy(name, np.array([row, row], np.float32), axis=1)


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("dtype", "fd")
def test_infinities_in_some_slices(name, dtype):
    for a in with_holes(dtype), np.nan_to_num(with_holes(dtype), nan=1):
        a[1, 0, 0] = a[1, 2, 3] = np.inf
        a[3, 2, 3] = -np.inf
        for axis, keepdims in itertools.product([0, 1, (0, 2), (2, 1)], [False, True]):
            assert_as_numpy(name, a, axis=axis, keepdims=keepdims)
        assert_as_numpy(name, a, axis=0, where=np.arange(5) != 4)
        if "quantile" in name:
            assert_as_numpy(name, a, [0, 0.4, 1], axis=0, method="midpoint")


@pytest.mark.parametrize("name", ["nanquantile", "nanmedian", "nanmean", "std", "sum"])
def test_numpy_is_given_only_the_slices_with_an_infinity(name, monkeypatch):
    a, shapes, original = np.ones((30, 10, 20)), [], getattr(np, name)
    a[3, 4, 5] = np.inf
    monkeypatch.setattr(np, name, lambda a, **rest: shapes.append(a.shape) or original(a, **rest))
    outcome(getattr(snp, name), a, *leading(name), axis=0)
    assert [shape for shape in shapes if shape != (2,)] == [(1, 30)]


def test_a_warning_is_repeated_only_for_a_filter_that_shows_it(monkeypatch):
    warned = []
    monkeypatch.setattr(warnings, "warn", lambda *arguments, **_: warned.append(arguments))
    for action, times in ("default", 1), ("ignore", 1), ("always", 50):
        warned.clear()
        with warnings.catch_warnings(action=action):
            snp.nanmedian(np.full((3, 50), np.nan), 0)
        assert len(warned) == times


@pytest.mark.parametrize("name", ["prod", "nanprod"])
def test_initial_brings_a_product_back_into_range(name):
    prod = getattr(snp, name)
    assert prod(np.full(400, 0.1), initial=1e300) == pytest.approx(1e-100, 1e-12, 0)
    assert prod(np.full(320, 0.1), initial=1e300) == pytest.approx(1e-20, 1e-12, 0)
    assert prod(np.full(400, 10.0), initial=1e-300) == pytest.approx(1e100)
    assert prod(np.full((1, 50), 0.1, "f"), 1, initial=1e30) == pytest.approx(1e-20, 1e-5, 0)


@pytest.mark.parametrize("dtype", "bhil")
@pytest.mark.parametrize("method", ["linear", "midpoint"])
def test_the_step_between_integers_does_not_wrap(dtype, method):
    unit = 2 ** (8 * np.dtype(dtype).itemsize - 8)
    a = np.array([-100 * unit, 120 * unit], dtype)
    assert snp.quantile(a, 0.5, method=method) == 10 * unit
    assert snp.nanpercentile(a[None], [50], 1, method=method) == 10 * unit
    assert snp.quantile(a, 0.25) == -45 * unit


@pytest.mark.parametrize("name", NAMES)
def test_options_and_their_errors(name):
    a, mask = with_holes("f"), np.arange(5) != 3
    choices = {
        "axis": [3, (0, 0), [0, 1], 1.0, True, "0"],
        "keepdims": [None, 1],
        "dtype": ["d", "e", "i", "?", "D", object, "nonsense"],
        "where": [True, False, mask, mask.tolist(), mask * 1, np.zeros(5, bool), mask[:2], None],
        "initial": [1.5, np.nan, None, "a"],
        "ddof": [1, 2.5, 4, -1, None],
        "correction": [1],
        "mean": [np.ones((1, 3, 5))],
        "method": ["lower", "higher", "nearest", "midpoint", "hazen", "none"],
        "weights": [np.ones(4)],
        "unknown": [0],
    }
    for x in (a, np.nan_to_num(a, nan=1), random_array(a.shape, "h")):
        for option, values in choices.items():
            for value in values:
                assert_as_numpy(name, x, **{"axis": 0, option: value})
        assert_as_numpy(name, x, axis=0, initial=1, where=mask)
        assert_as_numpy(name, x, axis=0, ddof=1, correction=1)


@pytest.mark.parametrize("name", NAMES)
def test_out(name):
    a = np.nan_to_num(with_holes("f"), nan=1)
    for dtype, shape in itertools.product("fdl", [(3, 5), (5,)]):
        outs = np.zeros((2, *shape), dtype)
        (ours, _), (theirs, _) = (
            outcome(getattr(module, name), a, *leading(name), axis=0, out=out)
            for module, out in zip((snp, np), outs, strict=True)
        )
        assert type(ours) is type(theirs)
        assert isinstance(ours, Exception) or np.shares_memory(ours, outs[0])
        np.testing.assert_allclose(*outs, 1e-5)


@pytest.mark.parametrize("name", NAMES)
def test_other_inputs_keep_their_meaning(name, tmp_path):
    a = with_holes("d")[1]
    np.save(tmp_path / "a.npy", a)
    others = [
        a.tolist(),
        2.5,
        np.float32(2),
        np.array(2.0),
        np.ma.masked_invalid(a),
        pd.Series(a[1]),
    ]
    others += [a.astype(t) for t in (object, "g", bfloat16)]
    others += [np.load(tmp_path / "a.npy", mmap_mode="r"), a.reshape((1,) * 8 + a.shape)]
    for x in [*others, np.array([3, 1], "m8[s]"), a.astype(">f8")]:
        ours, theirs = (outcome(getattr(module, name), x, *leading(name)) for module in (snp, np))
        assert (type(ours[0]), ours[1]) == (type(theirs[0]), theirs[1])
        assert str(ours[0])[:8] == str(theirs[0])[:8]


@pytest.mark.parametrize("name", ["quantile", "nanquantile"])
@pytest.mark.parametrize("method", get_args(QuantileMethod))
def test_quantiles_have_the_bits_of_numpy(name, method):
    if method == "closest_observation" and np.lib.NumpyVersion(np.__version__) < "2.0.1":
        pytest.skip("this NumPy breaks the method's ties against its definition")
    random = np.random.default_rng(1)
    qs = [0.37, np.float64(0.7), np.float32(0.7), 1, [0, 1], np.linspace(0, 1, 23), [[0.5]], []]
    for dtype, q in itertools.product("efdl", [*qs, 1.5, np.nan, "a"]):
        a = (random.standard_normal((31, 4)) * 100).astype(dtype)
        assert_as_numpy(name, a, q, axis=0, method=method)
        if dtype != "l":
            a[:, 1], a[:6, 2] = np.nan, np.nan
            for x, axis in [(a, 0), (a[:, 1:], 0), (a, None)]:
                assert_as_numpy(name, x, q, axis=axis, method=method)


@pytest.mark.parametrize("name", NAMES)
def test_ordinary_calls_are_served_by_strida(name):
    holes = with_holes("f")
    arrays = [random_array(holes.shape, "B"), np.nan_to_num(holes, nan=1).astype("d")]
    if name not in ("prod", "nanargmin", "nanargmax"):
        arrays.append(holes)
    for a, axis in itertools.product(arrays, [None, 0, 2]):
        assert served(name, a, *leading(name), axis=axis).shape == a.sum(axis).shape


def test_sums_are_more_accurate():
    a = np.full((2_000_000, 2), 288, np.float32) + np.float32([0.1, np.nan])
    assert abs(np.mean(a, 0)[0] - 288.1) > 0.1
    for function in (snp.mean, snp.nanmean):
        assert outcome(function, a, 0)[0][0] == pytest.approx(288.1, 1e-6)


def test_a_warning_points_at_the_caller():
    with pytest.warns(RuntimeWarning, match="Mean of empty slice") as caught:
        snp.nanmean(np.full(3, np.nan))
    assert [each.filename for each in caught] == [__file__]


def test_the_module_stands_in_for_numpy():
    assert strida.numpy is snp
    for name in NAMES:
        ours, theirs = getattr(snp, name), getattr(np, name)
        assert ours is not theirs and pickle.loads(pickle.dumps(ours)) is ours
        assert inspect.signature(ours) == inspect.signature(theirs)
    assert (snp.ndarray, snp.linalg, snp.__version__) == (np.ndarray, np.linalg, np.__version__)
    assert set(dir(snp)) == set(dir(np)) and not hasattr(snp, "nothing")
    names = {}
    exec("from strida.numpy import *", names)
    assert (names["nanmean"], names["arange"]) == (snp.nanmean, np.arange)


def test_submodules_are_those_of_numpy():
    run_python("""
        import sys, numpy, pytest
        from strida.numpy.linalg import norm
        import strida.numpy.lib.stride_tricks as tricks
        from strida.numpy.polynomial.chebyshev import Chebyshev
        import strida.numpy.testing
        assert norm is numpy.linalg.norm and Chebyshev is numpy.polynomial.Chebyshev
        assert tricks is numpy.lib.stride_tricks is sys.modules["numpy.lib.stride_tricks"]
        assert strida.numpy.testing is numpy.testing and tricks.__spec__.name.startswith("numpy.")
        with pytest.raises(ModuleNotFoundError):
            import strida.numpy.nothing
    """)


def test_dask_takes_the_functions():
    x = da.arange(10, chunks=3)
    assert da.reduction(x, snp.sum, snp.sum, dtype=float).compute() == 45
    assert da.reduction(x, snp.nanmax, snp.nanmax, dtype=int).compute() == 9


def test_the_tests_that_numpy_ships_for_its_nan_functions(tmp_path):
    """They run in a process of their own, where their `np` is strida.numpy."""
    source = Path(np.__file__).parent.joinpath("lib/tests/test_nanfunctions.py").read_text()
    assert source.count("import numpy as np\n") == 1
    (tmp_path / "test_theirs.py").write_text(
        source.replace("import numpy as", "import strida.numpy as")
    )
    output = run_python(f"""
        import collections, json, sys, pytest
        from strida.numpy import _quantiles, _reductions

        served = collections.Counter()
        def counting(*arguments, deliver=_reductions.deliver):
            result = deliver(*arguments)
            served[sys._getframe(2).f_locals["original"].__name__] += 1
            return result
        _quantiles.deliver = _reductions.deliver = counting
        options = ["-q", "-Werror", "-omarkers=thread_unsafe", "-pno:hypothesispytest"]
        status = pytest.main([*options, {str(tmp_path)!r}])
        print(json.dumps(served))
        sys.exit(status)
    """)
    counts = json.loads(output.splitlines()[-1])
    assert all(counts.get(f"nan{name}", 0) >= 10 for name in SERVERS), str(counts)
