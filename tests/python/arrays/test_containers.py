"""Masked arrays, nullable columns and labelled arrays."""

import collections
import itertools

import netCDF4
import numpy as np
import pandas as pd
import pint
import polars as pl
import pyarrow as pa
import pytest
import xarray as xr
from astropy import units
from astropy.nddata import CCDData, NDData
from astropy.table import MaskedColumn
from astropy.utils.masked import Masked
from dask import array as da

import strida
from support import assert_same_bits, peak_bytes

FILES = itertools.count()


def netcdf_variable(data, absent):
    file = netCDF4.Dataset(f"{next(FILES)}.nc", "w", diskless=True)
    names = [file.createDimension(f"d{axis}", n).name for axis, n in enumerate(data.shape)]
    variable = file.createVariable("v", data.dtype, names, fill_value=-9999)
    variable[...] = np.ma.array(data, mask=absent)
    return variable


def arrow(data, absent):
    return pa.array(data, mask=absent)


def nullable(data, absent):
    column = pd.array(data)
    column[absent] = pd.NA
    return column


def by_columns(table, column):
    return lambda data, absent: table(
        {str(i): column(data[:, i].copy(), absent[:, i].copy()) for i in range(data.shape[1])}
    )


ANY_RANK = {
    "numpy": lambda data, absent: np.ma.array(data, mask=absent),
    "astropy": Masked,
    "ccd": lambda data, absent: CCDData(data, unit="adu", mask=absent),
    "nddata": lambda data, absent: NDData(data, mask=absent),
    "netcdf": netcdf_variable,
    "dask": lambda data, absent: da.from_array(np.ma.array(data, mask=absent), 2),
    "xarray": lambda data, absent: xr.DataArray(
        da.from_array(data).map_blocks(lambda chunk: np.ma.array(chunk, mask=absent), meta=data)
    ),
}
COLUMNS = ANY_RANK | {
    "astropy column": lambda data, absent: MaskedColumn(data, mask=absent),
    "extension array": nullable,
    "series": lambda *parts: pd.Series(nullable(*parts)),
    "index": lambda *parts: pd.Index(nullable(*parts)),
    "categorical": lambda *parts: pd.Series(nullable(*parts)).astype("category"),
    "arrow": arrow,
    "arrow slice": lambda data, absent: arrow(np.tile(data, 2), np.tile(absent, 2))[len(data) :],
    "arrow dictionary": lambda *parts: arrow(*parts).dictionary_encode(),
    "arrow chunks": lambda *parts: pa.chunked_array([arrow(*parts)[:1], arrow(*parts)[1:]]),
    "arrow series": lambda *parts: pd.Series(pd.arrays.ArrowExtensionArray(arrow(*parts))),
    "polars": lambda *parts: pl.Series(arrow(*parts)),
    "list": lambda data, absent: list(np.ma.array(data, mask=absent)),
    "list of NA": lambda *parts: list(nullable(*parts)),
}
TABLES = ANY_RANK | {
    "quantity": lambda data, absent: Masked(data * units.m, absent).astype(data.dtype),
    "frame": by_columns(pd.DataFrame, nullable),
    "arrow table": by_columns(pa.table, arrow),
    "arrow batch": by_columns(pa.record_batch, arrow),
    "polars frame": by_columns(pl.DataFrame, arrow),
    "list of rows": lambda data, absent: [*map(Masked, data, absent)],
    "deque of rows": lambda data, absent: collections.deque(map(arrow, data, absent)),
}
columns = pytest.mark.parametrize("make", COLUMNS.values(), ids=COLUMNS)
tables = pytest.mark.parametrize("make", TABLES.values(), ids=TABLES)

DATA = np.array([[1.0, 2, 1000], [4, -1000, 8]])
ABSENT = np.abs(DATA) == 1000
LAST = np.array([False, False, True])


@columns
def test_a_column_keeps_its_type_and_skips_its_gaps(make):
    big = 2**53 + 1
    x = make(np.array([big, 2, 7]), LAST)
    assert_same_bits(strida.sum(x), np.int64(big + 2))
    assert strida.mean(make(DATA[0], LAST)) == 1.5
    assert strida.max(x, where=[False, True, True]) == 2
    assert strida.topk(x, 3).indices.tolist() == [0, 1, -1]


@tables
def test_every_operator_with_where_takes_the_mask(make):
    x = make(DATA, ABSENT)
    assert strida.mean(x, 1).tolist() == [1.5, 6]
    assert strida.mean(x, 0, weights=[[1.0], [3]]).tolist() == [3.25, 2, 8]
    assert strida.count(x, where=np.array([True, False, True])) == 3
    assert [each.tolist() for each in strida.moments(x, 1)] == [[2, 2], [1.5, 6], [0.25, 4]]
    assert strida.median(x) == 3
    assert strida.group_reduce(x, [0, 1, 0], 2, axis=1).tolist() == [[1, 2], [12, 0]]
    assert strida.cov(x, 2 * DATA, 1).tolist() == strida.cov(2 * DATA, x, 1).tolist() == [0.5, 8]
    assert strida.argmin(x, 1).tolist() == [0, 0]
    assert strida.sample(x, temperature=0).ids.tolist() == [1, 2]
    assert strida.log_probs(x, [2, 1]).tolist() == [-np.inf] * 2
    best = strida.topk_update(np.zeros((2, 1)), np.full((2, 1), -1), x)
    assert best.values.tolist() == [[2], [8]]


@columns
def test_masks_of_other_arguments(make):
    assert strida.mean(DATA[0], weights=make(np.array([1.0, 3, 5]), LAST)) == 1.75
    assert strida.group_reduce(DATA[0], make(np.array([1, 0, 1]), LAST), 2).tolist() == [2, 1]
    scores = strida.log_probs(np.zeros((3, 1)), make(np.array([0, 0, 9]), LAST))
    assert scores.tolist() == [0, 0, 0]
    ids = make(np.array([5, 6, 7]), LAST)
    assert strida.topk_update(np.zeros(1), np.full(1, -1), DATA[0], x_ids=ids).indices == 6


@columns
def test_a_masked_vector_of_weights_runs_along_the_axis(make):
    square = np.array([[1.0, 2, 3], [5, 6, 7], [1000, 1000, 1000]])
    weights = make(np.array([1.0, 3, 9.97e36]), LAST)
    assert strida.mean(square, 0, weights=weights).tolist() == [4, 5, 6]
    assert strida.var(square.T, (1,), weights=weights).tolist() == [3, 3, 3]
    grouped = strida.group_reduce(square, [0, 0, 0], 1, "mean", weights=weights)
    assert grouped.tolist() == [[4, 5, 6]]


def test_a_pair_is_absent_where_either_is_masked():
    x = np.ma.array([[1.0, 2, 3, 1000, 5]], mask=[0, 0, 0, 1, 0])
    y = pd.array([2, 4, 6, 8, None])
    assert strida.corr(x, y) == 1
    assert [float(each) for each in strida.comoments(x, y)[:3]] == [3, 2, 4]


@pytest.mark.parametrize("name", ["numpy", "astropy", "series", "arrow", "polars", "list"])
def test_a_masked_entry_of_where_is_false(name):
    where = COLUMNS[name](np.array([False, True, True]), LAST)
    assert strida.sum(DATA, 1, where=where).tolist() == [2, -1000]


def test_a_masked_label_of_an_unsigned_type():
    labels = np.ma.array([0, 255, 2**64 - 1], np.uint64, mask=[0, 1, 0])
    assert strida.group_reduce([1, 2], labels[:2].astype(np.uint8), 256).sum() == 1
    with pytest.raises(IndexError):
        strida.group_reduce([1, 2, 3], labels, 2)


@columns
@pytest.mark.parametrize(
    ("call", "name"),
    [
        (lambda m: strida.kth_value(m, 1), "x"),
        (lambda m: strida.mesh_take(m, {0: [0]}), "x"),
        (lambda m: strida.mesh_take(DATA, {1: m}), r"index\[1\]"),
        (lambda m: strida.mesh_take(np.ones(9999, ">f4"), {0: m}), r"index\[0\]"),
        (lambda m: strida.mesh_set(np.zeros(3, int), {}, m), "values"),
        (lambda m: strida.mesh_add(np.zeros((1, 3), int), {}, [m]), "values"),
        (lambda m: strida.flatten([np.ones(1, int), m]), r"tensors\[1\]"),
        (lambda m: strida.unflatten(m, [np.ones(3, int)]), "flat"),
        (lambda m: strida.topk(DATA.T, 1, lengths=m), "lengths"),
        (lambda m: strida.sample(DATA.T, top_k=m, seed=1).ids, "top_k"),
        (lambda m: strida.quantile(DATA, m), "q"),
    ],
)
def test_elsewhere_only_a_mask_that_hides_nothing_is_taken(make, call, name):
    data = np.array([1, 0, 1])
    with pytest.raises(TypeError, match=f": {name}: expected .* present, got one with 1 masked"):
        call(make(data, LAST))
    np.testing.assert_equal(call(make(data, np.zeros(3, bool))), call(data))


@pytest.mark.parametrize("make", [ANY_RANK["numpy"], Masked])
def test_a_destination_must_hide_nothing(make):
    out, ids = make(np.zeros(3), np.zeros(3, bool)), np.zeros(3, int)
    assert strida.max(DATA, 0, out=out) is out
    assert np.asarray(out).tolist() == [4, 2, 1000]
    assert strida.topk(DATA[1], 3, out=(out, ids)).values is out
    assert strida.topk_update(out, ids, [9.0], first_id=3).values is out
    assert np.asarray(strida.mesh_add(out, {0: [0]}, 1)).tolist() == [10, 8, 4]
    hiding = make(np.zeros(3), LAST)
    for write in (
        lambda: strida.max(DATA, 0, out=hiding),
        lambda: strida.mesh_set(hiding, {}, 1),
        lambda: strida.unflatten(DATA[0], [hiding]),
        lambda: strida.check_non_finite([hiding], scale=2),
    ):
        with pytest.raises(TypeError, match="1 masked"):
            write()
    assert not np.asarray(hiding).any()


@pytest.mark.parametrize("name", ["series", "arrow", "netcdf", "dask", "list of NA"])
def test_a_write_never_goes_to_a_copy(name):
    with pytest.raises(TypeError, match="mesh_set: x: expected an array to write to"):
        strida.mesh_set(COLUMNS[name](DATA[0], LAST), {}, 1)


def test_frames_of_several_types():
    frame = pd.DataFrame([[2, 6], [4, pd.NA]], dtype="Int64")
    assert strida.mean(frame, 1, skipna=True).tolist() == [4, 4]
    mixed = frame.assign(flag=[True, False], share=np.array([0.5, np.nan], np.float32))
    assert strida.sum(mixed, 1, skipna=True).tolist() == [9.5, 4]
    with pytest.raises(TypeError, match="object"):
        strida.sum(frame.assign(name=["a", "b"]))
    assert np.isnan(strida.mean(pa.nulls(2)))


@pytest.mark.filterwarnings("ignore::pint.UnitStrippedWarning")
def test_a_masked_array_with_units():
    assert strida.mean(pint.Quantity(np.ma.array(DATA[0], mask=LAST), "m")) == 1.5


def test_a_variable_of_several_netcdf_files(tmp_path):
    paths = [tmp_path / f"{row}.nc" for row in range(2)]
    for path, row in zip(paths, np.ma.array(DATA, mask=ABSENT), strict=True):
        with netCDF4.Dataset(path, "w", format="NETCDF3_CLASSIC") as file:
            file.createDimension("time", None)
            file.createVariable("v", "f8", ["time"], fill_value=-9999)[:] = row
    with netCDF4.MFDataset(paths) as files:
        assert strida.mean(files["v"]) == 3.75


@pytest.mark.parametrize("table", [pd.DataFrame, pa.table, pl.DataFrame])
def test_a_table_without_gaps_has_the_bits_of_its_own_conversion(table):
    values = np.random.default_rng(0).standard_normal((3, 1500))
    x = table({"a": values[0], "b": values[1].astype(np.float32), "c": values[2]})
    assert_same_bits(strida.var(x), strida.var(np.asarray(x)))
    assert_same_bits(strida.sum(x), strida.sum(np.asarray(x)))


@pytest.mark.parametrize("is_lazy", [False, True])
def test_the_frames_of_dask(is_lazy):
    dd = pytest.importorskip("dask.dataframe", exc_type=ImportError)
    big = 2**53 + 1
    columns = {"a": pd.array([big, None, 2, 4]), "b": pd.array([1, 1, None, 1])}
    frame = dd.from_pandas(pd.DataFrame(columns), 2)
    module = strida.dask if is_lazy else strida
    assert np.asarray(module.sum(frame.a)).item() == big + 6
    assert np.asarray(module.count(frame, 1)).tolist() == [2, 1, 1, 2]
    assert np.asarray(module.mean(frame.b.dropna().astype(float) * 2)).item() == 2
    assert np.asarray(module.sum(frame.a, where=frame.b > 0)).item() == big + 4


def test_columns_of_arrays():
    tensors = pa.FixedShapeTensorArray.from_numpy_ndarray(DATA.reshape(2, 3, 1))
    assert strida.max(tensors, 0).tolist() == [[4], [2], [1000]]
    with pytest.raises(TypeError, match="nulls"):
        strida.max(tensors.take([0, None]))
    rows = pl.Series([[1, None], None, [2, 3]], dtype=pl.Array(pl.Int64, 2))
    assert strida.count(rows, 1).tolist() == [1, 0, 2]


def test_masked_times():
    days = np.array(["2020-01-02", "NaT", "2030-01-01"], "M8[s]")
    x = np.ma.array(days, mask=LAST)
    assert strida.max(x, skipna=True) == days[0] and strida.count(x) == 1
    assert strida.max(arrow(days[::2].copy(), LAST[1:])) == days[0]
    assert strida.topk(x, 3, largest=False).indices.tolist() == [0, 1, -1]
    with pytest.raises(TypeError, match="masked"):
        strida.mesh_set(days, {}, x)


def test_masked_data_is_not_copied():
    x = np.ma.masked_less(np.arange(10.0**6), 5)
    for masked in x, Masked(x), pd.Series(nullable(x.data, x.mask)):
        assert peak_bytes(lambda: strida.sum(masked)) < x.nbytes / 4  # noqa: B023


def test_bad_masks_and_lists():
    x = np.ma.array(DATA, mask=ABSENT)
    with pytest.raises(TypeError, match="sum: where: expected bools"):
        strida.sum(x, where=[1, 0, 1])
    with pytest.raises(ValueError, match="sum: x: expected masks that broadcast"):
        strida.sum(x, where=[True, False])
    with pytest.raises(ValueError, match="ragged"):
        strida.sum([x[0], x[1, 1:]])
    with pytest.raises(TypeError, match="sum: x: expected an array, got dict"):
        strida.sum({0: x})
    assert strida.mesh_take(DATA, collections.ChainMap({0: pd.Series([1])})).shape == (1, 3)
    with pytest.raises(TypeError, match=r"topk: k: expected .* masked"):
        strida.topk(DATA, Masked([1, 2], [False, True])[1])
    endless = [1]
    endless.append(endless)
    with pytest.raises(ValueError, match="levels"):
        strida.sum(endless)


GRID = xr.DataArray([[1.0, 2], [3, 4]], {"lat": [0, 60], "lon": [10, 20]})
BY_LAT = xr.DataArray([1.0, 3], {"lat": [0, 60]})
FRAME = GRID.to_pandas()
SERIES = BY_LAT.to_pandas()


@pytest.mark.parametrize(
    "call",
    [
        lambda: strida.mean(GRID, weights=BY_LAT),
        lambda: strida.mean(GRID, 1, weights=BY_LAT),
        lambda: strida.mean(GRID, 0, weights=BY_LAT[::-1]),
        lambda: strida.mean(GRID.variable, where=GRID.variable.T > 1),
        lambda: strida.mean(GRID.values, where=GRID > 1, weights=GRID.T),
        lambda: strida.mean(GRID, 0, where=BY_LAT > 1),
        lambda: strida.mean(GRID, weights=SERIES),
        lambda: strida.mean(FRAME, weights=SERIES),
        lambda: strida.mean(FRAME, where=FRAME[[20, 10]] > 1),
        lambda: strida.mean(SERIES, weights=SERIES[::-1]),
        lambda: strida.group_reduce(GRID, BY_LAT.astype(int), 4, axis=1),
        lambda: strida.group_reduce(SERIES, SERIES.astype(int)[::-1], 4),
        lambda: strida.group_reduce(GRID, [0, 1], 2, axis=1, weights=BY_LAT),
        lambda: strida.corr(GRID, BY_LAT, 0),
        lambda: strida.cov(SERIES, SERIES[::-1]),
        lambda: strida.corr(FRAME[[10]], SERIES),
        lambda: strida.topk(GRID, 1, 0, lengths=BY_LAT.astype(int)),
        lambda: strida.sample(GRID.T, temperature=BY_LAT, seed=1),
        lambda: strida.log_probs(FRAME.T, SERIES.astype(int) // 2),
        lambda: strida.mesh_take(FRAME, {1: SERIES > 1}),
    ],
)
def test_labels_that_disagree_are_refused(call):
    with pytest.raises(ValueError, match="arrays pair by position"):
        call()


def test_the_columns_of_lazy_frames_are_compared():
    frame = pytest.importorskip("dask.dataframe").from_pandas(FRAME * [1, -1], 2)
    for corr in (strida.corr, pytest.importorskip("strida.dask").corr):
        assert np.asarray(corr(frame, frame, 0)).tolist() == [1, 1]
        with pytest.raises(ValueError, match="arrays pair by position"):
            corr(frame, frame[[20, 10]], 0)


def test_labels_that_agree():
    assert strida.mean(GRID.T, weights=BY_LAT) == 3
    assert strida.mean(GRID, 0, weights=BY_LAT).tolist() == [2.5, 3.5]
    assert strida.cov(GRID.T, BY_LAT, 1).tolist() == [1, 1]
    assert strida.mean(GRID, weights=BY_LAT.expand_dims("lon", 1)) == 3
    assert strida.mean(FRAME.T, 1, weights=BY_LAT).tolist() == [2.5, 3.5]
    assert strida.sum(FRAME, where=FRAME[[10]] > 1) == 7
    assert strida.cov(FRAME.T, SERIES, where=FRAME.T[[0]] > 0) == 1
    assert strida.group_reduce(GRID, BY_LAT.astype(int) // 2, 2).tolist() == [[1, 2], [3, 4]]
    assert strida.topk(FRAME, 1, lengths=SERIES.astype(int)).values.tolist() == [[1], [4]]
    assert strida.sample(GRID, temperature=BY_LAT * 0).ids.tolist() == [1, 1]
    assert strida.mesh_take(FRAME, {0: SERIES > 1, 1: SERIES.astype(int) // 2}).tolist() == [[3, 4]]


@pytest.mark.parametrize("is_compiled", [False, True])
def test_a_mask_survives_pytorch(is_compiled):
    torch = pytest.importorskip("torch")
    weights = np.ma.array([1.0, 3, 5], mask=LAST)

    def mean(x):
        return strida.mean(x, weights=weights) + strida.sum(x, where=[weights > 2][0])

    x = torch.tensor([1.0, 2, 1000], requires_grad=True)
    result = (torch.compile(mean, backend="eager") if is_compiled else mean)(x)
    result.backward()
    assert result == 3.75 and x.grad.tolist() == [0.25, 1.75, 0]
    with pytest.raises(TypeError, match="masked"):
        strida.mesh_add(x * 1, {}, weights)
