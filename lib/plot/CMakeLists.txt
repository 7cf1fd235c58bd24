pkg_check_modules(CAIRO REQUIRED cairo)
gpuproc_library(plot PUBLIC gpuproc_io)
target_include_directories(gpuproc_plot SYSTEM PRIVATE ${CAIRO_INCLUDE_DIRS})
