"""Groups and pairs beside flox, numbagg, pandas, polars and NumPy, and on Dask beside flox.

The cube, the words and the method are those of the statistics.
"""

import contextlib
import functools
import importlib.util
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

import strida
from strida.bench import _statistics
from strida.bench._machine import Array, Machine
from strida.bench._statistics import _CHECKED, _Job, _Jobs
from strida.bench._studies import Rows

VECTOR = 5_000_000
FEW_LABELS, MANY_LABELS, VERY_MANY_LABELS = 100, 100_000, 1_000_000
LIBRARIES = ("numpy", "bottleneck", "numbagg", "flox", "pandas", "polars", "torch")
# So many of a vector's groups are checked.
_CHECKED_GROUPS = 20
_CHUNKS = 10


def _in_flox(flox: Any, x: Any, labels: Array, func: str, axis: int = 0, **options: Any) -> Any:
    """It reduces the last axis."""
    groups = np.arange(labels.max() + 1)
    last = np.moveaxis(x, axis, -1)
    result = flox.groupby_reduce(last, labels, func=func, expected_groups=groups, **options)[0]
    return np.moveaxis(result, -1, axis)


def _one_by_one(reduce: Callable[..., Any], x: Array, labels: Array, size: int, **more: Any) -> Any:
    return np.stack([reduce(x[labels == group], axis=0, **more) for group in range(size)])


def _months(count: int) -> Array:
    """Of so many days, counted from the first."""
    months = (np.datetime64("2021-01-01") + np.arange(count)).astype("datetime64[M]")
    return np.asarray(months - months[0], np.int64)


class _Vectors(_Jobs):
    @functools.cached_property
    def _vector(self) -> Array:
        return self.machine.hold(self._temperatures((VECTOR,)).astype(float)).array

    def _labels(self, size: int) -> Array:
        """Random, and each at least once."""
        random = np.random.default_rng(3)
        labels = random.integers(0, size, len(self._vector))
        labels[random.choice(len(labels), size, replace=False)] = np.arange(size)
        return self.machine.hold(labels).array

    def _of_vector(self, op: str, labels: Array, ours: Callable[[], Any], **peers: Any) -> _Job:
        x, checked = self._vector, min(labels.max() + 1, _CHECKED_GROUPS)
        exact = functools.partial(_one_by_one, getattr(np, op), x, labels, checked)
        return _Job(x, ours, exact, peers, slice(checked))


class _InMemory(_Vectors):
    def _in_frames(self, op: str, labels: Array, **options: Any) -> dict[str, Any]:
        """The frames are made once. Their results are in the order of the labels."""
        x = self._vector
        frame = functools.cache(lambda module: module.DataFrame({"x": x, "label": labels}))

        def in_polars(polars: Any) -> Any:
            statistic = getattr(polars.col("x"), op)(**options)
            return frame(polars).group_by("label").agg(statistic).sort("label")["x"].to_numpy()

        def in_pandas(pandas: Any) -> Any:
            return getattr(frame(pandas).groupby("label")["x"], op)(**options).to_numpy()

        return {"pandas": in_pandas, "polars": in_polars}

    def _std(self, size: int) -> _Job:
        x, labels = self._vector, self._labels(size)

        def by_sums(_: Any) -> Any:
            count, total, squares = (np.bincount(labels, each, size) for each in (None, x, x * x))
            return np.sqrt(squares / count - (total / count) ** 2)

        peers = self._in_frames("std", labels, ddof=0) | {
            "numpy": by_sums,
            "numbagg": lambda m: m.group_nanstd(x, labels, num_labels=size, ddof=0),
            "flox": lambda m: _in_flox(m, x, labels, "nanstd"),
        }
        return self._of_vector(
            "std", labels, lambda: strida.group_reduce(x, labels, size, "std"), **peers
        )

    def _median_of_vector(self, size: int) -> _Job:
        x, labels = self._vector, self._labels(size)

        def after_a_radix_sort(_: Any) -> Any:
            grouped = x[labels.astype(np.uint8).argsort(kind="stable")]
            parts = np.split(grouped, np.bincount(labels).cumsum()[:-1])
            return np.array([np.median(part, overwrite_input=True) for part in parts])

        peers = self._in_frames("median", labels) | {
            "flox": lambda m: _in_flox(m, x, labels, "median")
        }
        peers |= {"numpy": after_a_radix_sort} if size <= 256 else {}
        return self._of_vector(
            "median", labels, lambda: strida.group_quantile(x, labels, size, 0.5), **peers
        )

    def monthly_std(self) -> _Job:
        job, months = self._monthly("std", ddof=0)
        job.peers["flox"] = lambda m: _in_flox(m, job.x, months, "nanstd")
        return job

    def quantile_by_73_groups(self) -> _Job:
        x, labels = self._cube, np.arange(len(self._cube)) % 365 // 5
        size = int(labels.max() + 1)

        # flox, numbagg and NumPy's nanquantile each take more than ten seconds.
        peers: dict[str, Any] = {
            "numpy sort alone": lambda _: [np.sort(x[labels == n], 0) for n in range(size)]
        }
        ours = functools.partial(strida.group_quantile, x, labels, size, 0.9, skipna=True)
        corner = (slice(None), slice(3), _CHECKED)  # NumPy takes these one at a time.
        exact = functools.partial(
            _one_by_one, np.nanquantile, x[corner].astype(float), labels, size, q=0.9
        )
        return _Job(x, ours, exact, peers, corner)

    def corr_with_one_series(self) -> _Job:
        return super().corr_with_one_series()

    def std_by_100_labels(self) -> _Job:
        return self._std(FEW_LABELS)

    def std_by_100000_labels(self) -> _Job:
        return self._std(MANY_LABELS)

    def median_by_100_labels(self) -> _Job:
        return self._median_of_vector(FEW_LABELS)

    def median_by_100000_labels(self) -> _Job:
        return self._median_of_vector(MANY_LABELS)


class _Sums(_Vectors):
    def _sum(self, size: int) -> _Job:
        x, labels = self._vector, self._labels(size)
        peers = {"numpy": lambda _: np.bincount(labels, x, size)}
        return self._of_vector("sum", labels, lambda: strida.group_reduce(x, labels, size), **peers)

    def sum_by_100_labels(self) -> _Job:
        return self._sum(FEW_LABELS)

    def sum_by_100000_labels(self) -> _Job:
        return self._sum(MANY_LABELS)

    def sum_by_a_million_labels(self) -> _Job:
        return self._sum(VERY_MANY_LABELS)


@contextlib.contextmanager
def _on_one_thread() -> Iterator[None]:
    threads = strida.get_num_threads()
    strida.set_num_threads(1)
    try:
        yield
    finally:
        strida.set_num_threads(threads)


class _OnDask(_Vectors):
    """A time covers making the graph, and computing it on Dask's threads."""

    def _lazy(self, x: Array) -> Any:
        import dask.array as da

        return da.from_array(x, (-(-len(x) // _CHUNKS), *x.shape[1:]), name=False).persist()

    def _computed(self, make: Callable[..., Any]) -> Callable[..., Any]:
        def compute(*library: Any) -> Any:
            with _on_one_thread():
                return make(*library).compute(num_workers=self.machine.threads)

        return compute

    def _calls(self, op: Any, x: Array, labels: Array, axis: int = 0) -> Any:
        """strida's, and flox's with each of its engines."""
        from strida import dask as lazily

        lazy, size = self._lazy(x), labels.max() + 1
        peer = functools.partial(_in_flox, x=lazy, labels=labels, func=f"nan{op}", axis=axis)
        if op == "median":
            ours = functools.partial(lazily.group_quantile, lazy, labels, size, 0.5, skipna=True)
            return self._computed(ours), {
                "flox": self._computed(functools.partial(peer, method="blockwise"))
            }
        engines = ["flox", "numpy"] + ["numbagg"] * (
            "numbagg" in LIBRARIES and bool(importlib.util.find_spec("numbagg"))
        )
        peers = {
            f"flox {name}": self._computed(functools.partial(peer, engine=name)) for name in engines
        }
        return self._computed(
            lambda: lazily.group_reduce(lazy, labels, size, op, axis, skipna=True)
        ), peers

    def _of_cube(self, op: str, labels: Array) -> _Job:
        x, corner = self._cube, (slice(None), slice(3), _CHECKED)
        ours, peers = self._calls(op, x, labels)
        reduce, size = getattr(np, f"nan{op}"), labels.max() + 1
        return _Job(
            x,
            ours,
            lambda: _one_by_one(reduce, x[corner].astype(float), labels, size),
            peers,
            corner,
        )

    def _lazy_std(self, size: int) -> _Job:
        labels = self._labels(size)
        ours, peers = self._calls("std", self._vector, labels)
        return self._of_vector("std", labels, ours, **peers)

    def mean_by_month(self) -> _Job:
        return self._of_cube("mean", _months(len(self._cube)) % 12)

    def std_by_month(self) -> _Job:
        return self._of_cube("std", _months(len(self._cube)) % 12)

    def mean_by_day_of_the_year(self) -> _Job:
        return self._of_cube("mean", np.arange(len(self._cube)) % 365)

    def resampled_mean(self) -> _Job:
        return self._of_cube("mean", _months(len(self._cube)))

    def resampled_median(self) -> _Job:
        return self._of_cube("median", _months(len(self._cube)))

    def yearly_max(self) -> _Job:
        return self._of_cube("max", np.arange(len(self._cube)) // 365)

    def mean_by_region(self) -> _Job:
        x = self._cube.reshape(len(self._cube), -1)
        rows, columns = np.indices(self._cube.shape[1:]).reshape(2, -1)
        labels = rows * 3 // (rows.max() + 1) * 3 + columns * 3 // (columns.max() + 1)
        ours, peers = self._calls("mean", x, labels, 1)
        some = x[_CHECKED].T.astype(float)
        return _Job(x, ours, lambda: _one_by_one(np.nanmean, some, labels, 9).T, peers, _CHECKED)

    def std_by_100_labels(self) -> _Job:
        return self._lazy_std(FEW_LABELS)

    def std_by_100000_labels(self) -> _Job:
        return self._lazy_std(MANY_LABELS)

    def corr_with_one_series(self) -> _Job:
        from strida import dask as lazily

        job = super().corr_with_one_series()
        lazy, series = self._lazy(job.x), self.machine.normals((len(job.x),), 7)

        def in_xarray(xarray: Any) -> Any:
            cube = xarray.DataArray(lazy, dims=("time", "y", "x"))
            return xarray.corr(cube, xarray.DataArray(series, dims="time"), "time").data

        ours = self._computed(lambda: lazily.corr(lazy, series[:, None, None], 0, skipna=True))
        return _Job(job.x, ours, job.exact, {"xarray": self._computed(in_xarray)})


def beside_peers(words: list[str], machine: Machine) -> Rows:
    return _statistics.beside_peers(words, machine, _InMemory, LIBRARIES)


def beside_bincount(words: list[str], machine: Machine) -> Rows:
    return _statistics.beside_peers(words, machine, _Sums, ("numpy",))


def on_dask(words: list[str], machine: Machine) -> Rows:
    needed = ("dask", "flox", "xarray")
    if not all(map(importlib.util.find_spec, needed)):
        raise ValueError(f"this suite needs the packages {', '.join(needed)}")
    return _statistics.beside_peers(words, machine, _OnDask, needed[1:])


def scale(words: list[str], machine: Machine) -> Rows:
    return _statistics.scale(words, machine, _InMemory)
