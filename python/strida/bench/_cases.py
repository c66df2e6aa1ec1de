"""The cases, each written in the notation that the command line takes."""

import dataclasses
import math
import re
from collections.abc import Callable, Iterable
from typing import Any, Self, TypeVar

FAMILIES = {
    "selection": ("topk", "kth_value"),
    "reductions": (
        *("sum", "mean", "sum_squares", "prod", "logsumexp"),
        *("min", "max", "argmin", "argmax"),
    ),
    "mesh": ("mesh_take", "mesh_set", "mesh_add"),
    "lists": ("check_non_finite", "global_norm", "flatten"),
    "tokens": ("sample", "log_probs", "topk_update"),
}
DATA = (
    *("normal", "ascending", "descending", "constant", "few", "masked", "nan"),
    *("logits", "flat", "distilgpt2"),
)
# The kinds of data that are normal values times a number.
SPREADS = {"logits": 3, "flat": 0.05}

NOTATION = f"""\
A case of your own is an operator, a shape and options, in quotes:
  "topk 32x151936 k=50 dtype=bfloat16"     "mesh_take 4096x4096 index=0:2048,1:512"
  "mean 32x256x28x28 axis=0,2,3"           "flatten 32x64x56x56 permute=0,2,3,1"
  "sample 8x50257 k=40 top_p=0.9"          "topk_update 64x65536 k=10 tile=1024"
options:
  dtype=NAME       float32 unless given
  axis=A,B         by default the last for selection, and all for reductions
  k=N              for topk, kth_value and topk_update, and as sample's top_k
  top_p=P min_p=P  for sample, whose temperature is 0.8, like that of log_probs
  tile=N           the elements of each row that one topk_update takes
  index=AXIS:N,..  the number of random indices on each axis, for the mesh operators
  permute=A,B,..   view the array with its axes in this order
  offset=N         start N elements past an aligned address
  count=N          a list of N such tensors
  layers=N         a transformer's parameters, where the shape is vocabulary x width
  order=F          for flatten
  data=KIND        {", ".join(DATA)}
                   (few: 16 values; masked: 99% -inf; nan: 1% NaN; logits: 3 x normal;
                   flat: 0.05 x normal; distilgpt2: that model's logits, for the token operators)"""


def _integers(text: str) -> tuple[int, ...]:
    return tuple(int(part) for part in text.split(","))


def _pairs(text: str) -> tuple[tuple[int, int], ...]:
    pairs = (part.split(":") for part in text.split(","))
    return tuple((int(axis), int(length)) for axis, length in pairs)


def _write(value: Any, separators: str = ",:") -> str:
    if not isinstance(value, tuple):
        return str(value)
    return separators[0].join(_write(part, separators[1:]) for part in value)


_READERS: dict[str, Callable[[str], Any]] = {
    **dict.fromkeys(("k", "offset", "count", "layers", "tile"), int),
    **dict.fromkeys(("top_p", "min_p"), float),
    **dict.fromkeys(("dtype", "order", "data"), str),
    **dict.fromkeys(("axis", "permute"), _integers),
    "index": _pairs,
}


@dataclasses.dataclass(frozen=True)
class Case:
    """One job to time. NOTATION explains the fields."""

    op: str
    shape: tuple[int, ...]
    k: int = 0
    top_p: float = 1.0
    min_p: float = 0.0
    tile: int = 0
    axis: tuple[int, ...] = ()
    index: tuple[tuple[int, int], ...] = ()
    permute: tuple[int, ...] = ()
    count: int = 1
    layers: int = 0
    order: str = "C"
    dtype: str = "float32"
    data: str = "normal"
    offset: int = 0

    @classmethod
    def parse(cls, text: str) -> Self:
        op, shape, *words = text.split()
        options = {}
        for name, _, value in (word.partition("=") for word in words):
            if name not in _READERS:
                raise ValueError(f"unknown option {name!r}")
            options[name] = _READERS[name](value)
        case = cls(op, tuple(int(extent) for extent in shape.split("x")), **options)
        if case.family == "selection" and case.k < 1:
            raise ValueError(f"{op} needs k=1 or more")
        if case.family == "mesh" and not case.index:
            raise ValueError(f"{op} needs index=AXIS:N")
        if case.family == "tokens" and (len(case.shape) != 2 or case.axis or case.permute):
            raise ValueError(f"{op} needs a shape of rows x length, and takes no axis or permute")
        if op == "topk_update" and not (1 <= case.k <= case.shape[-1] and case.tile >= 1):
            raise ValueError(f"{op} needs tile=N, and k from 1 to the length of a row")
        if case.data not in DATA or (case.data == "distilgpt2" and case.family != "tokens"):
            raise ValueError(f"unknown data {case.data!r}")
        if min(*case.shape, case.count) < 1:
            raise ValueError("there is nothing to time in an empty array")
        return case

    def __str__(self) -> str:
        options = (
            f"{field.name}={_write(getattr(self, field.name))}"
            for field in dataclasses.fields(self)[2:]
            if getattr(self, field.name) != field.default
        )
        return " ".join((self.op, _write(self.shape, "x"), *options))

    @property
    def family(self) -> str:
        for family, ops in FAMILIES.items():
            if self.op in ops:
                return family
        raise ValueError(f"unknown operator {self.op!r}")

    def but(self, **changes: Any) -> Self:
        return dataclasses.replace(self, **changes)

    def shapes(self) -> list[tuple[int, ...]]:
        """The shapes of all the input's tensors."""
        if not self.layers:
            return [self.shape] * self.count
        width = self.shape[-1]
        weights = [(3 * width, width), (width, width), (4 * width, width), (width, 4 * width)]
        biases_and_norms = [shape[:1] for shape in weights] + [(width,)] * 2
        return [self.shape, *(weights + biases_and_norms) * self.layers]

    def elements(self) -> int:
        return sum(map(math.prod, self.shapes()))

    def smaller_and_odd(self) -> "Case":
        def shrink(extent: int, least_large: int = 64) -> int:
            return int(extent * 0.87) | 1 if extent >= least_large else extent

        return self.but(
            shape=tuple(map(shrink, self.shape)),
            k=shrink(self.k, least_large=101),
            index=tuple((axis, shrink(length)) for axis, length in self.index),
            count=shrink(self.count),
        )

    def with_more_rows(self, factor: int) -> "Case":
        if self.layers:
            return self.but(layers=self.layers * factor)
        if self.count > 1:
            return self.but(count=self.count * factor)
        return self.but(
            shape=(self.shape[0] * factor, *self.shape[1:]),
            index=tuple((axis, n * factor if axis == 0 else n) for axis, n in self.index),
        )


def parse_lines(text: str) -> list[Case]:
    return [Case.parse(line) for line in text.strip().splitlines()]


AnyCase = TypeVar("AnyCase", bound=Case)
Named = TypeVar("Named")


def named(words: list[str], cases: Iterable[Named]) -> list[Named]:
    """The cases whose names hold one of the words, or all if there is none."""
    chosen = [case for case in cases if not words or any(word in str(case) for word in words)]
    if not chosen:
        raise ValueError(f"no case matches {words[0]!r}")
    return chosen


def sized(words: list[str], names: Iterable[str]) -> tuple[list[str], float]:
    """As `named`, but a word `size=F` gives a factor for the data."""
    sizes = [float(word.removeprefix("size=")) for word in words if word.startswith("size=")]
    return named([word for word in words if not word.startswith("size=")], names), [1, *sizes][-1]


def choose(words: list[str], cases: list[AnyCase]) -> list[AnyCase]:
    """Each word is a case of the user's own, a family, or a part of the cases' names."""
    chosen: list[AnyCase] = []
    for word in words:
        if re.match(r"\s*\w+\s+\d+(x\d+)*(\s|$)", word):
            chosen.append(cases[0].parse(word))
        elif matches := [case for case in cases if word == case.family or word in str(case)]:
            chosen += matches
        else:
            raise ValueError(f"no case matches {word!r}")
    return list(dict.fromkeys(chosen)) if words else cases


WORKLOADS = parse_lines("""
    topk 1x128256 k=50
    topk 32x151936 k=50
    topk 32x151936 k=50 dtype=bfloat16
    topk 32x151936 k=50 data=ascending
    topk 32x151936 k=50 data=few
    topk 8192x256 k=8
    topk 16384x64 k=2 dtype=bfloat16
    topk 64x65536 k=2048
    topk 256x100000 k=100
    topk 1x30000000 k=1000
    topk 512x4096 k=2048
    sum 64000000
    sum 4096x4096 axis=0
    sum 4096x4096 axis=1
    sum 4096x4096 axis=0 dtype=bfloat16
    sum 4000000x3 axis=0
    sum 4000000x3 axis=1
    sum 64x768 axis=1
    mean 32x256x28x28 axis=0,2,3
    mean 64x2048x7x7 axis=2,3
    sum_squares 2048x4096 axis=1 dtype=bfloat16
    max 4096x4096 axis=1 dtype=float16
    max 64x512x512 axis=1
    argmax 32x151936 axis=1
    argmax 8x21x512x512 axis=1
    mesh_take 50257x768 index=0:8192
    mesh_add 50257x768 index=0:8192
    mesh_take 4096x4096 index=0:2048,1:2048
    mesh_set 4096x4096 index=0:2048,1:2048
    mesh_add 4096x4096 index=0:2048,1:2048
    mesh_take 4096x4096 index=1:1024
    mesh_take 365x180x360 index=0:120,1:90,2:180
    mesh_take 8x32x2048x128 index=1:16,2:512
    check_non_finite 16000x512 layers=6
    check_non_finite 16000x512 layers=6 dtype=float16
    check_non_finite 768 count=2000
    flatten 16000x512 layers=6
    flatten 16000x512 layers=6 dtype=float16
    flatten 768 count=2000
    flatten 4096x4096 order=F
    flatten 32x64x56x56 permute=0,2,3,1
    flatten 16x720x1280x3 permute=0,3,1,2 dtype=uint8
""")

TOKENS = parse_lines("""
    sample 32x50257 k=50 top_p=0.9 data=distilgpt2
    sample 32x50257 top_p=0.9 data=distilgpt2
    sample 32x50257 min_p=0.05 data=distilgpt2
    sample 32x50257 data=distilgpt2
    sample 1x151936 k=50 top_p=0.9 data=logits
    sample 1x151936 top_p=0.9 data=logits
    sample 32x151936 top_p=0.95 data=logits
    sample 32x151936 k=50 top_p=0.9 dtype=bfloat16 data=logits
    sample 8x151936 top_p=0.9 data=flat
    log_probs 128x151936 data=logits
    log_probs 128x151936 dtype=bfloat16 data=logits
    topk_update 128x131072 k=100 tile=4096
""")

CUDA_EXTRAS = parse_lines("topk 1024x131072 k=512")
