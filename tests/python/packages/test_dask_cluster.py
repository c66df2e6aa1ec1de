"""Two worker processes on loopback. They run under a process of their own, which lacks PyTorch."""

import subprocess
import sys
from pathlib import Path

from support import run_python


def test_an_array_several_times_larger_than_the_workers_memory():
    run_python("""
        import dask, dask.array as da, numpy as np
        from distributed import Client, LocalCluster
        import strida, strida.dask as sd

        LIMIT, WIDTH = 400_000_000, 2048
        rows = (700, 0, 1000, 1, 333) * 75

        def made(block_info):
            '''Row r holds 1000 + r % 7, but for a first column of NaN.'''
            start, stop = block_info[None]["array-location"][0]
            block = np.empty((stop - start, WIDTH))
            block[:] = 1000 + np.arange(start, stop)[:, None] % 7
            block[:, 0] = np.nan
            return block

        x = da.map_blocks(made, chunks=(rows, (WIDTH,)), meta=np.empty((0, 0)))
        assert x.nbytes > 3 * 2 * LIMIT
        column, labels = 1000.0 + np.arange(len(x)) % 7, np.arange(len(x)) % 14
        noise = da.from_array(np.random.default_rng(0).random((90, 80)), (40, 30)).T[::2]
        small = [sd.var(noise), sd.sum(noise, 1), sd.median(noise, 0), sd.topk(noise, 3).indices]
        dask.config.set({"distributed.scheduler.allowed-failures": 0})
        with LocalCluster(
            n_workers=2, threads_per_worker=1, memory_limit=LIMIT, host="127.0.0.1",
            dashboard_address=None, env={"STRIDA_NUM_THREADS": "1"},
        ) as cluster, Client(cluster) as client:
            workers = client.run(strida.get_num_threads)
            (count, mean, var), groups, first = dask.compute(
                sd.moments(x, 0, skipna=True),
                sd.group_reduce(x, labels, 14, "max"),
                sd.argmax(x, skipna=True),
            )
            # These sums take more memory than both workers have.
            pairs = sd.group_reduce(x, np.arange(len(x)) // 2, len(x) // 2 + 1)
            medians = sd.group_quantile(x, np.arange(len(x)) // 7, len(x) // 7 + 1, 0.5)
            total, highest = dask.compute(sd.sum(pairs, 0), sd.max(medians[:-1], 0))
            on_cluster = dask.compute(*small)
            assert client.run(strida.get_num_threads) == workers, "a worker was restarted"

        assert list(workers.values()) == [1, 1]
        assert count[0] == 0 and np.isnan(mean[0]) and (count[1:] == len(x)).all()
        np.testing.assert_allclose(mean[1:], column.mean(), 1e-14)
        np.testing.assert_allclose(var[1:], column.var(), 1e-12)
        assert (groups[:, 1:] == column[:14, None]).all() and first == 6 * WIDTH + 1
        assert pairs.nbytes > 2 * LIMIT and (total[1:] == column.sum()).all()
        assert (highest[1:] == 1003).all()
        for theirs, ours in zip(on_cluster, dask.compute(*small, scheduler="sync")):
            assert theirs.tobytes() == ours.tobytes()
    """)


def test_rolling_and_grouped_steps_of_xarray_on_an_array_larger_than_the_workers_memory():
    run_python("""
        import dask, dask.array as da, numpy as np, pandas as pd, xarray as xr
        from distributed import Client, LocalCluster
        import strida.xarray

        LIMIT, DAYS, WIDTH = 500_000_000, 36_500, 4096
        time = xr.date_range("1920-01-01", periods=DAYS)
        column = pd.Series(1000 + np.random.default_rng(0).random(DAYS), time)

        def made(block_info, values=column.values):
            '''Every column is that one, but for a first of NaN.'''
            rows = values[slice(*block_info[None]["array-location"][0])]
            block = np.repeat(rows[:, None], WIDTH, 1)
            block[:, 0] = np.nan
            return block

        data = da.map_blocks(made, chunks=((365,) * 100, (WIDTH,)), meta=np.empty((0, 0)))
        assert data.nbytes > 2 * LIMIT
        x = xr.DataArray(data, {"time": time}, ("time", "cell"))
        dask.config.set({"distributed.scheduler.allowed-failures": 0})
        with strida.xarray.accelerate() as switch, LocalCluster(
            n_workers=2, threads_per_worker=1, memory_limit=LIMIT, host="127.0.0.1",
            dashboard_address=None, env={"STRIDA_NUM_THREADS": "1"},
        ) as cluster, Client(cluster) as client:
            workers = client.run(strida.get_num_threads)
            smooth = x.rolling(time=31, center=True).mean()
            spread = smooth.groupby("time.month").std().compute()
            assert client.run(strida.get_num_threads) == workers, "a worker was restarted"

        assert switch.served == {"DataArrayRolling.mean": 1, "DataArrayGroupBy.std": 1}
        expected = column.rolling(31, center=True).mean().groupby(time.month).std(ddof=0)
        assert spread.shape == (12, WIDTH) and spread[:, 0].isnull().all()
        np.testing.assert_allclose(spread[:, 1:] / expected.values[:, None], 1, 1e-9)
    """)


def test_the_climatology_example():
    example = Path(__file__).parents[3] / "examples/climatology.py"
    result = subprocess.run(
        [sys.executable, example, "--days", "70"], capture_output=True, text=True, timeout=600
    )
    assert result.returncode == 0, result.stdout + result.stderr
    assert "3 months" in result.stdout and "on two workers" in result.stdout
    assert " 0 passed on" in result.stdout and " 0 served" not in result.stdout
