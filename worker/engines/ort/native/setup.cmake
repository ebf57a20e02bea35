# This code needs ONNX Runtime's header. The library itself is loaded at run time.
find_path(ORT_INCLUDE_DIR onnxruntime_c_api.h PATH_SUFFIXES onnxruntime onnxruntime/core/session)
if(ORT_INCLUDE_DIR)
  target_include_directories(assay-worker SYSTEM PRIVATE ${ORT_INCLUDE_DIR})
else()
  message(STATUS "The worker is built without ONNX Runtime; give -DORT_INCLUDE_DIR=... for it")
  set(engine_sources "")
endif()
