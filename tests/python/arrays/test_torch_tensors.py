"""What DLPack does not say about PyTorch's tensors."""

import numpy as np
import pytest
import torch
from torch.autograd import forward_ad

import strida
from support import run_python


def test_lazy_negation(device):
    z = torch.tensor([1 + 2j, 3 + 4j], device=device)
    x = z.conj().imag
    assert x.is_neg()
    assert strida.sum(x) == -6
    assert strida.mesh_add(x, {0: [0]}, 10) is x
    assert z.tolist() == [1 - 8j, 3 + 4j]


def test_lazy_conjugation(device):
    z = torch.tensor([1 + 2j, 3 + 4j], device=device)
    assert strida.flatten([z.conj()]).tolist() == [1 - 2j, 3 - 4j]
    strida.mesh_set(z.conj(), {0: [1]}, 5j)
    assert z.tolist() == [1 + 2j, -5j]


def test_unaligned_memory():
    memory = bytearray(b"\0" + np.array([1, 2, 3], np.float32).tobytes())
    x = torch.frombuffer(memory, dtype=torch.float32, offset=1)
    total = strida.sum(x)
    assert type(total) is torch.Tensor and total == 6
    strida.mesh_add(x, {0: [1]}, 5)
    assert np.frombuffer(memory, np.float32, offset=1).tolist() == [1, 7, 3]


@pytest.mark.parametrize("length", [3, 2_000_000])
def test_results_are_ordinary_tensors(device, length):
    result = strida.max(torch.ones(2, 1, length, device=device), 0)
    assert result.stride() == torch.empty(1, length).stride()
    assert not result._is_view() and not result.requires_grad and result._version == 0
    assert result.resize_(2 * length)[:length].sum() == length
    result.requires_grad_().sum().backward()


def test_results_follow_the_input_and_not_the_default_device():
    x = torch.ones(2, 2_000_000)
    with torch.device("meta"):
        assert strida.sum(x).device == strida.sum(x, 0).device == x.device


def test_parameters_are_plain_without_autograd(device):
    weight = torch.nn.Parameter(torch.ones(3, device=device))
    with torch.no_grad():
        total = strida.sum(strida.mesh_add(weight, {0: [0]}, 1))
    assert type(total) is torch.Tensor and total == 4 and not total.requires_grad
    assert strida.sum(weight.requires_grad_(False)) == 4


def test_inference_tensors(device):
    with torch.inference_mode():
        x = strida.mesh_add(torch.ones(3, device=device), {0: [0]}, 1)
        assert strida.sum(x).is_inference()
    assert strida.sum(x) == 4 and not strida.sum(x).is_inference()


RECORDED = {
    "in a nested list": lambda t: strida.sum([t, t]),
    "after a NumPy array": lambda t: strida.flatten([np.ones(1, np.float32), t]),
    "into a NumPy array": lambda t: strida.mesh_set(np.zeros(2, np.float32), {0: [0, 1]}, t),
    "with a NumPy out": lambda t: strida.sum(t, out=np.zeros((), np.float32)),
    "scaled": lambda t: strida.check_non_finite([t * 1], scale=2),
}


@pytest.mark.parametrize("call", RECORDED.values(), ids=RECORDED)
def test_a_recorded_tensor_is_never_silently_detached(call):
    with pytest.raises(TypeError, match=r"grad|recorded"):
        call(torch.ones(2, requires_grad=True))


def test_a_forward_mode_tangent_is_not_dropped():
    x = torch.ones(2)
    with forward_ad.dual_level():
        assert strida.sum(x) == 2
        with pytest.raises(TypeError, match=r"^sum: x: .*forward-mode"):
            strida.sum(forward_ad.make_dual(x, x))


WRITES = {
    "out": lambda t: strida.sum(torch.ones(3, 2), 0, out=t),
    "topk": lambda t: strida.topk(torch.ones(3), 2, out=(t, torch.zeros(2, dtype=torch.int64))),
    "out of NumPy": lambda t: strida.flatten([np.ones(2)], out=t),
    "mesh_set": lambda t: strida.mesh_set(t, {0: [0]}, 5),
    "mesh_add on a view": lambda t: strida.mesh_add(t[1:], {0: [0]}, 5),
    "scale": lambda t: strida.check_non_finite([torch.ones(1), t], scale=2),
    "unflatten": lambda t: strida.unflatten(torch.ones(2), [t]),
}


@pytest.mark.parametrize("write", WRITES.values(), ids=WRITES)
def test_autograd_learns_of_writes(write):
    saved = torch.ones(2)
    loss = (torch.ones(2, requires_grad=True) * saved).sum()
    write(saved)
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        loss.backward()


def test_reads_and_refused_writes_keep_the_version():
    x = torch.ones(2)
    strida.check_non_finite([x])
    with pytest.raises(IndexError):
        strida.mesh_set(x, {0: [2]}, 0)
    assert x._version == 0


def with_storage_of(size, tensor):
    tensor.untyped_storage().resize_(size)
    return tensor


@pytest.mark.filterwarnings("ignore:The PyTorch API of nested tensors")
@pytest.mark.parametrize(
    ("convert", "got"),
    [
        (torch.Tensor.to_sparse, "sparse_coo"),
        (lambda x: torch.nested.nested_tensor([x, x]), "nested"),
        (torch.Tensor.to_mkldnn, "mkldnn"),
        (lambda x: with_storage_of(0, x[1:]), "without readable memory"),
        (lambda x: with_storage_of(7, x), "without readable memory"),
        (lambda x: x.to(torch.float8_e5m2fnuz), "float8_e5m2fnuz"),
    ],
)
def test_tensors_without_plain_memory_are_refused(convert, got):
    with pytest.raises(TypeError, match=f"^sum: x: expected .*, got .*{got}"):
        strida.sum(convert(torch.ones(2)))


def test_a_zero_tensor_counts_as_zeros():
    zeros = torch._efficientzerotensor((2, 3))
    assert strida.max(zeros, 0).tolist() == [0, 0, 0]
    assert strida.flatten([torch.ones(1), zeros[0]]).tolist() == [1, 0, 0, 0]
    assert strida.mesh_add(zeros, {0: [1]}, 2).tolist() == [[0, 0, 0], [2, 2, 2]]


def test_frameworks_mix_and_the_first_array_decides():
    assert type(strida.mesh_take(torch.ones(2), {0: np.array([1])})) is torch.Tensor
    assert type(strida.mesh_take(np.ones(2), {0: torch.tensor([1])})) is np.ndarray
    assert strida.flatten([torch.ones(1), np.zeros(1, np.float32)]).tolist() == [1, 0]


def test_the_internals_of_an_unknown_release_are_left_alone():
    run_python("""
        import pytest, torch, strida
        from strida import _pytorch
        asked, address_of = [], _pytorch.address_of
        _pytorch.address_of = lambda name: asked.append(name) or address_of(name)
        _pytorch.release = lambda: (2, 99)

        x = torch.ones(3)
        assert strida.sum(strida.mesh_add(x, {0: [0]}, 1)) == 4 and x._version == 1
        assert asked and not any(name.startswith("_Z") for name in asked)
        assert strida.sum(torch.ones(3, requires_grad=True)).requires_grad
        assert torch.vmap(strida.sum)(torch.ones(2, 3)).tolist() == [3, 3]
        tail = x[1:]
        x.untyped_storage().resize_(0)
        with pytest.raises(TypeError, match="without readable memory"):
            strida.sum(tail)
    """)


def test_a_pytorch_without_the_c_interfaces():
    run_python("""
        import pytest, torch, strida
        from strida import _pytorch
        del torch.Tensor.__dlpack_c_exchange_api__
        _pytorch.address_of = lambda name: 0

        x = torch.ones(1000, 1000, dtype=torch.bfloat16).T
        values, indices = strida.topk(strida.mesh_add(x, {1: [7]}, 1), 1)
        assert x._version == 1 and (values == 2).all() and (indices == 7).all()
        assert values.dtype == torch.bfloat16 and values.resize_(2000).numel() == 2000
        assert strida.sum(torch.tensor([2j]).conj().imag) == -2
        assert strida.flatten([torch.tensor([2j]).conj()]) == -2j
        with torch.no_grad():
            assert strida.sum(torch.nn.Parameter(torch.ones(3))) == 3
        with torch.inference_mode():
            assert strida.mesh_set(torch.zeros(1), {0: [0]}, 3) == 3
        with pytest.raises(TypeError, match="sparse"):
            strida.sum(torch.ones(2).to_sparse())
    """)
