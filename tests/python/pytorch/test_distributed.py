"""strida.distributed on three real processes, and on groups of two and of one among them."""

import types

import pytest
import torch
import torch.distributed as dist

import distributed_checks as checks
import sharded_checks
from ranks import Ranks
from strida.distributed._agreement import exchange_device


@pytest.fixture(scope="module")
def ranks(tmp_path_factory):
    started = Ranks(3, tmp_path_factory.mktemp("ranks"))
    yield started
    started.close()


@pytest.mark.parametrize("size", [1, 2, 3])
@pytest.mark.parametrize(
    "check",
    [
        checks.sums_and_averages,
        checks.views_of_one_buffer,
        checks.overflow_reaches_every_rank_but_averaging_causes_none,
        checks.averages_at_the_ends_of_each_range,
        checks.a_zero_tensor_counts_as_zeros,
        checks.autograd_learns_of_the_write,
        checks.packing_overlaps_communication,
        checks.every_rank_skips_the_same_step,
        checks.selection_over_any_shards,
        checks.selection_of_every_type,
        checks.only_candidates_travel,
        checks.each_shard_gets_its_own_gradient,
        checks.scores_over_any_shards,
        checks.scores_refuse_bad_ids_on_every_rank,
    ],
)
def test_results(ranks, check, size):
    ranks.run(size, check)


@pytest.mark.parametrize("size", [2, 3])
def test_disagreement(ranks, size):
    ranks.run(size, checks.disagreement_is_an_error_on_every_rank)


def test_fsdp2(ranks):
    ranks.run(2, sharded_checks.fsdp2_follows_pytorch)


def test_the_norm_of_shards_and_copies(ranks):
    ranks.run(3, sharded_checks.copies_count_once)
    ranks.run(3, sharded_checks.a_mesh_of_two_axes)


@pytest.mark.parametrize(
    ("backend", "bound", "expected"),
    [
        ("cuda:nccl", torch.device("cuda:3"), "cuda:3"),
        ("cuda:nccl", None, "cuda"),
        ("cpu:gloo,cuda:nccl", torch.device("cuda:3"), "cpu"),
    ],
)
def test_the_opening_exchange_uses_the_groups_device(monkeypatch, backend, bound, expected):
    monkeypatch.setattr(dist, "get_backend_config", lambda group: backend)
    assert exchange_device(types.SimpleNamespace(bound_device_id=bound)) == torch.device(expected)


def test_a_process_outside_the_group(ranks):
    ranks.run(3, checks.a_process_outside_the_group_is_refused)
