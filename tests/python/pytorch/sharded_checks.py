"""Clipping of DTensors, as each rank does it in test_distributed.py."""

from unittest import mock

import torch
import torch.distributed as dist
from torch import nn
from torch.distributed.fsdp import fully_shard
from torch.distributed.tensor import DeviceMesh, DTensor, Partial, Replicate, Shard
from torch.testing import assert_close

import strida.torch
from distributed_checks import spy

INF = float("inf")


def mesh_of(group):
    return DeviceMesh.from_group(group or dist.group.WORLD, "cpu")


def train(group, clip, norm_type):
    """The loss and the norm at each step. The last layer leaves a rank with an empty shard."""
    torch.manual_seed(0)
    model = nn.Sequential(nn.Linear(4, 7), nn.Tanh(), nn.Linear(7, 1))
    for module in (model[0], model):
        fully_shard(module, mesh=mesh_of(group))
    optimizer, history = torch.optim.SGD(model.parameters(), 0.5), []
    x = torch.randn(8, 4, generator=torch.Generator().manual_seed(dist.get_rank(group)))
    for _ in range(4):
        optimizer.zero_grad()
        loss = (model(x) - 3).square().mean()
        loss.backward()
        norm = clip(model.parameters(), 0.25, norm_type).full_tensor()
        optimizer.step()
        history.append((loss.item(), norm.item()))
    return history


def fsdp2_follows_pytorch(group):
    def in_two_steps(parameters, max_norm, norm_type):
        parameters = list(parameters)
        with spy("all_gather") as calls:
            norm = strida.torch.get_total_norm([p.grad for p in parameters], norm_type)
        assert [call.args[1].numel() for call in calls.call_args_list] == [1]
        strida.torch.clip_grads_with_norm_(parameters, max_norm, norm)
        return norm

    expected = train(group, nn.utils.clip_grad_norm_, 2)
    assert all(norm > 0.25 for _, norm in expected)
    with mock.patch.multiple(torch, _foreach_norm=None):
        for clip in (strida.torch.clip_grad_norm_, in_two_steps):
            assert_close(train(group, clip, 2), expected, rtol=1e-5, atol=0)


def copies_count_once(group):
    rank, size = dist.get_rank(group), dist.get_world_size(group)
    mesh, own = mesh_of(group), torch.tensor([-2.0 - rank])
    shards = DTensor.from_local(own, mesh, [Shard(0)])
    copies = DTensor.from_local(torch.tensor([1.0, 1]), mesh, [Replicate()])
    whole = torch.tensor([1.0, 1, *range(2, 2 + size)])
    for norm_type in (2, INF):
        norm = strida.torch.get_total_norm([copies, shards], norm_type)
        assert_close(norm.full_tensor(), whole.norm(norm_type))
        assert_close(
            strida.torch.get_total_norm(copies, norm_type).to_local(), whole[:2].norm(norm_type)
        )
    terms = DTensor.from_local(torch.ones(1), mesh, [Partial()])  # which PyTorch has to add first
    assert strida.torch.get_total_norm(terms).full_tensor() == size
    own[0] = torch.nan if rank == size - 1 else 0
    assert strida.torch.get_total_norm(shards, INF).full_tensor().isnan()


def a_mesh_of_two_axes(group):
    """As in hybrid sharding, where each shard has copies along the other axis."""
    rank, size = dist.get_rank(group), dist.get_world_size(group)
    for shape, own, expected in [
        ((1, size), rank, sum(r * r for r in range(size))),
        ((size, 1), 2, 4),
    ]:
        mesh = DeviceMesh("cpu", torch.arange(size).view(shape))
        tensor = DTensor.from_local(torch.tensor([float(own)]), mesh, [Replicate(), Shard(0)])
        assert_close(strida.torch.get_total_norm(tensor).full_tensor().item(), expected**0.5)
