# Unless told otherwise, builds machine code for each GPU family from sm_75 on that this nvcc
# knows, and PTX of the newest for GPUs still to come. Code for sm_X0 runs on all of sm_X*.
if(NOT CMAKE_CUDA_ARCHITECTURES AND NOT DEFINED ENV{CUDAARCHS})
  execute_process(COMMAND ${CMAKE_CUDA_COMPILER} --list-gpu-code OUTPUT_VARIABLE known)
  string(REGEX MATCHALL "[0-9]+" known "${known}")
  list(SORT known COMPARE NATURAL)
  list(GET known -1 newest)
  list(FILTER known INCLUDE REGEX "^(75|86|[89]0|1[0-9]0)$")
  list(REMOVE_ITEM known ${newest})
  list(TRANSFORM known APPEND -real)
  set(CMAKE_CUDA_ARCHITECTURES ${known} ${newest} CACHE STRING "GPU architectures" FORCE)
endif()
