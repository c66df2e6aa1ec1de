"""The public functions under torch.compile, torch.export, torch.func and other tracers."""

import sys

import numpy as np
import pytest
import torch
from torch.fx.experimental.proxy_tensor import make_fx
from torch.testing import assert_close
from torch.testing._internal.optests import aot_autograd_check
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map_only

import strida
import strida.torch
from support import REALS, run_python
from token_cases import call_the_other_operators
from torch_cases import CASES, weighted_gradients

each_case = pytest.mark.parametrize("case", CASES.values(), ids=CASES)


@pytest.fixture(autouse=True)
def fresh_compiler():
    torch.compiler.reset()


def compiled(function, **options):
    return torch.compile(function, fullgraph=True, **{"backend": "aot_eager", **options})


def without_gradients(x, rows):
    """The operators and the forms of argument that CASES lacks. It writes to x."""
    strida.mesh_set(x, {0: rows}, 0.1)
    strida.mesh_add(x, {1: [0, 0]}, [1, 2.5])
    flag = strida.check_non_finite([x[:2], x[2:]], scale=0.5)
    flat = strida.flatten([x.T], dtype=np.float64)
    strida.unflatten(flat, [x])
    strida.max(x[1:], 0, out=x[0])
    masked = strida.mesh_take(x, {0: x[:, 1] > 0})
    return flag, strida.check_non_finite(x), strida.argmin(x), strida.argmax(x, 1), masked


def plain_inputs(device="cpu"):
    x = torch.randn(4, 6, generator=torch.Generator().manual_seed(0))
    return x.to(device), torch.tensor([3, 1], device=device)


class Samples(TorchDispatchMode):
    """Keeps the arguments of the latest call of each of strida's operators that gave no NaN, which
    opcheck could not compare."""

    def __init__(self):
        super().__init__()
        self.calls = {}

    def __torch_dispatch__(self, op, types, args=(), kwargs=None):
        if op.namespace != "strida":
            return op(*args, **kwargs or {})
        copies = tree_map_only(torch.Tensor, lambda t: t.detach().clone(), args)
        result = op(*args)
        if not any(t.isnan().any() for t in tree_leaves(result) if t is not None):
            self.calls[op] = copies
        return result


WITHOUT_GRADIENT = "_", "argmin", "argmax", "non_finite", "scaled", "sample", "draw", "topk_update"
WITHOUT_GRADIENT += "kept_tokens", "head_scores_backward", "moving_quantile"


def test_opcheck():
    with Samples() as samples:
        without_gradients(*plain_inputs())
        call_the_other_operators()
        strida.group_reduce(torch.randn(3, 2), [1, 0, 1], 2, "max")
        strida.moving_quantile(torch.randn(3, 4), 2, 0.25, min_count=1)
        torch.func.functionalize(without_gradients)(*plain_inputs())
        for name, case in CASES.items():
            if not name.startswith(("mesh_take of", "sum of", "unflatten")):
                inputs = case.inputs()
                weighted_gradients(case.ours(*inputs), inputs)
        torch.func.vjp(CASES["mesh_add"].ours, *CASES["mesh_add"].inputs())
    registered = [n for n in torch._C._dispatch_get_all_op_names() if n.startswith("strida::")]
    assert {op.name() for op in samples.calls} == set(registered)
    for op, arguments in samples.calls.items():
        if not op.name().endswith(WITHOUT_GRADIENT):
            arguments = tree_map_only(
                torch.Tensor, lambda t: t.requires_grad_(t.is_floating_point()), arguments
            )
        if not op.name().endswith("moments"):
            torch.library.opcheck(op, arguments)
            continue
        # opcheck adds the results to the first in place, which fails if that is a count.
        checks = "test_schema", "test_autograd_registration", "test_faketensor"
        torch.library.opcheck(op, arguments, test_utils=checks)
        aot_autograd_check(lambda *given, op=op: op(*given)[::-1], arguments, {}, dynamic=True)


@pytest.mark.parametrize("dtype", [getattr(torch, dtype.name) for dtype in REALS], ids=str)
def test_shape_functions_give_the_real_types(dtype):
    real, meta = (torch.ones(2, 3, dtype=dtype, device=device) for device in ("cpu", "meta"))
    for op in ("sum", "mean", "sum_squares", "prod", "logsumexp", "min", "max", "argmin", "argmax"):
        expected, result = (getattr(strida, op)(x, 0) for x in (real, meta))
        assert result.is_meta and (result.shape, result.dtype) == (expected.shape, expected.dtype)
    if dtype.is_floating_point:
        assert strida.global_norm(meta).dtype == strida.global_norm(real).dtype
        assert strida.abs_max(meta).dtype == strida.abs_max(real).dtype


@each_case
def test_compiled_results_and_gradients(case, device):
    inputs = case.inputs(device)
    result, expected = compiled(case.ours)(*inputs), case.ours(*inputs)
    assert torch.equal(result, expected)
    assert_close(weighted_gradients(result, inputs), weighted_gradients(expected, inputs))


@pytest.mark.parametrize("backend", ["aot_eager", "inductor"])
def test_compiled_writes(backend):
    (x, rows), (expected_x, _) = plain_inputs(), plain_inputs()
    results = compiled(without_gradients, backend=backend)(x, rows)
    assert_close((x, results), (expected_x, without_gradients(expected_x, rows)), rtol=0, atol=0)


def writes_to_views(x):
    last = x[:, -1]
    strida.penalize(last, [0], presence=1.0, out=last)
    strida.mesh_add(x[1:, 1:], {2: [1]}, 7.0)
    strida.mesh_set(x[:, -2], {1: [2]}, 9.0)
    strida.topk_update(x[1], torch.full(x[1].shape, -1), x[0] * 2)
    doubled = x * 2
    strida.check_non_finite([doubled[-1]], scale=0.25)
    strida.unflatten(x[:, 0].flatten(), [doubled[:, -1]])
    return doubled


@pytest.mark.parametrize("mode", [torch.no_grad, torch.inference_mode])
def test_inductor_writes_to_views_whose_offsets_are_dynamic(mode):
    function = compiled(writes_to_views, backend="inductor", dynamic=True)
    with mode():
        for shape in [(3, 4, 5), (4, 6, 7)]:
            x = torch.randn(shape)
            expected = x.clone()
            assert_close((function(x), x), (writes_to_views(expected), expected), rtol=0, atol=0)


def route(tokens, gate, k):
    """The routing of a mixture of experts: the load on each expert, and a loss that balances it."""
    weights, experts = strida.topk((tokens @ gate).softmax(-1), k)
    load = strida.mesh_add(gate.new_zeros(gate.shape[1]), {0: experts.flatten()}, weights.flatten())
    recent = strida.mesh_take(tokens, {0: slice(-2, None)})
    return strida.sum_squares(load) + strida.mean(recent) + strida.kth_value(load, k)


def routing_inputs(count, experts, device="cpu"):
    return [torch.randn(n, device=device, requires_grad=True) for n in ((count, 8), (8, experts))]


def assert_routes_as_eager_does(function, inputs, *k):
    result, expected = function(*inputs, *k), route(*inputs, *k or [2])
    assert_close(result, expected)
    assert_close(torch.autograd.grad(result, inputs), torch.autograd.grad(expected, inputs))


def test_training_with_inductor(device):
    inputs = routing_inputs(16, 6, device)
    assert_routes_as_eager_does(compiled(route, backend="inductor"), inputs, 2)


def test_one_graph_serves_any_size_and_k(monkeypatch):
    function = compiled(route, dynamic=True)
    assert_routes_as_eager_does(function, routing_inputs(16, 6), 3)
    monkeypatch.setitem(sys.modules, "imported_later", sys)
    with torch.compiler.set_stance("fail_on_recompile"):
        assert_routes_as_eager_does(function, routing_inputs(33, 11), 5)


def test_gradients_where_an_extent_depends_on_the_data():
    def masked(x):
        mask = x[:, 0] > 0
        taken = strida.mesh_take(x, {0: mask})
        return strida.mesh_set(x.clone(), {0: mask}, strida.prod(strida.topk(taken, 2, 0)[0], 0))

    x = torch.tensor([[1.0, 2], [-1, 3], [4, 5], [2, 0.5]], requires_grad=True)
    assert_close(*(weighted_gradients(each(x), x) for each in (compiled(masked), masked)))


def test_runs_under_the_compiler():
    def take(x):
        runs = [
            slice(None, None, sys.maxsize),
            range(1, 3),
            range(-1, 2),
            range(0),
            slice(3, 0, -2),
        ]
        return [strida.mesh_take(x, {0: run}) for run in runs]

    x = torch.arange(5.0, requires_grad=True)
    assert [part.tolist() for part in compiled(take)(x)] == [[0], [1, 2], [4, 0, 1], [], [3, 1]]


def test_types_and_rows_of_numpy_under_the_compiler():
    def update(x, row):
        totals = [strida.sum(x, dtype=dtype) for dtype in (np.float64, "float16", torch.half)]
        return strida.mesh_set(x.clone(), {0: [1]}, [row]), totals

    inputs = torch.ones(2, 2), np.array([3, 4])
    assert_close(compiled(update)(*inputs), update(*inputs))


def test_an_empty_list_under_the_compiler():
    def summarise(flat, norm):
        strida.unflatten(flat, [])
        return strida.flatten([], out=flat), strida.global_norm([], out=norm)

    assert_close(
        compiled(summarise)(torch.ones(0), torch.ones(())), (torch.ones(0), torch.zeros(()))
    )


def test_numbers_may_vary_between_compiled_calls():
    @compiled
    def note(log, step):
        strida.mesh_set(log, {0: [step]}, step)

    log = torch.zeros(12, dtype=torch.int8)
    for step in range(12):  # more than the compiler's limit on graphs
        note(log, step)
    assert log.tolist() == list(range(12))


def test_errors_under_the_compiler():
    x = torch.zeros(2, dtype=torch.int8)
    with pytest.raises(IndexError, match=r"^mesh_set: index\[0\]"):
        compiled(lambda: strida.mesh_set(x, {0: [0, 2]}, 1))()
    with pytest.raises(ValueError, match=r"^mesh_add: values: expected a number that fits int8"):
        compiled(lambda: strida.mesh_add(x, {0: [0]}, 300))()
    with pytest.raises(ValueError, match=r"^sum: axis: expected an axis from -1 to 0"):
        torch.compile(lambda: strida.sum(x, 1), backend="aot_eager")()
    with pytest.raises(TypeError, match=r"^mean: dtype: expected a float"):
        compiled(lambda: strida.mean(x, dtype=x.dtype))()
    with pytest.raises(TypeError, match=r"^mean: dtype: expected a float"):
        strida.mean(x.to("meta"), dtype=x.dtype)
    assert not x.any()


@pytest.mark.filterwarnings("error")
def test_numpy_arrays_in_a_compiled_function():
    total = torch.compile(lambda x: strida.sum(x * 2), backend="aot_eager")(np.arange(4))
    assert type(total) is np.ndarray and total == 12
    take = compiled(lambda x, rows: strida.mesh_take(x, {0: rows}))
    assert take(torch.tensor([5, 6]), np.array([1])) == 6


class Router(torch.nn.Module):
    def forward(self, tokens, gate):
        return route(tokens, gate, 2)


def test_export(tmp_path):
    shapes = {"tokens": {0: torch.export.Dim("count", min=4)}, "gate": None}
    program = torch.export.export(Router(), tuple(routing_inputs(16, 6)), dynamic_shapes=shapes)
    torch.export.save(program, tmp_path / "router.pt2")
    loaded = torch.export.load(tmp_path / "router.pt2").module()
    assert_routes_as_eager_does(loaded, routing_inputs(9, 6))


class Statistics(torch.nn.Module):
    def forward(self, x, w, labels):
        groups = strida.group_reduce(x, labels, 2, "std", weights=w, where=x > 0)
        pairs = strida.corr(x, w[:, None], 0) + strida.comoments(w[:, None], x, 0, ddof=1).cov
        return groups + pairs + strida.var(x, 0, weights=w) + strida.logsumexp(x, 0)


def test_statistics_of_any_length(tmp_path):
    def inputs(rows):
        x, w = (torch.rand(shape).add(0.5).requires_grad_() for shape in ((rows, 3), rows))
        return x, w, torch.arange(rows) % 2

    shapes = [{0: torch.export.Dim("rows", min=4)}] * 3
    program = torch.export.export(Statistics(), inputs(6), dynamic_shapes=shapes)
    torch.export.save(program, tmp_path / "statistics.pt2")
    loaded, given = torch.export.load(tmp_path / "statistics.pt2").module(), inputs(9)
    results = loaded(*given), Statistics()(*given)
    assert torch.equal(*results)
    assert_close(*(weighted_gradients(result, given[:2]) for result in results), rtol=0, atol=0)


def test_a_program_exported_without_gradients_can_still_give_them():
    plain = tuple(tensor.detach() for tensor in routing_inputs(16, 6))
    assert_routes_as_eager_does(
        torch.export.export(Router(), plain).module(), routing_inputs(16, 6)
    )


def test_the_first_use_may_be_under_the_compiler():
    run_python("""
        import sys, torch, strida
        assert strida.sum(torch.ones(3)) == 3 and "strida.torch" not in sys.modules
        best = torch.compile(lambda x: strida.topk(x, 1), backend="aot_eager", fullgraph=True)
        assert best(torch.tensor([1, 5, 2])).indices == 1
        assert strida.distributed.topk and not hasattr(strida, "nothing")
    """)


@pytest.mark.parametrize("requires_grad", [False, True])
@pytest.mark.parametrize("pre_dispatch", [False, True])
def test_a_trace_of_real_tensors_holds_the_call_and_not_its_result(pre_dispatch, requires_grad):
    def function(x):
        return 2 * strida.sum(strida.mesh_add(x.clone(), {0: [0]}, 1), 0)

    example = torch.ones(2, 2, requires_grad=requires_grad)
    traced = make_fx(function, pre_dispatch=pre_dispatch)(example)
    assert traced(torch.full((2, 2), 4.0)).tolist() == [18, 18]


def test_a_list_of_mixed_numbers_can_be_exported(tmp_path):
    class Marker(torch.nn.Module):
        def forward(self, x):
            return strida.mesh_add(x.clone(), {}, [1, 0.5, True])

    torch.export.save(torch.export.export(Marker(), (torch.ones(3),)), tmp_path / "marker.pt2")
    assert torch.export.load(tmp_path / "marker.pt2").module()(torch.ones(3)).tolist() == [
        2,
        1.5,
        2,
    ]


def test_a_compiled_median_of_any_length():
    def median(x):
        return strida.kth_value(x, (x.shape[0] + 1) // 2)

    function = compiled(median, dynamic=True)
    for length in (101, 200):
        x = (torch.arange(length) % 7.0).requires_grad_()
        assert_close(*(weighted_gradients(each(x), x) for each in (function, median)))


@each_case
def test_per_sample_gradients(case):
    def loss(function):
        return lambda *inputs: function(*inputs).sin().sum()

    samples = [case.inputs(seed=seed) for seed in range(2)]
    batch = [torch.stack(column, -1).detach() for column in zip(*samples, strict=True)]
    every = tuple(range(len(batch)))
    grads = torch.vmap(torch.func.grad(loss(case.ours), every), -1)(*batch)
    for item, inputs in enumerate(samples):
        expected = torch.autograd.grad(loss(case.theirs)(*inputs), inputs)
        assert_close([grad[item] for grad in grads], list(expected))


def test_vmap_over_indices_lengths_and_positions():
    table = torch.randn(4, 5, requires_grad=True)

    def look_up(rows):
        taken = strida.mesh_take(table, {0: rows})
        best = strida.topk(table[:2], 2, lengths=rows).indices
        constant = strida.sum(table.detach())
        positions = strida.argmax(taken, keepdims=True), strida.argmin(taken, -1)
        return taken, best, constant, *positions, strida.check_non_finite(taken / rows[0])

    batch = torch.tensor([[0, 3], [2, 2], [1, 0]])
    results = torch.vmap(look_up)(batch)
    expected = tuple(map(torch.stack, zip(*map(look_up, batch), strict=True)))
    assert_close(results, expected)
    assert_close(*(weighted_gradients(each[0], table) for each in (results, expected)))


def test_transforms_under_the_compiler():
    per_sample = torch.vmap(torch.func.grad(lambda x: strida.sum_squares(strida.topk(x, 1).values)))
    assert compiled(per_sample)(torch.tensor([[1.0, 2], [4, 3]])).tolist() == [[0, 4], [8, 0]]


def test_forward_mode_is_refused():
    with pytest.raises(TypeError, match="forward-mode"):
        torch.func.jvp(strida.sum, (torch.ones(2),), (torch.ones(2),))
    with pytest.raises(TypeError, match="forward-mode"):
        torch.func.hessian(strida.sum_squares)(torch.ones(2))


@pytest.mark.parametrize(
    ("call", "where"),
    [
        (lambda x: strida.mesh_take(x, {0: [1, 2]}), r"mesh_take: index\[0\]"),
        (lambda x: strida.mesh_take(x, {0: range(-1, 2)}), r"mesh_take: index\[0\]"),
        (lambda x: strida.mesh_set(x, {0: slice(2)}, [1, 2]), "mesh_set: values"),
        (lambda x: strida.topk(x, 1, lengths=2), "topk: lengths"),
    ],
)
def test_host_data_is_not_uploaded_during_a_graph_capture(call, where, monkeypatch):
    with (
        torch._subclasses.FakeTensorMode(allow_non_fake_inputs=True),
        monkeypatch.context() as patch,
    ):
        x = torch.empty(4, device="cuda:0")
        patch.setattr(torch.cuda, "is_initialized", lambda: True)
        patch.setattr(torch.cuda, "is_current_stream_capturing", lambda: True)
        with pytest.raises(TypeError, match=f"^{where}: .*graph capture"):
            call(x)
