"""Installs a group of C++ packages or tools from conda-forge into a folder.

usage: fetch_packages.py FOLDER headers|tests|docs
"""

import asyncio
import os
import sys
from pathlib import Path

from rattler import Platform, VirtualPackage, install, solve

GROUPS = {
    "headers": ["libhwy 1.4.*", "dlpack >=1.3,<2"],
    # Later builds of GoogleTest need a newer C++ runtime than GCC 12's.
    "tests": ["gtest 1.13.*", "libboost-devel"],
    # Later releases give an anonymous enum no name, and Breathe needs one.
    "docs": ["doxygen 1.9.5.*"],
}


async def fetch(folder: str, group: str) -> None:
    # Where only the headers are used, the x86 packages serve every processor.
    platform = Platform("linux-64") if group == "headers" else Platform.current()
    records = await solve(
        ["conda-forge"],
        GROUPS[group],
        platforms=[platform, "noarch"],
        virtual_packages=VirtualPackage.detect(),
    )
    await install(records, target_prefix=folder, show_progress=False)
    # Programs must run with their own compiler's runtime, not with the copy that came along.
    for pattern in ("libstdc++.so*", "libgcc_s.so*"):
        for library in Path(folder, "lib").glob(pattern):
            library.unlink()


if __name__ == "__main__":
    asyncio.run(fetch(*sys.argv[1:]))
    # On a busy machine, rattler's threads crash an interpreter that is shutting down.
    os._exit(0)
