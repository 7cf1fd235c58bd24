find_package(HDF5 1.10.5 REQUIRED COMPONENTS C CXX HL)
pkg_check_modules(DEFLATE REQUIRED IMPORTED_TARGET libdeflate)
gpuproc_library(io PUBLIC gpuproc_core
  PRIVATE ${HDF5_LIBRARIES} ${HDF5_HL_LIBRARIES} PkgConfig::DEFLATE)
target_include_directories(gpuproc_io SYSTEM PRIVATE ${HDF5_INCLUDE_DIRS})
