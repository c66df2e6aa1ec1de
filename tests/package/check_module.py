"""Checks what a built Python module asks of its system, and what it offers. It loads nothing.

usage: check_module.py MODULE [FURTHER_LIBRARY...]
"""

import re
import sys

import lief

ANY_LIBRARY = -2  # Mach-O's BIND_SPECIAL_DYLIB_FLAT_LOOKUP


def refuse_others(what, names, pattern):
    if others := sorted(name for name in names if not re.fullmatch(pattern, name)):
        sys.exit(f"the module {what} {', '.join(others[:10])}")


def check_linux(module, further):
    system = ["libc", "libm", "libdl", "librt", "libpthread", "libgcc_s", *further]
    pattern = "|".join(map(re.escape, system))
    refuse_others("needs", module.libraries, rf"({pattern}|ld-linux[^.]*)\.so\.\d+")
    tags = lief.ELF.DynamicEntry.TAG
    assert not module.has(tags.RPATH) and not module.has(tags.RUNPATH)
    exported = [symbol.name for symbol in module.dynamic_symbols if symbol.exported]
    assert exported == ["PyInit__core"], exported


def check_windows(module):
    system = r"(?i)(kernel32|ntdll|api-ms-win-crt-[\w-]+|python3)\.dll"
    refuse_others("needs", module.libraries, system)
    assert "PyInit__core" in (function.name for function in module.exported_functions)


def check_macos(module):
    assert module.header.cpu_type == lief.MachO.Header.CPU_TYPE.ARM64
    assert list(module.build_version.minos) == [14, 0, 0], module.build_version.minos
    assert module.has_code_signature, "Apple's processors load no unsigned code"
    needed = [library.name for library in module.libraries if library.command.name != "ID_DYLIB"]
    assert needed == ["/usr/lib/libSystem.B.dylib"], needed
    assert not module.has_rpath
    # The linker leaves whatever it misses for the interpreter to define.
    unbound = {use.symbol.name for use in module.bindings if use.library_ordinal == ANY_LIBRARY}
    assert unbound
    refuse_others("leaves undefined", unbound, r"__?Py\w+")
    assert "_PyInit__core" in (symbol.name for symbol in module.exported_symbols)


def main(path, *further):
    match module := lief.parse(path):
        case lief.ELF.Binary():
            check_linux(module, further)
        case lief.PE.Binary():
            check_windows(module)
        case _:
            check_macos(module)


if __name__ == "__main__":
    main(*sys.argv[1:])
