"""The scores of tokens, over a vocabulary that is split across the ranks.

A row's softmax is a mixture of its shards' own. Each rank scores its shard at the shard's best
token, which gives the shard's share of the weight without cancellation.
"""

import math
from typing import Any, NamedTuple

import torch
import torch.distributed as dist
from torch import Tensor

from strida import _reductions, _tokens
from strida._types import ArrayLike, Setting, TokenScores
from strida.distributed._agreement import Group, Terms, agree, all_gather, require_dense_tensor
from strida.torch._arguments import computable, on_device
from strida.torch._settings import to_setting
from strida.torch._token_scores import SCORES_GRADIENT


class _Summary(NamedTuple):
    """What a rank tells of each row, in float64. Gathered, each has the ranks on its first axis."""

    ids: Tensor
    temperature: Tensor
    best: Tensor  # the largest logit
    log_total: Tensor  # of the weights, where that logit weighs 1
    entropy: Tensor


class _Mixture(NamedTuple):
    """How this rank's shard enters each row."""

    ids: Tensor  # within the shard; any token of it if the id lies in another
    owns: Tensor
    share: Tensor
    excess: Tensor  # log(share), plus the row's entropy, less the shard's
    temperature: Tensor


class _Scores(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, shard: Tensor, mixture: _Mixture, scores: list[Tensor]) -> Any:
        ctx.save_for_backward(shard)
        ctx.mixture = mixture
        return tuple(scores)

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(ctx: Any, a: Tensor, b: Tensor, c: Tensor) -> Any:
        """Finds the upstream for which the shard's own scores have the row's gradient."""
        (shard,), mixture = ctx.saved_tensors, ctx.mixture
        own = torch.where(mixture.owns, a, 0)
        upstream = own, b * mixture.share, own + mixture.share * (c - a - b * mixture.excess)
        softmax = mixture.temperature, None, None, None
        gradient = SCORES_GRADIENT(shard, *(u.to(a.dtype) for u in upstream), *softmax, mixture.ids)
        return gradient, None, None


def _summarize(shard: Tensor, ids: Tensor, temperature: Any) -> _Summary:
    rows, is_empty = shard.shape[:-1], shard.shape[-1] == 0
    places = (
        ids.new_full(rows, -1, dtype=torch.int64) if is_empty else _reductions.argmax(shard, -1)
    )
    own = _tokens.token_scores(shard, places, temperature=temperature)
    tensor, number = to_setting(temperature, shard, "token_scores", "temperature")
    heat = torch.as_tensor(number if tensor is None else tensor).float().to(shard.device)
    best = own.log_probs - math.inf if is_empty else _at(shard, places)
    parts = ids, heat.expand(rows), best, -own.log_probs, own.entropy
    return _Summary(*(part.double() for part in parts))


def _is_integer(tensor: Tensor) -> bool:
    return not (tensor.is_floating_point() or tensor.is_complex() or tensor.dtype == torch.bool)


def _at(shard: Tensor, places: Tensor) -> Tensor:
    return computable(shard).gather(-1, places.unsqueeze(-1)).squeeze(-1)


def _gather(parts: Any, group: Group) -> tuple[Tensor, ...]:
    message = torch.stack(list(parts))
    shape = dist.get_world_size(group), *message.shape
    if message.numel() == 0:
        return message.expand(shape).unbind(1)
    return all_gather(message.flatten(), group).view(shape).unbind(1)


def _check(everyone: _Summary, length: int) -> None:
    for name in ("ids", "temperature"):
        values = getattr(everyone, name).nan_to_num(-1)
        if (values != values[0]).any():
            raise ValueError(f"token_scores: {name}: expected the same on every rank, got others")
    if len(bad := (everyone.ids[0].flatten() >= length).nonzero()):
        raise IndexError(
            f"token_scores: ids: expected an id below {length}, got "
            f"{everyone.ids[0].flatten()[int(bad[0])]:.0f} at position {int(bad[0])}"
        )


def token_scores(
    shard: Tensor, ids: ArrayLike, *, temperature: Setting = 1.0, group: Group = None
) -> TokenScores:
    """`strida.token_scores` of the logits that the ranks' shards make, joined in order.

    Every rank gets the same result, which is one process's but for rounding. Each sends seven
    numbers a row. If the shard requires grad, it gets the gradient that this rank's result has for
    the shard's own logits, with no further exchange.

    Args:
        shard: This rank's tokens of each row, on the last axis. Their number is free, and may be 0.
            Its type and its other extents are those of every rank.
        ids: One for each row, into the whole vocabulary. They are the same on every rank.
        temperature: A positive number, or one for each row. It is the same on every rank.
        group: The process group, by default the world.
    """

    def prepare() -> tuple[tuple[Tensor, _Summary], Terms, int]:
        require_dense_tensor(shard, "token_scores: shard")
        if (
            isinstance(temperature, Tensor)
            and temperature.requires_grad
            and torch.is_grad_enabled()
        ):
            raise TypeError("token_scores: temperature: has no gradient across ranks; use detach()")
        given = on_device(ids, shard.device, "token_scores: ids", "to_integers")
        # Nothing is read for padding, so this only makes the checks of one process.
        padding = torch.full_like(given, -1, dtype=torch.int64 if _is_integer(given) else None)
        _tokens.token_scores(shard.detach(), padding)
        # As floats, which cannot wrap around.
        flat = given.double().reshape(shard.shape[:-1]).clamp(min=-1)
        with torch.no_grad():
            summary = _summarize(shard.detach(), flat, temperature)
        terms: Terms = [
            ("the shard's type", shard.dtype),
            ("the shard's device", shard.device.type),
            ("the shard's other extents", tuple(shard.shape[:-1])),
        ]
        return (given, summary), terms, shard.shape[-1]

    (given, own), lengths = agree("token_scores", group, prepare)
    rank, logits = dist.get_rank(group), shard.detach()
    places = own.ids.long() - sum(lengths[:rank])
    owns, is_padded = (places >= 0) & (places < lengths[rank]), own.ids < 0
    places = torch.where(owns, places, 0)
    picked = torch.where(owns, _at(logits, places), 0) if lengths[rank] else places

    *gathered, all_picked = _gather([*own, picked.double()], group)
    everyone, logit = _Summary(*gathered), all_picked.sum(0)
    _check(everyone, sum(lengths))
    wide = computable(logits)
    (counts,) = _gather([_reductions.sum(wide >= logit.to(wide.dtype).unsqueeze(-1), -1)], group)

    best = everyone.best.amax(0)

    def scaled(values: Tensor) -> Tensor:
        return torch.where(values == best, 0, (values - best) / own.temperature)

    is_empty = everyone.best == -math.inf
    log_weights = torch.where(is_empty, -math.inf, scaled(everyone.best) + everyone.log_total)
    log_total = log_weights.logsumexp(0)
    is_light = log_weights == -math.inf
    log_shares = torch.where(is_light, 0, log_weights - log_total)
    shares = torch.where(is_light, 0, log_shares.exp())
    entropy = (shares * (everyone.entropy - log_shares)).sum(0)
    log_probs = torch.where(best == -math.inf, best, scaled(logit) - log_total)

    dtype = torch.promote_types(wide.dtype, torch.float32)
    floats = log_probs, entropy, best / own.temperature + log_total
    scores = [torch.where(is_padded, 0, score).to(dtype) for score in floats]
    places = torch.where(is_padded | (lengths[rank] == 0), -1, places)
    excess = log_shares[rank] + entropy - own.entropy
    mixture = _Mixture(places, owns, shares[rank], excess, own.temperature)
    results = *_Scores.apply(shard, mixture, scores), torch.where(is_padded, 0, counts.sum(0))
    return TokenScores(*(result.reshape(given.shape) for result in results))
