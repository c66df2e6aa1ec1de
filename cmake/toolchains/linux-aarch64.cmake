# For Linux on AArch64 with glibc 2.28 or later, from Linux on x86-64.

set(CMAKE_SYSTEM_NAME Linux)
set(CMAKE_SYSTEM_PROCESSOR aarch64)
set(processor aarch64)
include(${CMAKE_CURRENT_LIST_DIR}/manylinux.cmake)
