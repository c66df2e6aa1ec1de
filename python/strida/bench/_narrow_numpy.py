"""NumPy with its AVX-512 paths off, which partitions faster on some processors.

NumPy chooses its paths when it is imported, so this one lives in a process of its own.
"""

import functools
import json
import os
import subprocess
import sys
from typing import Any

from strida._packages import loaded
from strida.bench._cases import Case
from strida.bench._families import selection
from strida.bench._job import Call
from strida.bench._machine import Machine
from strida.bench._timing import Timer, host_timer


def _wide_features() -> list[str]:
    core = loaded("numpy._core._multiarray_umath")
    return [
        feature
        for feature in getattr(core, "__cpu_dispatch__", [])
        if feature.startswith(("AVX512", "X86_V4")) and vars(core)["__cpu_features__"][feature]
    ]


@functools.cache
def _server() -> subprocess.Popen[str]:
    """It ends when its input closes, as this process exits."""
    return subprocess.Popen(
        [sys.executable, "-m", __name__],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
        env={**os.environ, "NPY_DISABLE_CPU_FEATURES": " ".join(_wide_features())},
    )


def _ask(*request: Any) -> Any:
    server = _server()
    assert server.stdout is not None
    print(json.dumps(request), file=server.stdin, flush=True)
    return json.loads(server.stdout.readline())


def timers(case: Case) -> dict[str, Timer]:
    """Valid until the next call."""
    if case.family != "selection" or not _wide_features():
        return {}
    names = _ask("prepare", str(case))
    return {f"{name}, no AVX-512": functools.partial(_ask, name) for name in names}


def _serve() -> None:
    machine = Machine(numpy_only=True)
    calls: dict[str, Call] = {}
    for line in sys.stdin:
        name, argument = json.loads(line)
        if name == "prepare":
            job = selection.prepare(Case.parse(argument), machine)
            calls = {name: call for name, call in job.peers if job.is_right(call(), 1)}
            print(json.dumps(list(calls)), flush=True)
        else:
            print(json.dumps(host_timer(calls[name])(argument)), flush=True)


if __name__ == "__main__":
    _serve()
