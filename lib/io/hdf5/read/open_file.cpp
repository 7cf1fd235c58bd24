#include "io/hdf5/read/open_file.hpp"

#include <fcntl.h>
#include <sys/file.h>

#include <array>
#include <fstream>

#include "core/host.hpp"
#include "core/text.hpp"
#include "io/container.hpp"
#include "io/hdf5/locking.hpp"
#include "io/hdf5/read/trial_program.hpp"
#include "io/posix_file.hpp"

namespace gpuproc::hdf5 {
namespace fs = std::filesystem;
namespace {

std::string last_opened;  // Guarded by the library's lock.

bool mentions(const std::string& text, std::string_view words) {
  return text.find(words) != std::string::npos;
}

/// Whether the file system has no locks, as NFS without its lock service. No writer can hold a lock
/// there either.
bool lacks_locks(const fs::path& path) {
  const PosixFile file(path, O_RDONLY, Fault::input, path);
  return flock(file.descriptor(), LOCK_SH | LOCK_NB) != 0 && errno != EWOULDBLOCK;
}

struct Signature {
  std::string_view start;
  const char* meaning;
};

constexpr const char* kOldMatFile =
    "is not an HDF5 file but an older MATLAB one; save it with -v7.3 (in Octave, -hdf5)";
constexpr const char* kOctaveFile = "is not an HDF5 file but one of Octave's; save it with -hdf5";
constexpr const char* kCompressedFile = "is not an HDF5 file but a compressed one; unpack it first";
constexpr const char* kAudioFile = "is not an HDF5 file but an audio one; convert it to WAV";
constexpr std::array<Signature, 17> kSignatures{{
    {"\x89HDF", "is truncated or damaged: its HDF5 superblock cannot be read"},
    {"MATLAB 7.3", "is truncated or damaged: nothing readable follows its MATLAB header"},
    {"MATLAB", kOldMatFile},
    {"# Created by Octave", kOctaveFile},
    {"Octave-1-", kOctaveFile},
    {"CDF", "is not an HDF5 file but classic netCDF; convert it with nccopy -k nc4"},
    {"\x0e\x03\x13\x01", "is not an HDF5 file but an HDF4 one; convert it with h4toh5"},
    {"\x1f\x8b", "is not an HDF5 file but a gzip archive; unpack it first"},
    {"BZh", kCompressedFile},
    {"\xfd\x37zXZ", kCompressedFile},
    {"\x28\xb5\x2f\xfd", kCompressedFile},
    {"fLaC", kAudioFile},
    {"OggS", kAudioFile},
    {"riff", kAudioFile},
    {"FORM", kAudioFile},
    {"\x93NUMPY", "is not an HDF5 file but one of NumPy's; give it a name that ends in .npy"},
    {"PK\x03\x04", "is not an HDF5 file but a zip archive, as NumPy's .npz is; unpack it first"},
}};

[[noreturn]] void refuse(const fs::path& path, const std::string& cause) {
  const PosixFile file(path, O_RDONLY, Fault::input, path);
  const bool locked = mentions(cause, "lock file") || mentions(cause, "lock the file");
  if (file.size() == 0 && !locked) throw InputError("{} is empty (0 bytes)", path.string());
  const bool not_hdf5 = mentions(cause, "signature not found");
  if (!locked && (not_hdf5 || file.size() < 96)) {
    std::string start(std::min<Index>(file.size(), 32), '\0');
    file.read(0, length_of(start), reinterpret_cast<std::byte*>(start.data()));
    for (const Signature& signature : kSignatures) {
      if (!start.starts_with(signature.start)) continue;
      throw InputError("{} {}", path.string(), signature.meaning);
    }
    throw InputError("{} {}", path.string(),
                     path.extension() == ".mat"
                         ? kOldMatFile
                         : "is not an HDF5 file; if it holds bare samples, pass --raw TYPE, and "
                           "--raw-offset for any header");
  }
  throw InputError("cannot read {}: {}", path.string(), explain(cause));
}

}  // namespace

std::string explain(const std::string& cause) {
  if (mentions(cause, "lock file") || mentions(cause, "lock the file")) {
    return mentions(cause, fmt::format("errno = {},", EWOULDBLOCK))
               ? "it is locked by a program that is writing it; wait for that to close it, or, if "
                 "the file system has no working locks, set HDF5_USE_FILE_LOCKING=FALSE"
               : "the file system cannot lock it; set HDF5_USE_FILE_LOCKING=FALSE (" + cause + ")";
  }
  if (mentions(cause, "already open for write")) {
    return "it is locked by a program that is writing it, or by one that crashed; wait for that "
           "to close it, or run h5clear -s on it (HDF5_USE_FILE_LOCKING does not lift this mark)";
  }
  if (mentions(cause, "truncated file")) return "it is truncated; copy it again (" + cause + ")";
  if (mentions(cause, "version") || mentions(cause, "unknown datatype class")) {
    return fmt::format(
        "it needs a newer HDF5 than this build's {}.{}.{}, unless it is damaged ({}); {}",
        H5_VERS_MAJOR, H5_VERS_MINOR, H5_VERS_RELEASE, cause,
        "build gpuproc in the conda environment of its environment.yml, which has HDF5 2.x");
  }
  return cause;
}

Id open_file(const fs::path& path) {
  std::error_code error;
  const fs::file_status status = fs::status(path, error);
  if (error) throw InputError("cannot open {}: {}", path.string(), error.message());
  if (!fs::is_regular_file(status)) {  // Opening a pipe would wait for its writer.
    throw InputError("{} is a {}, not an HDF5 file", path.string(),
                     fs::is_directory(status) ? "directory" : "device, pipe or socket");
  }
  if (host().tries_every_file && !survives_in_program(path)) {
    throw InputError("{} is damaged: it crashes or hangs the HDF5 library", path.string());
  }
  const auto lock = lock_library();
  last_opened = path;
  try {
    const Id access(H5Pcreate(H5P_FILE_ACCESS));
    check(H5Pset_fapl_sec2(*access));  // The driver whose handle is a descriptor.
    const hid_t file = H5Fopen(path.c_str(), H5F_ACC_RDONLY, *access);
    if (file >= 0 || !lacks_locks(path)) return Id(file);
    without_locking(*access);
    return Id(H5Fopen(path.c_str(), H5F_ACC_RDONLY, *access));
  } catch (const H5::Exception& exception) {
    refuse(path, last_cause(exception));
  }
}

fs::path file_name_of(hid_t object) {
  return text_from([&](char* text, std::size_t size) { return H5Fget_name(object, text, size); });
}

int descriptor_of(hid_t object) {
  void* handle = nullptr;
  check(H5Fget_vfd_handle(*Id(H5Iget_file_id(object)), H5P_DEFAULT, &handle));
  return *static_cast<int*>(handle);
}

fs::path find_file(fs::path name, const char* prefixes, const fs::path& origin,
                   const std::vector<fs::path>& folders) {
  std::error_code missing;
  if (name.is_absolute() && fs::exists(name, missing)) return name;
  if (name.is_absolute()) name = name.filename();  // The files may have been moved together.
  std::vector<fs::path> candidates;
  if (const char* list = std::getenv(prefixes)) {
    constexpr std::string_view kOrigin = "${ORIGIN}";
    for (std::string prefix : split(list, ':')) {
      if (prefix.starts_with(kOrigin)) prefix.replace(0, kOrigin.size(), (origin / ".").string());
      if (!prefix.empty()) candidates.emplace_back(prefix);
    }
  }
  candidates.insert(candidates.end(), folders.begin(), folders.end());
  for (const fs::path& folder : candidates) {
    if (fs::exists(folder / name, missing)) return folder / name;
  }
  return {};
}

}  // namespace gpuproc::hdf5

bool gpuproc::is_hdf5(const std::filesystem::path& path) {
  std::error_code missing;
  if (!std::filesystem::is_regular_file(path, missing)) return false;
  std::ifstream file(path, std::ios::binary);
  std::string start(8, '\0');
  for (Index at = 0; file.seekg(at).read(start.data(), 8); at = std::max<Index>(2 * at, 512)) {
    if (start == "\x89HDF\r\n\x1a\n") return true;
  }
  return false;
}

const std::string& gpuproc::last_opened_hdf5() { return hdf5::last_opened; }
