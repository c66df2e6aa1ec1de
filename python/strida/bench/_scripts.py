"""Whole xarray scripts, with strida's switch on and off.

Off, each step has the fastest mix of flox, numbagg and Bottleneck. A word picks the scripts whose
names hold it, and `size=F` makes the time axis F times as long.
"""

import functools
import importlib
import importlib.util
import warnings
from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np

import strida
from strida.bench._cases import sized
from strida.bench._job import Call, agrees
from strida.bench._machine import Machine
from strida.bench._measure import WrongResultError
from strida.bench._report import duration, print_ratios, print_table, progress
from strida.bench._statistics import _libraries
from strida.bench._studies import Rows
from strida.bench._timing import Timer, estimate, host_timer, race

# Each step gets the results of those before it, by their names.
Steps: TypeAlias = dict[str, Callable[[dict[str, Any]], Any]]

ENGINES = ("flox", "numbagg", "bottleneck")
SHAPES = {
    "weather": (1096, 120, 192),
    "teleconnection": (600, 144, 288),
    "regions": (730, 144, 240),
    "extremes": (3652, 60, 120),
}
# xarray prefers the engines in their order, so these mixes reach each of them.
_MIXES = [ENGINES, ("numbagg", "bottleneck"), ("flox", "bottleneck"), ("bottleneck",)]
# A mix stays in the race if it is this close to the best.
_CONTENDING_FACTOR = 1.3
# Errors are shares of the largest result.
_OUR_ERROR, _PEER_ERROR = 1e-4, 1e-3
_CALENDARS = {"teleconnection": {"freq": "MS", "calendar": "noleap", "use_cftime": True}}


def _grid(xr: Any, machine: Machine, shape: tuple[int, ...], **calendar: Any) -> Any:
    """Temperatures with seasons, and with NaN on three tenths of the cells, in patches."""
    time = xr.date_range("1981-01-01", periods=shape[0], **calendar)
    coords = {
        "time": time,
        "lat": np.linspace(-89, 89, shape[1]),
        "lon": np.arange(shape[2]) * 1.25,
    }
    values = machine.normals(shape) * 4
    values += (283 + 8 * np.cos(np.asarray(time.month) * np.pi / 6)).astype(np.float32)[
        :, None, None
    ]
    relief = np.sin(coords["lat"] / 11)[:, None] + np.cos(np.linspace(0, 19, shape[2]))
    values[:, relief > np.quantile(relief, 0.7)] = np.nan
    return xr.DataArray(values, coords, name="temperature", attrs={"units": "K"})


def _weather(xr: Any, x: Any) -> Steps:
    return {
        "frost by month": lambda _: (x < 273).groupby("time.month").mean(),
        "mean by month": lambda _: x.groupby("time.month").mean(),
        "std by month": lambda _: x.groupby("time.month").std(),
        "(x - mean) / std": lambda r: (
            (x.groupby("time.month") - r["mean by month"]).groupby("time.month") / r["std by month"]
        ),
        "resample to months": lambda r: r["(x - mean) / std"].resample(time="MS").mean(),
        "area mean": lambda _: x.weighted(np.cos(np.radians(x.lat))).mean(["lat", "lon"]),
        "rolling mean of 31": lambda _: x.rolling(time=31, center=True).mean(),
        "coarsen by 4 x 4": lambda _: x.coarsen(lat=4, lon=4, boundary="trim").mean(),
    }


def _teleconnection(xr: Any, x: Any) -> Steps:
    areas, space = np.cos(np.radians(x.lat)), ["lat", "lon"]

    def anomalies(_: Any) -> Any:
        by_month = x.groupby("time.month")
        return by_month - by_month.mean()

    def index(results: dict[str, Any]) -> Any:
        box = results["anomalies"].sel(lat=slice(-20, 20), lon=slice(0, 60))
        return box.weighted(areas).mean(space).rolling(time=5, center=True).mean()

    return {
        "anomalies": anomalies,
        "area mean": lambda r: r["anomalies"].weighted(areas).mean(space),
        "area std": lambda r: r["anomalies"].weighted(areas).std(space),
        "index": index,
        "corr": lambda r: xr.corr(r["anomalies"], r["index"], "time"),
        "cov": lambda r: xr.cov(r["anomalies"], r["index"], "time"),
    }


def _regions(xr: Any, x: Any) -> Steps:
    """A cell belongs to the nearest of 20 centres, and one on land to none."""
    centres = np.random.default_rng(0).random((20, 2, 1, 1)) * np.reshape(x.shape[1:], (2, 1, 1))
    nearest = ((np.indices(x.shape[1:]) - centres) ** 2).sum(1).argmin(0)
    basin = xr.DataArray(nearest, dims=("lat", "lon"), name="basin")
    basin = basin.where(x.isel(time=0, drop=True).notnull())
    return {
        "mean": lambda _: x.groupby(basin).mean(),
        "max": lambda _: x.groupby(basin).max(),
        "std": lambda _: x.groupby(basin).std(),
        "median": lambda _: x.groupby(basin).median(),
    }


def _extremes(xr: Any, x: Any) -> Steps:
    return {
        "quantile by day": lambda _: x.groupby("time.dayofyear").quantile(0.9),
        "yearly max": lambda _: x.resample(time="YS").max(),
        "rolling sum of 5": lambda _: x.rolling(time=5).sum(),
        "rolling std of 31": lambda _: x.rolling(time=31, center=True).std(),
        "rolling median of 11": lambda _: x.rolling(time=11, center=True).median(),
    }


_SCRIPTS = {make.__name__[1:]: make for make in (_weather, _teleconnection, _regions, _extremes)}


def _with(setting: Callable[[], Any], call: Call) -> Timer:
    """Times the call inside a context, but not the context."""

    def burst(count: int) -> list[float]:
        with setting():
            return host_timer(call)(count)

    return burst


def _mixed(xr: Any, mix: tuple[str, ...], engines: list[str]) -> Any:
    return xr.set_options(**{f"use_{each}": each in mix and each in engines for each in ENGINES})


def _measure_step(
    xr: Any, name: str, call: Call, exact: Any, engines: list[str]
) -> tuple[Any, dict[str, Any]]:
    """Its result and its times. A mix that drifts is named, and stays in the race."""
    accelerate = importlib.import_module("strida.xarray").accelerate
    largest = np.nanmax(np.abs(exact.values))

    def is_right(result: Any, error: float) -> bool:
        return agrees(result.transpose(*exact.dims).values, exact.values, error * largest)

    with accelerate() as switch:
        result = call()
    if switch.passed_on or not switch.served:
        raise WrongResultError(f"strida did not serve {name}: {switch}")
    if not is_right(result, _OUR_ERROR):
        raise WrongResultError(f"strida gave a wrong result for {name}")
    mixes, drifting = {}, []
    # NumPy's own quantile walks through the slices in Python, for minutes.
    for mix in _MIXES[:3] if "quantile" in name else _MIXES:
        label = " + ".join(each for each in mix if each in engines) or "numpy"
        if label not in mixes:
            mixes[label] = _with(functools.partial(_mixed, xr, mix, engines), call)
            with _mixed(xr, mix, engines):
                drifting += [] if is_right(call(), _PEER_ERROR) else [label]
    estimates = {label: estimate(timer) for label, timer in mixes.items()}
    limit = _CONTENDING_FACTOR * min(estimates.values())
    close = {label: timer for label, timer in mixes.items() if estimates[label] <= limit}
    times = race({"on": _with(accelerate, call), **close}, estimates)
    fastest = min(close, key=times.__getitem__)
    figures = {"on": times["on"], "off": times[fastest], "engines": fastest, "drifting": drifting}
    return result, {"step": name, **figures}


def _measure(xr: Any, name: str, machine: Machine, size: float, engines: list[str]) -> Any:
    length, *space = SHAPES[name]
    x = _grid(xr, machine, (round(length * size), *space), **_CALENDARS.get(name, {}))
    steps, in_float64 = (_SCRIPTS[name](xr, grid) for grid in (x, x.astype(np.float64)))
    results: dict[str, Any] = {}
    exact: dict[str, Any] = {}
    rows = []
    for step, run in steps.items():
        with _mixed(xr, _MIXES[0], engines):
            exact[step] = in_float64[step](exact)
        call = functools.partial(run, results)
        results[step], row = _measure_step(xr, step, call, exact[step], engines)
        rows.append(row)
    on, off = (sum(row[side] for row in rows) for side in ("on", "off"))
    one_pass = race({"sum": host_timer(lambda: strida.sum(x.values, 0))})["sum"]
    return {"script": name, "on": on, "off": off, "ratio": off / on, "sum": one_pass, "steps": rows}


def scripts(words: list[str], machine: Machine) -> Rows:
    if not (
        machine.on_cpu and importlib.util.find_spec("xarray") and importlib.util.find_spec("cftime")
    ):
        raise ValueError("this suite runs on the CPU, and needs xarray and cftime")
    xr = importlib.import_module("xarray")
    names, size = sized(words, _SCRIPTS)
    libraries = _libraries(machine, ENGINES)
    engines = list(libraries)
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):  # for all-NaN slices
        rows = [_measure(xr, name, machine, size, engines) for name in progress(names)]

    def cells(row: dict[str, Any]) -> list[str]:
        return [duration(row["on"]), duration(row["off"]), f"{row['off'] / row['on']:.1f}"]

    steps = [(row, step) for row in rows for step in row["steps"]]
    table = [
        [
            row["script"],
            step["step"],
            *cells(step),
            f"{step['on'] / row['sum']:.1f}",
            step["engines"],
        ]
        for row, step in steps
    ]
    print_table(["script", "step", "on", "off", "ratio", "over sum", "engines when off"], table)
    print_table(["script", "on", "off", "ratio"], [[row["script"], *cells(row)] for row in rows])
    print_ratios(rows, "scripts")
    print("over sum: the step's time over that of strida's plain sum of the grid along time")
    modules = (xr, *libraries.values())
    print(", ".join(f"{module.__name__} {module.__version__}" for module in modules))
    for row, step in steps:
        for label in step["drifting"]:
            print(f"off by more than {_PEER_ERROR:.1%} in {row['script']}, {step['step']}: {label}")
    return rows
