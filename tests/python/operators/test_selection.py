import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import strida
from support import FLOATS, REALS, arrays, assert_same_bits, shapes, torch, with_torch


def ranking(x, axis, largest):
    """Positions from best to worst. numpy.unique puts NaN last, and joins NaNs and zeros."""
    _, ranks = np.unique(x.astype(np.float64) if x.dtype in FLOATS else x, return_inverse=True)
    return np.argsort((-ranks if largest else ranks).reshape(x.shape), axis, kind="stable")


@given(
    x=arrays(REALS, shapes(1), special=True),
    k=st.integers(0, 140),
    largest=st.booleans(),
    by_value=st.booleans(),
    index_dtype=st.sampled_from([None, np.int32, np.int64]),
    data=st.data(),
)
def test_topk_matches_a_stable_sort(backend, x, k, largest, by_value, index_dtype, data):
    axis = data.draw(st.integers(-x.ndim, x.ndim - 1))
    expected = ranking(x, axis, largest).take(np.arange(min(k, x.shape[axis])), axis)
    expected = expected if by_value else np.sort(expected, axis)
    result = strida.topk(
        backend.put(x), k, axis, largest=largest, sorted=by_value, index_dtype=index_dtype
    )
    assert_same_bits(backend.get(result.indices), expected.astype(index_dtype or np.int64))
    assert_same_bits(backend.get(result.values), np.take_along_axis(x, expected, axis))


@given(x=arrays(REALS, shapes(1, 1), special=True), k=st.integers(1, 140), data=st.data())
def test_kth_value_matches_a_stable_sort(backend, x, k, data):
    axis = data.draw(st.integers(-x.ndim, x.ndim - 1))
    largest, keepdims = data.draw(st.booleans()), data.draw(st.booleans())
    position = ranking(x, axis, largest).take([min(k, x.shape[axis]) - 1], axis)
    expected = np.take_along_axis(x, position, axis)
    actual = strida.kth_value(backend.put(x), k, axis, largest=largest, keepdims=keepdims)
    assert_same_bits(backend.get(actual), expected if keepdims else expected.squeeze(axis))


@pytest.mark.parametrize(("shape", "k"), [((3, 50257), 50), ((2000, 256), 8), ((1, 10**6), 3000)])
@pytest.mark.parametrize("dtype", ["float32", "bfloat16"])
def test_large_tensors_match_pytorch(device, shape, k, dtype):
    x = torch.randn(shape, generator=torch.Generator().manual_seed(0)).to(
        device, getattr(torch, dtype)
    )
    expected = torch.sort(x, descending=True, stable=True)
    values, indices = strida.topk(x, k)
    assert torch.equal(values, expected.values[:, :k])
    assert torch.equal(indices, expected.indices[:, :k])
    assert torch.equal(strida.kth_value(x, k), torch.kthvalue(x, k).values)


@pytest.mark.parametrize("k", [10**30, 2**63, np.int8(7), *with_torch(lambda: torch.tensor(3))])
def test_any_large_k_is_clamped(backend, k):
    assert backend.get(strida.topk(backend.put(np.array([1, 3, 2])), k).indices).tolist() == [
        1,
        2,
        0,
    ]


def test_lengths_may_be_a_list(backend):
    x = backend.put(np.array([[1, 2, 3]] * 3, np.int8))
    values, indices = strida.topk(x, 2, lengths=[1, 10**30, -(10**30)])
    assert backend.get(values).tolist() == [[1, -128], [3, 2], [-128, -128]]
    assert backend.get(indices).tolist() == [[0, -1], [2, 1], [-1, -1]]


def test_out_is_returned(backend):
    out = backend.put(np.zeros(2)), backend.put(np.zeros(2, np.int32))
    result = strida.topk(backend.put(np.array([1.0, 3, 2])), 2, out=out)
    assert result.values is out[0] and result.indices is out[1]
    assert [backend.get(part).tolist() for part in out] == [[3, 2], [1, 2]]


@pytest.mark.parametrize(
    ("k", "options", "error", "words"),
    [
        (-1, {}, ValueError, "k: .*largest"),
        (-(10**30), {}, ValueError, "k: .*largest"),
        (1.5, {}, TypeError, "k: expected an integer, got float"),
        (None, {}, TypeError, "k: expected an integer, got None"),
        (1, {"axis": None}, TypeError, "axis"),
        (1, {"axis": 2}, ValueError, "axis"),
        (1, {"index_dtype": np.int16}, TypeError, "index_dtype"),
        (1, {"lengths": [1, 2, 3]}, ValueError, "lengths"),
        (1, {"lengths": [1.5, 2]}, TypeError, "lengths"),
        (1, {"out": np.zeros((2, 1))}, TypeError, "out: expected a pair"),
        (1, {"out": (None, None)}, TypeError, "out: expected a pair"),
    ],
)
def test_bad_options(backend, k, options, error, words):
    with pytest.raises(error, match=f"^topk: {words}"):
        strida.topk(backend.put(np.ones((2, 3))), k, **options)


def test_kth_value_needs_an_element(backend):
    x = backend.put(np.ones(3))
    with pytest.raises(ValueError, match=r"^kth_value: k: "):
        strida.kth_value(x, 0)
    with pytest.raises(ValueError, match=r"^kth_value: "):
        strida.kth_value(x[:0], 1)
