"""The cases that judge the CUDA back end: at a GPU's sizes, and at those of a decode step."""

import dataclasses
import math
from typing import Any, Self

from strida.bench import _cases
from strida.bench._cases import SPREADS, Case

# The other suites' families, with the rest of the operators.
_MORE = {
    "reductions": ("abs_max",),
    "lists": ("unflatten",),
    "tokens": ("penalize", "kept_tokens", "token_scores"),
    "statistics": ("count", "var", "std", "moments", "comoments", "cov", "corr"),
    "quantiles": ("median", "quantile"),
    "groups": ("group_reduce", "group_quantile"),
    "windows": ("moving", "moving_quantile"),
}
FAMILIES = _cases.FAMILIES | {n: _cases.FAMILIES.get(n, ()) + ops for n, ops in _MORE.items()}
_DATA = ("normal", "ascending", "few", *SPREADS)
_DRY_RUN_ELEMENTS = 20_000


@dataclasses.dataclass(frozen=True)
class GpuCase(Case):
    """A case with more options. One that is true or false is written as its name alone."""

    groups: int = 0  # labels are random, along the first axis unless another is named
    window: int = 0
    of: str = "sum"  # what is taken of a group or a window; its quantile is the median
    where: tuple[int, ...] = ()  # the axes along which a mask varies; it broadcasts along the rest
    weights: tuple[int, ...] = ()  # likewise
    skipna: bool = False  # and 5% of the values are NaN
    unsorted: bool = False
    zipf: bool = False  # indices or labels follow that law
    greedy: bool = False
    tensors: bool = False  # the settings of a draw lie on the device
    backward: bool = False  # with the gradient of the scores

    @classmethod
    def parse(cls, text: str) -> Self:
        own: dict[str, Any] = {field.name: field.default for field in dataclasses.fields(cls)}
        common, options = [], dict[str, Any]()
        for word in text.split():
            name, _, value = word.partition("=")
            if name not in own or hasattr(Case, name):
                common.append(word)
            elif isinstance(default := own[name], tuple):
                options[name] = tuple(map(int, value.split(",")))
            else:
                options[name] = default is False or type(default)(value)
        case = super().parse(" ".join(common)).but(**options)
        if case.data not in _DATA or case.offset:
            raise ValueError(
                f"the gpu suite takes no offset, and only this data: {', '.join(_DATA)}"
            )
        for family, option in (("groups", "groups"), ("windows", "window")):
            if case.family == family and getattr(case, option) < 1:
                raise ValueError(f"{case.op} needs {option}=N")
        return case

    def __str__(self) -> str:
        return super().__str__().replace("=True", "")

    @property
    def family(self) -> str:
        return (
            next((name for name, ops in FAMILIES.items() if self.op in ops), "") or super().family
        )

    def for_dry_run(self) -> Self:
        """The same kind of case, small enough to take no time on a CPU."""
        shape = list(self.shape)
        while math.prod(shape) > _DRY_RUN_ELEMENTS:
            shape[shape.index(max(shape))] = max(shape) // 2 - 1 | 1
        shape = [min(extent, 32) for extent in shape] if self.layers else shape
        seen = [shape[axis] for axis in self.permute] or shape
        length = seen[self.axis[0] if self.axis else -1]
        return self.but(
            shape=tuple(shape),
            k=min(self.k, (length + 1) // 2),
            tile=min(self.tile, seen[-1] // 3),
            index=tuple((axis, min(count, seen[axis])) for axis, count in self.index),
            count=min(self.count, 5),
            layers=min(self.layers, 1),
            groups=min(self.groups, 3),
            window=min(self.window, length // 2 | 1),
        )


def _parse(lines: str) -> list[GpuCase]:
    return [GpuCase.parse(line) for line in lines.strip().splitlines()]


# The bars: a share of the read rate for long rows, a time for one row, and for every case a ratio
# to PyTorch.
LEAST_SHARE, MOST_SECONDS, LEAST_RATIO = 0.9, 10e-6, 0.9
ONE_ROW = GpuCase.parse("topk 1x128256 k=50")
LONG_ROWS = _parse("""
    topk 2048x151936 k=50
    topk 2048x151936 k=50 dtype=bfloat16
    sum 16384x16384 axis=1
    sum 16384x16384 axis=1 dtype=bfloat16
    max 16384x16384 axis=1
    max 16384x16384 axis=1 dtype=bfloat16
    argmax 2048x151936 axis=1
    argmax 2048x151936 axis=1 dtype=bfloat16
""")
_OTHER_OPERATORS = _parse("""
    sample 32x151936 k=50 top_p=0.9 data=logits
    kept_tokens 32x151936 top_p=0.9 data=logits
    penalize 32x151936 data=logits
    log_probs 2048x151936 dtype=bfloat16 data=logits
    token_scores 2048x151936 dtype=bfloat16 data=logits backward
    topk_update 128x131072 k=100 tile=4096
    kth_value 32768x4096 k=2048
    mean 730x180000 axis=0 skipna
    sum_squares 65536x4096 axis=1 dtype=bfloat16
    prod 8192x16384 axis=1
    logsumexp 1024x151936 axis=1
    min 730x360x512 axis=1,2 where=1,2
    argmin 730x180000 axis=0
    abs_max 16384x16384 axis=1 dtype=bfloat16
    count 730x180000 axis=0 skipna
    var 8192x16384 axis=1
    std 730x180000 axis=0 skipna
    moments 128000000
    comoments 4096x16384 axis=1
    cov 730x90000 axis=0
    corr 64000000
    median 731x90000 axis=0 skipna
    quantile 30000000
    group_reduce 730x180000 groups=12 of=mean
    group_quantile 730x45000 groups=12
    moving 730x90000 axis=0 window=31 of=mean
    moving_quantile 730x45000 axis=0 window=11
    mesh_take 50257x768 index=0:262144
    mesh_set 262144x1024 index=0:65536 dtype=bfloat16
    mesh_add 50257x768 index=0:262144
    check_non_finite 50257x1024 layers=24 dtype=float16
    global_norm 50257x1024 layers=24 dtype=float16
    flatten 50257x1024 layers=24 dtype=float16
    unflatten 50257x1024 layers=24 dtype=float16
""")
# Ordinary calls that a plain design would make very slow.
CLIFFS = _parse("""
    group_reduce 8000000 groups=8
    group_reduce 100000000 groups=1000
    median 4096x32768 axis=1
    median 10957x12000 axis=0
    mean 730x360x512 axis=1,2 weights=1
    sum 730x360x512 axis=1,2 where=1
    var 8191x16381 axis=1
    sample 1x151936 top_p=0.9 data=logits
    sample 1x151936 top_p=0.9 data=logits tensors
    sample 1x151936 data=logits greedy tensors
""")
_OTHER_SHAPES = _parse("""
    topk 1024x151936 k=50 where=0,1
    logsumexp 2048x151936 axis=1 dtype=bfloat16
    sum 8192x16384 axis=1 where=0,1
    var 730x360x512 axis=1,2 weights=1 skipna
    var 16384x16384 axis=1 dtype=bfloat16
    group_reduce 730x180000 groups=365 of=std
    group_reduce 32000000 groups=1000000
    group_reduce 8000000 groups=100000 zipf
    group_quantile 8000000 groups=100
    moving 2000x20000 window=20 of=std
    moving 2000x20000 window=250 of=max
    moving 32000000 window=100000 of=mean
    moving_quantile 8000000 window=1001
    kept_tokens 256x151936 k=50 top_p=0.9 data=logits
    token_scores 1024x151936 data=logits
    log_probs 2048x151936 dtype=bfloat16 data=logits backward
    topk 8x151936 k=50
    topk 32x151936 k=50
    topk 32x151936 k=50 dtype=bfloat16
    topk 256x151936 k=50
    topk 2048x151936 k=50 data=ascending
    topk 2048x151936 k=50 data=few
    topk 1024x131072 k=512
    topk 1x65536 k=2048 unsorted
    topk 64x65536 k=2048 unsorted
    topk 2048x65536 k=2048 unsorted
    topk 2048x65536 k=2048
    topk 4096x100000 k=100
    topk 1x256000000 k=1000
    topk 32768x4096 k=32
    topk 131072x1024 k=32
    topk 16384x4096 k=2048
    topk 256x262144 k=16384
    topk 64x256 k=8
    topk 8192x256 k=8
    topk 524288x256 k=8
    topk 2097152x64 k=2 dtype=bfloat16
    topk 4096x32768 k=8 axis=0
    kth_value 1x128000000 k=64000000
    kth_value 365x360000 k=183 axis=0
    sum 256000000
    sum 256000000 dtype=bfloat16
    sum 16384x16384 axis=0
    sum 16384x16384 axis=0 dtype=bfloat16
    sum 16383x16381 axis=0
    sum 16383x16381 axis=1
    sum 64000000x3 axis=0
    sum 64000000x3 axis=1
    sum 1048576x128 axis=1 dtype=bfloat16
    mean 1024x256x28x28 axis=0,2,3
    mean 2048x2048x7x7 axis=2,3
    max 16384x16384 axis=1 dtype=float16
    max 1024x512x512 axis=1
    argmax 32x21x512x512 axis=1
    argmax 1x151936 axis=1
    argmax 32x151936 axis=1 dtype=bfloat16
    sum 64x768 axis=1
    sum 4096x4096 axis=0 dtype=bfloat16
    mesh_take 151936x4096 index=0:65536 dtype=bfloat16
    mesh_take 151936x4096 index=0:32 dtype=bfloat16
    mesh_take 16384x16384 index=0:8192,1:8192
    mesh_take 16384x16384 index=1:4096
    mesh_take 1460x360x720 index=0:480,1:180,2:360
    mesh_take 64x32x4096x128 index=1:16,2:1024 dtype=bfloat16
    mesh_take 16000000 index=0:64000000
    mesh_take 1000000x101 index=0:1000000
    mesh_set 16384x16384 index=0:8192,1:8192
    mesh_set 262144x1024 index=0:64 dtype=bfloat16
    mesh_add 16384x16384 index=0:8192,1:8192
    mesh_add 8192x4096 index=0:65536 dtype=bfloat16
    mesh_add 64x4096 index=0:512 dtype=bfloat16
    mesh_add 1000000 index=0:32000000
    mesh_add 256 index=0:8000000
    mesh_add 50257x768 index=0:262144 zipf
    check_non_finite 50257x1024 layers=24
    global_norm 50257x1024 layers=24
    flatten 50257x1024 layers=24
    check_non_finite 768 count=2000
    global_norm 768 count=2000
    flatten 768 count=2000
    check_non_finite 768 count=4
    global_norm 768 count=4
    flatten 768 count=4
    flatten 16384x16384 permute=1,0
    flatten 16384x16384 permute=1,0 dtype=bfloat16
    flatten 1024x64x56x56 permute=0,2,3,1
    flatten 256x720x1280x3 permute=0,3,1,2 dtype=uint8
    sample 1x151936 k=50 top_p=0.9 data=logits
    sample 2048x151936 k=50 top_p=0.9 data=logits
    sample 32x151936 top_p=0.9 data=logits
    sample 2048x151936 top_p=0.9 data=logits
    sample 256x151936 top_p=0.9 data=flat
    sample 256x151936 dtype=bfloat16 data=logits
    log_probs 2048x151936 data=logits
    topk_update 1024x262144 k=100 tile=32768
    sum 8x16 axis=1
    topk 8x16 k=4
    mesh_take 8x16 index=0:4
    mesh_add 8x16 index=0:4
""")
# A run may be cut short, so the most telling come first.
GPU_CASES = [ONE_ROW, *LONG_ROWS, *_OTHER_OPERATORS, *CLIFFS, *_OTHER_SHAPES]
