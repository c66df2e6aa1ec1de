"""Tells whether strida understands the installed release of xarray."""

import operator
import re
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
import xarray as xr

_OLDEST_TESTED, _NEWEST_TESTED = (2024, 10, 0), (2026, 9, 0)

_call = operator.methodcaller
_REDUCTIONS = (_call("sum"), _call("std"), _call("count"), _call("median"))
_QUANTILE = _call("quantile", [0.2, 0.5])


def _each(makers: list[Any], methods: Any = _REDUCTIONS) -> Callable[[Any], list[Any]]:
    return lambda source: [method(make(source)) for make in makers for method in methods]


def _groups(source: Any) -> list[Any]:
    keys = [_call("groupby", key) for key in ("time.month", "basin", ["time.month", "x"])]
    results = _each([*keys, _call("groupby_bins", "x", [0, 1, 2, 9])], [_call("std")])(source)
    by_month = source.groupby("time.month")
    results += _each([lambda _: by_month], [*_REDUCTIONS, _QUANTILE, _call("first")])(source)
    return [*results, by_month - by_month.mean()]


def _pairs(source: Any) -> list[Any]:
    if isinstance(source, xr.Dataset):
        return []
    return [pair(source, source[1:, 0] ** 2, "time") for pair in (xr.cov, xr.corr)]


_EXAMPLES: dict[str, Callable[[Any], list[Any]]] = {
    "reductions": _each([lambda source: source], [*_REDUCTIONS, _QUANTILE, _call("max", "x")]),
    "weighted": _each([lambda source: source.weighted(source.x)], _REDUCTIONS[:2]),
    "groupby": _groups,
    "resample": _each([_call("resample", time="MS")], _REDUCTIONS[:2]),
    "rolling": _each([_call("rolling", time=4, center=True, min_periods=2)]),
    "coarsen": _each([_call("coarsen", time=4, boundary="pad")], _REDUCTIONS[:2]),
    "cov and corr": _pairs,
}


def is_tested(release: str) -> bool:
    numbers = re.fullmatch(r"(\d+)\.(\d+)\.(\d+)", release)
    return bool(numbers and _OLDEST_TESTED <= tuple(map(int, numbers.groups())) <= _NEWEST_TESTED)


def examples(family: str) -> list[Any]:
    """The results of a few calls, on data with missing values and an empty month."""
    values = np.sin(np.arange(18, dtype=np.float32)).reshape(6, 3)
    values[1, 1] = np.nan
    coords = {
        "time": np.datetime64("2021-01-20", "ns") + np.timedelta64(6, "D") * np.r_[:4, 12:14],
        "x": ("x", [0.5, 0.7, 4], {"units": "m"}),
        "basin": (("time", "x"), np.arange(18).reshape(6, 3) % 4),
        "height": 2,
    }
    array = xr.DataArray(values, coords, ("time", "x"), "depth", {"units": "m"})
    with (
        xr.set_options(use_flox=False, use_numbagg=False, use_bottleneck=False),
        warnings.catch_warnings(action="ignore"),
    ):
        return [*_EXAMPLES[family](array), *_EXAMPLES[family](array.to_dataset(promote_attrs=True))]


def are_alike(result: Any, expected: Any) -> bool:
    """Only the last digits of the data may differ."""
    ours, theirs = (
        each if isinstance(each, xr.DataArray) else each.depth for each in (result, expected)
    )
    return bool(
        (ours.dtype, ours.shape, result.attrs) == (theirs.dtype, theirs.shape, expected.attrs)
        and np.allclose(ours, theirs, 1e-4, 1e-5, equal_nan=True)
        and ours.copy(data=theirs.data).identical(theirs)
    )
