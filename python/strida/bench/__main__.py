"""Checks strida's results, then times it beside the installed peers and the memory limit."""

import argparse
import importlib.util
import json
import math
import sys
from pathlib import Path
from typing import Any

import numpy as np

from strida._arrays import numpy_dtype
from strida.bench import (
    _cliffs,
    _everyday,
    _groups,
    _real,
    _report,
    _requests,
    _scripts,
    _statistics,
    _studies,
    _windows,
)
from strida.bench._cases import CUDA_EXTRAS, FAMILIES, NOTATION, TOKENS, WORKLOADS, Case, choose
from strida.bench._machine import Machine
from strida.bench._measure import WrongResultError, measure

_CASE_SUITES = ("main", "odd", "tokens")
_STUDIES = {
    "statistics": _statistics.beside_peers,
    "groups": _groups.beside_peers,
    "groups-sums": _groups.beside_bincount,
    "groups-dask": _groups.on_dask,
    "groups-scale": _groups.scale,
    "windows": _windows.beside_peers,
    "windows-scale": _windows.scale,
    "scale": _studies.scale,
    "statistics-scale": _statistics.scale,
    "scripts": _scripts.scripts,
    "max": _studies.against_max,
    "calls": _studies.calls,
    "logsumexp": _studies.logsumexp_against_max,
    "everyday": _everyday.everyday,
    "sweep": _everyday.sweep,
    "cliffs": _cliffs.cliffs,
    "logits": _real.logits,
    "grads": _real.gradients,
    "decode": _real.decode,
    "requests": _requests.requests,
}
_SUITES = """\
suites:
  main       42 cases from real work, beside the peers and the memory limit (the default)
  odd        the same, with every large extent about 13% smaller and odd
  tokens     sample, log_probs and topk_update, in the same way (the cases on real logits need
             transformers, and download distilgpt2; STRIDA_LLAMA_LIBRARY=libllama.so adds a peer)
  requests   whole steps of serving and training: penalties, kept tokens, scores and a head
  statistics means, variances, groups and quantiles with missing values, beside NumPy, Bottleneck,
             numbagg and PyTorch; size=F scales the data
  groups     spreads and quantiles by groups, and a correlation, beside flox, pandas and polars too;
             groups-sums is beside bincount, groups-dask beside flox, and groups-scale as below
  windows    moving windows beside Bottleneck, numbagg, pandas and polars; windows-scale as below
  scale      time and scratch memory at ten times the size; statistics-scale does so for statistics
  scripts    four whole xarray scripts, with the switch on and off; size=F scales the data
  max        top-k beside a max over the same rows
  logsumexp  the same for logsumexp
  everyday   slices, masks, short batched rows and other ordinary calls, beside NumPy and PyTorch
  sweep      ordinary shapes, types and kinds of index; it lists the calls that lose
  calls      the cost of a tiny call, and a loop that alternates with a PyTorch matrix product
  cliffs     sweeps of length, k, axis, type, alignment and data order
  logits     top-k of real logits beside PyTorch's (needs transformers, and downloads distilgpt2)
  grads      unscaling and clipping real gradients beside PyTorch's (likewise)
  decode     a decode step of distilgpt2, with PyTorch or strida choosing the tokens (likewise)
  gpu        every operator on a GPU beside PyTorch, with the device's and the host's time apart;
             _gpu/cases.py has more options; without --device cuda, a small dry run

STRIDA_NUM_THREADS sets the threads of every contender, and STRIDA_CPU_ISA caps strida's
instruction set."""


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="python -m strida.bench",
        description=__doc__,
        epilog=f"{_SUITES}\n\n{NOTATION}",
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    add = parser.add_argument
    add(
        "cases",
        nargs="*",
        metavar="CASE",
        help=f"a family ({', '.join(FAMILIES)}), part of a case's name, or your own",
    )
    suites = [*_CASE_SUITES, "gpu", *_STUDIES]
    add("--suite", choices=suites, default="main", metavar="NAME", help="below")
    add("--no-peers", action="store_true", help="time only strida and the memory limit")
    add("--device", choices=["cpu", "cuda"], default="cpu", help="cuda runs beside PyTorch alone")
    add("--json", type=Path, metavar="FILE", help="also write the figures as JSON")
    add("--chart", type=Path, metavar="FILE", help="also draw the ratios, as .png or .svg")
    return parser


def _beyond_l2(case: Case, machine: Machine) -> Case:
    cache = machine.torch.cuda.get_device_properties(machine.device).L2_cache_size
    size = case.elements() * numpy_dtype(case.dtype).itemsize
    return case.with_more_rows(math.ceil(4 * cache / size))


def _run_cases(options: argparse.Namespace, machine: Machine) -> dict[str, Any]:
    listed = WORKLOADS if machine.on_cpu else WORKLOADS + CUDA_EXTRAS
    if options.suite == "tokens":
        cases = choose(options.cases, TOKENS)
    else:
        cases = choose(options.cases, listed + TOKENS if "tokens" in options.cases else listed)
    if not machine.on_cpu:
        cases = [_beyond_l2(case, machine) if case in listed else case for case in cases]
    if options.suite == "odd":
        cases = [case.smaller_and_odd() for case in cases]
    with_peers = not options.no_peers
    results = [measure(case, machine, with_peers=with_peers) for case in _report.progress(cases)]
    _report.print_results(results)
    if options.chart:
        _report.draw_chart(results, machine.describe(), options.chart)
    return {"cases": list(map(vars, results)), "families": _report.summarise(results)}


def main(arguments: list[str] | None = None) -> None:
    parser = _parser()
    options = parser.parse_intermixed_args(arguments)
    if options.chart and (options.no_peers or options.suite not in _CASE_SUITES):
        parser.error("--chart needs the peers, and the suite main, odd or tokens")
    if options.chart and not importlib.util.find_spec("matplotlib"):
        parser.error("--chart needs the package matplotlib")
    if options.suite == "gpu" and not importlib.util.find_spec("torch"):
        parser.error("the suite gpu needs PyTorch")
    for path in filter(None, (options.json, options.chart)):
        if not path.parent.is_dir():
            parser.error(f"there is no folder {path.parent}")
    try:
        machine = Machine(options.device)
        print(_report.headline(machine.describe()), flush=True)
        with np.errstate(all="ignore"):  # the data holds infinities and NaNs on purpose
            if study := _STUDIES.get(options.suite):
                figures: dict[str, Any] = {"rows": study(options.cases, machine)}
            elif options.suite == "gpu":
                from strida.bench._gpu import suite  # imports PyTorch, unlike the others

                figures = suite.run(options.cases, machine, with_peers=not options.no_peers)
            else:
                figures = _run_cases(options, machine)
    except (ValueError, TypeError, IndexError, WrongResultError) as error:
        sys.exit(f"{parser.prog}: {error}")
    if options.json:
        record = {"suite": options.suite, "machine": machine.describe(), **figures}
        options.json.write_text(json.dumps(record, indent=1) + "\n")
    if wrong := figures.get("wrong"):
        sys.exit(f"{parser.prog}: an error, or other bits than the CPU's, in {'; '.join(wrong)}")


if __name__ == "__main__":
    main()
