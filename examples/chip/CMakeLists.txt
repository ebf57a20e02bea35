# cmake -B build -DCMAKE_PREFIX_PATH=<the environment that assay is installed in> && cmake --build build
cmake_minimum_required(VERSION 3.16)
project(chip LANGUAGES C CXX)

set(CMAKE_C_STANDARD 99)
set(CMAKE_CXX_STANDARD 17)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
find_package(assay 0.1 REQUIRED)

add_library(chip_kernels STATIC chip.c)
target_link_libraries(chip_kernels PUBLIC m)

# An engine for `assay verify` and `assay conform`.
add_library(chip MODULE plugin.c)
target_link_libraries(chip PRIVATE chip_kernels assay::plugin)

# The chip team's own tests: as a plain program, and with GoogleTest.
add_executable(chip_suite suite.cpp)
target_link_libraries(chip_suite PRIVATE chip_kernels assay::testing)

find_package(GTest CONFIG QUIET)
if(TARGET GTest::gmock_main)
  add_executable(chip_test chip_test.cpp)
  target_link_libraries(chip_test PRIVATE chip_kernels assay::testing GTest::gmock_main)
else()
  message(STATUS "chip_test is left out: GoogleTest with its gmock was not found")
endif()
