"""The public functions on tensors that autograd is recording."""

import contextlib

import numpy as np
import pytest
import torch
from torch.testing import assert_close
from torch.utils.flop_counter import FlopCounterMode

import strida
from support import bfloat16
from torch_cases import CASES, weighted_gradients

each_case = pytest.mark.parametrize("case", CASES.values(), ids=CASES)
NAN, INF = float("nan"), float("inf")


def gradient(function, values):
    x = torch.tensor(values, dtype=torch.float32, requires_grad=True)
    return weighted_gradients(function(x), x)[0].tolist()


@each_case
def test_results_and_gradients_are_pytorchs(case, device):
    inputs = case.inputs(device)
    result, expected = case.ours(*inputs), case.theirs(*inputs)
    assert_close(result, expected)
    assert torch.equal(result, case.ours(*case.inputs(device, grad=False)))
    assert_close(weighted_gradients(result, inputs), weighted_gradients(expected, inputs))


@each_case
def test_gradcheck(case):
    assert torch.autograd.gradcheck(case.ours, case.inputs())
    assert torch.autograd.gradgradcheck(case.ours, case.inputs(), fast_mode=True)


# The older vmap cannot call an operator that takes a list, as the mesh operators do.
@pytest.mark.parametrize(
    "name", [n for n in CASES if not n.startswith(("mesh", "group", "quantile", "median"))]
)
def test_a_vectorized_jacobian(name):
    case, jacobian = CASES[name], torch.autograd.functional.jacobian
    inputs = tuple(case.inputs())
    assert_close(jacobian(case.ours, inputs, vectorize=True), jacobian(case.theirs, inputs))


@pytest.mark.filterwarnings("ignore:ComplexHalf")
def test_duplicates_of_complex32():
    x = torch.ones(2, dtype=torch.complex32, requires_grad=True)
    strida.mesh_take(x, {0: [1, 1]}).backward(torch.tensor([1j, 2], dtype=x.dtype))
    assert x.grad.cfloat().tolist() == [0, 2 + 1j]


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16])
@each_case
def test_gradients_in_16_bits(case, dtype):
    inputs = case.inputs(dtype=dtype)
    wide = [x.detach().double().requires_grad_() for x in inputs]
    expected = [grad.to(dtype) for grad in weighted_gradients(case.ours(*wide), wide)]
    assert_close(list(weighted_gradients(case.ours(*inputs), inputs)), expected)


@pytest.mark.parametrize(
    "name", [n for n in CASES if n.startswith(("mesh_take", "mesh_set", "flat"))]
)
def test_moving_complex_numbers(name):
    inputs = CASES[name].inputs(dtype=torch.complex128)
    assert torch.autograd.gradcheck(lambda *x: CASES[name].ours(*x).conj(), inputs, fast_mode=True)


def test_ties():
    assert gradient(strida.max, [3, 1, 3, 3, 3]) == [0.25, 0, 0.25, 0.25, 0.25]
    assert gradient(strida.min, [0.0, 1, -0.0]) == [0.5, 0, 0.5]
    assert gradient(strida.min, [NAN, -INF, NAN]) == [0.5, 0, 0.5]
    assert gradient(lambda x: strida.topk(x, 3).values, [4, 9, 4, 9, 4]) == [3, 1, 0, 2, 0]
    assert gradient(lambda x: strida.kth_value(x, 2), [4, 9, 4, 9, 4]) == [0, 0, 1, 0, 0]
    assert gradient(lambda x: strida.kth_value(x, 2, largest=True), [NAN, 9, NAN]) == [0, 0, 1]


@pytest.mark.parametrize("largest", [False, True])
@pytest.mark.parametrize("k", [33, 100, 190, 999])
@pytest.mark.parametrize("levels", [1, 5, 10**6])
def test_the_gradient_of_a_deep_rank(levels, k, largest):
    random = np.random.default_rng(0)
    values = random.integers(levels, size=(200, 3)).astype(float)
    values[:, 0] = np.where(random.random(200) < 0.4 * (levels == 5), NAN, values[:, 0])
    keys = np.nan_to_num(values, nan=INF) * (-1 if largest else 1)
    expected = np.zeros_like(values)
    expected[np.argsort(keys, 0, kind="stable")[min(k, 200) - 1], range(3)] = [1, 2, 3]
    assert (
        gradient(lambda x: strida.kth_value(x, k, 0, largest=largest), values) == expected.tolist()
    )


def test_the_gradient_of_logsumexp_is_the_softmax():
    assert gradient(strida.logsumexp, [-INF, 1e30, 0]) == [0, 1, 0]
    x = torch.tensor([200.0, 201, 199], dtype=torch.bfloat16, requires_grad=True)
    assert_close(torch.autograd.grad(strida.logsumexp(x), x)[0], x.double().softmax(0).bfloat16())


def test_zeros():
    assert gradient(lambda x: strida.prod(x, 1), [[2, 0, 3], [0, 5, 0]]) == [[0, 6, 0], [0, 0, 0]]
    assert gradient(strida.global_norm, [0, 0]) == [0, 0]


def test_gradients_that_fit_do_not_overflow_on_the_way():
    assert gradient(strida.global_norm, [0, 2.0**127]) == [0, 1]
    x = torch.ones(2**17, dtype=torch.float16, requires_grad=True)
    (strida.mean(x, dtype=torch.float32) * 2**18).backward()
    assert (x.grad == 2).all()
    assert (torch.autograd.grad(strida.max(x) * 2**15, x)[0] == 0.25).all()


def test_duplicates_are_added_without_loss():
    x = torch.zeros(2, dtype=torch.bfloat16, requires_grad=True)
    strida.mesh_take(x, {0: [1] * 512}).sum().backward()
    assert x.grad.tolist() == [0, 512]


def test_padding_carries_no_gradient_even_an_infinite_one():
    x = torch.ones(2, 2, requires_grad=True)
    values = strida.topk(x, 2, lengths=torch.tensor([1, 0])).values
    values.backward(torch.tensor([[3, INF], [NAN, INF]]))
    assert x.grad.tolist() == [[3, 0], [0, 0]]


EMPTY = {
    "sum": lambda x: strida.sum(x, 0),
    "mean": lambda x: strida.mean(x, 0),
    "prod": lambda x: strida.prod(x, 0),
    "max": lambda x: strida.max(x, 1),
    "topk": lambda x: strida.topk(x, 2, 0, lengths=[1, 1]).values,
    "kth_value": lambda x: strida.kth_value(x, 1),
    "mesh_take": lambda x: strida.mesh_take(x, {0: [0], 1: []}, mode="skip"),
    "mesh_set": lambda x: strida.mesh_set(x.clone(), {0: [0]}, x.sum(), mode="skip"),
}


@pytest.mark.parametrize("call", EMPTY.values(), ids=EMPTY)
def test_an_empty_input(call):
    x = torch.ones(0, 2, requires_grad=True)
    assert_close(call(x), call(x.detach()), equal_nan=True)
    assert weighted_gradients(call(x), x)[0].shape == (0, 2)


def test_each_gradient_has_its_inputs_type():
    half, single = (torch.ones(2, dtype=t, requires_grad=True) for t in (torch.half, torch.float))
    flat = strida.flatten([half, np.ones(1, bfloat16), single], dtype=np.float64)
    grads = weighted_gradients(flat, [half, single])
    assert_close(grads, (torch.tensor([1, 2]).half(), torch.tensor([4.0, 5])))
    targets = [torch.zeros(4, dtype=torch.bfloat16), torch.zeros(1, dtype=torch.float64)]
    strida.unflatten(strida.flatten([single, single, single[:1]]), targets)
    assert torch.autograd.grad(strida.global_norm(targets) ** 2, single)[0].round().tolist() == [
        6,
        4,
    ]


def test_results_without_a_gradient():
    x = torch.tensor([1, INF, 0], requires_grad=True)
    results = [strida.argmax(x), strida.argmin(x, 0), strida.check_non_finite(x)]
    assert_close(results, [torch.tensor(1), torch.tensor(2), torch.tensor(1, dtype=torch.int32)])
    assert not strida.topk(x, 1).indices.requires_grad


INDICES = [
    [],
    (2, 0),
    [True, False, True],
    range(-3, 2),
    slice(np.int8(1), None),
    slice(5, 1),
    np.array([2, 1, 0], ">u2")[::-1],
    np.array([False, True, True]),
    torch.tensor([True, True, False]),
    torch.tensor([1, 1], dtype=torch.uint16),
]


@pytest.mark.parametrize("vector", INDICES, ids=repr)
def test_every_form_of_index(vector):
    x = torch.tensor([10.0, 20, 30], requires_grad=True)
    taken = strida.mesh_take(x, {0: vector})
    assert torch.equal(taken, strida.mesh_take(x.detach(), {0: vector}))
    written = strida.mesh_set(torch.zeros(3), {0: vector}, taken)
    assert torch.equal(torch.autograd.grad(written.sum(), x)[0], written.sign())


@pytest.mark.parametrize(
    "values",
    [7, 0.1, True, np.float32(2), [1, 2.5], [[3]], range(2), np.ones(2, bfloat16)],
    ids=repr,
)
def test_every_form_of_values(values):
    x = torch.ones(3, dtype=torch.bfloat16, requires_grad=True)
    result = strida.mesh_add(x.clone(), {0: [2, 0]}, values)
    assert result.requires_grad
    assert torch.equal(result, strida.mesh_add(x.detach().clone(), {0: [2, 0]}, values))


def test_a_change_to_the_index_cannot_spoil_a_gradient():
    x = torch.ones(2, requires_grad=True)
    array, tensor = np.array([1]), torch.tensor([1])
    by_array, by_tensor = (strida.mesh_take(x, {0: vector}) for vector in (array, tensor))
    array[0] = tensor[0] = 0
    assert weighted_gradients(by_array, x)[0].tolist() == [0, 1]
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        by_tensor.backward()


def test_a_write_is_in_place_and_autograd_learns_of_it():
    weight, x = torch.ones(2, requires_grad=True), torch.ones(2)
    earlier, address = (weight * x).sum(), x.data_ptr()
    assert strida.mesh_add(x, {0: [1, 1]}, weight) is x
    assert x.data_ptr() == address and x.tolist() == [1, 3] and x.requires_grad
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        earlier.backward()


def test_out_joins_the_graph():
    x = torch.tensor([1.0, 3, 2], requires_grad=True)
    out = torch.zeros(2), torch.zeros(2, dtype=torch.int32)
    values, indices = strida.topk(x, 2, out=out)
    assert values is out[0] and indices is out[1] and indices.tolist() == [1, 2]
    flat = strida.flatten([values], out=torch.zeros(2, dtype=torch.float16))
    assert weighted_gradients(flat, x)[0].tolist() == [0, 1, 2]


def test_a_refused_write_changes_neither_values_nor_history():
    leaf = torch.zeros(4, requires_grad=True)
    x, first = leaf + 0, torch.zeros(1)
    history = x.grad_fn
    for write in (
        lambda: strida.mesh_set(leaf, {0: [0]}, 1),
        lambda: strida.mesh_add(leaf[1:], {0: [0]}, 1),
        lambda: strida.sum(torch.ones(2, 4), 0, out=leaf),
        lambda: strida.unflatten(torch.ones(5), [first, leaf]),
    ):
        with pytest.raises(ValueError, match="leaf"):
            write()
    with pytest.raises(RuntimeError, match="multiple views"):
        strida.mesh_set(x.split(2)[0], {0: [0]}, 1)
    for target in (x, x[1:]):
        with pytest.raises(IndexError, match=r"^mesh_set: index\[0\]"):
            strida.mesh_set(target, {0: [0, 9]}, 1)
    assert not (leaf.any() or x.any() or first.any())
    assert x.grad_fn is history


@pytest.mark.parametrize("dispatched", [False, True])
def test_unflatten_into_views_of_one_tensor(dispatched):
    flat, whole = torch.arange(4.0, requires_grad=True), torch.zeros(4)
    with FlopCounterMode(display=False) if dispatched else contextlib.nullcontext():
        strida.unflatten(flat, [whole[2:], whole[:2]])
    assert whole.tolist() == [2, 3, 0, 1]
    assert weighted_gradients(whole, flat)[0].tolist() == [3, 4, 1, 2]


def test_a_destination_is_untouched_if_a_later_one_overlaps_itself():
    out = torch.zeros(2), torch.zeros(1, dtype=torch.int64).expand(2)
    with pytest.raises(ValueError, match="overlaps itself"):
        strida.topk(torch.ones(3, requires_grad=True), 2, out=out)
    assert not (out[0].any() or out[0].requires_grad)


def test_an_index_made_in_inference_mode():
    with torch.inference_mode():
        rows = torch.tensor([1, 1])
    values = torch.ones(2, requires_grad=True)
    taken = strida.mesh_take(strida.mesh_add(torch.zeros(2), {0: rows}, values), {0: rows})
    assert taken.tolist() == [2, 2] and weighted_gradients(taken, values)[0].tolist() == [3, 3]


def test_a_destination_that_autograd_refuses_is_not_written():
    with torch.inference_mode():
        inference = torch.zeros(2)
    with torch.no_grad():
        made_without_grad = torch.zeros(3)[1:]
    leaf_view = torch.zeros(3)[1:].requires_grad_()
    values, first = torch.ones(2, requires_grad=True), torch.zeros(2)
    for target in (inference, made_without_grad, leaf_view, torch.zeros(4).chunk(2)[1]):
        for write in (
            lambda t: strida.mesh_add(t, {0: [0, 1]}, values),
            lambda t: strida.sum(values, (), out=t),
            lambda t: strida.unflatten(values.repeat(2), [first, t]),
        ):
            with pytest.raises((ValueError, RuntimeError), match=r"^\w+: .*: expected a"):
                write(target)
            assert not (target.any() or first.any() or first.requires_grad)


def test_a_short_run_of_an_axis_whose_positions_would_not_fit_in_memory():
    x = torch.ones(3, requires_grad=True).expand(10**14, 3)
    for run in (slice(2), slice(None, -3, -1), range(5, 7)):
        assert strida.mesh_take(x, {0: run}).shape == (2, 3)


def test_a_write_to_a_view_does_not_copy_it():
    x = torch.ones(3, requires_grad=True)
    whole = torch.zeros(2, 1000, 3)
    with torch.profiler.profile(profile_memory=True) as profile:
        strida.mesh_add(whole[1], {0: [7, 7]}, x)
    assert max(event.cpu_memory_usage for event in profile.events()) < 1000
    assert whole.sum() == 6 and torch.autograd.grad(whole.sum(), x)[0].tolist() == [2, 2, 2]


def test_huge_integers():
    x = torch.ones(2, requires_grad=True)
    assert strida.topk(x, 10**30).indices.tolist() == [0, 1]
    assert strida.mesh_set(x.clone(), {0: [0]}, 2**70).tolist() == [2**70, 1]
    assert strida.mesh_take(x, {0: [10**30]}, mode="skip", fill=2**70).tolist() == [2**70]


def test_activation_checkpointing_and_autocast():
    def layer(x):
        return strida.sum_squares(strida.topk(x @ x.T, 2).values)

    x = torch.randn(4, 4, requires_grad=True)
    with torch.autocast("cpu", torch.bfloat16):
        plain = layer(x)
        recomputed = torch.utils.checkpoint.checkpoint(layer, x, use_reentrant=False)
    assert plain.dtype == torch.bfloat16
    assert torch.equal(*(torch.autograd.grad(loss, x)[0] for loss in (plain, recomputed)))
