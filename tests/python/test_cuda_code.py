"""What nvcc made of the kernels, read from the module's machine code. Needs no GPU."""

import re
import shutil
import subprocess
from pathlib import Path

import pytest

import strida
from check_budget import BUDGETS, Budget, check
from machine_code import disassemble

ROOT = Path(__file__).parents[2]

pytestmark = pytest.mark.skipif(strida.build_info()["cuda"] is None, reason="built without CUDA")

# Kernels, by a pattern in their names, with the least 128-bit loads and stores that each must have.
WIDE_KERNELS = [
    (r"ReduceAlong<(?!Total<(Numbers<unsigned char>, double|Float8))", 4, 0),
    (r"ReduceAcross<Total<(B?Float\d\d|Numbers<unsigned (int|long))", 4, 0),
    (r"ReduceAcross<(Position<)?\w+Extreme<(?!unsigned char|Float8)", 4, 0),
    (r"SelectInTeams<unsigned (short|int|long)", 1, 0),
    (r"SelectInWarps<unsigned (int|long)", 4, 0),
    (r"SelectInBlocks<.*false", 8, 0),
    (r"(SelectByDigits|CountWinners|GatherWinners)<", 2, 0),
    (r"CopyRuns", 2 * 16, 2 * 12),
    (r"CopyTiles", 4, 5),
]


@pytest.fixture(scope="module")
def kernels():
    return disassemble(strida._core.__file__)


@pytest.mark.parametrize(("pattern", "loads", "stores"), WIDE_KERNELS)
def test_hot_loops_use_128_bit_accesses(kernels, pattern, loads, stores):
    matches = [kernel for kernel in kernels if re.search(pattern, kernel.name)]
    assert matches
    for kernel in matches:
        assert kernel.listing.count("LDG.E.128") >= loads, kernel.name
        assert kernel.listing.count("STG.E.128") >= stores, kernel.name


def test_no_kernel_uses_local_memory_or_float_atomics(kernels):
    of_floats = r"[GS]?\.\S*\.B?F(16|32|64)"
    assert len(kernels) > 50
    # Apart, each pattern starts with plain text, which is far quicker to find.
    for forbidden in (r"LDL\b", r"STL\b", f"ATOM{of_floats}", f"RED{of_floats}"):
        assert [kernel.name for kernel in kernels if re.search(forbidden, kernel.listing)] == []


@pytest.mark.parametrize("budget", BUDGETS, ids=lambda budget: budget.pattern)
def test_interior_loops_keep_their_budget(kernels, budget):
    if not any(kernel.architecture == 90 for kernel in kernels):
        pytest.skip("built without machine code for sm_90")
    assert check(kernels, budget) == []


def test_the_docs_name_each_kernel_with_a_larger_budget():
    page = (ROOT / "docs/internals/cuda-kernels.md").read_text()
    section = page.split("# The instruction budget\n")[1].split("\n#")[0]
    usual = Budget("")
    for budget in BUDGETS:
        if (
            budget.instructions > usual.instructions
            or budget.integer_instructions > usual.integer_instructions
        ):
            assert f"`{re.search('[A-Z][A-Za-z]+', budget.pattern)[0]}" in section, budget


@pytest.fixture(scope="module")
def planted(tmp_path_factory):
    if shutil.which("nvcc") is None:
        pytest.skip("nvcc is not on the PATH")
    cubin = tmp_path_factory.mktemp("planted") / "over_budget.cubin"
    source = ROOT / "tests/cuda/over_budget.cu"
    subprocess.run(["nvcc", "--cubin", "-arch=sm_90", source, "-o", cubin], check=True)
    return disassemble(cubin)


@pytest.mark.parametrize(
    ("budget", "fault"),
    [
        (Budget("lean"), None),
        (Budget("lean", loops=2), "expected 2 interior loops, got 1"),
        (Budget("lean", trip_bytes=256), "expected 1 interior loops, got 0"),
        (Budget("many_instructions"), r"\d instructions for 16 bytes, above 64"),
        (Budget("many_integer_instructions"), "integer instructions for 16 bytes, above 36"),
        (Budget("costly_branch"), r"\d instructions for 16 bytes, above 64"),
        (Budget("costly_branch", skips_rare_work=True), None),
        (Budget("inner_loop"), "expected 1 interior loops, got 0"),
        (Budget("lean", bytes_in_flight=64), None),
        (Budget("one_at_a_time", bytes_in_flight=64), "16 bytes in flight, below 64"),
        (Budget("no_loop"), "expected 1 interior loops, got 0"),
        (Budget("absent"), "no sm_90 kernel matches"),
    ],
)
def test_the_budget_check_finds_planted_faults(planted, budget, fault):
    faults = check(planted, budget)
    assert len(faults) == (fault is not None), faults
    assert fault is None or re.search(fault, faults[0])
