"""The scores of a language model's head, over blocks of rows whose logits are made and dropped."""

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import torch
from torch import Tensor

from strida._types import ArrayLike, Setting
from strida.torch._arguments import on_device
from strida.torch._operator import Call, Operator
from strida.torch._settings import to_setting
from strida.torch._token_scores import TOKEN_SCORES

# Of a block's logits. Each block reads the whole weight (the benchmark's suite "requests").
_BLOCK_BYTES = 80 << 20
_HEAD = "Tensor hidden, Tensor weight, Tensor? bias, Tensor? temperature_tensor"
_REST = "float? temperature, Tensor ids"


class HeadScores(NamedTuple):
    """What `head_scores` gives."""

    log_probs: Tensor
    entropy: Tensor


def _wide(dtype: torch.dtype) -> torch.dtype:
    return torch.promote_types(dtype, torch.float32)


def _blocks(count: int, bytes_each: int) -> list[slice]:
    """Nearly equal ones, and at least one. None is larger than the last."""
    parts = max(math.ceil(count / max(_BLOCK_BYTES // max(bytes_each, 1), 1)), 1)
    return [slice(count * part // parts, count * (part + 1) // parts) for part in range(parts)]


def _scorings(call: Call) -> Iterator[tuple[slice, Call]]:
    """Each block's rows, and their call of token_scores. The logits share one buffer."""
    blocks = _blocks(len(call.hidden), len(call.weight) * call.weight.itemsize)
    buffer = call.hidden.new_empty(len(call.hidden[blocks[-1]]), len(call.weight))
    for rows in blocks:
        hidden, heat = call.hidden[rows], call.temperature_tensor
        logits = buffer[: len(hidden)]
        if call.bias is None:
            torch.mm(hidden, call.weight.T, out=logits)
        else:
            torch.addmm(call.bias, hidden, call.weight.T, out=logits)
        heat = heat[rows] if heat is not None and heat.ndim else heat
        yield rows, TOKEN_SCORES.call(logits, heat, call.temperature, None, None, call.ids[rows])


def _forward(call: Call) -> tuple[Tensor, ...]:
    blocks = [TOKEN_SCORES.kernel(scoring)[:2] for _, scoring in _scorings(call)]
    return tuple(torch.cat(scores) for scores in zip(*blocks, strict=True))


def _forward_shape(call: Call) -> tuple[Tensor, ...]:
    dtype = _wide(call.hidden.dtype)
    return tuple(call.hidden.new_empty(call.ids.shape, dtype=dtype) for _ in HeadScores._fields)


def _add_product(total: Tensor, left: Tensor, right: Tensor) -> None:
    if total.dtype == left.dtype:
        total.addmm_(left, right)
        return
    for part in _blocks(len(total), total.shape[1] * total.itemsize):
        total[part] += left[part] @ right


def _gradient_shape(call: Call) -> tuple[Tensor, ...]:
    """One that is not wanted is empty."""
    pairs = zip(call[:4], call.wanted, strict=True)
    return tuple(
        t.new_empty(t.shape) if wanted else call.hidden.new_empty(0) for t, wanted in pairs
    )


def _gradients(call: Call) -> tuple[Tensor, ...]:
    """The blocks' parts of a narrow gradient are added up in float32."""
    shapes = [(t.shape if wanted else 0) for t, wanted in zip(call[:4], call.wanted, strict=True)]
    likes = [t if wanted else call.hidden for t, wanted in zip(call[:4], call.wanted, strict=True)]
    totals = [t.new_zeros(s, dtype=_wide(t.dtype)) for t, s in zip(likes, shapes, strict=True)]
    of_hidden, of_weight, of_bias, of_temperature = totals

    def add_block(rows: slice, scoring: Call) -> None:
        upstream = call.of_log_probs[rows], call.of_entropy[rows]
        scoring.needs = True, call.wanted[3]
        found = scoring.operator.backward(scoring, *upstream, torch.zeros_like(upstream[0]))
        if call.wanted[0]:
            of_hidden[rows] = found[0] @ call.weight
        if call.wanted[1]:
            _add_product(of_weight, found[0].T, call.hidden[rows])
        if call.wanted[2]:
            of_bias.add_(found[0].sum(0))
        if call.wanted[3]:
            of_temperature[rows if of_temperature.ndim else ...] += found[1]

    for block in _scorings(call):
        add_block(*block)
    return tuple(total.to(like.dtype) for total, like in zip(totals, likes, strict=True))


def _refuse_second_derivative(*_: Any) -> None:
    raise RuntimeError("head_scores: has no second derivative; use token_scores of the logits")


def _backward(call: Call, *grads: Tensor) -> list[Tensor | None]:
    wanted = list(call.needs[:4])
    found = _GRADIENTS(*call[:4], *grads, call.temperature, call.ids, wanted)
    return [each if is_wanted else None for each, is_wanted in zip(found, wanted, strict=True)]


_GRADIENTS = Operator(
    f"head_scores_backward({_HEAD}, Tensor of_log_probs, Tensor of_entropy, {_REST}, bool[] wanted)"
    " -> (Tensor, Tensor, Tensor, Tensor)",
    _gradients,
    _gradient_shape,
    vmap=None,
    backward=_refuse_second_derivative,
)
_HEAD_SCORES = Operator(
    f"head_scores({_HEAD}, {_REST}) -> (Tensor, Tensor)",
    _forward,
    _forward_shape,
    vmap=None,
    backward=_backward,
    keeps=("hidden", "weight", "bias", "temperature_tensor", "ids"),
)


def _require_shape(tensor: Any, shape: tuple[int, ...], name: str) -> None:
    if tuple(tensor.shape) != shape:
        raise ValueError(f"head_scores: {name}: expected shape {shape}, got {tuple(tensor.shape)}")


def _as_multiplied(tensor: Any, name: str) -> Tensor:
    """In the type that autocast would give it."""
    if not (isinstance(tensor, Tensor) and tensor.is_floating_point()):
        got = tensor.dtype if isinstance(tensor, Tensor) else type(tensor).__name__
        raise TypeError(f"head_scores: {name}: expected a tensor of floats, got {got}")
    device = tensor.device.type
    if device != "meta" and torch.is_autocast_enabled(device) and tensor.dtype != torch.float64:
        return tensor.to(torch.get_autocast_dtype(device))
    return tensor


def head_scores(
    hidden: Tensor,
    weight: Tensor,
    ids: ArrayLike,
    *,
    bias: Tensor | None = None,
    temperature: Setting = 1.0,
) -> HeadScores:
    """The `log_probs` and `entropy` of `strida.token_scores(hidden @ weight.T + bias, ids)`.

    The logits never exist whole: they are made 80 MiB at a time, and again in the backward pass.
    Each float tensor can have a gradient.

    Args:
        hidden: Has the features on its last axis.
        weight: The head's matrix, with a row for each token, in the type of `hidden`.
        ids: One for each row of `hidden`. A negative id is padding.
        bias: A number for each token.
        temperature: A positive number, or one for each row.
    """
    hidden, weight = _as_multiplied(hidden, "hidden"), _as_multiplied(weight, "weight")
    bias = None if bias is None else _as_multiplied(bias, "bias")
    if hidden.ndim == 0 or weight.ndim != 2 or weight.shape[1] != hidden.shape[-1]:
        raise ValueError(
            "head_scores: weight: expected a matrix with a column for each feature of hidden, got "
            f"shape {tuple(weight.shape)} beside {tuple(hidden.shape)}"
        )
    for name, other in (("weight", weight), ("bias", bias)):
        if other is not None and (other.dtype != hidden.dtype or other.device != hidden.device):
            raise TypeError(
                f"head_scores: {name}: expected {hidden.dtype} on {hidden.device}, as hidden is, "
                f"got {other.dtype} on {other.device}"
            )
    if bias is not None:
        _require_shape(bias, (weight.shape[0],), "bias")
    rows = tuple(hidden.shape[:-1])
    given = on_device(ids, hidden.device, "head_scores: ids", "to_integers")
    _require_shape(given, (*rows, 1) if given.ndim == hidden.ndim else rows, "ids")
    heat, number = to_setting(temperature, hidden, "head_scores", "temperature")
    if heat is not None and heat.ndim:
        _require_shape(heat, rows, "temperature")
        heat = heat.flatten()
    flat = hidden.reshape(given.numel(), hidden.shape[-1])
    log_probs, entropy = _HEAD_SCORES(flat, weight, bias, heat, number, given.flatten())
    return HeadScores(log_probs.view(given.shape), entropy.view(given.shape))
