find_package(GTest REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS unit/*.cpp contract/*.cpp support/*.cpp)
add_executable(gpuproc_tests ${sources})
target_link_libraries(gpuproc_tests PRIVATE gpuproc_commands gpuproc_kernels GTest::gtest_main
  $<TARGET_NAME_IF_EXISTS:gpuproc_api>)
# Tests spend their time in the libraries; optimising their own code only slows the build.
target_compile_options(gpuproc_tests PRIVATE -O0)
add_test(NAME library COMMAND gpuproc_tests --gtest_brief=1)

add_executable(kernel_timer bench/kernel_timer.cpp)
target_link_libraries(kernel_timer PRIVATE gpuproc_commands)

set(GPUPROC_PYTHON python3 CACHE STRING "A Python with pytest, pytest-xdist, h5py and xarray")
add_test(NAME command_line
  COMMAND ${GPUPROC_PYTHON} -m pytest -q -n auto ${CMAKE_CURRENT_SOURCE_DIR}/cli)
set_tests_properties(command_line PROPERTIES ENVIRONMENT GPUPROC=$<TARGET_FILE:gpuproc>)
