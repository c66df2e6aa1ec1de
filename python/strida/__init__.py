"""Fast, reproducible, memory-bound tensor operators for NumPy, PyTorch and other DLPack arrays.

Arrays are read where they lie, in any layout, and results are of the caller's kind, on the caller's
device. A result has the same bits on any number of threads, any instruction set and any device.

PyTorch's tensors may require grad, and calls may be compiled. `strida.torch` adds a gradient scaler
and clipping, and `strida.distributed` works across processes. `strida.numpy`, `strida.xarray`,
`strida.dask` and `strida.transformers` bring strida to the programs written for those packages.
"""

import importlib as _importlib
import typing as _typing

from strida._core import version as __version__
from strida._lists import check_non_finite, flatten, global_norm, unflatten
from strida._mesh import mesh_add, mesh_set, mesh_take
from strida._process import build_info, get_num_threads, set_num_threads, synchronize
from strida._reductions import (
    abs_max,
    argmax,
    argmin,
    logsumexp,
    max,
    mean,
    min,
    prod,
    sum,
    sum_squares,
)
from strida._selection import kth_value, topk, topk_update
from strida._statistics import (
    comoments,
    corr,
    count,
    cov,
    group_quantile,
    group_reduce,
    median,
    moments,
    quantile,
    std,
    var,
)
from strida._tokens import kept_tokens, log_probs, penalize, sample, token_scores
from strida._types import Comoments, Moments, Sample, TokenScores, TopK
from strida._windows import moving, moving_quantile

__all__ = [
    "Comoments",
    "Moments",
    "Sample",
    "TokenScores",
    "TopK",
    "__version__",
    "abs_max",
    "argmax",
    "argmin",
    "build_info",
    "check_non_finite",
    "comoments",
    "corr",
    "count",
    "cov",
    "flatten",
    "get_num_threads",
    "global_norm",
    "group_quantile",
    "group_reduce",
    "kept_tokens",
    "kth_value",
    "log_probs",
    "logsumexp",
    "max",
    "mean",
    "median",
    "mesh_add",
    "mesh_set",
    "mesh_take",
    "min",
    "moments",
    "moving",
    "moving_quantile",
    "penalize",
    "prod",
    "quantile",
    "sample",
    "set_num_threads",
    "std",
    "sum",
    "sum_squares",
    "synchronize",
    "token_scores",
    "topk",
    "topk_update",
    "unflatten",
    "var",
]

if _typing.TYPE_CHECKING:
    from strida import distributed as distributed
    from strida import torch as torch
else:

    def __getattr__(name: str) -> object:
        """The modules that build on other packages are imported when they are first used."""
        if name in ("dask", "distributed", "numpy", "torch", "transformers", "xarray"):
            return _importlib.import_module(f"strida.{name}")
        raise AttributeError(f"module 'strida' has no attribute {name!r}")
