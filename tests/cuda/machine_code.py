"""Reads kernels from nvcc's output, and follows a thread once around each of their loops."""

import importlib.metadata
import re
import subprocess
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

# What runs on the integer and comparison pipe, at half the rate of float arithmetic. An integer
# multiply-add does not: it shares the float units.
INTEGER_PIPE = re.compile(
    r"IADD3?|VIADD\w*|IABS|LEA|LOP3|PLOP3|SHF|SGXT|BMSK|PRMT|MOV|F?SEL|[IF]SETP?|\w*MNMX\d?"
    r"|F2FP|I2FP|P2R|R2P"
)
GLOBAL_ACCESSES = {"LDG", "STG", "LDGSTS"}
ACCESS_BYTES = {"U8": 1, "S8": 1, "U16": 2, "S16": 2, "64": 8, "128": 16}


@dataclass(frozen=True)
class Instruction:
    address: int
    text: str

    @cached_property
    def words(self) -> list[str]:
        """The operation and its modifiers."""
        return self.text.split()[self.text.startswith("@")].split(".")

    def moved(self, accesses: set[str]) -> int:
        """The bytes that it moves, if it is one of these operations."""
        if self.words[0] not in accesses:
            return 0
        return next((ACCESS_BYTES[word] for word in self.words if word in ACCESS_BYTES), 4)

    def successors(self) -> list[int]:
        following = [self.address + 16]
        # BRA.DIV leads to a slow copy of a warp operation, for lanes that have not met.
        if self.words[0] not in {"BRA", "BRX", "EXIT", "RET"} or "DIV" in self.words:
            return following
        target = [int(self.text.split()[-1], 16)] if self.words[0] == "BRA" else []
        is_conditional = self.text.startswith("@") or (bool(target) and "," in self.text)
        return target + (following if is_conditional else [])


@dataclass(frozen=True)
class Kernel:
    name: str
    architecture: int
    listing: str

    @cached_property
    def code(self) -> dict[int, Instruction]:
        lines = re.findall(r"^\s+/\*([0-9a-f]+)\*/\s+(.*?)\s*;", self.listing, re.MULTILINE)
        return {int(address, 16): Instruction(int(address, 16), text) for address, text in lines}


@dataclass(frozen=True, kw_only=True)
class Counting:
    """What counts as a loop's traffic, and which of its branches are followed."""

    # Narrower accesses do not count.
    access_bytes: int = 16
    # Counts loads from shared memory instead, for a loop over what another has copied there.
    reads_shared: bool = False
    # Leaves out the branches that make narrower accesses, for the elements at the edges.
    skips_edges: bool = False
    # Leaves out the branches that move no data, and the loops in them. For work that is rare.
    skips_rare_work: bool = False


@dataclass(frozen=True)
class Trip:
    """One way around a loop."""

    steps: tuple[Instruction, ...]
    bytes: int

    @property
    def cost(self) -> float:
        return len(self.steps) * 16 / self.bytes

    @property
    def integer_cost(self) -> float:
        return sum(bool(INTEGER_PIPE.fullmatch(s.words[0])) for s in self.steps) * 16 / self.bytes

    @property
    def bytes_in_flight(self) -> float:
        """The bytes loaded from global memory, for each time that the thread must wait for some."""
        loaded, waits, awaited = 0, 0, set()
        for step in self.steps:
            registers = [int(number) for number in re.findall(r"\bR(\d+)", step.text)]
            size = step.moved({"LDG"})
            if awaited.intersection(registers[1:] if size else registers):
                waits, awaited = waits + 1, set()
            if size:
                loaded += size
                awaited.update(range(registers[0], registers[0] + max(size // 4, 1)))
        return loaded / max(waits, 1)

    def __str__(self) -> str:
        return (
            f"{self.cost:6.1f} for 16 bytes, {self.integer_cost:5.1f} integer"
            f" ({self.bytes:3} bytes a trip, {self.bytes_in_flight:3.0f} in flight,"
            f" at {self.steps[0].address:#06x})"
        )


def disassemble(file: Path | str) -> list[Kernel]:
    package = importlib.metadata.distribution("nvidia-cuda-cuobjdump")
    tools = Path(str(package.locate_file("nvidia/cu13/bin")))
    command = [tools / "cuobjdump", "--dump-sass", file]
    listing = subprocess.check_output(command, text=True, env={"NVDISASM_PATH": tools})
    found = []
    for cubin in listing.split("code for sm_")[1:]:
        heading, *functions = cubin.split("Function : ")
        architecture = int(re.split(r"\D", heading)[0])
        found += [(architecture, *function.split("\n", 1)) for function in functions]
    symbols = "\n".join(symbol for _, symbol, _ in found)
    names = subprocess.check_output("c++filt", input=symbols, text=True).splitlines()
    return [
        Kernel(_plain(name), architecture, code)
        for name, (architecture, _, code) in zip(names, found, strict=True)
    ]


def _plain(name: str) -> str:
    """The kernel's struct, without namespaces."""
    name = re.sub(r"(\(anonymous namespace\)|\w+)::", "", name)
    return re.sub(r"^void run_kernel<.*?, \d+>\((.*)\)$", r"\1", name)


def _loops(code: dict[int, Instruction]) -> tuple[list[int], dict[int, set[int]]]:
    """The reachable addresses, each before its successors unless it closes a loop; and each loop's
    addresses, by its first."""
    finished: list[int] = []
    predecessors: dict[int, list[int]] = {0: []}
    stack = [(0, code[0].successors())]
    while stack:
        address, rest = stack[-1]
        if not rest:
            finished.append(stack.pop()[0])
            continue
        following = rest.pop()
        if following not in predecessors:
            stack.append((following, code[following].successors()))
        predecessors.setdefault(following, []).append(address)

    order = finished[::-1]
    place = {address: index for index, address in enumerate(order)}
    loops = {}
    for head in order:
        pending = [address for address in predecessors[head] if place[address] >= place[head]]
        if pending:
            body = loops[head] = {head}
            while pending:
                address = pending.pop()
                if address not in body and place[address] > place[head]:
                    body.add(address)
                    pending += predecessors[address]
    return order, loops


def trips(kernel: Kernel, counting: Counting) -> list[Trip]:
    """For each straight loop, which is one with no loop inside, the longest of the ways around it
    that move the most data. With `skips_rare_work`, the shortest, which may go past inner loops."""
    code = kernel.code
    order, loops = _loops(code)
    accesses = {"LDS"} if counting.reads_shared else GLOBAL_ACCESSES
    found = []
    for head, body in loops.items():
        inner = body & loops.keys() - {head}
        if inner and not counting.skips_rare_work:
            continue
        # The best way from the head to each address: its bytes, two scores, and the address before.
        best = {head: (0, 0, 0, head)}
        ends = []
        for address in order:
            if address not in best:
                continue
            moved, edges, length, _ = best[address]
            size = code[address].moved(accesses)
            if size >= counting.access_bytes:
                moved += size
            elif size > 0 and counting.skips_edges:
                edges -= 1
            way = (moved, edges, length + (-1 if counting.skips_rare_work else 1), address)
            for following in code[address].successors():
                if following == head:
                    ends.append(way)
                elif following in body and following not in inner:
                    best[following] = max(way, best.get(following, way))
        if ends and max(ends)[0] > 0:
            moved, _, _, last = max(ends)
            path = [last]
            while path[-1] != head:
                path.append(best[path[-1]][3])
            found.append(Trip(tuple(code[address] for address in reversed(path)), moved))
    return found
