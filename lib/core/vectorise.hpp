#pragma once

/// Compiles a loop for each vector width; the loader picks the widest that the CPU has.
/// The sanitizers crash in that choice, which runs before they are set up.
#if defined(__x86_64__) && !defined(__clang__) && !defined(GPUPROC_SANITIZED)
#define GPUPROC_VECTORISED __attribute__((target_clones("avx512f", "avx2", "default")))
#else
#define GPUPROC_VECTORISED
#endif
