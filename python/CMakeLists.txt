# The package strida. After a build, PYTHONPATH=<build folder>/python imports it.

# A wheel for Python 3.12 or later uses the stable ABI, which scikit-build-core asks for here.
find_package(Python 3.11 REQUIRED
  COMPONENTS Interpreter Development.Module ${SKBUILD_SABI_COMPONENT} NumPy)
execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir
  OUTPUT_VARIABLE nanobind_ROOT OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
find_package(nanobind CONFIG REQUIRED)

file(GLOB_RECURSE module_sources CONFIGURE_DEPENDS src/*.cpp)
nanobind_add_module(_core STABLE_ABI NOMINSIZE NB_SUPPRESS_WARNINGS ${module_sources})
strida_compile_by_folder(_core)
target_sources(_core PRIVATE $<TARGET_OBJECTS:strida_host> $<TARGET_OBJECTS:strida_cuda>)
target_include_directories(_core PRIVATE src)
target_link_libraries(_core PRIVATE
  strida_settings strida_dlpack Python::NumPy Threads::Threads ${STRIDA_CUDA_LIBRARIES})
# The module's copy of the library stays private, so that it cannot clash with a host's libstrida.
strida_export_only(_core PyInit__core)
strida_adapt_python_module(_core)

set(package ${CMAKE_CURRENT_BINARY_DIR}/strida)
set_target_properties(_core PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${package})

if(SKBUILD)
  install(TARGETS _core LIBRARY DESTINATION strida COMPONENT python)
else()
  # Links, so that an edit to the Python source needs no build.
  file(MAKE_DIRECTORY ${package})
  file(GLOB entries CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/strida strida/*)
  list(REMOVE_ITEM entries __pycache__)
  foreach(entry IN LISTS entries)
    file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/strida/${entry} ${package}/${entry} SYMBOLIC)
  endforeach()
endif()
