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
target_precompile_headers(onnx PRIVATE <onnx/defs/schema.h> <onnx/defs/function.h>)
