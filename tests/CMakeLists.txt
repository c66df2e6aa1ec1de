find_package(GTest REQUIRED)

add_library(strida_test_settings INTERFACE)
target_compile_features(strida_test_settings INTERFACE cxx_std_20)
target_include_directories(strida_test_settings INTERFACE
  ${PROJECT_SOURCE_DIR}/include ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(strida_test_settings INTERFACE GTest::gtest Threads::Threads)
target_compile_options(strida_test_settings INTERFACE
  "$<$<COMPILE_LANGUAGE:CXX>:-ffp-contract=off;-Wall;-Wextra;-Wno-missing-field-initializers>"
  "$<$<AND:$<COMPILE_LANGUAGE:CXX>,$<BOOL:${STRIDA_WERROR}>>:-Werror>")

# The suite, without `main`. A test program links it with a definition of conformance/backend.hpp,
# a build of the library and GTest::gtest_main.
file(GLOB harness_sources CONFIGURE_DEPENDS
  conformance/oracle/*.cpp conformance/oracle/values/*.cpp conformance/harness/*.cpp
  conformance/cases/*.cpp)
add_library(strida_harness OBJECT ${harness_sources})
target_link_libraries(strida_harness PUBLIC strida_test_settings)
# As one unit, its loops can inline the functions on single elements.
target_compile_options(strida_harness PRIVATE -O2)
set_target_properties(strida_harness PROPERTIES
  UNITY_BUILD ${STRIDA_FOLDER_UNITS} UNITY_BUILD_BATCH_SIZE 0)
file(GLOB_RECURSE suite_sources CONFIGURE_DEPENDS conformance/*_test.cpp)
add_library(strida_conformance OBJECT ${suite_sources})
strida_compile_by_folder(strida_conformance)
# The tests only describe cases; the time goes into the harness.
target_compile_options(strida_conformance PRIVATE -O0)
target_link_libraries(strida_conformance PUBLIC strida_test_settings)
# Of each inline function, the linker keeps the first copy.
set(suite strida_harness strida_conformance)

# The suite on the CPU, and the tests that concern the CPU alone.
file(GLOB cpu_sources CONFIGURE_DEPENDS cpu/*.cpp cpu/${STRIDA_SYSTEM}/*.cpp)
add_library(strida_cpu_tests OBJECT ${cpu_sources} fuzz/c_abi_fuzzer.cpp)
strida_compile_by_folder(strida_cpu_tests)
# The C++ header must stand by itself.
set_source_files_properties(cpu/cpp_interface_test.cpp PROPERTIES COMPILE_OPTIONS -O0)
target_compile_options(strida_cpu_tests PRIVATE -O1)
target_link_libraries(strida_cpu_tests PUBLIC strida_test_settings PRIVATE strida_dlpack)
file(GLOB support_sources CONFIGURE_DEPENDS support/*.cpp support/${STRIDA_SYSTEM}/*.cpp)
add_executable(strida_tests ${support_sources})
# A DLL's calls of malloc would not reach the program's, which counts them.
set(library strida)
if(STRIDA_SYSTEM STREQUAL windows)
  set(library strida_host strida_cuda)
endif()
target_link_libraries(strida_tests PRIVATE ${suite} strida_cpu_tests ${library})

# The first instruction set runs every test. The others run those that depend on the kernels, and
# Zen 4 all of those that may select or sort, which have its only kernels. Between them they
# try both ways of prefetching, on any processor.
function(strida_test_isa isa prefetch filter)
  add_test(NAME cpu_${isa} COMMAND strida_tests --gtest_brief=1 --gtest_filter=${filter})
  set_tests_properties(cpu_${isa} PROPERTIES LABELS cpu SKIP_RETURN_CODE 77
    ENVIRONMENT "STRIDA_CPU_ISA=${isa};STRIDA_CPU_PREFETCH=${prefetch}")
endfunction()
if(CMAKE_SYSTEM_PROCESSOR MATCHES "aarch64|arm64")
  strida_test_isa(neon lines -Huge.*)
else()
  strida_test_isa(sse2 lines -Huge.*)
  set(without_kernels Huge.*:Bad*:Overlap.*:Scratch.*:Memory.*:Threads.*:Executor.*:Fork.*:*OfMillions)
  strida_test_isa(avx2 pages -${without_kernels})
  strida_test_isa(avx512 pages -${without_kernels})
  set(without_selection Mesh.*:Flatten.*:Lists.*:CheckNonFinite.*:LogProbs*:LogSumExp.*:Product.*)
  strida_test_isa(avx512_zen4 lines -${without_kernels}:${without_selection})
endif()

# The rest is for Linux.
if(NOT STRIDA_SYSTEM STREQUAL linux)
  return()
endif()

add_executable(strida_quota_tests
  cpu/quota/cpu_quota_test.cpp ${PROJECT_SOURCE_DIR}/src/platform/linux/cpu_quota.cpp)
target_link_libraries(strida_quota_tests PRIVATE
  strida_settings strida_test_settings GTest::gtest_main)
add_test(NAME cpu_quota COMMAND strida_quota_tests --gtest_brief=1)

include(Sanitizers.cmake)
add_subdirectory(cuda)
if(STRIDA_INSTALL AND NOT CMAKE_CROSSCOMPILING)
  add_subdirectory(package)
endif()
