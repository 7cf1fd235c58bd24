gpuproc_library(kernels VECTORISED PUBLIC gpuproc_core)
if(GPUPROC_HAVE_CUDA)
  target_link_libraries(gpuproc_kernels PRIVATE CUDA::cudart_static)
endif()
