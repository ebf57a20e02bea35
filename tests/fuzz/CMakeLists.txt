file(GLOB libfuzzer ${ASSAY_TOOLCHAIN}/env/lib/clang/*/lib/linux/libclang_rt.fuzzer-${CMAKE_SYSTEM_PROCESSOR}.a)

# The sources whose coverage guides the fuzzer are compiled a second time. For the short run of `make test` those are
# only the readers of files.
set(covered "/io/|_io_[0-9]")  # The second is for the objects of whole units.
if(ASSAY_SANITIZE MATCHES address)
  set(covered "/(io|ir|lint|interp)/|/(text|unicode|options|labels|box_labels|preprocessor|mapping|form|profiles|table|histogram|http|token)\\.cpp")
endif()
list(FILTER sources INCLUDE REGEX ${covered})
set(worker ${PROJECT_SOURCE_DIR}/worker)
add_library(assay_covered OBJECT ${sources} ${worker}/channel.cpp ${worker}/message.cpp)
compile_in_units(assay_covered 10)
target_compile_options(assay_covered PRIVATE -O1 -Wno-maybe-uninitialized -fsanitize-coverage=trace-pc,trace-cmp)
target_precompile_headers(assay_covered PRIVATE ${common_headers})
set_target_properties(assay_covered PROPERTIES EXPORT_COMPILE_COMMANDS OFF)

add_executable(assay_fuzz coverage.cpp targets.cpp "$<FILTER:$<TARGET_OBJECTS:assay_core>,EXCLUDE,${covered}>"
  "$<FILTER:$<TARGET_OBJECTS:assay_wire>,EXCLUDE,/(channel|message)\\.cpp>")
target_link_libraries(assay_fuzz PRIVATE assay_covered ${libfuzzer})
target_link_options(assay_fuzz PRIVATE -Wl,--wrap=__sanitizer_cov_trace_pc
  $<TARGET_PROPERTY:assay_wire,INTERFACE_LINK_OPTIONS>)
add_dependencies(assay_fuzz assay_core assay_wire)
foreach(target assay_covered assay_fuzz)
  target_include_directories(${target} PRIVATE ${PROJECT_SOURCE_DIR}/src)
  target_link_libraries(${target} PRIVATE $<COMPILE_ONLY:assay_wire> assay_viewer ${libraries})
endforeach()
