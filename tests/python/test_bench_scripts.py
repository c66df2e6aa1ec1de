"""The benchmark's xarray scripts, at a small size. No test depends on a time."""

import json

import pytest

import strida
from strida.bench import _scripts, _timing
from strida.bench.__main__ import main


@pytest.fixture(autouse=True)
def small(monkeypatch):
    for name in ("MAX_SETTLE_PAUSES", "MAX_BURST_CALLS", "ROUNDS"):
        monkeypatch.setattr(_timing, name, int(name != "MAX_SETTLE_PAUSES"))
    monkeypatch.setattr(_scripts, "SHAPES", dict.fromkeys(_scripts.SHAPES, (400, 9, 8)))
    # numbagg takes long to compile, also under flox.
    monkeypatch.setattr(_scripts, "_MIXES", [("bottleneck",)])


def test_each_step_is_served_and_agrees_with_xarray(tmp_path, monkeypatch):
    monkeypatch.setitem(_scripts.SHAPES, "extremes", (40, 9, 8))  # NumPy's quantiles are slow.
    main(["--suite", "scripts", "--json", str(tmp_path / "figures.json")])
    rows = json.loads((tmp_path / "figures.json").read_text())["rows"]
    assert [row["script"] for row in rows] == ["weather", "teleconnection", "regions", "extremes"]
    for row in rows:
        on, off = (sum(step[side] for step in row["steps"]) for side in ("on", "off"))
        assert row["ratio"] == off / on


def test_a_wrong_result_stops_the_run(monkeypatch):
    right = strida.group_quantile
    monkeypatch.setattr(strida, "group_quantile", lambda *a, **k: right(*a, **k) * 1.01)
    with pytest.raises(SystemExit, match="wrong result for median"):
        main(["regions", "--suite", "scripts"])
