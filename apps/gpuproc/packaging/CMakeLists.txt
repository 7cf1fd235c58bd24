set(manual ${CMAKE_CURRENT_BINARY_DIR}/gpuproc.1.gz)
add_custom_command(OUTPUT ${manual}
  COMMAND sh ${CMAKE_CURRENT_SOURCE_DIR}/manual.sh $<TARGET_FILE:gpuproc> ${manual}
  DEPENDS gpuproc manual.sh
  VERBATIM)
add_custom_target(gpuproc_manual ALL DEPENDS ${manual})

# Libraries from outside the system's folders, such as conda's, are still found after installing.
set_target_properties(gpuproc PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)
install(TARGETS gpuproc)
install(FILES ${manual} DESTINATION ${CMAKE_INSTALL_MANDIR}/man1)
install(FILES gpuproc.bash
  DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions RENAME gpuproc)
install(FILES ${PROJECT_SOURCE_DIR}/LICENSE TYPE DOC RENAME copyright)
install(FILES ${PROJECT_SOURCE_DIR}/README.md ${PROJECT_SOURCE_DIR}/CHANGELOG.md TYPE DOC OPTIONAL)
install(DIRECTORY ${PROJECT_SOURCE_DIR}/docs TYPE DOC)

set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_CONTACT "The gpuproc developers" CACHE STRING "The package's Maintainer field")
set(CPACK_PACKAGE_DESCRIPTION
  "Range-Doppler maps, hard-target searches and polarimetric SAR products, for
inputs of any size, on an NVIDIA GPU or on the CPU. Includes the C++ library.")
set(CPACK_RESOURCE_FILE_LICENSE ${PROJECT_SOURCE_DIR}/LICENSE)
set(CPACK_STRIP_FILES ON)
set(CPACK_INSTALL_DEFAULT_DIRECTORY_PERMISSIONS
  OWNER_READ OWNER_WRITE OWNER_EXECUTE GROUP_READ GROUP_EXECUTE WORLD_READ WORLD_EXECUTE)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION science)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS ON)
# dpkg-shlibdeps sees neither a library that is loaded on first use nor the font of the pictures.
set(CPACK_DEBIAN_PACKAGE_DEPENDS "libopenblas0, libcairo2, libsndfile1, fonts-dejavu-core")
# Only rasters need GDAL, which is large.
string(REPLACE ".so." "" gdal_package ${GPUPROC_GDAL_SONAME})
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS ${gdal_package})
set(CPACK_DEBIAN_PACKAGE_SUGGESTS
  "bash-completion, hdf5-filter-plugin, hdf5-filter-plugin-blosc-serial, bitshuffle")
include(CPack)
