cmake_minimum_required(VERSION 3.25)

file(STRINGS include/strida/strida.h version_lines REGEX "^#define STRIDA_VERSION_")
string(REGEX MATCHALL "[0-9]+" version_parts "${version_lines}")
list(JOIN version_parts . version)
project(strida VERSION ${version} LANGUAGES C CXX
  DESCRIPTION "Memory-bound tensor operators for CPUs and CUDA")

option(STRIDA_BUILD_TESTS "Build the C++ tests" OFF)
option(STRIDA_BUILD_PYTHON "Build the Python module" OFF)
option(STRIDA_WERROR "Treat compiler warnings as errors" OFF)
option(STRIDA_INSTALL "Install the library, its headers and its package files" ${PROJECT_IS_TOP_LEVEL})
if(PROJECT_IS_TOP_LEVEL)
  option(BUILD_SHARED_LIBS "Build a shared library, not a static one" ON)
endif()

if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "The kind of build" FORCE)
endif()

set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)

find_package(Threads REQUIRED)
include(cmake/Platform.cmake)
include(cmake/Dependencies.cmake)
include(cmake/Units.cmake)
include(cmake/Library.cmake)

if(STRIDA_BUILD_PYTHON)
  add_subdirectory(python)
endif()
if(STRIDA_BUILD_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
