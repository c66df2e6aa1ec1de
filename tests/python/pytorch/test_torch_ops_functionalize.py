"""torch.func.functionalize of every operator, alone and among the other transforms."""

import pytest
import torch
from torch.func import functionalize, grad
from torch.fx.experimental.proxy_tensor import make_fx
from torch.testing import assert_close

import strida
from token_cases import decode, decode_inputs
from torch_cases import CASES, weighted_gradients


@pytest.mark.parametrize("name", CASES)
def test_results_and_gradients(name):
    case = CASES[name]

    def loss(*inputs):
        return case.ours(*inputs).sin().sum()

    # PyTorch's own copy_ fails here too, on a view of a recorded tensor that is not row-major.
    inputs = [tensor.contiguous() for tensor in case.inputs()]
    assert torch.equal(functionalize(case.ours)(*inputs), case.ours(*inputs))
    expected = weighted_gradients(case.theirs(*inputs).sin().sum(), inputs)[0]
    assert_close(functionalize(grad(loss))(*inputs), expected)
    # A write is a `copy_`, and PyTorch has no derivative for what it functionalizes that into.
    if not name.startswith(("mesh_set", "mesh_add", "unflatten", "penalize in place")):
        assert_close(grad(functionalize(loss))(*inputs), expected)


def write_everywhere(x, rows):
    strida.mesh_set(x, {0: rows}, 0.1)
    strida.mesh_add(x[1:], {1: [0, 0]}, [1, 2.5])
    flag = strida.check_non_finite([x[:2], x[2:]], scale=0.5)
    strida.unflatten(strida.flatten([x.T], dtype=torch.float64), [x])
    strida.max(x[1:], 0, out=x[0])
    return flag, strida.argmin(x), strida.count(x), strida.check_non_finite(x)


def table_and_rows():
    return torch.randn(4, 6, generator=torch.Generator().manual_seed(0)), torch.tensor([3, 1])


@pytest.mark.parametrize(
    ("function", "inputs"), [(write_everywhere, table_and_rows), (decode, decode_inputs)]
)
def test_writes_reach_the_inputs_and_leave_the_graph(function, inputs):
    ours, theirs = inputs(), inputs()
    assert_close(
        (functionalize(function)(*ours), ours), (function(*theirs), theirs), rtol=0, atol=0
    )
    graph = make_fx(functionalize(function))(*inputs()).graph
    called = [node.target for node in graph.nodes if hasattr(node.target, "_schema")]
    assert any(op.namespace == "strida" for op in called)
    assert {op for op in called if op._schema.is_mutable} == {torch.ops.aten.copy_.default}


def test_an_update_under_vmap_too():
    def best(x):
        values, ids = x[:2] * 0, x[:2].long() * 0 - 1
        return strida.topk_update(values, ids, x).indices

    x = torch.tensor([[1.0, 3, 2], [6, 4, 5]])
    for function in (torch.vmap(functionalize(best)), functionalize(torch.vmap(best))):
        assert function(x).tolist() == [[1, 2], [0, 2]]
