# The one installed library. It holds all the layers below and shows only gpuproc.hpp, so its users
# need no development files of our dependencies.
add_library(gpuproc_api SHARED gpuproc.cpp arrays.cpp)
target_link_libraries(gpuproc_api PRIVATE gpuproc_job)
target_link_options(gpuproc_api PRIVATE LINKER:--exclude-libs,ALL)
target_compile_features(gpuproc_api INTERFACE cxx_std_17)
set_target_properties(gpuproc_api PROPERTIES
  OUTPUT_NAME gpuproc EXPORT_NAME gpuproc
  VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR}
  INSTALL_RPATH_USE_LINK_PATH ON)

# The library runs the program to try damaged files. A link gives the build tree the same layout.
file(RELATIVE_PATH program ${CMAKE_INSTALL_FULL_LIBDIR} ${CMAKE_INSTALL_FULL_BINDIR}/gpuproc)
target_compile_definitions(gpuproc_api PRIVATE GPUPROC_PROGRAM_FROM_LIBRARY="${program}")
cmake_path(ABSOLUTE_PATH program BASE_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR} NORMALIZE)
cmake_path(GET program PARENT_PATH program_folder)
file(MAKE_DIRECTORY ${program_folder})
file(CREATE_LINK ${PROJECT_BINARY_DIR}/gpuproc ${program} SYMBOLIC)
add_dependencies(gpuproc_api gpuproc)

include(CMakePackageConfigHelpers)
set(config_folder ${CMAKE_INSTALL_LIBDIR}/cmake/gpuproc)
install(TARGETS gpuproc_api EXPORT gpuproc-targets INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(EXPORT gpuproc-targets NAMESPACE gpuproc:: DESTINATION ${config_folder})
install(FILES gpuproc.hpp DESTINATION ${CMAKE_INSTALL_INCLUDEDIR}/gpuproc)
configure_package_config_file(gpuproc-config.cmake.in gpuproc-config.cmake
  INSTALL_DESTINATION ${config_folder})
write_basic_package_version_file(gpuproc-config-version.cmake COMPATIBILITY AnyNewerVersion)
install(FILES
  ${CMAKE_CURRENT_BINARY_DIR}/gpuproc-config.cmake
  ${CMAKE_CURRENT_BINARY_DIR}/gpuproc-config-version.cmake
  DESTINATION ${config_folder})
