gpuproc_library(job NO_INNER_LOOPS PUBLIC gpuproc_ops gpuproc_plot)
