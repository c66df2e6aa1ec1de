"""sample, log_probs and topk_update with strida, and as a skilled user of PyTorch or NumPy would.

The peers' draws give only the token. After a sort they go through the tokens best first, which is
another draw from the same distribution, and spares them a second sort.
"""

import functools
import math
from collections.abc import Callable
from typing import Any

import numpy as np

import strida
from strida.bench._cases import Case
from strida.bench._machine import Array, widened

TEMPERATURE = 0.8


def strida_sample(case: Case, logits: Any, uniform: Any) -> Callable[[], Any]:
    cuts: dict[str, Any] = {"top_k": case.k, "top_p": case.top_p, "min_p": case.min_p}
    return functools.partial(
        strida.sample, logits, temperature=TEMPERATURE, uniform=uniform, **cuts
    )


def torch_sample(torch: Any, case: Case, logits: Any, uniform: Any) -> Any:
    scores, order = logits, None
    if case.k:
        scores, order = logits.topk(min(case.k, logits.shape[-1]))
    elif case.top_p < 1:
        scores, order = logits.sort(descending=True)
    weights = (scores.float() / TEMPERATURE).softmax(-1)
    if case.min_p:
        weights.masked_fill_(weights < case.min_p * weights.amax(-1, True), 0)
    running = weights.cumsum_(-1)
    total = running[..., -1:]
    if case.top_p < 1:
        last = torch.searchsorted(running, torch.full_like(total, case.top_p))
        total = running.gather(-1, last.clamp_(max=running.shape[-1] - 1))
    place = torch.searchsorted(running, uniform[..., None] * total, right=True)
    return (place if order is None else order.gather(-1, place))[..., 0]


def _numpy_draw(case: Case, row: Array, uniform: float) -> int:
    order = None
    if case.k:
        k = min(case.k, len(row))
        order = np.argpartition(row, -k)[-k:]
        order = order[np.argsort(-row[order])]
    elif case.min_p and case.top_p == 1:
        order = np.flatnonzero(row >= row.max() + TEMPERATURE * math.log(case.min_p))
    # Sorting the values alone is several times faster than sorting their indices.
    is_sorted = order is None and case.top_p < 1
    scores = np.sort(row)[::-1] if is_sorted else row if order is None else row[order]
    weights = np.exp((scores - (scores[0] if is_sorted else scores.max())) * (1 / TEMPERATURE))
    running = weights.cumsum(dtype=np.float64)
    last = running.searchsorted(case.top_p * running[-1])
    if case.min_p:
        last = min(last, np.count_nonzero(weights >= case.min_p) - 1)
    place = int(running.searchsorted(uniform * running[last], "right"))
    if is_sorted:
        equals = np.flatnonzero(row == scores[place])
        return int(equals[place % len(equals)])
    return place if order is None else int(order[place])


def numpy_sample(case: Case, logits: Array, uniform: Array) -> Array:
    """A row at a time, so that its temporaries stay in the cache."""
    pairs = zip(logits, uniform.tolist(), strict=True)
    return np.array([_numpy_draw(case, widened(row), number) for row, number in pairs])


def torch_log_probs(torch: Any, logits: Any, ids: Any) -> Any:
    return -torch.nn.functional.cross_entropy(logits.float() / TEMPERATURE, ids, reduction="none")


def torch_log_probs_in_blocks(torch: Any, logits: Any, ids: Any, rows: int) -> Any:
    blocks = zip(logits.split(rows), ids.split(rows), strict=True)
    return torch.cat([torch_log_probs(torch, *block) for block in blocks])


def numpy_log_probs(logits: Array, ids: Array) -> Array:
    results = np.empty(len(ids), np.float64 if logits.itemsize == 8 else np.float32)
    for number, row in enumerate(map(widened, logits)):
        scaled = row - row.max()
        scaled *= 1 / TEMPERATURE
        chosen = scaled[ids[number]]
        results[number] = chosen - np.log(np.exp(scaled, out=scaled).sum())
    return results


def _starts(case: Case) -> range:
    return range(0, case.shape[-1], case.tile)


def strida_running_topk(case: Case, x: Any, values: Any, ids: Any) -> Callable[[], Any]:
    tiles = [(first, x[:, first : first + case.tile]) for first in _starts(case)]

    def call() -> Any:
        ids[...] = -1
        for first, tile in tiles:
            strida.topk_update(values, ids, tile, first_id=first)
        return strida.TopK(values, ids)

    return call


def torch_running_topk(torch: Any, case: Case, x: Any) -> Any:
    values, ids = x[:, :0], x[:, :0].long()
    for first in _starts(case):
        tile = x[:, first : first + case.tile]
        best, places = tile.topk(min(case.k, tile.shape[1]), sorted=False)
        values, ids = torch.cat([values, best], 1), torch.cat([ids, places + first], 1)
        is_last = first + case.tile >= x.shape[1]
        values, kept = values.topk(min(case.k, values.shape[1]), sorted=is_last)
        ids = ids.gather(1, kept)
    return values, ids


def numpy_running_topk(case: Case, x: Array) -> tuple[Array, Array]:
    values, ids = widened(x[:, :0]), np.empty((len(x), 0), np.int64)
    for first in _starts(case):
        held = values.shape[1]
        joined = np.concatenate([values, widened(x[:, first : first + case.tile])], 1)
        k = min(case.k, joined.shape[1])
        kept = np.argpartition(joined, -k)[:, -k:]
        older = np.take_along_axis(ids, np.minimum(kept, held - 1), 1) if held else 0
        values = np.take_along_axis(joined, kept, 1)
        ids = np.where(kept < held, older, kept + (first - held))
    order = np.argsort(values)[:, ::-1]
    return np.take_along_axis(values, order, 1), np.take_along_axis(ids, order, 1)
