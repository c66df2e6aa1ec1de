"""Runs clang-tidy once on each of the project's files, with the commands that `./dev lint` lists.

usage: clang_tidy.py [FILE_OR_FOLDER...]
"""

import json
import os
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
BUILD = ROOT / "build"
# The build's flags may be GCC's, and its own warnings are the build's business.
CLANG_TIDY = ["clang-tidy", "--quiet", "--warnings-as-errors=*", "--extra-arg=-w"]
CLANG_TIDY += ["--extra-arg=-Qunused-arguments"]
# A kernel is the same source for every instruction set, so one of them is enough.
ONE_ISA = "--extra-arg=-DSTRIDA_ONE_ISA"


def project_commands(places: list[Path]) -> dict[Path, dict[str, str]]:
    """One command per file. CUDA files are checked as the CPU shim compiles them."""
    commands: dict[Path, dict[str, str]] = {}
    for entry in json.loads((BUILD / "lint/compile_commands.json").read_text()):
        file = Path(entry["file"])
        is_ours = any(map(file.is_relative_to, places)) and not file.is_relative_to(BUILD)
        if is_ours and Path(entry["command"].split()[0]).name != "nvcc":
            command = entry["command"].replace(" -fno-thread-jumps", "")  # which clang refuses
            commands.setdefault(file, entry | {"command": command})
    return commands


def main() -> int:
    commands = project_commands([Path(argument).resolve() for argument in sys.argv[1:]] or [ROOT])
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "compile_commands.json").write_text(json.dumps(list(commands.values())))

        def passes(file: Path) -> bool:
            command = [*CLANG_TIDY, ONE_ISA, "-p", folder, str(file)]
            result = subprocess.run(command, capture_output=True, text=True)
            if result.returncode != 0:
                print(result.stdout, result.stderr, flush=True)
            return result.returncode == 0

        with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
            failures = list(pool.map(passes, commands)).count(False)
    print(f"clang-tidy: {failures} of {len(commands)} files failed")
    return 1 if failures or not commands else 0


if __name__ == "__main__":
    sys.exit(main())
