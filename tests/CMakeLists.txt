find_package(GTest CONFIG REQUIRED)

file(GLOB unit_sources CONFIGURE_DEPENDS unit/*.cpp)
add_executable(assay_tests ${unit_sources})
target_include_directories(assay_tests PRIVATE .)
target_compile_options(assay_tests PRIVATE -O0)
target_link_libraries(assay_tests PRIVATE assay_core GTest::gmock_main GTest::gmock GTest::gtest hwy::hwy)
target_precompile_headers(assay_tests PRIVATE ../src/assay/base/precompiled.h <gmock/gmock.h>)

# Helpers of the Python tests.
foreach(helper describe resave)
  add_executable(${helper} helpers/${helper}.cpp)
  target_link_libraries(${helper} PRIVATE assay_core)
endforeach()
add_library(faulty_ort MODULE helpers/faulty_ort.cpp)
target_include_directories(faulty_ort SYSTEM PRIVATE ${ORT_INCLUDE_DIR})
target_link_libraries(faulty_ort PRIVATE ${CMAKE_DL_LIBS})

add_custom_target(test_programs DEPENDS assay_tests describe resave faulty_ort)
