"""What each release wrote must still load, and give the same bits. stored/write.py made it."""

from pathlib import Path

import pytest
import torch
from torch.testing import assert_close

import strida.torch

RELEASES = sorted(path.parent for path in Path(__file__).parent.glob("stored/*/expected.pt"))
each_release = pytest.mark.parametrize("release", RELEASES, ids=lambda path: path.name)


def bits(tensors):
    return [(t.dtype, t.shape, t.reshape(-1).view(torch.uint8).tolist()) for t in tensors]


def test_the_first_release_is_kept():
    assert RELEASES[0].name == "0.1.0"


@each_release
def test_exported_programs(release):
    expected, called = torch.load(release / "expected.pt"), set()
    for name, results in expected["results"].items():
        program = torch.export.load(release / f"{name}.pt2")
        assert bits(program.module()(*expected["inputs"])) == bits(results)
        graphs = [m.graph for m in program.graph_module.modules()]
        targets = [node.target for graph in graphs for node in graph.nodes]
        called |= {str(t._schema) for t in targets if getattr(t, "namespace", None) == "strida"}
    # So the programs call every operator of their release, and none has changed its schema.
    assert sorted(called) == expected["schemas"]


@each_release
def test_an_exported_program_can_be_trained(release):
    x, rows = torch.load(release / "expected.pt")["inputs"]
    row_sums, *_ = torch.export.load(release / "trainable.pt2").module()(x.requires_grad_(), rows)
    assert torch.equal(torch.autograd.grad(row_sums.sum(), x)[0], torch.ones_like(x))


def test_a_program_keeps_the_defaults_of_its_release():
    """0.2.0 exported mean(x, 0, weights=w), sum(x, (0,), weights=w), sum(x[:2], 0, weights=w),
    sum(x[0], 0, weights=w[:1]) and sample(logits, seed=0). 0.1.0 had no weights and no sample."""
    program = torch.export.load(RELEASES[1] / "old_defaults.pt2").module()
    x, w = torch.arange(9.0).view(3, 3).requires_grad_(), torch.tensor([2.0, 4, 8]).requires_grad_()
    logits = torch.tensor([[0, torch.nan], [-1e30, 0], [-torch.inf, -torch.inf]])
    *totals, ids, log_probs = program(x, w, logits)
    expected = [x.mean(0), (x * w).sum(0), (x[:2] * w).sum(0), (x[0] * w[0]).sum()]
    assert bits(totals) == bits(expected)
    assert_close(
        *(torch.autograd.grad(sum(t.sum() for t in r), (x, w)) for r in (totals, expected))
    )
    assert ids.tolist() == [-1, 1, -1] and log_probs.isnan().tolist() == [True, False, True]


@each_release
def test_a_write_that_was_exported_without_gradients_refuses_to_give_one(release):
    x, rows = torch.load(release / "expected.pt")["inputs"]
    table, *_ = torch.export.load(release / "writing.pt2").module()(x.requires_grad_(), rows)
    with pytest.raises(RuntimeError, match="export the program with gradients enabled"):
        table.sum().backward()


@each_release
def test_the_scaler_resumes(release):
    first, *later = torch.load(release / "scaler.pt")
    weight = torch.nn.Parameter(torch.zeros(()))
    optimizer, scaler = torch.optim.SGD([weight], 1), strida.torch.GradScaler("cpu")
    scaler.load_state_dict(first)
    for expected in later:
        optimizer.zero_grad()
        scaler.scale(weight).backward()
        scaler.step(optimizer)
        scaler.update()
        assert scaler.state_dict() == expected
    assert (weight.item(), scaler.get_scale()) == (-3, 72)
