"""Writes this folder's files for the version of strida that runs it.

Run it once for each release, from that release's build, and never write a version's files again:
they stand for what users have on their disks.

    python tests/python/stored/write.py
"""

from pathlib import Path

import torch

import strida
import strida.torch

FOLDER = Path(__file__).parent / strida.__version__


class Trainable(torch.nn.Module):
    """Exported with gradients enabled, so that its writes go to copies."""

    def forward(self, x, rows):
        totals = [f(x, 1) for f in (strida.sum, strida.mean, strida.sum_squares, strida.prod)]
        return (
            *totals,
            strida.sum(x, keepdims=True, dtype=torch.float64),
            strida.min(x, 0),
            strida.max(x),
            strida.abs_max(x, 1),
            strida.logsumexp(x, 0, dtype=torch.float64),
            strida.argmin(x),
            strida.argmax(x, 1, keepdims=True),
            *strida.topk(x, 3, lengths=rows + 2, index_dtype=torch.int32),
            strida.kth_value(x, 2, 0, largest=True),
            strida.mesh_take(x, {0: rows - 1, 1: slice(1, None, 2)}, mode="skip", fill=0.1),
            strida.mesh_take(x, {1: x[0] > 0}),
            torch.ops.strida.mesh_take_backward(x, [5, 6], [0], [rows], False, "raise"),
            strida.mesh_set(x.clone(), {1: rows[:, None]}, 0.1, batched=True),
            strida.mesh_add(x.clone(), {0: rows}, x),
            strida.check_non_finite([x, x[0] / 0]),
            strida.global_norm([x, x[0].double()]),
            strida.flatten([x, x.T], order="F", dtype=torch.bfloat16),
        )


class Writing(torch.nn.Module):
    """Exported without gradients, so that its writes stay in place."""

    def forward(self, x, rows):
        table, pieces = x.clone(), [x.new_zeros(6, 3), x.new_zeros(6, dtype=torch.float16)]
        strida.mesh_set(table, {0: rows[:1]}, [n / 10 for n in range(6)])
        strida.mesh_add(table, {0: rows}, x)
        flag = strida.check_non_finite([table], scale=0.3)
        strida.unflatten(table.view(-1), pieces, order="F")
        _, copies = torch.ops.strida.check_non_finite_of_scaled([x], x[0, 0])
        return table, flag, *pieces, *copies


class Tokens(torch.nn.Module):
    def forward(self, x, rows):
        where, bitmask = x > -1, (rows + 0b111100).int()[:, None]
        heat = x[:, 0].abs() + 0.5
        softmax = heat, None, where, bitmask
        head = x.round(), x.flip(0).round()
        best = x.new_zeros(4, 3), rows.new_full((4, 3), -1)
        strida.topk_update(*best, x, first_id=2**40, where=where)
        strida.topk_update(*best, x[:, :4], x_ids=rows - 1, skipna=True)
        return (
            *strida.sample(x, temperature=0.8, top_k=4, top_p=0.9, min_p=0.1, seed=-7, step=2),
            *strida.sample(x, temperature=heat, top_k=rows, seed=rows, step=rows, where=where),
            *strida.sample(x, top_p=heat / 3, min_p=heat / 9, uniform=rows / 4, bitmask=bitmask),
            *strida.sample(x, seed=0, where=where & (rows > 0)[:, None], mode="skip"),
            strida.log_probs(x, rows - 1, temperature=0.8),
            strida.log_probs(x, rows.expand(4, 4), temperature=heat, where=where, bitmask=bitmask),
            torch.ops.strida.log_probs_backward(x, heat, *softmax, rows),
            torch.ops.strida.token_scores_backward(x, heat, heat, heat, *softmax, rows),
            # PyTorch's own exp goes into these two, so their last bits may change.
            torch.ops.strida.log_probs_excess(x, *softmax, x.argmax(1, True)).bfloat16(),
            torch.ops.strida.log_probs_entropy(x, *softmax).bfloat16(),
            strida.penalize(x, rows[:, None], repetition=1.5, bias=(rows[:2], x[0, :2])),
            strida.penalize(penalized := x.clone(), rows[:, None], presence=heat, out=penalized),
            strida.kept_tokens(x, top_p=0.8, min_p=0.1, order="vllm", where=where),
            *strida.token_scores(x, rows - 1, temperature=heat, bitmask=bitmask),
            # Products of small integers are exact in any matrix library.
            *strida.torch.head_scores(*head, rows, temperature=0.8),
            torch.ops.strida.head_scores_backward(
                *head, x[:, 0], None, heat, heat, 0.8, rows, [False, False, True, False]
            )[2].bfloat16(),
            *strida.topk(x, 5, where=where, skipna=True, bitmask=bitmask),
            *best,
            *torch.ops.strida.topk_update(*best, x, 9, None, True, None, False),
        )


class Statistics(torch.nn.Module):
    def forward(self, x, rows):
        where, holed = x[0] < 0.5, x.masked_fill(x < -1, float("nan"))
        names = "sum mean sum_squares prod min max abs_max logsumexp argmin argmax var std median"
        return (
            *(getattr(strida, name)(holed, 1, where=where, skipna=True) for name in names.split()),
            strida.count(holed, 0, keepdims=True),
            strida.sum(x, weights=x[1]),
            strida.mean(holed, 0, skipna=True, weights=x.abs()),
            strida.var(x, (0, 1), ddof=1.5, dtype=torch.float64),
            *strida.moments(holed, 1, ddof=1, where=where, skipna=True),
            strida.quantile(x, [0.1, 0.75], 1, keepdims=True),
            strida.quantile(rows, 0.5, method="lower"),
            strida.group_reduce(holed, rows - 1, 3, "mean", dtype=torch.float64, skipna=True),
            strida.group_reduce(x.T, rows, 4, "max", 1),
            strida.std(x, 0, weights=rows),
            strida.group_reduce(holed, rows // 2, 2, "var", skipna=True, where=where, ddof=1),
            strida.group_reduce(x, rows // 2, 2, "std", weights=rows + 1),
            *strida.comoments(holed, x[0], 1, ddof=1, where=where, skipna=True),
            strida.cov(x, rows[:, None], 0, keepdims=True),
            strida.corr(x[0].double(), x, -1),
            strida.group_quantile(holed, rows // 2, 2, [0.1, 0.5], method="hazen", skipna=True),
            strida.moving(holed, 3, "std", center=True, min_count=2, ddof=1),
            strida.moving_quantile(x.detach(), 2, 0.25, 0, min_count=1),
        )


def write_program(name, module, inputs):
    program = torch.export.export(module, inputs)
    for node in program.graph.nodes:  # These name the folders of whoever runs this.
        node.meta.pop("stack_trace", None)
    torch.export.save(program, FOLDER / f"{name}.pt2")
    return program.module()(*inputs)


def scaler_states():
    """A scaler's state after a step that overflows, and after each of three more that do not."""
    weight = torch.nn.Parameter(torch.zeros(()))
    optimizer = torch.optim.SGD([weight], 1)
    scaler, states = strida.torch.GradScaler("cpu", 96.0, 3.0, 0.25, 3), []
    for slope in (float("inf"), 1, 1, 1):
        optimizer.zero_grad()
        scaler.scale(weight * slope).backward()
        scaler.step(optimizer)
        scaler.update()
        states.append(scaler.state_dict())
    return states


def main():
    FOLDER.mkdir()
    x = torch.randn(4, 6, generator=torch.Generator().manual_seed(0))
    inputs = x, torch.tensor([3, 0, 3, 1])
    results = {"trainable": write_program("trainable", Trainable(), inputs)}
    results["statistics"] = write_program("statistics", Statistics(), inputs)
    with torch.no_grad():
        results["tokens"] = write_program("tokens", Tokens(), inputs)
        results["writing"] = write_program("writing", Writing(), inputs)
    names = [n for n in torch._C._dispatch_get_all_op_names() if n.startswith("strida::")]
    schemas = [getattr(torch.ops.strida, n.removeprefix("strida::")).default._schema for n in names]
    expected = {"inputs": inputs, "results": results, "schemas": sorted(map(str, schemas))}
    torch.save(expected, FOLDER / "expected.pt")
    torch.save(scaler_states(), FOLDER / "scaler.pt")


if __name__ == "__main__":
    main()
