"""The benchmark's gpu suite, in a dry run on the CPU and with an imitated stream."""

import inspect
import json
import math
import types

import pytest
import torch

import strida
from strida.bench.__main__ import main
from strida.bench._families.tokens import are_draws
from strida.bench._gpu import clock
from strida.bench._gpu.cases import GPU_CASES, LONG_ROWS, ONE_ROW, GpuCase
from strida.bench._gpu.inputs import make_inputs
from strida.bench._gpu.jobs import make_job
from strida.bench._gpu.results import Result, print_results
from support import packed

ONE_OF_EACH_OPERATOR = list({case.op: str(case) for case in GPU_CASES[::-1]}.values())


def test_every_operator_has_a_case_among_the_first():
    functions = (getattr(strida, name) for name in strida.__all__)
    operators = {f.__name__ for f in functions if inspect.isfunction(f)}
    operators -= {"build_info", "get_num_threads", "set_num_threads", "synchronize"}
    assert {case.op for case in GPU_CASES[: len(operators) + len(LONG_ROWS)]} == operators


def test_a_dry_run_goes_through_every_case(tmp_path, capsys):
    main(["--suite", "gpu", "--json", str(tmp_path / "figures.json")])
    figures = json.loads((tmp_path / "figures.json").read_text())
    assert len(figures["cases"]) == len(set(GPU_CASES))
    assert figures["dry_run"] and figures["wrong"] == []
    table = capsys.readouterr().out
    assert "A dry run" in table
    for case in figures["cases"]:
        ordered = [times["device"] for name, times in case["peers"].items() if "atomic" not in name]
        assert case["case"] in table and (ordered or case["family"] == "windows")
        assert case["ratio"] == (min(ordered) / case["strida"]["device"] if ordered else None)
    assert all(GpuCase.parse(str(case)) == case for case in GPU_CASES)


def comparable(case, inputs, result, is_ours):
    """The part of a result that both give."""
    x, axis = inputs.tensors[0], case.axis[0] if case.axis else -1
    match case.op:
        case "check_non_finite" | "flatten" | "unflatten":
            return torch.cat([tensor.flatten() for tensor in [*inputs.tensors, inputs.other]])
        case "sample" if not case.greedy:  # A peer may go best first, and so draw another token.
            ids = result.ids if is_ours else result
            assert are_draws(case, x.float().numpy(), inputs.other.numpy(), ids.numpy())
            return torch.zeros(())
        case "topk":
            return result.values.sort().values
        case "kept_tokens" if not is_ours:
            return torch.from_numpy(packed(result.numpy()))
        case "sum_squares" if is_ours:
            return result.double().sqrt()
        case "median" if is_ours and case.skipna:
            return strida.quantile(x, 0.5, axis, method="lower", skipna=True)
        case "moving" | "moving_quantile" if is_ours:
            return result.narrow(axis, case.window - 1, x.shape[axis] - case.window + 1)
        case "moments" if is_ours:
            return result.var
        case "comoments":
            return torch.stack(result[-3:])
        case "token_scores" if not case.backward:
            return torch.stack(result[:2])
    return result[0] if isinstance(result, tuple) else result


def test_pytorch_does_the_same_work():
    def outcome(case, peer=None):
        inputs = make_inputs(case, "cpu")
        job = make_job(case, inputs)
        return comparable(case, inputs, job.peers.get(peer, job.strida)(), not peer).double()

    own = ["mesh_add 5x6x7 index=1:9", "mesh_set 5x6x7 index=0:2,2:3", "flatten 5x6 order=F"]
    for case in [case.for_dry_run() for case in GPU_CASES] + list(map(GpuCase.parse, own)):
        ours = outcome(case)
        tolerance = 0.1 if "16" in case.dtype else 1e-3
        for name in make_job(case, make_inputs(case, "cpu")).peers:
            theirs = outcome(case, name)
            assert ours.squeeze().shape == theirs.squeeze().shape, (str(case), name)
            assert torch.allclose(ours, theirs, tolerance / 10, tolerance), (str(case), name)


@pytest.mark.parametrize("case", ONE_OF_EACH_OPERATOR)
def test_one_wrong_bit_fails_the_run_after_the_other_cases(monkeypatch, tmp_path, case):
    op = case.split()[0]
    case = case.removesuffix(" backward")
    right, calls, small = getattr(strida, op), [], GpuCase.parse(case).for_dry_run()
    calls_in_a_job = math.ceil(small.shape[-1] / small.tile) if small.tile else 1

    def wrong_once(*arguments, **options):
        result = right(*arguments, **options)
        calls.append(op)
        if len(calls) == 2 * calls_in_a_job:  # the first job stands for the CPU
            spoiled = (
                arguments[op == "unflatten"] if op in ("check_non_finite", "unflatten") else result
            )
            spoiled = spoiled[-1] if isinstance(spoiled, (tuple, list)) else spoiled
            spoiled.view(-1).view(torch.uint8)[0] ^= 1
        return result

    monkeypatch.setattr(strida, op, wrong_once)
    with pytest.raises(SystemExit, match=f" in {op} "):
        main(
            [
                case,
                "min 9" if op == "max" else "max 9",
                "--suite",
                "gpu",
                "--json",
                str(tmp_path / "figures.json"),
            ]
        )
    cases = json.loads((tmp_path / "figures.json").read_text())["cases"]
    assert [each["has_the_cpus_bits"] for each in cases] == [False, True]


def test_an_exception_loses_no_other_case(monkeypatch, capsys):
    monkeypatch.setattr(torch, "argmin", lambda *_, **__: 1 / 0)
    with pytest.raises(SystemExit, match=" in argmin 9"):
        main(["argmin 9", "max 9", "--suite", "gpu"])
    table = capsys.readouterr().out
    assert "ERROR in argmin 9: ZeroDivisionError" in table and table.count("| same |") == 2


@pytest.mark.parametrize(("factor", "verdict"), [(0.99, "met"), (1.01, "MISSED")])
def test_figures_stand_beside_their_bars(capsys, factor, verdict):
    rates, ours = {"read": 1, "copy": 1}, clock.Times(10e-6 * factor, 0)
    peers = {"torch": clock.Times(9e-6, 0), "atomic": clock.Times(1e-6, 0)}
    cases = (ONE_ROW, *LONG_ROWS)
    print_results([Result(str(c), c.family, rates, True, 9e-6, ours, peers) for c in cases])
    assert capsys.readouterr().out.count(f"| {verdict} ") == len(cases) + 1


class Stream:
    """torch.cuda's events and pause, on a clock of its own. Work starts once it has been queued and
    the work before it has ended."""

    def __init__(self):
        self.now = self.busy_until = 0.0

    def queue(self, seconds):
        self.busy_until = max(self.busy_until, self.now) + seconds

    def _sleep(self, cycles):
        self.queue(cycles / 1.98e9)

    def Event(self, enable_timing):
        event = types.SimpleNamespace(at=None)

        def record():
            self.queue(0)
            event.at = self.busy_until

        def synchronize():
            self.now = max(self.now, event.at)

        event.record, event.synchronize = record, synchronize
        event.query = lambda: event.at <= self.now
        event.elapsed_time = lambda end: (end.at - event.at) * 1e3
        return event


@pytest.mark.parametrize(("device", "host"), [(2e-6, 40e-6), (6e-6, 5e-3), (300e-6, 30e-6)])
@pytest.mark.parametrize("waits", [False, True])
def test_the_devices_time_is_told_from_the_hosts(monkeypatch, device, host, waits):
    stream = Stream()
    monkeypatch.setattr(clock, "time", types.SimpleNamespace(perf_counter=lambda: stream.now))

    def call():
        stream.now += host
        stream.queue(device)
        if waits:
            stream.now = stream.busy_until

    times = clock.time_on_device(stream, call)
    assert times.starved == waits
    if not waits:
        assert (times.device, times.host) == pytest.approx((device, host))
