"""usage: bench_worker [DEVICE CASE...]

Measures those cases of the benchmark's gpu suite, and prints a Report on each as JSON. Without
arguments, it lists the cases.
"""

import dataclasses
import json
import sys

from gpu_checks.journal import FAILED, PASSED
from strida.bench._gpu.cases import GPU_CASES, GpuCase
from strida.bench._machine import Machine


def measure(device: str, *cases: str) -> None:
    from strida.bench._gpu.suite import Bench  # imports PyTorch, which a listing can spare

    bench = Bench(Machine(device))
    for case in cases:
        print(json.dumps([case]))
        result = bench.measure(GpuCase.parse(case))
        print(json.dumps([case, FAILED if result.failed else PASSED, dataclasses.asdict(result)]))
        if result.failed:
            sys.exit(1)


if __name__ == "__main__":
    measure(*sys.argv[1:]) if sys.argv[1:] else print(*GPU_CASES, sep="\n")
