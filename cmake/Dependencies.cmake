# Highway and DLPack are used as headers only. Installed copies are preferred; otherwise they are
# fetched from conda-forge into STRIDA_DEPS_DIR. A filled STRIDA_DEPS_DIR needs no network.

set(STRIDA_DEPS_DIR ${PROJECT_BINARY_DIR}/deps CACHE PATH "Where fetched dependencies are kept")
set(fetched_headers ${STRIDA_DEPS_DIR}/${STRIDA_CONDA_HEADERS})

# Sets `result` to the folder that holds `header`, from package `name` at `version` or later.
function(strida_find_headers result name version target header)
  if(NOT EXISTS ${fetched_headers}/${header})
    find_package(${name} ${version} CONFIG QUIET)
    if(${name}_FOUND)
      get_target_property(folders ${target} INTERFACE_INCLUDE_DIRECTORIES)
      set(${result} ${folders} PARENT_SCOPE)
      return()
    endif()
    message(STATUS "strida: fetching ${name} into ${STRIDA_DEPS_DIR}")
    find_package(Python 3.10 REQUIRED COMPONENTS Interpreter)
    execute_process(
      COMMAND ${Python_EXECUTABLE} ${PROJECT_SOURCE_DIR}/cmake/fetch_packages.py
        ${STRIDA_DEPS_DIR} headers
      RESULT_VARIABLE failed)
    if(failed)
      message(FATAL_ERROR "strida needs ${name} ${version} or later, and could not fetch it "
        "from conda-forge (${failed}). Add an installed copy to CMAKE_PREFIX_PATH, or run: "
        "${Python_EXECUTABLE} -m pip install py-rattler")
    endif()
  endif()
  set(${result} ${fetched_headers} PARENT_SCOPE)
endfunction()

strida_find_headers(highway_headers hwy 1.4 hwy::hwy hwy/highway.h)
add_library(strida_highway INTERFACE)
target_include_directories(strida_highway SYSTEM INTERFACE ${highway_headers})

if(STRIDA_BUILD_PYTHON OR STRIDA_BUILD_TESTS)
  strida_find_headers(dlpack_headers dlpack 1.3 dlpack::dlpack dlpack/dlpack.h)
  add_library(strida_dlpack INTERFACE)
  target_include_directories(strida_dlpack SYSTEM INTERFACE ${dlpack_headers})
endif()
