gpuproc_library(device NO_INNER_LOOPS PUBLIC gpuproc_core)
if(GPUPROC_HAVE_CUDA)
  target_link_libraries(gpuproc_device PRIVATE CUDA::cudart_static)
endif()
