pkg_check_modules(FFTW REQUIRED IMPORTED_TARGET GLOBAL fftw3f)
gpuproc_library(kernels PUBLIC gpuproc_core PRIVATE PkgConfig::FFTW)
if(GPUPROC_HAVE_CUDA)
  target_link_libraries(gpuproc_kernels PRIVATE CUDA::cudart_static)
  # A toolkit's folder is often unknown to the loader. cuFFT and cuBLAS lie beside the runtime.
  get_filename_component(cuda_libraries ${CUDA_cudart_static_LIBRARY} DIRECTORY)
  set_source_files_properties(fft/cuda_fft.cpp matmul/cuda.cpp
    PROPERTIES COMPILE_DEFINITIONS GPUPROC_CUDA_LIBRARY_DIR="${cuda_libraries}")
endif()
