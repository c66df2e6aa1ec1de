"""How `./dev gpu` survives failures, crashes, hangs and complaints, on programs that stand in."""

import asyncio
import importlib
import sys
import types
from pathlib import Path

import pytest

TOOLS = Path(__file__).parents[2] / "tools"

PYTHON_TESTS = """
import os, pytest
def test_passes(): pass
def test_spoils_the_process(): os.environ["SPOILED"] = "1"; assert False
@pytest.mark.parametrize("word", ["a b"])
def test_needs_a_sound_process(word): assert "SPOILED" not in os.environ
def test_crashes(): os.abort()
def test_is_skipped(): pytest.skip("for a reason")
"""

# Like GoogleTest, it reports the tests after a failure as skipped.
GOOGLETEST = """
import os, sys, time
names = sys.argv[-1].removeprefix("--gtest_filter=").split(":")
if "--gtest_list_tests" in sys.argv:
    print("main()", "Property.", *(f"  {n[9:]}  # GetParam() = 1" for n in names), sep="\\n")
    sys.exit()
has_failed = False
for name in names:
    print("[ RUN      ]", name, flush=True)
    verdict = " SKIPPED " if has_failed else " FAILED  " if "Fails" in name else "      OK "
    has_failed |= "Fails" in name
    if verdict == "      OK ":
        if "Races" in name: print("========= Error: Race reported", flush=True)
        if "Crashes" in name: os.kill(os.getpid(), 9)
        if "Hangs" in name: time.sleep(600)
    print(f"[ {verdict}]", name, "(0 ms)", flush=True)
print("========= ERROR SUMMARY: 0 errors")
sys.exit(has_failed)
"""


@pytest.fixture
def checks(monkeypatch, tmp_path):
    monkeypatch.syspath_prepend(TOOLS)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")
    modules = (
        importlib.import_module(f"gpu_checks.{name}") for name in ("programs", "runner", "summary")
    )
    return types.SimpleNamespace(
        **{name: value for m in modules for name, value in vars(m).items()}
    )


@pytest.fixture
def googletest(checks):
    path = Path("suite").resolve()
    path.write_text(f"#!{sys.executable}\n{GOOGLETEST}")
    path.chmod(0o755)
    return lambda *names: checks.GoogleTest(path, ":".join(f"Property.{name}" for name in names))


def run(checks, program, seconds=120, resumes=False):
    """Gives what another process would find in the files."""
    journal = checks.Journal(Path("gpu"), resumes=resumes)
    asyncio.run(checks.Runner(checks.Step("step", program), journal, seconds).run())
    return checks.Journal(Path("gpu"), resumes=True)


def verdicts(journal):
    return [finding.verdict for finding in journal.findings("step")]


def test_a_failure_or_a_crash_in_pytest_loses_no_other_test(checks):
    Path("test_some.py").write_text(PYTHON_TESTS)
    journal = run(checks, checks.Pytest())
    assert verdicts(journal) == ["passed", "failed", "passed", "failed", "skipped"]
    assert "for a reason" in Path("gpu.log").read_text()


def test_a_file_that_cannot_be_imported_fails_the_step(checks):
    Path("test_bad.py").write_text("import no_such_package")
    Path("test_good.py").write_text("def test_passes(): pass")
    journal = run(checks, checks.Pytest())
    assert verdicts(journal) == ["failed", "passed"] and journal.verdict("step") == "FAILED"


def test_the_summary_names_what_failed_in_googletest(checks, googletest, capsys):
    names = ["Fails/topk", "Fine/topk", "Crashes/cov", "Races/corr", "Fine/sample"]
    journal = run(checks, googletest(*names))
    assert verdicts(journal) == ["failed", "passed", "failed", "failed", "passed"]
    checks.print_summary(journal, "abc1234", is_rehearsal=True)
    summary = capsys.readouterr().out
    assert "not a GPU result" in summary and "| abc1234 |" in summary
    assert "| step | FAILED | 2 | 0 | 3 | 0 | 0 |" in summary
    assert "Ran and passed: `sample`." in summary and "Failed: `corr`, `cov`, `topk`." in summary


def test_a_hang_loses_no_other_test_and_a_run_resumes(checks, googletest, monkeypatch):
    monkeypatch.setattr("gpu_checks.runner._MOST_FOR_A_CHECK", 1 / 60)
    journal = run(checks, googletest("First", "Hangs", "Last"))
    assert verdicts(journal) == ["passed", "stopped", "passed"]
    assert journal.verdict("step") == "INCOMPLETE"
    journal = run(checks, googletest("First", "Last", "New"), resumes=True)
    assert verdicts(journal) == ["passed", "stopped", "passed", "passed"]
    assert Path("gpu.log").read_text().count("[ RUN      ] Property.First") == 1


def test_the_time_limit_keeps_what_has_arrived(checks):
    slow = checks.Command("it", "sh", "-c", "echo row; sleep 600", has_figures=True)
    (finding,) = run(checks, slow, seconds=2).findings("step")
    assert (finding.verdict, finding.figures) == ("stopped", ["row"])
    assert verdicts(run(checks, slow, seconds=0)) == ["not reached"]


@pytest.mark.parametrize(
    ("script", "verdict"), [("echo row", "passed"), ("echo row; exit 3", "FAILED")]
)
def test_a_commands_status_decides_and_its_figures_are_kept(checks, script, verdict):
    journal = run(checks, checks.Command("it", "sh", "-c", script, has_figures=True))
    assert (journal.verdict("step"), journal.findings("step")[0].figures) == (verdict, ["row"])


def test_a_step_without_a_check_has_not_passed(checks):
    assert run(checks, checks.GoogleTest(Path("missing"), "*")).verdict("step") == "FAILED"
    assert run(checks, checks.GoogleTest(Path("true"), "*")).verdict("step") == "INCOMPLETE"
