# For make-wheel. All of gpuproc, main() included, is one library, which the program and the module
# both load. It shows only our own names, so its C++ and CUDA runtimes never meet another copy.
add_library(gpuproc_code SHARED ${PROJECT_SOURCE_DIR}/apps/gpuproc/main.cpp)
foreach(name core device io job kernels ops options pipeline plan plot)
  target_sources(gpuproc_code PRIVATE $<TARGET_OBJECTS:gpuproc_${name}>)
endforeach()
target_link_libraries(gpuproc_code PUBLIC fmt::fmt PRIVATE gpuproc_commands)
file(CONFIGURE OUTPUT exported.map CONTENT "{ global: main; _Z*7gpuproc*; local: *; };\n")
target_link_options(gpuproc_code PRIVATE LINKER:-Bsymbolic,--no-undefined
  LINKER:--version-script=${CMAKE_CURRENT_BINARY_DIR}/exported.map)

file(CONFIGURE OUTPUT empty.c CONTENT "")
set_target_properties(gpuproc PROPERTIES
  SOURCES ${CMAKE_CURRENT_BINARY_DIR}/empty.c LINK_LIBRARIES gpuproc_code)
# The linker would look for all that the library needs, and not in its search path.
target_link_options(gpuproc PRIVATE LINKER:--allow-shlib-undefined)
install(TARGETS gpuproc_code LIBRARY DESTINATION gpuproc COMPONENT python)
