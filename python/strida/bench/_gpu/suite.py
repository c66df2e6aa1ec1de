"""The gpu suite: checks each case against the CPU's bits, and times it beside PyTorch."""

import dataclasses
import functools
import traceback
from collections.abc import Callable
from typing import Any

import torch

from strida.bench._cases import choose
from strida.bench._gpu.cases import GPU_CASES, GpuCase
from strida.bench._gpu.clock import Times, time_on_cpu, time_on_device
from strida.bench._gpu.inputs import make_inputs
from strida.bench._gpu.jobs import has_the_cpus_bits, make_job
from strida.bench._gpu.results import Result, print_results
from strida.bench._job import Call
from strida.bench._machine import Machine
from strida.bench._report import progress

# Far more than a GPU's caches hold.
_RATE_BYTES = 1 << 30
_DRY_RUN_RATE_BYTES = 1 << 16


class Bench:
    """On the CPU it makes a dry run, with small cases."""

    def __init__(self, machine: Machine) -> None:
        self.machine = machine
        self.clock: Callable[[Call], Times] = (
            time_on_cpu if machine.on_cpu else functools.partial(time_on_device, torch.cuda)
        )
        size = _DRY_RUN_RATE_BYTES if machine.on_cpu else _RATE_BYTES
        source, target = torch.ones(2, size // 4, device=machine.device)
        read, copy = self.clock(source.sum), self.clock(lambda: target.copy_(source))
        # In bytes a second. A copy counts both directions.
        self.rates = {"read": size / read.device, "copy": 2 * size / copy.device}

    def measure(self, case: GpuCase, *, with_peers: bool = True) -> Result:
        """Time on a GPU is short, so an exception is only noted, after what was measured."""
        case = case.for_dry_run() if self.machine.on_cpu else case
        result = Result(str(case), case.family, self.rates)
        try:
            inputs = make_inputs(case, self.machine.device)
            result.has_the_cpus_bits = has_the_cpus_bits(case, inputs)
            job = make_job(case, inputs)
            result.limit = job.size / self.rates["read" if job.only_reads else "copy"]
            result.strida = self.clock(job.strida)
            for name, call in job.peers.items() if with_peers else ():
                result.peers[name] = self.clock(call)
        except Exception as error:
            traceback.print_exc()
            result.error = f"{type(error).__name__}: {error}".splitlines()[0]
        return result


def run(words: list[str], machine: Machine, *, with_peers: bool) -> dict[str, Any]:
    cases, bench = choose(words, GPU_CASES), Bench(machine)
    if machine.on_cpu:
        print("A dry run, with small cases on the CPU. For real figures, add --device cuda.")
    results = [bench.measure(case, with_peers=with_peers) for case in progress(cases)]
    print_results(results)
    return {
        "dry_run": machine.on_cpu,
        "cases": [dataclasses.asdict(result) | {"ratio": result.ratio} for result in results],
        "wrong": [result.case for result in results if result.failed],
    }
