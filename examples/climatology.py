"""A climate analysis in plain xarray, which one line puts on strida.

The NetCDF file holds made-up daily sea temperatures: land is always missing, and clouds hide some
of the rest. It is analysed in memory, and then chunk by chunk on a Dask cluster of two workers.
Both are checked against xarray alone. It needs xarray, netCDF4 and dask.distributed.
"""

import argparse
import tempfile
import time
from pathlib import Path

import numpy as np
import xarray as xr
from distributed import Client, LocalCluster

import strida.xarray

LATITUDES, LONGITUDES = 72, 144


def write_temperatures(path: Path, days: int) -> None:
    random = np.random.default_rng(0)
    latitude = np.linspace(-88.75, 88.75, LATITUDES)
    angle = np.radians(latitude)[:, None]
    season = -np.cos(2 * np.pi * np.arange(days) / 365)[:, None, None]
    kelvin = random.standard_normal((days, LATITUDES, LONGITUDES), np.float32)
    kelvin += 272 + 29 * np.cos(angle) + 4 * season * np.sin(angle)
    kelvin[:, random.random((LATITUDES, LONGITUDES)) < 0.3] = np.nan
    kelvin[random.random(kelvin.shape, np.float32) < 0.05] = np.nan
    coords = {
        "time": xr.date_range("2021-01-01", periods=days),
        "lat": latitude,
        "lon": np.linspace(0, 360, LONGITUDES, endpoint=False),
    }
    sst = xr.DataArray(kelvin, coords, name="sst", attrs={"units": "K"})
    sst.to_netcdf(path, encoding={"sst": {"_FillValue": -999.0}})


def climatology(sst: xr.DataArray) -> xr.Dataset:
    by_month = sst.groupby("time.month")
    normal = by_month.mean()
    anomaly = by_month - normal
    areas = xr.DataArray(np.cos(np.radians(sst.lat)))
    series = anomaly.weighted(areas).mean(["lat", "lon"])
    smooth = anomaly.rolling(time=31, center=True, min_periods=20).mean()
    return xr.Dataset(
        {
            "normal": normal,
            "spread": by_month.std(),
            "series": series,
            "warmest": smooth.max("time"),
            "correlation": xr.corr(anomaly, series, "time"),
        }
    )


def analyse(path: Path) -> None:
    sst = xr.load_dataarray(path)
    with xr.set_options(use_flox=False, use_numbagg=False):  # They would first have to compile.
        expected = climatology(sst.astype(np.float64))

    switch = strida.xarray.accelerate()  # This is the line.

    start = time.perf_counter()
    in_memory = climatology(sst)
    seconds = time.perf_counter() - start
    xr.testing.assert_allclose(in_memory, expected, atol=1e-3)

    # Dask runs a task on each core, so strida must not start threads of its own in the workers.
    with (
        LocalCluster(  # type: ignore[no-untyped-call]
            n_workers=2,
            threads_per_worker=1,
            env={"STRIDA_NUM_THREADS": "1"},
            host="127.0.0.1",
            dashboard_address=None,
        ) as cluster,
        Client(cluster),  # type: ignore[no-untyped-call]
        xr.open_dataarray(path, chunks={"time": 50}) as chunked,
    ):
        on_cluster = climatology(chunked).compute()
    xr.testing.assert_allclose(on_cluster, expected, atol=1e-3)

    series, months = in_memory.series, in_memory.sizes["month"]
    print(
        f"{sst.nbytes / 1e6:.0f} MB of shape {sst.shape}, {float(sst.isnull().mean()):.0%} missing"
    )
    print(f"climatology     {months} months, up to {float(in_memory.normal.max()):.1f} K")
    print(f"global anomaly  from {float(series.min()):.2f} to {float(series.max()):.2f} K")
    print(f"in memory       {seconds * 1e3:.0f} ms")
    print(f"calls           {switch.served.total()} served, {switch.passed_on.total()} passed on")
    print("against xarray  the same answers, in memory and on two workers")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--days", type=int, default=730)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "sst.nc")
        write_temperatures(path, parser.parse_args().days)
        analyse(path)


if __name__ == "__main__":
    main()
