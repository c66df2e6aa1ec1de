"""The benchmark's notation, checks and reports. No test depends on a time."""

import collections
import json

import numpy as np
import pytest

import strida
from strida.bench import _cliffs, _everyday, _requests, _timing
from strida.bench.__main__ import main
from strida.bench._cases import TOKENS, WORKLOADS, Case, choose
from support import HAS_TORCH, run_python

SMALL = [
    "topk 3x500 k=5 dtype=bfloat16 data=few",
    "kth_value 300x3 k=7 axis=0",
    "sum 40x30 axis=0",
    "mean 4x5x6 axis=0,2 dtype=float16",
    "sum_squares 8x100 axis=1 dtype=bfloat16",
    "logsumexp 8x100 axis=1",
    "argmax 4x50 axis=1 offset=1",
    "mesh_take 20x30x8 index=1:5,2:3",
    "mesh_set 20x30 index=0:5,1:7",
    "mesh_add 20x30 index=0:25,1:7",
    "check_non_finite 10x8 layers=1 dtype=float16",
    "global_norm 100 count=3",
    "flatten 2x5x6x3 permute=0,3,1,2 dtype=uint8",
    "flatten 30x20 order=F",
    "sample 5x900 k=50 top_p=0.9 dtype=bfloat16 data=logits",
    "sample 5x900 top_p=0.9 min_p=0.8 data=flat",
    "sample 5x900 min_p=0.05 data=logits",
    "sample 5x900",
    "log_probs 5x900 dtype=bfloat16 data=logits",
    "topk_update 3x500 k=20 tile=16",
]


@pytest.fixture(autouse=True)
def hurried(monkeypatch):
    monkeypatch.setattr(_timing, "MAX_SETTLE_PAUSES", 0)
    monkeypatch.setattr(_timing, "MAX_BURST_CALLS", 1)


def run(tmp_path, *arguments):
    main([*arguments, "--json", str(tmp_path / "figures.json")])
    return json.loads((tmp_path / "figures.json").read_text())


def test_the_workloads():
    families = collections.Counter(case.family for case in WORKLOADS)
    assert families == {"selection": 11, "reductions": 14, "mesh": 8, "lists": 9}
    assert all(Case.parse(str(case)) == case for case in WORKLOADS + TOKENS)
    transformer = choose(["layers"], WORKLOADS)[0]
    assert (len(transformer.shapes()), transformer.elements() // 10**6) == (61, 27)
    assert choose(["mesh", "mesh_add"], WORKLOADS) == WORKLOADS[25:33]
    odd = Case.parse("mesh_take 4096x3 index=0:2048").smaller_and_odd()
    assert str(odd) == "mesh_take 3563x3 index=0:1781"


def test_every_peer_gives_the_right_result(tmp_path, capsys):
    figures = run(tmp_path, *SMALL, "--chart", str(tmp_path / "chart.svg"))
    table, chart = capsys.readouterr().out, (tmp_path / "chart.svg").read_text()
    for name, case in zip(SMALL, figures["cases"], strict=True):
        assert case["case"] == name and name in table and name in chart
        assert case["left_out"] == {}
        assert {peer.split()[0] for peer in case["peers"]} >= {"numpy", *["torch"] * HAS_TORCH}
    assert any(peer.startswith("onnxruntime") for peer in figures["cases"][0]["peers"])
    ratios = [min(case["peers"].values()) / case["strida"] for case in figures["cases"][:2]]
    assert figures["families"]["selection"]["mean"] == pytest.approx(np.sqrt(np.prod(ratios)))


@pytest.mark.parametrize("case", SMALL)
def test_a_wrong_result_stops_the_run(monkeypatch, case):
    op = case.split()[0]
    right = getattr(strida, op)

    def wrong(*arguments, **options):
        result = right(*arguments, **options)
        spoiled = result[-1] if isinstance(result, tuple) else result
        last = (-1,) * spoiled.ndim
        spoiled[last] = spoiled[last] - 1 if spoiled[last] > 0 else spoiled[last] + 1
        return result

    monkeypatch.setattr(strida, op, wrong)
    with pytest.raises(SystemExit, match="wrong result"):
        main([case, "--no-peers"])


def test_the_smaller_suites(tmp_path):
    (row,) = run(tmp_path, "mesh_add 100x8 index=0:50", "--suite", "scale")["rows"]
    assert row["ten_times"]["bytes"] == 10 * row["once"]["bytes"]
    assert row["ten_times"]["scratch_bytes"] > row["once"]["scratch_bytes"] > 0
    assert set(run(tmp_path, "topk 2x900 k=3", "--suite", "max")["rows"][0]) > {"topk", "max"}
    (row,) = run(tmp_path, "logsumexp 2x900", "--suite", "logsumexp")["rows"]
    assert set(row) > {"logsumexp", "max"}
    assert len(run(tmp_path, "--suite", "calls")["rows"]) == 9
    sweeps = run(tmp_path, "topk 32x64 k=2", "--suite", "cliffs")["rows"]
    assert {s["varies"] for s in sweeps} == {"length", "k", "axis", "dtype", "offset", "data"}


def test_the_whole_steps_agree_with_pytorch(tmp_path, monkeypatch):
    monkeypatch.setattr(_requests, "VOCABULARY", 2000)
    monkeypatch.setattr(_requests, "FEATURES", 16)
    monkeypatch.setattr(_timing, "ROUNDS", 1)
    assert len(run(tmp_path, "--suite", "requests")["rows"]) == 5


@pytest.mark.parametrize(("suite", "count"), [("everyday", 24), ("sweep", 235)])
def test_the_everyday_calls_agree_with_their_peers(tmp_path, monkeypatch, suite, count):
    monkeypatch.setattr(_everyday, "ELEMENTS", 4096)
    monkeypatch.setattr(_timing, "ROUNDS", 1)
    assert len(run(tmp_path, "--suite", suite)["rows"]) == count
    monkeypatch.setattr(strida, "kth_value", lambda x, k, axis: x.max(axis))
    with pytest.raises(SystemExit, match="wrong result"):
        main(["median", "--suite", suite])


@pytest.mark.download
@pytest.mark.parametrize(("suite", "count"), [("logits", 4), ("grads", 2)])
def test_the_suites_on_a_real_model(tmp_path, monkeypatch, suite, count):
    monkeypatch.setattr(_timing, "ROUNDS", 1)
    rows = run(tmp_path, "--suite", suite)["rows"]
    assert len(rows) == count and all(set(row) > {"torch", "strida"} for row in rows)


@pytest.mark.download
def test_the_token_suites_on_a_real_model(tmp_path, monkeypatch):
    monkeypatch.setattr(_timing, "ROUNDS", 1)
    (case,) = run(tmp_path, "32x50257 min_p", "--suite", "tokens")["cases"]
    assert case["left_out"] == {} and len(case["peers"]) == 2
    (step,) = run(tmp_path, "1x50257 k=50", "--suite", "decode")["rows"]
    assert set(step) > {"forward", "step with torch", "step with strida"}


def test_a_draw_from_another_uniform_stops_the_run(monkeypatch):
    right = strida.sample
    monkeypatch.setattr(
        strida, "sample", lambda x, uniform, **o: right(x, uniform=uniform / 2, **o)
    )
    with pytest.raises(SystemExit, match="wrong result"):
        main(["sample 5x900 top_p=0.9", "--no-peers"])


def test_a_cliff_is_reported(monkeypatch, capsys):
    monkeypatch.setattr(_cliffs, "_seconds_per_byte", lambda case, _: 4 if case.k >= 17 else 1)
    main(["topk 64 k=1", "--suite", "cliffs"])
    output = " ".join(capsys.readouterr().out.split())
    assert "| 4.0 | topk 64 k=17 | topk 64 k=16 | 1 cliffs" in output


@pytest.mark.parametrize(
    ("case", "words"),
    [
        ("nothing", "no case matches"),
        ("sort 5x5", "unknown operator"),
        ("topk 5x5", "needs k"),
        ("topk_update 5x5 k=2", "needs tile"),
        ("sample 5", "rows x length"),
        ("sum 5x5 size=3", "unknown option"),
        ("sum 5x5 axis=2", "axis"),
        ("sum 5x5 dtype=real", "real"),
    ],
)
def test_a_bad_case_is_explained(case, words):
    with pytest.raises(SystemExit, match=words):
        main([case])


def test_numpy_alone_is_enough():
    output = run_python("""
        import runpy, sys
        sys.modules["torch"] = sys.modules["onnxruntime"] = None
        sys.argv[1:] = ["sum 64x768 axis=1"]
        runpy.run_module("strida.bench", run_name="__main__")
    """)
    assert "numpy" in output and "torch" not in output
