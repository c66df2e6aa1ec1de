# The targets:
#   strida_settings  flags and include paths for all code that sees src/
#   strida_host      the objects of everything but the CUDA back end
#   strida_cuda      the CUDA back end, or its refusing stand-in (cmake/Cuda.cmake)
#   strida           the library

add_library(strida_settings INTERFACE)
target_compile_features(strida_settings INTERFACE cxx_std_20)
target_link_libraries(strida_settings INTERFACE ${CMAKE_DL_LIBS})
target_include_directories(strida_settings INTERFACE
  ${PROJECT_SOURCE_DIR}/include ${PROJECT_SOURCE_DIR}/src)
# A fused multiply-add rounds differently, and only some instruction sets have one. A parent
# project's -ffast-math would lose NaN and the order of sums.
target_compile_options(strida_settings INTERFACE
  "$<$<COMPILE_LANGUAGE:CXX>:-fno-fast-math;-ffp-contract=off;-fno-strict-aliasing;-Wall;-Wextra>"
  "$<$<AND:$<COMPILE_LANGUAGE:CXX>,$<BOOL:${STRIDA_WERROR}>>:-Werror>")

file(GLOB host_sources CONFIGURE_DEPENDS
  src/core/*.cpp src/ops/*.cpp src/ops/*/*.cpp src/api/*.cpp src/cpu/*.cpp src/cpu/*/*.cpp
  src/cpu/fold/groups/*.cpp src/cpu/fold/lists/*.cpp)
file(GLOB kernel_sources CONFIGURE_DEPENDS src/cpu/*/kernels/*.cpp)
add_library(strida_host OBJECT ${kernel_sources} ${host_sources} ${STRIDA_PLATFORM_SOURCES})
strida_compile_by_folder(strida_host)
target_link_libraries(strida_host PRIVATE strida_settings strida_highway)
target_compile_definitions(strida_host PRIVATE STRIDA_VERSION="${PROJECT_VERSION}")
# The kernels are vectorised by hand: -O3 only adds build time. They keep -O2 in a debug build of a
# parent project too, where Highway would otherwise be slower than a scalar loop.
set_source_files_properties(${kernel_sources} PROPERTIES COMPILE_OPTIONS -O2)
# A file that only instantiates templates gives Highway's target attribute nothing to apply to.
set_property(SOURCE ${kernel_sources} APPEND PROPERTY
  COMPILE_OPTIONS $<$<CXX_COMPILER_ID:Clang>:-Wno-pragma-clang-attribute>)
# GCC would put the interleaved steps of several vectors back one after another.
set_property(SOURCE src/cpu/fold/kernels/logsumexp.cpp src/cpu/draw/kernels/along.cpp
  src/cpu/draw/kernels/across.cpp APPEND PROPERTY
  COMPILE_OPTIONS $<$<CXX_COMPILER_ID:GNU>:-fno-tree-ter>)

include(cmake/Cuda.cmake)

include(cmake/Package.cmake)

set(kind STATIC)
if(BUILD_SHARED_LIBS)
  set(kind SHARED)
endif()
strida_link_library(strida ${kind})
add_library(strida::strida ALIAS strida)
if(STRIDA_INSTALL)
  strida_install_library(strida COMPONENT strida)
endif()
