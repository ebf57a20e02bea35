# The worker needs nothing but a C++17 compiler, so this folder and ../include also build on their own, on a board.
cmake_minimum_required(VERSION 3.16)
project(assay_worker LANGUAGES CXX)

set(CMAKE_CXX_STANDARD 17)
find_package(Threads REQUIRED)

set(wire channel.cpp message.cpp scratch.cpp suggest.cpp timer.cpp)
add_library(assay_wire STATIC ${wire})
target_include_directories(assay_wire PUBLIC ..)
set_target_properties(assay_wire PROPERTIES POSITION_INDEPENDENT_CODE ON)

add_executable(assay-worker main.cpp backend.cpp plugin.cpp timing.cpp)
target_link_libraries(assay-worker PRIVATE assay_wire Threads::Threads ${CMAKE_DL_LIBS})

find_path(ORT_INCLUDE_DIR onnxruntime_c_api.h PATH_SUFFIXES onnxruntime onnxruntime/core/session)
if(ORT_INCLUDE_DIR)
  target_sources(assay-worker PRIVATE ort.cpp ort_api.cpp ort_settings.cpp ort_variants.cpp)
  target_include_directories(assay-worker SYSTEM PRIVATE ${ORT_INCLUDE_DIR})
  target_compile_definitions(assay-worker PRIVATE ASSAY_HAS_ORT)
else()
  message(STATUS "The worker is built without ONNX Runtime; give -DORT_INCLUDE_DIR=... for it")
endif()

find_path(OPENVINO_INCLUDE_DIR openvino/c/openvino.h
  HINTS ${ASSAY_TOOLCHAIN}/openvino/include $ENV{INTEL_OPENVINO_DIR}/runtime/include)
if(OPENVINO_INCLUDE_DIR)
  target_sources(assay-worker PRIVATE openvino.cpp openvino_api.cpp openvino_ports.cpp)
  target_include_directories(assay-worker SYSTEM PRIVATE ${OPENVINO_INCLUDE_DIR})
  target_compile_definitions(assay-worker PRIVATE ASSAY_HAS_OPENVINO)
else()
  message(STATUS "The worker is built without OpenVINO; give -DOPENVINO_INCLUDE_DIR=... for it")
endif()

add_library(assay_testing SHARED EXCLUDE_FROM_ALL testing.cpp ${wire})
target_include_directories(assay_testing PRIVATE ..)
target_link_libraries(assay_testing PRIVATE Threads::Threads ${CMAKE_DL_LIBS})
target_link_options(assay_testing PRIVATE -Wl,--version-script=${CMAKE_CURRENT_SOURCE_DIR}/testing.map)

# With the C++ runtime linked in and hidden, an engine loads the same libraries as in the user's own program.
foreach(target assay-worker assay_testing)
  target_link_options(${target} PRIVATE -static-libstdc++ -static-libgcc -Wl,--exclude-libs,ALL)
endforeach()
