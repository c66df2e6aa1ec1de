"""The types in the public signatures, and the limit on their arrays."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Literal, NamedTuple, Protocol, SupportsIndex, TypeAlias, TypedDict, TypeVar

MAX_RANK = 8


class Array(Protocol):
    """A NumPy array, a PyTorch tensor or any other DLPack producer."""

    def __dlpack__(self) -> Any: ...


class ConvertibleToNumpy(Protocol):
    """A NumPy scalar, a pandas series and the like."""

    def __array__(self) -> Any: ...


ArrayT = TypeVar("ArrayT", bound=Array)
ArrayLike: TypeAlias = Array | ConvertibleToNumpy | Sequence[Any] | complex
# An array of the input's kind. Its element type depends on the arguments' values.
Result: TypeAlias = Any
# A framework's dtype, a scalar type such as numpy.float32, or a name such as "bfloat16".
DType: TypeAlias = object
Axes: TypeAlias = SupportsIndex | Sequence[SupportsIndex] | None
Index: TypeAlias = Mapping[int, ArrayLike | slice]
Mode: TypeAlias = Literal["raise", "skip"]
CutOrder: TypeAlias = Literal["transformers", "vllm", "llama.cpp"]
Order: TypeAlias = Literal["C", "F", "c", "f"]
Tensors: TypeAlias = Iterable[ArrayLike] | Array
# One number for all rows, or an array with an entry for each.
Setting: TypeAlias = ArrayLike
QuantileMethod: TypeAlias = Literal[
    "linear",
    "lower",
    "higher",
    "nearest",
    "midpoint",
    "inverted_cdf",
    "averaged_inverted_cdf",
    "closest_observation",
    "interpolated_inverted_cdf",
    "hazen",
    "weibull",
    "median_unbiased",
    "normal_unbiased",
]
GroupOp: TypeAlias = Literal["sum", "mean", "count", "min", "max", "var", "std"]


class BuildInfo(TypedDict):
    """What `build_info` reports."""

    version: str
    cpu_isa: str
    cuda: str | None


class TopK(NamedTuple):
    """The elements that `topk` selected, and their positions along the axis."""

    values: Result
    indices: Result


class Sample(NamedTuple):
    """The token that `sample` drew from each row, and its log-probability among those kept."""

    ids: Result
    log_probs: Result


class TokenScores(NamedTuple):
    """What `token_scores` gives."""

    log_probs: Result
    entropy: Result
    logsumexp: Result
    rank: Result


class Comoments(NamedTuple):
    """What `comoments` gives."""

    count: Result
    mean_x: Result
    mean_y: Result
    var_x: Result
    var_y: Result
    cov: Result


class Moments(NamedTuple):
    """What `moments` gives."""

    count: Result
    mean: Result
    var: Result
