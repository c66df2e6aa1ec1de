"""Runs a step's checks in several processes. A failure, a crash or a hang loses no result."""

import asyncio
import contextlib
import dataclasses
import os
import signal
import time
from asyncio.subprocess import Process
from collections import deque
from collections.abc import Callable
from typing import Any

from gpu_checks.journal import FAILED, LISTING, NOT_REACHED, PASSED, Finding, Journal
from gpu_checks.programs import Program

# The share of a step's time that one check may take while others wait for its process.
_MOST_FOR_A_CHECK = 0.25
# Gets a line of output. If that tells of a check, it says whether others are still to begin.
Listener = Callable[[str], bool | None]


@dataclasses.dataclass
class Step:
    name: str
    program: Program
    # Its part of the time, beside those of the later steps. With 0 it may take all.
    share: int = 0
    processes: int = 1
    environment: dict[str, str] = dataclasses.field(default_factory=dict)


class Runner:
    def __init__(self, step: Step, journal: Journal, seconds: float) -> None:
        self._step, self._journal, self._seconds = step, journal, seconds
        self._start = time.monotonic()
        self._batches: deque[list[str]] = deque()

    def _seconds_left(self) -> float:
        return self._start + self._seconds - time.monotonic()

    def _note(self, check: str, verdict: str, figures: Any = None) -> None:
        seconds = self._seconds - self._seconds_left()
        self._journal.note(Finding(self._step.name, check, verdict, figures, seconds))

    async def _execute(self, command: list[str], hear: Listener) -> int | None:
        """Gives the exit status, or None at a time limit."""
        if self._seconds_left() <= 0:
            return None
        process = await asyncio.create_subprocess_exec(
            "env",  # reports a missing program as any other failure
            *command,
            stdin=asyncio.subprocess.DEVNULL,
            stdout=asyncio.subprocess.PIPE,
            stderr=asyncio.subprocess.STDOUT,
            env=self._step.environment | os.environ,
            process_group=0,
            limit=1 << 24,
        )
        try:
            async with asyncio.timeout(self._seconds_left()) as limit:
                await self._relay(process, hear, limit)
                return await process.wait()
        except TimeoutError:
            return None
        finally:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            await self._relay(process, hear)  # pytest names a running test in an unfinished line
            await process.wait()

    async def _relay(
        self, process: Process, hear: Listener, limit: asyncio.Timeout | None = None
    ) -> None:
        assert process.stdout
        async for raw in process.stdout:
            line = raw.decode(errors="replace").removesuffix("\n")
            self._journal.log(f"{self._step.name} {process.pid}", line)
            is_awaited = hear(line)
            if limit and is_awaited is not None:
                most = self._seconds * (_MOST_FOR_A_CHECK if is_awaited else 1)
                limit.reschedule(
                    asyncio.get_running_loop().time() + min(most, self._seconds_left())
                )

    async def _run_batch(self, checks: list[str]) -> None:
        heard: dict[str, Any] = {}  # the figures of each check that has begun
        latest, has_failed = checks[0], False

        def fail(check: str) -> None:
            nonlocal has_failed
            has_failed = True
            self._note(check, FAILED, heard.setdefault(check, None))
            print(f"{self._step.name}: FAILED {check}")

        def hear(line: str) -> bool | None:
            nonlocal latest
            report = None if has_failed else self._step.program.read(line)
            if not report or (check := report.check or latest) not in checks:
                return None
            latest, heard[check] = check, report.figures
            if report.verdict == FAILED:
                fail(check)
            else:
                self._note(check, report.verdict, report.figures)
            return len(heard) < len(checks)

        status = await self._execute(self._step.program.command(checks), hear)
        if status and not has_failed:
            fail(latest)
        if heard and (rest := [check for check in checks if check not in heard]):
            self._batches.append(rest)

    async def _work(self) -> None:
        while self._batches and self._seconds_left() > 0:
            await self._run_batch(self._batches.popleft())

    async def _list(self) -> list[str]:
        """What a listing gives counts even if it then fails, as pytest does for one bad file."""
        program, checks, verdict = self._step.program, [], PASSED
        for command in program.listings():
            lines: list[str] = []
            status = await self._execute(command, lines.append)
            checks += program.listed(lines)
            if status != 0:
                verdict = NOT_REACHED if status is None else FAILED
        self._note(LISTING, verdict)
        return list(dict.fromkeys(checks))

    async def run(self) -> None:
        listed = await self._list()
        checks = [each for each in listed if not self._journal.is_settled(self._step.name, each)]
        for check in checks:
            self._note(check, NOT_REACHED)
        size = self._step.program.batch_size
        self._batches.extend(checks[first : first + size] for first in range(0, len(checks), size))
        await asyncio.gather(*(self._work() for _ in range(self._step.processes)))
