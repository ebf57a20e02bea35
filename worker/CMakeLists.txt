# The worker needs nothing but a C++17 compiler, so this folder and ../include also build on their own, on a board.
cmake_minimum_required(VERSION 3.16)
project(assay_worker LANGUAGES CXX)

set(CMAKE_CXX_STANDARD 17)
find_package(Threads REQUIRED)

set(wire channel.cpp message.cpp scratch.cpp suggest.cpp timer.cpp)
add_library(assay_wire STATIC ${wire})
target_include_directories(assay_wire PUBLIC ..)
set_target_properties(assay_wire PROPERTIES POSITION_INDEPENDENT_CODE ON)

add_executable(assay-worker main.cpp backend.cpp carrier.cpp timing.cpp)
target_link_libraries(assay-worker PRIVATE assay_wire Threads::Threads ${CMAKE_DL_LIBS})

# An engine's setup.cmake finds what its code needs, and empties engine_sources if that is missing.
file(GLOB native_folders CONFIGURE_DEPENDS engines/*/native)
foreach(folder IN LISTS native_folders)
  file(GLOB engine_sources CONFIGURE_DEPENDS ${folder}/*.cpp)
  include(${folder}/setup.cmake OPTIONAL)
  target_sources(assay-worker PRIVATE ${engine_sources})
endforeach()

add_library(assay_testing SHARED EXCLUDE_FROM_ALL testing.cpp ${wire})
target_include_directories(assay_testing PRIVATE ..)
target_link_libraries(assay_testing PRIVATE Threads::Threads ${CMAKE_DL_LIBS})
target_link_options(assay_testing PRIVATE -Wl,--version-script=${CMAKE_CURRENT_SOURCE_DIR}/testing.map)

# With the C++ runtime linked in and hidden, an engine loads the same libraries as in the user's own program.
foreach(target assay-worker assay_testing)
  target_link_options(${target} PRIVATE -static-libstdc++ -static-libgcc -Wl,--exclude-libs,ALL)
endforeach()
