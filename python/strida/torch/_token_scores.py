"""The operators behind token_scores in PyTorch: its results, and their gradient.

Below, p and l are a row's probabilities and their logarithms, and q is l plus the entropy. Only a
second derivative, or one by the temperature, makes tables of them.
"""

from typing import Any

import torch
from torch import Tensor

from strida.torch._arguments import computable
from strida.torch._log_probs import (
    KEPT,
    SOFTMAX,
    at_present_ids,
    columns,
    like_temperature,
    over_temperature,
    softmax_of,
    tables,
    temperature_gradient,
)
from strida.torch._operator import Call, Operator, native_operator
from strida.torch._settings import adapt_settings

_UPSTREAM = "log_probs_upstream", "entropy_upstream", "logsumexp_upstream"


def _unless_padded(terms: Tensor, call: Call) -> Tensor:
    return torch.where(columns(call.ids, call).long() < 0, 0, terms)


def _row_sum(terms: Tensor) -> Tensor:
    return terms.sum(-1, keepdim=True)


def _tables(call: Call) -> tuple[Tensor, Tensor]:
    """p and q."""
    p, logarithms = (_unless_padded(table, call) for table in tables(call))
    return p, logarithms - _row_sum(p * logarithms)


def _backward(call: Call, *grads: Tensor) -> list[Any]:
    logits, *rest = softmax_of(call)
    of_logits = SCORES_GRADIENT(logits, *grads[:3], *rest, call.ids) if call.needs[0] else None
    if not call.needs[1]:
        return [of_logits]
    # The entropy rises by the variance of the scaled logits, and logsumexp falls by their mean.
    p, q = _tables(call)
    mean = over_temperature(_row_sum(p * torch.where(p == 0, 0, computable(logits))), call)
    terms = columns(grads[1], call) * _row_sum(p * q * q) - columns(grads[2], call) * mean
    of_others: Any = like_temperature(_unless_padded(over_temperature(terms, call), call), call)
    return [of_logits, temperature_gradient(call, grads[0]) + of_others]


TOKEN_SCORES: Operator = native_operator(
    f"token_scores(Tensor logits, {SOFTMAX}, Tensor ids) -> (Tensor, Tensor, Tensor, Tensor)",
    "token_scores",
    lambda call: call.ids.shape,
    adapt_settings,
    backward=_backward,
    keeps=KEPT,
)


def _gradient_backward(call: Call, grad: Tensor) -> list[Tensor | None]:
    """For the upstream a, b and c, it gave (a at the id + p (c - a - b q)) / temperature."""
    a, b, c = (_unless_padded(columns(getattr(call, name), call), call) for name in _UPSTREAM)
    (p, q), scaled = _tables(call), over_temperature(grad.to(a.dtype), call)
    of_c = _row_sum(p * scaled)
    of_b = -_row_sum(p * q * scaled)
    of_a = _unless_padded(at_present_ids(scaled, call) - of_c, call)
    of_logits = over_temperature(p * ((scaled - of_c) * (c - a - b * (q + 1)) - b * of_b), call)
    of_temperature = None
    if call.needs[4]:
        direct = over_temperature(a * of_a + b * of_b + c * of_c, call)
        of_temperature = like_temperature(-direct - _row_sum(of_logits * q), call)
    of_upstream = [each.reshape(call.ids.shape) for each in (of_a, of_b, of_c)]
    return [of_logits.to(call.logits.dtype), *of_upstream, of_temperature]


SCORES_GRADIENT: Operator = native_operator(
    f"token_scores_backward(Tensor logits, {''.join(f'Tensor {name}, ' for name in _UPSTREAM)}"
    f"{SOFTMAX}, Tensor ids) -> Tensor",
    "token_scores_gradient",
    lambda call: call.logits.shape,
    adapt_settings,
    backward=_gradient_backward,
    keeps=(*KEPT, *_UPSTREAM),
)
