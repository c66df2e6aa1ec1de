"""Moving windows beside Bottleneck, numbagg, pandas and polars.

The cube, the words and the method are those of the statistics. A window needs one element.
"""

import functools
from typing import Any

import numpy as np

import strida
from strida.bench import _statistics
from strida.bench._machine import Array, Machine
from strida.bench._statistics import _Job, _Jobs
from strida.bench._studies import Rows

SERIES = (1000, 20_000)
LONG_SERIES = 10_000_000
LONG_WINDOW = 100_000
LIBRARIES = ("bottleneck", "numbagg", "pandas", "polars")
# So many results are checked, each from its own window.
_CHECKED_RESULTS = 300


def _exact(x: Array, window: int, op: str, axis: int, places: tuple[Array, ...]) -> Array:
    """A spread needs two elements."""
    results = []
    for place in zip(*places, strict=True):
        index: list[Any] = list(place)
        index[axis] = slice(max(place[axis] - window + 1, 0), place[axis] + 1)
        options = {"ddof": 1} if op == "std" else {}
        results.append(getattr(np, f"nan{op}")(x[tuple(index)].astype(float), **options))
    return np.array(results)


class _Windows(_Jobs):
    @functools.cached_property
    def _series(self) -> Array:
        return self.machine.hold(self._temperatures(SERIES).astype(float)).array

    @functools.cached_property
    def _long_series(self) -> Array:
        return self.machine.hold(self._temperatures((LONG_SERIES,)).astype(float)).array

    def _job(self, x: Array, op: str, window: int, axis: int) -> _Job:
        """The frames are made once, with a contiguous column for each series. A peer with a frame
        gives one too, which becomes an array only when it is checked."""
        options: Any = {"ddof": 1} if op == "std" else {}
        shape = np.moveaxis(x, axis, -1).shape

        @functools.cache
        def frame(module: Any) -> Any:
            columns = np.ascontiguousarray(np.moveaxis(x, axis, -1)).reshape(-1, shape[-1]).T
            if module.__name__ == "pandas":
                return module.DataFrame(columns, copy=False)
            return module.DataFrame(columns, orient="row", nan_to_null=True)

        class InFrame:
            def __init__(self, result: Any) -> None:
                self.result = result

            def __array__(self, *_: Any, **__: Any) -> Any:
                return np.moveaxis(self.result.to_numpy().T.reshape(shape), -1, axis)

        def in_pandas(pandas: Any) -> Any:
            return InFrame(getattr(frame(pandas).rolling(window, 1), op)())

        def in_polars(polars: Any) -> Any:
            rolling = getattr(polars.all(), f"rolling_{op}")(window, min_samples=1)
            return InFrame(frame(polars).select(rolling))

        peers = {
            "bottleneck": lambda m: getattr(m, f"move_{op}")(x, window, 1, axis, **options),
            "pandas": in_pandas,
            "polars": in_polars,
        }
        if op in ("mean", "std"):  # It has no others.
            peers["numbagg"] = lambda m: getattr(m, f"move_{op}")(
                x, window=window, min_count=1, axis=axis
            )

        def ours() -> Any:
            if op == "median":
                return strida.moving_quantile(x, window, 0.5, axis, min_count=1)
            return strida.moving(x, window, op, axis, min_count=1, **options)  # type: ignore[arg-type]

        random = np.random.default_rng(4)
        places = tuple(random.integers(0, extent, _CHECKED_RESULTS) for extent in x.shape)
        return _Job(x, ours, lambda: _exact(x, window, op, axis, places), peers, places)

    def mean_of_31_in_the_cube(self) -> _Job:
        return self._job(self._cube, "mean", 31, 0)

    def std_of_61_in_the_cube(self) -> _Job:
        return self._job(self._cube, "std", 61, 0)

    def max_of_7_in_the_cube(self) -> _Job:
        return self._job(self._cube, "max", 7, 0)

    def median_of_11_in_the_cube(self) -> _Job:
        return self._job(self._cube, "median", 11, 0)

    def mean_of_20_in_1000_series(self) -> _Job:
        return self._job(self._series, "mean", 20, 1)

    def std_of_20_in_1000_series(self) -> _Job:
        return self._job(self._series, "std", 20, 1)

    def max_of_250_in_1000_series(self) -> _Job:
        return self._job(self._series, "max", 250, 1)

    def mean_of_100000_in_one_series(self) -> _Job:
        return self._job(self._long_series, "mean", LONG_WINDOW, 0)

    def median_of_1001_in_one_series(self) -> _Job:
        return self._job(self._long_series, "median", 1001, 0)


def beside_peers(words: list[str], machine: Machine) -> Rows:
    return _statistics.beside_peers(words, machine, _Windows, LIBRARIES)


def scale(words: list[str], machine: Machine) -> Rows:
    return _statistics.scale(words, machine, _Windows)
