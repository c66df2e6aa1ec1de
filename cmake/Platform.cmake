# All that the build does differently on Linux, macOS and Windows.

if(MSVC OR NOT CMAKE_CXX_COMPILER_ID MATCHES "GNU|Clang" OR
    (WIN32 AND CMAKE_CXX_COMPILER_ID STREQUAL GNU))
  # GCC for Windows does not align the stack for AVX.
  message(FATAL_ERROR "strida needs GCC or Clang, and on Windows a Clang for MinGW.")
endif()

# STRIDA_KEEP_LOADED is the link option that has dlclose leave the code of the pool's threads in
# place. The other systems see to that at run time.
if(CMAKE_SYSTEM_NAME STREQUAL Linux)
  set(STRIDA_SYSTEM linux)
  set(STRIDA_KEEP_LOADED -Wl,-z,nodelete)
elseif(CMAKE_SYSTEM_NAME STREQUAL Darwin)
  set(STRIDA_SYSTEM macos)
elseif(WIN32)
  set(STRIDA_SYSTEM windows)
else()
  message(FATAL_ERROR "strida runs on Linux, macOS and Windows, not on ${CMAKE_SYSTEM_NAME}.")
endif()
file(GLOB STRIDA_PLATFORM_SOURCES CONFIGURE_DEPENDS
  src/platform/*.cpp src/platform/${STRIDA_SYSTEM}/*.cpp)

# Where conda-forge's packages for the building machine keep their headers.
set(STRIDA_CONDA_HEADERS include)
if(CMAKE_HOST_WIN32)
  set(STRIDA_CONDA_HEADERS Library/include)
endif()

if(WIN32 AND BUILD_SHARED_LIBS)
  file(GLOB api_sources CONFIGURE_DEPENDS src/api/*.cpp)
  set_property(SOURCE ${api_sources} PROPERTY COMPILE_DEFINITIONS "STRIDA_API=__declspec(dllexport)")
endif()

# ELF has one namespace for a whole process, so a binary must hide even the C++ library's templates.
# The other systems bind each symbol to its library.
function(strida_export_only target pattern)
  if(CMAKE_SYSTEM_NAME STREQUAL Linux)
    set(script ${CMAKE_CURRENT_BINARY_DIR}/${target}.map)
    file(CONFIGURE OUTPUT ${script} CONTENT "{ global: ${pattern}; local: *; };")
    target_link_options(${target} PRIVATE LINKER:--version-script=${script})
  endif()
endfunction()

# The other systems' linkers always do.
function(strida_refuse_undefined_symbols target)
  target_link_options(${target} PRIVATE $<$<PLATFORM_ID:Linux>:LINKER:--no-undefined>)
endfunction()

# Where nanobind's settings for a module do not suit a cross build.
function(strida_adapt_python_module target)
  if(WIN32)
    # It takes the suffix from the Python that runs the build.
    set_property(TARGET ${target} PROPERTY SUFFIX .pyd)
  elseif(APPLE AND STRIDA_ZIG)
    # It lists Python's symbols in a file of linker options, which zig cannot read.
    get_target_property(options ${target} LINK_OPTIONS)
    list(TRANSFORM options REPLACE "^-Wl,@.*" "-Wl,-undefined,dynamic_lookup")
    set_property(TARGET ${target} PROPERTY LINK_OPTIONS ${options})
  endif()
endfunction()
