"""Prints a run's summary in Markdown."""

import collections
import datetime
import importlib.metadata
import re
import subprocess

from gpu_checks.journal import FAILED, PASSED, SKIPPED, STOPPED, VERDICTS, Journal

_MOST_NAMED = 20
_REHEARSAL = """\
**This is not a GPU result.** The shim stood in for the GPU in the C++ tests, and the CPU in the
Python tests and the benchmark, whose cases were small. The times and the bars mean nothing.
"""


def output_of(command: str) -> str:
    result = subprocess.run(command, shell=True, capture_output=True, text=True)
    return result.stdout.strip() if result.returncode == 0 else "unknown"


def _print_setting(commit: str) -> None:
    def of_gpu(field: str) -> str:
        return output_of(f"nvidia-smi --id=0 --format=csv,noheader --query-gpu={field}")

    cells = {
        "Commit": commit,
        "Chip": of_gpu("name,memory.total"),
        "Driver": of_gpu("driver_version"),
        "Toolkit": output_of(r"${CUDACXX:-nvcc} --version | grep -oP 'V\K[0-9.]+'"),
        "PyTorch": next(
            (d.version for d in importlib.metadata.distributions(name="torch")), "none"
        ),
        "Date": str(datetime.date.today()),
    }
    print("|", " | ".join(cells), "|\n" + "|---" * len(cells) + "|")
    print("|", " | ".join(cells.values()), "|")


def _print_names(title: str, names: list[str], most: int = _MOST_NAMED) -> None:
    if names:
        more = f", and {len(names) - most} more" if len(names) > most else ""
        print(f"- {title}: {', '.join(f'`{name}`' for name in names[:most])}{more}.")


def _print_steps(journal: Journal) -> None:
    print("\n## Steps\n\n| step | verdict |", " | ".join(VERDICTS), "| seconds |")
    print("|---|---|" + "--:|" * (len(VERDICTS) + 1))
    for step, findings in journal.steps.items():
        counts = collections.Counter(finding.verdict for finding in journal.findings(step))
        seconds = round(max(finding.seconds for finding in findings.values()))
        cells = (step, journal.verdict(step), *(counts[each] for each in VERDICTS), seconds)
        print("|", " | ".join(map(str, cells)), "|")
    print()
    titles = {FAILED: "Failed", STOPPED: "Stopped at a time limit", SKIPPED: "Skipped"}
    for verdict, title in titles.items():
        for step in journal.steps:
            names = [each.check for each in journal.findings(step) if each.verdict == verdict]
            _print_names(f"{title} in {step}", names, _MOST_NAMED if verdict != SKIPPED else 5)


def _print_operators(journal: Journal) -> None:
    verdicts = collections.defaultdict(set)
    for step in journal.steps:
        for finding in journal.findings(step):
            if match := re.match(
                r"(\w+) \d" if step == "bench" else r"Property\.\w+/(\w+)", finding.check
            ):
                verdicts[match[1]].add(finding.verdict)
    if not verdicts:
        return
    print("\n## Operators\n\nIn the random cases and the benchmark's, with every bit compared:\n")
    groups: dict[str, list[str]] = {"Ran and passed": [], "Failed": [], "Did not run": []}
    for name, found in sorted(verdicts.items()):
        title = (
            "Failed" if FAILED in found else "Ran and passed" if PASSED in found else "Did not run"
        )
        groups[title].append(name)
    for title, names in groups.items():
        _print_names(title, names, len(names))


def _print_figures(journal: Journal) -> None:
    if cases := [finding.figures for finding in journal.findings("bench") if finding.figures]:
        importlib.invalidate_caches()  # The build has made the package's folder since the start.
        from strida.bench._gpu.results import Result, print_results

        print("\n## Beside PyTorch\n")
        print_results(list(map(Result.from_json, cases)))
    for finding in journal.findings("cub"):
        if finding.figures:
            print("\n## Beside CUB\n", *finding.figures, sep="\n")


def print_summary(journal: Journal, commit: str, *, is_rehearsal: bool) -> None:
    print(f"# A rehearsal without a GPU\n\n{_REHEARSAL}" if is_rehearsal else "# strida on a GPU\n")
    _print_setting(commit)
    _print_steps(journal)
    _print_operators(journal)
    _print_figures(journal)
