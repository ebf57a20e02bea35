# The worker needs nothing but a C++17 compiler and the engines' headers, so this folder also builds on its own.
cmake_minimum_required(VERSION 3.16)
project(assay_worker LANGUAGES CXX)

set(CMAKE_CXX_STANDARD 17)
find_package(Threads REQUIRED)
find_path(ORT_INCLUDE_DIR onnxruntime_c_api.h PATH_SUFFIXES onnxruntime onnxruntime/core/session)

add_library(assay_wire STATIC channel.cpp message.cpp)
target_include_directories(assay_wire PUBLIC ..)

add_executable(assay-worker main.cpp ort.cpp ort_api.cpp ort_settings.cpp ort_variants.cpp)
target_include_directories(assay-worker SYSTEM PRIVATE ${ORT_INCLUDE_DIR})
target_link_libraries(assay-worker PRIVATE assay_wire Threads::Threads ${CMAKE_DL_LIBS})

# With its C++ runtime linked in and hidden, an engine loads the same libraries as in the user's own program.
target_link_options(assay-worker PRIVATE -static-libstdc++ -static-libgcc -Wl,--exclude-libs,ALL)
