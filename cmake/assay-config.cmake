# find_package(assay) gives:
#   assay::plugin   the header of a plugin
#   assay::testing  the test library, for C and C++17
#   assay::assay    the program
get_filename_component(assay_PREFIX "${CMAKE_CURRENT_LIST_DIR}/../../.." ABSOLUTE)

if(NOT TARGET assay::plugin)
  add_library(assay::plugin INTERFACE IMPORTED)
  set_target_properties(assay::plugin PROPERTIES INTERFACE_INCLUDE_DIRECTORIES "${assay_PREFIX}/include")

  add_library(assay::testing SHARED IMPORTED)
  set_target_properties(assay::testing PROPERTIES
    IMPORTED_LOCATION "${assay_PREFIX}/lib/assay/testing/libassay_testing.so"
    INTERFACE_LINK_LIBRARIES assay::plugin)

  add_executable(assay::assay IMPORTED)
  set_target_properties(assay::assay PROPERTIES IMPORTED_LOCATION "${assay_PREFIX}/bin/assay")
endif()
