# The viewer, as one page of HTML in a C++ file.
find_program(NODE node REQUIRED)
file(GLOB_RECURSE web_sources CONFIGURE_DEPENDS src/*)
add_custom_command(OUTPUT viewer.cpp viewer-licenses.txt
  COMMAND ${NODE} ${CMAKE_CURRENT_SOURCE_DIR}/build.ts ${CMAKE_CURRENT_BINARY_DIR}
  DEPENDS build.ts package-lock.json tsconfig.json ${web_sources}
  COMMENT "Bundling the viewer" VERBATIM)
add_library(assay_viewer STATIC viewer.cpp)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/viewer-licenses.txt DESTINATION lib/assay)
