#include "core/version.hpp"

std::string gpuproc::version() { return GPUPROC_VERSION; }
