"""Calls for the tests of statistics, and a reference that reduces each slice alone, in float64."""

import math

import ml_dtypes
import numpy as np
from hypothesis import strategies as st

from support import FLOATS, arrays, shapes

PICKING_METHODS = ["lower", "higher", "nearest", "inverted_cdf"]
# An earlier NumPy breaks this method's ties towards the odd rank, against its definition.
if np.lib.NumpyVersion(np.__version__) >= "2.0.1":
    PICKING_METHODS.append("closest_observation")
METHODS = [
    *PICKING_METHODS,
    "linear",
    "midpoint",
    "averaged_inverted_cdf",
    "interpolated_inverted_cdf",
    "hazen",
    "weibull",
    "median_unbiased",
    "normal_unbiased",
]

small_shapes = shapes().filter(lambda shape: np.prod(shape) < 1500)


def assert_close(actual, expected, absolute=1e-5):
    """Within the accuracy of float32's or float64's sums, and one rounding to the result's type."""
    rounding = float(ml_dtypes.finfo(actual.dtype).eps) if actual.dtype in FLOATS else 0
    scale = 1e-8 if actual.itemsize == 8 else 1
    assert actual.shape == expected.shape
    np.testing.assert_allclose(
        actual.astype(np.float64), expected, rounding + 1e-5 * scale, absolute * scale
    )


@st.composite
def masked_calls(draw, dtypes, special=True):
    """An array, its axes, a mask that broadcasts to it, and skipna."""
    x = draw(arrays(dtypes, small_shapes, special and draw(st.booleans())))
    axis = draw(st.none() | st.sets(st.sampled_from(range(x.ndim))).map(tuple)) if x.ndim else None
    shape = [draw(st.sampled_from([1, n])) for n in x.shape][draw(st.integers(0, x.ndim)) :]
    return x, axis, draw(arrays([bool], st.just(tuple(shape)))), draw(st.booleans())


def by_slices(function, x, axis, where=True, skipna=False, weights=None):
    """`function` gets the present elements of a slice, and their weights if there are any."""
    axes = range(x.ndim) if axis is None else np.ravel(axis).astype(int) % max(x.ndim, 1)
    kept = [each for each in range(x.ndim) if each not in axes]
    values = x.astype(np.float64)
    is_present = np.broadcast_to(where, x.shape) & ~(np.isnan(values) & skipna)
    arrays = [is_present, values] + ([] if weights is None else [np.broadcast_to(weights, x.shape)])
    is_present, *arrays = (np.transpose(array, [*kept, *sorted(axes)]) for array in arrays)
    results = np.empty(is_present.shape[: len(kept)])
    with np.errstate(all="ignore"):
        for place in np.ndindex(results.shape):
            key = (*place, ...)
            results[place] = function(*(array[key][is_present[key]] for array in arrays))
    return results


def variance(values, ddof=0):
    return values.var(ddof=ddof) if values.size > ddof else np.nan


def quantile(values, q, method):
    """NumPy's ranks, with strida's rule for infinities."""
    if not values.size or np.isnan(values).any():
        return np.nan
    place = np.quantile(np.arange(values.size), q, method=method)
    low, high = np.sort(values)[[math.floor(place), math.ceil(place)]]
    if low == high or np.isinf([low, high]).any():
        return low if low == high else low + high
    return np.quantile(np.clip(values, low, high), q, method=method)
