"""Statistics and kept tokens, as a skilled user of PyTorch would write them."""

import functools
import math
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from strida.bench._families.token_calls import TEMPERATURE
from strida.bench._gpu.cases import GpuCase
from strida.bench._job import Call


def filled(x: Tensor, fill: float, where: Tensor | None = None, skipna: bool = False) -> Tensor:
    """With that number in place of the absent elements."""
    x = x.nan_to_num(fill) if skipna else x
    return x if where is None else x.where(where, fill)


def _median(median: Any, x: Tensor, dim: Any) -> Any:
    """Only the lower of two middle elements."""
    return median(x) if dim is None else median(x, dim).values


def _quantiles(x: Tensor, q: list[float], dim: Any) -> Tensor:
    """torch.quantile sorts too, but refuses more than 2^24 elements."""
    ordered = (x.flatten() if dim is None else x.movedim(dim, -1)).sort().values
    places = [math.modf(each * (ordered.shape[-1] - 1)) for each in q]
    return torch.stack([ordered[..., int(i)].lerp(ordered[..., int(i) + 1], t) for t, i in places])


def _comoments(x: Tensor, y: Tensor, dim: Any) -> tuple[Tensor, ...]:
    (var_x, mean_x), (var_y, mean_y) = (torch.var_mean(t, dim, correction=0) for t in (x, y))
    return var_x, var_y, (x * y).mean(dim) - mean_x * mean_y


def _corr(x: Tensor, y: Tensor, dim: Any) -> Tensor:
    var_x, var_y, cov = _comoments(x, y, dim)
    return cov * (var_x * var_y).rsqrt()


def _weighted(op: str, x: Tensor, weights: Tensor, skipna: bool, dim: Any) -> Tensor:
    total = (x * weights).nansum(dim, keepdim=op in ("var", "std"))
    if op == "sum":
        return total
    weight = (weights * (x == x) if skipna else weights.expand_as(x)).sum(dim)
    if op == "mean":
        return total / weight
    var = ((x - total / weight.view_as(total)).square_() * weights).nansum(dim) / weight
    return var if op == "var" else var.sqrt_()


# Each takes x, any second operand, and `dim`. The others have strida's names.
_PLAIN: dict[str, Callable[..., Any]] = {
    "min": torch.amin,
    "max": torch.amax,
    "prod": lambda x, dim: x.prod() if dim is None else x.prod(dim),
    "logsumexp": lambda x, dim: x.logsumexp(tuple(range(x.ndim)) if dim is None else dim),
    "sum_squares": torch.linalg.vector_norm,
    "abs_max": functools.partial(torch.linalg.vector_norm, ord=math.inf),
    "count": lambda x, dim: (x == x).sum(dim),
    "var": functools.partial(torch.var, correction=0),
    "std": functools.partial(torch.std, correction=0),
    "moments": lambda x, dim: torch.var_mean(x, dim, correction=0)[0],
    "comoments": _comoments,
    "cov": lambda x, y, dim: (x * y).mean(dim) - x.mean(dim) * y.mean(dim),
    "corr": _corr,
    "median": functools.partial(_median, torch.median),
    "quantile": _quantiles,
}
_SKIPPING_NAN: dict[str, Callable[..., Any]] = {
    "sum": torch.nansum,
    "mean": torch.nanmean,
    "std": lambda x, dim: (x - x.nanmean(dim, keepdim=True)).square_().nanmean(dim).sqrt_(),
    "median": functools.partial(_median, torch.nanmedian),
}
_NEUTRAL = {"sum": 0, "min": math.inf, "max": -math.inf}


def reduction(
    op: str, x: Tensor, second: list[Any], dim: Any, masks: dict[str, Any]
) -> Call | None:
    """`masks` holds strida's where, weights and skipna. Not every mix of them has a peer."""
    plain = _PLAIN.get(op) or getattr(torch, op)
    if not masks:
        return functools.partial(plain, x, *second, dim=dim)
    if masks.keys() == {"skipna"} and op in _SKIPPING_NAN:
        return functools.partial(_SKIPPING_NAN[op], x, dim=dim)
    if "weights" in masks and "where" not in masks:
        return functools.partial(_weighted, op, x, masks["weights"], "skipna" in masks, dim)
    if "weights" not in masks and op in _NEUTRAL:
        return lambda: plain(filled(x, _NEUTRAL[op], **masks), dim=dim)
    return None


def of_groups(statistic: str | float, x: Tensor, labels: Tensor, size: int) -> dict[str, Call]:
    """Along the first axis. The groups' sizes are known beforehand, which favours PyTorch."""
    counts = labels.bincount(minlength=size)
    starts, divisors = counts.cumsum(0) - counts, counts.view(-1, *[1] * (x.ndim - 1))
    lower, upper = ((starts + n // 2).clamp(max=len(x) - 1) for n in (counts - 1, counts))

    def medians() -> Tensor:
        values, order = x.sort(0)
        grouped = values.gather(0, labels[order].sort(stable=True, dim=0).indices)
        return grouped[lower].lerp(grouped[upper], 0.5)

    def by_sums(add: Callable[[Tensor, Tensor], Tensor]) -> Tensor:
        sums = add(x.new_zeros(size, *x.shape[1:]), x)
        if statistic != "std":
            return sums if statistic == "sum" else sums.div_(divisors)
        squares = add(torch.zeros_like(sums), x.square())
        return (squares / divisors - (sums / divisors).square_()).sqrt_()

    if statistic not in ("sum", "mean", "std"):
        return {"sort": medians} if statistic == 0.5 else {}
    return {
        "index_put_": lambda: by_sums(lambda out, t: out.index_put_((labels,), t, True)),
        "atomic index_add_": lambda: by_sums(lambda out, t: out.index_add_(0, labels, t)),
    }


def kept_tokens(case: GpuCase, logits: Tensor) -> Tensor:
    """As bools, which it does not pack."""
    scores, order = logits.topk(case.k) if case.k else logits.sort(descending=True)
    weights = (scores.float() / TEMPERATURE).softmax(-1)
    is_kept = weights.cumsum(-1) - weights < case.top_p
    if case.min_p:
        is_kept &= weights >= case.min_p * weights[:, :1]
    return torch.zeros_like(logits, dtype=torch.bool).scatter_(1, order, is_kept)
