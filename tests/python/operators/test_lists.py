import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import strida
from support import ALL_TYPES, FLOATS, arrays, assert_same_bits, shapes, torch


def lists(dtypes, special=False):
    return st.lists(arrays(dtypes, shapes(), special), min_size=1, max_size=4)


@given(tensors=lists(FLOATS) | lists(FLOATS, True), scale=st.sampled_from([None, 0.3, -65536.0]))
def test_check_non_finite_matches_numpy(backend, tensors, scale):
    expected = []
    for x in tensors:
        wide = x.astype(np.float64 if x.itemsize == 8 else np.float32)
        with np.errstate(all="ignore"):
            scaled = np.asarray(wide * wide.dtype.type(scale or 1)).astype(x.dtype)
        expected.append(np.where(np.isfinite(wide), scaled, x))
    placed = [backend.put(x) for x in tensors]
    flag = backend.get(strida.check_non_finite(placed, scale=scale))
    assert_same_bits(flag, np.int32(not all(np.isfinite(x.astype(float)).all() for x in expected)))
    for actual, wanted in zip(placed, expected, strict=True):
        assert_same_bits(backend.get(actual), wanted)


@given(tensors=lists(FLOATS))
def test_global_norm_matches_numpy(backend, tensors):
    dtype = np.float64 if any(x.dtype == np.float64 for x in tensors) else np.float32
    expected = np.sqrt(sum(np.sum(x.astype(float) ** 2) for x in tensors)).astype(dtype)
    assert_same_bits(backend.get(strida.global_norm(map(backend.put, tensors))), expected)


@given(dtype=st.sampled_from(ALL_TYPES), order=st.sampled_from("CFcf"), data=st.data())
def test_flatten_matches_numpy_and_unflatten_undoes_it(backend, dtype, order, data):
    tensors = data.draw(lists([dtype], special=True))
    flat = strida.flatten([backend.put(x) for x in tensors], order=order)
    assert_same_bits(backend.get(flat), np.concatenate([x.ravel(order.upper()) for x in tensors]))
    targets = [backend.put(np.zeros_like(x)) for x in tensors]
    assert strida.unflatten(flat, targets, order=order) is None
    for target, x in zip(targets, tensors, strict=True):
        assert_same_bits(backend.get(target), x)


@given(tensors=lists(FLOATS), dtype=st.sampled_from(FLOATS))
def test_flatten_converts_floats(backend, tensors, dtype):
    expected = np.concatenate([x.astype(float).ravel() for x in tensors]).astype(dtype)
    placed = [backend.put(x) for x in tensors]
    assert_same_bits(backend.get(strida.flatten(placed, dtype=dtype)), expected)
    out = backend.put(np.zeros_like(expected))
    assert strida.flatten(placed, out=out) is out
    assert_same_bits(backend.get(out), expected)


def test_many_tensors_match_pytorch(device):
    generator = torch.Generator().manual_seed(0)
    tensors = [torch.randn(i % 700, generator=generator).to(device) for i in range(2500)]
    expected = torch.cat(tensors)
    assert torch.equal(strida.flatten(tensors), expected)
    torch.testing.assert_close(strida.global_norm(tensors), expected.double().norm().float())
    assert strida.check_non_finite(tensors, scale=torch.tensor(0.1, device=device)) == 0
    assert torch.equal(torch.cat(tensors), expected * 0.1)
    tensors[-1][-1] = torch.nan
    assert strida.check_non_finite(tensors) == 1


def test_an_empty_list(backend):
    assert_same_bits(strida.check_non_finite([]), np.int32(0))
    assert_same_bits(strida.global_norm([]), np.float32(0))
    assert_same_bits(strida.flatten([], dtype="int8"), np.zeros(0, np.int8))
    assert backend.get(strida.global_norm([], out=backend.put(np.ones((), np.float32)))) == 0
    assert backend.get(strida.flatten([], out=backend.put(np.ones(0)))).size == 0
    with pytest.raises((TypeError, ValueError), match=r"^flatten: .*dtype"):
        strida.flatten([])


def test_one_array_is_a_list_of_one(backend):
    x = backend.put(np.array([[1, 2], [3, 4]]))
    assert backend.get(strida.flatten(x, order="F")).tolist() == [1, 3, 2, 4]


def test_a_table_is_one_array_and_not_its_labels():
    frame = pd.DataFrame({0.5: [1.0, np.nan], 1.5: [3.0, 4]})
    assert strida.check_non_finite(frame) == 1
    assert strida.flatten(frame.fillna(2)).tolist() == [1, 3, 2, 4]
    assert strida.global_norm(frame[1.5]) == 5
    assert strida.flatten(pd.Series([np.ones(2), np.zeros(1)])).tolist() == [1, 1, 0]
    with pytest.raises(TypeError, match=r"^global_norm: tensors: .*a mapping; pass its values"):
        strida.global_norm({0.5: np.ones(2)})


def test_bad_arguments(backend):
    x = backend.put(np.ones(3))
    with pytest.raises(TypeError, match=r"^global_norm: tensors: expected a list .*, got int"):
        strida.global_norm(5)
    with pytest.raises(TypeError, match=r"^global_norm: tensors\[1\]: expected an array, got None"):
        strida.global_norm([x, None])
    with pytest.raises(TypeError, match=r"^flatten: "):
        strida.flatten([x, backend.put(np.ones(3, np.float32))])
    with pytest.raises(ValueError, match=r"^flatten: order: expected 'C' or 'F', got 'K'"):
        strida.flatten([x], order="K")
    with pytest.raises(ValueError, match=r"^unflatten: flat: "):
        strida.unflatten(backend.put(np.zeros(4)), [x])
    with pytest.raises(ValueError, match=r"^check_non_finite: "):
        strida.check_non_finite([x, x], scale=2)
    with pytest.raises(TypeError, match=r"^check_non_finite: scale: expected a number, got str"):
        strida.check_non_finite([x], scale="2")
    with pytest.raises(TypeError, match=r"^check_non_finite: tensors\[1\]: "):
        strida.check_non_finite([x, backend.put(np.arange(3))], scale=2)
    assert (backend.get(x) == 1).all()
