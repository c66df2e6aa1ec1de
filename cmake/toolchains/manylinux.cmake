# conda-forge's GCC for `processor`, which links against glibc 2.28. It must be on the PATH.

set(CMAKE_C_COMPILER ${processor}-conda-linux-gnu-gcc)
set(CMAKE_CXX_COMPILER ${processor}-conda-linux-gnu-g++)
# libgcc stays shared: glibc unwinds the stack of an ending thread with that copy.
foreach(kind EXE SHARED MODULE)
  set(CMAKE_${kind}_LINKER_FLAGS_INIT -static-libstdc++)
endforeach()
