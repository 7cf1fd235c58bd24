find_package(GTest REQUIRED)

# Tests spend their time in the libraries; optimising their own code only slows the build.
add_compile_options(-O0)

add_library(gpuproc_test_support STATIC support/deferred_device.cpp)
target_link_libraries(gpuproc_test_support PUBLIC gpuproc_pipeline GTest::gmock_main)

file(GLOB sources CONFIGURE_DEPENDS unit/*.cpp pipeline/*.cpp job/*.cpp contract/*.cpp)
if(GPUPROC_SANITIZE STREQUAL thread)  # These are slow to build, and start no thread of ours.
  list(FILTER sources EXCLUDE REGEX "/(compiled_kernels|cube|dft_assembly)_test.cpp$")
endif()
add_executable(gpuproc_tests ${sources})
target_link_libraries(gpuproc_tests
  PRIVATE gpuproc_test_support gpuproc_commands gpuproc_api)
target_compile_definitions(gpuproc_tests PRIVATE GPUPROC_PROGRAM="$<TARGET_FILE:gpuproc>")
add_library(stand_in MODULE support/stand_in.c)
target_compile_definitions(gpuproc_tests PRIVATE GPUPROC_STAND_IN="$<TARGET_FILE:stand_in>")
add_dependencies(gpuproc_tests gpuproc stand_in)
add_test(NAME library COMMAND gpuproc_tests --gtest_brief=1)
# On a CPU that OpenBLAS does not know, the program and the library would take different kernels.
set_tests_properties(library PROPERTIES ENVIRONMENT OPENBLAS_CORETYPE=Prescott)

add_executable(kernel_timer bench/kernel_timer.cpp)
target_link_libraries(kernel_timer PRIVATE gpuproc_commands)
# FFTW is only a peer in the benchmark.
pkg_check_modules(FFTW QUIET IMPORTED_TARGET fftw3f)
if(FFTW_FOUND)
  add_executable(fft_timer EXCLUDE_FROM_ALL bench/fft_timer.cpp)
  target_link_libraries(fft_timer PRIVATE gpuproc_kernels PkgConfig::FFTW)
  target_compile_options(fft_timer PRIVATE -O2)
endif()
if(GPUPROC_HAVE_CUDA)
  add_executable(plan_timer EXCLUDE_FROM_ALL bench/plan_timer.cpp)
  target_link_libraries(plan_timer PRIVATE gpuproc_kernels gpuproc_device)
endif()

set(GPUPROC_PYTHON python3 CACHE STRING "A Python with pytest, pytest-xdist, h5py and xarray")
set(pytest ${GPUPROC_PYTHON} -m pytest -q ${CMAKE_CURRENT_SOURCE_DIR}/cli)
add_test(NAME command_line COMMAND ${pytest} -n auto -m "not large and not whole_gpu")
add_test(NAME command_line_large COMMAND ${pytest} -m "large or whole_gpu")
set_tests_properties(command_line command_line_large
  PROPERTIES ENVIRONMENT GPUPROC=$<TARGET_FILE:gpuproc>)
