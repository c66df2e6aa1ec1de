"""Prints a hash of each public operator's results, which is the same on every system.

The inputs are made of random integers by exact steps, so that they too are the same everywhere.

usage: digest.py
"""

import hashlib
import inspect
import itertools
import math
import sys

import ml_dtypes
import numpy as np

import strida

NOT_OPERATORS = {"build_info", "get_num_threads", "set_num_threads", "synchronize"}
FLOATS = [np.float32, np.float64, np.float16, ml_dtypes.bfloat16]
REALS = [*FLOATS, np.int8, np.uint16, np.int32, np.int64]
# Short rows, rows of several leaves, and enough work for several threads.
SHAPES = [(37, 13), (5, 2500), (130, 4099)]


def integers(shape, limit, seed=1):
    bits = np.random.PCG64(seed).random_raw(math.prod(shape))
    return (bits % limit).astype(np.int64).reshape(shape)


def numbers(shape, dtype, seed=0, holes=False):
    """Floats lie in [-8, 8), and have more bits than a sum of them can keep."""
    if dtype not in FLOATS:
        return integers(shape, 1 << 20, seed).astype(dtype)
    values = (integers(shape, 1 << 52, seed) - (1 << 51)) / (1 << 48)
    if holes:
        values[integers(shape, 29, seed + 1) == 0] = np.nan
    return values.astype(dtype)


def inputs(dtypes, holes=False):
    """The largest shape comes only in the first type."""
    for dtype, shape in itertools.product(dtypes, SHAPES):
        if shape != SHAPES[-1] or dtype == dtypes[0]:
            yield numbers(shape, dtype, holes=holes)


def along_axes(*arguments, dtypes=REALS, axes=(0, 1, None), takes_masks=True):
    def cases(operator):
        for x, axis in itertools.product(inputs(dtypes), axes):
            yield operator(x, *arguments, axis)
        if takes_masks:
            for x, axis in itertools.product(inputs(dtypes, holes=True), axes):
                yield operator(x, *arguments, axis, skipna=True, where=integers(x.shape, 5) > 0)

    return cases


def count(operator):
    for x, axis in itertools.product(inputs(REALS, holes=True), (0, 1, None)):
        yield operator(x, axis)


def weighted(operator):
    yield from along_axes()(operator)
    for x, axis in itertools.product(inputs(FLOATS), (0, 1)):
        yield operator(x, axis, weights=integers(x.shape, 1000) / 64)
    # The total leaves the range on the way, and gets a second try.
    yield operator(np.repeat(np.float32([3e38, -3e38, 1e30]), 2048))


def pairs(operator):
    for x, axis in itertools.product(inputs(REALS, holes=True), (0, 1, None)):
        yield operator(x, numbers(x.shape, np.float32, seed=7), axis, skipna=True)


def groups(*choices):
    def cases(operator):
        for x, axis, choice in itertools.product(inputs(REALS, holes=True), (0, 1), choices):
            yield operator(x, integers([x.shape[axis]], 5) - 1, 4, choice, axis, skipna=True)

    return cases


def windows(*choices):
    def cases(operator):
        for x, axis, choice in itertools.product(inputs(REALS, holes=True), (0, 1), choices):
            yield operator(x, 4, choice, axis, min_count=2)
            yield operator(x, 101, choice, axis, center=True, min_count=2)

    return cases


def topk(operator):
    for k in (3, 50, 1500):
        yield from along_axes(k, axes=(0, 1))(operator)


def topk_update(operator):
    for x in inputs(REALS):
        best = np.zeros((len(x), 9), x.dtype), np.full((len(x), 9), -1, np.int64)
        operator(*best, x)
        yield operator(*best, x[::-1], first_id=x.shape[1])


def cuts(**always):
    def cases(operator):
        settings = [{}, {"top_k": 7}, {"top_p": 0.9}, {"min_p": 0.05, "top_p": 0.99}]
        for x, setting in itertools.product(inputs(FLOATS), settings):
            yield operator(x, temperature=0.75, **setting, **always)

    return cases


def scores(operator):
    for x in inputs(FLOATS):
        yield operator(x, integers([len(x)], x.shape[1]), temperature=0.75)


def penalize(operator):
    for x in inputs(FLOATS):
        history = integers((len(x), 40), x.shape[1])
        yield operator(x, history, prompt_length=9, repetition=1.3, frequency=0.1, presence=0.2)


def mesh(writes):
    def cases(operator):
        for x in inputs(REALS):
            index = {0: integers([20], len(x)), 1: integers([300], x.shape[1])}
            values = [numbers((20, 300), x.dtype.type, seed=7)] if writes else []
            yield operator(x, index, *values)

    return cases


def check_non_finite(operator):
    for holes in (False, True):
        tensors = list(inputs(FLOATS, holes))
        yield operator(tensors, scale=0.3)
        yield from tensors


def global_norm(operator):
    for dtype in FLOATS:
        yield operator(list(inputs([dtype])))


def flatten(operator):
    for dtype, order in itertools.product(FLOATS, "CF"):
        yield operator(list(inputs(FLOATS)), order=order, dtype=dtype)


def unflatten(operator):
    tensors = list(inputs(FLOATS))
    operator(numbers([sum(x.size for x in tensors)], np.float64), tensors, order="F")
    yield from tensors


CASES = {
    **dict.fromkeys(["argmax", "argmin", "max", "min"], along_axes()),
    **dict.fromkeys(["median", "moments", "prod", "sum_squares"], along_axes()),
    **dict.fromkeys(["abs_max", "logsumexp"], along_axes(dtypes=FLOATS)),
    **dict.fromkeys(["mean", "std", "sum", "var"], weighted),
    **dict.fromkeys(["comoments", "corr", "cov"], pairs),
    "check_non_finite": check_non_finite,
    "count": count,
    "flatten": flatten,
    "global_norm": global_norm,
    "group_quantile": groups(0.5, [0.1, 0.9]),
    "group_reduce": groups("sum", "mean", "var", "max"),
    "kept_tokens": cuts(),
    "kth_value": along_axes(4, axes=(0, 1), takes_masks=False),
    "log_probs": scores,
    "mesh_add": mesh(writes=True),
    "mesh_set": mesh(writes=True),
    "mesh_take": mesh(writes=False),
    "moving": windows("sum", "mean", "std", "min", "count"),
    "moving_quantile": windows(0.3),
    "penalize": penalize,
    "quantile": along_axes([0.01, 0.3, 0.95]),
    "sample": cuts(seed=11, step=3),
    "token_scores": scores,
    "topk": topk,
    "topk_update": topk_update,
    "unflatten": unflatten,
}


def digest_of(name):
    digest = hashlib.sha256()
    for result in CASES[name](getattr(strida, name)):
        for array in result if isinstance(result, tuple) else [result]:
            digest.update(f"{array.dtype.name} {array.shape}".encode())
            digest.update(array.tobytes())
    return digest.hexdigest()


def main():
    public = {name for name in strida.__all__ if inspect.isfunction(getattr(strida, name))}
    operators = sorted(public - NOT_OPERATORS)
    if missing := [name for name in operators if name not in CASES]:
        sys.exit(f"the digest has no case for {', '.join(missing)}")
    sys.stdout.reconfigure(newline="\n")
    for name in operators:
        print(digest_of(name), name)


if __name__ == "__main__":
    main()
