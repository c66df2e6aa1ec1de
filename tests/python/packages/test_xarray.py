"""The accessor beside xarray's own methods."""

import functools
import operator

import dask
import dask.callbacks
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from xarray.groupers import BinGrouper, UniqueGrouper

import strida.xarray
from xarray_cases import KEYS, assert_alike, made_up

OPS = ["sum", "mean", "var", "std", "min", "max", "count", "median"]
GROUP_OPS = ["sum", "mean", "var", "std", "count", "min", "max"]
WEIGHTED_OPS = ["sum", "mean", "var", "std"]
pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning", "ignore:No index created")


@pytest.fixture(autouse=True)
def plain_xarray():
    """The reference is xarray's own code, which needs no compiler."""
    engines = {"use_numbagg": False, "use_bottleneck": False, "use_flox": False}
    with xr.set_options(**engines), dask.config.set(scheduler="sync"):
        yield


@pytest.fixture(params=["in memory", "chunked"])
def dataset(request):
    return made_up() if request.param == "in memory" else made_up().chunk(time=7, lon=3)


def check(source, ours, theirs):
    """Each function is given the Dataset and then one of its arrays."""
    for each in (source, source.sst):
        with dask.callbacks.Callback(start=lambda _: pytest.fail("computed early")):
            result = ours(each.strida)
        assert dask.is_dask_collection(result) == dask.is_dask_collection(each)
        assert_alike(result.compute(), theirs(each.compute()))


def check_method(source, name, *arguments, **options):
    call = operator.methodcaller(name, *arguments, **options)
    check(source, call, call)


def check_groups(source, group, op, **options):
    ours = operator.methodcaller("group_reduce", group, op, **options)
    check(source, ours, lambda each: getattr(each.groupby(group), op)(**options))


@pytest.mark.parametrize("op", OPS)
def test_reductions(dataset, op):
    calls = [{}, {"dim": "time", "keep_attrs": True}, {"dim": ["lon", "lat"], "keep_attrs": False}]
    calls += [{"dim": "lon", "skipna": False}] * (op != "count")
    calls += [{"dim": ..., "ddof": 1}] * (op in ("var", "std"))
    for options in calls:
        check_method(dataset, op, **options)


@pytest.mark.parametrize(
    ("q", "dim"), [(0.3, "time"), ([0.9, 0.1], ["time", "lat"]), ([0.5], None), (0.5, "lon")]
)
def test_quantiles(dataset, q, dim):
    check_method(dataset, "quantile", q, dim, keep_attrs=True)
    with xr.set_options(keep_attrs=False):  # xarray's own quantile may overlook the argument.
        check_method(dataset, "quantile", q, dim, method="lower", skipna=False)
    assert not dataset.sst.strida.quantile(q, dim, keep_attrs=False).attrs
    check_method(dataset.compute(), "quantile", q, dim, method="median_unbiased")


@pytest.mark.parametrize("op", WEIGHTED_OPS)
@pytest.mark.parametrize("dim", [None, "lat"])
def test_weights(dataset, op, dim):
    members = xr.DataArray([[1, 2], [3, 0]], {"lat": [45.0, -60], "member": ["a", "b"]})
    cosines, areas = np.cos(np.radians(dataset.lat)), dataset.area.compute().T
    for weights, keep_attrs in [(cosines, None), (areas, True), (members, False)]:
        check(
            dataset,
            operator.methodcaller(op, dim, weights=weights, keep_attrs=keep_attrs),
            lambda each, w=weights, k=keep_attrs: getattr(each.weighted(w), op)(dim, keep_attrs=k),
        )


def test_coordinates_take_the_order_of_a_weighted_result():
    sst, weights = made_up().sst, made_up().ships
    assert_alike(sst.strida.mean("time", weights=weights), sst.weighted(weights).mean("time"))


@pytest.mark.parametrize("op", WEIGHTED_OPS)
def test_with_weights_each_variable_is_reduced_over_the_dimensions_that_it_has(dataset, op):
    """xarray refuses the whole Dataset here, so it is asked for one variable at a time."""
    weights = np.cos(np.radians(dataset.lat))
    result = getattr(dataset.strida, op)(["lat", "lon"], weights=weights).compute()
    assert list(result) == list(dataset)
    for name, array in dataset.compute().items():
        dims = ["lat", "lon"] if "lon" in array.dims else ["lat"]
        assert_alike(result[name], getattr(array.weighted(weights), op)(dims))


@pytest.mark.parametrize("op", WEIGHTED_OPS)
@pytest.mark.parametrize(
    "weights",
    [
        xr.DataArray([1.0, -1, 0], dims="lat"),
        xr.DataArray([1.0, -1, 3], dims="lat"),
        xr.DataArray([0, 0, 0], dims="lat"),
        xr.DataArray([True, False, True], dims="lat"),
        xr.DataArray([1, 2j, 3], dims="lat"),
        xr.DataArray(np.array([1, 2, 3], object), dims="lat"),
        xr.DataArray(2.0),
    ],
    ids=["cancelling", "negative", "zeros", "bools", "complex", "objects", "one number"],
)
def test_odd_weights(op, weights):
    line = xr.DataArray([1.0, 4, 6], dims="lat")
    for array in (line, line.chunk(1), line * line.rename(lat="lon")):
        if weights.dtype == object and (array.chunks or op == "std"):
            continue  # xarray can neither chunk objects nor take their root.
        expected = getattr(array.compute().weighted(weights), op)("lat")
        assert_alike(getattr(array.strida, op)("lat", weights=weights).compute(), expected)


def test_weights_are_aligned_as_the_options_say():
    sst = made_up().sst
    with xr.set_options(arithmetic_join="exact"), pytest.raises(ValueError, match="align"):
        sst.strida.mean(weights=sst.lat[1:])


@pytest.mark.parametrize("op", GROUP_OPS)
def test_groups(dataset, op):
    dataset = dataset.assign_coords(phase=dataset.phase.compute())
    check_groups(dataset, "time.month", op, **({"ddof": 1} if op in ("var", "std") else {}))
    check_groups(dataset, "lat", op, keep_attrs=False)
    check_groups(dataset, "phase", op, **({} if op == "count" else {"skipna": False}))


@pytest.mark.parametrize("key", KEYS)
def test_any_key_of_groupby(key):
    check_groups(made_up(), KEYS[key], "count")
    check_groups(made_up().assign(sst=made_up().sst.chunk(time=7)), KEYS[key], "mean")


def test_labels_that_are_given_may_go_unused():
    if "labels" not in vars(UniqueGrouper()):
        pytest.skip("this xarray takes no labels")
    array = xr.DataArray([1.0, 2, 4, 8], {"site": ("row", [30, 10, 30, 40])}, "row")
    result = array.strida.group_reduce({"site": UniqueGrouper(labels=np.array([10, 20, 30]))})
    assert_alike(result, xr.DataArray([2, np.nan, 5], {"site": [10, 20, 30]}))


def rows(**coords):
    variables = {"sst": ("row", [1.0, 2, 4, 8]), "wave": ("row", [1j, 2, 3, 4]), "scale": 2}
    return xr.Dataset(variables).assign_coords(**coords)


@pytest.mark.parametrize(
    "values",
    [
        pd.Categorical(["low", "high", "low", "mid"], ["none", "low", "mid", "high"], True),
        pd.Categorical(["b", None, "a", "b"]),
        pd.to_datetime(["2021-03-28", "2021-01-01"] * 2).tz_localize("Europe/Oslo"),
        pd.to_datetime(["2021-03-28", None, "2021-01-01", "2021-03-28"]),
        pd.PeriodIndex(["2021-03", "2021-01"] * 2, freq="M"),
        pd.IntervalIndex.from_tuples([(2, 3), (0, 1)] * 2),
        np.array(["b", None, "a", "b"], object),
        np.array(["bb", "a", "a", "bb"]),
        np.array([3, 3, 2, 1], np.uint8),
        np.array([4, 3, 2, 1], np.float32),
    ],
    ids=lambda values: str(values.dtype),
)
def test_labels_keep_their_type_and_order(values):
    check_groups(rows(key=("row", values)), "key", "sum")
    check_groups(rows(row=values), "row", "mean")


@pytest.mark.parametrize("key", ["row", "city", ["city", "year"]])
@pytest.mark.parametrize("cities", ["baba", "bbaa", "aabb"])
def test_groups_of_a_multi_index(cities, key):
    index = pd.MultiIndex.from_arrays([list(cities), [1, 2, 1, 3]], names=["city", "year"])
    dataset = rows().assign_coords(xr.Coordinates.from_pandas_multiindex(index, "row"))
    if isinstance(key, list):  # xarray does not group by several levels of one index.
        dataset = dataset.reset_index("row")
    check_groups(dataset, key, "sum")


@pytest.mark.parametrize("op", GROUP_OPS)
def test_a_key_that_is_a_variable_labels_the_groups(op):
    dataset = rows().assign(site=("row", [10, 10, 20, 20]))
    for source in (dataset, dataset.chunk(3)):
        for key in ("site", source.site):
            result = source.strida.group_reduce(key, op)
            assert result.site.values.tolist() == [10, 20]
            assert_alike(result.compute(), getattr(dataset.groupby("site"), op)())


def test_a_key_does_not_replace_a_variable_that_has_more_dimensions():
    with pytest.raises(ValueError, match="sst"):
        made_up().strida.group_reduce(made_up().ships.rename("sst"))


def test_coordinates_follow_elements_that_are_groups_of_their_own():
    """xarray leaves them in the old order."""
    array = rows(row=[3, 1, 4, 2], name=("row", list("cadb"))).sst
    assert_alike(array.strida.group_reduce("row"), array.sortby("row"))


def test_lazy_keys_are_read_and_the_source_stays_lazy():
    whole = made_up().assign_coords(when=made_up().time.variable.to_base_variable())
    lazy = whole.chunk(time=7)
    for key in ("phase", "when.month", ["phase", "ships"], {"phase": BinGrouper(2)}):
        result = lazy.strida.group_reduce(key)
        assert result.sst.chunks and lazy.phase.chunks and lazy.when.chunks
        assert_alike(result.compute(), whole.groupby(key).sum())


@pytest.mark.parametrize("keep_attrs", [True, False])
def test_the_option_keep_attrs(keep_attrs):
    dataset, weights = made_up(), made_up().area
    with xr.set_options(keep_attrs=keep_attrs):
        check_method(dataset, "mean", "time")
        check_method(dataset, "quantile", 0.5, "time")
        check_groups(dataset, "time.month", "mean")
        check(dataset, lambda it: it.mean(weights=weights), lambda it: it.weighted(weights).mean())


def test_strida_does_the_work_and_keeps_its_types():
    column = xr.DataArray(np.full((1_000_000, 2), 288.1, np.float32), dims=("time", "x"))
    weights = xr.DataArray([1.0, 3.0], dims="x")
    halves = xr.DataArray(np.arange(1_000_000) % 2, dims="time")
    accessor, means = column.strida, column.to_dataset(name="a").strida.mean("time")
    results = [accessor.mean(weights=weights), accessor.group_reduce(halves, "mean")]
    for result in (accessor.mean("time"), accessor.quantile(0.5), means.a, *results):
        assert result.dtype == np.float32
        np.testing.assert_allclose(result, 288.1, 1e-6)
    assert isinstance(accessor, strida.xarray.Accessor)


def outcome(call):
    try:
        return call()
    except Exception as error:
        return type(error)


@pytest.mark.parametrize("op", [*OPS, "quantile"])
def test_other_types_are_left_to_xarray(op):
    days = xr.date_range("2021-01-30", periods=3)
    variables = {
        "name": list("cab"),
        "day": days,
        "span": days - days[0],
        "wave": [1j, 2, 3],
        "objects": np.array([1, 2.5, 4], object),
        "long": np.array([1, 2, 4], np.longdouble),
        "x": [1.0, np.nan, 3],
    }
    mixed = xr.Dataset({name: ("time", data) for name, data in variables.items()}, {"time": days})
    deep = mixed.x.expand_dims(list("abcdefgh"))
    call = operator.methodcaller(op, *[0.5] * (op == "quantile"))
    for each in (mixed, mixed.drop_vars(["name", "objects", "wave"]), deep, *mixed.values()):
        pairs = [(functools.partial(call, each.strida), functools.partial(call, each))]
        if op in GROUP_OPS:
            ours = functools.partial(each.strida.group_reduce, "time.month", op)
            pairs.append((ours, functools.partial(call, each.groupby("time.month"))))
        for result, expected in (map(outcome, pair) for pair in pairs):
            if isinstance(expected, type):
                assert result is expected
            else:
                xr.testing.assert_identical(result, expected)


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda x: x.strida.mean("day"), "day"),
        (lambda x: x.strida.quantile(0.5, ["lat", "day"]), "day"),
        (lambda x: x.strida.mean("day", weights=x.lat), "day"),
        (lambda x: x.strida.mean(weights=x.phase).compute(), "missing values"),
        (lambda x: x.strida.mean(weights=[1, 2, 3]), "DataArray"),
        (lambda x: x.strida.var(weights=x.lat, ddof=1), "ddof"),
        (lambda x: x.strida.group_reduce("lat", "mean", ddof=1), "ddof"),
        (lambda x: x.strida.group_reduce("lat", "prod"), "op: expected"),
        (lambda x: x.strida.group_reduce(x.lat[::-1]), "does not match"),
        (lambda x: x.strida.group_reduce(x.time.dt.month[::-1]), "align"),
        (lambda x: x.strida.group_reduce(x.phase * np.nan), "all NaN"),
        (lambda x: x.strida.group_reduce(xr.DataArray([1, 2], dims="day")), "day"),
    ],
)
def test_errors(dataset, call, words):
    with pytest.raises(ValueError, match=words):
        call(dataset.sst)
