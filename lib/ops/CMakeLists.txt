gpuproc_library(ops PUBLIC gpuproc_options gpuproc_pipeline gpuproc_io gpuproc_kernels
  PRIVATE Boost::headers Eigen3::Eigen)
# GCC 12 raises this falsely inside Eigen, depending on what it inlines.
target_compile_options(gpuproc_ops PRIVATE $<$<CXX_COMPILER_ID:GNU>:-Wno-use-after-free>)
# Descriptions and option tables have no inner loops, and build faster so.
file(GLOB_RECURSE descriptions operation.cpp *_options.cpp pictures.cpp catalogue.cpp)
if(NOT GPUPROC_UNITY)  # A file with options of its own joins no group.
  set_source_files_properties(${descriptions} PROPERTIES COMPILE_OPTIONS $<$<CONFIG:Release>:-O1>)
endif()
