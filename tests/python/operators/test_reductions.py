import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import strida
from support import (
    FLOATS,
    REALS,
    arrays,
    assert_same_bits,
    bfloat16,
    random_array,
    shapes,
    torch,
    with_torch,
)


def draw_axes(data, rank):
    subsets = st.lists(st.integers(-rank, rank - 1), unique_by=lambda a: a % rank).map(tuple)
    return data.draw(st.none() | (subsets | st.integers(-rank, rank - 1) if rank else st.just(())))


@pytest.mark.parametrize("op", ["sum", "sum_squares", "mean"])
@given(x=arrays(REALS, shapes()), keepdims=st.booleans(), data=st.data())
def test_sums_match_numpy(backend, op, x, keepdims, data):
    """The values are small multiples of 1/4, so every order of addition gives the exact sum."""
    axis = draw_axes(data, x.ndim)
    wide = x.astype(np.float64) ** (2 if op == "sum_squares" else 1)
    expected = np.sum(wide, axis, keepdims=keepdims)
    if op == "mean":
        accumulator = np.float32 if x.dtype in FLOATS[:3] else np.float64
        count = np.sum(np.ones(x.shape, accumulator), axis, keepdims=keepdims)
        with np.errstate(invalid="ignore"):
            expected = np.asarray(expected, accumulator) / count
    dtype = x.dtype if x.dtype in FLOATS else np.float64 if op == "mean" else x.sum().dtype
    with np.errstate(over="ignore"):
        expected = np.asarray(expected).astype(dtype)
    actual = backend.get(getattr(strida, op)(backend.put(x), axis, keepdims=keepdims))
    np.testing.assert_array_equal(actual.astype(float), expected.astype(float), strict=True)
    assert actual.dtype == dtype


@given(x=arrays(REALS, shapes(), special=True), keepdims=st.booleans(), data=st.data())
def test_logsumexp_matches_numpy(backend, x, keepdims, data):
    axis = draw_axes(data, x.ndim)
    with np.errstate(invalid="ignore"):
        expected = np.logaddexp.reduce(x.astype(float), axis, keepdims=keepdims, initial=-np.inf)
    actual = backend.get(strida.logsumexp(backend.put(x), axis, keepdims=keepdims))
    assert (actual.dtype, actual.shape) == (x.dtype if x.dtype in FLOATS else float, expected.shape)
    error = {2: 2**-8, 4: 4e-6, 8: 1e-12}[actual.itemsize]
    np.testing.assert_allclose(actual.astype(float), expected, rtol=error, atol=error)


@pytest.mark.parametrize("offset", [0, -3e4, 1e30])
def test_logsumexp_of_long_rows_far_from_zero(backend, offset):
    x = 3 * np.random.default_rng(0).standard_normal((3, 151_936), np.float32) + np.float32(offset)
    top = x.astype(float).max(1)
    expected = top + np.log(np.exp(x - top[:, None]).sum(1))
    np.testing.assert_allclose(backend.get(strida.logsumexp(backend.put(x), 1)), expected, 4e-6)


@given(x=arrays(REALS[4:], shapes(), special=True), data=st.data())
def test_integer_products_wrap_as_in_numpy(backend, x, data):
    axis = draw_axes(data, x.ndim)
    with np.errstate(over="ignore"):
        assert_same_bits(backend.get(strida.prod(backend.put(x), axis)), np.prod(x, axis))


@pytest.mark.parametrize("op", ["min", "max", "argmin", "argmax"])
@given(x=arrays(REALS, shapes(1, 1), special=True), keepdims=st.booleans(), data=st.data())
def test_extremes_match_numpy(backend, op, x, keepdims, data):
    is_position = op.startswith("arg")
    axis = data.draw(st.none() | st.integers(-1, 0)) if is_position else draw_axes(data, x.ndim)
    wide = x.astype(np.float64) if x.dtype in FLOATS else x
    expected = np.asarray(getattr(np, op)(wide, axis, keepdims=keepdims))
    actual = backend.get(getattr(strida, op)(backend.put(x), axis, keepdims=keepdims))
    assert actual.dtype == (np.int64 if is_position else x.dtype)
    np.testing.assert_array_equal(actual.astype(expected.dtype), expected, strict=True)


@pytest.mark.parametrize("op", ["sum", "mean", "prod", "amin", "amax", "argmin", "argmax"])
@pytest.mark.parametrize("axis", [0, 1, 2])
def test_large_tensors_match_pytorch(device, op, axis):
    x = 1 + torch.randn(37, 301, 129, generator=torch.Generator().manual_seed(0)).to(device) / 64
    actual = getattr(strida, op.replace("am", "m"))(x, axis)
    torch.testing.assert_close(actual, getattr(torch, op)(x, axis), rtol=1e-5, atol=0)


@pytest.mark.parametrize(
    "dtype",
    [
        np.float32,
        np.dtype("float32"),
        *with_torch(lambda: torch.float32),
        "float32",
        "f4",
        np.single,
    ],
)
def test_dtype_takes_any_spelling(backend, dtype):
    x = backend.put(np.full(3, 60000, np.float16))
    assert_same_bits(backend.get(strida.sum(x, dtype=dtype)), np.float32(180000))


@pytest.mark.parametrize("dtype", [bfloat16, *with_torch(lambda: torch.bfloat16), "bfloat16"])
def test_bfloat16_result(backend, dtype):
    x = backend.put(np.array([1, 2.5], np.float32))
    assert_same_bits(backend.get(strida.sum(x, dtype=dtype)), bfloat16(3.5))


def test_out_is_returned_and_only_its_elements_are_written(backend):
    x = random_array((3, 4, 5), np.float32)
    room = backend.put(np.full((10, 3), 99, np.float32))
    out = room[::2].T
    assert strida.sum(backend.put(x), 1, out=out) is out
    np.testing.assert_array_equal(backend.get(room)[::2].T, x.sum(1))
    assert (backend.get(room)[1::2] == 99).all()


@pytest.mark.parametrize(
    ("options", "error", "words"),
    [
        ({"axis": 2}, ValueError, "axis"),
        ({"axis": -3}, ValueError, "axis"),
        ({"axis": 2**32}, ValueError, "axis: expected an axis of x, got 4294967296"),
        ({"axis": 10**30}, ValueError, "axis"),
        ({"axis": (0, -2)}, ValueError, "axis"),
        ({"axis": 1.0}, TypeError, "axis: expected an integer, got float"),
        ({"axis": True}, TypeError, "axis: expected an integer, got bool"),
        ({"dtype": "text"}, TypeError, "dtype: expected .*, got text"),
        ({"dtype": []}, TypeError, "dtype"),
        ({"dtype": np.int32}, TypeError, "dtype"),
        ({"out": [0.0]}, TypeError, "out: expected an array to write to, got list"),
    ],
)
def test_bad_options(backend, options, error, words):
    with pytest.raises(error, match=f"^sum: {words}"):
        strida.sum(backend.put(np.ones((2, 3), np.float32)), **options)


def test_bad_arrays(backend):
    x = backend.put(np.ones((3, 3), np.float32))
    with pytest.raises(TypeError, match=r"^argmax: axis: expected an integer, got tuple"):
        strida.argmax(x, (0, 1))
    with pytest.raises(ValueError, match=r"^max: "):
        strida.max(x[:0], 0)
    with pytest.raises(ValueError, match=r"^sum: x: .*9"):
        strida.sum(x.reshape((1,) * 8 + (9,)))
    with pytest.raises(TypeError, match=r"^max: x: .*complex64"):
        strida.max(backend.put(np.ones(2, np.complex64)))
    with pytest.raises(ValueError, match=r"^sum: out: "):
        strida.sum(x, 0, out=x[0])
    with pytest.raises(TypeError, match=r"^sum: out: "):
        strida.sum(x, 0, out=backend.put(np.ones(3)))
    assert (backend.get(x) == 1).all()
