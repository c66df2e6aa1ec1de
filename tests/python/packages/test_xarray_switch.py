"""The same xarray code with the switch on and off. `./dev extended xarray` runs xarray's tests."""

import operator
import pickle
import threading
from operator import methodcaller

import dask
import dask.array
import dask.callbacks
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from xarray.groupers import EncodedGroups

from strida.xarray import _arithmetic, accelerate
from xarray_cases import KEYS, assert_alike, made_up

OPS = ["sum", "mean", "var", "std", "min", "max", "count", "median"]
IS_OLD = xr.__version__ < "2025"
pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning", "ignore:No index created")


@pytest.fixture(autouse=True)
def plain_xarray():
    engines = {"use_numbagg": False, "use_bottleneck": False, "use_flox": False}
    with xr.set_options(**engines), dask.config.set(scheduler="sync"):
        yield


@pytest.fixture(params=["numpy", "flox"])
def engine(request, monkeypatch):
    if request.param == "flox":
        if IS_OLD:
            pytest.skip("with flox, this xarray drops attributes of bins and fails on some keys")
        monkeypatch.setattr(pytest.importorskip("flox.core"), "HAS_NUMBAGG", False)  # It compiles.
    with xr.set_options(use_flox=request.param == "flox"):
        yield request.param


def types(result):
    variables = result.variables if isinstance(result, xr.Dataset) else {"": result}
    return {name: variable.dtype for name, variable in variables.items()}


def check(call, *sources, error=1e-11):
    """strida serves every call, computes nothing early, and gives what xarray does in memory."""
    for source in sources:
        early = dask.callbacks.Callback(start=lambda _: pytest.fail("computed early"))
        with accelerate() as switch, early:
            result = call(source)
        assert switch.served and not switch.passed_on
        assert dask.is_dask_collection(result) == dask.is_dask_collection(source)
        expected = call(source.compute())
        assert types(result) == types(result.compute()) == types(expected)
        assert_alike(result.compute(), expected, error)


def chain(first, second):
    return lambda source: second(first(source))


def lazily(source):
    """Its coordinates stay in memory."""
    return source.chunk(time=7, lon=3).assign_coords(source.coords)


DATASET = made_up()
SST, LAZY = DATASET.sst, lazily(DATASET.sst)
BY_MONTH = methodcaller("groupby", "time.month")
WAYS = {
    "whole": lambda source: source,
    "groupby": BY_MONTH,
    "resample": methodcaller("resample", time="MS"),
    "rolling": methodcaller("rolling", time=4, center=True, min_periods=2),
    "coarsen": methodcaller("coarsen", time=5, lon=2, boundary="pad"),
}


@pytest.mark.parametrize("op", OPS)
@pytest.mark.parametrize("way", WAYS)
def test_reductions(way, op):
    dataset = DATASET[["sst", "ships"]] if (way, op) == ("rolling", "count") else DATASET
    check(chain(WAYS[way], methodcaller(op)), dataset, LAZY)


@pytest.mark.parametrize(
    "call",
    [
        lambda x: x.sum("time", min_count=11),
        lambda x: x.prod("lon", keep_attrs=False),
        lambda x: x.var(["lon", "time"], ddof=1, skipna=False),
        lambda x: x.quantile([0.9, 0.1], "time", method="median_unbiased"),
        lambda x: x.resample(time="YS").sum(min_count=4),
        lambda x: BY_MONTH(x).mean(...),
        lambda x: (x > 288).groupby("phase").mean(),
        lambda x: BY_MONTH(x).std(["time", "lat"], ddof=1, keep_attrs=False),
        lambda x: BY_MONTH(x).quantile(0.3, method="lower", skipna=False),
        lambda x: x.groupby_bins("lat", [-90, 10, 90]).max(),
        lambda x: x.rolling(time=20, min_periods=3).std(ddof=1, keep_attrs=False),
        lambda x: x.rolling(time=3, lon=2, min_periods=2, center={"time": True}).mean(),
        lambda x: x.rolling(time=3, lon=2).median(),
        lambda x: x.coarsen(time=5, boundary="trim", side="right", coord_func="max").std(),
        lambda x: x.weighted(np.cos(np.radians(x.lat))).std(["lat", "lon"]),
        lambda x: x.weighted(DATASET.ships[2:]).mean("time"),
    ],
)
def test_options(call):
    check(call, DATASET[["sst"]], LAZY)


@pytest.mark.parametrize("op", ["argmin", "argmax"])
def test_positions(op):
    check(methodcaller(op, "lon"), SST)


@pytest.mark.parametrize("key", KEYS)
def test_any_key(key, engine):
    if engine == "flox" and key in ("a variable", "the name of a scalar coordinate"):
        pytest.skip("flox refuses this key")
    by_key = methodcaller("groupby", KEYS[key])
    check(chain(by_key, methodcaller("count")), SST)
    check(chain(by_key, methodcaller("std")), DATASET[["sst"]])


@pytest.mark.parametrize("key", ["time.month", "basin", ["time.month", "phase"]], ids=str)
@pytest.mark.parametrize("q", [0.3, [0.9, 0.1]])
def test_quantiles_by_groups(key, q, engine):
    check(lambda x: x.groupby(key).quantile(q), DATASET[["sst"]], LAZY)


@pytest.mark.parametrize("op", ["count", "std"])
def test_a_variable_that_lacks_the_keys_dimension(op, engine):
    check(chain(WAYS["resample"], methodcaller(op)), DATASET[["sst", "ships", "depth"]])


@pytest.mark.parametrize(("op", "expected"), [("count", 1), ("std", 0)])
def test_such_a_variable_beside_categories_which_keep_xarray_from_flox(op, expected, engine):
    kinds = pd.Categorical(["p", "q", "p"])
    dataset = xr.Dataset({"a": ("t", [1.0, 2, 4]), "height": ("x", [7.0, 9])}, {"k": ("t", kinds)})
    with accelerate():
        result = getattr(dataset.groupby("k"), op)()
    for each in (result, dataset.strida.group_reduce("k", op)):
        assert each.height.values.tolist() == [[expected] * 2] * 2


def test_seasons_that_overlap():
    if not hasattr(xr.groupers, "SeasonGrouper"):
        pytest.skip("this xarray has no groupers of seasons")
    check(lambda x: x.groupby(time=xr.groupers.SeasonGrouper(["NDJF", "DJFM"])).mean(), SST, LAZY)


@pytest.mark.parametrize("key", ["time.month", "lat", "basin"])
@pytest.mark.parametrize("block_size", [5, 60, 2**19])
def test_arithmetic_with_groups(key, block_size, monkeypatch, threads):
    monkeypatch.setattr(_arithmetic, "_BLOCK_SIZE", block_size)
    monkeypatch.setattr(_arithmetic, "_RUN_SIZE", 2 if block_size == 60 else 2**17)
    threads(3)
    array = SST.transpose("time", ...).assign_coords(lon=range(4))
    table = array.groupby(key).mean()
    wider = table.expand_dims(member=[1, 2])
    wider = wider.isel(lon=[3, 1]) if key == "lat" else wider
    check(lambda x: x.groupby(key) - table.copy(), array, lazily(array), error=0)
    check(lambda x: x.groupby(key) > x.groupby(key).median(), array.to_dataset(), error=0)
    check(lambda x: wider.copy() / x.groupby(key), array, lazily(array), error=0)


def test_arithmetic_with_a_table_that_lacks_groups_and_variables():
    table = BY_MONTH(DATASET).mean().isel(month=[2, 0]).drop_vars("ships")
    check(lambda x: BY_MONTH(x) * table.copy(), DATASET, lazily(DATASET), SST, error=0)


@pytest.mark.parametrize("function", ["cov", "corr"])
def test_pairs(function):
    series = DATASET.ships[2:].assign_attrs(units="ships", source="logs")
    for other, dim in [(series, "time"), (SST.T**2, None), (SST.rename(lon="other"), ["time"])]:
        check(lambda x, y=other, dim=dim: getattr(xr, function)(x, y, dim), SST, LAZY)
    check(lambda x: getattr(xr, function)(series, x, "time"), SST.astype("f4"), error=1e-4)
    check(lambda x: getattr(xr, function)(x, SST.isel(lon=0), ["time", "lon"]), SST)


def hard_data():
    values = SST.values
    spiked = values.copy()
    spiked[1, 2, 1], spiked[2, 5, 1], spiked[2, 3, 2] = 1e17, np.inf, -np.inf
    whole = np.nan_to_num(values - 288) * 9
    return {
        "spikes and infinities": spiked,
        "float32": values.astype(np.float32)[::-1],
        "int8": whole.clip(-128, 127).astype(np.int8),
        "uint32": abs(whole).astype(np.uint32),
        "bool": values > 288,
        "column-major": np.asfortranarray(values),
        "strided": np.repeat(values, 2, 2)[:, ::-1, ::2],
        "broadcast": np.broadcast_to(values[1:2], values.shape),
        "big-endian": values.astype(">f8"),
    }


@pytest.mark.parametrize("kind", hard_data())
def test_hard_data(kind):
    array = SST.copy(data=hard_data()[kind])
    error = 1e-4 if kind in ("float32", "int8") else 1e-11
    for way in WAYS:
        for op in ["sum", "mean", "max"] + ["std", "median"] * (kind != "bool"):
            # Padding makes objects of bools, and an old xarray gives their rolling sum for a mean.
            if kind != "bool" or not (way == "coarsen" or (way == "rolling" and IS_OLD)):
                check(chain(WAYS[way], methodcaller(op)), array, error=error)
    check(lambda x: x.coarsen(time=4).mean(), array, error=error)
    check(lambda x: x.groupby("basin").mean(), array, error=error)
    check(lambda x: x.weighted(x.area).mean("lon"), array, error=error)
    check(lambda x: BY_MONTH(x) * BY_MONTH(x).max(), array, error=0)
    if kind not in ("bool", "spikes and infinities"):
        check(lambda x: BY_MONTH(x).quantile(0.3), array, error=error)
        check(lambda x: xr.corr(x, x[:, ::-1].drop_vars(x.coords), "time"), array, error=error)


@pytest.mark.parametrize("calendar", ["noleap", "360_day"])
def test_calendars(calendar):
    pytest.importorskip("cftime")
    time = xr.date_range("0001-11-03", periods=12, freq="40D", calendar=calendar, use_cftime=True)
    array = SST.assign_coords(time=time)
    check(lambda x: BY_MONTH(x) - BY_MONTH(x).mean(), array)
    check(lambda x: x.resample(time="MS").sum(), array)
    check(lambda x: x.groupby("time.season").max(), array.to_dataset().assign(start=array.time))


def test_strida_does_the_work():
    """NumPy's sums drift in float32."""
    days = {"time": xr.date_range("2000-01-01", periods=400_000, freq="s")}
    array = xr.DataArray(np.full((400_000, 2), 288.1, np.float32), days, ("time", "x"))
    for call in [
        lambda x: x.mean("time"),
        lambda x: x.groupby("time.year").mean(),
        lambda x: x.coarsen(time=400_000).mean(),
    ]:
        with accelerate():
            assert abs(call(array) - 288.1).max() < 1e-3
        assert abs(call(array) - 288.1).max() > 0.05


def outcome(call):
    try:
        return call()
    except Exception as error:
        return type(error), str(error)


class Subclass(xr.DataArray):
    __slots__ = ()


@pytest.mark.parametrize(
    "call",
    [
        lambda: (SST * 1j).mean("time"),
        lambda: SST.time.max(),
        lambda: SST[:0].min("lat"),
        lambda: Subclass(SST).groupby("lat").mean(),
        lambda: SST.mean("day"),
        lambda: SST.mean(axis=0),
        lambda: SST.mean(ddof=1),
        lambda: SST.var("lat", ddof=3, skipna=False),
        lambda: SST.argmax("time"),
        lambda: SST.quantile(1.5),
        lambda: SST.quantile(0.5, method="best"),
        lambda: DATASET.ships.sum(min_count=20),
        lambda: BY_MONTH(SST).mean("lat"),
        lambda: BY_MONTH(SST).mean("day"),
        lambda: xr.DataArray(np.eye(2)).groupby(xr.DataArray([0, 1], name="dim_1")).mean(),
        lambda: BY_MONTH(SST) - 1,
        lambda: BY_MONTH(SST) - SST,
        lambda: SST.groupby("phase") - xr.DataArray([1, 2], {"phase": [1, 2.5]}),
        lambda: SST.rolling(time=2, min_periods=3).max(),
        lambda: SST.rolling(time=2).max(skipna=False),
        lambda: SST.coarsen(time=5).mean(),
        lambda: DATASET.ships.weighted(DATASET.ships).sum(),
        lambda: DATASET.weighted(SST.lat).var("lon"),
        lambda: xr.corr(SST, SST, "time", DATASET.ships),
        lambda: xr.cov(SST, 1),
    ],
)
def test_the_rest_goes_to_xarray_with_its_errors(call):
    with accelerate() as switch:
        result = outcome(call)
    assert switch.passed_on
    if isinstance(expected := outcome(call), tuple):
        assert result == expected
    else:
        assert types(result) == types(expected)
        assert_alike(result, expected)


def test_units_are_not_dropped():
    pint = pytest.importorskip("pint")
    for data in (np.ones(3), dask.array.ones(3)):
        with accelerate() as switch:
            assert xr.DataArray(pint.Quantity(data, "m")).sum().data.units == "meter"
        assert not switch.served


def test_masks_of_chunks_are_not_dropped():
    masked = np.ma.masked_greater(SST.values, 290)
    for meta in (masked[:0, :0, :0], masked.data[:0, :0, :0]):
        array = SST.copy(data=dask.array.from_array(masked, 2, meta=meta))
        with accelerate():
            result = BY_MONTH(array) - BY_MONTH(SST).mean()
        assert np.array_equal(result.compute().isnull(), ~(SST <= 290))


def test_the_members_of_groups_are_there_when_they_are_needed():
    for key in ("basin", ["time.month", "lat"]):
        with accelerate():
            grouped = SST.groupby(key)
        expected = SST.groupby(key)
        assert grouped.encoded.group_indices == expected.encoded.group_indices
        assert_alike(grouped.map(operator.neg), expected.map(operator.neg))


def test_switches_nest_count_and_leave_nothing_behind():
    owners = [xr, xr.DataArray, xr.Dataset, type(BY_MONTH(SST)), EncodedGroups]
    before = [dict(vars(owner)) for owner in owners]
    outer = accelerate()
    with pytest.raises(ZeroDivisionError), accelerate() as inner:
        thread = threading.Thread(target=BY_MONTH(DATASET).mean)
        thread.start()
        thread.join()
        corr, pickled = xr.corr, pickle.dumps((xr.corr, xr.DataArray.mean))
        raise ZeroDivisionError
    SST.time.max()
    outer.close()
    outer.close()
    corr(SST, SST)
    assert inner.served == outer.served == {"DatasetGroupBy.mean": 1}
    assert (inner.passed_on, outer.passed_on) == ({}, {"DataArray.max": 1})
    assert [dict(vars(owner)) for owner in owners] == before
    assert pickle.loads(pickled) == (xr.corr, xr.DataArray.mean)


@pytest.mark.filterwarnings("error:strida leaves")
def test_an_unknown_release_that_behaves_alike_is_served(monkeypatch):
    monkeypatch.setattr(xr, "__version__", "2099.1.0")
    with accelerate() as switch:
        BY_MONTH(SST).mean()
    assert (switch.served, switch.passed_on) == ({"DataArrayGroupBy.mean": 1}, {})


def test_what_an_unknown_release_does_differently_is_left_alone(monkeypatch):
    rolling = type(SST.rolling(time=2))
    std = rolling.std
    monkeypatch.setattr(xr, "__version__", "2099.2.0")
    monkeypatch.setattr(rolling, "std", lambda self: std(self, ddof=1))
    monkeypatch.delattr(xr.Dataset, "coarsen")
    expected = SST.rolling(time=3).std()
    with pytest.warns(RuntimeWarning, match="leaves rolling, coarsen to xarray 2099"):
        switch = accelerate()
    with switch:
        assert_alike(SST.rolling(time=3).std(), expected)
        SST.weighted(SST.area).mean()
    assert switch.served["DataArrayWeighted.mean"] == 1
    assert not any("Rolling" in name for name in switch.served)
