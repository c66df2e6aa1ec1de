"""The gradients of the statistics, beyond the cases of torch_cases.py."""

import functools
from typing import get_args

import pytest
import torch
from torch.testing import assert_close

import strida
from strida._types import QuantileMethod

NAN, INF = float("nan"), float("inf")
CALLS = {
    **{
        name: lambda x, name=name, **options: getattr(strida, name)(x, 1, **options)
        for name in [
            "sum",
            "mean",
            "sum_squares",
            "prod",
            "logsumexp",
            "min",
            "max",
            "abs_max",
            "var",
            "std",
            "median",
        ]
    },
    "moments": lambda x, **options: sum(strida.moments(x, 1, **options)[1:]),
    "quantile": lambda x, **options: strida.quantile(x, [0.1, 0.7], 1, **options),
    "weighted var": lambda x, **options: strida.var(x, 1, weights=2, **options),
    **{
        f"group {op}": lambda x, op=op, **options: strida.group_reduce(
            x, [0] * x.shape[1], 1, op, 1, **options
        )
        for op in ("sum", "mean", "max", "var", "std")
    },
    "cov": lambda x, **options: strida.cov(x, x.detach().nan_to_num(0, 0, 0) ** 2, 1, **options),
    "corr": lambda x, **options: strida.corr(x.detach().nan_to_num(0, 0, 0) ** 2, x, 1, **options),
    "comoments": lambda x, **options: sum(strida.comoments(x, x, 1, **options)[1:]),
    "weighted": lambda x, **options: strida.mean(x, 1, weights=2.0, **options),
}


def gradient(function, x):
    x = x.clone().requires_grad_()
    result = function(x)
    return torch.autograd.grad(result, x, torch.ones_like(result))[0]


@pytest.mark.parametrize("dtype", [torch.float64, torch.bfloat16])
@pytest.mark.parametrize("name", CALLS)
def test_absent_elements_get_zero_whatever_they_hold(name, dtype, device):
    call = CALLS[name]
    x = torch.tensor([[1.5, NAN, -2, INF, 4, 4], [NAN, 1, INF, 2, 3, -INF]], dtype=dtype)
    where = torch.tensor([[1, 1, 1, 0, 1, 0], [1, 0, 0, 0, 0, 0]]).bool()
    found = gradient(lambda x: call(x, where=where.to(device), skipna=True), x.to(device))
    expected = torch.zeros_like(x)
    expected[:1, ::2] = gradient(call, x[:1, ::2])
    assert_close(found.cpu(), expected)
    assert not found[:, 1::2].any() and not found[1].any()


def test_absent_weights_get_zero_and_spoil_nothing():
    x = torch.tensor([1.0, NAN, 4, 7])
    weights = torch.tensor([1.0, 5, 2, NAN], requires_grad=True)
    mean = strida.mean(x, weights=weights, where=[True, True, True, False], skipna=True)
    assert_close(torch.autograd.grad(mean, weights)[0], torch.tensor([-2 / 3, 0, 1 / 3, 0]))


@pytest.mark.parametrize("axis", [0, (-2,)])
@pytest.mark.parametrize("op", ["sum", "mean"])
def test_a_vector_of_weights_runs_along_the_axis(op, axis):
    def ours(x, w):
        return getattr(strida, op)(x, axis, weights=w)

    def theirs(x, w):
        return w @ x / (w.sum() if op == "mean" else 1)

    random = torch.Generator().manual_seed(0)
    xs, ws = (torch.rand(3, 3, *more, generator=random).requires_grad_() for more in ([3], []))
    for axes, inputs in {(0, 0): (xs, ws), (0, None): (xs, ws[0]), (None, 1): (xs[0], ws)}.items():
        assert_close(torch.vmap(ours, axes)(*inputs), torch.vmap(theirs, axes)(*inputs))
    for length in (1, 2):
        with pytest.raises(ValueError, match=f"^{op}: weights"):
            ours(xs[0, :, :2], ws[0, :length])


def test_integers_pass_a_gradient_to_their_weights():
    weights = torch.ones(3, requires_grad=True)
    strida.sum(torch.tensor([[1, 2, 3], [10, 20, 30]]), weights=weights).backward()
    assert weights.grad.tolist() == [11, 22, 33]


def test_a_constant_has_no_slope_in_std():
    assert gradient(strida.std, torch.full((5,), 0.1)).tolist() == [0] * 5


@pytest.mark.parametrize(
    "call",
    [
        lambda x, w: strida.var(x * w, 1, ddof=1, where=[[True, True], [True, False]]),
        lambda x, w: strida.cov(x, w, 1, ddof=1, where=[[True, True], [True, False]]),
        lambda x, w: strida.group_reduce((x * w).flatten(), [0, 0, 1, -1], 2, "std", ddof=1),
        lambda x, w: strida.mean(x, 1, weights=w),
        lambda x, w: strida.group_reduce(x.flatten(), [0, 0, 1, 1], 2, "var", weights=w.flatten()),
    ],
)
def test_a_slice_without_a_result_passes_nothing_on(call):
    x, w = (torch.tensor(t, requires_grad=True) for t in ([[1.0, 2], [3, 5]], [[1.0, 2], [0, 0]]))
    result = call(x, w)
    assert result.isnan().tolist() == [False, True]
    for grad in torch.autograd.grad(result.nansum(), (x, w)):
        assert grad[0].isfinite().all() and grad[0].all() and grad[1].tolist() == [0, 0]


def test_a_constant_has_no_slope_in_corr():
    x = torch.arange(4.0)
    assert not gradient(lambda x: strida.corr(x, torch.ones(4)), x).any()
    assert not gradient(lambda ones: strida.corr(ones, x), torch.ones(4)).any()


def test_a_pair_of_mixed_types():
    y = torch.tensor([0.1, 0.5, 0.3], dtype=torch.float64)
    for x in (torch.tensor([1, 2, 7]), torch.tensor([1, 2, 7], dtype=torch.bfloat16)):
        expected = (x.double() - x.double().mean()) / 3
        assert_close(gradient(lambda y, x=x: strida.cov(x, y), y), expected, rtol=1e-14, atol=0)


@pytest.mark.parametrize("dtype", [torch.bool, torch.uint8, torch.int64])
def test_weights_that_are_no_floats(dtype):
    x, weights = torch.tensor([1.0, 2, 7]), torch.tensor([1, 0, 1], dtype=dtype)
    assert gradient(lambda x: strida.mean(x, weights=weights), x).tolist() == [0.5, 0, 0.5]
    assert gradient(lambda x: strida.var(x, weights=weights), x).tolist() == [-3, 0, 3]


def test_a_large_mean_does_not_blur_the_slope_of_var():
    x = 1e4 + torch.randn(1000, generator=torch.Generator().manual_seed(0))
    exact = gradient(lambda x: x.var(correction=0), x.double())
    assert_close(gradient(strida.var, x).double(), exact, rtol=0, atol=1e-8)


def test_an_unused_variance_does_not_spoil_the_mean():
    assert gradient(lambda x: strida.moments(x, ddof=2).mean, torch.ones(2)).tolist() == [0.5, 0.5]


def test_a_slice_too_short_for_a_variance_still_has_a_mean():
    x = torch.tensor([[1.0, 3], [5, NAN]])
    for mean in (
        lambda x: strida.moments(x, 1, ddof=1, skipna=True).mean,
        lambda x: strida.comoments(x, torch.ones(2), 1, ddof=1, skipna=True).mean_x,
        lambda x: strida.comoments(torch.ones(2), x, 1, ddof=1, skipna=True).mean_y,
    ):
        assert gradient(lambda x, mean=mean: mean(x).sum(), x).tolist() == [[0.5, 0.5], [1, 0]]


@pytest.mark.parametrize("ddof", [2, 2.5])
@pytest.mark.parametrize("op", [strida.var, strida.std, lambda x, **k: strida.cov(x, x * x, **k)])
def test_no_degree_of_freedom_passes_nothing_on_without_a_mask_too(op, ddof):
    assert gradient(lambda x: op(x, ddof=ddof), torch.tensor([1.0, 3])).tolist() == [0, 0]


@pytest.mark.parametrize("rank", range(5))
def test_ties_in_a_quantile_follow_kth_value(rank):
    x = torch.tensor([2.0, 0.0, 2, -0.0, 2])
    expected = gradient(lambda x: strida.kth_value(x, rank + 1), x)
    assert_close(gradient(lambda x: strida.quantile(x, rank / 4), x), expected)


@pytest.mark.parametrize("method", get_args(QuantileMethod))
def test_the_gradient_of_each_method_weighs_the_elements_as_it_does(method):
    """With ranks that stay as they are, a quantile is a linear function of x."""
    q = [0, 0.05, 0.25, 0.3, 0.5, 0.625, 0.97, 1]
    for length in (1, 2, 4, 5, 9):
        x = torch.randperm(length, generator=torch.Generator().manual_seed(0)).double()
        call = functools.partial(strida.quantile, q=q, method=method)
        steps = torch.stack([call(x + step / 4) - call(x) for step in torch.eye(length)], 1)
        assert_close(torch.func.jacrev(call)(x), 4 * steps)


@pytest.mark.parametrize("skipna", [False, True])
@pytest.mark.parametrize("q", [0.5, [0.1, 0.8]])
def test_a_group_has_the_gradient_of_its_quantile(q, skipna):
    x = torch.tensor([[3, NAN, 0, 1, 3, 5, 3], [2, 2, 9, 4, NAN, NAN, -1]])
    labels, where = torch.tensor([0, 2, -1, 0, 0, 2, 0]), torch.arange(7) != 5
    options = {"q": q, "axis": 1, "skipna": skipna, "method": "median_unbiased"}

    def one_by_one(x):
        each = [strida.quantile(x, where=where & (labels == n), **options) for n in range(3)]
        return torch.stack(each, -1)

    together = functools.partial(
        strida.group_quantile, labels=labels, size=3, where=where, **options
    )
    assert_close(*(torch.func.jacrev(call)(x) for call in (together, one_by_one)))


def test_a_nan_that_is_present_takes_the_gradient_of_a_quantile():
    x, where = torch.tensor([1, NAN, 2, NAN]), [True, True, True, False]
    assert gradient(lambda x: strida.median(x, where=where), x).tolist() == [0, 1, 0, 0]


@pytest.mark.parametrize(
    ("op", "expected"),
    [
        ("sum", [1, 0, 0, 1, 1, 0]),
        ("mean", [1 / 3, 0, 0, 1 / 3, 1 / 3, 0]),
        ("min", [0, 0, 0, 1, 0, 0]),
        ("max", [0.5, 0, 0, 0, 0.5, 0]),
    ],
)
def test_groups_with_skipped_labels_nans_and_ties(op, expected):
    x, labels = torch.tensor([3, NAN, 0, 1, 3, NAN]), [0, 0, -1, 0, 0, 2]
    found = gradient(lambda x: strida.group_reduce(x, labels, 4, op, skipna=True), x)
    assert_close(found, torch.tensor(expected, dtype=x.dtype))


@pytest.mark.parametrize(
    "call",
    [
        lambda x, where: strida.sum(x, 0, where=where),
        lambda x, where: strida.mean(x, weights=where + 1.0),
        lambda x, where: strida.count(x, where=where),
        lambda x, where: strida.argmax(x, keepdims=True, where=where),
        lambda x, where: strida.argmin(x, 1, where=where),
        lambda x, where: strida.moments(x, 1, where=where).var,
        lambda x, where: strida.quantile(x, [0.2, 1], 1, where=where),
        lambda x, where: strida.group_quantile(x, where.long(), 2, [0.2, 1], 1),
        lambda x, where: strida.group_quantile(x, [0, 1, 0, 0], 2, [0.2], -1, where=where),
        lambda x, where: strida.group_reduce(x, where.long(), 2, "max", 1),
        lambda x, where: strida.group_reduce(x, [0, 1, 0, 0], 2, "var", 1, where=where),
        lambda x, where: strida.group_reduce(x.T, where.long(), 2, "mean", weights=where + 1),
        lambda x, where: strida.cov(where, x, 1),
        lambda x, where: strida.comoments(x, torch.arange(4), where=where).var_y,
    ],
)
def test_vmap_over_masks_weights_and_labels(call):
    x = torch.randn(3, 2, 4, generator=torch.Generator().manual_seed(0))
    masks = torch.tensor([[1, 0, 1, 1], [0, 0, 0, 0], [0, 1, 0, 1]]).bool()
    each = torch.stack([call(*pair) for pair in zip(x, masks, strict=True)])
    assert_close(torch.vmap(call, (0, 1))(x, masks.T), each, equal_nan=True)
    shared = torch.stack([call(x[0], mask) for mask in masks])
    assert_close(torch.vmap(call, (None, 0))(x[0], masks), shared, equal_nan=True)
