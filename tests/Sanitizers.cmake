# Programs with an instrumented copy of the CPU library, built on request by tools/check_native.
# The tests' own objects are not compiled again.

get_target_property(other_sources strida_host SOURCES)
set(kernel_sources ${other_sources})
list(FILTER kernel_sources INCLUDE REGEX "/kernels/")
list(FILTER other_sources EXCLUDE REGEX "/kernels/")
# These checks keep each of Highway's vectors in memory, which makes the kernels slow to compile.
set_source_files_properties(${kernel_sources} PROPERTIES COMPILE_OPTIONS
  "-fno-sanitize-address-use-after-scope;-fno-sanitize=null,alignment,vptr,object-size")
# On x86 the kernels are instrumented for AVX2 alone. The sanitizers cannot see into AVX-512's masked
# loads, and SSE2 takes the same paths as AVX2.
if(CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64)
  set_property(SOURCE ${kernel_sources} APPEND PROPERTY
    COMPILE_OPTIONS -DSTRIDA_ONE_ISA -march=haswell -maes)
endif()

function(strida_add_instrumented_program target sanitizers)
  add_executable(${target} EXCLUDE_FROM_ALL
    ${other_sources} ${PROJECT_SOURCE_DIR}/src/cuda/absent.cpp ${ARGN})
  target_compile_definitions(${target} PRIVATE
    STRIDA_SANITIZED $<TARGET_PROPERTY:strida_host,COMPILE_DEFINITIONS>)
  target_compile_options(${target} PRIVATE
    -O1 -g1 -w -fsanitize=${sanitizers} -fno-sanitize-recover=all)
  target_link_options(${target} PRIVATE -fsanitize=${sanitizers})
  target_link_libraries(${target} PRIVATE strida_settings strida_highway strida_test_settings)
endfunction()

strida_add_instrumented_program(strida_asan_tests address,undefined)
strida_add_instrumented_program(strida_tsan_tests thread)
foreach(target strida_asan_tests strida_tsan_tests)
  target_sources(${target} PRIVATE ${kernel_sources} ${support_sources})
  strida_compile_by_folder(${target})
  target_link_libraries(${target} PRIVATE ${suite} strida_cpu_tests)
endforeach()

# The fuzzer explores the checks and the choice of a method, so it takes the kernels as they are.
if(CMAKE_CXX_COMPILER_ID STREQUAL Clang)
  strida_add_instrumented_program(strida_fuzzer fuzzer,address,undefined
    fuzz/c_abi_fuzzer.cpp conformance/harness/arguments.cpp
    $<FILTER:$<TARGET_OBJECTS:strida_host>,INCLUDE,/kernels/>)
endif()
