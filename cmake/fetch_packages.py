"""Installs packages from conda-forge into a folder: a named group, or any for a given platform.

usage: fetch_packages.py FOLDER headers|tests|docs|llama
       fetch_packages.py FOLDER PLATFORM PACKAGE...
"""

import asyncio
import os
import sys
from pathlib import Path

from rattler import (
    BuildString,
    GenericVirtualPackage,
    PackageName,
    Platform,
    Version,
    install,
    solve,
)

GROUPS = {
    "headers": ["libhwy 1.4.*", "dlpack >=1.3,<2"],
    # Later builds of GoogleTest need a newer C++ runtime than GCC 12's.
    "tests": ["gtest 1.13.*", "libboost-devel"],
    # Later releases give an anonymous enum no name, and Breathe needs one.
    "docs": ["doxygen 1.9.5.*"],
    # Its interface changes from build to build.
    "llama": ["llama.cpp ==9222 cpu*"],
}

# The oldest systems that strida runs on. The packages need not be for this machine's.
SYSTEMS = {"__unix": "0", "__linux": "4.18", "__glibc": "2.28", "__osx": "14.0", "__win": "10"}


async def fetch(folder: str, platform: Platform, packages: list[str]) -> None:
    systems = [
        GenericVirtualPackage(PackageName(name), Version(version), BuildString("0"))
        for name, version in SYSTEMS.items()
        if (name == "__win") == platform.is_windows
    ]
    records = await solve(
        ["conda-forge"], packages, platforms=[platform, "noarch"], virtual_packages=systems
    )
    # Only a Mac can sign the programs for a Mac. Elsewhere they are merely read.
    linked_for = Platform.current() if platform.is_osx else platform
    await install(records, Path(folder).resolve(), platform=linked_for, show_progress=False)


def main(folder: str, name: str, *packages: str) -> None:
    if packages:
        asyncio.run(fetch(folder, Platform(name), list(packages)))
        return
    platform = Platform.current()
    if name == "headers" and platform.is_linux:
        platform = Platform("linux-64")  # its headers serve every processor
    asyncio.run(fetch(folder, platform, GROUPS[name]))
    # Programs must run with their own compiler's runtime, not with the copy that came along.
    for pattern in ("libstdc++.so*", "libgcc_s.so*"):
        for library in Path(folder, "lib").glob(pattern):
            library.unlink()


if __name__ == "__main__":
    main(*sys.argv[1:])
    # On a busy machine, rattler's threads crash an interpreter that is shutting down.
    os._exit(0)
