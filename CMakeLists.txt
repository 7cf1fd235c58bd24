cmake_minimum_required(VERSION 3.22)
project(gpuproc VERSION 0.2.0 DESCRIPTION "Batch processor for radar data in HDF5" LANGUAGES C CXX)

include(CheckLanguage)
option(GPUPROC_CUDA "Build the CUDA back end if nvcc is found" ON)
option(GPUPROC_TESTS "Build the tests and the benchmark's timer" ON)
option(GPUPROC_PYTHON_MODULE "Build the Python module, as pip does" OFF)
option(GPUPROC_WHEEL "Build for other machines than this one, as make-wheel does" OFF)
option(GPUPROC_WERROR "Treat warnings as errors" OFF)
option(GPUPROC_PCH "Precompile the standard headers; clang-tidy and ccache cannot use that" OFF)
option(GPUPROC_UNITY "Compile files in groups: faster, but it hides missing includes" OFF)
set(GPUPROC_SANITIZE "" CACHE STRING "Value of -fsanitize=, such as address,undefined or thread")

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
# The program and the shared library are linked from the same objects.
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_CUDA_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)
# The libraries that may hold inner loops ask for -O3; the rest builds faster without.
string(REPLACE "-O3" "-O1" CMAKE_CXX_FLAGS_RELEASE "${CMAKE_CXX_FLAGS_RELEASE}")

if(GPUPROC_WHEEL)
  # The module calls the rest in a shared library; see python/shared_code.cmake.
  set(CMAKE_CXX_VISIBILITY_PRESET default)
  string(APPEND CMAKE_CXX_FLAGS " -fno-semantic-interposition")
  # A cluster's libstdc++ may be too old for C++20.
  add_link_options(-static-libstdc++ LINKER:--as-needed)
endif()

set(GPUPROC_HAVE_CUDA OFF)
if(GPUPROC_CUDA)
  if(SKBUILD)  # As quickstart does.
    set(ENV{PATH} "$ENV{PATH}:/usr/local/cuda/bin")
  endif()
  check_language(CUDA)
  if(CMAKE_CUDA_COMPILER)
    set(GPUPROC_HAVE_CUDA ON)
    include(kernels/architectures.cmake)
    enable_language(CUDA)
    find_package(CUDAToolkit 12 REQUIRED)
    set(CMAKE_CUDA_RUNTIME_LIBRARY Static)
    # CMake before 3.25.2 does not know that nvcc has C++20, so the flag is passed by hand.
    set(CMAKE_CUDA_STANDARD_DEFAULT "")
    string(APPEND CMAKE_CUDA_FLAGS " -std=c++20 --expt-relaxed-constexpr")
    if(NOT GPUPROC_UNITY)  # Only profilers read it, and it doubles the size of the GPU's code.
      string(APPEND CMAKE_CUDA_FLAGS " -lineinfo")
    endif()
    string(APPEND CMAKE_CUDA_FLAGS " -Xcompiler=-Wall,-Wextra")
    if(GPUPROC_WERROR)
      string(APPEND CMAKE_CUDA_FLAGS " -Werror=all-warnings -Xcompiler=-Werror")
    endif()
  endif()
endif()
message(STATUS "CUDA back end: ${GPUPROC_HAVE_CUDA} ${CMAKE_CUDA_ARCHITECTURES}")

# Without contraction, a loop's vector body and its scalar tail round alike.
string(APPEND CMAKE_CXX_FLAGS " -ffp-contract=off -fno-math-errno")
string(APPEND CMAKE_CXX_FLAGS " -Wall -Wextra -Wno-missing-field-initializers")
if(CMAKE_CXX_COMPILER_ID STREQUAL GNU)
  # GCC 12 raises the last two falsely, inside std::string and std::optional.
  string(APPEND CMAKE_CXX_FLAGS " -Wshadow=local -Wno-restrict -Wno-maybe-uninitialized")
endif()
if(GPUPROC_WERROR)
  string(APPEND CMAKE_CXX_FLAGS " -Werror")
endif()
if(GPUPROC_SANITIZE)
  string(APPEND CMAKE_CXX_FLAGS " -fsanitize=${GPUPROC_SANITIZE} -fno-sanitize-recover=all")
  add_compile_definitions(GPUPROC_SANITIZED)
endif()
add_compile_definitions(GPUPROC_HAVE_CUDA=$<BOOL:${GPUPROC_HAVE_CUDA}>)
include_directories(${PROJECT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/lib)

find_package(Threads REQUIRED)
find_package(PkgConfig REQUIRED)
find_package(fmt REQUIRED)
find_package(nlohmann_json REQUIRED)
# Only the headers of these three are used.
find_package(Boost 1.74 CONFIG REQUIRED)
find_package(Eigen3 CONFIG REQUIRED)
find_package(date CONFIG REQUIRED)

# Makes the library gpuproc_<name> of every source below the current folder. Files named cuda*
# or in a folder cuda/ need the toolkit. It is fully optimised unless it has NO_INNER_LOOPS.
function(gpuproc_library name)
  cmake_parse_arguments(ARG "NO_INNER_LOOPS" "" "PUBLIC;PRIVATE" ${ARGN})
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} *.cpp *.cu)
  if(NOT GPUPROC_HAVE_CUDA)
    list(FILTER sources EXCLUDE REGEX "(^|/)cuda")
  endif()
  add_library(gpuproc_${name} STATIC ${sources})
  target_link_libraries(gpuproc_${name} PUBLIC ${ARG_PUBLIC} PRIVATE ${ARG_PRIVATE})
  if(NOT ARG_NO_INNER_LOOPS)
    target_compile_options(gpuproc_${name} PRIVATE
      "$<$<AND:$<COMPILE_LANGUAGE:CXX>,$<CONFIG:Release,RelWithDebInfo>>:-O3;-fno-trapping-math>")
  endif()
endfunction()

# Sets `variable` to the folder of a library that is loaded on first use, to be searched last.
# On the machines that a wheel goes to, a folder of that name could be anyone's.
function(gpuproc_folder_of variable library)
  cmake_path(GET library PARENT_PATH folder)
  if(GPUPROC_WHEEL)
    set(folder "")
  endif()
  set(${variable} "${folder}" PARENT_SCOPE)
endfunction()

include(GNUInstallDirs)
add_subdirectory(lib)
add_subdirectory(kernels)
add_subdirectory(apps/gpuproc)

if(GPUPROC_PCH)
  foreach(target core io ops plot job selftest commands)
    target_precompile_headers(gpuproc_${target} PRIVATE
      <algorithm> <atomic> <cmath> <complex> <condition_variable> <filesystem> <functional> <map>
      <memory> <mutex> <optional> <span> <string> <thread> <variant> <vector> <fmt/core.h>)
  endforeach()
endif()

add_subdirectory(apps/gpuproc/packaging)
if(GPUPROC_PYTHON_MODULE)
  add_subdirectory(python)
endif()

if(GPUPROC_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()

if(GPUPROC_UNITY)
  include(.ci/unity.cmake)
endif()
