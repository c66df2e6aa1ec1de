"""torch.vmap gives what a loop over the batch does, without being one."""

import pytest
import torch
from torch.testing import assert_close
from torch.utils._python_dispatch import TorchDispatchMode

import strida
from torch_cases import CASES, weighted_gradients

each_case = pytest.mark.parametrize("case", CASES.values(), ids=CASES)


class Results(TorchDispatchMode):
    """Notes the size of each result of strida's operators."""

    def __init__(self):
        super().__init__()
        self.sizes = []

    def __torch_dispatch__(self, op, types, args=(), kwargs=None):
        result = op(*args, **kwargs or {})
        if op.namespace == "strida":
            self.sizes.append(result.numel())
        return result


def looped(function, *batches):
    return torch.stack([function(*item) for item in zip(*batches, strict=True)])


@each_case
def test_results_and_gradients_from_outside(case):
    samples = [case.inputs(seed=seed, grad=False) for seed in range(3)]
    batch = [torch.stack(column).requires_grad_() for column in zip(*samples, strict=True)]
    result, expected = torch.vmap(case.ours)(*batch), looped(case.theirs, *batch)
    assert_close(result, expected)
    assert_close(weighted_gradients(result, batch), weighted_gradients(expected, batch))


OTHERS = [
    strida.argmax,
    lambda x: strida.argmin(x, keepdims=True),
    strida.count,
    lambda x: strida.argmax(x, where=x > 0),
    lambda x: strida.group_reduce(x, (x[:, 0, 0] > 0).long(), 2),
    strida.check_non_finite,
    lambda x: strida.unflatten(x[0, 0], [y := x[1, 1] + 0]) or y,
]


@pytest.mark.parametrize(
    "case", [*CASES.values(), *(CASES["sum"]._replace(ours=f) for f in OTHERS)]
)
def test_an_empty_batch(case):
    inputs = case.inputs()
    item = case.ours(*inputs)
    result = torch.vmap(case.ours)(*(x.expand(0, *x.shape) for x in inputs))
    assert (result.shape, result.dtype) == ((0, *item.shape), item.dtype)


LOOKUPS = {
    "rows": lambda table, i: strida.mesh_take(table, {0: i}),
    "columns": lambda table, i: strida.mesh_take(table, {0: [5, 5], -1: i}),
    "two axes": lambda table, i: strida.mesh_take(table, {0: i - 1, 1: i[:2]}, mode="skip", fill=2),
    "batched": lambda table, i: strida.mesh_take(table[:3], {1: i[:, None]}, batched=True),
}


@pytest.mark.parametrize("look_up", LOOKUPS.values(), ids=LOOKUPS)
def test_a_shared_table_gets_one_gradient(look_up):
    table = torch.randn(100, 10, dtype=torch.float64, requires_grad=True)
    batch = torch.randint(10, (20, 3), generator=torch.Generator().manual_seed(0))

    def batched(table):
        return torch.vmap(look_up, (None, 0))(table, batch)

    expected = looped(lambda i: look_up(table, i), batch)
    with Results() as results:
        taken = batched(table)
        grads = weighted_gradients(taken, table)
        through_func = torch.func.grad(lambda table: batched(table).sum())(table)
    assert_close(taken, expected)
    assert_close(through_func, torch.autograd.grad(expected.sum(), table, retain_graph=True)[0])
    assert_close(grads, weighted_gradients(expected, table))
    assert max(results.sizes) <= table.numel()


@pytest.mark.parametrize("dtype", [torch.float16, torch.float32, torch.float64])
def test_lists_take_no_call_for_each_item(dtype):
    random, limits = torch.Generator().manual_seed(0), torch.finfo(dtype)
    sizes = torch.tensor([limits.max / 64, limits.tiny, 0, float("inf"), *[1] * 46], dtype=dtype)
    tensors = [torch.randn(*shape, 50, generator=random).to(dtype) * sizes for shape in SHAPES]
    for function in (
        strida.global_norm,
        strida.check_non_finite,
        strida.flatten,
        lambda tensors: strida.flatten(tensors, order="F", dtype=torch.bfloat16),
    ):
        with Results() as results:
            result = torch.vmap(function, -1)(tensors)
        expected = torch.stack([function([t[..., item] for t in tensors]) for item in range(50)])
        assert_close(result, expected, rtol=0, atol=0)
        assert len(results.sizes) <= 2 * len(tensors)
        with pytest.raises(TypeError, match=r"tensors\[1\]"):
            torch.vmap(function, -1)([tensors[0], tensors[1].int()])


SHAPES = [(30, 7), (), (0,), (300,), (2, 1, 3)]


def test_the_gradient_of_a_norm_of_zero():
    x = torch.tensor([[0.0, 0], [3, 4]], requires_grad=True)
    torch.vmap(strida.global_norm)(x).sum().backward()
    assert_close(x.grad, torch.tensor([[0, 0], [0.6, 0.8]]))
