"""The memory limit: the time of a plain pass over as many bytes as a job has."""

import ctypes
import functools
import os
import platform
import shlex
import subprocess
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np

from strida.bench._job import Job
from strida.bench._machine import Machine
from strida.bench._timing import Timer, timer

_VARIANTS = {
    "read": ("read_one_stream", "read_four_streams"),
    "update": ("update_one_stream", "update_two_streams"),
    "copy": ("copy_by_loop", "copy_by_memcpy"),
}
_GRAIN_BYTES = 256  # four streams of whole cache lines


@functools.cache
def _passes() -> ctypes.CDLL:
    """With the widest vectors that the processor has, whatever STRIDA_CPU_ISA says."""
    flags = ["-O3", "-march=native", "-shared", "-fPIC"]
    flags += ["-mprefer-vector-width=512"] * (platform.machine() == "x86_64")
    source = Path(__file__).with_name("_passes.c")
    with tempfile.TemporaryDirectory() as folder:
        command = [*shlex.split(os.environ.get("CC", "cc")), *flags, "-o", f"{folder}/passes.so"]
        try:
            subprocess.run([*command, source], check=True)
        except (OSError, subprocess.CalledProcessError) as error:
            raise ValueError(f"the memory limit needs a C compiler: {error}") from error
        return ctypes.CDLL(command[-1])


def limit_timers(machine: Machine, job: Job) -> list[Timer]:
    """Each thread times its own part, so the limit holds no cost of waking them."""
    if not machine.on_cpu:  # A copy moves each byte twice, and a read once.
        size = job.size // 2 if job.traffic == "read" else job.size
        source, target = machine.torch.ones(2, size // 4, device=machine.device)
        return [timer(machine, lambda: target.copy_(source))]
    buffers = [machine.filled_bytes(job.size) for _ in range(2 if job.traffic == "copy" else 1)]
    part = job.size // machine.threads // _GRAIN_BYTES * _GRAIN_BYTES
    passes = _passes()

    def burst(variant: str, count: int) -> list[float]:
        seconds = np.zeros((machine.threads, count))

        def work(thread: int) -> None:
            ends = (buffers[end][thread * part :].ctypes for end in (0, -1))
            words, repeats = ctypes.c_size_t(part // 8), ctypes.c_size_t(count)
            passes.time_pass(passes[variant], *ends, words, seconds[thread].ctypes, repeats)

        with ThreadPoolExecutor(machine.threads) as pool:
            list(pool.map(work, range(machine.threads)))
        return list(map(float, seconds.max(0)))

    return [functools.partial(burst, variant) for variant in _VARIANTS[job.traffic]]
