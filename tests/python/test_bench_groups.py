"""The benchmark's groups and pairs, at a small size. No test depends on a time."""

import json

import pytest

import strida
from strida.bench import _groups, _statistics, _timing
from strida.bench.__main__ import main


@pytest.fixture(autouse=True)
def small(monkeypatch):
    for name in ("MAX_SETTLE_PAUSES", "MAX_BURST_CALLS", "ROUNDS"):
        monkeypatch.setattr(_timing, name, int(name != "MAX_SETTLE_PAUSES"))
    monkeypatch.setattr(_statistics, "CUBE", (400, 6, 9))
    monkeypatch.setattr(_groups, "VECTOR", 9000)
    monkeypatch.setattr(_groups, "MANY_LABELS", 300)
    monkeypatch.setattr(_groups, "VERY_MANY_LABELS", 3000)
    # numbagg takes long to compile, and flox would call it.
    monkeypatch.setattr(_groups, "LIBRARIES", ("numpy", "pandas", "polars"))


def rows(tmp_path, *arguments):
    main([*arguments, "--json", str(tmp_path / "figures.json")])
    return json.loads((tmp_path / "figures.json").read_text())["rows"]


@pytest.mark.parametrize(("suite", "count"), [("groups", 7), ("groups-sums", 3)])
def test_the_peers_do_the_same_job(tmp_path, suite, count):
    results = rows(tmp_path, "--suite", suite)
    assert len(results) == count
    assert all(row["peers"] and row["drifting"] == [] for row in results)


def test_on_dask(tmp_path):
    threads = strida.get_num_threads()
    results = rows(tmp_path, "resampled", "region", "--suite", "groups-dask")
    assert [row["drifting"] for row in results] == [[]] * 3
    assert strida.get_num_threads() == threads


def test_ten_times_the_size(tmp_path):
    (row,) = rows(tmp_path, "median by 100 ", "--suite", "groups-scale")
    assert row["ten_times"]["bytes"] == 10 * row["once"]["bytes"]


@pytest.mark.parametrize("case", ["quantile", "median by 100000"])
def test_a_wrong_result_stops_the_run(monkeypatch, case):
    right = strida.group_quantile
    monkeypatch.setattr(
        strida, "group_quantile", lambda *given, **more: right(*given, **more) * 1.0001
    )
    with pytest.raises(SystemExit, match="wrong result"):
        main([case, "--suite", "groups"])
