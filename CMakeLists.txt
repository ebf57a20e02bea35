cmake_minimum_required(VERSION 3.30)

file(STRINGS pyproject.toml version_line REGEX "^version = ")
string(REGEX MATCH "[0-9.]+" version "${version_line}")
project(assay VERSION ${version} LANGUAGES C CXX)

option(ASSAY_TESTS "Configure the tests" ON)
option(ASSAY_WERROR "Treat warnings as errors" OFF)
set(ASSAY_SANITIZE "" CACHE STRING "For -fsanitize: address,undefined or thread")

set(CMAKE_CXX_STANDARD 23)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_COMPILE_WARNING_AS_ERROR ${ASSAY_WERROR})
add_compile_options(-Wall -Wextra -Wshadow -Wno-missing-field-initializers)
# By default GCC collects its garbage from 128 MiB on, which most files pass.
add_compile_options($<$<CXX_COMPILER_ID:GNU>:--param=ggc-min-heapsize=786432>)
add_link_options(-Wl,--as-needed)

# Or a later package caches its wish for -pthread, and the second run of CMake changes the flags of every file.
set(THREADS_HAVE_PTHREAD_ARG FALSE)
find_package(Protobuf CONFIG REQUIRED)
foreach(package hwy TBB CLI11 nlohmann_json libjpeg-turbo re2 mimalloc pugixml)
  find_package(${package} CONFIG REQUIRED)
endforeach()
find_package(PNG REQUIRED)
find_package(OpenSSL REQUIRED)
find_library(LIBZIP zip REQUIRED)
find_library(LIBEXIF exif REQUIRED)
find_file(BEAST_HEADER boost/beast/http.hpp REQUIRED)
find_file(TOML11_HEADER toml11/parser.hpp REQUIRED)
find_file(INJA_HEADER inja/inja.hpp REQUIRED)

include(cmake/unity.cmake)
include(cmake/onnx.cmake)
add_subdirectory(worker)
if(ASSAY_SANITIZE)
  # Each program links this library, and so gets the flags. Plugins and the test library do not.
  target_compile_options(assay_wire PUBLIC -fsanitize=${ASSAY_SANITIZE} -fno-sanitize-recover=all -D_GLIBCXX_ASSERTIONS)
  target_link_options(assay_wire PUBLIC -fsanitize=${ASSAY_SANITIZE})
  target_compile_options(assay-worker PRIVATE -Wno-maybe-uninitialized)  # GCC then warns of its own <regex>.
endif()
if(ASSAY_SANITIZE STREQUAL thread)  # It adds a member to each of Protobuf's messages, so all their users need it.
  target_compile_options(onnx PRIVATE -fsanitize=thread)
endif()
add_subdirectory(web)

# An object library, because operators and engines register themselves and nothing else refers to their files.
file(GLOB_RECURSE sources CONFIGURE_DEPENDS src/assay/*.cpp)
file(GLOB cli_sources CONFIGURE_DEPENDS src/assay/cli/*.cpp)
list(REMOVE_ITEM sources ${cli_sources})
file(GLOB hosted_engine_sources CONFIGURE_DEPENDS worker/engines/*/*.cpp)
list(APPEND sources ${hosted_engine_sources})
add_library(assay_core OBJECT ${sources})
compile_in_units(assay_core 10)
# In io/, the files that include Protobuf share a unit, and so do those that include the JSON library.
file(GLOB io_sources CONFIGURE_DEPENDS src/assay/io/*.cpp)
foreach(file IN LISTS io_sources)
  file(READ ${file} content)
  set(unit 0)
  if(content MATCHES "#include [^\n]*(<onnx/|proto\\.h)")
    set(unit 1)
  elseif(content MATCHES "#include <nlohmann/json\\.hpp>")
    set(unit 2)
  endif()
  set_source_files_properties(${file} PROPERTIES UNITY_GROUP src_assay_io_${unit})
endforeach()
# The engines' folders are small, and each has a namespace of its own, so they share two units.
file(GLOB builtin_engine_sources CONFIGURE_DEPENDS src/assay/engines/*/*.cpp)
set_source_files_properties(${builtin_engine_sources} PROPERTIES UNITY_GROUP builtin_engines)
set_source_files_properties(${hosted_engine_sources} PROPERTIES UNITY_GROUP hosted_engines)
target_include_directories(assay_core PUBLIC src)
set(libraries onnx absl::strings hwy::hwy TBB::tbb
  nlohmann_json::nlohmann_json ${LIBZIP} ${LIBEXIF} pugixml::pugixml libjpeg-turbo::turbojpeg PNG::PNG re2::re2 OpenSSL::SSL)
target_link_libraries(assay_core PUBLIC assay_wire assay_viewer PRIVATE ${libraries})
set(common_headers base/precompiled.h base/files.h base/finding.h tensor/elements.h ir/graph.h)
list(TRANSFORM common_headers PREPEND ${PROJECT_SOURCE_DIR}/src/assay/)
target_precompile_headers(assay_core PRIVATE ${common_headers})
set_source_files_properties(src/assay/base/version.cpp PROPERTIES COMPILE_DEFINITIONS ASSAY_VERSION="${version}")

# Vector code is compiled for the baseline, AVX2 and AVX-512 on x86, and for NEON on Arm.
set(vector_sources src/assay/kernels/panels.cpp src/assay/kernels/simd.cpp src/assay/tensor/widen.cpp
                   src/assay/tensor/round_lanes.cpp)
set_source_files_properties(${vector_sources} PROPERTIES
  COMPILE_DEFINITIONS "HWY_DISABLED_TARGETS=~(HWY_SCALAR|HWY_EMU128|HWY_SSE2|HWY_AVX2|HWY_AVX3|HWY_NEON_WITHOUT_AES)")
set_source_files_properties(${vector_sources} src/assay/kernels/patches.cpp src/assay/kernels/product.cpp
  src/assay/tensor/elements.cpp src/assay/tensor/float_format.cpp src/assay/tensor/rearrange.cpp
  src/assay/tensor/statistics.cpp src/assay/quantize/blocks.cpp PROPERTIES
  COMPILE_OPTIONS -O3 SKIP_PRECOMPILE_HEADERS ON)

# These include large libraries of headers, and see only small files, so they are compiled for a short build.
set_source_files_properties(src/assay/io/config.cpp PROPERTIES COMPILE_OPTIONS -Og SKIP_PRECOMPILE_HEADERS ON)
set_source_files_properties(src/assay/io/template.cpp PROPERTIES COMPILE_OPTIONS -O0 SKIP_PRECOMPILE_HEADERS ON)

add_executable(assay ${cli_sources})
compile_in_units(assay 12)
target_link_libraries(assay PRIVATE assay_core CLI11::CLI11 nlohmann_json::nlohmann_json mimalloc)
target_precompile_headers(assay PRIVATE ${common_headers} <nlohmann/json.hpp>)
target_compile_options(assay PRIVATE -O1)  # These files only parse flags and print, and are an eighth of the build.

set_target_properties(assay_testing PROPERTIES EXCLUDE_FROM_ALL OFF)
include(cmake/install.cmake)

if(ASSAY_TESTS)
  add_subdirectory(tests EXCLUDE_FROM_ALL)
  add_executable(reference_time EXCLUDE_FROM_ALL benchmarks/reference_time.cpp)
  target_link_libraries(reference_time PRIVATE assay_core)
endif()
