# For Linux on x86-64 with glibc 2.28 or later, from such a machine.

set(processor x86_64)
include(${CMAKE_CURRENT_LIST_DIR}/manylinux.cmake)
