"""The digest by which tools/check_packages compares builds and systems."""

import runpy
from pathlib import Path

import numpy as np
import pytest

import strida
from support import run_python

SCRIPT = Path(__file__).parents[1] / "package" / "digest.py"


def test_it_is_the_same_on_any_instruction_set_and_threads():
    source = f"import runpy; runpy.run_path({str(SCRIPT)!r}, run_name='__main__')"
    widest = run_python(source, STRIDA_NUM_THREADS="3")
    assert " topk\n" in widest
    assert run_python(source, STRIDA_CPU_ISA="sse2", STRIDA_NUM_THREADS="1") == widest


def test_it_shows_one_changed_bit(monkeypatch):
    digest_of, norm = runpy.run_path(SCRIPT)["digest_of"], strida.global_norm
    before = digest_of("global_norm")
    monkeypatch.setattr(strida, "global_norm", lambda tensors: np.nextafter(norm(tensors), 0))
    assert digest_of("global_norm") != before


def test_it_refuses_an_operator_without_a_case(monkeypatch):
    monkeypatch.setattr(strida, "__all__", ["novelty"])
    monkeypatch.setattr(strida, "novelty", lambda: None, raising=False)
    with pytest.raises(SystemExit, match="no case for novelty"):
        runpy.run_path(SCRIPT, run_name="__main__")
