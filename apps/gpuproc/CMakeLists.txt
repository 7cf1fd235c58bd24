find_package(CLI11 REQUIRED)
find_package(nlohmann_json REQUIRED)

# Objects, not an archive: commands register themselves, so nothing refers to their files.
file(GLOB_RECURSE sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} *.cpp)
list(REMOVE_ITEM sources main.cpp)
add_library(gpuproc_commands OBJECT ${sources})
target_link_libraries(gpuproc_commands
  PUBLIC gpuproc_ops gpuproc_io gpuproc_plot
  PRIVATE CLI11::CLI11 nlohmann_json::nlohmann_json)
target_compile_definitions(gpuproc_commands PRIVATE GPUPROC_VERSION="${PROJECT_VERSION}")
# Parsing takes no time, and optimising CLI11 takes a long one.
set_source_files_properties(arguments.cpp json.cpp
  PROPERTIES COMPILE_OPTIONS -O0 SKIP_PRECOMPILE_HEADERS ON)

add_executable(gpuproc main.cpp)
target_link_libraries(gpuproc PRIVATE gpuproc_commands)
