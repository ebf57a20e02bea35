find_package(GTest CONFIG REQUIRED)

file(GLOB unit_sources CONFIGURE_DEPENDS unit/*.cpp)
add_executable(assay_tests ${unit_sources})
compile_in_units(assay_tests 6)
target_include_directories(assay_tests PRIVATE .)
target_compile_options(assay_tests PRIVATE -O0)
target_link_libraries(assay_tests PRIVATE assay_core GTest::gmock_main GTest::gmock GTest::gtest hwy::hwy)
target_precompile_headers(assay_tests PRIVATE ${common_headers} <gmock/gmock.h>)

# Helpers of the Python tests.
foreach(helper describe node_cases resave)
  add_executable(${helper} helpers/${helper}.cpp)
  target_link_libraries(${helper} PRIVATE assay_core)
  target_compile_options(${helper} PRIVATE -O0)
endforeach()
add_library(chip MODULE ../examples/chip/chip.c ../examples/chip/plugin.c)
foreach(helper custom_op faulty_ort no_network relu_runtime timed_runtime)
  add_library(${helper} MODULE helpers/${helper}.cpp)
  target_link_options(${helper} PRIVATE -static-libstdc++ -Wl,--exclude-libs,ALL)
endforeach()
# The tests build these two as a user would. They are here for clang-tidy.
add_library(chip_tests OBJECT ../examples/chip/chip_test.cpp ../examples/chip/suite.cpp)
foreach(helper chip chip_tests custom_op faulty_ort no_network relu_runtime timed_runtime)
  target_include_directories(${helper} PRIVATE ../include)
  target_include_directories(${helper} SYSTEM PRIVATE ${ORT_INCLUDE_DIR})
  target_link_libraries(${helper} PRIVATE m ${CMAKE_DL_LIBS})
endforeach()

add_subdirectory(fuzz)

add_custom_target(test_programs DEPENDS assay_fuzz assay_tests chip custom_op describe faulty_ort no_network node_cases relu_runtime resave timed_runtime)
