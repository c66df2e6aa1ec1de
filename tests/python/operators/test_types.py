"""The 8-bit floats, complex sums, narrower values and abs_max, from Python."""

import ml_dtypes
import numpy as np
import pytest
import torch
from torch.testing import assert_close

import strida

FLOAT8 = ["float8_e4m3fn", "float8_e5m2"]


@pytest.mark.parametrize("name", FLOAT8)
def test_float8_arrays_follow_ml_dtypes(name):
    dtype = np.dtype(getattr(ml_dtypes, name))
    wide = np.random.default_rng(0).standard_normal((7, 300), np.float32) * 20
    x = strida.flatten([wide], dtype=name).reshape(wide.shape)
    assert x.dtype == dtype and x.tobytes() == wide.astype(dtype).tobytes()
    exact = x.astype(np.float64)
    total = strida.sum(x, 1)
    assert total.dtype == np.float32
    np.testing.assert_allclose(total, exact.sum(1), atol=1e-3)
    assert strida.abs_max(x, 0).astype(float).tolist() == np.abs(exact).max(0).tolist()
    assert strida.topk(x, 5).indices.tolist() == np.argsort(-exact, kind="stable")[:, :5].tolist()


@pytest.mark.parametrize("name", FLOAT8)
def test_float8_tensors_have_the_gradients_of_float32(device, name):
    x = torch.tensor([[1, -4, 2], [0.5, 3, -1]], device=device).to(getattr(torch, name))
    names = ("sum", "mean", "sum_squares", "prod", "logsumexp", "min", "max", "abs_max")
    for call in (
        *(getattr(strida, op) for op in names),
        lambda x, axis: strida.topk(x, 2, axis).values,
        lambda x, axis: strida.kth_value(x, 2, axis),
        lambda x, axis: strida.topk(x, 2, axis, lengths=[1, 3]).values.float().clamp(min=-9),
        lambda x, axis: strida.kth_value(strida.mesh_take(x, {axis: [0, 1, 2] * 999}), 1500, axis),
        lambda x, axis: strida.mesh_take(x, {axis: [2, 2, 0]}),
        lambda x, axis: strida.mesh_take(x, {axis: slice(1, None)}),
        lambda x, axis: strida.mesh_set(x.clone(), {axis: [2, 2]}, 1),
        lambda x, axis: strida.mesh_add(x.detach().clone(), {axis: [2, 2, 0]}, x),
        lambda x, axis: strida.flatten([x]),
        lambda x, axis: strida.global_norm([x]),
    ):
        narrow, wide = x.clone().requires_grad_(), x.float().requires_grad_()
        results = [call(each, 1) for each in (narrow, wide)]
        for result in results:
            result.backward(torch.ones(result.shape, device=device).to(result.dtype))
        assert_close(results[0].float(), results[1])
        assert_close(narrow.grad.float(), wide.grad.to(x.dtype).float())


def test_a_number_that_a_float8_cannot_hold_is_refused():
    x = np.zeros(2, ml_dtypes.float8_e4m3fn)
    assert strida.mesh_set(x, {0: [1]}, 464).astype(float).tolist() == [0, 448]
    with pytest.raises(ValueError, match="fits float8_e4m3fn"):
        strida.mesh_set(x, {0: [1]}, 465)


def test_complex_numbers_add_part_by_part(backend):
    parts = np.random.default_rng(1).standard_normal((5, 2001, 2), np.float32)
    x = parts.view(np.complex64)[..., 0]
    for op in (strida.sum, strida.mean):
        result = backend.get(op(backend.put(x), 1))
        assert result.dtype == np.complex64
        np.testing.assert_allclose(result, getattr(np, op.__name__)(x.astype(complex), 1), 1e-4)
    expected, rows = x[:2].copy(), [1, 0, 1, 1, 0]
    np.add.at(expected, rows, x)
    actual = strida.mesh_add(backend.put(x[:2].copy()), {0: rows}, backend.put(x))
    np.testing.assert_array_equal(backend.get(actual), expected)


def test_the_gradients_of_complex_sums():
    x = torch.randn(3, 4, dtype=torch.complex128, requires_grad=True)
    assert torch.autograd.gradcheck(lambda x: (strida.sum(x, 0), strida.mean(x, 1)), x)
    for dtype in (torch.complex128, torch.float64):
        values = torch.randn(2, 4, dtype=dtype, requires_grad=True)
        assert torch.autograd.gradcheck(
            lambda x, values: strida.mesh_add(x.clone(), {0: [1, 1]}, values), (x, values)
        )


@pytest.mark.parametrize("op", ["sum", "mean"])
@pytest.mark.parametrize("dtype", [torch.complex64, torch.float8_e5m2])
def test_a_traced_sum_has_the_real_ones_type(op, dtype):
    call = getattr(strida, op)
    assert (
        call(torch.empty(3, dtype=dtype, device="meta")).dtype
        == call(torch.ones(3).to(dtype)).dtype
    )


def test_narrower_values_are_added_without_a_rounding(device):
    values = torch.ones(1000, dtype=torch.bfloat16, device=device, requires_grad=True)
    total = strida.mesh_add(torch.zeros(2, device=device), {0: [1] * 1000}, values)
    assert total.tolist() == [0, 1000]
    total.sum().backward()
    assert values.grad.dtype == torch.bfloat16 and values.grad.eq(1).all()
    counts = strida.mesh_add(np.zeros(2, np.int64), {0: [0, 1, 1]}, np.array([True, True, True]))
    assert counts.tolist() == [1, 2]
    with pytest.raises(TypeError, match="holds exactly, got int32"):
        strida.mesh_add(np.zeros(2, np.float32), {0: [0]}, np.ones(1, np.int32))


def test_abs_max_takes_only_floats(backend):
    assert backend.get(strida.abs_max(backend.put(np.array([2.0, -7.5])))) == 7.5
    with pytest.raises(TypeError, match=r"^abs_max: x: expected a float type, got int64"):
        strida.abs_max(backend.put(np.array([2, -7])))
