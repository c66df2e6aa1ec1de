# Clang, libc++ and the headers of `zig_target`, all from `pip install ziglang`.

find_program(STRIDA_ZIG python-zig REQUIRED)
set(CMAKE_C_COMPILER ${STRIDA_ZIG} cc -target ${zig_target})
set(CMAKE_CXX_COMPILER ${STRIDA_ZIG} c++ -target ${zig_target})
set(CMAKE_AR ${STRIDA_ZIG} CACHE FILEPATH "")
foreach(language C CXX)
  # By default zig adds debug information, and a sanitizer to unoptimised code.
  set(CMAKE_${language}_FLAGS_INIT "-g0 -fno-sanitize=undefined")
  set(CMAKE_${language}_CREATE_STATIC_LIBRARY "<CMAKE_AR> ar rcs <TARGET> <OBJECTS>")
endforeach()
set(CMAKE_LINK_DEPENDS_USE_LINKER OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
