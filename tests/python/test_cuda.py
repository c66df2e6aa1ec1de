"""Streams, graphs and faults on a real GPU. cuda_shim/ checks the same without one."""

import pytest
import torch

import strida

pytestmark = pytest.mark.cuda


def statistics(x, rows):
    labels = strida.argmax(x, 0)
    return [
        *strida.moments(x, 1, where=x > 0),
        strida.mean(x, 0, weights=x[:, 0].abs()),
        strida.logsumexp(x, 1),
        strida.corr(x, x[0], 1),
        strida.median(x, 1),
        strida.group_reduce(x, labels, 8, "std", 1),
        strida.group_quantile(x[:3], rows, 8, 0.25).nan_to_num(),
        strida.moving(x, 200, min_count=1),
        strida.moving_quantile(x, 20, 0.5, min_count=1),
    ]


def tokens(x):
    logits = strida.penalize(x, strida.topk(x, 9).indices, repetition=1.5)
    drawn = strida.sample(logits, top_p=0.9, seed=1)
    best = strida.topk(x[:, :100], 5)
    return [
        *drawn,
        strida.kept_tokens(logits, top_k=50),
        strida.log_probs(logits, drawn.ids),
        *strida.token_scores(logits, drawn.ids),
        *strida.topk_update(*best, x[:, 100:], first_id=100),
    ]


def every_operator(x, rows):
    table = strida.mesh_add(x.clone(), {0: rows}, strida.mesh_take(x, {0: rows}))
    strida.mesh_set(table, {0: rows[:1]}, 0.5)
    flat = strida.flatten([table, x.T])
    flag = strida.check_non_finite([flat], scale=0.5)
    strida.unflatten(flat[: x.numel()], [table])
    selected = [*strida.topk(table, 3000), strida.kth_value(table, 5)]
    folded = [flag, strida.global_norm([flat]), strida.sum(flat), strida.argmax(table, 0)]
    return [*folded, *selected, *statistics(x, rows), *tokens(x)]


def assert_equal_to_the_cpu(results, x, rows):
    for actual, expected in zip(results, every_operator(x.cpu(), rows.cpu()), strict=True):
        assert actual.device == x.device and torch.equal(actual.cpu(), expected)


@pytest.fixture
def inputs():
    return torch.randn(8, 100_000, device="cuda"), torch.tensor([5, 1, 5], device="cuda")


def test_calls_queue_on_the_current_stream_and_do_not_wait(inputs):
    x, rows = inputs
    torch.cuda.synchronize()
    stream = torch.cuda.Stream()
    with torch.cuda.stream(stream):
        every_operator(x, rows)  # loading kernels and growing the allocators may wait
        strida.mesh_take(x, {0: [1, 2]})
        stream.synchronize()
        torch.cuda._sleep(1_000_000_000)
        x.neg_()
        results = every_operator(x, rows)
        listed = strida.mesh_take(x, {0: [1, 2]})
        assert not stream.query()
    stream.synchronize()
    assert_equal_to_the_cpu(results, x, rows)
    assert torch.equal(listed, x[1:3])


def test_graph_capture(inputs):
    x, rows = inputs
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        results = every_operator(x, rows)
    for _ in range(2):
        x.normal_()
        rows.random_(8)
        graph.replay()
        assert_equal_to_the_cpu(results, x, rows)


@pytest.mark.parametrize("recorded", [False, True])
def test_a_list_is_refused_during_a_capture(inputs, recorded):
    x, rows = inputs
    x.requires_grad_(recorded)
    with torch.cuda.graph(torch.cuda.CUDAGraph()):
        strida.mesh_take(x, {0: rows})
        with pytest.raises(TypeError, match=r"^mesh_take: index\[0\]: .*graph capture"):
            strida.mesh_take(x, {0: [1, 2]})


def test_recovery_after_a_bad_index():
    x = torch.zeros(4, device="cuda")
    strida.mesh_set(x, {0: [0, 9]}, 1)
    with pytest.raises(IndexError, match="9"):
        strida.synchronize()
    assert strida.sum(strida.mesh_set(x, {0: [1]}, 2)) == 2
    strida.synchronize(x.device)


def test_arrays_do_not_move_between_devices():
    x = torch.ones(2, device="cuda")
    with pytest.raises(TypeError, match=r"^mesh_take: index"):
        strida.mesh_take(x, {0: torch.tensor([0])})
    with pytest.raises(TypeError, match=r"^mesh_take: index\[0\]: .*mask"):
        strida.mesh_take(x, {0: x > 0})
    with pytest.raises(TypeError, match=r"^global_norm: tensors\[1\]"):
        strida.global_norm([x, x.cpu()])
