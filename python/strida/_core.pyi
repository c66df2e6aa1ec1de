"""The native module. An operator gives NotImplemented for a call that needs strida._routing."""

from collections.abc import Callable, Sequence
from typing import Any, SupportsFloat, SupportsIndex, TypeAlias

from strida._types import (
    Array,
    ArrayLike,
    Axes,
    BuildInfo,
    Comoments,
    CutOrder,
    DType,
    GroupOp,
    Index,
    Mode,
    Moments,
    Order,
    QuantileMethod,
    Result,
    Sample,
    Setting,
    TokenScores,
    TopK,
)

_Optional: TypeAlias = ArrayLike | None
_Pair: TypeAlias = tuple[Array, Array] | None

version: str
# The names of each operator's parameters, in their order.
parameters: dict[str, tuple[str, ...]]

def set_num_threads(n: int, /) -> None: ...
def get_num_threads() -> int: ...
def synchronize(cuda_device: int | None, /) -> None: ...
def build_info() -> BuildInfo: ...

# Whether a tracer, a dispatch mode or a transform of torch.func expects to see every operator.
def is_watched() -> bool: ...

# Whether this is an object that strida._masked.split unwraps, or has one among its items.
def holds_container(items: object, /) -> bool: ...

# The types of the results of the operator whose result `call` returns, from its query alone. A
# tensor of PyTorch's stands for one element of its type and rank, and needs no memory.
def result_types(call: Callable[[], object], /) -> list[str]: ...

# The scratch memory of the last operator that `call` runs.
def workspace_size(call: Callable[[], object], /) -> int: ...

# ---- Reductions and statistics ----

def sum(
    x: ArrayLike,
    axis: Axes = ...,
    keepdims: bool = ...,
    dtype: DType = ...,
    out: Array | None = ...,
    where: _Optional = ...,
    skipna: bool = ...,
    weights: _Optional = ...,
) -> Result: ...

mean = sum

def prod(
    x: ArrayLike,
    axis: Axes = ...,
    keepdims: bool = ...,
    dtype: DType = ...,
    out: Array | None = ...,
    where: _Optional = ...,
    skipna: bool = ...,
) -> Result: ...

sum_squares = prod
logsumexp = prod

def min(
    x: ArrayLike,
    axis: Axes = ...,
    keepdims: bool = ...,
    dtype: None = ...,
    out: Array | None = ...,
    where: _Optional = ...,
    skipna: bool = ...,
) -> Result: ...

max = min
abs_max = min

def argmin(
    x: ArrayLike,
    axis: SupportsIndex | None = ...,
    keepdims: bool = ...,
    dtype: None = ...,
    out: Array | None = ...,
    where: _Optional = ...,
    skipna: bool = ...,
) -> Result: ...

argmax = argmin

def count(
    x: ArrayLike,
    axis: Axes = ...,
    keepdims: bool = ...,
    dtype: None = ...,
    out: Array | None = ...,
    where: _Optional = ...,
) -> Result: ...
def var(
    x: ArrayLike,
    axis: Axes = ...,
    keepdims: bool = ...,
    dtype: DType = ...,
    out: Array | None = ...,
    where: _Optional = ...,
    skipna: bool = ...,
    weights: _Optional = ...,
    ddof: float = ...,
) -> Result: ...

std = var

def moments(
    x: ArrayLike,
    axis: Axes = ...,
    keepdims: bool = ...,
    dtype: DType = ...,
    where: _Optional = ...,
    skipna: bool = ...,
    ddof: float = ...,
) -> Moments: ...
def comoments(
    x: ArrayLike,
    y: ArrayLike,
    axis: Axes = ...,
    keepdims: bool = ...,
    where: _Optional = ...,
    skipna: bool = ...,
    ddof: float = ...,
) -> Comoments: ...
def cov(
    x: ArrayLike,
    y: ArrayLike,
    axis: Axes = ...,
    keepdims: bool = ...,
    out: Array | None = ...,
    where: _Optional = ...,
    skipna: bool = ...,
    ddof: float = ...,
) -> Result: ...

corr = cov

def quantile(
    x: ArrayLike,
    q: ArrayLike,
    axis: Axes,
    method: QuantileMethod,
    keepdims: bool = ...,
    where: _Optional = ...,
    skipna: bool = ...,
    out: Array | None = ...,
) -> Result: ...
def group_quantile(
    x: ArrayLike,
    labels: ArrayLike,
    size: SupportsIndex,
    q: ArrayLike,
    axis: SupportsIndex,
    method: QuantileMethod,
    where: _Optional = ...,
    skipna: bool = ...,
    out: Array | None = ...,
) -> Result: ...
def group_reduce(
    x: ArrayLike,
    labels: ArrayLike,
    size: SupportsIndex,
    op: GroupOp,
    axis: SupportsIndex,
    dtype: DType = ...,
    skipna: bool = ...,
    out: Array | None = ...,
    where: _Optional = ...,
    weights: _Optional = ...,
    ddof: float = ...,
) -> Result: ...

# ---- Selection and tokens ----

def moving(
    x: ArrayLike,
    window: SupportsIndex,
    op: GroupOp,
    axis: SupportsIndex,
    center: bool,
    min_count: SupportsIndex | None,
    ddof: float,
    out: Array | None = ...,
) -> Result: ...
def moving_quantile(
    x: ArrayLike,
    window: SupportsIndex,
    q: SupportsFloat,
    axis: SupportsIndex,
    center: bool,
    min_count: SupportsIndex | None,
    method: QuantileMethod,
    out: Array | None = ...,
) -> Result: ...
def topk(
    x: ArrayLike,
    k: SupportsIndex,
    axis: SupportsIndex,
    largest: bool,
    sorted: bool,
    lengths: _Optional = ...,
    index_dtype: DType = ...,
    out: _Pair = ...,
    where: _Optional = ...,
    skipna: bool = ...,
    bitmask: _Optional = ...,
) -> TopK: ...
def topk_update(
    values: Array,
    ids: Array,
    x: ArrayLike,
    first_id: SupportsIndex,
    x_ids: _Optional,
    largest: bool,
    where: _Optional = ...,
    skipna: bool = ...,
) -> TopK: ...
def kth_value(
    x: ArrayLike,
    k: SupportsIndex,
    axis: SupportsIndex,
    largest: bool = ...,
    keepdims: bool = ...,
    out: Array | None = ...,
) -> Result: ...
def log_probs(
    logits: ArrayLike,
    ids: ArrayLike,
    temperature: Setting = ...,
    where: _Optional = ...,
    bitmask: _Optional = ...,
    out: Array | None = ...,
) -> Result: ...
def log_probs_gradient(
    logits: ArrayLike,
    ids: ArrayLike,
    upstream: ArrayLike,
    temperature: Setting = ...,
    where: _Optional = ...,
    bitmask: _Optional = ...,
) -> Result: ...
def sample(
    logits: ArrayLike,
    temperature: Setting,
    top_k: Setting,
    top_p: Setting,
    min_p: Setting,
    seed: Setting | None,
    step: Setting,
    uniform: Setting | None,
    where: _Optional = ...,
    bitmask: _Optional = ...,
    out: _Pair = ...,
    mode: Mode = ...,
    order: CutOrder = ...,
) -> Sample: ...
def kept_tokens(
    logits: ArrayLike,
    temperature: Setting,
    top_k: Setting,
    top_p: Setting,
    min_p: Setting,
    order: CutOrder = ...,
    where: _Optional = ...,
    bitmask: _Optional = ...,
    out: Array | None = ...,
) -> Result: ...
def token_scores(
    logits: ArrayLike,
    ids: ArrayLike,
    temperature: Setting = ...,
    where: _Optional = ...,
    bitmask: _Optional = ...,
) -> TokenScores: ...
def token_scores_gradient(
    logits: ArrayLike,
    ids: ArrayLike,
    log_probs_upstream: _Optional = ...,
    entropy_upstream: _Optional = ...,
    logsumexp_upstream: _Optional = ...,
    temperature: Setting = ...,
    where: _Optional = ...,
    bitmask: _Optional = ...,
) -> Result: ...
def penalize(
    logits: ArrayLike,
    history: _Optional = ...,
    prompt_length: Setting = ...,
    repetition: Setting = ...,
    frequency: Setting = ...,
    presence: Setting = ...,
    bias_ids: _Optional = ...,
    bias_values: _Optional = ...,
    out: Array | None = ...,
) -> Result: ...

# ---- Meshes and lists ----

def mesh_take(
    x: ArrayLike, index: Index, batched: bool, mode: Mode, fill: complex, out: Array | None = ...
) -> Result: ...
def mesh_set(x: Array, index: Index, values: ArrayLike, batched: bool, mode: Mode) -> Result: ...

mesh_add = mesh_set

def check_non_finite(
    tensors: Sequence[Any], scale: Array | float | None = ..., out: Array | None = ...
) -> Result: ...
def global_norm(tensors: Sequence[Any], out: Array | None = ...) -> Result: ...
def flatten(
    tensors: Sequence[Any], order: Order, dtype: DType = ..., out: Array | None = ...
) -> Result: ...
def unflatten(flat: ArrayLike, tensors: Sequence[Any], order: Order) -> Any: ...
