"""A call does the same whether it goes straight to the library, is recorded, or is dispatched."""

import contextlib
import itertools
import sys
import types

import numpy as np
import pytest
import torch
from torch.testing import assert_close
from torch.utils._python_dispatch import TorchDispatchMode

import strida
from token_cases import BAD_TOKEN_CALLS, GOOD_TOKEN_CALLS


class Watching(TorchDispatchMode):
    """Any mode sends strida's calls through the dispatcher."""

    def __torch_dispatch__(self, op, types, args=(), kwargs=None):
        return op(*args, **kwargs or {})


def outcome(call, is_recorded=False, is_dispatched=False):
    """The call's result or its error, and what x holds afterwards."""
    x = torch.tensor([[3.0, 1, 4], [1, 5, 9]], requires_grad=is_recorded).clone()
    try:
        with Watching() if is_dispatched else contextlib.nullcontext():
            return call(x), None, x
    except (TypeError, ValueError, IndexError) as error:
        return None, repr(error), x


def in_inference_mode(function):
    with torch.inference_mode():
        return function()


def pair(dtype=torch.int64):
    return torch.zeros(2, 2), torch.zeros(2, 2, dtype=dtype)


GOOD_CALLS = [
    *GOOD_TOKEN_CALLS,
    lambda x: strida.sum(x, np.int8(-1), keepdims=1, dtype="float64"),
    lambda x: strida.sum(x[:1], 0, out=x[1]),
    lambda x: strida.mean(x, [1, 0], dtype=np.float16),
    lambda x: strida.sum_squares(x, ()),
    lambda x: strida.prod(x, 0, out=torch.zeros(6)[::2]),
    lambda x: strida.logsumexp(x, -1, dtype=torch.bfloat16),
    lambda x: strida.abs_max(x, 0, keepdims=True),
    lambda x: strida.min(x, 1),
    lambda x: strida.max(x, out=torch.zeros(())),
    lambda x: strida.argmin(x, keepdims=True),
    lambda x: strida.argmax(x, 0, out=torch.zeros(3, dtype=torch.int64)),
    lambda x: strida.sum(x, 1, where=[True, False, True], weights=[1, 2, 3]),
    lambda x: strida.argmin(x, -1, where=np.array([False, False, True]), skipna=1),
    lambda x: strida.count(x, 0, out=torch.zeros(3, dtype=torch.int64)),
    lambda x: strida.var(x, ddof=np.float32(0.5), dtype="float64"),
    lambda x: strida.std(x, [0], keepdims=True, where=x > 1),
    lambda x: strida.moments(x, 1, ddof=1, skipna=True),
    lambda x: strida.quantile(x, np.array([1, 0.25]), method="nearest", keepdims=True),
    lambda x: strida.quantile(x, (), 0),
    lambda x: strida.median(x, 0, out=torch.zeros(3)),
    lambda x: strida.group_quantile(x, [1, 0, 1], 2, [0.5, 1], -1, method="hazen", where=[[True]]),
    lambda x: strida.group_reduce(x, [1, -1, 1], 2, "count", -1),
    lambda x: strida.group_reduce(x, [0, 0], 1, "var", where=[[True]], weights=[1, 3]),
    lambda x: strida.group_reduce(x, [0, 0, 0], 1, "std", 1, ddof=1, out=torch.zeros(2, 1)),
    lambda x: strida.var(x, 0, weights=np.array([True, True])),
    lambda x: strida.comoments(x[0], x, 1, ddof=1, where=x > 0),
    lambda x: strida.cov(x, [[[1, 2, 4]]], (0, 2), keepdims=True),
    lambda x: strida.corr(x, x[1].half(), -1, skipna=True, out=torch.zeros(2)),
    lambda x: strida.moving(x, np.int8(2), "var", 0, center=1, min_count=1, out=torch.zeros(2, 3)),
    lambda x: strida.moving(x, 10**30, "count"),
    lambda x: strida.moving_quantile(x.detach(), 2, np.float32(0.25), min_count=0, method="hazen"),
    lambda x: strida.topk(x, 10**30, lengths=[1, 3]),
    lambda x: strida.topk(x, 2, largest=False, out=pair(torch.int32)),
    lambda x: strida.kth_value(x, 2, keepdims=True),
    lambda x: strida.mesh_take(x, types.MappingProxyType({-1: [True, False, True]})),
    lambda x: strida.mesh_take(x, {0: slice(None, None, sys.maxsize)}),
    lambda x: strida.mesh_take(x, {1: slice(10**30, -(10**30), -sys.maxsize)}),
    lambda x: strida.mesh_take(x, {0: range(1, 10**30, 10**30), 1: range(-1, 2)}),
    lambda x: strida.mesh_take(x, {1: range(4, -2, -1)}, mode="skip", fill=7, batched=True),
    lambda x: strida.mesh_take(x, {1: [2, 0, 1]}, out=x),
    lambda x: strida.mesh_set(x, {1: [1, 2, 0]}, x),
    lambda x: strida.mesh_set(x, {1: slice(None, None, -1)}, x),
    lambda x: strida.mesh_set(x, {1: slice(1, None)}, x[:, :2]),
    lambda x: strida.mesh_set(x, {0: [1, 0]}, [np.arange(3), np.full(3, 0.5)]),
    lambda x: strida.mesh_set(x, {0: [1]}, [True, 2, 0.5]),
    lambda x: strida.mesh_add(x[1], {0: range(0)}, 1),
    lambda x: strida.mesh_add(x, {1: in_inference_mode(lambda: torch.tensor([2, 2]))}, 0.1),
    lambda x: strida.check_non_finite([x, x / 0]),
    lambda x: strida.check_non_finite([x.detach()], scale=x.detach()[1, 1]),
    lambda x: strida.global_norm(row for row in x),
    lambda x: strida.flatten([x, np.ones(2)], order="f", dtype=torch.bfloat16),
    lambda x: strida.flatten([x[1], x[0]], out=x.view(-1)),
    lambda x: strida.unflatten(x.view(-1), [x[1], x[0]]),
    lambda x: strida.unflatten(x[0], [x[1, :1], torch.zeros(2, dtype=torch.float16)]),
]

# Only these give NaN.
UNDEFINED_CALLS = [
    lambda x: strida.max(x[:0], 0, where=True),
    lambda x: strida.sample(x, seed=0, where=x > 4, mode="skip").log_probs,
]

BAD_CALLS = [
    *BAD_TOKEN_CALLS,
    lambda x: strida.sum(x, 2),
    lambda x: strida.sum(x, (0, -2)),
    lambda x: strida.sum(x, 0.5),
    lambda x: strida.sum(x, dtype=torch.int32),
    lambda x: strida.sum(x, dtype="real"),
    lambda x: strida.sum(x, dtype=[]),
    lambda x: strida.sum(x, 0, out=torch.zeros(2)),
    lambda x: strida.sum(x, 0, out=torch.zeros(3, dtype=torch.float64)),
    lambda x: strida.max(x[:0], 0),
    lambda x: strida.argmax(x, (0, 1)),
    lambda x: strida.argmax(x[0, 0], 0),
    lambda x: strida.sum(x, where=[1, 0, 1]),
    lambda x: strida.mean(x, weights=torch.ones(2)),
    lambda x: strida.count(x, where=torch.ones(2, 2, 3, dtype=torch.bool)),
    lambda x: strida.var(x, ddof=-1),
    lambda x: strida.std(x, ddof="1"),
    lambda x: strida.moments(x, dtype=torch.int64),
    lambda x: strida.moving(x, 0),
    lambda x: strida.moving(x, 2, "median"),
    lambda x: strida.moving(x, 2, axis=None),
    lambda x: strida.moving(x, 2, min_count=3),
    lambda x: strida.moving_quantile(x, 2, [0.5]),
    lambda x: strida.moving_quantile(x, 2, 1.5),
    lambda x: strida.quantile(x, 1.5),
    lambda x: strida.quantile(x, [[0.5]]),
    lambda x: strida.quantile(x, 0.5, method="mean"),
    lambda x: strida.median(x, 2),
    lambda x: strida.group_quantile(x, [0, 2], 2, 0.5),
    lambda x: strida.group_quantile(x, [0, 1], 2, [[0.5]]),
    lambda x: strida.group_reduce(x, [0, 2], 2),
    lambda x: strida.group_reduce(x, [0, 1], -1),
    lambda x: strida.group_reduce(x, [0], 2),
    lambda x: strida.group_reduce(x, [0, 1], 2, "prod"),
    lambda x: strida.group_reduce(x, [0, 1], 2, weights=[1, 2, 3]),
    lambda x: strida.group_reduce(x, [0, 1], 2, "max", weights=2),
    lambda x: strida.mean(x, 0, weights=[1]),
    lambda x: strida.var(x, weights=x, ddof=1),
    lambda x: strida.comoments(x, x.T),
    lambda x: strida.cov(x, x, 2),
    lambda x: strida.corr(x, None),
    lambda x: strida.topk(x, -1),
    lambda x: strida.topk(x, True),
    lambda x: strida.topk(x, 1, lengths=[1]),
    lambda x: strida.topk(x, 1, index_dtype="int8"),
    lambda x: strida.topk(x, 1, out=x),
    lambda x: strida.kth_value(x, 0),
    lambda x: strida.mesh_take(x, [0]),
    lambda x: strida.mesh_take(x, {5: [0]}),
    lambda x: strida.mesh_take(x, {0: [0], -2: [0]}),
    lambda x: strida.mesh_take(x, {0: [2]}),
    lambda x: strida.mesh_take(x, {0: [2**70]}),
    lambda x: strida.mesh_take(x, {0: [0.5]}),
    lambda x: strida.mesh_take(x, {0: [[0]]}),
    lambda x: strida.mesh_take(x, {0: [True]}),
    lambda x: strida.mesh_take(x, {0: slice(0, 1, 0)}),
    lambda x: strida.mesh_take(x, {1: [0]}, batched=True),
    lambda x: strida.mesh_take(x[0, 0], {}, batched=True),
    lambda x: strida.mesh_take(x, {}, mode="clip"),
    lambda x: strida.mesh_take(x, {}, fill="0"),
    lambda x: strida.mesh_take(x, {}, fill=1e39),
    lambda x: strida.mesh_add(x, {}, 1e39),
    lambda x: strida.mesh_add(x, {}, 10**400),
    lambda x: strida.mesh_add(x, {}, 1j),
    lambda x: strida.mesh_add(x, {}, None),
    lambda x: strida.mesh_set(x, {}, [[1], [2, 3]]),
    lambda x: strida.mesh_set(x, {}, [1, 2]),
    lambda x: strida.mesh_set(x, {}, np.ones(3)),
    lambda x: strida.global_norm([x, None]),
    lambda x: strida.global_norm([x, torch.ones(1, dtype=torch.int8)]),
    lambda x: strida.flatten([x, x.double()]),
    lambda x: strida.flatten([x], order="K"),
    lambda x: strida.unflatten(torch.ones(5), [x]),
    lambda x: strida.mean(x, out=torch.zeros(1)),
    lambda x: strida.sum_squares(x, True),
    lambda x: strida.prod(x, 0, out=torch.zeros(1).expand(3)),
    lambda x: strida.logsumexp(x, dtype=torch.int64),
    lambda x: strida.abs_max(x, (0, 0)),
    lambda x: strida.min(x, -3),
    lambda x: strida.argmin(x, 0, out=torch.zeros(3)),
    lambda x: strida.topk(x, 2, out=(pair()[0], pair()[1][:1].expand(2, 2))),
    lambda x: strida.topk(x, 2, out=(x[:, :2], None)),
    lambda x: strida.topk(x, 2, out=pair(torch.int8)),
    lambda x: strida.kth_value(x, 1.0),
    lambda x: strida.mesh_take(x, {"0": [0]}),
    lambda x: strida.mesh_take(x, {0: slice(1), -2: slice(1)}),
    lambda x: strida.mesh_take(x, {0: slice(1)}, batched=True),
    lambda x: strida.mesh_take(x, {0: slice(0.5)}),
    lambda x: strida.mesh_take(x, {0: range(3)}),
    lambda x: strida.mesh_take(x, {1: x[0] > 2}, out=torch.zeros(2, 3)),
    lambda x: strida.mesh_set(x, {0: slice(1), 1: [0, 3]}, 1),
    lambda x: strida.check_non_finite([x, x.long()]),
    lambda x: strida.check_non_finite([x.detach()], scale=1j),
    lambda x: strida.check_non_finite([x.detach()] * 2, scale=2),
    lambda x: strida.unflatten(x[0] + 1, [x[1, :2], torch.zeros(1, dtype=torch.int32)]),
    lambda x: strida.unflatten(x[0] + 1, [x[1, :1], torch.zeros(1).expand(2)]),
]


@pytest.mark.parametrize(("is_recorded", "is_dispatched"), [(1, 0), (0, 1), (1, 1)])
@pytest.mark.parametrize(
    ("call", "is_bad"),
    [
        pytest.param(
            call, calls is BAD_CALLS, id=f"{call.__module__}:{call.__code__.co_firstlineno}"
        )
        for calls in (GOOD_CALLS, BAD_CALLS)
        for call in calls
    ],
)
def test_every_route_agrees(call, is_bad, is_recorded, is_dispatched):
    expected, expected_error, expected_x = outcome(call)
    result, error, x = outcome(call, bool(is_recorded), is_dispatched)
    assert (expected_error is not None) == is_bad
    assert error == expected_error
    assert_close((result, x), (expected, expected_x), rtol=0, atol=0)
    assert not is_bad or x.tolist() == [[3, 1, 4], [1, 5, 9]]


@pytest.mark.parametrize("call", UNDEFINED_CALLS)
def test_every_route_gives_the_same_nan(call):
    found = [outcome(call, *route)[0] for route in itertools.product((False, True), repeat=2)]
    assert found[0].isnan().any()
    assert len({each.detach().numpy().tobytes() for each in found}) == 1


@pytest.mark.parametrize("calls", [GOOD_CALLS, BAD_CALLS], ids=["good", "bad"])
def test_every_operator_is_among_the_calls(calls):
    others = {
        "Comoments",
        "Moments",
        "Sample",
        "TokenScores",
        "TopK",
        "__version__",
        "build_info",
        "get_num_threads",
        "set_num_threads",
    }
    called = {name for call in calls for name in call.__code__.co_names}
    assert set(strida.__all__) - called == {*others, "synchronize"}
