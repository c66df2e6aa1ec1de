"""Jobs for sample, log_probs and topk_update. Results are checked in float64."""

import functools
from typing import Any

import numpy as np

import strida
from strida._arrays import numpy_dtype
from strida.bench import _model
from strida.bench._cases import Case
from strida.bench._families import llama, token_calls
from strida.bench._families.selection import are_first_indices
from strida.bench._families.token_calls import TEMPERATURE
from strida.bench._job import Job, Peers, agrees
from strida.bench._machine import Array, Buffer, Machine, widened

# The share of the total weight within which a cut or a draw may fall either way.
_DOUBT = 1e-5
_LOG_PROB_ERROR = 4e-6


def _logits(case: Case, machine: Machine) -> Buffer:
    if case.data != "distilgpt2":
        return machine.inputs(case)[0]
    scores = machine.to_numpy(_model.text_logits(machine))
    rows, length = case.shape
    if rows > len(scores) or length > scores.shape[1]:
        raise ValueError(f"distilgpt2's logits are {len(scores)}x{scores.shape[1]}")
    return machine.hold(scores[-rows:, :length].astype(numpy_dtype(case.dtype)), case.offset)


def _scaled(row: Array) -> Array:
    scaled: Array = (row.astype(np.float64) - float(row.max())) / float(np.float32(TEMPERATURE))
    return scaled


def _kept_weights(case: Case, row: Array, slack: float) -> tuple[Array, float]:
    """The weights of the kept tokens, and 0 for others; and how much of their total is in doubt."""
    order = np.argsort(-row, kind="stable")[: case.k or None]
    best = np.exp(_scaled(row[order]))
    running = best.cumsum()
    margin = _DOUBT * slack * running[-1]
    least = most = np.count_nonzero(best >= case.min_p)
    if case.top_p < 1:
        cuts = running.searchsorted(case.top_p * running[-1] + np.array([-margin, margin]))
        least, most = np.minimum(cuts + 1, most)
    weights = np.zeros(len(row))
    weights[order[:most]] = best[:most]
    return weights, margin + running[most - 1] - running[least - 1]


def are_draws(case: Case, logits: Array, uniform: Array, ids: Array, log_probs: Any = None) -> bool:
    """Without log-probabilities they are a peer's, which may also go best first."""
    for number, (row, token) in enumerate(zip(map(widened, logits), ids, strict=True)):
        weights, doubt = _kept_weights(case, row, 8 if log_probs is None else 1)
        total = weights.sum()
        spans = [(weights[:token].sum(), weights[: token + 1].sum())] if weights[token] else []
        if log_probs is None:
            spans.append((weights[row > row[token]].sum(), weights[row >= row[token]].sum()))
        if not any(start - doubt <= uniform[number] * total <= end + doubt for start, end in spans):
            return False
        if log_probs is not None:
            expected = np.log(weights[token] / total)
            error = doubt / total + _LOG_PROB_ERROR * max(1, -expected)
            if not abs(log_probs[number] - expected) <= error:
                return False
    return True


def _have_their_chances(case: Case, logits: Array, draws: llama.Draws) -> bool:
    """It adds up a whole row in float32."""
    for row, token, chance in zip(map(widened, logits), *draws, strict=True):
        weights, doubt = _kept_weights(case, row, 100)
        tied = weights[row == row[token]].max()
        if not abs(chance * weights.sum() - tied) <= tied * doubt / weights.sum() * 2:
            return False
    return True


def _sample(case: Case, machine: Machine, x: Buffer) -> Job:
    uniform = machine.hold(np.random.default_rng(0).random(len(x.array), np.float32))
    call = token_calls.strida_sample(case, x.subject, uniform.subject)

    def peers() -> Peers:
        if torch := machine.torch:
            method = "topk" if case.k else "sort" if case.top_p < 1 else "cumsum"
            draw = functools.partial(token_calls.torch_sample, torch, case)
            yield f"torch {method}", lambda: draw(x.tensor, uniform.tensor)
        yield "numpy by rows", lambda: token_calls.numpy_sample(case, x.array, uniform.array)
        if llama.library():
            yield "llama.cpp chain", llama.sampler(case, x.array, TEMPERATURE)

    def is_right(result: Any, _slack: float) -> bool:
        if isinstance(result, llama.Draws):
            return _have_their_chances(case, x.array, result)
        parts = result if isinstance(result, tuple) else [result]
        return are_draws(case, x.array, uniform.array, *map(machine.to_numpy, parts))

    return Job(call, peers(), is_right, "read", x.array.nbytes)


def _log_probs(case: Case, machine: Machine, x: Buffer) -> Job:
    ids = machine.hold(np.random.default_rng(0).integers(case.shape[1], size=case.shape[0]))
    rows = zip(map(_scaled, map(widened, x.array)), ids.array, strict=True)
    expected = np.array([row[token] - np.log(np.exp(row).sum()) for row, token in rows])

    def peers() -> Peers:
        if torch := machine.torch:
            given = torch, x.tensor, ids.tensor
            yield "torch cross_entropy", lambda: token_calls.torch_log_probs(*given)
            # One row for each thread keeps the temporaries in the caches.
            by_blocks = functools.partial(token_calls.torch_log_probs_in_blocks, *given)
            yield "torch cross_entropy by rows", lambda: by_blocks(machine.threads)
        yield "numpy by rows", lambda: token_calls.numpy_log_probs(x.array, ids.array)

    def is_right(result: Any, slack: float) -> bool:
        tolerance = _LOG_PROB_ERROR * slack * np.maximum(1, -expected)
        return agrees(machine.to_numpy(result), expected, tolerance)

    call = functools.partial(strida.log_probs, x.subject, ids.subject, temperature=TEMPERATURE)
    return Job(call, peers(), is_right, "read", x.array.nbytes)


def _topk_update(case: Case, machine: Machine, x: Buffer) -> Job:
    rows = widened(x.array)
    best = np.sort(np.partition(rows, -case.k)[:, -case.k :])[:, ::-1]

    def peers() -> Peers:
        if torch := machine.torch:
            yield "torch topk", lambda: token_calls.torch_running_topk(torch, case, x.tensor)
        yield "numpy argpartition", lambda: token_calls.numpy_running_topk(case, x.array)

    def is_right(result: Any, _slack: float) -> bool:
        values, ids = map(machine.to_numpy, result)
        if not (agrees(values, best) and agrees(np.take_along_axis(rows, ids, 1), best)):
            return False
        return not isinstance(result, strida.TopK) or are_first_indices(rows, values, ids)

    running = (machine.hold(np.zeros(best.shape, t)).subject for t in (x.array.dtype, np.int64))
    call = token_calls.strida_running_topk(case, x.subject, *running)
    return Job(call, peers(), is_right, "read", x.array.nbytes)


def prepare(case: Case, machine: Machine) -> Job:
    makers = {"sample": _sample, "log_probs": _log_probs, "topk_update": _topk_update}
    return makers[case.op](case, machine, _logits(case, machine))
