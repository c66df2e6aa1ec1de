"""What a run has found so far. Each finding is in a file as soon as it is known."""

import dataclasses
import json
from pathlib import Path
from typing import Any

PASSED, SKIPPED, FAILED, STOPPED, NOT_REACHED = (
    "passed",
    "skipped",
    "failed",
    "stopped",
    "not reached",
)
VERDICTS = (PASSED, SKIPPED, FAILED, STOPPED, NOT_REACHED)
# Each step has this check too.
LISTING = "the listing"


@dataclasses.dataclass
class Finding:
    step: str
    check: str
    verdict: str
    figures: Any = None
    # Of the step, up to this finding.
    seconds: float = 0


class Journal:
    """Keeps NAME.jsonl, in which a check's last line counts, and all output in NAME.log."""

    def __init__(self, name: Path, *, resumes: bool) -> None:
        self.steps: dict[str, dict[str, Finding]] = {}
        self._findings, self._log = name.with_suffix(".jsonl"), name.with_suffix(".log")
        if not resumes:
            self._findings.write_text("")
            self._log.write_text("")
        for line in self._findings.read_text().splitlines():
            self._remember(Finding(**json.loads(line)))

    def _remember(self, finding: Finding) -> None:
        self.steps.setdefault(finding.step, {})[finding.check] = finding

    def note(self, finding: Finding) -> None:
        self._remember(finding)
        with self._findings.open("a") as file:
            print(json.dumps(dataclasses.asdict(finding)), file=file)

    def log(self, source: str, line: str) -> None:
        with self._log.open("a") as file:
            print(f"[{source}] {line}", file=file)

    def is_settled(self, step: str, check: str) -> bool:
        finding = self.steps.get(step, {}).get(check)
        return finding is not None and finding.verdict in (PASSED, SKIPPED)

    def findings(self, step: str) -> list[Finding]:
        """Without the listing, if that passed."""
        findings = self.steps.get(step, {}).values()
        return [each for each in findings if (each.check, each.verdict) != (LISTING, PASSED)]

    def verdict(self, step: str) -> str:
        verdicts = {finding.verdict for finding in self.findings(step)}
        if FAILED in verdicts:
            return "FAILED"
        return "passed" if PASSED in verdicts and verdicts <= {PASSED, SKIPPED} else "INCOMPLETE"
