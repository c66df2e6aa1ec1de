"""The operators behind log_probs in PyTorch: its result, and its gradients.

All have the same five arguments, which describe a softmax: the logits, the temperature as a tensor
and as a number, and the two masks. Only a second derivative makes a table of probabilities.
"""

import math
from typing import Any

import torch
from torch import Tensor

from strida.torch._operator import Call, Function, Operator, native, native_operator, result_types
from strida.torch._settings import adapt_settings

SOFTMAX = "Tensor? temperature_tensor, float? temperature, Tensor? where, Tensor? bitmask"
KEPT = "logits", "upstream", "temperature_tensor", "where", "bitmask", "ids"
# Reasoned: enough logits to fill a GPU, and a table of only 16 MB.
_BLOCK_ELEMENTS = 1 << 22


def softmax_of(call: Call) -> tuple[Any, ...]:
    return call.logits, call.temperature_tensor, call.temperature, call.where, call.bitmask


def columns(per_id: Tensor, call: Call) -> Tensor:
    """With an axis for the ids of a row, if it has none."""
    return per_id if per_id.ndim == call.logits.ndim else per_id.unsqueeze(-1)


def over_temperature(numerator: Tensor, call: Call) -> Tensor:
    """`numerator` has the logits' rank."""
    if call.temperature_tensor is None:
        return numerator / float(1 if call.temperature is None else call.temperature)
    divisor: Tensor = call.temperature_tensor.to(numerator.device, numerator.dtype).unsqueeze(-1)
    return numerator / divisor


def like_temperature(terms: Tensor, call: Call) -> Tensor | None:
    """Adds up terms of the logits' rank, over all that share a temperature."""
    temperatures = call.temperature_tensor
    if temperatures is None:
        return None
    return (terms.sum(-1) if temperatures.ndim else terms.sum()).to(temperatures)


def tables(call: Call) -> tuple[Tensor, Tensor]:
    """All the probabilities, and their logarithms. Both are 0 for a token that is dropped."""
    logits = call.logits
    every = torch.arange(logits.shape[-1], device=logits.device).expand(logits.shape)
    table = LOG_PROBS(*softmax_of(call), every)
    return table.exp(), torch.where(table == -math.inf, 0, table)


# ---- The result ----


def _varies(call: Call) -> Tensor:
    """For each id, whether its log-probability depends on the temperature."""
    ids = columns(call.ids, call)
    varies: Tensor = (ids.long() >= 0) & (LOG_PROBS(*softmax_of(call), ids) != -math.inf)
    return varies


def temperature_gradient(call: Call, grad: Tensor) -> Tensor | None:
    """A log-probability changes with the temperature by -(its excess) / temperature."""
    excess, varies = _EXCESS(*softmax_of(call), columns(call.ids, call)), _varies(call)
    terms = over_temperature(-columns(grad, call) * torch.where(varies, excess, 0), call)
    return like_temperature(torch.where(varies, terms, 0), call)


def _backward(call: Call, grad: Tensor) -> list[Tensor | None]:
    logits, *rest = softmax_of(call)
    of_logits = _LOGITS_GRADIENT(logits, grad, *rest, call.ids) if call.needs[0] else None
    return [of_logits, temperature_gradient(call, grad) if call.needs[1] else None]


LOG_PROBS: Operator = native_operator(
    f"log_probs(Tensor logits, {SOFTMAX}, Tensor ids) -> Tensor",
    "log_probs",
    lambda call: call.ids.shape,
    adapt_settings,
    backward=_backward,
    keeps=KEPT,
)


# ---- The gradient by the logits: (upstream at the ids - softmax * its sum) / temperature ----


def at_present_ids(table: Tensor, call: Call) -> Tensor:
    """A table's entries at the ids, as columns, with 0 for a token that is absent."""
    ids, flat = columns(call.ids, call).long(), table.new_zeros(()).expand(table.shape)
    is_present = LOG_PROBS(flat, None, 1.0, call.where, call.bitmask, ids) > -math.inf
    return torch.where(is_present, table.gather(-1, ids.clamp(min=0)), 0)


def _gradient_backward(call: Call, grad: Tensor) -> list[Tensor | None]:
    probabilities, logarithms = tables(call)
    ids = columns(call.ids, call).long()
    weights = torch.where(ids < 0, 0, columns(call.upstream, call))

    grad = grad.to(call.upstream.dtype)
    mean = (probabilities * grad).sum(-1, keepdim=True)
    at_ids = at_present_ids(grad, call)
    of_upstream = over_temperature(torch.where(ids < 0, 0, at_ids - mean), call)
    of_scaled = -weights.sum(-1, keepdim=True) * probabilities * (grad - mean)
    of_logits = over_temperature(over_temperature(of_scaled, call), call)
    of_temperature = None
    if call.needs[2]:
        terms = over_temperature(weights * of_upstream, call), of_logits * logarithms
        of_temperature = like_temperature(-torch.cat(terms, -1), call)
    return [
        of_logits.to(call.logits.dtype),
        of_upstream.reshape(call.upstream.shape),
        of_temperature,
    ]


_LOGITS_GRADIENT: Operator = native_operator(
    f"log_probs_backward(Tensor logits, Tensor upstream, {SOFTMAX}, Tensor ids) -> Tensor",
    "log_probs_gradient",
    lambda call: call.logits.shape,
    adapt_settings,
    backward=_gradient_backward,
    keeps=KEPT,
)


def scaled_softmax(rows: Tensor, where: Tensor | None, factors: Tensor) -> Tensor:
    """The softmax of each row of a matrix, times its factor, in the rows' type.

    That is the gradient of -factor * (the first log-probability), but for the first token itself.
    """
    factors = factors.to(torch.float64 if rows.dtype == torch.float64 else torch.float32)
    first = torch.full_like(factors, torch.sym_min(0, rows.shape[1] - 1), dtype=torch.int64)
    result: Tensor = _LOGITS_GRADIENT(rows, -factors, None, None, where, None, first)
    result[:, :1] = LOG_PROBS(rows, None, None, where, None, first).exp() * factors
    return result


# ---- For the gradient by the temperature. These go over blocks of rows, whose table is small ----


def _in_blocks(function: Function, call: Call) -> Tensor:
    logits = call.logits
    if logits.numel() <= max(_BLOCK_ELEMENTS, logits.shape[-1]):
        result: Tensor = function(call)
        return result
    axis = logits.shape.index(max(logits.shape[:-1]))
    call = call._replace(where=None if call.where is None else call.where.expand(logits.shape))
    halves = (a.tensor_split(2, axis) if isinstance(a, Tensor) and a.ndim else (a, a) for a in call)
    return torch.cat([_in_blocks(function, call._make(h)) for h in zip(*halves, strict=True)], axis)


def _define_in_blocks(
    schema: str, function: Function, extents: Function, backward: Function
) -> Operator:
    def shape(call: Call) -> Any:
        ids = call.logits.new_empty(call.logits.shape, dtype=torch.int64)
        (dtype,) = result_types(lambda: native("log_probs", call.logits, ids))
        return call.logits.new_empty(extents(call), dtype=dtype)

    kernel = lambda call: _in_blocks(function, call)  # noqa: E731
    return Operator(schema, kernel, shape, backward=backward, keeps=KEPT)


def _entropy(call: Call) -> Tensor:
    probabilities, logarithms = tables(call)
    return -(probabilities * logarithms).sum(-1)


def _entropy_backward(call: Call, grad: Tensor) -> list[Any]:
    probabilities, logarithms = tables(call)
    entropy = -(probabilities * logarithms).sum(-1, keepdim=True)
    of_logits = over_temperature(-grad.unsqueeze(-1) * probabilities * (logarithms + entropy), call)
    return [of_logits.to(call.logits.dtype), like_temperature(-of_logits * logarithms, call)]


def _excess(call: Call) -> Tensor:
    """How far each id's logit lies above the expected logit, over the temperature.

    That is its log-probability plus the entropy, but those cancel where the softmax is nearly flat.
    """
    if call.logits.shape[-1] == 0:
        return LOG_PROBS.kernel(call)  # type: ignore[no-any-return]
    probabilities = tables(call)[0]
    halves = call.logits.to(probabilities.dtype) / 2  # so that no difference overflows
    best = torch.where(probabilities > 0, halves, -math.inf).amax(-1, keepdim=True)
    gaps = torch.where(halves == best, 0, halves - best)
    expected = (probabilities * torch.where(probabilities > 0, gaps, 0)).sum(-1, keepdim=True)
    return 2 * over_temperature(gaps.gather(-1, call.ids.long().clamp(min=0)) - expected, call)


def _excess_backward(call: Call, grad: Tensor) -> list[Any]:
    pairs = zip(_backward(call, grad), _entropy_backward(call, grad.sum(-1)), strict=True)
    return [None if first is None else first + second for first, second in pairs]


_EXCESS = _define_in_blocks(
    f"log_probs_excess(Tensor logits, {SOFTMAX}, Tensor ids) -> Tensor",
    _excess,
    lambda call: call.ids.shape,
    _excess_backward,
)
# Stored programs call it.
_define_in_blocks(
    f"log_probs_entropy(Tensor logits, {SOFTMAX}) -> Tensor",
    _entropy,
    lambda call: call.logits.shape[:-1],
    _entropy_backward,
)
