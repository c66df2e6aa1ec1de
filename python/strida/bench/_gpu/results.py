"""The gpu suite's results, and their tables."""

import dataclasses
import statistics
from typing import Any, Self

from strida.bench._gpu import cases
from strida.bench._gpu.clock import Times
from strida.bench._report import duration, print_table

_LEGEND = """
- device, host: the time of one call on the GPU, and what queuing it costs the host
- of limit: the time that the least bytes take at the read or copy rate, over strida's device time;
  a case that fits in the GPU's cache can exceed 100%
- ratio: PyTorch's best device time over strida's, among its forms that add in a fixed order
- <: the device waited for the host, so this is only an upper bound"""


@dataclasses.dataclass
class Result:
    case: str
    family: str
    rates: dict[str, float]
    has_the_cpus_bits: bool | None = None
    limit: float = 0
    strida: Times | None = None
    peers: dict[str, Times] = dataclasses.field(default_factory=dict)
    error: str = ""  # why the rest is missing

    @classmethod
    def from_json(cls, fields: dict[str, Any]) -> Self:
        ours = fields["strida"] and Times(**fields["strida"])
        peers = {name: Times(**times) for name, times in fields["peers"].items()}
        return dataclasses.replace(cls(**fields), strida=ours, peers=peers)

    def best_peer(self, *, atomic: bool) -> Times | None:
        times = (each for name, each in self.peers.items() if ("atomic" in name) == atomic)
        return min(times, key=lambda each: each.device, default=None)

    @property
    def failed(self) -> bool:
        return bool(self.error) or not self.has_the_cpus_bits

    @property
    def ratio(self) -> float | None:
        peer = self.best_peer(atomic=False)
        return peer.device / self.strida.device if peer and self.strida else None


def _cells(times: Times | None) -> list[str]:
    if times is None:
        return ["-", "-"]
    return ["<" * times.starved + duration(times.device), duration(times.host)]


def _print_bars(results: list[Result]) -> None:
    def row(name: str, bar: str, figure: str, is_met: bool) -> list[str]:
        return [name, bar, figure, "met" if is_met else "MISSED"]

    timed = {r.case: (r.strida.device, r.limit) for r in results if r.strida and not r.failed}
    rows = []
    for name in map(str, [cases.ONE_ROW, *cases.LONG_ROWS]):
        if name not in timed:
            continue
        seconds, limit = timed[name]
        if name == str(cases.ONE_ROW):
            bar, figure = f"at most {duration(cases.MOST_SECONDS)}", duration(seconds)
            rows.append(row(name, bar, figure, seconds <= cases.MOST_SECONDS))
        else:
            bar, share = f"{cases.LEAST_SHARE:.0%} of the read rate", limit / seconds
            rows.append(row(name, bar, f"{share:.1%}", share >= cases.LEAST_SHARE))
    if ratios := [result.ratio for result in results if result.ratio]:
        below = sum(ratio < cases.LEAST_RATIO for ratio in ratios)
        figure = f"{min(ratios):.2f} at worst; {below} below"
        name = f"all {len(ratios)} that were timed beside PyTorch"
        rows.append(row(name, f"a ratio of {cases.LEAST_RATIO}", figure, not below))
    if rows:
        print_table(["case", "bar", "figure", "verdict"], rows)


def print_results(results: list[Result]) -> None:
    rates = {name: statistics.median(r.rates[name] for r in results) for name in ("read", "copy")}
    print(f"Read rate {rates['read'] / 1e9:.0f} GB/s, copy rate {rates['copy'] / 1e9:.0f} GB/s.")
    _print_bars(results)
    rows = []
    for family in cases.FAMILIES:
        if ratios := [r.ratio for r in results if r.family == family and r.ratio]:
            slower = f"{sum(ratio < 1 for ratio in ratios)} of {len(ratios)}"
            mean = statistics.geometric_mean(ratios)
            rows.append([family, f"{mean:.2f}", f"{min(ratios):.2f}", slower])
    if rows:
        print_table(["family", "ratio, geometric mean", "ratio, worst", "slower"], rows)
    header = ["case", "bits", "device", "host", "of limit", "torch", "its host", "atomic", "ratio"]
    rows = [
        [
            result.case,
            {True: "same", False: "WRONG", None: "-"}[result.has_the_cpus_bits],
            *_cells(result.strida),
            f"{result.limit / result.strida.device:.0%}" if result.strida else "-",
            *_cells(result.best_peer(atomic=False)),
            _cells(result.best_peer(atomic=True))[0],
            f"{result.ratio:.2f}" if result.ratio else "-",
        ]
        for result in results
    ]
    print_table(header, rows)
    print(_LEGEND)
    for result in results:
        if result.error:
            print(f"- ERROR in {result.case}: {result.error}")
