/// Stands in for the function that HDF5's C++ wrapper calls as the process ends. Our files are all
/// closed by then, but HDF5 crashes if it goes through one that could not be written.
extern "C" [[gnu::visibility("default")]] int H5close() { return 0; }
