"""The benchmark's windows, at a small size. No test depends on a time."""

import json

import pytest

import strida
from strida.bench import _statistics, _timing, _windows
from strida.bench.__main__ import main


@pytest.fixture(autouse=True)
def small(monkeypatch):
    for name in ("MAX_SETTLE_PAUSES", "MAX_BURST_CALLS", "ROUNDS"):
        monkeypatch.setattr(_timing, name, int(name != "MAX_SETTLE_PAUSES"))
    monkeypatch.setattr(_statistics, "CUBE", (100, 3, 4))
    monkeypatch.setattr(_windows, "SERIES", (3, 600))
    monkeypatch.setattr(_windows, "LONG_SERIES", 3000)
    monkeypatch.setattr(_windows, "LONG_WINDOW", 700)
    # numbagg takes long to compile.
    monkeypatch.setattr(_windows, "LIBRARIES", ("bottleneck", "pandas", "polars"))


def test_the_peers_do_the_same_job(tmp_path):
    main(["--suite", "windows", "--json", str(tmp_path / "figures.json")])
    rows = json.loads((tmp_path / "figures.json").read_text())["rows"]
    assert [(row["drifting"], len(row["peers"])) for row in rows] == [([], 3)] * 9


@pytest.mark.parametrize(("op", "word"), [("moving", "std"), ("moving_quantile", "median")])
def test_a_wrong_result_stops_the_run(monkeypatch, op, word):
    right = getattr(strida, op)
    monkeypatch.setattr(strida, op, lambda *arguments, **more: right(*arguments, **more) * 1.0001)
    with pytest.raises(SystemExit, match="wrong result"):
        main([word, "--suite", "windows"])
