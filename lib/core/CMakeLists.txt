gpuproc_library(core VECTORISED PUBLIC fmt::fmt Threads::Threads PRIVATE spdlog::spdlog ${CMAKE_DL_LIBS})
