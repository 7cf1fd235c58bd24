gpuproc_library(plan PUBLIC gpuproc_core)
