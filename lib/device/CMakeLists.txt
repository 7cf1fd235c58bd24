gpuproc_library(device PUBLIC gpuproc_core)
if(GPUPROC_HAVE_CUDA)
  target_link_libraries(gpuproc_device PRIVATE CUDA::cudart_static)
endif()
