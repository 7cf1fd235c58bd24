pkg_check_modules(CAIRO REQUIRED IMPORTED_TARGET cairo)
gpuproc_library(plot PUBLIC gpuproc_core PRIVATE gpuproc_io PkgConfig::CAIRO)
