# Linking the objects into libstrida, and installing it. These are functions so that tests/package
# can make the other kind of library from the same objects.

include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

# `kind` is SHARED or STATIC.
function(strida_link_library target kind)
  add_library(${target} ${kind} $<TARGET_OBJECTS:strida_host> $<TARGET_OBJECTS:strida_cuda>)
  target_include_directories(${target} PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
  target_link_libraries(${target} PRIVATE Threads::Threads ${CMAKE_DL_LIBS} ${STRIDA_CUDA_LIBRARIES})
  set_target_properties(${target} PROPERTIES OUTPUT_NAME strida EXPORT_NAME strida
    VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR})
  if(kind STREQUAL SHARED)
    target_link_options(${target} PRIVATE ${STRIDA_KEEP_LOADED})
    strida_refuse_undefined_symbols(${target})
    strida_export_only(${target} "strida_*")
  else()
    target_link_options(${target} INTERFACE ${STRIDA_KEEP_LOADED})
    strida_cxx_runtime(runtime)
    target_link_libraries(${target} INTERFACE ${runtime})
  endif()
endfunction()

# The libraries that a C program lacks, such as stdc++ and m.
function(strida_cxx_runtime result)
  set(libraries ${CMAKE_CXX_IMPLICIT_LINK_LIBRARIES})
  list(REMOVE_ITEM libraries ${CMAKE_C_IMPLICIT_LINK_LIBRARIES})
  set(${result} ${libraries} PARENT_SCOPE)
endfunction()

# Further arguments go to each install().
function(strida_install_library target)
  set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/strida)
  set(made ${CMAKE_CURRENT_BINARY_DIR})
  get_target_property(type ${target} TYPE)

  # A static library leaves its dependencies to whatever links it.
  set(dependencies "")
  set(dependency_flags "")
  if(type STREQUAL STATIC_LIBRARY)
    set(dependencies Threads)
    strida_cxx_runtime(runtime)
    list(APPEND runtime ${CMAKE_DL_LIBS})
    list(JOIN runtime " -l" runtime)
    set(dependency_flags "-l${runtime} -pthread ${STRIDA_KEEP_LOADED}")
    if(STRIDA_CUDA)
      list(APPEND dependencies CUDAToolkit)
      get_target_property(cudart CUDA::cudart_static IMPORTED_LOCATION)
      set(dependency_flags "${cudart} -lrt ${dependency_flags}")
    endif()
  endif()

  # Paths are relative to the installed files, so the prefix can be chosen late, or moved.
  set(pkgconfig_dir ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig)
  file(RELATIVE_PATH relative_include_dir ${pkgconfig_dir} ${CMAKE_INSTALL_FULL_INCLUDEDIR})
  configure_file(${PROJECT_SOURCE_DIR}/cmake/strida.pc.in strida.pc @ONLY)
  configure_file(${PROJECT_SOURCE_DIR}/cmake/strida-config.cmake.in strida-config.cmake @ONLY)
  write_basic_package_version_file(strida-config-version.cmake COMPATIBILITY SameMajorVersion)

  install(TARGETS ${target} EXPORT ${target} ${ARGN} INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
  install(EXPORT ${target} FILE strida-targets.cmake NAMESPACE strida:: DESTINATION ${package_dir} ${ARGN})
  install(FILES ${made}/strida-config.cmake ${made}/strida-config-version.cmake
    DESTINATION ${package_dir} ${ARGN})
  install(FILES ${made}/strida.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig ${ARGN})
  install(DIRECTORY ${PROJECT_SOURCE_DIR}/include/strida TYPE INCLUDE ${ARGN})
  install(FILES ${PROJECT_SOURCE_DIR}/THIRD_PARTY_NOTICES TYPE DOC ${ARGN})
endfunction()
