"""A Dataset, the keys that group it, and a comparison, for the accessor and the switch."""

import numpy as np
import pandas as pd
import xarray as xr
from xarray.groupers import BinGrouper, TimeResampler, UniqueGrouper


def made_up():
    random = np.random.default_rng(0)
    sst = random.normal(288, 5, (3, 12, 4))
    sst[random.random(sst.shape) < 0.1] = sst[0, :, 0] = np.nan
    variables = {
        "depth": (("lat", "lon"), sst[:, 0], {"units": "m"}),
        "sst": (("lat", "time", "lon"), sst, {"units": "K"}),
        "ships": ("time", random.integers(0, 9, 12)),
        "version": 3.0,
    }
    days = np.datetime64("2021-11-03", "ns") + np.timedelta64(4, "D") * np.r_[:8, 25:29]
    coords = {
        "time": ("time", days, {"axis": "T"}),
        "lat": ("lat", [-60.0, 0, 45], {"units": "degrees"}),
        "area": (("lat", "lon"), random.random((3, 4))),
        "basin": (("lon", "lat"), random.integers(1, 4, (4, 3)), {"source": "atlas"}),
        "phase": ("time", [2.5, 1, np.nan] * 4, {"long_name": "tide"}),
        "height": 2.0,
    }
    return xr.Dataset(variables, coords, {"title": "made up"})


def assert_alike(result, expected, error=1e-12):
    """Only the last digits of floats may differ."""
    assert type(result) is type(expected)
    if isinstance(expected, xr.DataArray):
        assert result.name == expected.name
        result, expected = (each.to_dataset(name="<array>") for each in (result, expected))
    assert list(result.data_vars) == list(expected.data_vars)
    xr.testing.assert_allclose(result, expected, rtol=error, atol=error / 10)
    same_data = result.copy(data={name: expected[name].data for name in expected.data_vars})
    xr.testing.assert_identical(same_data, expected)
    for name, index in expected.indexes.items():
        pd.testing.assert_index_equal(result.indexes[name], index)


KEYS = {
    "seasons": "time.season",
    "dates": "time.date",
    "an index": "time",
    "a dimension without an index": "lon",
    "an array without a name": made_up().time.dt.year.rename(None),
    "a variable": xr.IndexVariable("lat", [1, 2, 3]),
    "the name of a scalar coordinate": made_up().ships.rename("height"),
    "bools": made_up().ships > 4,
    "two dimensions": "basin",
    "two keys": ["time.month", "phase"],
    "keys on two dimensions": ["phase", "lat"],
    "a key and a dimension without an index": ["lon", "time.year"],
    "bins, one of them empty": {"lat": BinGrouper([-90, -30, -10, 90])},
    "bins on two dimensions": {"area": BinGrouper([0.1, 0.5, 0.9])},
    "months, one of them empty": {"time": TimeResampler("MS")},
    "two groupers": {"lat": BinGrouper([-90, -30, -10, 90]), "phase": UniqueGrouper()},
}
