"""Holds the layers of src/: includes point down, and only operators reserve the workspace.

usage: check_layers.py [SOURCE_FOLDER]
"""

import re
import sys
from collections.abc import Iterator
from pathlib import Path, PurePosixPath

# From the bottom up. A file may include its own layer and those before it.
SHARED = ["strida", "core", "ops"]
ENGINES = ["copy", "sort", "fold", "bools", "quantile", "topk", "draw", "mesh"]
BACK_END = ["runtime", *ENGINES, "operators", "backend"]
BACK_ENDS = ["cpu", "cuda"]
TOP = "api"

INCLUDE = re.compile(r'^\s*#\s*include\s+"([^"]+)"', re.MULTILINE)
COMMENT = re.compile(r"//[^\n]*")
# Reserving, or holding what could reserve. An engine gets a const Team or a Queue instead.
RESERVES = re.compile(r"(?:\.|->)reserve\w*\(|\b(?:Job|Call|Workspace)\b|(?<!const )\bTeam\b(?!::)")
MAY_RESERVE = {"runtime", "operators", "backend"}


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


def main(folder: str = str(Path(__file__).resolve().parent.parent / "src")) -> None:
    files = sorted(path for path in Path(folder).rglob("*") if path.is_file())
    faults = [
        f"{path.relative_to(folder)} {fault}"
        for path in files
        for fault in faults_of(PurePosixPath(path.relative_to(folder)), path.read_text())
    ]
    sys.exit("\n".join(faults) or (None if files else f"there is no source in {folder}"))


if __name__ == "__main__":
    main(*sys.argv[1:])
