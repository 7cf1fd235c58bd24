find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module ${SKBUILD_SABI_COMPONENT})
execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir
  OUTPUT_VARIABLE nanobind_ROOT OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
find_package(nanobind CONFIG REQUIRED)

string(APPEND CMAKE_CXX_FLAGS " -Wno-shadow=local -Wno-shadow=compatible-local")  # For nanobind's own.
file(GLOB sources CONFIGURE_DEPENDS native/*.cpp)
nanobind_add_module(_native STABLE_ABI NB_DOMAIN gpuproc NB_SUPPRESS_WARNINGS ${sources})
if(GPUPROC_WHEEL)
  include(shared_code.cmake)
  target_link_libraries(_native PRIVATE gpuproc_code)
else()
  target_link_libraries(_native PRIVATE gpuproc_job)
endif()
# Or our copy of CUDA's runtime could stand in for PyTorch's.
target_link_options(_native PRIVATE LINKER:--exclude-libs,ALL)
add_custom_command(TARGET _native POST_BUILD
  COMMAND ${Python_EXECUTABLE} -B ${CMAKE_CURRENT_SOURCE_DIR}/tools/write_stubs.py
    $<TARGET_FILE_DIR:_native>)

set_target_properties(_native PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)
install(TARGETS _native gpuproc
  LIBRARY DESTINATION gpuproc COMPONENT python RUNTIME DESTINATION gpuproc COMPONENT python)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/commands.pyi DESTINATION gpuproc COMPONENT python)
install(FILES _gpuproc_program.py DESTINATION . COMPONENT python)
