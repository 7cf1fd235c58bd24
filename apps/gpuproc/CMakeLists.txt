find_package(CLI11 REQUIRED)
find_package(spdlog REQUIRED)

# All but main(), so that the tests and the benchmark's timer can parse command lines too.
file(GLOB_RECURSE sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} *.cpp)
list(REMOVE_ITEM sources main.cpp)
add_library(gpuproc_commands STATIC ${sources})
# conda-forge's library of spdlog needs a newer libstdc++ than a wheel may.
target_link_libraries(gpuproc_commands PUBLIC gpuproc_job gpuproc_selftest
  PRIVATE CLI11::CLI11 $<IF:$<BOOL:${GPUPROC_WHEEL}>,spdlog::spdlog_header_only,spdlog::spdlog>)
# Parsing takes no time, and optimising CLI11 takes a long one.
set_source_files_properties(arguments.cpp PROPERTIES COMPILE_OPTIONS -O0 SKIP_PRECOMPILE_HEADERS ON)

add_executable(gpuproc main.cpp)
target_link_libraries(gpuproc PRIVATE gpuproc_commands)
