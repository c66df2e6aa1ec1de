"""Holds the layers of src/.

Includes point down, only operators reserve the workspace, and only the platform layer knows the
operating system. The last rule covers the Python module's source too.

usage: check_layers.py [SOURCE_FOLDER]
"""

import re
import sys
from collections.abc import Iterator
from pathlib import Path, PurePosixPath

# From the bottom up. A file may include its own layer and those before it.
SHARED = ["strida", "core", "platform", "ops"]
ENGINES = ["copy", "sort", "fold", "bools", "quantile", "moving", "topk", "draw", "mesh"]
BACK_END = ["runtime", *ENGINES, "operators", "backend"]
BACK_ENDS = ["cpu", "cuda"]
TOP = "api"

INCLUDE = re.compile(r'^\s*#\s*include\s+"([^"]+)"', re.MULTILINE)
COMMENT = re.compile(r"//[^\n]*")
# Reserving, or holding what could reserve. An engine gets a const Team or a Queue instead.
RESERVES = re.compile(r"(?:\.|->)reserve\w*\(|\b(?:Job|Call|Workspace)\b|(?<!const )\bTeam\b(?!::)")
MAY_RESERVE = {"runtime", "operators", "backend"}
# A system's macro, or a C header that is not CUDA's or a Python package's.
SYSTEM = re.compile(
    r"\b(?:_WIN\d+|_MSC_VER|__(?:APPLE|GLIBC\w*|MINGW\d+|linux|unix)_*)\b"
    r"|<(?!cuda|xmmintrin|dlpack/|nanobind/|numpy/)[\w/]+\.h>"
)


def layer_of(path: PurePosixPath) -> tuple[str | None, str]:
    """The back end that the file belongs to, if any, and its layer."""
    first = path.parts[0]
    if first not in BACK_ENDS:
        return None, first
    name = PurePosixPath(path.parts[1]).stem
    return first, "backend" if name == "absent" else name


def faults_of(path: PurePosixPath, text: str) -> Iterator[str]:
    order = [*SHARED, *BACK_END, TOP]
    back_end, layer = layer_of(path)
    if layer not in (BACK_END if back_end else [*SHARED, TOP]):
        yield "lies in no known layer"
        return
    for included in map(PurePosixPath, INCLUDE.findall(text)):
        if included.parts[0] == "hwy":
            if back_end != "cpu" or "kernels" not in path.parts:
                yield f"includes {included}, which only the CPU's kernels may see"
            continue
        other_back_end, other_layer = layer_of(included)
        if back_end and other_back_end not in (None, back_end):
            yield f"includes {included}, of the other back end"
        elif other_layer not in order[: order.index(layer) + 1]:
            yield f"includes {included}, which does not lie below it"
    if back_end and layer not in MAY_RESERVE and (use := RESERVES.search(COMMENT.sub("", text))):
        yield f"uses `{use[0]}`, but only operators may reserve"


def uses_of_the_system(path: PurePosixPath, text: str) -> Iterator[str]:
    if path.parts[0] != "platform" and (use := SYSTEM.search(COMMENT.sub("", text))):
        yield f"uses `{use[0]}`, but only src/platform may know the system"


def main(folder: str = str(Path(__file__).resolve().parent.parent / "src")) -> None:
    source = Path(folder)
    checks = [(source, faults_of), (source, uses_of_the_system)]
    checks.append((source.parent / "python" / "src", uses_of_the_system))
    faults = [
        f"{path.relative_to(root)} {fault}"
        for root, check in checks
        for path in sorted(root.rglob("*"))
        if path.is_file()
        for fault in check(PurePosixPath(path.relative_to(root)), path.read_text())
    ]
    is_empty = not any(source.rglob("*.*"))
    sys.exit("\n".join(faults) or (f"there is no source in {folder}" if is_empty else None))


if __name__ == "__main__":
    main(*sys.argv[1:])
