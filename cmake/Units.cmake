# Most files take longer to read their headers than to compile themselves. So the files of a folder
# are compiled as one unit, and the names in their unnamed namespaces must differ.

option(STRIDA_FOLDER_UNITS "Compile the files of each folder as one unit" ON)

# A file with compile options of its own stays apart, and so does one with SKIP_UNITY_BUILD_INCLUSION.
function(strida_compile_by_folder target)
  set_target_properties(${target} PROPERTIES UNITY_BUILD ${STRIDA_FOLDER_UNITS} UNITY_BUILD_MODE GROUP)
  get_target_property(sources ${target} SOURCES)
  foreach(source IN LISTS sources)
    cmake_path(ABSOLUTE_PATH source OUTPUT_VARIABLE path)
    cmake_path(GET path PARENT_PATH folder)
    cmake_path(RELATIVE_PATH folder BASE_DIRECTORY ${PROJECT_SOURCE_DIR})
    string(MAKE_C_IDENTIFIER "${folder}" unit)
    set_source_files_properties(${source} PROPERTIES UNITY_GROUP "${unit}")
  endforeach()
endfunction()
