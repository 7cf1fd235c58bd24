find_package(HDF5 1.10 REQUIRED COMPONENTS C CXX HL)
gpuproc_library(io PUBLIC gpuproc_core PRIVATE ${HDF5_LIBRARIES} ${HDF5_HL_LIBRARIES})
target_include_directories(gpuproc_io SYSTEM PRIVATE ${HDF5_INCLUDE_DIRS})
