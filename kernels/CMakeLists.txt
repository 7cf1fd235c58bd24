gpuproc_library(kernels PUBLIC gpuproc_core)
# It holds a DFT of every length and runs for milliseconds; optimising it would take over a minute.
set_source_files_properties(compiled/dft_assembly.cpp PROPERTIES COMPILE_OPTIONS "-Og;-Wno-psabi")
if(GPUPROC_HAVE_CUDA)
  target_link_libraries(gpuproc_kernels PRIVATE CUDA::cudart_static)
  # A toolkit's folder is often unknown to the loader. The libraries lie beside the runtime.
  gpuproc_folder_of(cuda_libraries ${CUDA_cudart_static_LIBRARY})
  set_source_files_properties(fft/cuda_fft.cpp matmul/cuda.cpp compiled/cuda_compiler.cpp
    PROPERTIES COMPILE_DEFINITIONS GPUPROC_CUDA_LIBRARY_DIR="${cuda_libraries}")

  # The program carries the text of the kernels that it compiles at run time.
  file(GLOB headers RELATIVE ${PROJECT_SOURCE_DIR} compiled/device/*.hpp)
  set(entries "")
  foreach(header lib/core/complex.hpp kernels/fused/terms.hpp kernels/fused/dft_constants.hpp
      kernels/fused/butterfly.hpp ${headers})
    file(READ ${PROJECT_SOURCE_DIR}/${header} text)
    set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/${header})
    string(REGEX REPLACE "^lib/" "" name ${header})
    string(APPEND entries "{\"${name}\", R\"text(${text})text\"},\n")
  endforeach()
  file(CONFIGURE OUTPUT compiled_headers.inc CONTENT "@entries@" @ONLY)
  target_include_directories(gpuproc_kernels PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
endif()
