gpuproc_library(api PRIVATE gpuproc_ops)
target_compile_definitions(gpuproc_api PRIVATE GPUPROC_VERSION="${PROJECT_VERSION}")
