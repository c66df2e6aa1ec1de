# The same tests run in the CPU shim (label cuda_shim) and on a GPU (strida_gpu_tests, which
# tools/gpu builds and runs). Every *_test.cpp here is part of both programs.

file(GLOB device_tests CONFIGURE_DEPENDS *_test.cpp)
list(APPEND device_tests backend.cpp launches.cpp)
add_library(strida_device_tests INTERFACE)
target_sources(strida_device_tests INTERFACE $<TARGET_OBJECTS:strida_host>)
target_compile_options(strida_device_tests INTERFACE -O0)
target_link_libraries(strida_device_tests INTERFACE
  strida_settings strida_test_settings GTest::gtest_main)
# backend.cpp stands between the tests and every function that ends in a context. They are read from
# the header, so the link fails if backend.cpp forgets one that a test calls.
set(header ${PROJECT_SOURCE_DIR}/include/strida/strida.h)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${header})
file(READ ${header} declarations)
string(REGEX MATCHALL "strida_[a-z0-9_]+\\([^()]*strida_context\\* [a-z_]+\\)" calls "${declarations}")
list(TRANSFORM calls REPLACE "^([a-z0-9_]+)\\(.*" "LINKER:--wrap=\\1")
target_link_options(strida_device_tests INTERFACE ${calls})
target_link_options(strida_device_tests INTERFACE LINKER:--wrap=cudaMallocAsync)

if(STRIDA_CUDA)
  add_executable(strida_gpu_tests EXCLUDE_FROM_ALL ${device_tests})
  strida_compile_by_folder(strida_gpu_tests)
  target_link_libraries(strida_gpu_tests PRIVATE
    strida_device_tests ${suite} strida_cuda strida_cuda_settings)
  add_subdirectory(${PROJECT_SOURCE_DIR}/bench/cuda ${PROJECT_BINARY_DIR}/bench/cuda)

  add_executable(strida_without_gpu without_gpu.cpp)
  target_link_libraries(strida_without_gpu PRIVATE strida strida_test_settings GTest::gtest_main)
  add_test(NAME cuda_without_gpu COMMAND strida_without_gpu --gtest_brief=1)
  set_tests_properties(cuda_without_gpu PROPERTIES LABELS cuda_build ENVIRONMENT CUDA_VISIBLE_DEVICES=-1)
endif()

if(STRIDA_CUDA AND STRIDA_WERROR)
  add_library(strida_uses_local_memory OBJECT EXCLUDE_FROM_ALL uses_local_memory.cu)
  target_link_libraries(strida_uses_local_memory PRIVATE strida_cuda_settings)
  add_test(NAME cuda_refuses_local_memory
    COMMAND ${CMAKE_COMMAND} --build ${CMAKE_BINARY_DIR} --target strida_uses_local_memory)
  set_tests_properties(cuda_refuses_local_memory PROPERTIES
    LABELS cuda_build PASS_REGULAR_EXPRESSION "ptxas error *: Local memory used")
endif()

# The shim uses GCC's thread instrumentation for itself, so it cannot share a build with a sanitizer.
include(CMakeDependentOption)
cmake_dependent_option(STRIDA_CUDA_SHIM "Test the CUDA source on the CPU (needs no nvcc)" ON
  "CMAKE_CXX_COMPILER_ID STREQUAL GNU;NOT CMAKE_CROSSCOMPILING;NOT CMAKE_CXX_FLAGS MATCHES sanitize"
  OFF)
if(NOT STRIDA_CUDA_SHIM)
  return()
endif()

find_package(Boost REQUIRED CONFIG COMPONENTS context)
file(GLOB shim_sources CONFIGURE_DEPENDS shim/*.cpp)
add_library(strida_shim OBJECT ${shim_sources})
strida_compile_by_folder(strida_shim)
target_include_directories(strida_shim PUBLIC . shim/include)
target_link_libraries(strida_shim PUBLIC strida_settings PRIVATE Boost::context)
# The shim calls every kernel through one pointer type.
target_compile_options(strida_shim PUBLIC -Wno-cast-function-type)

# shim/cub_sort.cpp stands in for the one file that uses CUB.
list(FILTER STRIDA_CUDA_SOURCES EXCLUDE REGEX "/cub_sort\\.cu$")
set(kernel_sources ${STRIDA_CUDA_SOURCES} planted_faults_test.cu)
list(FILTER kernel_sources INCLUDE REGEX "\\.cu$")
# A barrier is known by its chain of return addresses, so the compiler must keep that chain, and
# must not give two branches a copy each of the barrier that follows them.
set(kernel_options -O1 -fno-omit-frame-pointer -fno-thread-jumps -Wno-maybe-uninitialized
  -fsanitize=thread,alignment,shift-exponent,bounds,float-cast-overflow -fno-sanitize-recover=all
  --param=tsan-instrument-func-entry-exit=0)
set_source_files_properties(${kernel_sources} PROPERTIES LANGUAGE CXX)
set_source_files_properties(planted_faults_test.cu PROPERTIES COMPILE_OPTIONS "${kernel_options}")

add_library(strida_cuda_on_cpu OBJECT ${STRIDA_CUDA_SOURCES})
strida_compile_by_folder(strida_cuda_on_cpu)
target_compile_options(strida_cuda_on_cpu PRIVATE ${kernel_options})
target_link_libraries(strida_cuda_on_cpu PUBLIC strida_shim)

add_executable(strida_shim_tests ${device_tests} planted_faults_test.cu)
strida_compile_by_folder(strida_shim_tests)
target_link_libraries(strida_shim_tests PRIVATE
  strida_device_tests ${suite} strida_cuda_on_cpu strida_shim)

set(shards 2)
foreach(shard RANGE 1 ${shards})
  math(EXPR index "${shard} - 1")
  add_test(NAME cuda_shim_${shard} COMMAND strida_shim_tests --gtest_brief=1)
  set_tests_properties(cuda_shim_${shard} PROPERTIES LABELS cuda_shim
    ENVIRONMENT "GTEST_TOTAL_SHARDS=${shards};GTEST_SHARD_INDEX=${index}")
endforeach()
add_test(NAME cuda_shim_h100
  COMMAND strida_shim_tests --gtest_brief=1 --gtest_filter=Cuda*:Device.*:Huge.*:Property.*)
set_tests_properties(cuda_shim_h100 PROPERTIES LABELS cuda_shim
  ENVIRONMENT "STRIDA_SHIM_CHIP=h100;STRIDA_TEST_PERCENT=5")

if(STRIDA_BUILD_PYTHON)
  add_subdirectory(../python/cuda_shim python)
endif()
