"""Statistics of a climate cube with holes, beside NumPy, Bottleneck, numbagg and PyTorch.

A word picks the cases whose names hold it, and `size=F` makes every leading axis F times as long.
"""

import dataclasses
import functools
import importlib
import importlib.util
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np

import strida
from strida import _core
from strida.bench._cases import sized
from strida.bench._job import Call, agrees
from strida.bench._machine import Array, Machine
from strida.bench._measure import WrongResultError, library_of
from strida.bench._report import duration, print_ratios, print_table, progress
from strida.bench._studies import Rows, print_growth
from strida.bench._timing import host_timer, race

CUBE = (730, 144, 288)
VECTOR = 30_000_000
FRAMES = (25, 1080, 1920)
LIBRARIES = ("numpy", "bottleneck", "numbagg", "torch")
_QUANTILES = [0.1, 0.5, 0.9]
# Results are checked against float64 at this stride along the last axis that is kept.
_CHECKED = slice(None, None, 7)
_OUR_ERROR, _PEER_ERROR = 1e-5, 1e-3


@dataclasses.dataclass
class _Job:
    """A peer gets its library as its argument. One whose name ends in "alone" does only a part."""

    x: Array
    strida: Call
    exact: Call
    peers: dict[str, Callable[[Any], Any]]
    checked: Any = (..., _CHECKED)


class _Jobs:
    """Each public method is a case. The data is made when a case first needs it."""

    def __init__(self, machine: Machine, size: float) -> None:
        self.machine, self.size = machine, size

    def _sized(self, shape: tuple[int, ...]) -> tuple[int, ...]:
        return (max(round(shape[0] * self.size), 2), *shape[1:])

    def _temperatures(self, shape: tuple[int, ...]) -> Array:
        values = self.machine.hold(self.machine.normals(self._sized(shape))).array
        values *= 10
        values += 288
        return values

    @functools.cached_property
    def _cube(self) -> Array:
        """A fifth of the cells are NaN at all times, and a twentieth of the rest at random."""
        cube, random = self._temperatures(CUBE), np.random.default_rng(1)
        is_land = random.random(cube.shape[1:]) < 0.2
        for grid in cube:
            grid[is_land | (random.random(grid.shape, np.float32) < 0.05)] = np.nan
        return cube

    def _along_time(self, ours: Call, x: Array, name: str, **peers: Any) -> _Job:
        """`name` is that of a NaN function which NumPy, Bottleneck and numbagg all have."""
        options = {"ddof": 0} if name in ("nanstd", "nanvar") else {}
        for library in ("numpy", "bottleneck", "numbagg"):
            peers.setdefault(library, lambda m: getattr(m, name)(x, axis=0, **options))
        return _Job(x, ours, lambda: getattr(np, name)(x[..., _CHECKED].astype(float), 0), peers)

    def _mean(self, x: Array) -> _Job:
        def by_parts(_: Any) -> Any:
            is_present = x == x
            return np.add.reduce(x, 0, where=is_present) / np.count_nonzero(is_present, 0)

        peers = {"numpy where": by_parts, "torch": lambda m: m.from_numpy(x).nanmean(0)}
        return self._along_time(lambda: strida.mean(x, 0, skipna=True), x, "nanmean", **peers)

    def mean_along_time(self) -> _Job:
        return self._mean(self._cube)

    def mean_with_time_contiguous(self) -> _Job:
        return self._mean(np.moveaxis(self.machine.hold(np.moveaxis(self._cube, 0, 2)).array, 2, 0))

    def max_along_time(self) -> _Job:
        x = self._cube

        def in_torch(torch: Any) -> Any:
            largest = torch.from_numpy(x).nan_to_num(-np.inf).amax(0)
            return largest.masked_fill_(largest == -np.inf, np.nan)

        return self._along_time(lambda: strida.max(x, 0, skipna=True), x, "nanmax", torch=in_torch)

    def std_along_time(self) -> _Job:
        x = self._cube

        def in_torch(torch: Any) -> Any:
            t = torch.from_numpy(x)
            return (t - t.nanmean(0)).square_().nanmean(0).sqrt_()

        return self._along_time(lambda: strida.std(x, 0, skipna=True), x, "nanstd", torch=in_torch)

    def _variance(self, x: Array) -> _Job:
        def in_two_passes(torch: Any) -> Any:
            t = torch.from_numpy(x)
            return (t - t.mean(0)).square_().mean(0)

        peers = {
            "numpy": lambda _: x.var(0),
            "torch": lambda m: m.from_numpy(x).var(0, correction=0),
            "torch in two passes": in_two_passes,
        }
        return self._along_time(lambda: strida.var(x, 0), x, "nanvar", **peers)

    def var_along_time_without_nan(self) -> _Job:
        return self._variance(self._temperatures(CUBE))

    def var_of_a_vector(self) -> _Job:
        x = self._temperatures((VECTOR,))
        return dataclasses.replace(self._variance(x), exact=lambda: x.var(dtype=float), checked=...)

    def weighted_mean_over_space(self) -> _Job:
        x = self._cube
        w = np.cos(np.linspace(-1.56, 1.56, x.shape[1], dtype=np.float32))

        def by_rows(sums: Any, counts: Any, weights: Any = w) -> Any:
            return (sums @ weights) / (counts @ weights)

        def in_numpy(x: Array) -> Any:
            is_present = x == x
            return by_rows(np.where(is_present, x, 0).sum(2), np.count_nonzero(is_present, 2))

        def in_torch(torch: Any) -> Any:
            t = torch.from_numpy(x)
            return by_rows(t.nansum(2), (t == t).sum(2, dtype=t.dtype), torch.from_numpy(w))

        peers = {
            "numpy": lambda _: in_numpy(x),
            "bottleneck": lambda m: by_rows(m.nansum(x, 2), np.count_nonzero(x == x, 2)),
            "numbagg": lambda m: by_rows(m.nansum(x, axis=2), m.nancount(x, axis=2)),
            "torch": in_torch,
        }
        ours = functools.partial(strida.mean, x, (1, 2), skipna=True, weights=w[:, None])
        return _Job(x, ours, lambda: in_numpy(x[_CHECKED].astype(float)), peers)

    def weighted_var_over_space(self) -> _Job:
        x = self._cube
        w = np.cos(np.linspace(-1.56, 1.56, x.shape[1], dtype=np.float32))

        def in_two_passes(x: Any, w: Any, nansum: Any) -> Any:
            total = nansum((x == x) * w[:, None], (1, 2))
            deviations = x - (nansum(x, 2) @ w / total)[:, None, None]
            deviations *= deviations
            return nansum(deviations, 2) @ w / total

        peers = {
            "numpy": lambda _: in_two_passes(x, w, np.nansum),
            "numbagg": lambda m: in_two_passes(x, w, lambda a, axis: m.nansum(a, axis=axis)),
            "torch": lambda m: in_two_passes(m.from_numpy(x), m.from_numpy(w), m.nansum),
        }
        ours = functools.partial(strida.var, x, (1, 2), skipna=True, weights=w[:, None])
        wide = w.astype(float)
        return _Job(
            x, ours, lambda: in_two_passes(x[_CHECKED].astype(float), wide, np.nansum), peers
        )

    def corr_with_one_series(self) -> _Job:
        """The series warms every cell, so that no correlation is near 0."""
        series = self.machine.normals((len(self._cube),), 7)
        x = self.machine.hold(self._cube + 10 * series[:, None, None]).array

        def by_products(m: Any, x: Any, y: Any) -> Any:
            cells, is_present = x.reshape(len(x), -1), (x == x).reshape(len(x), -1)
            powers = m.stack([m.ones_like(y), y, y * y])
            count, sum_y, squares_y = powers @ m.asarray(is_present, dtype=y.dtype)
            deviations = m.where(is_present, cells - m.nansum(cells, 0) / count, 0)
            spreads = m.einsum("tc,tc->c", deviations, deviations) * (squares_y - sum_y**2 / count)
            return (y @ deviations / m.sqrt(spreads)).reshape(x.shape[1:])

        peers = {
            "numpy": lambda m: by_products(m, x, series),
            "torch": lambda m: by_products(m, m.from_numpy(x), m.from_numpy(series)),
        }
        ours = functools.partial(strida.corr, x, series[:, None, None], 0, skipna=True)
        wide = series.astype(float)
        return _Job(x, ours, lambda: by_products(np, x[..., _CHECKED].astype(float), wide), peers)

    def _monthly(self, op: Any, **options: Any) -> tuple[_Job, Array]:
        x = self._cube
        days = np.datetime64("2021-01-01") + np.arange(len(x))
        months = days.astype("datetime64[M]").astype(np.int64) % 12

        def by_month(module: Any, x: Array = x) -> Any:
            reduce = getattr(module, f"nan{op}")
            return np.stack([reduce(x[months == month], axis=0) for month in range(12)])

        def in_numbagg(numbagg: Any) -> Any:
            reduce = getattr(numbagg, f"group_nan{op}")
            return np.moveaxis(reduce(x, months, axis=0, num_labels=12, **options), 2, 0)

        peers: dict[str, Any] = {"numpy": by_month, "bottleneck": by_month, "numbagg": in_numbagg}
        ours = functools.partial(strida.group_reduce, x, months, 12, op, skipna=True)
        return _Job(x, ours, lambda: by_month(np, x[..., _CHECKED].astype(float)), peers), months

    def monthly_means(self) -> _Job:
        job, months = self._monthly("mean")

        def in_torch(torch: Any) -> Any:
            t = torch.from_numpy(job.x).flatten(1)
            members = torch.from_numpy(months == np.arange(12)[:, None]).float()
            means = (members @ t.nan_to_num()) / (members @ (t == t).float())
            return means.view(12, *job.x.shape[1:])

        job.peers["torch"] = in_torch
        return job

    def monthly_std(self) -> _Job:
        return self._monthly("std", ddof=0)[0]

    def _median(self, x: Array, *, skipna: bool) -> _Job:
        name = "nanmedian" if skipna else "median"
        peers = {
            "numpy sort alone": lambda _: np.sort(x, 0),
            "bottleneck": lambda m: getattr(m, name)(x, axis=0),
            "numbagg": lambda m: m.nanmedian(x, axis=0),
            "torch lower median alone": lambda m: getattr(m.from_numpy(x), name)(0),
        }
        if not skipna:
            peers["numpy radix sort alone"] = lambda _: np.sort(x, 0, kind="stable")
        ours = functools.partial(strida.median, x, 0, skipna=skipna)
        return _Job(x, ours, lambda: getattr(np, name)(x[..., _CHECKED].astype(float), 0), peers)

    def median_along_time(self) -> _Job:
        return self._median(self._cube, skipna=True)

    def three_quantiles_along_time(self) -> _Job:
        x = self._cube
        peers = {
            "numpy sort alone": lambda _: np.sort(x, 0),
            "numbagg": lambda m: m.nanquantile(x, _QUANTILES, axis=0),
            "torch sort alone": lambda m: m.from_numpy(x).sort(0),
        }
        ours = functools.partial(strida.quantile, x, _QUANTILES, 0, skipna=True)
        return _Job(x, ours, lambda: np.nanquantile(x[..., _CHECKED], _QUANTILES, 0), peers)

    def three_quantiles_of_a_vector(self) -> _Job:
        x = self._temperatures((VECTOR,))
        peers = {
            "numpy sort alone": lambda _: np.sort(x),
            "numpy": lambda _: np.quantile(x, _QUANTILES),
            "numbagg": lambda m: m.nanquantile(x, _QUANTILES),
        }
        ours = functools.partial(strida.quantile, x, _QUANTILES)
        return _Job(x, ours, lambda: np.quantile(x, _QUANTILES), peers, ...)

    def median_of_uint8_frames(self) -> _Job:
        frames = np.random.default_rng(2).integers(0, 256, self._sized(FRAMES), np.uint8)
        return self._median(self.machine.hold(frames).array, skipna=False)


def _libraries(machine: Machine, names: tuple[str, ...]) -> dict[str, Any]:
    found = {n: importlib.import_module(n) for n in names if importlib.util.find_spec(n)}
    if "numbagg" in found:
        numba = importlib.import_module("numba")
        numba.set_num_threads(min(machine.threads, numba.config.NUMBA_NUM_THREADS))
    return found


def _measure(name: str, jobs: _Jobs, libraries: dict[str, Any]) -> dict[str, Any]:
    """A peer that drifts is named, and stays in the race."""
    job: _Job = getattr(jobs, name.replace(" ", "_"))()
    calls = {
        peer: functools.partial(call, libraries[library_of(peer)])
        for peer, call in job.peers.items()
        if library_of(peer) in libraries
    }
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):  # for all-NaN slices
        exact = np.asarray(job.exact())

        def is_right(call: Call, error: float) -> bool:
            return agrees(jobs.machine.to_numpy(call())[job.checked], exact, error * np.abs(exact))

        if not is_right(job.strida, _OUR_ERROR):
            raise WrongResultError(f"strida gave a wrong result for {name}")
        whole = [peer for peer in calls if not peer.endswith("alone")]
        drifting = [peer for peer in whole if not is_right(calls[peer], _PEER_ERROR)]
        for peer in calls.keys() - whole:
            calls[peer]()  # to warm it up, as the check does for the others
        ours = {"strida": job.strida, "sum": lambda: strida.sum(job.x, 0)}
        times = race({each: host_timer(call) for each, call in (ours | calls).items()})
    return {
        "case": name,
        "bytes": job.x.nbytes,
        "scratch_bytes": _core.workspace_size(job.strida),
        **{each: times[each] for each in ours},
        "peers": {peer: times[peer] for peer in calls},
        "drifting": drifting,
    }


def _choose(words: list[str], machine: Machine, kind: type[_Jobs]) -> tuple[list[str], float]:
    if not machine.on_cpu:
        raise ValueError("this suite runs on the CPU")
    return sized(words, [name.replace("_", " ") for name in vars(kind) if name[0] != "_"])


def beside_peers(
    words: list[str], machine: Machine, kind: type[_Jobs] = _Jobs, peers: tuple[str, ...] = ()
) -> Rows:
    """Another suite gives its own subclass of cases, and the libraries of its peers."""
    names, size = _choose(words, machine, kind)
    jobs, libraries = kind(machine, size), _libraries(machine, peers or LIBRARIES)
    rows = [_measure(name, jobs, libraries) for name in progress(names)]
    table = []
    for row in rows:
        times = row["peers"]
        row["ratio"] = min(times.values()) / row["strida"]
        best = (
            min((t for peer, t in times.items() if library_of(peer) == library), default=None)
            for library in libraries
        )
        ours = [row["case"], duration(row["strida"]), f"{row['strida'] / row['sum']:.2f}"]
        table.append([*ours, *map(duration, best), f"{row['ratio']:.2f}"])
    print_table(["case", "strida", "over sum", *libraries, "ratio"], table)
    print_ratios(rows, "cases")
    print("over sum: strida's time over that of its plain sum along the same array's first axis")
    print(", ".join(f"{name} {library.__version__}" for name, library in libraries.items()))
    for row in rows:
        for peer in row["drifting"]:
            print(f"off by more than {_PEER_ERROR:.1%} in {row['case']}: {peer}")
    return rows


def scale(words: list[str], machine: Machine, kind: type[_Jobs] = _Jobs) -> Rows:
    names, size = _choose(words, machine, kind)
    once, tenfold = (
        [_measure(name, jobs, {}) for name in progress(names)]
        for jobs in (kind(machine, size * factor) for factor in (1, 10))
    )
    return print_growth([*map(list, zip(once, tenfold, strict=True))], "sum")
