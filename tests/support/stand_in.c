// A library in a folder that the loader does not know, as cuFFT and cuBLAS often are.
__attribute__((visibility("default"))) int answer(void) { return 42; }
