gpuproc_library(plan NO_INNER_LOOPS PUBLIC gpuproc_core)
