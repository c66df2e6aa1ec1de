"""Whole steps of serving and of training, beside PyTorch's. Each is checked before it is timed."""

import functools
import math
import re
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import strida
from strida.bench._cases import named
from strida.bench._job import Call
from strida.bench._machine import Machine
from strida.bench._measure import WrongResultError
from strida.bench._report import duration, print_table, progress
from strida.bench._studies import Rows
from strida.bench._timing import race, timer

VOCABULARY = 151_936
FEATURES = 896
_REQUESTS, _HISTORY, _PROMPT, _BIASES, _BEST = 32, 1000, 600, 20, 5
# Temperature, top_k, top_p and min_p. The requests take them in turn.
_CUTS = [(0.0, 0, 1.0, 0.0), (0.8, 50, 0.9, 0.0), (1.0, 0, 0.95, 0.0), (0.7, 0, 1.0, 0.05)]
_PENALTIES: dict[str, Any] = {"repetition": 1.1, "frequency": 0.2, "presence": 0.3}

# A step's contenders, of which "strida" and "torch" are two, and what else is noted of it.
Step = tuple[dict[str, Call], Callable[[dict[str, float]], str]]


def _require(is_right: Any, what: str) -> None:
    if not is_right:
        raise WrongResultError(f"strida and PyTorch disagree on {what}")


def _logits(machine: Machine, rows: int, dtype: Any) -> Any:
    values = machine.torch.from_numpy(machine.normals((rows, VOCABULARY)))
    return (3 * values).to(machine.device, dtype)


def _ids(machine: Machine, *shape: int) -> Any:
    """Low ids are the likeliest, as in a text."""
    torch = machine.torch
    shares = torch.rand(shape, generator=torch.Generator().manual_seed(shape[-1]))
    return (VOCABULARY**shares - 1).long().to(machine.device)


def _dense_penalties(torch: Any, logits: Any, history: Any) -> Any:
    """In place. Only the counts need a table, since repeated ids write the same value."""
    answer = history[:, _PROMPT:]
    counts = torch.zeros_like(logits).scatter_add_(1, answer, logits.new_ones(answer.shape))
    seen = logits.gather(1, history)
    penalty = _PENALTIES["repetition"]
    logits.scatter_(1, history, torch.where(seen > 0, seen / penalty, seen * penalty))
    logits.sub_(counts, alpha=_PENALTIES["frequency"])
    return logits.sub_(counts.clamp_(max=1), alpha=_PENALTIES["presence"])


def _sorted_weights(torch: Any, logits: Any, cuts: dict[str, Any]) -> tuple[Any, Any]:
    """The kept tokens' weights, best first, and their ids."""
    heat, top_k, top_p, min_p = (setting[:, None] for setting in cuts.values())
    scores, order = logits.sort(descending=True, stable=True)
    count = torch.where(heat == 0, 1, torch.where(top_k > 0, top_k, VOCABULARY))
    scores = scores.float().masked_fill_(torch.arange(VOCABULARY).to(order) >= count, -math.inf)
    weights = scores.div_(heat.where(heat > 0, 1)).softmax(-1)
    is_dropped = (weights.cumsum(-1) - weights >= top_p) | (weights < min_p * weights[:, :1])
    return weights.masked_fill_(is_dropped, 0), order


def _cuts(machine: Machine) -> dict[str, Any]:
    columns = zip(*(_CUTS * _REQUESTS)[:_REQUESTS], strict=True)
    tensors = (machine.torch.tensor(column, device=machine.device) for column in columns)
    return dict(zip(("temperature", "top_k", "top_p", "min_p"), tensors, strict=True))


def _unpacked(torch: Any, bitmask: Any) -> Any:
    bits = 1 << torch.arange(8, dtype=torch.uint8, device=bitmask.device)
    return (bitmask.view(torch.uint8)[..., None] & bits).flatten(1)[:, :VOCABULARY] != 0


def _mixed_requests(machine: Machine) -> Step:
    torch, cuts = machine.torch, _cuts(machine)
    logits, history = (
        _logits(machine, _REQUESTS, torch.bfloat16),
        _ids(machine, _REQUESTS, _HISTORY),
    )
    bias = _ids(machine, _REQUESTS, _BIASES), logits[:, :_BIASES].float()
    seeds, edited = torch.arange(_REQUESTS, device=machine.device), logits.float()
    bitmask = torch.full((_REQUESTS, -(-VOCABULARY // 32)), -1, dtype=torch.int32).to(logits.device)
    bitmask[::3] = 0x0F0F1234
    inside = [0.0]

    def timed(function: Any, *arguments: Any, **options: Any) -> Any:
        start = time.perf_counter()
        result = function(*arguments, **options)
        inside[0] += time.perf_counter() - start
        return result

    def ours() -> Any:
        edits = {"prompt_length": _PROMPT, "bias": bias, **_PENALTIES}
        timed(strida.penalize, logits, history, **edits, out=edited)
        ids, _ = timed(strida.sample, edited, **cuts, seed=seeds, bitmask=bitmask)
        scores, best = timed(strida.token_scores, logits, ids), timed(strida.topk, logits, _BEST)
        return ids, scores.log_probs, scores.rank, best.values - scores.logsumexp[:, None]

    def their_weights() -> tuple[Any, Any]:
        scores = _dense_penalties(torch, logits.float().scatter_add_(1, *bias), history)
        scores.masked_fill_(~_unpacked(torch, bitmask), -math.inf)
        return _sorted_weights(torch, scores, cuts)

    def their_scores(ids: Any) -> Any:
        table = logits.log_softmax(-1, dtype=torch.float32)
        picked = table.gather(1, ids)
        return picked[:, 0], (table >= picked).sum(-1), table.topk(_BEST).values

    def theirs() -> Any:
        weights, order = their_weights()
        running = weights.cumsum_(-1)
        point = torch.rand_like(running[:, -1:]) * running[:, -1:]
        return their_scores(order.gather(1, torch.searchsorted(running, point)))

    (ids, *scores), (weights, order) = ours(), their_weights()
    _require((weights[order == ids[:, None]] > 0).all(), "the tokens that may be drawn")
    for own, other in zip(scores, their_scores(ids[:, None]), strict=True):
        _require(own.allclose(other, 0, 1e-4), "the scores of the drawn tokens")

    def note(_: dict[str, float]) -> str:
        inside[0], start = 0.0, time.perf_counter()
        for _turn in range(10):
            ours()
        return f"{1 - inside[0] / (time.perf_counter() - start):.1%} of it outside strida"

    return {"strida": ours, "torch": theirs}, note


def _penalties(machine: Machine) -> Step:
    torch, history = machine.torch, _ids(machine, _REQUESTS, _HISTORY)
    own, other = (_logits(machine, _REQUESTS, torch.float32) for _ in range(2))
    # After the prompt the ids are spread over the row, where they are slower to reach.
    history[:, _PROMPT:] = history[:, _PROMPT:] * 7919 % VOCABULARY
    edits: dict[str, Any] = {"prompt_length": _PROMPT, **_PENALTIES, "out": own}
    calls: dict[str, Call] = {
        "strida": functools.partial(strida.penalize, own, history, **edits),
        "torch": functools.partial(_dense_penalties, torch, other, history),
    }
    _require(calls["strida"]().allclose(calls["torch"](), 1e-6, 1e-6), "the penalties")
    return calls, lambda _: ""


def _kept_tokens(machine: Machine) -> Step:
    torch, cuts = machine.torch, _cuts(machine)
    logits = _logits(machine, _REQUESTS, torch.bfloat16)

    def theirs() -> Any:
        weights, order = _sorted_weights(torch, logits, cuts)
        return torch.empty_like(order, dtype=torch.bool).scatter_(1, order, weights > 0)

    calls: dict[str, Call] = {
        "strida": lambda: strida.kept_tokens(logits, **cuts),
        "torch": theirs,
        "sample": lambda: strida.sample(logits, **cuts, seed=0),
    }
    differing = _unpacked(torch, calls["strida"]()) != theirs()
    _require((logits.float().softmax(-1) * differing).sum(-1).max() < 1e-4, "the kept tokens")
    return calls, lambda times: f"{times['strida'] / times['sample']:.2f} times sample"


def _torch_scores(logits: Any, ids: Any, *, has_entropy: bool = True) -> Any:
    table = logits.float().log_softmax(-1)
    picked = table.gather(1, ids[:, None])[:, 0]
    return (picked, -(table.exp() * table).sum(-1)) if has_entropy else (picked,)


def _trainer(torch: Any, leaf: Any, scores: Callable[[], Any]) -> Call:
    """Gives the gradient of a loss that has the log-probabilities, and any entropy as a bonus."""

    def step() -> Any:
        picked, *others = scores()
        loss = -picked.sum() - (0.5 * others[0].sum() if others else 0)
        return torch.autograd.grad(loss, leaf)[0]

    return step


def _are_close(own: Any, other: Any) -> Any:
    return (own - other).float().norm() <= 0.01 * other.float().norm()


def _token_scores(machine: Machine) -> Step:
    torch, ids = machine.torch, _ids(machine, 256)
    logits = _logits(machine, len(ids), torch.bfloat16).requires_grad_()
    calls = {
        "strida": _trainer(torch, logits, lambda: strida.token_scores(logits, ids)),
        "torch": _trainer(torch, logits, lambda: _torch_scores(logits, ids)),
        "log_probs": _trainer(torch, logits, lambda: [strida.log_probs(logits, ids)]),
    }
    _require(_are_close(calls["strida"](), calls["torch"]()), "the gradient of the scores")
    return calls, lambda times: f"{times['strida'] / times['log_probs']:.2f} times log_probs"


def _peak_mebibytes(machine: Machine, call: Call) -> float:
    """Beyond what is in use before the call."""
    if not machine.on_cpu:
        cuda = machine.torch.cuda
        cuda.reset_peak_memory_stats()
        before = cuda.memory_allocated()
        call()
        return float(cuda.max_memory_allocated() - before) / 2**20

    def peak() -> int:
        return int(re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0])

    Path("/proc/self/clear_refs").write_text("5")  # which starts the peak afresh
    before = peak()
    call()
    return (peak() - before) / 2**10


def _head_scores(machine: Machine) -> Step:
    torch, ids = machine.torch, _ids(machine, 512)
    values = torch.from_numpy(machine.normals((VOCABULARY // 64 + len(ids), FEATURES)))
    values = values.to(machine.device, torch.bfloat16)
    hidden = values[: len(ids)].clone().requires_grad_()
    weight = (values[len(ids) :] / 10).repeat(65, 1)[:VOCABULARY]

    def theirs(rows: int | None = None, *, has_entropy: bool = False) -> Call:
        part = functools.partial(_torch_scores, ids=ids[:rows], has_entropy=has_entropy)
        return _trainer(torch, hidden, lambda: part(hidden[:rows] @ weight.T))

    def ours(rows: int | None = None) -> Call:
        head_scores = strida.torch.head_scores
        return _trainer(torch, hidden, lambda: head_scores(hidden[:rows], weight, ids[:rows]))

    _require(_are_close(ours(16)(), theirs(16, has_entropy=True)()), "the gradient of the head")
    calls = {"strida": ours(), "torch": theirs()}
    own, other = (_peak_mebibytes(machine, call) for call in calls.values())
    return calls, lambda _: f"{own:.0f} MiB; PyTorch takes {other:.0f}, and has no entropy"


_STEPS = {
    f"{_REQUESTS} mixed requests": _mixed_requests,
    f"penalize in place, {_REQUESTS} rows of float32": _penalties,
    f"kept_tokens, {_REQUESTS} rows": _kept_tokens,
    "token_scores, 256 rows, forward and backward": _token_scores,
    "head_scores, 512 rows, forward and backward": _head_scores,
}


def requests(words: list[str], machine: Machine) -> Rows:
    if not machine.torch:
        raise ValueError("the suite 'requests' needs PyTorch")
    rows: Rows = []
    for name in progress(named(words, _STEPS)):
        calls, note = _STEPS[name](machine)
        times = race({who: timer(machine, call) for who, call in calls.items()})
        ratio = times["torch"] / times["strida"]
        rows.append({"case": name, **times, "ratio": ratio, "note": note(times)})
    print_table(
        [f"rows of {VOCABULARY:,} logits", "strida", "torch", "torch / strida", "note"],
        [
            [r["case"], duration(r["strida"]), duration(r["torch"]), f"{r['ratio']:.2f}", r["note"]]
            for r in rows
        ],
    )
    return rows
