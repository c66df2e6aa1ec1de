"""Differentiable calls, each beside the same thing in PyTorch's own operators."""

import itertools
from collections.abc import Callable
from typing import NamedTuple

import torch

import strida
from token_cases import DIFFERENTIABLE


class Case(NamedTuple):
    ours: Callable
    theirs: Callable
    shapes: tuple = ((3, 4, 5),)

    def inputs(self, device="cpu", dtype=torch.float64, seed=0, grad=True):
        """Values without ties, in column-major order."""
        random = torch.Generator().manual_seed(seed)
        stored = (torch.randn(s[::-1], generator=random, dtype=dtype) for s in self.shapes)
        return [reverse_axes(t.to(device)).requires_grad_(grad) for t in stored]


def reverse_axes(tensor):
    return tensor.permute(list(range(tensor.ndim))[::-1])


def _walk(x, index, batched, skip):
    """Pairs of a position in the selection and one in x, in row-major order, without padding."""
    lengths = [
        len(index[a][0] if batched else index[a]) if a in index else n
        for a, n in enumerate(x.shape)
    ]
    pairs = []
    for position in itertools.product(*map(range, lengths)):
        vectors = {a: vector[position[0]] if batched else vector for a, vector in index.items()}
        source = tuple(vectors[a][i] if a in index else i for a, i in enumerate(position))
        if not skip or all(0 <= i < n for i, n in zip(source, x.shape, strict=True)):
            pairs.append((position, source))
    return lengths, pairs


def looped_take(x, index, batched=False, mode="raise", fill=0):
    shape, pairs = _walk(x, index, batched, mode == "skip")
    result = x.new_full(shape, fill)
    for position, source in pairs:
        result[position] = x[source]
    return result


def looped_update(x, index, values, adds, batched=False, mode="raise"):
    shape, pairs = _walk(x, index, batched, mode == "skip")
    result, values = x.clone(), values.reshape(values.shape[-x.ndim :]).expand(shape)
    for position, target in pairs:
        result[target] = values[position] + (result[target] if adds else 0)
    return result


def _take(index, **options):
    return Case(
        lambda x: strida.mesh_take(x, index, **options), lambda x: looped_take(x, index, **options)
    )


def _update(update, index, shape, **options):
    return Case(
        lambda x, values: update(x.clone(), index, values, **options),
        lambda x, values: looped_update(x, index, values, update is strida.mesh_add, **options),
        ((3, 4, 5), shape),
    )


def _padded_topk(x):
    values = strida.topk(x, 3, 1, lengths=[0, 2, 9], index_dtype="int32").values
    return values.nan_to_num(neginf=0)


def _unflatten(flat):
    pieces = [flat.new_zeros(2, 3), flat.new_zeros(()), flat.new_zeros(2)]
    strida.unflatten(flat, pieces, order="F")
    # PyTorch's own product fails on an empty vmap batch of numbers, but not of vectors.
    return pieces[0] * pieces[1][None] + pieces[2][:, None]


def _set_on_a_view(x, values):
    whole = x.clone()
    strida.mesh_set(whole[1], {0: [3, 3]}, values)
    return whole


def _assign_row(x, values):
    whole = x.clone()
    whole[1, 3] = values[1]
    return whole


def _shift_onto_itself(x):
    whole = x.clone()
    return strida.mesh_add(whole, {0: slice(1, None), 2: [1, 2, 3, 4, 0]}, whole[:2])


def weighted_var(x, w):
    """Along the last axis."""
    deviations = x - (x * w).sum(-1, keepdim=True) / w.sum(-1, keepdim=True)
    return (deviations**2 * w).sum(-1) / w.sum(-1)


def _comoments(x, y):
    x, y = torch.broadcast_tensors(x, y)
    products = (x - x.mean(-1, True)) * (y - y.mean(-1, True))
    cov = products.sum(-1) / (x.shape[-1] - 1)
    return torch.stack([x.mean(-1), y.mean(-1), x.var(-1), y.var(-1), cov])


def _corr(x, y):
    *_, var_x, var_y, cov = _comoments(x, y)
    return cov / (var_x * var_y).sqrt()


DUPLICATES = {0: [2, -1, 0], 2: [1, 4, 1, 1]}
PADDED = {1: [[0, -1, 0], [4, 2, 1], [3, 3, 3]], 2: [[1, 1], [0, 9], [2, 4]]}
BATCHED = {"batched": True, "mode": "skip"}
KEPT = [True, False, True, True, False]
LABELS = [2, 0, -1, 2, 2]
SHARES = [0.9, 0.3, 0.35]
LIST = ((2, 3), (), (0, 2), (4, 1, 2))

CASES = {
    "sum": Case(lambda x: strida.sum(x, (2, 0)), lambda x: x.sum((0, 2))),
    "sum of no axis": Case(lambda x: strida.sum(x, ()), torch.clone),
    "sum of a number": Case(strida.sum, torch.sum, ((),)),
    "mean": Case(lambda x: strida.mean(x, -2, keepdims=True), lambda x: x.mean(1, True)),
    "sum_squares": Case(strida.sum_squares, lambda x: x.square().sum()),
    "prod": Case(lambda x: strida.prod(x, (2, 0)), lambda x: x.prod(2).prod(0), ((2, 3, 2),)),
    "abs_max": Case(lambda x: strida.abs_max(x, 1), lambda x: x.abs().amax(1)),
    "logsumexp": Case(lambda x: strida.logsumexp(x, (2, 0)), lambda x: x.logsumexp((0, 2))),
    "min": Case(lambda x: strida.min(x, 1), lambda x: x.amin(1)),
    "max": Case(lambda x: strida.max(x, (0, 1), keepdims=True), lambda x: x.amax((0, 1), True)),
    "prod where": Case(lambda x: strida.prod(x, 2, where=KEPT), lambda x: x[..., KEPT].prod(2)),
    "weighted sum": Case(
        lambda x, w: strida.sum(x, (0, 2), weights=w),
        lambda x, w: (x * w).sum((0, 2)),
        ((3, 4, 5), (4, 1)),
    ),
    "weights along axis 0": Case(
        lambda x, w: strida.sum(x, 0, weights=w), lambda x, w: w @ x, ((3, 3), (3,))
    ),
    "weighted mean": Case(
        lambda x, w: strida.mean(x, -1, where=KEPT, weights=w.exp()),
        lambda x, w: (x[:, KEPT] * w[KEPT].exp()).sum(-1) / w[KEPT].exp().sum(),
        ((3, 5), (5,)),
    ),
    "var": Case(lambda x: strida.var(x, (0, 2), ddof=1), lambda x: x.var((0, 2))),
    "std where": Case(
        lambda x: strida.std(x, 2, ddof=0.5, keepdims=True, where=KEPT, skipna=True),
        lambda x: x[..., KEPT].std(2, correction=0.5, keepdim=True),
    ),
    "moments": Case(
        lambda x: torch.stack(strida.moments(x, 1)[1:]),
        lambda x: torch.stack([x.mean(1), x.var(1, correction=0)]),
    ),
    "quantile": Case(
        lambda x: strida.quantile(x, SHARES, 1), lambda x: x.quantile(x.new_tensor(SHARES), 1)
    ),
    "median where": Case(
        lambda x: strida.median(x, (2, 1), where=KEPT),
        lambda x: x[..., KEPT].flatten(1).quantile(0.5, 1),
    ),
    "group quantiles": Case(
        lambda x: strida.group_quantile(x, [1, 0, -1, 1, 1], 2, SHARES, 0)[:, 1],
        lambda x: x[[0, 3, 4]].quantile(x.new_tensor(SHARES), 0),
        ((5, 3),),
    ),
    "group means": Case(
        lambda x: strida.group_reduce(x, LABELS, 3, "mean", -1)[..., ::2],
        lambda x: torch.stack([x[..., 1], x[..., [0, 3, 4]].mean(-1)], -1),
    ),
    "weighted std": Case(
        lambda x, w: strida.std(x, 0, weights=w.exp()),
        lambda x, w: weighted_var(x.T, w.exp()).sqrt(),
        ((4, 3), (4,)),
    ),
    "group stds where": Case(
        lambda x: strida.group_reduce(x, [0, 1, 1, 0, 0], 2, "std", 1, where=KEPT, ddof=1)[:, 0],
        lambda x: x[:, [0, 3]].std(1),
        ((3, 5),),
    ),
    "group variances with weights": Case(
        lambda x, w: strida.group_reduce(x, LABELS, 3, "var", weights=w.abs())[2],
        lambda x, w: weighted_var(x[[0, 3, 4]].T, w[[0, 3, 4]].abs()),
        ((5, 2), (5,)),
    ),
    "moving mean": Case(
        lambda x: strida.moving(x, 2, "mean", 1)[:, 1:], lambda x: x.unfold(1, 2, 1).mean(-1)
    ),
    "moving std": Case(
        lambda x: strida.moving(x, 4, "std", center=True, ddof=1)[..., 2:-1],
        lambda x: x.unfold(-1, 4, 1).std(-1),
        ((2, 6),),
    ),
    "comoments": Case(
        lambda x, y: torch.stack(strida.comoments(x, y, -1, ddof=1)[1:]),
        _comoments,
        ((4,), (2, 4)),
    ),
    "cov": Case(
        lambda x, y: strida.cov(x, y, 2, ddof=1, skipna=True),
        lambda x, y: _comoments(x, y)[-1],
        ((3, 4), (2, 1, 4)),
    ),
    "corr where": Case(
        lambda x, y: strida.corr(x, y, 1, keepdims=True, where=KEPT),
        lambda x, y: _corr(x[:, KEPT], y[KEPT])[:, None],
        ((3, 5), (5,)),
    ),
    "topk": Case(lambda x: strida.topk(x, 2).values, lambda x: x.topk(2).values),
    "topk of all, unsorted": Case(
        lambda x: strida.topk(x, 99, 1, largest=False, sorted=False).values, torch.clone
    ),
    "topk with lengths": Case(
        _padded_topk,
        lambda x: torch.cat(
            [x.new_zeros(3), x[1, :2].topk(2)[0], x.new_zeros(1), x[2].topk(3)[0]]
        ).view(3, 3),
        ((3, 5),),
    ),
    "kth_value": Case(lambda x: strida.kth_value(x, 2, 1), lambda x: x.kthvalue(2, 1).values),
    "kth_value clamped": Case(
        lambda x: strida.kth_value(x, 9, largest=True, keepdims=True), lambda x: x.amin(-1, True)
    ),
    "mesh_take": _take(DUPLICATES),
    "mesh_take batched": _take(PADDED, fill=1.5, **BATCHED),
    "mesh_take of runs": Case(
        lambda x: strida.mesh_take(
            x, {0: range(2, 0, -1), -2: slice(None, None, -2), 2: slice(1, 4)}
        ),
        lambda x: x[[2, 1]][:, [3, 1], 1:4],
    ),
    "mesh_take of no index": _take({}),
    "mesh_set": _update(strida.mesh_set, DUPLICATES, (3, 4, 4)),
    "mesh_set broadcast": _update(strida.mesh_set, DUPLICATES, (1, 1, 4, 1)),
    "mesh_set batched": _update(strida.mesh_set, PADDED, (3, 2), **BATCHED),
    "mesh_set on a view": Case(_set_on_a_view, _assign_row, ((3, 4, 5), (2, 5))),
    "mesh_add": _update(strida.mesh_add, DUPLICATES, (4,)),
    "mesh_add batched": _update(strida.mesh_add, PADDED, (3, 3, 2), **BATCHED),
    "mesh_add of its own part": Case(
        _shift_onto_itself, lambda x: torch.cat([x[:1], x[1:] + x[:2].roll(1, 2)])
    ),
    "global_norm": Case(
        lambda *tensors: strida.global_norm(tensors),
        lambda *tensors: sum(t.square().sum() for t in tensors).sqrt(),
        LIST,
    ),
    "flatten": Case(
        lambda *tensors: strida.flatten(t for t in tensors),
        lambda *tensors: torch.cat([t.flatten() for t in tensors]),
        LIST,
    ),
    "flatten by columns": Case(
        lambda *tensors: strida.flatten(tensors, order="F"),
        lambda *tensors: torch.cat([reverse_axes(t).flatten() for t in tensors]),
        LIST,
    ),
    "unflatten": Case(_unflatten, lambda f: f[:6].view(3, 2).T * f[6] + f[7:, None], ((9,),)),
    **{name: Case(*parts) for name, parts in DIFFERENTIABLE.items()},
}


def weighted_gradients(result, inputs):
    """The gradients of a sum in which each element of the result has a weight of its own."""
    weights = torch.arange(1, result.numel() + 1, device=result.device).view(result.shape)
    return torch.autograd.grad(result, inputs, weights.to(result.dtype))
