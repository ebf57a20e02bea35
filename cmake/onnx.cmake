# ONNX's own library: its messages, schemas, function bodies, checker and parser. tools/provision.py unpacks the sources.
set(onnx_root ${ASSAY_TOOLCHAIN}/onnx)
file(GLOB_RECURSE onnx_sources CONFIGURE_DEPENDS ${onnx_root}/onnx/*.cc)
list(FILTER onnx_sources EXCLUDE REGEX /cpp2py_export)  # the Python bindings

add_library(onnx STATIC ${onnx_sources})
target_include_directories(onnx SYSTEM PUBLIC ${onnx_root})
target_compile_definitions(onnx PUBLIC ONNX_NAMESPACE=onnx ONNX_ML=1 ONNX_USE_LITE_PROTO=1 PRIVATE NDEBUG)
target_link_libraries(onnx PUBLIC protobuf::libprotobuf-lite)
set_target_properties(onnx PROPERTIES CXX_STANDARD 17 EXPORT_COMPILE_COMMANDS OFF)
# Most of this code runs once, to list the schemas, so it is compiled for a short build.
target_compile_options(onnx PRIVATE -w -O1)

# Its many small files are compiled in a few units.
set_target_properties(onnx PROPERTIES UNITY_BUILD ON UNITY_BUILD_MODE GROUP)
foreach(file IN LISTS onnx_sources)
  set(unit rest)
  if(file MATCHES "/defs/.+/(defs|old|utils)\\.cc$")
    set(unit ${CMAKE_MATCH_1})
  elseif(file MATCHES "/(version_converter/|ir_pb_converter|interned_strings|model_helpers)")
    set_source_files_properties(${file} PROPERTIES COMPILE_OPTIONS -O0)  # These are linked, and never run.
  endif()
  set_source_files_properties(${file} PROPERTIES UNITY_GROUP ${unit})
endforeach()
# It specialises a template that the others use.
set_source_files_properties(${onnx_root}/onnx/defs/tensor_proto_util.cc PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
