# Defines the object library strida_cuda, and STRIDA_CUDA_LIBRARIES, which it needs at link time.

# tests/cuda compiles the same files for the CPU.
file(GLOB_RECURSE STRIDA_CUDA_SOURCES CONFIGURE_DEPENDS src/cuda/*.cu src/cuda/*.cpp)
list(FILTER STRIDA_CUDA_SOURCES EXCLUDE REGEX "/absent\\.cpp$")

if(NOT DEFINED STRIDA_CUDA AND STRIDA_SYSTEM STREQUAL linux)
  include(CheckLanguage)
  check_language(CUDA)
endif()
set(nvcc_found OFF)
if(CMAKE_CUDA_COMPILER)
  set(nvcc_found ON)
endif()
option(STRIDA_CUDA "Build the CUDA back end (the default when nvcc is found)" ${nvcc_found})

if(NOT STRIDA_CUDA)
  message(STATUS "strida: building without CUDA")
  add_library(strida_cuda OBJECT src/cuda/absent.cpp)
  target_link_libraries(strida_cuda PRIVATE strida_settings)
  set(STRIDA_CUDA_LIBRARIES "")
  return()
endif()

if(NOT STRIDA_SYSTEM STREQUAL linux)
  message(FATAL_ERROR "strida's CUDA back end needs Linux. Set STRIDA_CUDA=OFF.")
endif()
# Machine code for sm_80 and sm_90, and PTX for later chips. In development, name one: 90-real.
if(NOT DEFINED CMAKE_CUDA_ARCHITECTURES AND NOT DEFINED ENV{CUDAARCHS})
  set(CMAKE_CUDA_ARCHITECTURES "80-real;90" CACHE STRING "The GPUs to compile for")
endif()
set(CMAKE_CUDA_RUNTIME_LIBRARY None)
enable_language(CUDA)
if(CMAKE_CUDA_COMPILER_VERSION VERSION_LESS 12.1)
  message(FATAL_ERROR "strida needs CUDA 12.1 or later, and found ${CMAKE_CUDA_COMPILER_VERSION}. "
    "Set STRIDA_CUDA=OFF to build for the CPU alone.")
endif()
find_package(CUDAToolkit REQUIRED)
message(STATUS "strida: building with CUDA ${CUDAToolkit_VERSION} for ${CMAKE_CUDA_ARCHITECTURES}")

# The static runtime looks for the driver at its first call, so the library loads without one.
set(STRIDA_CUDA_LIBRARIES CUDA::cudart_static)

# CMake 3.25 knows no C++20 flag for nvcc. A fused multiply-add, or a parent project's
# --use_fast_math, would not give the CPU's bits.
set(nvcc_flags -std=c++20 --expt-relaxed-constexpr
  --fmad=false --ftz=false --prec-div=true --prec-sqrt=true
  -Xcompiler=-Wall,-Wextra,-fno-fast-math,-ffp-contract=off,-fno-strict-aliasing,-fvisibility=hidden
  -Xptxas=--warn-on-spills,--warn-on-local-memory-usage)
if(STRIDA_WERROR)
  list(APPEND nvcc_flags --Werror=all-warnings -Xptxas=--warning-as-error)
endif()
add_library(strida_cuda_settings INTERFACE)
target_link_libraries(strida_cuda_settings INTERFACE strida_settings ${STRIDA_CUDA_LIBRARIES})
target_compile_options(strida_cuda_settings INTERFACE "$<$<COMPILE_LANGUAGE:CUDA>:${nvcc_flags}>")

add_library(strida_cuda OBJECT ${STRIDA_CUDA_SOURCES})
strida_compile_by_folder(strida_cuda)
# As one unit, these would keep the other processors waiting.
file(GLOB slowest_sources CONFIGURE_DEPENDS src/cuda/fold/*.cu)
set_source_files_properties(${slowest_sources} PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
target_link_libraries(strida_cuda PRIVATE strida_cuda_settings)
