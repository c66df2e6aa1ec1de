"""Builds, tests and times the CUDA back end. See docs/internals/testing.md.

With a network, `./dev gpu fetch` puts the dependencies in build-gpu-deps/.
Without a GPU, `./dev gpu rehearse` tries what it can of the steps.
"""

import argparse
import asyncio
import contextlib
import os
import signal
import sys
import time
from pathlib import Path

from gpu_checks.journal import Journal
from gpu_checks.programs import Benchmark, Command, GoogleTest, Pytest
from gpu_checks.runner import Runner, Step
from gpu_checks.summary import output_of, print_summary

_BUILD = Path(os.environ["STRIDA_GPU_BUILD"])  # from tools/gpu
# These import Dask and its kin, and hold no test for CUDA. The rehearsal checks that.
_IGNORED = ("--ignore=tests/python/packages", "--ignore=tests/python/arrays/test_containers.py")
_KERNEL_TESTS = ("Property.*", "Cuda*:Device.*")


def _steps(*, is_rehearsal: bool) -> list[Step]:
    """The most telling come first. The oracle takes the time, so several tests run at once."""
    many = min(max(len(os.sched_getaffinity(0)) // 2, 1), 8)
    suite = _BUILD / "tests/cuda/strida_gpu_tests"

    def conformance(name: str, share: int, percent: int) -> Step:
        program = GoogleTest(suite, *_KERNEL_TESTS, "-Huge.*")
        return Step(name, program, share, many, {"STRIDA_TEST_PERCENT": str(percent)})

    def sanitized(tool: str, share: int, percent: int) -> Step:
        # Some tests provoke errors from the runtime on purpose.
        wrapper = f"compute-sanitizer --tool {tool} --error-exitcode 1 --print-limit 9"
        program = GoogleTest(
            suite, *_KERNEL_TESTS, wrapper=(*wrapper.split(), "--report-api-errors", "no")
        )
        # The tensors stay as small as in the shim.
        limits = {"STRIDA_TEST_PERCENT": str(percent), "STRIDA_TEST_ELEMENTS": str(1 << 22)}
        return Step(tool, program, share, many, limits)

    build = Step("build", Command("the build", "tools/gpu", "compile"))
    if is_rehearsal:
        shim = GoogleTest(Path("build/tests/cuda/strida_shim_tests"), "Property.*:Device.*:Huge.*")
        as_h100 = {"STRIDA_SHIM_CHIP": "h100", "STRIDA_TEST_PERCENT": "2"}
        return [
            build,
            Step("conformance", shim, environment=as_h100),
            Step("bench", Benchmark("cpu")),
            Step(
                "collection", Command("CUDA's tests", "tools/gpu", "compare_collections", *_IGNORED)
            ),
            Step(
                "python", Pytest("-k", "cpu", "-m", "not cuda and not download", *_IGNORED), 0, many
            ),
        ]
    # JAX would otherwise take most of the GPU's memory for itself.
    sharing = {"XLA_PYTHON_CLIENT_PREALLOCATE": "false", "OMP_NUM_THREADS": "2"}
    return [
        build,
        conformance("conformance", 15, 10),
        Step("bench", Benchmark("cuda"), 35),
        Step("python", Pytest("-m", "cuda", *_IGNORED), 15, many, sharing),
        Step("huge", GoogleTest(suite, "Huge.*"), 10),
        sanitized("memcheck", 8, 5),
        sanitized("racecheck", 6, 1),
        sanitized("synccheck", 4, 5),
        Step(
            "cub",
            Command("the comparison", _BUILD / "bench/cuda/strida_beside_cub", has_figures=True),
            3,
        ),
        conformance("thorough", 4, 100),
    ]


def _parser(names: list[str]) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        "./dev gpu", description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add = parser.add_argument
    add("steps", nargs="*", metavar="STEP", help=f"by default all: {', '.join(names)}")
    add("--seconds", type=float, default=570, help="the time limit of the whole run (570)")
    add("--out", type=Path, default=_BUILD / "results", metavar="FOLDER", help="for the results")
    add("--resume", action="store_true", help="keep the folder's results, and skip what has passed")
    add("--commit", help="its name in the summary, for a copy without .git")
    return parser


def main() -> None:
    is_rehearsal = _BUILD.name.endswith("rehearsal")
    steps = {step.name: step for step in _steps(is_rehearsal=is_rehearsal)}
    parser = _parser(list(steps))
    options = parser.parse_intermixed_args()
    if unknown := [name for name in options.steps if name not in steps]:
        parser.error(f"there is no step {unknown[0]!r}")
    chosen = [steps[name] for name in options.steps or steps]
    end = time.monotonic() + options.seconds

    name = options.out / ("rehearsal" if is_rehearsal else "gpu")
    if options.resume and not name.with_suffix(".jsonl").exists():
        parser.error(f"there is no {name}.jsonl to resume")
    options.out.mkdir(parents=True, exist_ok=True)
    journal, summary = Journal(name, resumes=options.resume), name.with_suffix(".md")
    if steps["build"] in chosen:  # This may be another machine.
        journal.steps.pop("build", None)
    commit = options.commit or output_of("git describe --always --dirty")
    signal.signal(signal.SIGTERM, lambda *_: signal.raise_signal(signal.SIGINT))
    for place, step in enumerate(chosen):
        seconds = max(end - time.monotonic(), 0)
        if step.share:
            seconds *= step.share / sum(later.share for later in chosen[place:])
        print(f"==== {step.name}, for at most {seconds:.0f} s; its output is in {name}.log")
        try:
            asyncio.run(Runner(step, journal, seconds).run())
        except KeyboardInterrupt:
            sys.exit(f"==== interrupted; see {summary}")
        finally:
            with summary.open("w") as file, contextlib.redirect_stdout(file):
                print_summary(journal, commit, is_rehearsal=is_rehearsal)
    print(summary.read_text())
    verdicts = {step.name: journal.verdict(step.name) for step in chosen}
    print(f"==== {summary}:", ", ".join(map(" ".join, verdicts.items())))
    sys.exit(set(verdicts.values()) != {"passed"})


main()
