"""The gradients of the reductions, whether those run along axes or within groups.

A gradient that fits its type must not leave the range on the way. So factors that are far from 1
have their powers of two taken out, and put back at the end. That is exact.
"""

import abc
import copy
import math
from typing import Any

import torch
from torch import Tensor
from torch.fx.experimental.symbolic_shapes import statically_known_true

from strida.torch._arguments import computable
from strida.torch._log_probs import scaled_softmax
from strida.torch._operator import Call, Function, may_hold

# Reasoned: a product of four factors within 2 to this power of 1, over any count, fits float32.
_HARMLESS_EXPONENT = 24
# Reasoned: an error of this many roundings is within the 1e-5 that float32 results promise.
_HARMLESS_ROUNDINGS = 64
# A tensor of whole numbers, or 0 where a look has shown that nothing is scaled.
Exponent = Any


def widened(tensor: Tensor) -> Tensor:
    if not (tensor.is_floating_point() or tensor.is_complex()):
        return tensor.double()
    return tensor.float() if tensor.itemsize < 4 else tensor


def masked(present: Tensor | None, slope: Tensor) -> Tensor:
    return slope if present is None else torch.where(present, slope, 0)


def presence(where: Tensor | None, skipna: bool, *inputs: Tensor) -> Tensor | None:
    for tensor in inputs if skipna else ():
        is_number = ~computable(tensor).isnan()
        where = is_number if where is None else is_number & where
    return where


def _largest_exponent(tensor: Tensor) -> float:
    return -math.log2(torch.finfo(tensor.dtype).tiny)


@torch.no_grad()
def logarithm(tensor: Tensor) -> Tensor:
    """Of the magnitude, to base 2. It is 0 for a zero, an infinity and a NaN."""
    return tensor.abs().log2().nan_to_num(0, 0, 0)


def ldexp(tensor: Tensor, exponent: Exponent) -> Tensor:
    """The power of two may itself be out of range, so it is applied in halves."""
    if isinstance(exponent, int):
        return tensor
    limit = 2 * _largest_exponent(tensor)
    whole: Tensor = exponent.to(tensor.dtype.to_real()).clamp(-limit, limit)
    half = (whole / 2).floor()
    return tensor * half.exp2() * (whole - half).exp2()


def balanced(tensor: Tensor, magnitude: Tensor, spread: Function | None = None) -> Any:
    """Gives the tensor over a power of two that brings the magnitude near 1, and the Exponent."""
    exponent, limit = logarithm(magnitude).floor(), _largest_exponent(tensor)
    is_far = exponent.abs() > _HARMLESS_EXPONENT
    if not may_hold(is_far):
        return tensor, 0
    exponent = torch.where(is_far, exponent.clamp(-limit, limit), 0)
    factor = (-exponent).exp2()
    return tensor * (factor if spread is None else spread(factor)), exponent


class Slices(abc.ABC):
    """The parts of x that a call reduces, each to one result.

    What there is one of for each slice has x's rank, as a result with `keepdims` has.
    """

    def __init__(self, call: Call, x: Tensor, axes: list[int], present: Tensor | None) -> None:
        self.call, self.x, self.axes, self.present = call, x, axes, present
        self._all_present = present
        # A slice with too few elements, or no weight, gives NaN whatever it holds. Its elements
        # count as absent, so that they spoil nothing if the caller skips that result.
        if call.weights is not None and call.op != "sum":
            weights = masked(present, widened(call.weights.detach())).expand(x.shape)
            self._leave_out(self.fold("sum", weights, None) == 0)
        elif call.ddof:
            if isinstance(count := self.count(), Tensor):
                self._leave_out(count <= call.ddof)
            elif not statically_known_true(count > int(min(call.ddof, 2**62))):
                self._leave_out(torch.full([1] * len(x.shape), count, device=x.device) <= call.ddof)

    def with_short_ones(self) -> "Slices":
        """For the mean of a slice that is too short for its variance."""
        slices = copy.copy(self)
        slices.present = self._all_present
        return slices

    def _leave_out(self, slices: Tensor) -> None:
        if may_hold(slices):
            kept = self.spread(~slices)
            self.present = kept if self.present is None else kept & self.present

    @abc.abstractmethod
    def fold(
        self, op: str, tensor: Tensor, where: Any, weights: Any = None, dtype: Any = None
    ) -> Tensor:
        """Reduces a tensor as the call does x. "std" has the call's ddof."""

    @abc.abstractmethod
    def spread(self, per_slice: Tensor) -> Tensor:
        """Gives each element its slice's value, in a tensor that broadcasts to x."""

    def count(self) -> Any:
        """Of the present elements, which is a number if it is the same for all slices."""
        if self.present is None:
            return math.prod(self.x.shape[axis] for axis in self.axes)
        own = [*[1] * len(self.x.shape), *self.present.shape][self.present.ndim :]
        shape = [n if axis in self.axes else own[axis] for axis, n in enumerate(self.x.shape)]
        return self.fold("sum", self.present.expand(shape), None)

    def filled(self, neutral: float) -> Tensor:
        """x, ready for arithmetic. Nothing that an absent element holds may reach a gradient."""
        x = computable(self.x)
        return x if self.present is None else torch.where(self.present, x, neutral)

    def balanced(self, tensor: Tensor, where: Tensor | None = None) -> Any:
        """Each slice by its own largest magnitude `where`. The tensor broadcasts to x."""
        real = tensor.detach().abs() if tensor.is_complex() else tensor.detach()
        largest = self.fold("abs_max", real.expand(self.x.shape), where)
        return balanced(tensor, largest, self.spread)

    def restored(self, slope: Tensor, exponent: Exponent) -> Tensor:
        return slope if isinstance(exponent, int) else ldexp(slope, self.spread(exponent))

    def as_rows(self, tensor: Tensor) -> Tensor:
        """A matrix with a row for each slice. `from_rows` undoes it. Neither serves groups."""
        kept = len(self.x.shape) - len(self.axes)
        moved = tensor.expand(self.x.shape).movedim(self.axes, [*range(kept, len(self.x.shape))])
        return moved.reshape(math.prod(moved.shape[:kept]), math.prod(moved.shape[kept:]))

    def from_rows(self, rows: Tensor) -> Tensor:
        order = [*(a for a in range(len(self.x.shape)) if a not in self.axes), *self.axes]
        return rows.reshape([self.x.shape[a] for a in order]).movedim([*range(len(order))], order)


class Centred:
    """A call's elements and weights, each balanced, and the elements' deviations from the mean."""

    def __init__(self, slices: Slices, *, only_if_rough: bool = False) -> None:
        """The second step takes out the mean's rounding error, if need be only where it shows."""
        self.slices, present = slices, slices.present
        self.weights, self.weights_exponent = _balanced_weights(slices)
        # Under a weight of 0 there may be a fill value, which dwarfs the data.
        counts = None if self.weights is None else self.weights != 0
        self.x, self.exponent = slices.balanced(masked(present, widened(slices.x)), counts)
        rough = masked(present, self.x - self.each("mean", self.x))
        if slices.x.dtype in (torch.int64, torch.uint64):  # float64 holds only their top 53 bits.
            lost = slices.x.long() - slices.x.double().to(slices.x.dtype).long()
            rough = rough + masked(present, slices.restored(lost.double(), -self.exponent))
        error = self.each("mean", rough)
        if only_if_rough:
            harmless = rough.abs() * (_HARMLESS_ROUNDINGS * torch.finfo(rough.dtype).eps)
            error = torch.where(error.abs() > harmless, error, 0)
        self.deviations = masked(present, rough - error)

    def each(self, op: str, tensor: Tensor) -> Tensor:
        """For each element, a statistic of its slice under the call's mask and weights."""
        slices = self.slices
        return slices.spread(slices.fold(op, tensor, slices.present, self.weights))

    def weighted(self) -> Tensor:
        return self.deviations if self.weights is None else self.deviations * self.weights

    def std(self, dtype: torch.dtype) -> tuple[Tensor, Tensor]:
        """For each element. Also gives where nothing varies, and there the std is 1."""
        slices = self.slices
        x = self.x if slices.x.is_floating_point() else self.deviations
        std = slices.fold("std", x, slices.present, self.weights, dtype)
        is_flat = (std == 0) | (slices.count() == 0)
        return slices.spread(torch.where(is_flat, 1, std)), slices.spread(is_flat)


def _balanced_weights(slices: Slices) -> Any:
    weights = slices.call.weights
    return (
        (None, 0) if weights is None else slices.balanced(masked(slices.present, widened(weights)))
    )


def _shares(slices: Slices, grad: Tensor, weights: Tensor | None, ddof: float = 0) -> Tensor:
    """For each element, the gradient over its slice's weight, or over its degrees of freedom."""
    count = slices.count()
    divisor: Any
    if weights is not None:
        total = slices.fold("sum", weights.expand(slices.x.shape), None)
        divisor = torch.where(torch.as_tensor(count == 0), 1, total).to(grad.dtype)
    elif isinstance(count, Tensor):
        divisor = torch.where(count == 0, 1, count.to(grad.dtype.to_real()) - ddof)
    else:
        divisor = count - ddof if ddof else count
    return slices.spread(grad / divisor)


# ---- By x. Each takes the Slices and the result's gradient, and gives anything where x is absent.


def _sum_slope(slices: Slices, grad: Tensor) -> Tensor:
    weights = slices.call.weights
    each = slices.spread(grad)
    return each if weights is None else each * masked(slices.present, widened(weights))


def _mean_slope(slices: Slices, grad: Tensor) -> Tensor:
    if slices.call.weights is None:
        return _shares(slices, grad, None)
    (grad, exponent), (weights, _) = balanced(grad, grad), _balanced_weights(slices)
    return slices.restored(_shares(slices, grad, weights) * weights, exponent)


def _sum_squares_slope(slices: Slices, grad: Tensor) -> Tensor:
    x, twice = slices.filled(0), 2 * grad
    is_huge = twice.isinf()
    if may_hold(is_huge):
        return x * torch.where(is_huge, grad, twice) * (is_huge + 1)
    return x * twice


def _products_before(rows: Tensor) -> Tensor:
    return torch.cat([torch.ones_like(rows[:, :1]), rows[:, :-1]], 1).cumprod(1)


def _prod_slope(slices: Slices, grad: Tensor) -> Tensor:
    """The product of the other elements, found without dividing, so that zeros are no trouble."""
    rows, exponent = slices.as_rows(slices.filled(1).to(grad.dtype)), 0
    grad = grad.reshape(rows.shape[0], 1)
    running = logarithm(rows).cumsum(1, dtype=torch.float64)
    # A product of the others has the logarithm of at most three running products.
    if may_hold(running.abs() >= _largest_exponent(rows) / 3):
        # Each element gives up the power of two that keeps the running product near 1.
        running = running.round()
        own = running - torch.cat([torch.zeros_like(running[:, :1]), running[:, :-1]], 1)
        grad, of_grad = balanced(grad, grad)
        rows, exponent = ldexp(rows, -own), running[:, -1:] - own + of_grad
    others = _products_before(rows) * _products_before(rows.flip(1)).flip(1)
    return slices.from_rows(ldexp(others * grad, exponent))


def _shared_among_ties(slices: Slices, grad: Tensor, compared: Tensor) -> Tensor:
    # A NaN anywhere in a slice is that slice's result.
    result = slices.spread(computable(slices.call.result).reshape(grad.shape))
    is_tied = (compared == result) | compared.isnan()
    is_tied = is_tied if slices.present is None else is_tied & slices.present
    share = grad / slices.fold("sum", is_tied, None).clamp(min=1)
    return torch.where(is_tied, slices.spread(share.to(compared.dtype)), 0)


def _extreme_slope(slices: Slices, grad: Tensor) -> Tensor:
    return _shared_among_ties(slices, grad, computable(slices.x))


def _abs_max_slope(slices: Slices, grad: Tensor) -> Tensor:
    x = slices.filled(0)
    return _shared_among_ties(slices, grad, x.abs()) * x.sign()


def _logsumexp_slope(slices: Slices, grad: Tensor) -> Tensor:
    rows, present = slices.as_rows(slices.x), slices.present
    where = None if present is None else slices.as_rows(present)
    return slices.from_rows(scaled_softmax(rows, where, grad.reshape(rows.shape[0], 1)))


def covariance_slope(other: Centred, grad: Tensor, doublings: int = 0) -> Tensor:
    """By one of two inputs, given the other. A variance has x as both, which doubles it."""
    slices, (grad, exponent) = other.slices, balanced(grad, grad)
    shares = _shares(slices, grad * 2**doublings, other.weights, slices.call.ddof)
    return slices.restored(other.weighted() * shares, exponent + other.exponent)


def _var_slope(slices: Slices, grad: Tensor) -> Tensor:
    return covariance_slope(Centred(slices), grad, doublings=1)


def _std_slope(slices: Slices, grad: Tensor) -> Tensor:
    centred, (grad, exponent) = Centred(slices), balanced(grad, grad)
    std, is_flat = centred.std(grad.dtype)
    slope = centred.weighted() / std * _shares(slices, grad, centred.weights, slices.call.ddof)
    return slices.restored(torch.where(is_flat, 0, slope), exponent)


def correlation_slope(own: Centred, other: Centred, grad: Tensor) -> Tensor:
    """By the first input. It is 0 where either does not vary, as that of std is."""
    grad, exponent = balanced(grad, grad)
    (std, is_flat), (other_std, other_is_flat) = own.std(grad.dtype), other.std(grad.dtype)
    scores, others = own.deviations / std, other.deviations / other_std
    residuals = others - scores * own.each("mean", scores * others)
    slope = torch.where(
        is_flat | other_is_flat, 0, residuals / std * _shares(own.slices, grad, None)
    )
    return own.slices.restored(slope, exponent - own.exponent)


def if_used(grad: Tensor, slope: Tensor) -> Tensor:
    """A variance that nothing uses may be NaN, and must not spoil the other results' gradients."""
    return torch.where((grad == 0) & slope.isnan(), 0, slope)


def moments_slope(slices: Slices, by_mean: Tensor, by_var: Tensor) -> Tensor:
    """It is 0 where x is absent."""
    of_var = masked(slices.present, if_used(by_var, _var_slope(slices, by_var)))
    slices = slices.with_short_ones()
    return masked(slices.present, _mean_slope(slices, by_mean)) + of_var


SLOPES: dict[str, Function] = {
    "sum": _sum_slope,
    "mean": _mean_slope,
    "sum_squares": _sum_squares_slope,
    "prod": _prod_slope,
    "min": _extreme_slope,
    "max": _extreme_slope,
    "abs_max": _abs_max_slope,
    "logsumexp": _logsumexp_slope,
    "var": _var_slope,
    "std": _std_slope,
}


def slope_by_weights(slices: Slices, grad: Tensor) -> Tensor:
    """For each element of x, by its weight."""
    op = slices.call.op
    if op == "sum":
        return (slices.spread(grad) * masked(slices.present, widened(slices.x)).conj()).real
    centred, (grad, exponent) = Centred(slices, only_if_rough=op == "mean"), balanced(grad, grad)
    terms, exponent = centred.deviations.conj(), exponent + centred.exponent
    if op == "var":
        terms, exponent = terms * terms - centred.each("var", terms), exponent + centred.exponent
    elif op == "std":
        std, is_flat = centred.std(grad.dtype)
        terms = torch.where(is_flat, 0, (terms / std * terms - std) / 2)
    slope = (_shares(slices, grad, centred.weights) * terms).real
    return slices.restored(slope, exponent - centred.weights_exponent)


def read_by_slope(call: Call) -> tuple[str, ...]:
    """The `keeps` of an operator whose gradient is one of these."""
    masks = "weights", "where", "labels"
    if call.op in ("min", "max", "abs_max"):
        return *masks, "x", "result"
    is_linear = call.op in ("sum", "mean") and not call.skipna and call.weights is None
    return masks if is_linear else (*masks, "x")
