find_package(HDF5 1.10.5 REQUIRED COMPONENTS C CXX HL)
pkg_check_modules(DEFLATE REQUIRED IMPORTED_TARGET libdeflate)
gpuproc_library(io PUBLIC gpuproc_core
  PRIVATE ${HDF5_LIBRARIES} ${HDF5_HL_LIBRARIES} PkgConfig::DEFLATE date::date)
target_include_directories(gpuproc_io SYSTEM PRIVATE ${HDF5_INCLUDE_DIRS})

# GDAL is loaded on first use, under the versioned name of the one whose headers these are.
find_path(GDAL_INCLUDE_DIR gdal.h PATH_SUFFIXES gdal REQUIRED)
find_library(GDAL_LIBRARY gdal REQUIRED)
file(REAL_PATH ${GDAL_LIBRARY} gdal_file)
string(REGEX MATCH "libgdal\\.so\\.[0-9]+" gdal_soname ${gdal_file})
gpuproc_folder_of(gdal_folder ${gdal_file})
set(GPUPROC_GDAL_SONAME ${gdal_soname} CACHE INTERNAL "")
target_include_directories(gpuproc_io SYSTEM PRIVATE ${GDAL_INCLUDE_DIR})
set_source_files_properties(gdal/library.cpp PROPERTIES COMPILE_DEFINITIONS
  "GPUPROC_GDAL_SONAME=\"${gdal_soname}\";GPUPROC_GDAL_DIR=\"${gdal_folder}\"")

# So is libsndfile.
find_path(SNDFILE_INCLUDE_DIR sndfile.h REQUIRED)
find_library(SNDFILE_LIBRARY sndfile REQUIRED)
gpuproc_folder_of(sndfile_folder ${SNDFILE_LIBRARY})
target_include_directories(gpuproc_io SYSTEM PRIVATE ${SNDFILE_INCLUDE_DIR})
set_source_files_properties(samples/wav.cpp PROPERTIES COMPILE_DEFINITIONS
  "GPUPROC_SNDFILE_DIR=\"${sndfile_folder}\"")
