# Compiles the sources of each folder in units of a few files, since most of a file's time goes into its headers.
# So the names in the unnamed namespaces of one folder must differ. A file with options of its own is compiled alone.
function(compile_in_units target files_per_unit)
  if(ASSAY_SANITIZE)  # These builds choose options and coverage file by file.
    return()
  endif()
  set_target_properties(${target} PROPERTIES UNITY_BUILD ON UNITY_BUILD_MODE GROUP)
  target_compile_options(${target} PRIVATE $<$<CXX_COMPILER_ID:GNU>:-Wno-subobject-linkage>)
  get_target_property(files ${target} SOURCES)
  foreach(file IN LISTS files)
    cmake_path(GET file PARENT_PATH folder)
    cmake_path(RELATIVE_PATH folder BASE_DIRECTORY ${PROJECT_SOURCE_DIR})
    string(MAKE_C_IDENTIFIER ${folder} name)
    math(EXPR seen_in_${name} "0${seen_in_${name}} + 1")
    math(EXPR unit "(${seen_in_${name}} - 1) / ${files_per_unit}")
    set_source_files_properties(${file} PROPERTIES UNITY_GROUP ${name}_${unit})
  endforeach()
endfunction()
