"""Steps of real work beside PyTorch's, on the logits and the gradients of distilgpt2."""

import functools
import time
from collections.abc import Callable
from typing import Any

import strida
from strida.bench import _model
from strida.bench._cases import Case, choose, parse_lines
from strida.bench._families.token_calls import strida_sample, torch_sample
from strida.bench._families.tokens import are_draws
from strida.bench._machine import Machine
from strida.bench._measure import WrongResultError
from strida.bench._report import duration, print_table, progress
from strida.bench._studies import Rows, compare
from strida.bench._timing import Timer, race, timer

# The number of rows, the type and k.
_SELECTIONS = [
    (1, "float32", 50),
    (32, "float32", 50),
    (32, "bfloat16", 50),
    (32, "float32", 1000),
]
_LOSS_SCALE = 1024.0
_DECODE_STEPS = parse_lines("""
    sample 1x50257 k=50 top_p=0.9
    sample 1x50257 top_p=0.9
    sample 32x50257 k=50 top_p=0.9
    sample 32x50257 top_p=0.9
""")
_CONTEXT_TOKENS = 16


def _refuse_cases(suite: str, words: list[str]) -> None:
    if words:
        raise ValueError(f"the suite {suite!r} takes no cases")


def logits(words: list[str], machine: Machine) -> Rows:
    """The selection step of top-k sampling."""
    _refuse_cases("logits", words)
    scores, torch = _model.text_logits(machine), machine.torch
    pairs = []
    for rows, dtype, k in progress(_SELECTIONS):
        x = scores[-rows:].to(getattr(torch, dtype), copy=True)
        name = f"topk {rows}x{x.shape[1]} k={k} dtype={dtype}"
        expected = x.sort(descending=True, stable=True).indices[:, :k]
        if not torch.equal(strida.topk(x, k).indices, expected):
            raise WrongResultError(f"strida gave a wrong result for {name}")
        calls = {"torch": torch.topk, "strida": strida.topk}
        timers = {n: timer(machine, functools.partial(call, x, k)) for n, call in calls.items()}
        pairs.append((name, race(timers)))
    return compare("logits of distilgpt2", pairs)


def _decode_step(case: Case, machine: Machine, model: Any, text: Any) -> dict[str, float]:
    from transformers import DynamicCache

    torch, rows, cache = machine.torch, case.shape[0], DynamicCache()
    windows = text[0].unfold(0, _CONTEXT_TOKENS + 1, 1)
    windows = windows[torch.arange(rows) % len(windows)]
    model(windows[:, :-1], cache, logits_to_keep=1)
    uniform = torch.rand(rows, generator=torch.Generator().manual_seed(0)).to(machine.device)

    def forward() -> Any:
        scores = model(windows[:, -1:], cache).logits[:, -1, : case.shape[1]]
        cache.crop(-1)
        return scores

    def ours(scores: Any) -> Any:
        return strida_sample(case, scores, uniform)()

    def theirs(scores: Any) -> Any:
        return torch_sample(torch, case, scores, uniform)

    scores = forward()
    for name, draws in {"strida": ours(scores), "torch": [theirs(scores)]}.items():
        arrays: list[Any] = [machine.to_numpy(t) for t in (scores, uniform, *draws)]
        if not are_draws(case, *arrays):
            raise WrongResultError(f"{name} gave a wrong result for {case}")
    calls = {
        "forward": forward,
        "torch's choice": lambda: theirs(scores),
        "strida's choice": lambda: ours(scores),
        "step with torch": lambda: theirs(forward()),
        "step with strida": lambda: ours(forward()),
    }
    return race({name: timer(machine, call) for name, call in calls.items()})


def decode(words: list[str], machine: Machine) -> Rows:
    """The forward pass for one token, and the choice of the next: apart and together."""
    cases = choose(words, _DECODE_STEPS)
    if any(case.op != "sample" for case in cases):
        raise ValueError("the suite 'decode' takes only cases of sample")
    model, text = _model.load(machine)
    with machine.torch.no_grad():
        steps = {str(case): _decode_step(case, machine, model, text) for case in progress(cases)}
    print_table(
        ["decode step of distilgpt2", *steps[str(cases[0])], "torch / strida"],
        [
            [
                name,
                *map(duration, t.values()),
                f"{t['step with torch'] / t['step with strida']:.2f}",
            ]
            for name, t in steps.items()
        ],
    )
    return [{"case": name, **times} for name, times in steps.items()]


class _Gradients:
    """The gradients of a scaled loss, which each run of a step consumes."""

    def __init__(self, machine: Machine, model: Any, tokens: Any) -> None:
        self.machine = machine
        (model(tokens, labels=tokens).loss * _LOSS_SCALE).backward()
        self.parameters = list(model.parameters())
        self.optimizer = machine.torch.optim.SGD(self.parameters)
        self._scaled = [parameter.grad.clone() for parameter in self.parameters]

    def _wait(self) -> None:
        if not self.machine.on_cpu:
            self.machine.torch.cuda.synchronize()

    def run(self, scaler_type: Any, clip: Callable[..., Any], max_norm: float) -> float:
        """Unscales and clips a fresh copy, and gives the seconds that this took."""
        for parameter, scaled in zip(self.parameters, self._scaled, strict=True):
            parameter.grad.copy_(scaled)
        scaler = scaler_type(self.machine.device, init_scale=_LOSS_SCALE)
        scaler.scale(self._scaled[0].new_ones(()))  # which creates its state
        self._wait()
        start = time.perf_counter()
        scaler.unscale_(self.optimizer)
        clip(self.parameters, max_norm)
        self._wait()
        return time.perf_counter() - start

    def timer(self, *step: Any) -> Timer:
        return lambda count: [self.run(*step) for _ in range(count)]

    def norm(self) -> float:
        """Of the unscaled gradients, in float64."""
        squares = sum(scaled.double().square_().sum() for scaled in self._scaled)
        return float(squares**0.5 / _LOSS_SCALE)

    def are_scaled_by(self, factor: float) -> bool:
        return all(
            parameter.grad.allclose(scaled * factor, rtol=1e-5, atol=1e-30)
            for parameter, scaled in zip(self.parameters, self._scaled, strict=True)
        )


def gradients(words: list[str], machine: Machine) -> Rows:
    """The unscale-and-clip step of mixed-precision training."""
    _refuse_cases("grads", words)
    grads = _Gradients(machine, *_model.load(machine))
    torch, norm = machine.torch, grads.norm()
    steps = {
        "torch": (torch.amp.GradScaler, torch.nn.utils.clip_grad_norm_),
        "strida": (strida.torch.GradScaler, strida.torch.clip_grad_norm_),
    }
    millions = sum(parameter.numel() for parameter in grads.parameters) / 1e6
    pairs = []
    for verdict, limit in progress([("clipped", 0.5), ("within the limit", 2.0)]):
        name = f"{len(grads.parameters)} tensors, {millions:.0f} million elements, {verdict}"
        grads.run(*steps["strida"], limit * norm)
        if not grads.are_scaled_by(min(limit, 1) / _LOSS_SCALE):
            raise WrongResultError(f"strida gave a wrong result for {name}")
        timers = {n: grads.timer(*step, limit * norm) for n, step in steps.items()}
        pairs.append((name, race(timers)))
    return compare("unscale and clip distilgpt2's gradients", pairs)
