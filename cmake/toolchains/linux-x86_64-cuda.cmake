# As linux-x86_64.cmake, with the nvcc on the PATH.

include(${CMAKE_CURRENT_LIST_DIR}/linux-x86_64.cmake)
set(CMAKE_CUDA_COMPILER nvcc)
set(CMAKE_CUDA_HOST_COMPILER ${CMAKE_CXX_COMPILER})
