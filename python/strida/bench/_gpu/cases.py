"""The cases that judge the CUDA back end: at a GPU's sizes, and at those of a decode step."""

import dataclasses
import math
from typing import Self

from strida.bench._cases import SPREADS, Case

_FLAGS = ("unsorted", "zipf")
_DATA = ("normal", "ascending", "few", *SPREADS)
_DRY_RUN_ELEMENTS = 20_000


@dataclasses.dataclass(frozen=True)
class GpuCase(Case):
    """A case with two more words: an `unsorted` top-k, and indices that follow `zipf`'s law."""

    unsorted: bool = False
    zipf: bool = False

    @classmethod
    def parse(cls, text: str) -> Self:
        words = text.split()
        case = super().parse(" ".join(word for word in words if word not in _FLAGS))
        if case.data not in _DATA or case.offset:
            raise ValueError(
                f"the gpu suite takes no offset, and only this data: {', '.join(_DATA)}"
            )
        return case.but(**{flag: flag in words for flag in _FLAGS})

    def __str__(self) -> str:
        return super().__str__().replace("=True", "")

    def for_dry_run(self) -> Self:
        """The same kind of case, small enough to take no time on a CPU."""
        shape = list(self.shape)
        while math.prod(shape) > _DRY_RUN_ELEMENTS:
            shape[shape.index(max(shape))] //= 2
        shape = [min(extent, 32) for extent in shape] if self.layers else shape
        seen = [shape[axis] for axis in self.permute] or shape
        return self.but(
            shape=tuple(shape),
            k=min(self.k, (seen[self.axis[0] if self.axis else -1] + 1) // 2),
            tile=min(self.tile, seen[-1] // 3),
            index=tuple((axis, min(length, seen[axis])) for axis, length in self.index),
            count=min(self.count, 5),
            layers=min(self.layers, 1),
        )


_LINES = """
    topk 1x128256 k=50
    topk 8x151936 k=50
    topk 32x151936 k=50
    topk 32x151936 k=50 dtype=bfloat16
    topk 256x151936 k=50
    topk 2048x151936 k=50
    topk 2048x151936 k=50 dtype=bfloat16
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
    kth_value 32768x4096 k=2048
    kth_value 1x128000000 k=64000000
    kth_value 365x360000 k=183 axis=0
    sum 256000000
    sum 256000000 dtype=bfloat16
    sum 16384x16384 axis=1
    sum 16384x16384 axis=0
    sum 16384x16384 axis=0 dtype=bfloat16
    sum 16383x16381 axis=0
    sum 16383x16381 axis=1
    sum 64000000x3 axis=0
    sum 64000000x3 axis=1
    sum 1048576x128 axis=1 dtype=bfloat16
    mean 1024x256x28x28 axis=0,2,3
    mean 2048x2048x7x7 axis=2,3
    sum_squares 65536x4096 axis=1 dtype=bfloat16
    max 16384x16384 axis=1 dtype=float16
    max 1024x512x512 axis=1
    argmax 2048x151936 axis=1
    argmax 2048x151936 axis=1 dtype=bfloat16
    argmax 32x21x512x512 axis=1
    argmax 1x151936 axis=1
    argmax 32x151936 axis=1 dtype=bfloat16
    sum 64x768 axis=1
    sum 4096x4096 axis=0 dtype=bfloat16
    mesh_take 151936x4096 index=0:65536 dtype=bfloat16
    mesh_take 50257x768 index=0:262144
    mesh_take 151936x4096 index=0:32 dtype=bfloat16
    mesh_take 16384x16384 index=0:8192,1:8192
    mesh_take 16384x16384 index=1:4096
    mesh_take 1460x360x720 index=0:480,1:180,2:360
    mesh_take 64x32x4096x128 index=1:16,2:1024 dtype=bfloat16
    mesh_take 16000000 index=0:64000000
    mesh_take 1000000x101 index=0:1000000
    mesh_set 16384x16384 index=0:8192,1:8192
    mesh_set 262144x1024 index=0:65536 dtype=bfloat16
    mesh_set 262144x1024 index=0:64 dtype=bfloat16
    mesh_add 16384x16384 index=0:8192,1:8192
    mesh_add 50257x768 index=0:262144
    mesh_add 8192x4096 index=0:65536 dtype=bfloat16
    mesh_add 64x4096 index=0:512 dtype=bfloat16
    mesh_add 1000000 index=0:32000000
    mesh_add 256 index=0:8000000
    mesh_add 50257x768 index=0:262144 zipf
    check_non_finite 50257x1024 layers=24
    global_norm 50257x1024 layers=24
    flatten 50257x1024 layers=24
    check_non_finite 50257x1024 layers=24 dtype=float16
    global_norm 50257x1024 layers=24 dtype=float16
    flatten 50257x1024 layers=24 dtype=float16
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
    sample 32x151936 k=50 top_p=0.9 data=logits
    sample 2048x151936 k=50 top_p=0.9 data=logits
    sample 1x151936 top_p=0.9 data=logits
    sample 32x151936 top_p=0.9 data=logits
    sample 2048x151936 top_p=0.9 data=logits
    sample 256x151936 top_p=0.9 data=flat
    sample 256x151936 dtype=bfloat16 data=logits
    log_probs 2048x151936 data=logits
    log_probs 2048x151936 dtype=bfloat16 data=logits
    topk_update 128x131072 k=100 tile=4096
    topk_update 1024x262144 k=100 tile=32768
    sum 8x16 axis=1
    topk 8x16 k=4
    mesh_take 8x16 index=0:4
    mesh_add 8x16 index=0:4
"""
GPU_CASES = [GpuCase.parse(line) for line in _LINES.strip().splitlines()]
