# Installs the C++ library for find_package(gpuproc). Its users need none of our dependencies'
# development files: the CUDA runtime is copied, and shared libraries are named by their soname.
include(CMakePackageConfigHelpers)

set(archive_folder ${CMAKE_INSTALL_LIBDIR}/gpuproc)
set(config_folder ${CMAKE_INSTALL_LIBDIR}/cmake/gpuproc)
set(GPUPROC_ARCHIVES "")
set(GPUPROC_SYSTEM_LIBRARIES "")

# Each before those that it uses.
foreach(name api ops kernels pipeline device plan core)
  install(TARGETS gpuproc_${name} ARCHIVE DESTINATION ${archive_folder})
  list(APPEND GPUPROC_ARCHIVES libgpuproc_${name}.a)
endforeach()

get_target_property(spdlog_file spdlog::spdlog LOCATION)
get_target_property(fmt_file fmt::fmt LOCATION)
find_library(GPUPROC_FFTW_FILE fftw3f REQUIRED)
set(dependencies ${spdlog_file} ${fmt_file} ${GPUPROC_FFTW_FILE})
if(GPUPROC_HAVE_CUDA)
  list(APPEND dependencies ${CUDA_cudart_static_LIBRARY})
endif()
foreach(file IN LISTS dependencies)
  file(REAL_PATH ${file} file)
  cmake_path(GET file FILENAME name)
  if(name MATCHES "\\.a$")
    install(FILES ${file} DESTINATION ${archive_folder})
    list(APPEND GPUPROC_ARCHIVES ${name})
    continue()
  endif()
  execute_process(COMMAND ${CMAKE_OBJDUMP} -p ${file} OUTPUT_VARIABLE headers)
  if(headers MATCHES "SONAME +([^ \n]+)")
    cmake_path(REPLACE_FILENAME file ${CMAKE_MATCH_1})
  endif()
  list(APPEND GPUPROC_SYSTEM_LIBRARIES ${file})
endforeach()

configure_package_config_file(${CMAKE_CURRENT_LIST_DIR}/gpuproc-config.cmake.in
  gpuproc-config.cmake
  INSTALL_DESTINATION ${config_folder}
  PATH_VARS CMAKE_INSTALL_INCLUDEDIR archive_folder)
write_basic_package_version_file(gpuproc-config-version.cmake COMPATIBILITY AnyNewerVersion)
install(FILES
  ${CMAKE_CURRENT_BINARY_DIR}/gpuproc-config.cmake
  ${CMAKE_CURRENT_BINARY_DIR}/gpuproc-config-version.cmake
  DESTINATION ${config_folder})
install(FILES ${CMAKE_CURRENT_LIST_DIR}/gpuproc.hpp DESTINATION ${CMAKE_INSTALL_INCLUDEDIR}/gpuproc)
