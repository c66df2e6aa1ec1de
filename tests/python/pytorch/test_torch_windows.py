"""The gradients of moving windows with holes, and the calls that have none."""

import math

import pytest
import torch

import strida


@pytest.mark.parametrize("op", ["sum", "mean", "var", "std"])
@pytest.mark.parametrize(("window", "center"), [(3, False), (4, True), (30, True)])
def test_gradients_skip_what_is_absent(device, op, window, center):
    x = torch.randn(12, dtype=torch.float64, generator=torch.Generator().manual_seed(0))
    x[[3, 4, 9]] = math.nan
    x = x.to(device).requires_grad_()
    ddof = int(op in ("var", "std"))
    found = strida.moving(x, window, op, center=center, min_count=2, ddof=ddof)
    after = (window - 1) // 2 * center
    parts = [x[max(i + after + 1 - window, 0) : i + after + 1] for i in range(12)]
    parts = [part[~part.isnan()] for part in parts]
    total = sum(getattr(part, op)() * i for i, part in enumerate(parts) if len(part) >= 2)
    weights = torch.arange(12.0, dtype=torch.float64, device=device)
    torch.testing.assert_close(
        torch.autograd.grad(found, x, weights), torch.autograd.grad(total, x)
    )


@pytest.mark.parametrize("op", ["var", "std"])
def test_a_spread_has_the_same_gradient_at_a_vast_mean(device, op):
    random = torch.Generator().manual_seed(0)
    x = torch.randint(-99, 99, (3, 200), generator=random).double().to(device) / 8
    upstream = torch.randn(3, 194, generator=random, dtype=torch.float64).to(device)
    offsets = torch.tensor([[2.0**48], [-(2.0**48)], [0]], dtype=torch.float64, device=device)
    plain = getattr(x.requires_grad_().unfold(1, 7, 1), op)(-1, correction=0)
    found = strida.moving(x + offsets, 7, op)[:, 6:]
    gradients = (torch.autograd.grad(each, x, upstream) for each in (found, plain))
    torch.testing.assert_close(*gradients, rtol=0, atol=1e-12)


def test_a_spread_above_half_the_range():
    x = torch.tensor([-1.7e308, 1.7e308], dtype=torch.float64, requires_grad=True)
    (grad,) = torch.autograd.grad(strida.moving(x, 2, "std")[1], x)
    torch.testing.assert_close(grad, x.sign() / 2)


def test_a_nan_in_the_gradient_reaches_its_window():
    x, upstream = torch.ones(6, requires_grad=True), torch.ones(6)
    upstream[3] = math.nan
    (grad,) = torch.autograd.grad(strida.moving(x, 2, "sum"), x, upstream)
    torch.testing.assert_close(grad, torch.tensor([1, 2, math.nan, math.nan, 2, 1]), equal_nan=True)


def test_calls_without_a_gradient():
    x = torch.arange(8.0).reshape(2, 4).requires_grad_()
    assert not strida.moving(x, 2, "count").requires_grad
    calls = {
        "moving: op 'max'": lambda x: strida.moving(x, 2, "max", min_count=1),
        "moving_quantile": lambda x: strida.moving_quantile(x, 2, 1, min_count=1),
    }
    for name, call in calls.items():
        with pytest.raises(NotImplementedError, match=name):
            call(x)
        with torch.no_grad():
            assert call(x).equal(x)
        for route in (torch.vmap(call), torch.compile(call, backend="eager", fullgraph=True)):
            assert route(x.detach()).equal(x)
