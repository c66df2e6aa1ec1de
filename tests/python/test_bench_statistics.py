"""The benchmark's statistics, at a small size. No test depends on a time."""

import json

import pytest

import strida
from strida.bench import _statistics, _timing
from strida.bench.__main__ import main
from support import HAS_TORCH


@pytest.fixture(autouse=True)
def small(monkeypatch):
    for name in ("MAX_SETTLE_PAUSES", "MAX_BURST_CALLS", "ROUNDS"):
        monkeypatch.setattr(_timing, name, int(name != "MAX_SETTLE_PAUSES"))
    monkeypatch.setattr(_statistics, "CUBE", (400, 6, 9))
    monkeypatch.setattr(_statistics, "VECTOR", 1000)
    monkeypatch.setattr(_statistics, "FRAMES", (5, 4, 9))
    # numbagg takes long to compile.
    monkeypatch.setattr(_statistics, "LIBRARIES", ("numpy", "bottleneck", "torch"))


def rows(tmp_path, *arguments):
    main([*arguments, "--json", str(tmp_path / "figures.json")])
    return json.loads((tmp_path / "figures.json").read_text())["rows"]


def test_the_peers_do_the_same_job(tmp_path):
    results = rows(tmp_path, "--suite", "statistics")
    assert len(results) == 15
    for row in results:
        assert row["drifting"] == [] and len(row["peers"]) >= 1 + HAS_TORCH
        assert row["ratio"] == min(row["peers"].values()) / row["strida"]


def test_other_sizes(tmp_path):
    (row,) = rows(tmp_path, "monthly means", "size=0.5", "--suite", "statistics-scale")
    assert row["ten_times"]["bytes"] == 10 * row["once"]["bytes"] == 2000 * 6 * 9 * 4


@pytest.mark.parametrize("op", ["mean", "max", "std", "var", "median", "quantile", "corr"])
def test_a_wrong_result_stops_the_run(monkeypatch, op):
    right = getattr(strida, op)
    monkeypatch.setattr(strida, op, lambda *arguments, **more: right(*arguments, **more) * 1.0001)
    with pytest.raises(SystemExit, match="wrong result"):
        main([op, "--suite", "statistics"])
