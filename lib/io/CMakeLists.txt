find_package(HDF5 1.10.5 REQUIRED COMPONENTS C CXX HL)
pkg_check_modules(DEFLATE REQUIRED IMPORTED_TARGET libdeflate)
find_package(nlohmann_json REQUIRED)
gpuproc_library(io PUBLIC gpuproc_core
  PRIVATE ${HDF5_LIBRARIES} ${HDF5_HL_LIBRARIES} PkgConfig::DEFLATE nlohmann_json::nlohmann_json)
target_include_directories(gpuproc_io SYSTEM PRIVATE ${HDF5_INCLUDE_DIRS})
