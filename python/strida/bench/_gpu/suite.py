"""The gpu suite: checks each case against the CPU's bits, and times it beside PyTorch."""

import dataclasses
import functools
import statistics
from collections.abc import Callable
from typing import Any

import torch

from strida.bench._cases import FAMILIES, choose
from strida.bench._gpu.cases import GPU_CASES, GpuCase
from strida.bench._gpu.clock import Times, time_on_cpu, time_on_device
from strida.bench._gpu.jobs import has_the_cpus_bits, make_inputs, make_job
from strida.bench._job import Call
from strida.bench._machine import Machine
from strida.bench._report import duration, print_table, progress

Clock = Callable[[Call], Times]

# Far more than a GPU's caches hold.
_RATE_BYTES = 1 << 30
_DRY_RUN_RATE_BYTES = 1 << 16

_LEGEND = """
device, host: the time of one call on the GPU, and what queuing it costs the host
of limit: the time that the least bytes take at the read or copy rate, over strida's device time;
  a case that fits in the GPU's cache can exceed 100%
ratio: PyTorch's best device time over strida's, among its forms that add in a fixed order
<: the device waited for the host, so this is only an upper bound"""


@dataclasses.dataclass
class Result:
    case: str
    family: str
    has_the_cpus_bits: bool
    limit: float
    strida: Times
    peers: dict[str, Times]

    def best_peer(self, *, atomic: bool) -> Times | None:
        times = (each for name, each in self.peers.items() if ("atomic" in name) == atomic)
        return min(times, key=lambda each: each.device, default=None)

    @property
    def ratio(self) -> float | None:
        peer = self.best_peer(atomic=False)
        return peer.device / self.strida.device if peer else None


def _rates(machine: Machine, clock: Clock) -> dict[str, float]:
    """In bytes a second. A copy counts both directions."""
    size = _DRY_RUN_RATE_BYTES if machine.on_cpu else _RATE_BYTES
    source, target = torch.ones(2, size // 4, device=machine.device)
    read, copy = clock(source.sum), clock(lambda: target.copy_(source))
    return {"read": size / read.device, "copy": 2 * size / copy.device}


def _measure(
    case: GpuCase, machine: Machine, clock: Clock, rates: dict[str, float], with_peers: bool
) -> Result:
    inputs = make_inputs(case, machine.device)
    is_right = has_the_cpus_bits(case, inputs)
    job = make_job(case, inputs)
    limit = job.size / rates["read" if job.only_reads else "copy"]
    ours = clock(job.strida)
    peers = {name: clock(call) for name, call in job.peers.items() if with_peers}
    return Result(str(case), case.family, is_right, limit, ours, peers)


def _cells(times: Times | None) -> list[str]:
    if times is None:
        return ["-", "-"]
    return ["<" * times.starved + duration(times.device), duration(times.host)]


def _print(results: list[Result]) -> None:
    header = ["case", "bits", "device", "host", "of limit", "torch", "its host", "atomic", "ratio"]
    rows = [
        [
            result.case,
            "same" if result.has_the_cpus_bits else "WRONG",
            *_cells(result.strida),
            f"{result.limit / result.strida.device:.0%}",
            *_cells(result.best_peer(atomic=False)),
            _cells(result.best_peer(atomic=True))[0],
            f"{result.ratio:.2f}" if result.ratio else "-",
        ]
        for result in results
    ]
    print_table(header, rows)
    rows = []
    for family in FAMILIES:
        if ratios := [r.ratio for r in results if r.family == family and r.ratio]:
            slower = f"{sum(ratio < 1 for ratio in ratios)} of {len(ratios)}"
            mean = statistics.geometric_mean(ratios)
            rows.append([family, f"{mean:.2f}", f"{min(ratios):.2f}", slower])
    if rows:
        print_table(["family", "ratio, geometric mean", "ratio, worst", "slower"], rows)
    print(_LEGEND)


def run(words: list[str], machine: Machine, *, with_peers: bool) -> dict[str, Any]:
    """A wrong result does not stop the run, as time on a GPU is short. "wrong" lists them."""
    cases = choose(words, GPU_CASES)
    clock: Clock = functools.partial(time_on_device, torch.cuda)
    if machine.on_cpu:
        print("A dry run, with small cases on the CPU. For real figures, add --device cuda.")
        cases, clock = [case.for_dry_run() for case in cases], time_on_cpu
    rates = _rates(machine, clock)
    print(f"read rate {rates['read'] / 1e9:.0f} GB/s, copy rate {rates['copy'] / 1e9:.0f} GB/s")
    results = [_measure(case, machine, clock, rates, with_peers) for case in progress(cases)]
    _print(results)
    return {
        "dry_run": machine.on_cpu,
        "rates": rates,
        "cases": [dataclasses.asdict(result) | {"ratio": result.ratio} for result in results],
        "wrong": [result.case for result in results if not result.has_the_cpus_bits],
    }
