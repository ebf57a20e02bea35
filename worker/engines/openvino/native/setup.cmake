# This code needs OpenVINO's C headers. The library itself is loaded at run time.
find_path(OPENVINO_INCLUDE_DIR openvino/c/openvino.h
  HINTS ${ASSAY_TOOLCHAIN}/openvino/include $ENV{INTEL_OPENVINO_DIR}/runtime/include)
if(OPENVINO_INCLUDE_DIR)
  target_include_directories(assay-worker SYSTEM PRIVATE ${OPENVINO_INCLUDE_DIR})
else()
  message(STATUS "The worker is built without OpenVINO; give -DOPENVINO_INCLUDE_DIR=... for it")
  set(engine_sources "")
endif()
