pkg_check_modules(CAIRO REQUIRED cairo)
pkg_check_modules(PNG REQUIRED IMPORTED_TARGET GLOBAL libpng)
gpuproc_library(plot PUBLIC gpuproc_io PRIVATE PkgConfig::PNG)
target_include_directories(gpuproc_plot SYSTEM PRIVATE ${CAIRO_INCLUDE_DIRS})
