"""The checks of the layers and of the machine code, each with the faults that it must find."""

import platform
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]


def run(script, *arguments):
    command = [sys.executable, ROOT / script, *arguments]
    return subprocess.run(command, capture_output=True, text=True)


def test_the_source_keeps_its_layers():
    result = run("tools/check_layers.py")
    assert result.returncode == 0, result.stderr


@pytest.mark.parametrize(
    ("path", "text", "complaint"),
    [
        ("core/view.hpp", '#include "ops/checks.hpp"', "does not lie below"),
        ("ops/folds/reduce.cpp", '#include "cpu/runtime/team.hpp"', "does not lie below"),
        ("cpu/fold/fold.cpp", '#include "cpu/topk/task.hpp"', "does not lie below"),
        ("cuda/mesh/add.cu", '#include "cuda/operators/operators.hpp"', "does not lie below"),
        ("cpu/operators/mesh.cpp", '#include "cuda/runtime/queue.hpp"', "other back end"),
        ("cpu/fold/fold.cpp", '#include "hwy/highway.h"', "only the CPU's kernels"),
        ("cpu/fold/fold.cpp", "if (team_.reserve(*this)) run();", "only operators"),
        ("cpu/topk/batches.cpp", "Team team_;", "only operators"),
        ("cuda/topk/radix.cu", "void run(Job& job);", "only operators"),
        ("cpu/stray.cpp", "", "no known layer"),
        ("cpu/runtime/pool.cpp", "#include <sys/mman.h>", "only src/platform"),
        ("core/view.cpp", "#ifdef _WIN32", "only src/platform"),
    ],
)
def test_a_planted_breach_of_the_layers_is_found(tmp_path, path, text, complaint):
    (tmp_path / path).parent.mkdir(parents=True)
    (tmp_path / path).write_text(text)
    result = run("tools/check_layers.py", tmp_path)
    assert result.returncode == 1
    assert path in result.stderr and complaint in result.stderr


@pytest.mark.skipif(platform.machine() != "x86_64", reason="the masks are AVX-512's")
@pytest.mark.parametrize(("load", "is_fault"), [("movl", True), ("movzwl", False)])
def test_a_planted_wide_reload_of_a_mask_is_found(tmp_path, load, is_fault):
    (tmp_path / "spill.s").write_text(f"f: kmovw %k1, 8(%rsp)\n{load} 8(%rsp), %eax\nret\n")
    subprocess.run(["cc", "-c", "spill.s"], cwd=tmp_path, check=True)
    result = run("tests/package/check_mask_spills.py", tmp_path / "spill.o")
    assert (result.returncode, "kmovw" in result.stderr) == (int(is_fault), is_fault)
