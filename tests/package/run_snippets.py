"""Compiles and runs every C and C++ block in the README, the changelog and the manual.

A block with a `main` is a program. A page's other blocks are joined into one, so they share their
names. A block marked `cpp cuda` is only compiled, if CUDA's headers are given.

usage: run_snippets.py LIBRARY [CUDA_INCLUDE_FOLDER...]
"""

import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
LANGUAGES = {
    "c": (os.environ.get("CC", "cc"), "-std=c99", "assert.h stdio.h stdlib.h strida/strida.h"),
    "cpp": (os.environ.get("CXX", "c++"), "-std=c++20", "cassert cstdio thread strida/strida.hpp"),
}
WARNINGS = ["-Wall", "-Wextra", "-Wpedantic", "-Werror", "-Wno-unused"]


def programs(page, mark, headers):
    text = page.read_text()
    fragments = []
    for block in re.finditer(rf"^```{mark}\n(.*?)^```$", text, re.MULTILINE | re.DOTALL):
        line = text.count("\n", 0, block.start(1)) + 1
        source = f'#line {line} "{page}"\n{block[1]}'
        if "int main(" in source:
            yield source
        else:
            fragments.append(source)
    if fragments:
        includes = "".join(f"#include <{header}>\n" for header in headers.split())
        yield f"{includes}int main(void) {{\n{''.join(fragments)}}}\n"


def main(library, *cuda_folders):
    count = 0
    for page in sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")]):
        for language, (compiler, standard, headers) in LANGUAGES.items():
            with tempfile.TemporaryDirectory() as folder:
                source, program = Path(folder, f"snippet.{language}"), Path(folder, "snippet")
                command = [compiler, standard, *WARNINGS, f"-I{ROOT / 'include'}", source]
                for text in programs(page, language, headers):
                    source.write_text(text)
                    link = [library, f"-Wl,-rpath,{Path(library).parent}", "-pthread"]
                    subprocess.run([*command, *link, "-o", program], check=True)
                    subprocess.run([program], check=True)
                    count += 1
                for text in programs(page, f"{language} cuda", f"{headers} cuda_runtime.h"):
                    if cuda_folders:
                        source.write_text(text)
                        includes = [f"-isystem{place}" for place in cuda_folders]
                        subprocess.run([*command, *includes, "-fsyntax-only"], check=True)
    print(f"{count} programs ran")
    sys.exit(count == 0)


if __name__ == "__main__":
    main(*sys.argv[1:])
