"""moving and moving_quantile in PyTorch."""

import math

import torch
from torch import Tensor

from strida.torch._operator import Call, native_operator

_WITH_GRADIENT = ("sum", "mean", "var", "std", "count")


def _keeps(call: Call) -> tuple[str, ...]:
    """It is asked when a call is recorded, so a refusal comes before the backward pass."""
    if call.op not in _WITH_GRADIENT:
        name = "moving_quantile" if call.op is None else f"moving: op {call.op!r}"
        raise NotImplementedError(f"{name}: there is no gradient; use detach() or torch.no_grad()")
    return ("x",)


def _without_offset(x: Tensor, axis: int) -> Tensor:
    """Moves each series towards 0 until a finite element reaches it. That keeps its spreads, and
    makes no element larger, so an outlier leaves no trace."""
    if x.numel() == 0:
        return x
    lowest = x.detach().nan_to_num(math.inf, math.inf, math.inf).amin(axis, keepdim=True)
    highest = x.detach().nan_to_num(-math.inf, -math.inf, -math.inf).amax(axis, keepdim=True)
    return x - torch.where(lowest <= highest, lowest.clamp(min=0) + highest.clamp(max=0), 0)


def _backward(call: Call, grad: Tensor) -> list[Tensor]:
    x = call.x.double()
    count = call.run(op="count", ddof=0.0)
    least = call.window if call.min_count is None else call.min_count
    has_result = (count >= least) & (count > call.ddof)

    def over_windows(terms: Tensor) -> Tensor:
        """Each element's sum over the results that it is in. A NaN among those is not skipped."""
        terms = torch.where(has_result, terms, 0).flip(call.axis)
        both = torch.stack([terms, terms.isnan().double()])
        sums, nans = call.run(x=both, op="sum", axis=call.axis + 1, min_count=0, ddof=0.0)
        return torch.where(nans > 0, math.nan, sums).flip(call.axis)

    share = grad.double()
    if call.op != "sum":
        share = share / torch.where(has_result, count.double() - call.ddof, 1)
    if call.op == "std":  # As in PyTorch, a spread of 0 passes nothing on.
        spread = torch.where(has_result, call.run(x=x), 0)
        share = torch.where(spread == 0, 0, share / 2 / torch.where(spread == 0, 1, spread))
    slope = over_windows(share)
    if call.op in ("var", "std"):
        x = _without_offset(x, call.axis)
        mean = torch.where(has_result, call.run(x=x, op="mean", ddof=0.0), 0)
        slope = 2 * (torch.where(x.isnan(), 0, x) * slope - over_windows(share * mean))
    return [torch.where(x.isnan(), 0, slope).to(call.x.dtype)]


MOVING = native_operator(
    "moving(Tensor x, SymInt window, str op, int axis, bool center, SymInt? min_count, float ddof)"
    " -> Tensor",
    "moving",
    lambda call: call.x.shape,
    backward=_backward,
    keeps=_keeps,
)
MOVING_QUANTILE = native_operator(
    "moving_quantile(Tensor x, SymInt window, float q, int axis, bool center, SymInt? min_count,"
    " str method) -> Tensor",
    "moving_quantile",
    lambda call: call.x.shape,
    backward=_backward,
    keeps=_keeps,
)
ROWS = {"moving": (MOVING,), "moving_quantile": (MOVING_QUANTILE,)}
