"""Runs the installed xarray's own tests with strida's switch on, and checks that it served them.

usage: check_xarray.py [ARGUMENT FOR PYTEST...]
"""

import collections
import os
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy
import pytest
import xarray

import strida.xarray

WHOLE_FILES = ["groupby", "rolling", "coarsen", "weighted"]
# Of these files, the tests whose names hold one of the words.
OTHER_FILES = ["computation", "dataarray", "dataset", "duck_array_ops", "dask"]
WORDS = ["cov", "corr", "reduce", "quantile", "mean", "count", "argm", "idxm", "rolling", "groupby"]
# The switch must serve most calls of each of these.
KINDS = ["DataArray", "Dataset", "xarray"] + [
    source + kind
    for source in ("DataArray", "Dataset")
    for kind in ("GroupBy", "Resample", "Rolling", "Coarsen", "Weighted")
]
# The tests that cannot pass, and why.
FAILING = dict.fromkeys(
    ["test_dask_da_groupby_median", "test_dask_da_resample_median", "test_default_flox_method"],
    "it asserts that xarray calls flox",
)
# These demand equal bits from two orders of additions. They get room for the last digits.
OF_BITS = [
    "test_cftime_resample_gh_9108",
    "test_multiple_groupers",
    "test_groupby_reduce_dimension_error",
    "test_groupby_reduce_keep_attrs",
    "test_weighted_var_no_nan",
    "test_weighted_std_no_nan",
]
if xarray.__version__ < "2025":
    FAILING["test_dask_da_groupby_quantile"] = (
        "it asserts that a group of several chunks is refused"
    )


def assert_identical_but_for_rounding(actual: Any, expected: Any) -> None:
    xarray.testing.assert_allclose(actual, expected, rtol=1e-13, atol=1e-15)
    is_array = isinstance(expected, xarray.DataArray)
    data = expected.data if is_array else {name: each.data for name, each in expected.items()}
    xarray.testing.assert_identical(actual.copy(data=data), expected)


class SwitchedOn:
    """A plugin for pytest."""

    def __init__(self) -> None:
        self.served: collections.Counter[str] = collections.Counter()
        self.passed_on: collections.Counter[str] = collections.Counter()

    def pytest_collection_modifyitems(self, items: list[pytest.Function]) -> None:
        items[:] = [
            item
            for item in items
            if item.path.stem.removeprefix("test_") in WHOLE_FILES
            or any(
                word in item.nodeid.partition("::")[2].partition("[")[0].lower() for word in WORDS
            )
        ]
        for item in items:
            if reason := FAILING.get(item.originalname):
                item.add_marker(pytest.mark.xfail(reason=reason))

    @pytest.fixture(autouse=True)
    def switch(self, request: Any, monkeypatch: pytest.MonkeyPatch) -> Iterator[None]:
        numpy.random.seed(0)  # Some tests draw their data.
        if request.node.originalname in OF_BITS:
            for name in ("assert_identical", "assert_equal"):
                monkeypatch.setattr(request.module, name, assert_identical_but_for_rounding, False)
        with strida.xarray.accelerate() as switch:
            yield
        for total, counts in ((self.served, switch.served), (self.passed_on, switch.passed_on)):
            for method, count in counts.items():
                total[method.partition(".")[0]] += count


def main(*arguments: str) -> None:
    folder, plugin = Path(xarray.__file__).parent / "tests", SwitchedOn()
    files = [str(folder / f"test_{name}.py") for name in WHOLE_FILES + OTHER_FILES]
    settings = ["-c", os.devnull, f"--rootdir={folder}", "-p", "no:cacheprovider"]
    status = pytest.main([*settings, "-q", "--disable-warnings", *files, *arguments], [plugin])
    for kind in KINDS:
        print(f"{kind:18} {plugin.served[kind]:6} served {plugin.passed_on[kind]:6} passed on")
    unserved = [kind for kind in KINDS if plugin.served[kind] <= plugin.passed_on[kind]]
    sys.exit(status or (f"strida served too few calls of {unserved}" if unserved else None))


if __name__ == "__main__":
    main(*sys.argv[1:])
