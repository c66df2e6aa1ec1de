"""The benchmark's gpu suite, in a dry run on the CPU and with an imitated stream."""

import collections
import json
import math
import types

import pytest
import torch

import strida
from strida.bench.__main__ import main
from strida.bench._gpu import clock
from strida.bench._gpu.cases import GPU_CASES, GpuCase
from strida.bench._gpu.jobs import make_inputs, make_job
from strida.bench._tokens import are_draws

ONE_OF_EACH_OPERATOR = list({case.op: str(case) for case in GPU_CASES}.values())


def test_a_dry_run_goes_through_every_case(tmp_path, capsys):
    main(["--suite", "gpu", "--json", str(tmp_path / "figures.json")])
    figures = json.loads((tmp_path / "figures.json").read_text())
    families = collections.Counter(case["family"] for case in figures["cases"])
    assert families == {"selection": 29, "reductions": 23, "mesh": 21, "lists": 16, "tokens": 12}
    assert figures["dry_run"] and figures["wrong"] == []
    table = capsys.readouterr().out
    assert "A dry run" in table
    for case in figures["cases"]:
        ordered = [times["device"] for name, times in case["peers"].items() if "atomic" not in name]
        assert case["ratio"] == min(ordered) / case["strida"]["device"] and case["case"] in table
    assert all(GpuCase.parse(str(case)) == case for case in GPU_CASES)


def test_pytorch_does_the_same_work():
    def outcome(case, choose):
        inputs = make_inputs(case, "cpu")
        result = choose(make_job(case, inputs))()
        if case.op in ("check_non_finite", "flatten"):
            return torch.cat([tensor.flatten() for tensor in [*inputs.tensors, inputs.other]])
        if case.op == "sample":  # A peer may go best first, and so draw another token.
            ids = result.ids if isinstance(result, tuple) else result
            arrays = inputs.tensors[0].float().numpy(), inputs.other.numpy(), ids.numpy()
            assert are_draws(case, *arrays)
            return torch.zeros(())
        if case.op == "topk_update":
            return result[0]
        return result.values.sort().values if case.op == "topk" else result

    own = ["mesh_add 5x6x7 index=1:9", "mesh_set 5x6x7 index=0:2,2:3", "flatten 5x6 order=F"]
    for case in [case.for_dry_run() for case in GPU_CASES] + list(map(GpuCase.parse, own)):
        ours = outcome(case, lambda job: job.strida).double()
        ours = ours.sqrt() if case.op == "sum_squares" else ours
        tolerance = 0.1 if "16" in case.dtype else 1e-3
        for name in make_job(case, make_inputs(case, "cpu")).peers:
            theirs = outcome(case, lambda job, name=name: job.peers[name]).double()
            assert torch.allclose(ours, theirs, tolerance / 10, tolerance), (str(case), name)


@pytest.mark.parametrize("case", ONE_OF_EACH_OPERATOR)
def test_one_wrong_bit_fails_the_run_after_the_other_cases(monkeypatch, tmp_path, case):
    op = case.split()[0]
    right, calls, small = getattr(strida, op), [], GpuCase.parse(case).for_dry_run()
    calls_in_a_job = math.ceil(small.shape[-1] / small.tile) if small.tile else 1

    def wrong_once(*arguments, **options):
        result = right(*arguments, **options)
        calls.append(op)
        if len(calls) == 2 * calls_in_a_job:  # the first job stands for the CPU
            spoiled = arguments[0][-1] if op == "check_non_finite" else result
            spoiled = spoiled[-1] if isinstance(spoiled, tuple) else spoiled
            spoiled.view(-1).view(torch.uint8)[0] ^= 1
        return result

    monkeypatch.setattr(strida, op, wrong_once)
    with pytest.raises(SystemExit, match=f"differs from the CPU's bits in {op}"):
        main([case, "min 9", "--suite", "gpu", "--json", str(tmp_path / "figures.json")])
    cases = json.loads((tmp_path / "figures.json").read_text())["cases"]
    assert [each["has_the_cpus_bits"] for each in cases] == [False, True]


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
