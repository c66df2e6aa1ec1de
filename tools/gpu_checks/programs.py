"""The programs that hold checks: how each lists them, runs some, and reports on them."""

import json
import re
import sys
from pathlib import Path
from typing import Any, NamedTuple

from gpu_checks.journal import FAILED, PASSED, SKIPPED, STOPPED


class Report(NamedTuple):
    check: str | None  # None is the one that is running
    # A check that has begun counts as stopped, until more is heard of it.
    verdict: str = STOPPED
    figures: Any = None


class Program:
    """It runs the checks that it is given, and ends at the first that fails: after a kernel's
    fault, a process's every CUDA call fails."""

    # So many checks share the cost of a start.
    batch_size = sys.maxsize

    def listings(self) -> list[list[str]]:
        """The commands that print the checks, the most telling first."""
        raise NotImplementedError

    def listed(self, lines: list[str]) -> list[str]:
        return lines

    def command(self, checks: list[str]) -> list[str]:
        raise NotImplementedError

    def read(self, line: str) -> Report | None:
        raise NotImplementedError


class Command(Program):
    """One check, which its exit status decides. With `has_figures`, its output is kept."""

    def __init__(self, name: str, *command: str | Path, has_figures: bool = False) -> None:
        self._name, self._command = name, list(map(str, command))
        self._output: list[str] | None = [] if has_figures else None

    def listings(self) -> list[list[str]]:
        return [["echo", self._name]]

    def command(self, checks: list[str]) -> list[str]:
        return ["sh", "-c", 'echo BEGIN && "$@" && echo END', "sh", *self._command]

    def read(self, line: str) -> Report | None:
        if line in ("BEGIN", "END"):
            return Report(self._name, PASSED if line == "END" else STOPPED, self._output)
        if self._output is None:
            return None
        self._output.append(line)
        return Report(self._name, STOPPED, self._output)


class GoogleTest(Program):
    batch_size = 12

    def __init__(self, path: Path, *filters: str, wrapper: tuple[str, ...] = ()) -> None:
        self._path, self._filters, self._wrapper = str(path), filters, wrapper

    def listings(self) -> list[list[str]]:
        return [[self._path, "--gtest_list_tests", f"--gtest_filter={f}"] for f in self._filters]

    def listed(self, lines: list[str]) -> list[str]:
        tests, suite = [], ""
        for line in lines:
            if line.startswith("  "):
                tests.append(suite + line.split()[0])
            else:
                suite = line.partition(" ")[0]
        return tests

    def command(self, checks: list[str]) -> list[str]:
        return [
            *self._wrapper,
            self._path,
            "--gtest_fail_fast",
            f"--gtest_filter={':'.join(checks)}",
        ]

    def read(self, line: str) -> Report | None:
        # compute-sanitizer's exit status would be lost with the process at the time limit.
        if re.match(r"={9} (?!COMPUTE-SANITIZER|\w+ SUMMARY|Target application)\S", line):
            return Report(None, FAILED)
        match = re.search(r"\[ +(RUN|OK|SKIPPED|FAILED) +\] (\w+\.[\w/]+)", line)
        verdicts = {"RUN": STOPPED, "OK": PASSED, "SKIPPED": SKIPPED, "FAILED": FAILED}
        return Report(match[2], verdicts[match[1]]) if match else None


class Pytest(Program):
    batch_size = 50
    _PYTEST = (sys.executable, "-m", "pytest", "-p", "no:cacheprovider", "--color=no")

    def __init__(self, *selection: str) -> None:
        self._selection = selection

    def listings(self) -> list[list[str]]:
        return [[*self._PYTEST, "--collect-only", "--quiet", *self._selection]]

    def listed(self, lines: list[str]) -> list[str]:
        return [line for line in lines if re.match(r"\S+\.py::", line)]

    def command(self, checks: list[str]) -> list[str]:
        return [*self._PYTEST, "--verbose", "--exitfirst", "-rs", *checks]

    def read(self, line: str) -> Report | None:
        match = re.match(
            r"(\S+\.py::[\w:]+(?:\[.*?\])?) (PASSED|SKIPPED|XFAIL|FAILED|ERROR|)", line
        )
        verdicts = {"": STOPPED, "PASSED": PASSED, "SKIPPED": SKIPPED, "XFAIL": SKIPPED}
        return Report(match[1], verdicts.get(match[2], FAILED)) if match else None


class Benchmark(Program):
    _WORKER = (sys.executable, "-m", "gpu_checks.bench_worker")

    def __init__(self, device: str) -> None:
        self._device = device

    def listings(self) -> list[list[str]]:
        return [list(self._WORKER)]

    def command(self, checks: list[str]) -> list[str]:
        return [*self._WORKER, self._device, *checks]

    def read(self, line: str) -> Report | None:
        return Report(*json.loads(line)) if line.startswith('["') else None
