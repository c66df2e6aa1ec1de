"""The smaller suites. Each prints a table, and returns its rows for the JSON file."""

import functools
import statistics
import timeit
from typing import Any

import numpy as np

import strida
from strida.bench._cases import Case, choose, parse_lines
from strida.bench._job import Call
from strida.bench._machine import Machine
from strida.bench._measure import checked_job, measure
from strida.bench._report import duration, print_table, progress
from strida.bench._timing import Timer, host_timer, race, timer

Rows = list[dict[str, Any]]

_SCALED = parse_lines("""
    topk 32x151936 k=50
    topk 6000000 k=1000
    topk 1024x4096 k=2048
    kth_value 6000000 k=3000000
    sum 8000000
    sum 2048x4096 axis=0
    sum 2000000x3 axis=1
    argmax 32x151936 axis=1
    mesh_take 8192x768 index=0:8192
    mesh_set 1024x4096 index=0:1024,1:2048
    mesh_add 8192x768 index=0:8192
    mesh_add 400000 index=0:400000
    check_non_finite 768 count=2000
    global_norm 65536 count=100
    flatten 2048x4096 order=F
""")

_LONG_ROWS = [
    Case("topk", shape, k=k)
    for shape in ((1, 128256), (32, 151936), (256, 100000), (1, 30000000))
    for k in (1, 10, 50, 100)
]

_LOGITS = parse_lines("""
    logsumexp 256x151936 axis=1
    logsumexp 9001x4093 axis=1
    logsumexp 36000x1000 axis=1
    logsumexp 280000x128 axis=1
    logsumexp 3600000x10 axis=1
    logsumexp 8192x4096 axis=0
    logsumexp 256x151936 axis=1 dtype=bfloat16
""")


def print_growth(pairs: list[list[dict[str, Any]]], yardstick: str) -> Rows:
    """Each pair is a case's figures at one size and at ten times that. The yardstick's growth
    shows the caches' part."""
    print_table(
        ["case", "time", "at 10x", "growth", f"{yardstick}'s growth", "scratch bytes", "at 10x"],
        [
            [
                small["case"],
                *(duration(row["strida"]) for row in (small, large)),
                *(f"{large[each] / small[each]:.1f}" for each in ("strida", yardstick)),
                *(f"{row['scratch_bytes']:,}" for row in (small, large)),
            ]
            for small, large in pairs
        ],
    )
    return [{"once": small, "ten_times": large} for small, large in pairs]


def scale(words: list[str], machine: Machine) -> Rows:
    pairs = [
        [vars(measure(each, machine, with_peers=False)) for each in (case, case.with_more_rows(10))]
        for case in progress(choose(words, _SCALED))
    ]
    return print_growth(pairs, "limit")


def compare(title: str, pairs: list[tuple[str, dict[str, float]]]) -> Rows:
    """Prints two times a row, and the first over the second."""
    first, second = pairs[0][1]
    print_table(
        [title, first, second, f"{first} / {second}"],
        [
            [name, duration(t[first]), duration(t[second]), f"{t[first] / t[second]:.2f}"]
            for name, t in pairs
        ],
    )
    return [{title: name, **times} for name, times in pairs]


def _beside_max(cases: list[Case], machine: Machine) -> Rows:
    pairs = []
    for case in progress(cases):
        axis = case.axis or (-1,)
        rivals = {case.op: case.but(axis=axis), "max": case.but(op="max", axis=axis)}
        jobs = {name: checked_job(each, machine) for name, each in rivals.items()}
        pairs.append((str(case), race({n: timer(machine, j.strida) for n, j in jobs.items()})))
    return compare("case", pairs)


def against_max(words: list[str], machine: Machine) -> Rows:
    """Top-k beside strida's max over the same rows."""
    return _beside_max(choose(words, _LONG_ROWS), machine)


def logsumexp_against_max(words: list[str], machine: Machine) -> Rows:
    return _beside_max(choose(words, _LOGITS), machine)


def _loop_timer(statement: str, names: dict[str, Any]) -> Timer:
    """For calls so short that reading the clock after each would distort them."""
    loop = timeit.Timer(statement, globals=names)
    return lambda count: [seconds / 20 for seconds in loop.repeat(count, 20)]


def _tiny_calls(machine: Machine) -> Rows:
    torch = machine.torch
    x = torch.randn(4, 8, device=machine.device)
    rows = torch.tensor([2, 0], device=machine.device)
    names = {"strida": strida, "torch": torch, "x": x, "rows": rows, "two": x[:2].clone()}
    names |= {"runs": list(x.clone())}
    statements = {
        "sum(x)": "torch.sum(x)",
        "sum(x, 1)": "torch.sum(x, 1)",
        "argmax(x, 1)": "torch.argmax(x, 1)",
        "topk(x, 2)": "torch.topk(x, 2)",
        "mesh_take(x, {0: rows})": "torch.index_select(x, 0, rows)",
        "mesh_add(x, {0: rows}, two)": "x.index_add_(0, rows, two)",
        "flatten(runs)": "torch.cat(runs)",
    }
    pairs = [(ours, {"strida": f"strida.{ours}", "torch": statements[ours]}) for ours in statements]
    return compare(
        "tiny call",
        [(name, race({n: _loop_timer(s, names) for n, s in each.items()})) for name, each in pairs],
    )


def _on_threads(count: int, call: Call) -> Timer:
    def burst(repeats: int) -> list[float]:
        before = strida.get_num_threads()
        strida.set_num_threads(count)
        seconds = host_timer(call)(repeats)
        strida.set_num_threads(before)
        # The mean, since pools that fight cause rare but long stalls, which a median would hide.
        return [statistics.fmean(seconds[1:] or seconds)] * repeats

    return burst


def _alternating_loop(machine: Machine) -> Rows:
    torch = machine.torch
    hidden, weights = torch.randn(64, 64), torch.randn(64, 16384)
    logits = torch.mm(hidden, weights)

    def step(rows: Any) -> None:
        torch.mm(hidden, weights, out=logits)
        strida.topk(rows, 50)

    pairs = []
    for name, rows in (("a tensor", logits), ("a NumPy view", np.asarray(logits))):
        call = functools.partial(step, rows)
        counts = {"all threads": machine.threads, "strida on one": 1}
        times = race({label: _on_threads(count, call) for label, count in counts.items()})
        pairs.append((f"topk 64x16384 k=50 of {name}", times))
    return compare("torch.mm, then", pairs)


def calls(words: list[str], machine: Machine) -> Rows:
    """The cost of a tiny call, and a loop in which two thread pools could fight."""
    if words or not machine.torch:
        raise ValueError("the suite 'calls' needs PyTorch, and takes no cases")
    return _tiny_calls(machine) + (_alternating_loop(machine) if machine.on_cpu else [])
