"""Clocks, and the alternation of contenders."""

import statistics
import time
from collections.abc import Callable

from strida.bench._gpu.clock import time_on_device
from strida.bench._job import Call
from strida.bench._machine import Machine

# Runs a contender so many times in a row, and gives each run's seconds.
Timer = Callable[[int], list[float]]

ROUNDS = 5
BURST_SECONDS = 0.02
MAX_BURST_CALLS = 500
# Workers spin after a call: OpenMP's for about 10 ms, and ONNX Runtime's for about 60.
SETTLE_SECONDS = 0.015
MAX_SETTLE_PAUSES = 30
# A call this long needs no warming up, and fewer rounds.
SLOW_SECONDS = 0.08
SLOW_ROUNDS = 3


def host_timer(call: Call) -> Timer:
    def burst(count: int) -> list[float]:
        seconds = []
        for _ in range(count):
            start = time.perf_counter()
            call()
            seconds.append(time.perf_counter() - start)
        return seconds

    return burst


def timer(machine: Machine, call: Call) -> Timer:
    if machine.on_cpu:
        return host_timer(call)
    return lambda count: [time_on_device(machine.torch.cuda, call).device] * count


def _settle() -> None:
    """Waits until no thread of the process is spinning."""
    for _ in range(MAX_SETTLE_PAUSES):
        before = time.process_time()
        time.sleep(SETTLE_SECONDS)
        if time.process_time() - before <= SETTLE_SECONDS / 10:
            return


def estimate(contender: Timer) -> float:
    _settle()
    first = contender(1)[0]
    return first if first > SLOW_SECONDS else min(contender(3))


def race(
    contenders: dict[str, Timer], estimates: dict[str, float] | None = None
) -> dict[str, float]:
    """The median seconds of each contender. They take turns, in bursts of calls."""
    known = estimates or {}
    estimates = {name: known.get(name) or estimate(each) for name, each in contenders.items()}
    samples: dict[str, list[float]] = {name: [] for name in contenders}
    for turn in range(ROUNDS):
        for name, contender in contenders.items():
            is_slow = estimates[name] > SLOW_SECONDS
            if is_slow and turn >= SLOW_ROUNDS:
                continue
            _settle()
            count = min(int(BURST_SECONDS / estimates[name]) + 2, MAX_BURST_CALLS)
            warming = count // 4 + 1
            samples[name] += contender(1) if is_slow else contender(warming + count)[warming:]
    return {name: statistics.median(seconds) for name, seconds in samples.items()}
