"""What each rank does in test_distributed.py. Every rank can work out every other's data."""

import contextlib
import itertools
from unittest import mock

import numpy as np
import pytest
import torch
import torch.distributed as dist
from torch.testing import assert_close

import strida
from strida.distributed import all_reduce, token_scores, topk
from support import REALS, Torch, assert_same_bits, random_array

CPU = Torch("cpu")


def place(group):
    return dist.get_rank(group), dist.get_world_size(group)


@contextlib.contextmanager
def spy(name):
    with mock.patch.object(dist, name, wraps=getattr(dist, name)) as calls:
        yield calls


def tensors_of(rank, dtypes):
    """Small whole numbers, whose sums are exact. Each rank lays them out in its own way."""
    random = torch.Generator().manual_seed(rank)
    shapes = [(2, 3, 4, 5), (), (0, 3), (700,), (6, 7), (1,)]
    tensors = []
    for shape, dtype in itertools.product(shapes, dtypes):
        tensor = (6 * torch.randint(7, shape, generator=random)).to(dtype)
        if len(shape) == 4 and rank == 0:
            tensor = tensor.to(memory_format=torch.channels_last)
        elif rank == 1:
            tensor = torch.stack([tensor, tensor], -1)[..., 1]
        tensors.append(tensor * (1 - 2j) if dtype.is_complex else tensor)
    return tensors


def sums_and_averages(group):
    rank, size = place(group)
    floats = [torch.float32, torch.bfloat16, torch.float16, torch.float64, torch.complex64]
    integers = [torch.int8, torch.uint8, torch.int32, torch.int64]
    for average, bucket_bytes in itertools.product((False, True), (1, 600, 1 << 20)):
        dtypes = floats if average else floats + integers
        tensors = tensors_of(rank, dtypes)
        result = all_reduce(iter(tensors), average=average, bucket_bytes=bucket_bytes, group=group)
        columns = zip(*(tensors_of(other, dtypes) for other in range(size)), strict=True)
        expected = [sum(column) / size if average else sum(column) for column in columns]
        assert result is None
        assert_close(tensors, expected)
    all_reduce([], group=group)


def views_of_one_buffer(group):
    _, size = place(group)
    buffer = torch.ones(4, 6)
    conjugate = torch.tensor([1j]).conj()
    all_reduce([buffer[:, 0], conjugate, buffer[:, 2:4]], bucket_bytes=1, group=group)
    assert (buffer == torch.tensor([size, 1, size, size, 1, 1])).all() and conjugate == -size * 1j


def overflow_reaches_every_rank_but_averaging_causes_none(group):
    rank, size = place(group)
    values = [60_000, 65_504, -65_504, float("inf") if rank == size - 1 else 0]
    grad = torch.tensor(values, dtype=torch.float16)
    all_reduce(grad, average=True, group=group)
    assert_close(grad, torch.tensor([*values[:3], float("inf")], dtype=torch.float16))


def averages_at_the_ends_of_each_range(group):
    rank, size = place(group)
    for dtype in (torch.float16, torch.bfloat16, torch.float32, torch.float64, torch.complex64):
        limits = torch.finfo(dtype)
        huge, least = limits.max * 0.75, limits.tiny * limits.eps
        # Only some ranks are near the limit, and all must scale alike.
        shares = [0, 1, 1][-size:]
        all_reduce(
            large := torch.tensor(huge * shares[rank], dtype=dtype), average=True, group=group
        )
        assert_close(large, torch.tensor(huge / size * sum(shares), dtype=dtype))
        all_reduce(tiny := torch.tensor([least], dtype=dtype), average=True, group=group)
        assert tiny.item() == least


def a_zero_tensor_counts_as_zeros(group):
    rank, size = place(group)
    grad = torch.ones(2) if rank else torch._efficientzerotensor(2)
    all_reduce(grad, group=group)
    assert grad.tolist() == [size - 1] * 2


def autograd_learns_of_the_write(group):
    for saved in (torch.ones(2, 2), torch.ones(2, 2).T):
        loss = (torch.ones((), requires_grad=True) * saved).sum()
        all_reduce([saved], group=group)
        with pytest.raises(RuntimeError, match="modified by an inplace operation"):
            loss.backward()
    parameter = torch.nn.Parameter(torch.ones(2))
    with torch.no_grad():
        all_reduce([parameter], group=group)
    assert (parameter == place(group)[1]).all()


def packing_overlaps_communication(group):
    events, start = [], dist.all_reduce

    def logged(flat, **options):
        events.append(flat.numel())
        work = start(flat, **options)
        return mock.Mock(wait=lambda: (events.append("wait"), work.wait()))

    with mock.patch.object(dist, "all_reduce", logged):
        all_reduce([torch.ones(n) for n in (4, 6, 1, 50, 5, 5, 2)], bucket_bytes=40, group=group)
    assert events == [10, 1, 50, "wait", 10, "wait", 2, "wait", "wait", "wait"]


def stable_top_indices(whole, k, axis, largest):
    """By dense ranks, in which NaN is the highest, so that the direction is only a sign."""
    values = whole.astype(np.float32) if whole.dtype.name == "bfloat16" else whole
    ranks = np.unique(values, return_inverse=True)[1].reshape(whole.shape)
    order = np.argsort(-ranks if largest else ranks, axis, kind="stable")
    return order.take(range(min(k, whole.shape[axis])), axis)


def check_selection(group, dtype, lengths, k, axis, largest, others=(2, 3)):
    rank, size = place(group)
    shape = list(others)
    shape.insert(axis % (len(others) + 1), sum(lengths[:size]))
    whole = random_array(shape, dtype, seed=k % 100, special=True)
    shard = np.split(whole, np.cumsum(lengths), axis)[rank]
    result = topk(CPU.put(shard), k, axis, largest=largest, group=group)
    expected = stable_top_indices(whole, k, axis, largest)
    assert_same_bits(CPU.get(result.indices), expected)
    assert_same_bits(CPU.get(result.values), np.take_along_axis(whole, expected, axis))


def selection_over_any_shards(group):
    splits = [(9, 9, 9), (1, 40, 3), (0, 7, 0), (5, 0, 2), (0, 0, 4), (0, 0, 0)]
    options = itertools.cycle(itertools.product((-1, 0, 1), (True, False)))
    for lengths, k in itertools.product(splits, (0, 1, 4, 11, 10**20)):
        check_selection(group, np.float32, lengths, k, *next(options))
    check_selection(group, np.float32, (3, 1, 4), 3, 0, True, others=())
    check_selection(group, np.float32, (3, 1, 4), 3, 0, True, others=(0,))


def selection_of_every_type(group):
    for dtype, largest in itertools.product(REALS, (True, False)):
        check_selection(group, dtype, (30, 2, 11), 7, -1, largest, others=(3,))


def only_candidates_travel(group):
    with spy("all_gather") as calls:
        topk(torch.randn(8, 100_000), 5, group=group)
    header, candidates = (call.args[1].nbytes for call in calls.call_args_list)
    assert (header, candidates) == (16, 8 * 5 * (4 + 8))


def each_shard_gets_its_own_gradient(group):
    rank, size = place(group)
    whole = torch.randn(2, 3 * size - 3, generator=torch.Generator().manual_seed(0))
    whole.requires_grad_()
    part = slice(max(3 * rank - 3, 0), 3 * rank)
    shard = whole[:, part].detach().requires_grad_()
    topk(shard, 2, group=group).values.square().sum().backward()
    whole.topk(min(2, whole.shape[1])).values.square().sum().backward()
    assert_close(shard.grad, whole.grad[:, part])


def _disagreements(x):
    """What the last rank calls, what the others call, and the error that all of them get."""

    def reduce(*tensors, **options):
        return lambda group: all_reduce(tensors or [x], group=group, **options)

    def select(shard=x, k=2, **options):
        return lambda group: topk(shard, k, group=group, **options)

    freed = x.clone()
    freed.untyped_storage().resize_(0)
    with torch.inference_mode():
        inference = x.clone()

    yield reduce(), select(), ValueError, "the function: .* 'topk' on rank 0 and 'all_reduce' on"
    for odd, error, words in [
        (reduce(average=True), ValueError, "average: .* False on rank 0 and True on rank"),
        (reduce(bucket_bytes=8), ValueError, "bucket_bytes: expected the same"),
        (reduce(bucket_bytes=0), ValueError, "bucket_bytes: expected 1 or more"),
        (reduce(x, x + 1), ValueError, "the number of tensors"),
        (lambda group: all_reduce([], group=group), ValueError, "the number of tensors"),
        (reduce(x.T), ValueError, r"tensors\[0\]: .*\(2, 3\).* on rank 0 and .*\(3, 2\)"),
        (reduce(x.int()), ValueError, r"tensors\[0\]: .*float32.*int32"),
        (reduce(None), TypeError, r"tensors\[0\]: expected a dense tensor .*None"),
        (reduce(x.to_sparse()), TypeError, "sparse"),
        (reduce(freed), TypeError, "storage was freed"),
        (reduce(inference), TypeError, "an inference tensor"),
        (reduce(x.bool()), TypeError, "bool"),
        (reduce(x.int(), average=True), TypeError, "to average"),
        (reduce(x.clone().requires_grad_()), TypeError, "requires grad"),
        (reduce(x[:1].expand(2, 3)), ValueError, r"all_reduce: tensors\[0\]: .*overlaps itself"),
        (reduce(x, x + 1, x[1], bucket_bytes=1), ValueError, r"tensors\[2\]: .*tensors\[0\]"),
        (lambda group: all_reduce(5, group=group), TypeError, "expected a list"),
    ]:
        yield odd, reduce(), error, words
    for odd, error, words in [
        (select(k=3), ValueError, "k: .* 2 on rank 0 and 3 on rank"),
        (select(k=-1), ValueError, "k: expected 0 or more"),
        (select(axis=0), ValueError, "axis: expected the same"),
        (select(axis=7), ValueError, "axis: expected an axis"),
        (select(largest=False), ValueError, "largest"),
        (select(x[:1]), ValueError, "other extents"),
        (select(x.half()), ValueError, "type"),
        (select(x.numpy()), TypeError, "ndarray"),
    ]:
        yield odd, select(), error, words


def disagreement_is_an_error_on_every_rank(group):
    rank, size = place(group)
    x = torch.ones(2, 3)
    for odd, usual, error, words in _disagreements(x):
        with pytest.raises(error, match=words):
            (odd if rank == size - 1 else usual)(group)
        assert (x == 1).all()
    all_reduce([x], group=group)
    assert (x == size).all()


def scores_over_any_shards(group):
    rank, size = place(group)
    random = torch.Generator().manual_seed(0)
    whole = 3 * torch.randn(2, 5, 301, generator=random, dtype=torch.float64)
    whole[0, 0] += 1e4  # A float32 logsumexp of each shard would lose the digits that matter.
    whole[0, 1, :200] = whole[0, 2] = -torch.inf
    whole[0, 3, [5, 250]] = torch.inf
    whole[0, 4, 7] = whole[1, 0, 300] = torch.nan
    ids = torch.tensor([[300, 3, 9, 250, 200], [-1, 0, 36, 37, 150]])
    upstream = torch.randn(3, 2, 5, generator=random).unbind()
    temperatures = [0.7, torch.tensor([[2.0], [0.5]])]
    for dtype, cuts in itertools.product(
        (torch.float64, torch.float32, torch.bfloat16), ([37, 200], [0, 300], [301, 301])
    ):
        temperatures.reverse()
        logits = whole.to(dtype, copy=True).requires_grad_()
        own = slice(*[0, *cuts[: size - 1], 301][rank : rank + 2])
        shard = logits.detach()[..., own].requires_grad_()
        expected = strida.token_scores(logits, ids, temperature=temperatures[0])
        found = token_scores(shard, ids, temperature=temperatures[0], group=group)
        bound = 1e-12 if dtype == torch.float64 else 2e-6
        assert_close(found, expected, rtol=bound, atol=bound, equal_nan=True)
        for scores in (found, expected):
            torch.autograd.backward(scores[:3], [each.to(scores[0].dtype) for each in upstream])
        tolerance = {"rtol": 2**-7 if dtype == torch.bfloat16 else bound, "atol": bound}
        assert_close(shard.grad, logits.grad[..., own], **tolerance, equal_nan=True)
    assert token_scores(whole[:0], ids[:0], group=group).rank.shape == (0, 5)
    assert token_scores(torch.zeros(2), [1], group=group).rank.tolist() == [2 * size]


def scores_refuse_bad_ids_on_every_rank(group):
    rank, size = place(group)
    shard = torch.zeros(2, 3)
    with pytest.raises(IndexError, match=rf"below {3 * size}, got {3 * size} at position 1"):
        token_scores(shard, [0, 3 * size], group=group)
    with pytest.raises(TypeError, match="ids: expected an integer type"):
        token_scores(shard, [0, 0.5 if rank == 0 else 1], group=group)
    if size > 1:
        with pytest.raises(ValueError, match="ids: expected the same on every rank"):
            token_scores(shard, [0, rank], group=group)
        with pytest.raises(ValueError, match="temperature: expected the same on every rank"):
            token_scores(shard, [0, 0], temperature=1 + rank, group=group)


def a_process_outside_the_group_is_refused(group):
    first_alone = dist.new_group([0])
    if dist.get_rank(group) != 0:
        with pytest.raises(ValueError, match=r"^topk: group: "):
            topk(torch.ones(1), 1, group=first_alone)


def every_rank_skips_the_same_step(group):
    rank, size = place(group)
    weight = torch.nn.Parameter(torch.zeros(()))
    optimizer, scaler = torch.optim.SGD([weight], 1), strida.torch.GradScaler("cpu", 4.0)
    for step in range(3):
        optimizer.zero_grad()
        scaler.scale(weight * (1e38 if (step, rank) == (1, size - 1) else 3)).backward()
        all_reduce([weight.grad], average=True, group=group)
        scaler.step(optimizer)
        scaler.update()
    assert (weight.item(), scaler.get_scale()) == (-6, 2)
