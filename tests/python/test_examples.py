"""The examples, at a small size. Each also checks its own answers."""

import ast
import json
import os
import re
import runpy
import socket
import subprocess
import sys
from pathlib import Path

import pytest

EXAMPLES = Path(__file__).parents[2] / "examples"


@pytest.fixture
def run(monkeypatch, capsys):
    def run_example(name, *arguments):
        monkeypatch.setattr(sys, "argv", [name, *arguments])
        runpy.run_path(str(EXAMPLES / name), run_name="__main__")
        return capsys.readouterr().out

    return run_example


def test_digits(run):
    assert float(re.search(r"accuracy +([\d.]+)%", run("digits.py"))[1]) > 97


def test_memory_map(run):
    assert "shape (3, 46, 4)" in run("memory_map.py", "--days", "15")


@pytest.mark.download
def test_generate(run):
    output = run("generate.py", "--tokens", "8")
    assert 1 < float(re.search(r"perplexity of the 16 new tokens: ([\d.]+)", output)[1]) < 100


@pytest.mark.download
def test_serving(run):
    lines = run("serving.py").splitlines()
    answers = [ast.literal_eval(line.split(" -> ")[1]) for line in lines[::2]]
    assert len(answers) == 4 and set(json.loads(answers[3])) == {"city", "people"}
    assert "the" not in answers[1].split() and "dragon" in answers[1]
    assert all(re.match(r" +first token: -[\d.]+, rank \d+; the best: ", s) for s in lines[1::2])


@pytest.mark.download
def test_policy_gradient(run):
    table = re.findall(
        r"^ +\d+ +(\S+) +\S+ +(\S+)$", run("policy_gradient.py", "--steps", "2"), re.M
    )
    rewards, unmasked_ratios = ([float(row[i]) for row in table] for i in range(2))
    assert rewards[-1] > rewards[0] + 0.2 and max(unmasked_ratios) < 0.97


@pytest.mark.download
def test_search(run):
    output = run("search.py")
    assert "faiss finds the same among 150 sentences" in output
    for found in ("played the violin in the hills", "sold fresh bread at the market"):
        assert output.count(found) == 3


def test_training():
    with socket.create_server(("127.0.0.1", 0)) as unused:
        port = unused.getsockname()[1]
    torchrun = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2"]
    loopback = ["--master-addr=127.0.0.1", f"--master-port={port}"]
    result = subprocess.run(
        [*torchrun, *loopback, EXAMPLES / "training.py", "--steps", "40"],
        env=os.environ | {"GLOO_SOCKET_IFNAME": "lo"},
        capture_output=True,
        text=True,
        timeout=600,
    )
    assert result.returncode == 0, result.stdout + result.stderr
    losses = [float(loss) for loss in re.findall(r"^ +\d+ +([\d.]+) ", result.stdout, re.MULTILINE)]
    assert losses[-1] < losses[0] / 4
    assert re.search(r"steps skipped by each rank: \[(\[5\b.*?\]), \1\]", result.stdout)
