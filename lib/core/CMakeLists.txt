gpuproc_library(core PUBLIC fmt::fmt Threads::Threads
  PRIVATE nlohmann_json::nlohmann_json ${CMAKE_DL_LIBS})
set_source_files_properties(version.cpp PROPERTIES COMPILE_DEFINITIONS
  GPUPROC_VERSION="${PROJECT_VERSION}")
# It has no inner loop, and optimising the JSON library takes long.
set_source_files_properties(json.cpp PROPERTIES COMPILE_OPTIONS -O0 SKIP_PRECOMPILE_HEADERS ON)
