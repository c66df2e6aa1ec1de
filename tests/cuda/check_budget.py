"""Holds the streaming kernels to a budget of instructions, counted in their sm_90 machine code.

    python tests/cuda/check_budget.py FILE               check every row of BUDGETS
    python tests/cuda/check_budget.py FILE --only REGEX  check the rows whose pattern matches
    python tests/cuda/check_budget.py FILE --loops REGEX list the loops of the matching kernels

FILE is a library, an object file or a cubin. docs/internals/cuda-kernels.md explains the budget.
"""

import argparse
import re
import sys
from dataclasses import dataclass, replace
from pathlib import Path

from machine_code import Counting, Kernel, Trip, disassemble, trips

USUAL_INSTRUCTIONS = 64
USUAL_INTEGER_INSTRUCTIONS = 36


@dataclass(frozen=True)
class Budget(Counting):
    """What a thread may execute for each 16 bytes that it loads from or stores to global memory."""

    # Searched for in the kernels' names, which have no namespaces. Each match is held.
    pattern: str
    # If either is above the usual figure, docs/internals/cuda-kernels.md must give the reason.
    instructions: int = USUAL_INSTRUCTIONS
    integer_instructions: int = USUAL_INTEGER_INSTRUCTIONS
    # The kernel's number of interior loops, such as one for each type. Its cheapest ones are held.
    loops: int = 1
    # A loop that moves less in one trip is not an interior loop.
    trip_bytes: int = 64
    # Sets a dearer loop apart from cheaper ones that move more.
    most_trip_bytes: int = 1 << 20
    # The least that a thread must have loaded, on average, when it waits for memory.
    bytes_in_flight: int = 0


FLOATS = "(B?Float16|Float32)"
PLAIN_FOLDS = r"(Total<|(Position<)?FloatExtreme<)"
FILTERED = r"SelectInBlocks<unsigned (int|short),.*true|UpdateBest<unsigned (int|short)>"
STREAMS = {"skips_edges": True, "bytes_in_flight": 64}
STAGED = {"reads_shared": True, "access_bytes": 2, "trip_bytes": 8}
ELEMENTS = {"access_bytes": 4, "trip_bytes": 32, "bytes_in_flight": 32}
UNMASKED = {"skips_edges": True, "skips_rare_work": True}
TABLES = {"reads_shared": True, "access_bytes": 4, "skips_rare_work": True}


def moving(trip_bytes: int) -> dict[str, int]:
    """For the loops that load exactly so much in a trip, and all of it at once."""
    return dict.fromkeys(["trip_bytes", "most_trip_bytes", "bytes_in_flight"], trip_bytes)


BUDGETS = [
    # Folds
    Budget(rf"ReduceAlong<{PLAIN_FOLDS}{FLOATS}", **STREAMS),
    Budget(r"ReduceAlong<Exponentials<Float32", 104, **STREAMS),
    Budget(r"ReduceAlong<Exponentials<B?Float16", 216, 64, **STREAMS),
    Budget(rf"ReduceAcross<{PLAIN_FOLDS}{FLOATS}", **STREAMS),
    # Narrow or unaligned columns, element by element.
    Budget(rf"ReduceAcross<{PLAIN_FOLDS}Float32", access_bytes=4, bytes_in_flight=64),
    # Short rows have a loop that copies them, and one for each power of two up to their length.
    # The copy and the loops for more than 8 elements share the usual budget.
    Budget(r"ReduceShortRows<", 24, 12, skips_rare_work=True, bytes_in_flight=64),
    Budget(rf"ReduceShortRows<{PLAIN_FOLDS}Float32", 40, 24, loops=3, **STAGED),
    Budget(rf"ReduceShortRows<{PLAIN_FOLDS}Float32", 72, loops=5, **STAGED),
    Budget(rf"ReduceShortRows<{PLAIN_FOLDS}B?Float16", 80, loops=3, **STAGED),
    # Staged folds load float32 and both 16-bit floats, and then fold from shared memory. Each type
    # has a loop for aligned packs, and one that loads two packs for each that is not aligned.
    Budget(r"FoldStaged<.*, float>", loops=6, access_bytes=8, **STREAMS),
    Budget(r"FoldStaged<.*, float>", 24, 18, loops=2, **STREAMS),
    # Masks likewise. Then a weight that is repeated, which one load gives to a whole pack.
    Budget(r"FoldStaged<.*, float>", 80, 56, loops=2, access_bytes=4, **moving(32)),
    Budget(r"FoldStaged<.*, float>", 104, 52, access_bytes=4, **moving(16)),
    Budget(r"FoldStaged<Mixed<float>", 48, loops=4, reads_shared=True),
    Budget(r"FoldStaged<Mixed<float>", 104, 56, loops=7, reads_shared=True),
    Budget(r"FoldStaged<Tallied.*, float>", 48, loops=3, reads_shared=True),
    # Groups after a sort: the usual sum, an exact fold alone and as a helper, and the additions of
    # a thread that has help.
    Budget(r"FoldRuns<SumFold<false", 16, 8, access_bytes=4, bytes_in_flight=64),
    Budget(r"FoldRuns<ExactFold", loops=2, access_bytes=4),
    Budget(r"FoldRuns<SumFold<false", 24, 12, reads_shared=True, access_bytes=4),
    # In tables, a trip is eight members that meet no other. Each passes 20 bytes of shared memory.
    Budget(r"FoldInTables<(SumFold<false|ExactFold)", trip_bytes=160, bytes_in_flight=64, **TABLES),
    Budget(r"SquareLeaves<Squares<", **STREAMS),
    Budget(r"CheckDense|CheckFew", loops=4, trip_bytes=256, bytes_in_flight=128),
    # Selection. Floats have a loop for each direction, and integers one for both.
    Budget(r"SelectInBlocks<unsigned int,.*false", loops=3, trip_bytes=128, bytes_in_flight=96),
    Budget(r"SelectInBlocks<unsigned short,.*false", loops=5, trip_bytes=128, bytes_in_flight=96),
    Budget(r"SelectInBlocks<unsigned char,.*false", trip_bytes=128, bytes_in_flight=96),
    # One loop serves all filters. It is held both with none of them and with all.
    Budget(FILTERED, bytes_in_flight=64, **UNMASKED),
    Budget(FILTERED, 68, 52, **STREAMS),
    Budget(r"SelectInWarps<unsigned int>", bytes_in_flight=64),
    Budget(r"SelectInWarps<unsigned short>", 82, 54, access_bytes=8, trip_bytes=32),
    # Radix selection, for top-k and for quantiles, has a loop for its first digit and a dearer one.
    Budget(r"SelectByDigits<.*unsigned int", **STREAMS),
    Budget(r"SelectByDigits<.*unsigned int", 74, loops=2, **UNMASKED),
    Budget(r"SelectByDigits<.*unsigned short", 128, 80, trip_bytes=32),
    Budget(r"SelectByDigits<.*unsigned short", 160, 80, loops=2, trip_bytes=32, **UNMASKED),
    # The first digit of a row, of a group's members, and of neighbouring columns.
    Budget(r"SelectByDigits<QuantileTiles<unsigned int", 70, loops=3, **ELEMENTS),
    Budget(r"CountWinners<unsigned int>"),
    Budget(r"CountWinners<unsigned short>", 120, 88, trip_bytes=32),
    # Tokens. Each pass has a loop for float32 and one for 16-bit floats. The dearer ones weigh.
    Budget(r"DrawInBlocks<float, NotePeaks>", loops=2, **UNMASKED),
    Budget(r"DrawInBlocks<float, (Count|Sweep)Tokens>", **UNMASKED),
    Budget(r"DrawInBlocks<float, CountTokens>", 92, loops=2, **UNMASKED),
    Budget(r"DrawInBlocks<float, SweepTokens>", 150, 56, loops=3, **UNMASKED),
    Budget(r"DrawInBlocks<float, SweepTokens>", 290, 110, loops=4, **UNMASKED),
    Budget(r"DrawInBlocks<float, TheRest>", loops=4, **UNMASKED),
    Budget(r"DrawInBlocks<float, TheRest>", 150, 56, loops=7, **UNMASKED),
    Budget(r"DrawInBlocks<float, TheRest>", 290, 110, loops=8, **UNMASKED),
    Budget(r"ScoreInBlocks<float,", loops=5, **UNMASKED),
    Budget(r"ScoreInBlocks<float, false>", 106, loops=7, **UNMASKED),
    Budget(r"ScoreInBlocks<float, false>", 200, loops=8, **UNMASKED),
    # token_scores also sums the entropy, and counts the rank.
    Budget(r"ScoreInBlocks<float, true>", 134, loops=7, **UNMASKED),
    Budget(r"ScoreInBlocks<float, true>", 266, 62, loops=8, **UNMASKED),
    # Mesh indexing and copies
    Budget(r"^(Take|Set)<uint4"),
    Budget(r"^Add<(?!Floats<unsigned char>).*, true,"),
    Budget(r"^Add<Floats<unsigned char>, true,", 224, 100),
    Budget(r"CopyRuns", loops=3),
    Budget(r"TurnChannels<"),
]


def interior_trips(kernel: Kernel, budget: Budget) -> list[Trip]:
    found = trips(kernel, budget)
    found = [trip for trip in found if budget.trip_bytes <= trip.bytes <= budget.most_trip_bytes]
    return sorted(found, key=lambda trip: trip.cost)[: budget.loops]


def check(kernels: list[Kernel], budget: Budget) -> list[str]:
    """Prints the counts, and returns what is wrong."""
    matches = [k for k in kernels if k.architecture == 90 and re.search(budget.pattern, k.name)]
    faults = [] if matches else [f"no sm_90 kernel matches {budget.pattern}"]
    for kernel in matches:
        found = interior_trips(kernel, budget)
        if len(found) < budget.loops:
            faults.append(
                f"{kernel.name}: expected {budget.loops} interior loops, got {len(found)}"
            )
        for trip in found:
            print(f"{trip}  {kernel.name}")
            if trip.bytes_in_flight < budget.bytes_in_flight:
                faults.append(
                    f"{kernel.name}: {trip.bytes_in_flight:.0f} bytes in flight,"
                    f" below {budget.bytes_in_flight}"
                )
            for kind, count, most in [
                ("instructions", trip.cost, budget.instructions),
                ("integer instructions", trip.integer_cost, budget.integer_instructions),
            ]:
                if count > most:
                    faults.append(f"{kernel.name}: {count:.1f} {kind} for 16 bytes, above {most}")
    return faults


def list_loops(kernels: list[Kernel], pattern: str, counting: Counting, show_code: bool) -> None:
    for kernel in kernels:
        if not re.search(pattern, kernel.name):
            continue
        print(f"{kernel.name} (sm_{kernel.architecture}, {len(kernel.code)} instructions)")
        whole = trips(kernel, counting)
        quick = trips(kernel, replace(counting, skips_rare_work=True))
        for trip in whole + [trip for trip in quick if trip not in whole]:
            print(f"  {trip}{'' if trip in whole else '  without rare work'}")
            if show_code:
                print("\n".join(f"      {step.address:04x}  {step.text}" for step in trip.steps))


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("file", type=Path)
    parser.add_argument("--only", default="", metavar="REGEX")
    parser.add_argument("--loops", metavar="REGEX")
    parser.add_argument("--access-bytes", type=int, default=16, help="with --loops")
    parser.add_argument("--reads-shared", action="store_true", help="with --loops")
    parser.add_argument("--skips-edges", action="store_true", help="with --loops")
    parser.add_argument("--code", action="store_true", help="with --loops: print each trip")
    arguments = parser.parse_args()
    kernels = disassemble(arguments.file)
    if arguments.loops is not None:
        counting = Counting(
            access_bytes=arguments.access_bytes,
            reads_shared=arguments.reads_shared,
            skips_edges=arguments.skips_edges,
        )
        list_loops(kernels, arguments.loops, counting, arguments.code)
        return 0
    budgets = [budget for budget in BUDGETS if re.search(arguments.only, budget.pattern)]
    faults = [fault for budget in budgets for fault in check(kernels, budget)]
    if not budgets:
        faults.append(f"no budget matches {arguments.only}")
    for fault in faults:
        print(f"FAILED {fault}", file=sys.stderr)
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main())
