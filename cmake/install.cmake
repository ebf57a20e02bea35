# Installs a tree that runs anywhere, and that the wheel carries as it is:
#   bin/assay
#   lib/assay/              the worker, and the shared libraries of bin/assay
#   lib/assay/onnxruntime/  the ONNX Runtime of last resort
#   lib/assay/python/       the Python worker, for whichever Python has the engine
#   lib/assay/testing/      the test library, apart from the libraries that its user's program must not load
#   lib/cmake/assay/        the CMake package
#   include/assay/          the public headers
find_program(PATCHELF patchelf REQUIRED)

install(TARGETS assay RUNTIME DESTINATION bin)
install(TARGETS assay-worker RUNTIME DESTINATION lib/assay)
install(DIRECTORY ${ASSAY_TOOLCHAIN}/onnxruntime DESTINATION lib/assay)
set(python_files FILES_MATCHING PATTERN *.py PATTERN __pycache__ EXCLUDE)
# In a checkout python/assay/worker/engines is a link to worker/engines. The installed tree has the files themselves.
install(DIRECTORY python/ DESTINATION lib/assay/python ${python_files} REGEX /assay/worker/engines$ EXCLUDE)
install(DIRECTORY worker/engines DESTINATION lib/assay/python/assay/worker ${python_files} PATTERN native EXCLUDE)
install(DIRECTORY include/assay DESTINATION include)
install(TARGETS assay_testing LIBRARY DESTINATION lib/assay/testing)
include(CMakePackageConfigHelpers)
write_basic_package_version_file(assay-config-version.cmake COMPATIBILITY AnyNewerVersion)
install(FILES cmake/assay-config.cmake ${CMAKE_BINARY_DIR}/assay-config-version.cmake DESTINATION lib/cmake/assay)
install(FILES ${ASSAY_TOOLCHAIN}/licenses.txt DESTINATION lib/assay)

install(CODE "
  set(program \"$<TARGET_FILE:assay>\")
  set(patchelf \"${PATCHELF}\")
  set(strip \"${CMAKE_STRIP}\")
  set(environment \"${ASSAY_TOOLCHAIN}/env\")
  set(is_sanitized \"${ASSAY_SANITIZE}\")
")
install(CODE [[
  # All that comes from the toolchain is carried along. What remains is the C library.
  cmake_policy(SET CMP0207 NEW)
  file(GET_RUNTIME_DEPENDENCIES EXECUTABLES "${program}" RESOLVED_DEPENDENCIES_VAR libraries
       DIRECTORIES "${environment}/lib" PRE_EXCLUDE_REGEXES "^(ld-linux.*|lib(c|m|dl|rt|pthread)\\.so.*)$")
  foreach(library IN LISTS libraries)
    cmake_path(GET library FILENAME name)
    file(COPY_FILE "${library}" "${CMAKE_INSTALL_PREFIX}/lib/assay/${name}" ONLY_IF_DIFFERENT)
    if(CMAKE_INSTALL_DO_STRIP)
      execute_process(COMMAND "${strip}" --strip-debug "${CMAKE_INSTALL_PREFIX}/lib/assay/${name}" COMMAND_ERROR_IS_FATAL ANY)
    endif()
  endforeach()

  # The compiler writes the toolchain's own folder into every run path.
  execute_process(COMMAND "${patchelf}" --force-rpath --set-rpath "$ORIGIN/../lib/assay"
                          "${CMAKE_INSTALL_PREFIX}/bin/assay" COMMAND_ERROR_IS_FATAL ANY)
  foreach(file assay-worker testing/libassay_testing.so)
    execute_process(COMMAND "${patchelf}" --remove-rpath "${CMAKE_INSTALL_PREFIX}/lib/assay/${file}"
                    COMMAND_ERROR_IS_FATAL ANY)
  endforeach()
  if(is_sanitized)  # For the sanitizer's library. In the toolchain the worker would also find an ONNX Runtime.
    execute_process(COMMAND "${patchelf}" --set-rpath "${CMAKE_INSTALL_PREFIX}/lib/assay"
                            "${CMAKE_INSTALL_PREFIX}/lib/assay/assay-worker" COMMAND_ERROR_IS_FATAL ANY)
  endif()
]])
